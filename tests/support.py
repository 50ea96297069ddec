"""Paths to reference values, and comparisons in units of Monte Carlo error."""

import os
from pathlib import Path

import arviz as az
import numpy as np
import pytest

ROOT = Path(__file__).parents[1]
DATA = ROOT / "tests" / "data"
REFERENCE = Path(os.environ.get("BAYESKIT_REFERENCE", ROOT.parent / "shared" / "reference"))

# The suite makes a few thousand comparisons; a right sampler fails one at 4.5 once in 150,000.
Z = 4.5


def reference_file(name):
    if not (REFERENCE / name).exists():
        pytest.skip(f"{name} is other people's data; set BAYESKIT_REFERENCE to its folder")
    return REFERENCE / name


def assert_mean(draws, exact, *, sd=None, slack=0.0):
    """`draws` has shape (chain, draw); `slack` is the error of `exact` itself."""
    draws = np.asarray(draws, float)
    error = (draws.std() if sd is None else sd) / np.sqrt(az.ess(draws, method="mean"))
    assert abs(draws.mean() - exact) <= Z * error + slack


def assert_moments(draws, mean, sd, *, slack=0.0):
    draws = np.asarray(draws, float)
    assert_mean(draws, mean, sd=sd, slack=slack)
    assert_mean(((draws - mean) / sd) ** 2, 1, slack=2 * slack / sd)


def assert_quantile(draws, level, exact):
    assert_mean(np.asarray(draws) < exact, level, sd=np.sqrt(level * (1 - level)))


def assert_converged(idata):
    posterior = idata["posterior"].to_dataset()
    assert max(float(x.max()) for x in az.rhat(posterior).values()) <= 1.01
    assert min(float(x.min()) for x in az.ess(posterior).values()) >= 400
