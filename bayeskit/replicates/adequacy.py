"""Observed against expected counts."""

import numpy as np
import pandas as pd
import xarray as xr

from ..inference.blocks import blocks
from ..inference.checking import flat_draws
from ..inference.tree import read_group
from ..inputs.options import Seed, number, seed_number
from .checks import checks
from .storage import stored_rows


def expected_counts(
    idata: xr.DataTree, *, prob: float = 0.9, random_seed: Seed = 0
) -> pd.DataFrame:
    """For each result, how many individuals had it, and how many the fit expects.

    The columns are ``observed``, ``expected``, and the predictive interval ``lower`` to ``upper``.
    """
    tail, rows, found = (
        (1 - number("prob", prob, 0, 1, strict=True)) / 2,
        stored_rows(idata),
        checks(idata),
    )
    tests = np.repeat(rows.tests, (rows.tests > 0) * (1 if rows.counts is None else rows.counts))
    draws, rng = (
        flat_draws(read_group(idata, "posterior")),
        np.random.default_rng(seed_number(random_seed)),
    )
    sizes, group = np.unique(tests, return_inverse=True)
    starts = np.cumsum(sizes + 1) - sizes - 1
    labels = [f"{k}/{size}" for size in sizes for k in range(size + 1)]
    kept = {name: x[:: max(1, len(x) // 500)] for name, x in draws.items()}
    counts = [
        np.bincount(starts[group] + new, minlength=len(labels))
        for block in blocks(len(kept["prevalence"]), len(tests))
        for new in found.generate(rng, {name: x[block] for name, x in kept.items()})
    ]
    lower, upper = np.quantile(counts, [tail, 1 - tail], axis=0)
    observed = np.bincount(starts[group] + found.observed.values, minlength=len(labels))
    table = {
        "observed": observed,
        "expected": np.mean(counts, axis=0),
        "lower": lower,
        "upper": upper,
    }
    return pd.DataFrame(table, pd.Index(labels, name="positives/tests"))
