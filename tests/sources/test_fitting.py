import json

import dirichlet_exact
import numpy as np
import pymc as pm
import pytest
from scipy import optimize, special, stats
from support import DATA, Z, assert_converged, assert_mean, assert_moments

from bayeskit import sources as s


@pytest.mark.parametrize(
    "case", json.loads((DATA / "dirichlet_cases.json").read_text()), ids=lambda case: case["name"]
)
def test_reference_means(case):
    given = case["concentration"]
    prior = s.DirichletPrior(case["alpha"], s.Gamma(**given) if isinstance(given, dict) else given)
    idata = s.fit(case["reference"], prior, detection_limit=case["detection_limit"], random_seed=1)
    assert idata.attrs["sampler"] == "direct"
    assert_converged(idata)
    for place, mean in enumerate(case["reference_theta_mean"]):
        draws = idata.posterior["theta"][:, :, 0, place]
        # The reference has the Monte Carlo error of about a million draws, and is rounded.
        assert_mean(draws, mean, slack=Z * float(draws.std()) / 500 + 5e-6)


def assert_matches_quadrature(idata, source, items, *model, count):
    with np.errstate(all="ignore"):
        log_theta, totals, (joint,) = dirichlet_exact.posterior([items], *model, count)
    weights, posterior = special.softmax(joint), idata.posterior.to_dataset().sel(source=source)
    pairs = list(zip(posterior["log_theta"].transpose("part", ...), log_theta.T, strict=True))
    if "concentration" in posterior:
        pairs.append((np.log(posterior["concentration"]), np.log(totals)))
    for draws, values in pairs:
        mean = weights @ values
        sd = np.sqrt(weights @ (values - mean) ** 2)
        assert_mean(draws, mean, sd=sd)
        # Smooth and bounded, so that the grid integrates it well and long tails do not swamp it.
        for shape in (np.tanh, lambda z: 1 / (1 + z**2)):
            assert_mean(shape((draws - mean) / sd), weights @ shape((values - mean) / sd))


@pytest.mark.parametrize("sampler", ["auto", pytest.param("pymc", marks=pytest.mark.slow)])
def test_laboratory_limits_and_an_unknown_concentration(sampler):
    items = {"source": list("aaabb"), "x": [0, 0, 0, 0.06, 0], "y": [1, 1, 1, 0.94, 1]}
    prior, options = s.DirichletPrior([0.7, 3], s.Gamma(3, 0.05)), {"detection_limit": 0.04}
    if sampler == "auto":
        idata = s.fit(items, prior, **options, random_seed=1)
    else:
        idata = pm.sample(
            model=s.dirichlet_model(items, prior, **options), chains=4, random_seed=1, quiet=True
        )
    assert_converged(idata)
    rows = np.column_stack([items["x"], items["y"]])
    for source, own in (("a", rows[:3]), ("b", rows[3:])):
        assert_matches_quadrature(
            idata, source, own, prior.alpha, prior.concentration, 0.04, count=801
        )


def test_two_parts_below_their_limits():
    items = np.array([[1, 0, 0], [0.96, 0.04, 0], [1, 0, 0]])
    idata = s.fit(items, s.DirichletPrior([3, 0.6, 0.5], 80), detection_limit=0.03, random_seed=1)
    assert_matches_quadrature(idata, 0, items, [3, 0.6, 0.5], 80, 0.03, count=141)


def test_simulated_populations_fit_as_they_are():
    ranks = []
    for seed in range(25):
        population = s.simulate(random_seed=seed)
        idata = s.fit(
            population.items, s.DirichletPrior(population.alpha), draws=100, random_seed=seed
        )
        assert idata.attrs["sampler"] == "direct"
        truth = population.sources["x1"].to_numpy()
        ranks += list(
            (idata.posterior["theta"][..., 0] < truth)
            .mean(["chain", "draw"])[truth > 1e-300]
            .values[truth[truth > 1e-300] < 1]
        )
    assert stats.kstest(ranks, "uniform").pvalue > 1e-5


