"""A pooled fit's individuals, one by one, for predictive checks and LOO."""

import numpy as np
import pandas as pd
import xarray as xr
from scipy import special

from ..inference.checking import MAX_OBSERVATIONS, Checks, Draws
from ..inference.tree import read_group
from .data import UNKNOWN, locate_cells
from .em import UPPER
from .likelihood import Likelihood, log_rates
from .parameters import Rates
from .simulation import generate
from .storage import DIM, ORIGINAL, stored_draws, stored_rows, stored_shapes


def individuals(
    idata: xr.DataTree, name: str, counts: np.ndarray | None, tested: np.ndarray
) -> tuple[np.ndarray, xr.DataArray, xr.Dataset | None]:
    """The row of each tested individual, their results, and the constants that keep the rows."""
    repeats = tested * (1 if counts is None else counts)
    if (total := repeats.sum()) > MAX_OBSERVATIONS:
        raise ValueError(f"{total:,} individuals pass the limit of {MAX_OBSERVATIONS:,}.")
    constants, rows = (
        idata["constant_data"].to_dataset(),
        np.repeat(np.arange(len(tested)), repeats),
    )
    given = (
        constants[ORIGINAL] if ORIGINAL in constants else read_group(idata, "observed_data")[name]
    )
    if counts is None and tested.all():
        return rows, given, None
    observed = given.isel({DIM: rows}).rename(name)
    if counts is not None:
        observed = observed.assign_coords({DIM: pd.RangeIndex(total)})
    return rows, observed, constants.assign({ORIGINAL: given.variable})


def checks(idata: xr.DataTree) -> Checks:
    given, shapes = stored_rows(idata), stored_shapes(idata)
    rows, observed, constants = individuals(idata, "positives", given.counts, given.tests > 0)
    cells, places = locate_cells(given)
    by_row = any(rate.ndim > 1 for rate in stored_draws(idata))
    units, unit_places = np.unique(rows if by_row else places[rows], return_inverse=True)
    cells = cells.subset(places[units] if by_row else units)

    def rates_of(draws: Draws, chosen: np.ndarray) -> tuple[np.ndarray, ...]:
        rates = (draws[name] for name in Rates._fields)
        return np.broadcast_arrays(*(x[:, chosen] if x.ndim > 1 else x[:, None] for x in rates))

    def log_likelihood(draws: Draws, block: slice) -> np.ndarray:
        own, logs = cells.subset(block), log_rates(np.stack(rates_of(draws, units[block])).mT)
        ways = -np.log1p(own.tests) - special.betaln(
            own.positives + 1, own.tests - own.positives + 1
        )
        return Likelihood(own).pointwise(logs if by_row else logs[:, :, 0]) + ways[:, None]

    def new_data(rng: np.random.Generator, draws: Draws) -> np.ndarray:
        truth = UNKNOWN if given.truth is None else given.truth[rows]
        return generate(rng, given.tests[rows], truth, *rates_of(draws, rows))[1]

    def draw_prior(rng: np.random.Generator, count: int) -> Draws:
        a, b = np.asarray(shapes).T[..., None]
        levels = rng.random((3, count)) * special.betainc(a, b, UPPER)
        return dict(zip(Rates._fields, special.betaincinv(a, b, levels), strict=True))

    def log_prior(draws: Draws) -> dict[str, tuple[tuple[()], np.ndarray]]:
        a, b = np.asarray(shapes).T[..., None]
        rates = np.stack([draws[name] for name in Rates._fields])
        logs = special.xlogy(a - 1, rates) + special.xlog1py(b - 1, -rates) - special.betaln(a, b)
        logs -= np.log(special.betainc(a, b, UPPER))
        return {name: ((), x) for name, x in zip(Rates._fields, logs, strict=True)}

    return Checks(
        observed,
        len(units),
        unit_places,
        log_likelihood,
        new_data,
        draw_prior,
        log_prior,
        constants,
    )
