import json

import mpmath
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import special, stats
from support import DATA, Z, assert_converged, assert_mean, assert_moments, reference_file

from bayeskit import regression as g
from bayeskit.inference.grid import invert, refine

REFERENCE_PRIOR = g.Prior(beta_sd=np.inf, sigma=g.GammaPrecision(0, 0))
SIGMA_PRIORS = {
    g.GammaPrecision(2, 0.5): lambda s: stats.invgamma.logpdf(s**2, 2, scale=0.5) + np.log(s),
    g.HalfNormal(0.7): stats.halfnorm(scale=0.7).logpdf,
    g.HalfStudentT(9, 2): stats.t(9, scale=2).logpdf,
    g.Gamma(3, 2): stats.gamma(3, scale=0.5).logpdf,
}


def assert_exact(idata, exact):
    for term in idata.posterior["term"].values:
        assert_moments(idata.posterior["beta"].sel(term=term), **exact[term])
    assert_moments(idata.posterior["sigma"], **exact["sigma"])


@pytest.mark.parametrize("sampler", ["auto", "nuts"])
def test_the_jags_example(sampler):
    reference = json.loads((DATA / "seed_reference.json").read_text())
    prior = g.Prior(beta_sd=10, sigma=g.GammaPrecision(0.1, 0.1))
    data = pd.read_csv(DATA / "seed_regression.csv")
    idata = g.fit(reference["formula"], data, prior, sampler=sampler, random_seed=1)
    assert_converged(idata)
    assert_exact(idata, reference["exact"])
    assert_moments(idata.posterior["sigma"] ** -2, **reference["exact"]["precision"])


@pytest.mark.parametrize(
    "name",
    [
        "earnings-earn_height",
        "earnings-logearn_interaction",
        "kidiq-kidscore_interaction",
        "kilpisjarvi_mod-kilpisjarvi",
        "mesquite-logmesquite",
        "nes2000-nes",
        "sblrc-blr",
    ],
)
def test_posteriordb(name):
    path = reference_file(f"regression/posteriordb/{name}.json")
    case = json.loads(path.read_text())
    noise, terms = case["noise_prior"], case["beta_priors"]
    sigma = {
        "flat_sigma": lambda _: g.Flat(),
        "half_normal_sigma": g.HalfNormal,
        "half_cauchy_sigma": lambda scale: g.HalfStudentT(1, scale),
    }[noise["family"]](noise.get("scale"))
    prior = g.Prior(
        beta_mean={term: own.get("mean", 0) for term, own in terms.items()},
        beta_sd={term: own.get("sd", np.inf) for term, own in terms.items()},
        sigma=sigma,
    )
    data = pd.read_csv(path.with_suffix(".csv"))
    assert_exact(g.fit(case["formula"], data, prior, draws=25_000, random_seed=1), case["exact"])


def nist(name):
    path = reference_file(f"regression/nist/{name}.json")
    case = json.loads(path.read_text())
    formula = "y ~ " + " + ".join(f"I({term})" for term in case["terms"][1:])
    return case, formula, pd.read_csv(path.with_suffix(".csv"))


@pytest.mark.parametrize(
    "name", ["norris", "pontius", "longley", "filip", "wampler3", "wampler4", "wampler5"]
)
def test_nist(name):
    case, formula, data = nist(name)
    beta = g.fit(formula, data, REFERENCE_PRIOR, random_seed=1).posterior["beta"].values
    freedom = len(data) - len(case["terms"])
    for place, (mean, error) in enumerate(
        zip(case["estimate"], case["standard_error"], strict=True)
    ):
        assert_moments(beta[..., place], mean, error * np.sqrt(freedom / (freedom - 2)))


@pytest.mark.parametrize("name", ["wampler1", "wampler2"])
def test_nist_exact_fits_are_improper(name):
    with pytest.raises(ValueError, match=r"exactly.*improper"):
        g.fit(*nist(name)[1:], REFERENCE_PRIOR)


