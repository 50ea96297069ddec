"""Where a pooled fit keeps its data and prior: the same places as PyMC uses for the factory."""

import numpy as np
import xarray as xr

from ..inference.labels import read_index, store_index
from ..inference.tree import SAMPLE_DIMS, read_group
from .data import Rows
from .parameters import Rates

MODEL = "replicates.pooled"
DIM = "individual"
# Where add_checks keeps the rows' results once observed_data lists individuals.
ORIGINAL = "row_results"
_SOURCE = "bayeskit.replicates.fit, or of sampling pooled_model"


def prior_data(shapes: np.ndarray) -> dict[str, np.ndarray]:
    return {f"{name}_prior": pair for name, pair in zip(Rates._fields, shapes, strict=True)}


def data_groups(rows: Rows, shapes: np.ndarray) -> dict[str, xr.Dataset]:
    coords, labels = store_index(rows.labels, DIM)
    columns = {"tests": rows.tests, "truth": rows.truth, "counts": rows.counts}
    constants = {name: (DIM, values) for name, values in columns.items() if values is not None}
    priors = {name: ("beta_shape", pair) for name, pair in prior_data(shapes).items()}
    return {
        "observed_data": xr.Dataset({"positives": (DIM, rows.positives)}, coords),
        "constant_data": xr.Dataset(
            constants | priors | labels, coords | {"beta_shape": ["a", "b"]}
        ),
    }


def stored_rows(idata: xr.DataTree) -> Rows:
    observed = read_group(idata, "observed_data", ["positives"], source=_SOURCE)
    constants = read_group(idata, "constant_data", ["tests"], source=_SOURCE)
    truth, counts = (
        constants[name].to_numpy() if name in constants else None for name in ("truth", "counts")
    )
    tests, positives = (
        constants["tests"].values,
        constants.get(ORIGINAL, observed["positives"]).values,
    )
    counts = None if counts is None else counts.astype(np.int64)
    return Rows(read_index(constants, DIM), tests, positives, truth, counts)


def stored_shapes(idata: xr.DataTree) -> np.ndarray | None:
    """The fit's Beta priors, or None for a model with priors of its own."""
    constants = read_group(idata, "constant_data", source=_SOURCE)
    names = [f"{name}_prior" for name in Rates._fields]
    return np.array([constants[name] for name in names]) if set(names) <= set(constants) else None


def stored_draws(idata: xr.DataTree) -> list[np.ndarray]:
    """Each rate's draws, of shape (draws,), or (rows, draws) if it varies by row."""
    posterior = read_group(idata, "posterior", Rates._fields, source=_SOURCE)
    draws = []
    for name in Rates._fields:
        rate = posterior[name].variable
        if set(rate.dims) - {DIM} != set(SAMPLE_DIMS):
            raise ValueError(
                f"{name} has dims {rate.dims}, but scores need chain, draw and at most {DIM!r}."
            )
        values = rate.transpose(..., *SAMPLE_DIMS).to_numpy()
        draws.append(values.reshape(*values.shape[:-2], -1))
    return draws
