import arviz as az
import numpy as np
import pandas as pd
import pymc as pm
import pytest
from scipy import special, stats
from support import Z, assert_converged, assert_mean, assert_moments

import bayeskit as bk
from bayeskit import regression as g
from bayeskit.regression.families import find_family
from bayeskit.regression.laplace import approximate
from bayeskit.regression.problem import pose_matrix

TRIALS = 6
OUTCOMES = {
    "normal": lambda eta, sigma: stats.norm(eta, sigma),
    "student_t": lambda eta, sigma, nu: stats.t(nu, eta, sigma),
    "bernoulli": lambda eta: stats.bernoulli(special.expit(eta)),
    "binomial": lambda eta: stats.binom(TRIALS, special.expit(eta)),
    "poisson": lambda eta: stats.poisson(np.exp(eta)),
    "negative_binomial": lambda eta, alpha: stats.nbinom(alpha, alpha / (alpha + np.exp(eta))),
}
EXTRA_PRIORS = {
    "sigma": stats.halfnorm(scale=2),
    "nu": stats.gamma(2, scale=10),
    "alpha": stats.halfcauchy(),
}
each_family = pytest.mark.parametrize("family", OUTCOMES)


def example(family, rows, beta):
    trials = TRIALS if family == "binomial" else None
    X, y, _ = g.simulate(rows, beta=beta, family=family, trials=trials or 1, random_seed=1)
    sigma = g.HalfNormal(2) if "sigma" in find_family(family).extras else None
    options = {"family": family, "offset": np.linspace(-0.3, 0.3, rows), "trials": trials}
    return X, y, g.Prior(beta_sd=1.5, sigma=sigma), options


def log_posterior(family, X, y, offset, beta, extras):
    """By SciPy. `beta` is (points, terms), and `extras` maps names to (points,)."""
    outcome = OUTCOMES[family](
        beta @ X.to_numpy().T + offset, *(x[:, None] for x in extras.values())
    )
    likelihood = (outcome.logpmf if y.dtype.kind == "i" else outcome.logpdf)(y.to_numpy()).sum(
        axis=1
    )
    priors = [EXTRA_PRIORS[name].logpdf(x) for name, x in extras.items()]
    return likelihood + stats.norm.logpdf(beta, 0, 1.5).sum(axis=1) + sum(priors)


@each_family
def test_direct_factory_and_scipy_densities_agree(family):
    X, y, prior, options = example(family, 30, [0.5, 1, -1])
    posterior = approximate(pose_matrix(X, y, prior, **options))
    points = np.random.default_rng(0).normal(size=(len(posterior.frame.centre), 8))
    draws = posterior.natural(points)
    beta, *extras = draws.values()
    exact = log_posterior(family, X, y, options["offset"], beta, dict(list(draws.items())[1:]))
    assert np.ptp(posterior.log_density(points) - sum(map(np.log, extras)) - exact) < 1e-8
    model = g.linear_model(X, y, prior, **options)
    logp = pm.model.transform.conditioning.remove_value_transforms(model).compile_logp()
    assert [logp({name: x[k] for name, x in draws.items()}) for k in range(8)] == pytest.approx(
        exact
    )


@each_family
def test_small_samples_match_quadrature(family):
    X, y, prior, options = example(family, 12, [0.5])
    idata = g.fit_matrix(X, y, prior, **options, random_seed=1)
    names = find_family(family).extras
    axes = [
        np.linspace(-4, 4, 161),
        *[np.linspace(-5, 13 if names == ("alpha",) else 5.5, 55)] * len(names),
    ]
    grid = np.array(np.meshgrid(*axes)).reshape(len(axes), -1)
    extras = dict(zip(names, np.exp(grid[1:]), strict=True))
    density = log_posterior(family, X, y, options["offset"], grid[:1].T, extras) + grid[1:].sum(0)
    weights = special.softmax(density)
    found = [idata.posterior["beta"][..., 0], *(np.log(idata.posterior[name]) for name in names)]
    assert idata.attrs["sampler"] == "direct"
    assert_converged(idata)
    for draws, values in zip(found, grid, strict=True):
        mean = weights @ values
        assert_moments(draws, mean, np.sqrt(weights @ (values - mean) ** 2))


@each_family
def test_generators_follow_scipy(family):
    extras = {
        name: {"sigma": 0.7, "nu": 3, "alpha": 2}[name] for name in find_family(family).extras
    }
    trials = TRIALS if family == "binomial" else 1
    y = g.simulate(20_000, beta=[0.6], family=family, trials=trials, **extras, random_seed=1).y
    points = np.arange(-2, 7)
    exact = OUTCOMES[family](0.6, *extras.values()).cdf(points)
    error = np.sqrt(exact * (1 - exact) / len(y))
    assert (abs((y.to_numpy()[:, None] <= points).mean(0) - exact) <= Z * error + 1 / len(y)).all()


