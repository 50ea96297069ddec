"""Where a Dirichlet fit keeps its data and prior: the same places as PyMC uses for the factory."""

from typing import Any

import numpy as np
import xarray as xr

from ..inference.labels import store_index
from ..inference.priors import Gamma, to_record
from .data import Items
from .problem import Problem

MODEL = "sources.dirichlet"
CONSTANT_DIMS = {"item_source": ("item",), "limit": ("item", "part"), "alpha": ("part",)}


def constants(problem: Problem) -> dict[str, Any]:
    found: dict[str, Any] = {
        "item_source": problem.items.codes.astype(np.int32),
        "limit": problem.data.limits,
    }
    if problem.alpha is not None:
        found["alpha"] = np.maximum(problem.alpha, 1e-100)
    if isinstance(prior := problem.concentration, Gamma):
        return found | {"concentration_shape": prior.shape, "concentration_rate": prior.rate}
    return found | {"concentration": prior}


def data_groups(problem: Problem) -> tuple[dict[str, xr.Dataset], dict[str, Any]]:
    values = {name: (CONSTANT_DIMS.get(name, ()), x) for name, x in constants(problem).items()}
    return labelled_groups(
        problem.items, problem.items.parts, "composition", problem.data.shares, values
    )


def labelled_groups(
    read: Items, names: list[Any], variable: str, observed: np.ndarray, values: dict[str, Any]
) -> tuple[dict[str, xr.Dataset], dict[str, Any]]:
    """The data groups of any sources model, and the coordinates that its posterior shares."""
    items, item_labels = store_index(read.labels, "item")
    sources, parts = (
        store_index(read.sources, "source")[0],
        {"part": np.array(list(map(str, names)), object)},
    )
    return {
        "observed_data": xr.Dataset({variable: (("item", "part"), observed)}, items | parts),
        "constant_data": xr.Dataset(values | item_labels, items | sources | parts),
    }, sources | parts


def prior_record(problem: Problem) -> dict[str, Any]:
    concentration = problem.concentration
    return {
        "alpha": None if problem.alpha is None else problem.alpha.tolist(),
        "concentration": to_record(concentration)
        if isinstance(concentration, Gamma)
        else concentration,
    }
