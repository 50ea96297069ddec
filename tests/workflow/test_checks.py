import tracemalloc

import arviz as az
import numpy as np
import pymc as pm
import pytest
import xarray as xr
from support import Z

import bayeskit as bk
from bayeskit import regression as g
from bayeskit import replicates as r
from examples import EXAMPLES, factory, fitted

pytestmark = pytest.mark.filterwarnings("ignore::FutureWarning", "ignore:.*Pareto", "ignore:Numba")
MAIN = ["raters", "dependent", "counted", "normal", "poisson", "dirichlet", "two_level"]


@pytest.mark.parametrize("name", MAIN)
def test_arviz_works(name):
    # The raters' default prior is flat, which leaves psense_summary only rounding noise to scale.
    idata = bk.add_checks(fitted(name, **({"prior": r.Prior()} if name == "raters" else {})))
    (observed,) = idata["observed_data"].data_vars.values()
    assert np.isfinite(az.summary(idata)["r_hat"].astype(float)).all()
    assert not az.diagnose(idata, show_diagnostics=False)
    assert np.isfinite(az.psense_summary(idata)[["prior", "likelihood"]].astype(float)).all(
        axis=None
    )
    pit = (bk if observed.ndim > 1 else az).loo_pit(idata)[observed.name]
    assert pit.shape == observed.shape
    assert 0.2 < pit.mean() < 0.8
    assert len(az.compare({"one": idata, "other": bk.loo(fitted(name, random_seed=2))})) == 2
    first = (
        {"var_names": ["theta"], "coords": {"source": ["Zoë"]}}
        if "theta" in idata.posterior
        else {"var_names": list(idata.posterior)[:2]}
    )
    plots = [az.plot_trace_dist, az.plot_rank, az.plot_forest, az.plot_pair]
    drawn = [plot(idata, **first) for plot in plots]
    check = (
        az.plot_ppc_dist
        if observed.dtype.kind == "f" or observed.ndim > 1
        else az.plot_ppc_rootogram
    )
    drawn += [
        check(idata),
        az.plot_ppc_dist(idata, group="prior_predictive", kind="ecdf", num_samples=5),
    ]
    for collection in drawn:
        figure = collection.viz["figure"].item()
        figure.canvas.draw()
        assert any(ax.has_data() for ax in figure.axes)


@pytest.mark.parametrize("name", MAIN)
def test_loo_pit_is_arvizs(name):
    idata = bk.add_checks(fitted(name))
    (observed,) = idata["observed_data"].data_vars
    logs, predicted = (idata[x][observed] for x in ("log_likelihood", "posterior_predictive"))
    # Repeated draws tie, and tied weights may be smoothed in either order.
    logs = logs + 1e-9 * np.random.default_rng(0).normal(size=logs.shape)
    idata["log_likelihood"] = logs.to_dataset()
    ours = bk.loo_pit(idata)[observed]
    idata["log_likelihood"] = logs.broadcast_like(predicted).to_dataset()
    xr.testing.assert_allclose(ours, az.loo_pit(idata)[observed])


def test_loo_pit_refuses_groups_in_different_orders():
    idata = bk.add_checks(fitted("normal"))
    idata["observed_data"] = idata["observed_data"].to_dataset().sortby("y")
    with pytest.raises(ValueError, match="cannot align"):
        bk.loo_pit(idata)


def assert_same_means(first, second):
    """Of two sets of independent draws, through a bounded function that suits any tails."""
    first, second = (np.arctan(x).stack(sample=["chain", "draw"]) for x in (first, second))
    error = np.sqrt(sum(x.var("sample") / x.sizes["sample"] for x in (first, second)))
    assert (abs(first.mean("sample") - second.mean("sample")) <= Z * error + 1e-12).all()


QUICK = ["raters", "dependent", "pooled", "normal", "negative_binomial", "dirichlet", "two_level"]


@pytest.mark.parametrize(
    "name", [x if x in QUICK else pytest.param(x, marks=pytest.mark.slow) for x in EXAMPLES]
)
def test_checks_agree_with_pymc_on_the_factory(name):
    idata = fitted(name, draws=250)
    ours, theirs = bk.add_checks(idata), bk.add_checks(idata, factory(name), random_seed=2)
    for group in ("log_likelihood", "log_prior"):
        xr.testing.assert_allclose(ours[group].to_dataset(), theirs[group].to_dataset(), atol=1e-7)
    for group in ("prior", "prior_predictive", "posterior_predictive"):
        assert set(ours[group]) == set(theirs[group])
        for variable in ours[group]:
            assert_same_means(ours[group][variable], theirs[group][variable])


