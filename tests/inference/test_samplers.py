import numpy as np
import pymc as pm
import pytest
from scipy import special, stats
from support import assert_mean, assert_moments

import bayeskit as bk
from bayeskit.inference.independence import Target, sample_chains
from bayeskit.inference.modes import find_modes
from bayeskit.inference.proposal import Proposal


def draw(log_density, starts):
    modes = find_modes(log_density, np.array(starts, float), reach=5, tolerance=0.01, steps=50)
    target = Target(log_density, Proposal.at_modes(modes))
    return sample_chains([target], 4, 1000, np.random.default_rng(1))


def test_adapts_to_a_banana():
    _, (x, y) = draw(lambda z: -(z[0] ** 2) / 2 - (z[1] - z[0] ** 2) ** 2 / 0.5, [[1], [1]])
    assert_moments(x, 0, 1)
    assert_moments(y, 1, 1.5)


def test_weighs_distant_modes():
    def log_density(z):
        parts = [stats.norm.logpdf(z[0], -20, 0.01), stats.norm.logpdf(z[0], 30, 2) + np.log(9)]
        return special.logsumexp(parts, axis=0)

    assert_mean(draw(log_density, [[-20.01, 10]])[1][0] < 0, 0.1)


def test_gives_up_rather_than_return_stuck_chains():
    proposal = Proposal(np.ones(1), np.zeros((1, 2)), np.eye(2)[None])
    thin_ring = Target(lambda z: -1e12 * (np.hypot(*z) - 1) ** 2, proposal)
    assert sample_chains([thin_ring], 4, 1000, np.random.default_rng(1)) is None


def test_sample_serves_any_model_quietly_and_repeatably(capfd):
    with pm.Model(coords={"group": ["a", "b"]}) as model:
        pm.Normal("y", pm.Normal("mu", dims="group"), observed=[1, -3], dims="group")
        idata = bk.sample(random_seed=1)
    assert capfd.readouterr() == ("", "")
    assert_moments(idata.posterior["mu"].sel(group="b"), -1.5, 0.5**0.5)
    assert idata.observed_data["y"].values.tolist() == [1, -3]
    assert bk.sample(model, random_seed=1).posterior.equals(idata.posterior)


def test_long_runs_show_progress(monkeypatch, capfd):
    monkeypatch.setattr("bayeskit.inference.blocks._QUIET_SECONDS", 0)
    bk.replicates.fit(3, [0, 1, 3], counts=9, sampler="nuts", random_seed=1)
    assert "Sampling" in capfd.readouterr().err


def test_discrete_unknowns_go_to_pymc():
    with pm.Model() as model:
        pm.Normal("y", pm.Bernoulli("state", 0.5), observed=1.5)
    idata = bk.sample(model, progressbar=False, random_seed=1)
    assert idata.attrs["sampler"] == "pymc"
    assert_mean(idata.posterior["state"], special.expit(1))


def test_a_funnel_gets_a_plain_warning():
    with pm.Model() as model:
        pm.Normal("x", 0, pm.math.exp(pm.Normal("v", 0, 3)), shape=8)
    with pytest.warns(bk.ConvergenceWarning, match="not converged"):
        bk.sample(model, draws=200, random_seed=1)


def test_impossible_data_is_named():
    with pm.Model() as model:
        pm.Poisson("y", pm.Exponential("mu", 1), observed=[1, -2])
    with pytest.raises(ValueError, match=r"cannot start.*'y': -inf"):
        bk.sample(model)
