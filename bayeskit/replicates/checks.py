"""A replicates fit's individuals, one by one, for predictive checks and LOO."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from scipy import special, stats

from ..inference.checking import MAX_OBSERVATIONS, Checks, Draws
from ..inference.tree import read_group
from ..inputs.options import check_limit
from .data import Cells
from .fitted import likelihood_of, read_fit
from .likelihood import log_rates, log_ways
from .parameters import Rates
from .raters import priors as rater_priors
from .raters.data import Patterns
from .simulation import new_results
from .storage import DIM, ORIGINAL, has_raters, stacked


def checks(idata: xr.DataTree) -> Checks:
    fit, raters = read_fit(idata), has_raters(idata)
    rows, observed, constants = _individuals(idata, "ratings" if raters else "positives", fit.rows)
    units, places = np.unique(fit.places[rows], return_inverse=True)
    cells, individuals = fit.cells.take(units), fit.rows.take(rows)

    def rates_of(draws: Draws, chosen: np.ndarray) -> np.ndarray:
        rates = np.stack(np.broadcast_arrays(*stacked(draws, raters)))
        return rates if rates.ndim == 2 else rates[:, chosen]

    def log_likelihood(draws: Draws, block: slice) -> np.ndarray:
        own, logs = cells.take(block), log_rates(rates_of(draws, units[block]))
        return likelihood_of(own).pointwise(logs) + log_ways(own)[:, None]

    stored = read_group(idata, "constant_data")
    shapes = {
        str(name).removesuffix("_prior"): x.values
        for name, x in stored.items()
        if str(name).endswith("_prior")
    }
    return Checks(
        observed,
        len(units),
        places,
        log_likelihood,
        lambda rng, draws: new_results(rng, individuals, rates_of(draws, rows)),
        partial(_draw_prior, shapes, stored.sizes.get("rater", 0)),
        partial(_log_prior, shapes, raters),
        constants,
    )


def _individuals(
    idata: xr.DataTree, name: str, given: Cells | Patterns
) -> tuple[np.ndarray, xr.DataArray, xr.Dataset | None]:
    """The row of each tested individual, their results, and the constants that keep the rows."""
    repeats = (given.tests > 0) * given.counts.astype(np.int64)
    check_limit(total := int(repeats.sum()), "individuals", MAX_OBSERVATIONS)
    constants, rows = (
        read_group(idata, "constant_data"),
        np.repeat(np.arange(len(repeats)), repeats),
    )
    results = (
        constants[ORIGINAL] if ORIGINAL in constants else read_group(idata, "observed_data")[name]
    )
    if (repeats == 1).all():
        return rows, results, None
    observed = results.isel({DIM: rows}).rename(name)
    if (given.counts != 1).any():
        observed = observed.assign_coords({DIM: pd.RangeIndex(total)})
    return rows, observed, constants.assign({ORIGINAL: results.variable})


def _upper(name: str, raters: bool) -> float:
    return 0.5 if name in Rates._fields[1:] and not raters else 1


def _draw_prior(
    shapes: dict[str, np.ndarray], raters: int, rng: np.random.Generator, count: int
) -> Draws:
    draws = {
        name: special.betaincinv(
            a, b, rng.random(count) * special.betainc(a, b, _upper(name, False))
        )
        for name, (a, b) in shapes.items()
    }
    if not raters:
        return draws
    if "false_positive_rate" in shapes:
        first, second = (shapes[name] for name in Rates._fields[1:])
        errors = rater_priors.draw_error_rates(first, second, rng, (count, raters))
    else:
        draws["typical_error"] = rng.normal(
            rater_priors.TYPICAL_MEAN, rater_priors.TYPICAL_SD, (count, 2)
        )
        draws["rater_spread"] = np.abs(rng.normal(0, rater_priors.SPREAD_SD, (count, 2)))
        draws["rater_effect"] = rng.standard_normal((count, raters, 2))
        odds = np.exp(
            draws["typical_error"].T
            + draws["rater_spread"].T * draws["rater_effect"].transpose(1, 2, 0)
        )
        errors = (odds / (1 + odds.sum(axis=1, keepdims=True))).transpose(1, 2, 0)
    return draws | dict(zip(Rates._fields[1:], errors, strict=True))


def _log_prior(
    shapes: dict[str, np.ndarray], raters: bool, draws: Draws
) -> dict[str, tuple[Any, np.ndarray]]:
    logs: dict[str, tuple[Any, np.ndarray]] = {}
    for name, (a, b) in shapes.items():
        x, mass = draws[name], special.betainc(a, b, _upper(name, raters))
        density = special.xlogy(a - 1, x) + special.xlog1py(b - 1, -x) - special.betaln(a, b)
        logs[name] = ("rater",) * (x.ndim - 1), density - np.log(mass)
    if raters and "false_positive_rate" in shapes:
        # As in the factory: the first rate's margin, then the second given it.
        first, second = Rates._fields[1:]
        allowed = np.log(special.betainc(*shapes[second], 1 - draws[first]))
        logs[first][1][:] += allowed - np.log(rater_priors.kept_mass(shapes[first], shapes[second]))
        logs[second][1][:] -= allowed
    elif raters:
        typical = stats.norm(rater_priors.TYPICAL_MEAN, rater_priors.TYPICAL_SD)
        logs["typical_error"] = ("error",), typical.logpdf(draws["typical_error"])
        logs["rater_spread"] = (
            ("error",),
            stats.halfnorm.logpdf(draws["rater_spread"], 0, rater_priors.SPREAD_SD),
        )
        logs["rater_effect"] = ("rater", "error"), stats.norm.logpdf(draws["rater_effect"])
    return logs
