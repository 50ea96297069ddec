"""The two-level normal prior, and the scale on which it holds."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ...inputs.options import choice
from ...inputs.tables import listing
from ..data import Items, default_parts, with_non_detects

SCALES = ("linear", "log", "logratio")


class Block(NamedTuple):
    """Coordinates that vary together. The mixture's arrays have components first."""

    columns: slice
    weights: np.ndarray
    means: np.ndarray
    between: np.ndarray
    within: np.ndarray
    nu: float


@dataclass(frozen=True, eq=False, repr=False)
class NormalPrior:
    """A source has ``theta ~ Normal(mean, between)``, and items ``Normal(theta, spread * within)``.

    Parameters
    ----------
    mean, between, within
        A vector and two covariance matrices, or three numbers for one measurement. A dict or Series
        for `mean` names the parts.
    weights
        Makes theta a mixture. `mean` and `between` then have one entry for each component.
    nu
        Each source's spread is InverseGamma(nu / 2, nu / 2), so its items are Student-t. By
        default it is 1.
    scale
        The model is for the measurements themselves, their natural ``"log"``, or, with
        ``"logratio"``, the log of each part over the last one.
    independent
        Gives each measurement its own mixture and spread. The covariances are then diagonal, and
        `weights` and `nu` may have a last axis over the measurements.

    Examples
    --------
    >>> NormalPrior(mean=1.518, between=0.004**2, within=0.00004**2)
    NormalPrior(linear scale, 1 component)
    """

    mean: Any
    between: Any
    within: Any
    weights: Any = field(default=None, kw_only=True)
    nu: Any = field(default=np.inf, kw_only=True)
    scale: str = field(default="linear", kw_only=True)
    independent: bool = field(default=False, kw_only=True)
    parts: list[Any] | None = field(default=None, kw_only=True)

    def __post_init__(self) -> None:
        given, ratios = self.mean, choice("scale", self.scale, SCALES) == "logratio"
        parts, covariances = self.parts, [self.between, self.within]
        if isinstance(given, Mapping | pd.Series):
            given = pd.Series(given)
            parts = parts if ratios else parts or list(given.index)
            covariances = [
                x.loc[given.index, given.index]
                if isinstance(x, pd.DataFrame) and set(x) == set(given.index)
                else x
                for x in covariances
            ]
        count = 1 if self.weights is None else len(self.weights)
        size = np.size(given) // max(count, 1)
        width = size if self.independent else 1
        weights = np.ones(1) if self.weights is None else np.asarray(self.weights, float)
        values = {
            "mean": _shaped("mean", given, (count, size)),
            "between": _covariance(
                "between", covariances[0], (count, size, size), self.independent
            ),
            "within": _covariance("within", covariances[1], (size, size), self.independent),
            "weights": _shaped("weights", weights.T, (width, count), shared=1).T,
            "nu": np.array(np.broadcast_to(self.nu, width), float),
        }
        if (
            not (values["weights"] > 0).all()
            or np.abs(values["weights"].sum(axis=0) - 1).max() > 1e-6
        ):
            raise ValueError("weights must be positive and add up to 1.")
        if not (
            ((values["nu"] >= 0.5) & (values["nu"] <= 1e6)).all() or (values["nu"] == np.inf).all()
        ):
            raise ValueError(f"nu must be from 0.5 to 1e6, or infinite, not {self.nu!r}.")
        if parts is not None and len(set(parts)) != size + ratios:
            raise ValueError(
                f"parts must hold {size + ratios} distinct names, not {listing(parts)}."
            )
        for name, value in (values | {"parts": parts and list(parts)}).items():
            object.__setattr__(self, name, value)

    def __repr__(self) -> str:
        count, heavy = len(self.mean), bool(np.isfinite(self.nu).all())
        words = [f"{self.scale} scale", f"{count} component{'s' * (count > 1)}"]
        words += ["heavy tails"] * heavy + ["independent"] * self.independent
        return f"NormalPrior({', '.join(words)})"

    @property
    def blocks(self) -> list[Block]:
        size = len(self.within)
        columns = [slice(k, k + 1) for k in range(size)] if self.independent else [slice(0, size)]
        return [
            Block(
                own,
                weights,
                self.mean[:, own],
                self.between[:, own, own],
                self.within[own, own],
                nu,
            )
            for own, weights, nu in zip(columns, self.weights.T, self.nu, strict=True)
        ]

    def part_names(self, given: list[Any] | None = None) -> list[Any]:
        """The parts in the prior's order. If it names none, those `given`."""
        count = len(self.within) + (self.scale == "logratio")
        if given is not None and len(given) != count:
            raise ValueError(
                f"The prior is for {count} parts, but the items have {listing(given)}."
            )
        return self.parts or given or default_parts(count)


def _shaped(name: str, given: Any, shape: tuple[int, ...], *, shared: int = 0) -> np.ndarray:
    """With `shared`, one entry may serve for all along the first axis."""
    values = np.array(given, float)
    if not values.size or values.size not in (np.prod(shape), np.prod(shape[shared:])):
        raise ValueError(f"{name} must have shape {shape}, not {values.shape}.")
    if not np.isfinite(values).all():
        raise ValueError(f"{name} must hold finite numbers.")
    return np.array(np.broadcast_to(values.reshape(-1, *shape[1:]), shape))


def _covariance(name: str, given: Any, shape: tuple[int, ...], diagonal: bool) -> np.ndarray:
    values = _shaped(name, given, shape, shared=len(shape) - 2)
    variances = values.diagonal(0, -2, -1)
    if (variances > 0).all():
        scaled = values / variances[..., None] ** 0.5 / variances[..., None, :] ** 0.5
        wanted = np.eye(shape[-1]) if diagonal else scaled.mT
        if np.allclose(scaled, wanted) and np.linalg.eigvalsh(scaled).min() > 1e-13:
            return values
    kind = "diagonal" if diagonal else "symmetric"
    raise ValueError(f"{name} must be a covariance: {kind} and positive definite.")


def coordinates(
    name: str, items: Items, limits: np.ndarray, scale: str, parts: list[Any]
) -> np.ndarray:
    """The items on the model's scale, with columns in the order of `parts`."""
    values = with_non_detects(name, items, limits, positive=scale != "linear")
    values = values[:, [items.parts.index(part) for part in parts]]
    if scale == "linear":
        return values
    logs = np.log(values)
    return logs if scale == "log" else logs[:, :-1] - logs[:, -1:]


def coordinate_names(scale: str, parts: list[Any]) -> list[str]:
    if scale == "logratio":
        return [f"{part} over {parts[-1]}" for part in parts[:-1]]
    return list(map(str, parts))
