import dask.dataframe as dd
import joblib
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from distributed import Client, LocalCluster
from threadpoolctl import threadpool_info, threadpool_limits

import bayeskit as bk

g, r, s = bk.regression, bk.replicates, bk.sources


@pytest.fixture(scope="module")
def cluster():
    options = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with LocalCluster(2, **options) as local, Client(local) as client:
        yield client


def test_tally_by_partition(cluster):
    rng = np.random.default_rng(0)
    raw = pd.DataFrame(
        {
            "who": rng.integers(40, size=600),
            "swab": ["clear"] * 300 + ["reactive", "Clear", None] * 100,
        }
    )
    options = {"individual": "who", "result": "swab", "positive": "reactive"}
    assert r.tally(dd.from_pandas(raw, npartitions=7), **options).equals(r.tally(raw, **options))


@pytest.mark.filterwarnings("ignore:Dropped")
@pytest.mark.parametrize(
    "formula",
    ["y ~ x1 * site + C(k) + offset(x2)", "y ~ 0 + x1 + x2", "y ~ 0 + site + I(x1 + 2000)"],
)
def test_regression_by_partition(formula, cluster):
    data = g.simulate(900, 3, random_seed=1).data
    data = data.assign(site=np.repeat(list("cab"), 300), k=np.arange(900) // 500, y=data.y + 1e4)
    data.loc[:130, "x1"] = np.nan
    options = {"drop_missing": True, "random_seed": 1}
    whole, parted = (
        g.fit(formula, x, **options) for x in (data, dd.from_pandas(data, npartitions=7))
    )
    pd.testing.assert_frame_equal(
        *(g.prior_summary(x)[["mean", "sd"]] for x in (whole, parted)), atol=1e-6
    )
    xr.testing.assert_allclose(whole.posterior["sigma"], parted.posterior["sigma"])
    first, second = (
        g.predictor(x)(data[200::100]).stack(sample=["chain", "draw"]) for x in (whole, parted)
    )
    for power in (1, 2):
        a, b = (
            ((x - first.mean("sample")) / first.std("sample")) ** power for x in (first, second)
        )
        assert abs((a - b).mean("sample")).max() < 4.5 * 2 / 4000**0.5
    with pytest.raises(ValueError, match="Dask fit keeps none"):
        bk.loo(parted)


@pytest.mark.filterwarnings("ignore:Dropped")
@pytest.mark.parametrize("dtype", ["category", None])
@pytest.mark.parametrize("levels", [[2022, 2020, 2021], ["SA", "NA", "EU"], ["c", "b", "a"]])
def test_levels_that_each_fill_a_partition(levels, dtype):
    data = g.simulate(90, 2, random_seed=1).data.assign(site=np.repeat(levels, 30), notes=np.nan)
    data.loc[:10, "x1"] = np.nan
    parted = dd.from_pandas(data, npartitions=3)
    parted = parted.astype({"site": dtype}) if dtype else parted
    found, wanted = (
        g.fit("y ~ x1 + site", x, drop_missing=True, random_seed=1)
        for x in (parted, parted.compute())
    )
    assert list(found.posterior["term"]) == list(wanted.posterior["term"])
    xr.testing.assert_allclose(found.posterior["sigma"], wanted.posterior["sigma"])


def test_what_partitions_cannot_serve_is_refused():
    data = dd.from_pandas(g.simulate(20, 2, random_seed=1).data, npartitions=2)
    with pytest.raises(ValueError, match="partition by partition"):
        g.fit("y ~ scale(x1)", data)
    with pytest.raises(ValueError, match="only the normal family"):
        g.fit("y ~ x1", data, family="student_t")


def results(path):
    items = s.simulate(30, 8, alpha=[3, 2, 1], concentration=50, random_seed=1).items
    table = pd.DataFrame(np.random.default_rng(0).integers(3, size=(300, 7)))

    def predict(rows):
        import os

        (path / str(os.getpid())).touch()
        return rows[0] * rows[1] + rows[6]

    return [
        s.study(items, rounds=3, random_seed=1),
        s.compare_all(items, items, s.DirichletPrior([3, 2, 1], 50)),
        s.compare_all(items, items, s.estimate_normal_prior(items, scale="logratio")),
        bk.shapley.explain(predict, table[:9], table, value="marginal"),
    ]


@pytest.mark.parametrize("backend", ["loky", "dask"])
def test_any_number_of_workers_gives_the_same_results(backend, cluster, tmp_path):
    alone = results(tmp_path)
    with joblib.parallel_config(backend, n_jobs=2):
        spread = results(tmp_path)
    assert all(a.equals(b) for a, b in zip(alone, spread, strict=True))
    assert len(list(tmp_path.iterdir())) > 1, "no other process predicted"


@pytest.mark.parametrize("backend", ["loky", "dask"])
def test_warnings_come_back_from_workers(backend, cluster):
    items = s.simulate_normal(s.NormalPrior(0, 100, 1), 30, 12, random_seed=1).items
    system, options = s.learn(items), {"rounds": 2, "n_reference": 1, "n_questioned": 1}
    with joblib.parallel_config(backend, n_jobs=2), pytest.warns(UserWarning, match="far fewer"):
        s.study(items, system, **options)


def test_threads_change_no_result_and_leave_blas_as_it_was():
    items = s.simulate(60, 4, alpha=[3, 2, 1], concentration=50, random_seed=1).items
    prior = s.DirichletPrior([3, 2, 1], s.Gamma(5, 0.1))
    data = g.simulate(1500, 3, family="poisson", random_seed=1).data

    def work():
        idata = g.fit("y ~ .", data, family="poisson", random_seed=1)
        fitted = s.fit(items, prior, random_seed=1)
        return [s.compare_all(items, items, prior), fitted, idata.posterior, g.predict(idata, data)]

    with threadpool_limits(1):
        alone = work()
    with threadpool_limits(3):
        before = threadpool_info()
        assert all(a.equals(b) for a, b in zip(alone, work(), strict=True))
        assert threadpool_info() == before