def assert_agree(first, second):
    for name in first:
        for a, b in zip(
            *(np.atleast_3d(x[name]).transpose(2, 0, 1) for x in (first, second)), strict=True
        ):
            for method, statistic in (("mean", np.mean), ("sd", np.std)):
                error = np.hypot(az.mcse(a, method=method), az.mcse(b, method=method))
                assert abs(statistic(a) - statistic(b)) < Z * error


@pytest.mark.parametrize("family", ["student_t", "poisson"])
def test_nuts_agrees_on_uncentred_data_and_compiles_once(family, monkeypatch):
    import nutpie

    for rows, scale in ((200, 1), (350, 1e6)):
        data = g.simulate(rows, beta=[1, 1, -1], family=family, random_seed=rows).data
        data = data.assign(x1=data.x1 + 2000, x2=scale * (data.x2 + 5 * data.x1))
        if family == "student_t":
            data["y"] *= scale
        direct, nuts = (
            g.fit("y ~ x1 * x2", data, family=family, sampler=sampler, random_seed=1)
            for sampler in ("auto", "nuts")
        )
        assert (direct.attrs["sampler"], nuts.attrs["sampler"]) == ("direct", "nuts")
        assert direct.posterior.coords.equals(nuts.posterior.coords)
        assert_converged(nuts)
        assert_agree(direct.posterior, nuts.posterior)
        monkeypatch.setattr(nutpie, "compile_pymc_model", None)


def test_plain_pymc_on_the_factory_under_the_default_prior():
    X, y, _ = g.simulate(60, 3, random_seed=1)
    X = X.assign(x1=X.x1 + 2000)
    direct = g.fit_matrix(X, y, random_seed=1)
    with g.linear_model(X, y) as model:
        idata = pm.sample(chains=4, random_seed=1, quiet=True)
        prior = pm.draw(model["beta"], 4000, random_seed=1).reshape(4, 1000, 3)
        pointwise = pm.compute_log_likelihood(direct, progressbar=False).log_likelihood["y"]
    assert_converged(idata)
    assert_agree(direct.posterior, idata.posterior)
    for place, row in enumerate(g.prior_summary(direct)[:3].itertuples()):
        assert_moments(prior[..., place], row.mean, row.sd)
    expected = stats.norm.logpdf(
        y, g.predictor(direct)(X), direct.posterior["sigma"].values[..., None]
    )
    assert pointwise.values == pytest.approx(expected)
    assert_agree(*({"mean": g.predictor(tree)(X[:2])} for tree in (direct, idata)))


def test_separation_is_improper_only_under_a_flat_prior():
    data = pd.DataFrame({"x": [1, 2, 3, 4, 5, 6] * 3, "g": list("aab") * 6})
    data = data.assign(y=data.x > 3, count=(data.g == "a") * data.x)
    flat = g.Prior(beta_sd=np.inf)
    with pytest.raises(ValueError, match=r"improper.*'x'"):
        g.fit("y ~ x", data, flat, "bernoulli")
    with pytest.raises(ValueError, match=r"improper: 'g\[T.b\]' can"):
        g.fit("count ~ g", data, flat, "poisson")
    assert_converged(g.fit("y ~ x", data, family="bernoulli", random_seed=1))


def test_a_flat_poisson_rate_is_a_gamma():
    data = {"events": [0, 3, 1, 0], "years": [1e-3, 4, 2, 1]}
    idata = g.fit(
        "events ~ offset(log(years))", data, g.Prior(beta_sd=np.inf), "poisson", random_seed=1
    )
    assert_mean(np.exp(idata.posterior["beta"][..., 0]), 4 / 7.001)


def test_outliers_do_not_move_the_student_t():
    data = g.simulate(200, beta=[1, 2], sigma=0.01, random_seed=1).data
    data.loc[:9, "y"] = 1e4
    idata = g.fit("y ~ x1", data, family="student_t", random_seed=1)
    lower, upper = bk.credible_interval(idata, 0.9999).loc["beta[x1]"]
    assert 1.99 < lower < 2 < upper < 2.01


@pytest.mark.slow
@pytest.mark.parametrize("family", list(OUTCOMES)[1:])
def test_bambi_agrees_under_the_same_priors(family):
    bambi = pytest.importorskip("bambi", reason="run with `uv run --group peers`")
    X, y, prior, options = example(family, 150, [0.5, 1, -1])
    data = X.assign(y=y, n=TRIALS, shift=options["offset"])
    normal = bambi.Prior("Normal", mu=0, sigma=1.5)
    priors = {"Intercept": normal, "common": normal}
    if prior.sigma:
        priors["sigma"] = bambi.Prior("HalfNormal", sigma=2)
    theirs = (
        bambi.Model(
            f"{'p(y, n)' if family == 'binomial' else 'y'} ~ x1 + x2 + offset(shift)",
            data,
            family={"student_t": "t", "negative_binomial": "negativebinomial"}.get(family, family),
            priors=priors,
            center_predictors=False,
        )
        .fit(chains=4, random_seed=1, progressbar=False)
        .posterior.to_dataset()
    )
    theirs["beta"] = theirs[list(X)].to_dataarray("term").transpose(..., "term")
    assert_agree(g.fit_matrix(X, y, prior, **options, random_seed=1).posterior, theirs)
