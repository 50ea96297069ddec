"""Items and a normal prior, put together for fitting, and where a fit keeps them."""

from typing import Any, NamedTuple

import numpy as np
import xarray as xr

from ...inference.tree import read_group
from ..data import Items, read_items, read_limits
from .parameters import NormalPrior, coordinate_names, coordinates

MODEL = "sources.normal"


class Problem(NamedTuple):
    """`values` are on the model's scale, in the coordinates `names`."""

    items: Items
    names: list[str]
    values: np.ndarray
    prior: NormalPrior

    @property
    def spread_dims(self) -> tuple[str, ...]:
        return ("source", "part") if self.prior.independent else ("source",)

    @property
    def constants(self) -> dict[str, tuple[Any, np.ndarray]]:
        prior = self.prior
        return {
            "item_source": (("item",), self.items.codes.astype(np.int32)),
            "prior_weights": (("component", "block"), prior.weights),
            "prior_mean": (("component", "part"), prior.mean),
            "between": (("component", "part", "other_part"), prior.between),
            "within": (("part", "other_part"), prior.within),
            "nu": (("block",), prior.nu),
        }


def pose(items: Any, prior: NormalPrior, source: Any, detection_limit: Any) -> Problem:
    if not isinstance(prior, NormalPrior):
        raise TypeError(f"prior must be a NormalPrior, not {type(prior).__name__}.")
    read = read_items("items", items, source, prior.parts)
    parts, limits = prior.part_names(read.parts), read_limits(detection_limit, read.parts)
    values = coordinates("items", read, limits, prior.scale, parts)
    return Problem(read, coordinate_names(prior.scale, parts), values, prior)


def stored_prior(idata: xr.DataTree) -> NormalPrior:
    """On the model's scale."""
    stored, posterior = read_group(idata, "constant_data"), read_group(idata, "posterior")
    return NormalPrior(
        *(stored[name].values for name in ("prior_mean", "between", "within")),
        weights=stored["prior_weights"].values,
        nu=stored["nu"].values,
        independent=stored.sizes["block"] > 1
        or "part" in posterior.get("spread", stored["nu"]).dims,
    )