def test_the_factory_has_scipys_density_and_draws():
    population = s.simulate(2, 3, alpha=[4, 5, 6], concentration=20, random_seed=1)
    prior = s.DirichletPrior(population.alpha, s.Gamma(8, 0.4))
    idata = s.fit(population.items, prior, draws=3, chains=1, random_seed=1)
    with s.dirichlet_model(population.items, prior) as model:
        found = pm.compute_log_likelihood(idata, progressbar=False).log_likelihood["composition"]
        drawn = pm.draw(model["composition"], 4000, random_seed=1)[:, 0, 0].reshape(4, -1)
    a = (idata.posterior["concentration"] * idata.posterior["theta"]).values[0, 0]
    exact = [
        stats.dirichlet.logpdf(row[1:], a[int(row[0]) - 1]) for row in population.items.to_numpy()
    ]
    assert found[0, 0].values == pytest.approx(exact)
    within = stats.gamma(8, scale=2.5).expect(lambda total: 1 / (total + 1))
    assert_moments(drawn, 4 / 15, np.sqrt(4 * 11 / 15**2 * (1 + 15 * within) / 16))


def test_alpha_learned_jointly_matches_quadrature_over_the_evidence():
    from bayeskit.sources.evidence import weigh
    from bayeskit.sources.problem import pose

    items = s.simulate(12, 4, alpha=[0.03, 1], random_seed=1).items
    assert (items.groupby("source").x1.max() <= 1e-300).any()
    idata = s.fit(items, s.DirichletPrior(None), random_seed=1)
    assert_converged(idata)
    totals = pose(items, s.DirichletPrior(None), "source", None).totals
    grid = np.array(np.meshgrid(np.arange(-7, 1, 0.25), np.arange(-6, 6, 0.3))).reshape(2, -1).T
    log_total = special.logsumexp(grid, axis=1)
    log_prior = stats.norm.logpdf(log_total, 1, 2.5) + grid.sum(axis=1) - 2 * log_total
    weights = special.softmax(log_prior + [weigh(totals, np.exp(x), 1.0).log.sum() for x in grid])
    for place, values in enumerate(grid.T):
        mean = weights @ values
        assert_moments(
            np.log(idata.posterior["alpha"][..., place]),
            mean,
            np.sqrt(weights @ (values - mean) ** 2),
        )


@pytest.mark.parametrize("sources", [15, 60], ids=["quasi-Newton", "Newton on the scores"])
def test_the_estimate_maximises_the_marginal_likelihood(sources):
    items = s.simulate(sources, 3, alpha=[0.4, 2], concentration=3, random_seed=1).items
    sets = [group.to_numpy()[:, 1:] for _, group in items.groupby("source")]

    def loss(logs):
        joint = dirichlet_exact.posterior(sets, np.exp(logs), 3.0)[2]
        total = special.logsumexp(logs)
        penalty = stats.norm.logpdf(total, 1, 2.5) + (logs - total).sum()
        return -special.logsumexp(joint, axis=1).sum() - penalty

    with np.errstate(all="ignore"):
        best = optimize.minimize(loss, [0, 0])
        assert loss(np.log(s.estimate_prior(items, concentration=3).alpha.values)) < best.fun + 0.01


@pytest.mark.parametrize(
    ("alpha", "concentration"),
    [([0.02, 0.3, 0.68], s.Gamma(3, 3)), ([80, 30, 200], s.Gamma(4, 0.002))],
)
def test_the_estimate_finds_the_truth(alpha, concentration):
    found = []
    for seed in range(12):
        items = s.simulate(300, 8, alpha=alpha, concentration=concentration, random_seed=seed).items
        prior = s.estimate_prior(items)
        found.append([*prior.alpha, *vars(prior.concentration).values()])
    errors = np.log(found) - np.log([*alpha, *vars(concentration).values()])
    assert (stats.ttest_1samp(errors, 0).pvalue > 1e-5).all()
    assert abs(errors).max() < 0.7