def by_quadrature(X, y, mean, sd, log_prior):
    """Moments of each coefficient and of sigma, from the textbook formulas on a grid."""
    sigmas = np.exp(np.linspace(-9, 7, 3200))
    precision = X.T @ X / sigmas[:, None, None] ** 2 + np.diag(sd**-2.0)
    covariance = np.linalg.inv(precision)
    centre = np.linalg.solve(precision, (X.T @ y / sigmas[:, None] ** 2 + mean / sd**2)[..., None])[
        ..., 0
    ]
    misfit = ((y - centre @ X.T) ** 2).sum(1) / sigmas**2 + (((centre - mean) / sd) ** 2).sum(1)
    log_weights = (1 - len(y)) * np.log(sigmas) - (np.linalg.slogdet(precision)[1] + misfit) / 2
    weights = special.softmax(log_weights + log_prior(sigmas))
    first = weights @ np.column_stack([centre, sigmas])
    second = weights @ np.column_stack([centre**2 + covariance.diagonal(0, 1, 2), sigmas**2])
    return first, np.sqrt(second - first**2), sigmas, weights


def stacked(idata):
    return np.dstack([idata.posterior["beta"], idata.posterior["sigma"]]).transpose(2, 0, 1)


@given(
    st.integers(2, 20), st.integers(1, 9), st.sampled_from(list(SIGMA_PRIORS)), st.integers(0, 99)
)
def test_any_shape_and_prior_matches_quadrature(rows, terms, sigma, seed):
    rng = np.random.default_rng(seed)
    X, y = rng.normal(size=(rows, terms)), rng.normal(size=rows)
    mean, sd = rng.normal(size=terms), rng.choice([0.1, 1, 5], terms)
    sd[: rng.integers(2)] = np.inf
    idata = g.fit_matrix(X, y, g.Prior(beta_mean=mean, beta_sd=sd, sigma=sigma), random_seed=1)
    means, sds, *_ = by_quadrature(X, y, mean, sd, SIGMA_PRIORS[sigma])
    for draws, *moments in zip(stacked(idata), means, sds, strict=True):
        assert_moments(draws, *moments)


def test_conflict_gives_sigma_two_modes_in_the_right_shares():
    X, y = np.ones((10, 1)), 7.8 + 0.22 * np.random.default_rng(0).normal(size=10)
    idata = g.fit_matrix(X, y, g.Prior(beta_sd=1, sigma=g.Flat()), random_seed=1)
    *_, sigmas, weights = by_quadrature(X, y, np.zeros(1), np.ones(1), lambda s: 0)
    assert (np.diff(np.sign(np.diff(weights[weights > 1e-8]))) < 0).sum() == 2
    share = weights[sigmas > 1.2].sum()
    assert 0.01 < share < 0.99
    assert_mean(idata.posterior["sigma"] > 1.2, share)
    assert_converged(idata)


def test_columns_on_wildly_different_scales_under_one_prior():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(40, 5)) * [1, 1e16, 1e-3, 1e9, 1]
    y = X @ [1, 1e-16, 0, 1e-9, -1] + rng.normal(size=40)
    prior = g.Prior(beta_sd=1, sigma=g.GammaPrecision(1e12, 1e12))  # sigma is 1
    beta = g.fit_matrix(X, y, prior, random_seed=1).posterior["beta"].values
    with mpmath.workdps(80):
        M = mpmath.matrix(X.tolist())
        covariance = (M.T * M + mpmath.eye(5)) ** -1
        mean = covariance * M.T * mpmath.matrix(y.tolist())
    for place in range(5):
        assert_moments(beta[..., place], float(mean[place]), float(covariance[place, place]) ** 0.5)


@pytest.mark.parametrize("shape", [0.5, 10, 1e8])
def test_the_grid_inverts_a_known_distribution(shape):
    levels = np.array([1e-4, 0.05, 0.5, 0.9, 1 - 1e-4])
    nodes, values = refine(lambda t: shape * (t - np.expm1(t)), np.linspace(-100, 100, 401) + 0.17)
    found = stats.gamma.cdf(np.exp(invert(nodes, values, levels)), shape, scale=1 / shape)
    assert (abs(found - levels) < 2e-3 * np.minimum(levels, 1 - levels)).all()


def test_many_rows_by_either_factorisation():
    X, y, _ = g.simulate(50_000, 4, random_seed=1)
    estimate, rss, *_ = np.linalg.lstsq(X, y)
    errors = np.sqrt(rss / len(y) * np.linalg.inv(X.T @ X).diagonal())
    for origin in (0, 1e7):
        beta = g.fit_matrix(X.assign(x1=X.x1 + origin), y, random_seed=1).posterior["beta"]
        assert (abs(beta.mean(["chain", "draw"]) - estimate) < Z * errors / 4000**0.5)[1:].all()
