"""Where a fit keeps its data and prior: the same places as PyMC uses for the factory."""

from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from ..inference.checking import Draws, flat_draws
from ..inference.labels import read_index, store_index
from ..inference.tree import SAMPLE_DIMS, read_group
from ..inputs.options import flag
from .data import Rows
from .parameters import DependentRates, Prior, Rates, prior_shapes
from .raters.data import Patterns

MODEL, RATER_MODEL = "replicates.pooled", "replicates.raters"
DIM = "individual"
# Where add_checks keeps the rows' results once observed_data lists individuals.
ORIGINAL = "row_results"
MADE_BY = "bayeskit.replicates.fit or fit_raters, or of sampling their models"


def prior_data(shapes: np.ndarray) -> dict[str, np.ndarray]:
    return {
        f"{name}_prior": pair for name, pair in zip(DependentRates._fields, shapes, strict=False)
    }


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
    observed = read_group(idata, "observed_data", ["positives"], source=MADE_BY)
    constants = read_group(idata, "constant_data", ["tests"], source=MADE_BY)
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
    constants = read_group(idata, "constant_data", source=MADE_BY)
    names = [name for x in DependentRates._fields if (name := f"{x}_prior") in constants]
    return np.array([constants[name] for name in names]) if len(names) in (3, 5) else None


def rater_constants(rows: Patterns, prior: Prior, dependent: bool, pooling: bool) -> dict[str, Any]:
    """Each with its dims."""
    names = [*Rates._fields, "correlation"]
    flag("pooling", pooling)
    priors = dict(zip(names, prior_shapes(prior, dependent), strict=False))
    return {
        "slot_rater": ((DIM, "slot"), rows.rater),
        "slot_tests": ((DIM, "slot"), rows.slot_tests),
        "rater_place": (("rater",), np.arange(len(rows.raters), dtype=np.int32)),
        "truth": ((DIM,), rows.truth),
        "counts": ((DIM,), rows.counts.astype(float)),
        **{
            f"{name}_prior": (("beta_shape",), x)
            for name, x in priors.items()
            if not (pooling and "rate" in name)
        },
    }


def rater_groups(labels: pd.Index, rows: Patterns, *model: Any) -> dict[str, xr.Dataset]:
    coords, codes = store_index(labels, DIM)
    coords["slot"] = np.arange(rows.rater.shape[1])
    more = {"rater": rows.raters, "beta_shape": ["a", "b"]}
    return {
        "observed_data": xr.Dataset({"ratings": ((DIM, "slot"), rows.slot_positives)}, coords),
        "constant_data": xr.Dataset(rater_constants(rows, *model) | codes, coords | more),
    }


def has_raters(idata: xr.DataTree) -> bool:
    read_group(idata, "posterior", Rates._fields, source=MADE_BY)
    return "constant_data" in idata and "slot_rater" in idata["constant_data"]


def stored_ratings(idata: xr.DataTree) -> tuple[pd.Index, Patterns]:
    stored, observed = (
        read_group(idata, x, source=MADE_BY) for x in ("constant_data", "observed_data")
    )
    positives = stored.get(ORIGINAL, observed["ratings"]).values
    rater, tests, truth, counts = (
        stored[x].values for x in ("slot_rater", "slot_tests", "truth", "counts")
    )
    return read_index(stored, DIM), Patterns(
        rater, tests, positives, truth, counts, stored["rater"].to_index()
    )


def stored_draws(idata: xr.DataTree) -> list[np.ndarray]:
    """Each of the stacked rates' draws, of shape (draws,), or (rows, draws) if it varies by row."""
    posterior, raters = (
        read_group(idata, "posterior", Rates._fields, source=MADE_BY),
        has_raters(idata),
    )
    for name in Rates._fields:
        if set(posterior[name].dims) - {"rater" if raters else DIM} != set(SAMPLE_DIMS):
            raise ValueError(
                f"{name} has dims {posterior[name].dims}, but scores need chain, draw and at most "
                f"{DIM!r}."
            )
    if raters:
        stored = read_group(idata, "constant_data")
        whole = np.array_equal(stored["rater_place"], np.arange(posterior.sizes["rater"]))
        if not whole or stored["slot_rater"].max() >= stored.sizes["rater"]:
            raise ValueError("The fit's raters were cut or reordered. Pass the whole fit.")
        posterior = posterior.sel(rater=stored["rater"].values)
    return stacked(flat_draws(posterior), raters)


def stacked(draws: Draws, raters: bool) -> list[np.ndarray]:
    if raters:
        names = [name for name in (*Rates._fields, "correlation") if name in draws]
        return list(np.vstack([draws[name].T for name in names]))
    return [draws[name].T for name in DependentRates._fields if name in draws]
