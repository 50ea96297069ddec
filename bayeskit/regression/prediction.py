"""Predictions for new rows."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from ..inference.parallel import in_blocks
from ..inference.tree import later_generator
from ..inputs.columns import first_row
from ..inputs.options import Seed, check_limit, generator, number, seed_number
from .data import Design, complete, read_matrix, refuse_non_finite
from .families import LARGEST_COUNT
from .storage import Fitted, stored_draws

MAX_PREDICTED = 250_000_000


def predict(
    idata: xr.DataTree,
    new_data: Any,
    prob: float = 0.9,
    *,
    offset: Any = None,
    trials: Any = None,
    random_seed: Seed = None,
) -> pd.DataFrame:
    """The expected outcome of each new row, with equal-tailed intervals.

    Parameters
    ----------
    new_data
        A table with the formula's columns or, after `fit_matrix`, a matrix with X's.
    offset, trials
        Values for the new rows, if the fit got values rather than column names. The binomial
        mean is a count; ``trials=1`` makes it a probability.
    random_seed
        For the new observations. By default it is the fit's, so that calls agree.

    Returns
    -------
    On `new_data`'s index: ``mean``, its interval ``mean_lower`` and ``mean_upper``, and a new
    observation's interval, ``observation_lower`` and ``observation_upper``.
    """
    prob, draws = number("prob", prob, 0, 1, strict=True), stored_draws(idata)
    design = row_reader(idata)(new_data, offset, trials)
    rng, family, count = later_generator(idata, random_seed, 1), draws.family, len(draws.beta)
    levels = np.array([1 - prob, 1 + prob]) / 2
    additive = family.link == "identity"
    noise = family.generate(rng, np.zeros(count), 1, *draws.extras) if additive else None
    table = np.empty((len(design.X), 5))
    seed = seed_number(rng)

    def fill(rows: slice) -> None:
        eta, sizes = design.linear(draws.beta, rows), design.trials_in(rows)
        mean = _means(draws, eta, sizes, design.labels[rows])
        if additive:
            new = eta + noise
        else:
            new = family.generate(generator(seed, rows.start), eta, sizes, *draws.extras)
        table[rows, 0], table[rows, 1:3] = mean.mean(axis=1), _quantiles(mean, levels)
        table[rows, 3:] = _quantiles(new, levels)

    in_blocks("Predicting", fill, len(table), count, size=100_000)
    columns = ["mean", "mean_lower", "mean_upper", "observation_lower", "observation_upper"]
    return pd.DataFrame(table, design.labels, columns)


def _means(draws: Fitted, eta: np.ndarray, trials: Any, labels: pd.Index) -> np.ndarray:
    if draws.family.link == "log" and (huge := eta.max(axis=1) > np.log(LARGEST_COUNT)).any():
        raise ValueError(
            f"{first_row(huge, labels)[1]} lies so far from the fitted data that its expected "
            f"count may pass {LARGEST_COUNT:g}. Check its values and their units."
        )
    return draws.family.mean(eta, trials)


def _quantiles(values: np.ndarray, levels: np.ndarray) -> np.ndarray:
    """Of each row, which it sorts in place: NumPy's vectorised sort beats its selection."""
    values.sort(axis=1)
    count = values.shape[1]
    if values.dtype.kind == "i":
        return values[:, np.ceil(levels * count).astype(int) - 1]
    below, part = np.divmod(levels * (count - 1), 1)
    low, high = (values[:, np.minimum(below.astype(int) + step, count - 1)] for step in (0, 1))
    return low + part * (high - low)


def predictor(
    idata: xr.DataTree, *, offset: Any = None, trials: Any = None
) -> Callable[[Any], xr.DataArray]:
    """A function from new rows to draws of their expected outcome, on (chain, draw, row)."""
    draws = stored_draws(idata)
    read_rows = row_reader(idata)

    def expected(new_data: Any) -> xr.DataArray:
        design = read_rows(new_data, offset, trials)
        advice = "Pass fewer rows at a time, or use predict."
        check_limit(len(design.X) * len(draws.beta), "draws of rows", MAX_PREDICTED, advice)
        mean = _means(draws, design.linear(draws.beta), design.trials_in(), design.labels)
        return draws.labelled(mean.T, "mean", row=design.labels.to_flat_index().rename(None))

    return expected


def row_reader(idata: xr.DataTree) -> Callable[[Any, Any, Any], Design]:
    """A function from new rows, their offset and their trials to their design."""
    draws, recipe, needs_offset = stored_draws(idata), None, "offset" in idata["constant_data"]
    if "formula" in idata.attrs:
        from .formula import read_new, recipe_from_json

        recipe = recipe_from_json(idata.attrs["formula"])
        needs_offset = recipe["given_offset"]

    def read(new_data: Any, offset: Any, trials: Any) -> Design:
        if needs_offset != (offset is not None):
            raise ValueError(
                "Pass values as offset= exactly when the fit was given values as its offset. "
                "An offset named by its column is read from the new rows."
            )
        if recipe is not None:
            return read_new(recipe, new_data, draws.family, offset, trials)
        design, labelled = read_matrix(new_data, draws.terms), isinstance(new_data, pd.DataFrame)
        refuse_non_finite(design)
        return complete(design, draws.family, None, offset, trials, labelled=labelled)[0]

    return read
