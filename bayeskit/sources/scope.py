"""The cases that a learned system's calibration covers, and what happens outside them."""

from typing import Any, NamedTuple, Self

import numpy as np

from ..inference.cautions import warn
from .data import Items, read_limits
from .normal.likelihood import source_means


class Scope(NamedTuple):
    """What the background was like.

    `low` and `high` span its sources' means on the model's scale. `sizes` are the usual items a
    side in calibration. `total` is its rows' sum if they are compositions, and otherwise 0.
    """

    low: list[float]
    high: list[float]
    sizes: list[int]
    detection_limit: dict[str, float]
    total: float

    @classmethod
    def of(cls, prepared: np.ndarray, codes: np.ndarray, *rest: Any) -> Self:
        means = _means(prepared, codes)
        return cls(means.min(axis=0).tolist(), means.max(axis=0).tolist(), *rest)

    def limits(self, items: Items, given: Any) -> np.ndarray:
        """The learned limits in the items' units. `given` may only add limits for other parts."""
        own = read_limits(self.detection_limit, items.parts)
        if self.total and (total := np.median(items.values.sum(axis=1))) > 0:
            own = own * 10 ** np.round(np.log10(total / self.total))
        more = read_limits(given, items.parts)
        if not np.allclose(more[(own > 0) & (more > 0)], own[(own > 0) & (more > 0)], atol=0):
            raise ValueError(
                f"This system was calibrated with the detection limits {self.detection_limit}. "
                "For other limits, learn it again with those."
            )
        return np.maximum(own, more)

    def ceilings(self, prepared: np.ndarray, codes: np.ndarray, pairs: np.ndarray) -> np.ndarray:
        """0 for pairs that the background cannot vouch for, and infinity for the rest.

        Two samples far from all the background look alike to any model, whatever their sources.
        """
        if np.bincount(codes)[pairs].min() < min(self.sizes) / 2:
            warn(
                f"This system was calibrated on {self.sizes[0]} items against {self.sizes[1]}, "
                "and may overstate the evidence of far fewer. Learn it again with sizes=."
            )
        means, low, high = _means(prepared, codes), np.array(self.low), np.array(self.high)
        beyond = np.maximum(low - means, means - high) / np.maximum(high - low, 1e-300)
        foreign = ((np.median(beyond, axis=1) > 0.5) | (beyond.max(axis=1) > 2))[pairs].all(axis=1)
        if foreign.any():
            warn(
                f"In {foreign.sum():,} pair(s), both samples lie far outside the background, which "
                "then cannot support a ratio above 1. Check their units, or extend the background."
            )
        return np.where(foreign, 0, np.inf)


def _means(prepared: np.ndarray, codes: np.ndarray) -> np.ndarray:
    """Compositions come with their limits, and are compared in logs."""
    values = prepared if prepared.ndim == 2 else np.log(np.maximum(prepared[:, 0], 1e-300))
    return source_means(values, codes)
