import numpy as np
import pandas as pd
import polars as pl
import pytest
import xarray as xr

from bayeskit import replicates as r


def labelled(*values, index="abc"):
    return pd.Series(values, index=list(index))


@pytest.mark.parametrize("entry", [r.fit, r.fit_map, r.pooled_model, r.map_score])
@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"positives": [0, 4, 1]}, "Row 'b' has 4 positives in 3 tests"),
        ({"positives": [0, 1, 0.5]}, "Row 'c' has 0.5 in positives.*whole number"),
        ({"positives": [-1, 1, -1]}, r"Row 'a' \(and 1 more\) has -1 in positives"),
        ({"positives": [0, np.nan, 1]}, "Row 'b' has a missing value"),
        ({"positives": pd.array([0, None, 1])}, "Row 'b' has a missing value"),
        ({"positives": np.ma.array([0, 1, 1], mask=[0, 1, 0])}, "Row 'b' has a missing value"),
        ({"positives": [0, np.inf, 1]}, "Row 'b' has inf"),
        ({"positives": ["0", "1,5", "1"]}, "Row 'b' has '1,5'"),
        ({"positives": [0, 1]}, "tests has 3 rows but positives has 2, so row 'c'"),
        ({"positives": labelled(0, 1, 1, index="acb")}, "indexes.*row 'b' in one and row 'c'"),
        ({"positives": np.zeros((3, 2))}, "one column"),
        ({"truth": [1, 2, 1]}, "Row 'b' has 2 in truth"),
        ({"truth": [1, 0, 0.5]}, "Row 'c' has 0.5 in truth"),
        ({"counts": [1, 1.5, 1]}, "Row 'b' has 1.5 in counts"),
        ({"counts": 0}, "no individuals"),
        ({"tests": [], "positives": []}, "no individuals"),
        ({"tests": labelled(3, 3, 1e30)}, "Row 'c'.*limit"),
        ({"counts": 10**12}, "tests pass the limit"),
    ],
)
def test_bad_rows_are_named(entry, change, message):
    with pytest.raises(ValueError, match=message):
        entry(**{"tests": labelled(3, 3, 3), "positives": [0, 1, 3]} | change)


@pytest.mark.parametrize(
    "form",
    [
        tuple,
        pl.Series,
        xr.DataArray,
        lambda x: np.array(x, np.uint8),
        lambda x: np.array(x, np.float32),
        lambda x: pd.Series(x, dtype="Int64"),
        lambda x: pd.Series(x, dtype="int64[pyarrow]"),
        lambda x: pd.Series(x, dtype="category"),
        lambda x: [f" {value}.0 " for value in x],
    ],
)
def test_every_form_of_column_gives_the_same_estimate(form):
    columns = [200, 3, 4, 5], [190, 1, 0, 5], [1, 0, 0, 1], [2, 1, 1, 3]
    assert r.fit_map(*map(form, columns)) == r.fit_map(*columns)


def test_a_fit_owns_its_data():
    tests, positives = np.array([3, 3, 4]), np.array([0, 1, 4])
    idata = r.fit(tests, positives, random_seed=1)
    before = r.bayesian_score(idata)
    positives[:] = 0
    assert r.bayesian_score(idata).equals(before)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: r.Prior(prevalence=(0, 1)), "prior on prevalence"),
        (lambda: r.Prior(false_positive_rate=0.1), r"pair \(a, b\)"),
        (lambda: r.fit(3, 1, prior={"a": 1}), "must be a bayeskit.replicates.Prior"),
        (lambda: r.fit(3, 1, sampler="gibbs"), "'auto', 'nuts'"),
        (lambda: r.fit(3, 1, draws=0), "draws must be"),
        (lambda: r.fit(3, 1, draws=10**9), "limit"),
        (lambda: r.likelihood_score(3, 1, (0.3, 0.9, 0.8)), "specificity and sensitivity"),
        (lambda: r.likelihood_score(3, 1, (30, 0.1, 0.1)), "prevalence must be"),
        (lambda: r.likelihood_score(3, 1, {"theta": 0.1}), "rates must hold"),
        (lambda: r.simulate(3, (0.3, 0.1, 0.1), individuals=10**10), "limit"),
        (lambda: r.bayesian_score(r.fit_map(3, 1)), "DataTree.*not Rates"),
        (lambda: r.bayesian_score(xr.DataTree()), "no posterior"),
        (lambda: r.tally("results.csv"), "read it with pandas"),
    ],
)
def test_bad_options_are_named(call, message):
    with pytest.raises((ValueError, TypeError), match=message):
        call()
