import arviz as az
import numpy as np
import pandas as pd
import pymc as pm
import pytest
import xarray as xr
from replicates_exact import NAMES, case, enumerate_states, joint, log_likelihood
from scipy import special, stats
from support import Z, assert_converged, assert_mean

import bayeskit as bk
from bayeskit import replicates as r
from bayeskit.replicates.coordinates import LOG_ODDS, MOMENTS
from bayeskit.replicates.data import count_cells, read_rows
from bayeskit.replicates.direct import log_posterior
from bayeskit.replicates.likelihood import Likelihood

TESTS, POSITIVES, TRUTH = [5, 4, 0, 3, 2000], [4, 1, 0, 1, 700], [None, 0, 1, 1, None]
COUNTS = [2, 1, 3, 0, 1]
SHAPES = np.array([[0.7, 3], [2, 9], [3, 3]])


@pytest.fixture(scope="module")
def factory_logp():
    model = r.pooled_model(TESTS, POSITIVES, TRUTH, COUNTS, r.Prior(*SHAPES))
    assert [variable.name for variable in model.observed_RVs] == ["positives"]
    logp = pm.model.transform.conditioning.remove_value_transforms(model).compile_logp()
    return lambda rates: float(logp(dict(zip(NAMES, rates, strict=True))))


def test_factory_density_is_the_mathematics(factory_logp):
    expanded = [np.repeat(np.array(x, object), COUNTS).tolist() for x in (TESTS, POSITIVES, TRUTH)]
    for rates in np.random.default_rng(0).uniform(0.01, [0.99, 0.49, 0.49], (20, 3)):
        prior = stats.beta.logpdf(rates, *SHAPES.T) - stats.beta.logcdf([1, 0.5, 0.5], *SHAPES.T)
        assert factory_logp(rates) == pytest.approx(log_likelihood(*expanded, rates) + prior.sum())


@pytest.mark.parametrize("coordinates", [LOG_ODDS, MOMENTS])
def test_direct_density_is_the_factory_density(factory_logp, coordinates):
    likelihood = Likelihood(count_cells(read_rows(TESTS, POSITIVES, TRUTH, COUNTS)))

    def rates_at(points):
        return np.exp(coordinates.to_logs(points)[0][:, 0])

    gaps = []
    for point in np.random.default_rng(0).normal(size=(20, 3, 1)):
        jacobian = (rates_at(point + 1e-6 * np.eye(3)) - rates_at(point - 1e-6 * np.eye(3))) / 2e-6
        factory = factory_logp(rates_at(point)[:, 0]) + np.linalg.slogdet(jacobian)[1]
        gaps.append(log_posterior(likelihood, SHAPES, coordinates, point).item() - factory)
        assert coordinates.from_rates(rates_at(point)) == pytest.approx(point)
    assert np.ptp(gaps) < 1e-6


def test_plain_pymc_samples_checks_and_scores(vignette, vignette_fit):
    data = vignette.set_index(pd.MultiIndex.from_product([["a", "b"], range(25)], names=["x", "y"]))
    with r.pooled_model(data.ni, data.si):
        idata = pm.sample(chains=4, random_seed=1, quiet=True)
        pm.compute_log_likelihood(idata, progressbar=False)
        predicted = pm.sample_posterior_predictive(idata, random_seed=1, progressbar=False)
    for name, symbol in NAMES.items():
        assert_mean(idata.posterior[name], case("seed_synthetic")["posterior"][symbol]["mean"])
    assert np.isfinite(az.loo(idata).elpd)
    pd.testing.assert_index_equal(r.score_table(idata).index, data.index)
    assert set(vignette_fit.constant_data) <= set(idata.constant_data)
    theta, p, q = (idata.posterior[name] for name in NAMES)
    share = predicted.posterior_predictive["positives"].sum("individual") / data.ni.sum()
    assert_mean(share - (theta * (1 - q) + (1 - theta) * p), 0)


def test_an_extended_model_still_scores(tmp_path):
    tests, positives = [5, 4, 3, 6], [4, 1, 1, 0]
    with r.pooled_model(tests, positives) as model:
        pm.Binomial("audit", n=40, p=model["prevalence"], observed=13)
    idata = bk.sample(model, random_seed=1)
    shapes = np.array([[13.5, 27.5], [2, 2], [2, 2]])
    means, _, scores = enumerate_states(tests, positives, [None] * 4, shapes)
    assert_converged(idata)
    assert_mean(idata.posterior["prevalence"], means[0])
    assert (abs(r.bayesian_score(idata) - scores) < Z * np.sqrt(scores * (1 - scores) / 400)).all()
    idata.to_netcdf(tmp_path / "fit.nc")
    assert r.score_table(xr.load_datatree(tmp_path / "fit.nc")).equals(r.score_table(idata))


def test_rates_may_vary_by_individual():
    tests, positives, age = np.array([3, 3, 3, 0]), np.array([1, 1, 3, 0]), np.array([-2, 2, 1, 0])
    with pm.Model(coords={"individual": range(4)}) as model:
        chance = pm.math.invlogit(pm.Normal("slope", 1, 0.3) * age)
        r.observe_positives(
            tests,
            positives,
            prevalence=pm.Deterministic("prevalence", chance, dims="individual"),
            false_positive_rate=pm.Beta("false_positive_rate", 5, 30),
            false_negative_rate=pm.Beta("false_negative_rate", 5, 30),
        )
    idata = bk.sample(model, random_seed=1)
    rates = [idata.posterior[name].values.reshape(4000, -1) for name in NAMES]
    negative, positive = joint(tests, positives, *rates)
    expected = special.expit(positive - negative).mean(axis=0)
    assert r.bayesian_score(idata).tolist() == pytest.approx(expected)
    assert list(r.score_table(idata)) == ["average", "median", "bayesian"]
    with pytest.raises(ValueError, match="vary by individual"):
        r.predict_score(idata, 3, 1)


def test_simulated_counts_follow_the_mixture():
    data = r.simulate(5, r.Rates(0.3, 0.1, 0.25), individuals=50_000, random_seed=1)
    expected = np.exp(joint(5, np.arange(6), 0.3, 0.1, 0.25)).ravel() * len(data)
    observed = np.bincount(6 * data.truth + data.positives, minlength=12)
    assert stats.chisquare(observed, expected).pvalue > 2 * stats.norm.sf(Z)


def test_simulate_keeps_the_design_and_its_labels():
    design = pd.Series([3, 0, 9], index=list("xyz"))
    data = r.simulate(design, (0.5, 0, 0), random_seed=1)
    assert data.tests.equals(design)
    assert data.positives.equals(design * data.truth)