@pytest.mark.parametrize("name", EXAMPLES)
def test_loo_equals_arvizs(name):
    idata = fitted(name, draws=250)
    checked = bk.add_checks(idata)
    theirs = az.loo(checked, pointwise=True)
    stripped = xr.DataTree.from_dict({x: checked[x] for x in ("posterior", "log_likelihood")})
    for ours in map(bk.loo, (idata, checked, stripped)):
        for field in ("elpd", "se", "p", "n_data_points", "warning"):
            assert ours[field] == pytest.approx(theirs[field])
        xr.testing.assert_allclose(ours.elpd_i, theirs.elpd_i)
        xr.testing.assert_allclose(ours.pareto_k, theirs.pareto_k)
    assert "log_likelihood" not in idata


def test_counts_are_individuals_and_scores_keep_their_rows():
    idata = fitted("counted")
    listed = r.fit(3, np.repeat([0, 1, 3], [20, 6, 12]), random_seed=1)
    listed["posterior"] = idata["posterior"]
    checked = bk.add_checks(bk.add_checks(idata))
    xr.testing.assert_allclose(
        checked["log_likelihood"]["positives"], bk.add_checks(listed)["log_likelihood"]["positives"]
    )
    assert r.score_table(checked).equals(r.score_table(idata))
    assert r.expected_counts(idata)["observed"].tolist() == [20, 6, 0, 12]


def test_an_improper_prior_is_left_out_with_a_word():
    idata = g.fit("y ~ .", g.simulate(30, 2, random_seed=1).data, g.Prior(beta_sd=np.inf))
    with pytest.warns(UserWarning, match="improper"):
        checked = bk.add_checks(idata)
    assert {"prior", "log_likelihood"} & set(checked.children) == {"log_likelihood"}


def test_large_fits_are_sized_first_and_loo_stays_small():
    data = r.simulate(range(2, 7), (0.4, 0.2, 0.2), individuals=1_000_000, random_seed=1)
    idata = r.fit(data.tests, data.positives, random_seed=1)
    with pytest.raises(ValueError, match=r"limit.*draws=\d+.*groups="):
        bk.add_checks(idata)
    few = bk.add_checks(idata, groups="posterior_predictive", draws=1)
    assert few["posterior_predictive"]["positives"].shape == (4, 1, 1_000_000)
    tracemalloc.start()
    result = bk.loo(idata)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 200e6
    assert result.p == pytest.approx(3, abs=0.3)


def test_any_model_is_served_and_a_wrong_one_refused():
    with pm.Model() as model:
        pm.Normal("z", pm.Flat("mu"), observed=[0.1, 0.4, -0.3])
    idata = az.from_dict({"posterior": {"mu": np.random.default_rng(0).normal(0, 0.5, (2, 99))}})
    with pytest.raises(ValueError, match="Pass model="):
        bk.add_checks(idata)
    with pytest.warns(UserWarning, match="improper"):
        assert bk.loo(bk.add_checks(idata, model)).n_data_points == 3
    with pytest.raises(ValueError, match="lacks 'mu'"):
        bk.add_checks(fitted("normal"), model)


def test_plots_show_the_fit():
    idata = fitted("counted")
    ax = r.plot_scores(idata, 0.3, 0.7)
    assert ax.lines[1].get_ydata() == pytest.approx(r.bayesian_score(idata)[:3])
    assert [bar.get_height() for bar in r.plot_counts(idata).patches] == [20, 6, 0, 12]
    simulation = g.simulate(200, beta=[1, 2, 0], random_seed=1)
    data = simulation.data.rename(columns={"x1": "$x^{"}).assign(g=["_a", "$b^{$"] * 100)
    idata = g.fit("y ~ `$x^{` + g", data, random_seed=1)
    ax = g.plot_fit(idata, data.sort_values("y"), "$x^{", by="g")
    assert np.corrcoef(*ax.lines[0].get_data())[0, 1] > 0.9
    ax.figure.canvas.draw()
    assert ax.lines[1].get_ydata() == pytest.approx(1 + 2 * ax.lines[1].get_xdata(), abs=0.2)
    ax = bk.plot_recovery(g.fit_matrix(*simulation[:2], random_seed=1), simulation.beta[::-1])
    assert ax.lines[0].get_ydata() == pytest.approx(ax.lines[0].get_xdata(), abs=0.2)
