import json
import subprocess
import sys
import tracemalloc

import formulaic
import numpy as np
import pandas as pd
import pytest
from scipy import stats
from support import Z

from bayeskit import regression as g

FORMULA = (
    "y ~ bs(x, df=4) + scale(`body mass`) * kind + poly(âge, 2) + C(site, contr.sum)"
    " + cr(w, df=3, constraints='center') + I(x > 0.5):np.log(âge)"
)


@pytest.fixture(scope="module")
def data():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.uniform(0.1, 1, (120, 5)), columns=["x", "body mass", "âge", "w", "y"])
    return table.assign(kind=rng.choice(["é", "b", "c d"], 120), site=rng.integers(8, 12, 120))


def test_the_design_is_formulaics_own(data):
    theirs = formulaic.model_matrix(FORMULA, data).rhs
    ours = g.fit(FORMULA, data, draws=5).constant_data["X"]
    assert ours["term"].values.tolist() == list(theirs.columns)
    assert ours.values == pytest.approx(theirs.to_numpy(float))


def test_a_reloaded_fit_predicts_in_another_process(data, tmp_path):
    idata, new = g.fit(FORMULA, data, random_seed=1), data.iloc[[7, 3]].drop(columns="y")
    fitted = idata.posterior["beta"].values @ idata.constant_data["X"].values[[7, 3]].T
    assert g.predictor(idata)(new).values == pytest.approx(fitted)
    idata.to_netcdf(tmp_path / "fit.nc")
    new.to_csv(tmp_path / "new.csv")
    script = """
import pandas as pd, xarray as xr, bayeskit.regression as g
idata, new = xr.load_datatree("fit.nc"), pd.read_csv("new.csv", index_col=0)
g.predict(idata, new).assign(r2=float(g.bayesian_r2(idata).mean())).to_csv("out.csv")
"""
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
    expected = g.predict(idata, new).assign(r2=float(g.bayesian_r2(idata).mean()))
    pd.testing.assert_frame_equal(pd.read_csv(tmp_path / "out.csv", index_col=0), expected)


@pytest.mark.parametrize(
    "expression",
    [
        "open('marker', 'w')",
        "np.save('marker', x)",
        "x.tofile('marker')",
        "I(x.real)",
        "[x for x in w]",
    ],
)
def test_a_saved_formula_can_call_nothing_else(data, expression, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    idata = g.fit("y ~ x", data, draws=5)
    idata.attrs["formula"] = json.dumps(
        json.loads(idata.attrs["formula"]) | {"terms": [[], [expression]]}
    )
    with pytest.raises(ValueError, match="not allowed in a formula"):
        g.predict(idata, data)
    assert not list(tmp_path.iterdir())


def test_intervals_are_the_classical_ones_under_the_reference_prior():
    X, y, _ = g.simulate(12, 3, random_seed=1)
    prior = g.Prior(beta_sd=np.inf, sigma=g.GammaPrecision(0, 0))
    new = pd.DataFrame({"x2": [0, 3], "Intercept": 1, "x1": [0.5, -2]}, index=["near", "far"])
    predicted = g.predict(g.fit_matrix(X, y, prior, random_seed=1), new, 0.8)
    estimate, rss, *_ = np.linalg.lstsq(X, y)
    rows = new[X.columns].to_numpy()
    leverage = (rows @ np.linalg.inv(X.T @ X) * rows).sum(axis=1)
    assert predicted.index.equals(new.index)
    for kind, extra in (("mean", 0), ("observation", 1)):
        exact = stats.t(9, rows @ estimate, np.sqrt(rss / 9 * (leverage + extra)))
        for side, level in (("lower", 0.1), ("upper", 0.9)):
            assert (abs(exact.cdf(predicted[f"{kind}_{side}"]) - level) < Z * 0.3 / 4000**0.5).all()


def test_offsets_and_trials_come_from_the_new_rows():
    data = pd.DataFrame({"y": [3000, 6000], "n": [10_000, 20_000]})
    new = pd.DataFrame({"n": [100]})
    rate = g.fit("y ~ 1", data, family="poisson", offset="log(n)", random_seed=1)
    share = g.fit("y ~ 1", data, family="binomial", trials="n", random_seed=1)
    for idata, exact in ((rate, stats.poisson(30)), (share, stats.binom(100, 0.3))):
        row = g.predict(idata, new).iloc[0]
        assert row["mean"] == pytest.approx(30, rel=0.002)
        assert row.iloc[3:].tolist() == pytest.approx(exact.ppf([0.05, 0.95]), abs=1)
    assert g.predict(share, new[[]], trials=1)["mean"].item() == pytest.approx(0.3, rel=0.002)
    by_value = g.fit("y ~ 1", data, family="poisson", offset=np.log(data.n), random_seed=1)
    assert g.predict(by_value, new, offset=np.log(new.n)).equals(g.predict(rate, new))
    with pytest.raises(ValueError, match="offset="):
        g.predict(by_value, new)


@pytest.mark.parametrize("family", ["normal", "student_t", "bernoulli", "negative_binomial"])
def test_r2_is_its_definition(family):
    X, y, _ = g.simulate(150, beta=[0.5, 1], family=family, random_seed=1)
    offset = np.linspace(0, 0.5, 150)
    idata = g.fit_matrix(X, y, family=family, offset=offset, draws=100, random_seed=1)
    mean, posterior = g.predictor(idata, offset=offset)(X), idata.posterior
    unexplained = {
        "normal": lambda: posterior["sigma"] ** 2,
        "student_t": lambda: (mean - y.to_numpy()).var("row", ddof=1),
        "bernoulli": lambda: (mean * (1 - mean)).mean("row"),
        "negative_binomial": lambda: (mean + mean**2 / posterior["alpha"]).mean("row"),
    }[family]()
    explained = mean.var("row", ddof=1)
    assert g.bayesian_r2(idata).values == pytest.approx(
        (explained / (explained + unexplained)).values
    )


def test_memory_is_bounded():
    X, y, _ = g.simulate(20_000, 20, random_seed=1)
    g.fit_matrix(X[:50], y[:50])
    tracemalloc.start()
    g.predict(g.fit_matrix(X, y, random_seed=1), X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * len(X) * 4000 / 20
