"""The cases of calibration.py: each draws a truth from a prior, then data from that truth.

The generators use NumPy and SciPy alone, so that they cannot share a mistake with the library.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple
from unittest import mock

import numpy as np
import pandas as pd
from scipy import special, stats

from bayeskit import regression, replicates, sources
from bayeskit.replicates.raters import fitting as rater_fitting


class Simulation(NamedTuple):
    """`derive` maps parameters, with draws along their first axis, to the quantities to rank.

    One is a log-likelihood, since a sampler that ignored the data would pass on parameters alone.
    Any function of parameters and data is valid, so a simpler model's likelihood will do.
    """

    truth: dict
    fit: Callable
    derive: Callable


class Case(NamedTuple):
    model: str
    size: str
    simulate: Callable
    sampler: str = "direct"


def pooled(rng, individuals, tests, dependent=False):
    truth = {"prevalence": rng.beta(0.5, 0.5)}
    state = (rng.random(individuals) < truth["prevalence"]).astype(int)
    errors = []
    for side in ("false_positive", "false_negative"):
        rate = truth[f"{side}_rate"] = stats.beta.ppf(rng.random() / 2, 2, 2)
        if dependent:
            correlation = truth[f"{side}_correlation"] = rng.beta(1, 3)
            total = 1 / correlation - 1
            errors.append(rng.beta(rate * total, (1 - rate) * total, individuals))
        else:
            errors.append(rate)
    n = rng.integers(tests[0], tests[1] + 1, individuals)
    positives = rng.binomial(n, np.where(state, 1 - errors[1], errors[0]))
    cells, counts = np.unique(n * 1000 + positives, return_counts=True)
    done, up = np.divmod(cells, 1000)

    def derive(x):
        theta, p, q = (x[name][:, None] for name in replicates.Rates._fields)
        chance = (1 - theta) * p**up * (1 - p) ** (done - up)
        chance += theta * (1 - q) ** up * q ** (done - up)
        return x | {"log_likelihood": np.log(chance) @ counts}

    return Simulation(truth, partial(replicates.fit, n, positives, dependent=dependent), derive)


def raters(rng, individuals, raters, each=None, dependent=False, pooling=False):
    truth = {"prevalence": rng.random()}
    if pooling:
        truth["typical_error"] = rng.normal(-1, 1.5, 2)
        truth["rater_spread"] = np.abs(rng.normal(size=2))
        ratios = rng.normal(truth["typical_error"], truth["rater_spread"], (raters, 2))
        shares = special.softmax(np.column_stack([ratios, np.zeros(raters)]), axis=1)
    else:
        shares = rng.dirichlet(np.ones(3), raters)  # uniform where p + q < 1
    p, q = truth["false_positive_rate"], truth["false_negative_rate"] = shares.T[:2]
    chance = np.where(rng.random((individuals, 1)) < truth["prevalence"], 1 - q, p)
    noise = rng.normal(size=chance.shape)
    if dependent:
        rho = truth["correlation"] = rng.beta(1, 3)
        noise = (1 - rho) ** 0.5 * noise + rho**0.5 * rng.normal(size=(individuals, 1))
    # Everyone has equally many ratings, so that NUTS compiles once.
    rated = rng.random(chance.shape).argsort(axis=1) < (each or raters)
    table = np.where(rated, noise < special.ndtri(chance), np.nan)
    up, down = (table == 1).T.astype(float), (table == 0).T.astype(float)

    def fit(**settings):
        # A fit calls Gibbs sampling "direct" too, which would hide a fallback to it.
        gibbs = rater_fitting.draw_by_gibbs
        with mock.patch.object(rater_fitting, "draw_by_gibbs", wraps=gibbs) as spy:
            idata = replicates.fit_raters(
                pd.DataFrame(table), dependent=dependent, pooling=pooling, **settings
            )
        if spy.called and idata.attrs["sampler"] == "direct":
            idata.attrs["sampler"] = "gibbs"
        return idata

    def derive(x):
        theta, p, q = x["prevalence"][:, None], x["false_positive_rate"], x["false_negative_rate"]
        negative = np.log1p(-theta) + np.log(p) @ up + np.log1p(-p) @ down
        positive = np.log(theta) + np.log1p(-q) @ up + np.log(q) @ down
        return x | {"log_likelihood": np.logaddexp(negative, positive).sum(axis=1)}

    return Simulation(truth, fit, derive)


TRIALS = 5
# Each family's SciPy distribution, and its arguments from the linear predictor and the extras.
FAMILIES = {
    "normal": (stats.norm, lambda eta, sigma: (eta, sigma)),
    "student_t": (stats.t, lambda eta, sigma, nu: (nu, eta, sigma)),
    "bernoulli": (stats.bernoulli, lambda eta: (special.expit(eta),)),
    "binomial": (stats.binom, lambda eta: (TRIALS, special.expit(eta))),
    "poisson": (stats.poisson, lambda eta: (np.exp(eta),)),
    "negative_binomial": (stats.nbinom, lambda eta, alpha: (alpha, alpha / (alpha + np.exp(eta)))),
}


def linear(rng, family, rows, terms):
    # Uncentred, correlated predictors exercise the library's whitening.
    X = rng.uniform(-0.5, 0.5, (rows, terms)) + rng.uniform(-0.3, 0.7, (rows, 1))
    X[:, 0] = 1
    extras, priors = {}, {}
    if family in ("normal", "student_t"):
        extras["sigma"], priors["sigma"] = abs(rng.normal(0, 2)), regression.HalfNormal(2)
    if family == "student_t":
        extras["nu"], priors["nu"] = rng.gamma(2, 1 / 0.1), regression.Gamma(2, 0.1)
    if family == "negative_binomial":
        extras["alpha"], priors["alpha"] = rng.gamma(2, 1 / 0.5), regression.Gamma(2, 0.5)
    beta, (distribution, arguments) = rng.normal(0.2, 0.8, terms), FAMILIES[family]
    y = distribution.rvs(*arguments(X @ beta, **extras), random_state=rng)
    log_density = getattr(distribution, "logpdf", None) or distribution.logpmf

    def derive(x):
        given = arguments(x["beta"] @ X.T, **{name: x[name][:, None] for name in extras})
        return x | {"log_likelihood": log_density(y, *given).sum(axis=1)}

    prior = regression.Prior(beta_mean=0.2, beta_sd=0.8, **priors)
    trials = TRIALS if family == "binomial" else None
    fit = partial(regression.fit_matrix, X, y, prior, family=family, trials=trials)
    return Simulation({"beta": beta, **extras}, fit, derive)


def log_dirichlet(rng, shapes):
    """In logs, since small shapes give parts that underflow."""
    logs = np.log(rng.gamma(shapes + 1)) - rng.exponential(size=shapes.shape) / shapes.clip(1e-290)
    return special.log_softmax(logs, axis=-1)


def with_sources(values):
    count, items, parts = values.shape
    table = pd.DataFrame(values.reshape(-1, parts)).add_prefix("x")
    return table.assign(source=np.repeat(np.arange(count), items))


def dirichlet(rng, count, items, parts, censored=False, learned=False):
    truth, alpha, limit = {}, np.linspace(0.7, 4, parts), 0.02 if censored else None
    if learned:
        alpha = truth["alpha"] = rng.lognormal(1, 2.5) * rng.dirichlet(np.ones(parts))
    truth["log_theta"] = log_dirichlet(rng, np.tile(alpha, (count, 1)))
    kappa = np.full(count, 30.0)
    if censored:
        kappa = truth["concentration"] = rng.gamma(4, 1 / 0.1, count)
    shapes = kappa[:, None] * np.exp(truth["log_theta"])
    shares = np.exp(log_dirichlet(rng, np.repeat(shapes[:, None], items, axis=1))).clip(1e-300)
    if censored:
        shares[shares <= limit] = 0
    logs = np.log(np.where(shares > 0, shares, 0.01)).mean(axis=1)

    def derive(x):
        x = dict(x)
        log_theta, total = x.pop("log_theta"), x.get("concentration", kappa)
        a = (total[..., None] * np.exp(log_theta)).clip(1e-300)
        seen = (shares > 1e-300).any(axis=1) | censored
        fit = special.gammaln(total) + ((a * logs - special.gammaln(a)) * seen).sum(axis=-1)
        if learned:
            x["alpha_total"] = x["alpha"].sum(axis=1)
        # A part next to 1 rounds to it, whereas its log-ratio keeps its order.
        ratios = log_theta - log_theta.mean(axis=-1, keepdims=True)
        return x | {"log_ratio": ratios, "log_likelihood": fit.sum(axis=1)}

    prior = sources.DirichletPrior(
        None if learned else alpha, sources.Gamma(4, 0.1) if censored else 30
    )
    fit = partial(sources.fit, with_sources(shares), prior, detection_limit=limit)
    return Simulation(truth, fit, derive)


def two_level(rng, count, items, parts):
    weights, nu, same = [0.3, 0.7], 6, np.eye(parts)
    means = np.array([np.zeros(parts), np.linspace(3, -2, parts)])
    between, within = np.array([2 * same + 1, same]), 1.5 * same + 0.5
    components = rng.choice(2, count, p=weights)
    theta = np.array([rng.multivariate_normal(means[k], between[k]) for k in components])
    spread = 1 / rng.gamma(nu / 2, 2 / nu, count)
    noise = rng.multivariate_normal(np.zeros(parts), within, (count, items))
    values = theta[:, None] + spread[:, None, None] ** 0.5 * noise

    def derive(x):
        gaps = values - x["theta"][:, :, None]
        squares = (gaps @ np.linalg.inv(within) * gaps).sum(axis=(2, 3))
        fit = -(squares / x["spread"] + items * parts * np.log(x["spread"])) / 2
        return x | {"log_likelihood": fit.sum(axis=1)}

    prior = sources.NormalPrior(means, between, within, weights=weights, nu=nu)
    fit = partial(sources.fit, with_sources(values), prior)
    return Simulation({"theta": theta, "spread": spread}, fit, derive)


def _cases():
    def both(name, model, simulate, words, small, large, sampler="direct", **options):
        for label, size in (("small", small), ("large", large)):
            bound = partial(simulate, **size, **options)
            yield f"{name}_{label}", Case(model, words.format(**size), bound, sampler)

    def people(individuals, **rest):
        return {"individuals": individuals, **rest}

    def items(count, items, parts):
        return {"count": count, "items": items, "parts": parts}

    words = "{individuals:,} individuals, {tests[0]}-{tests[1]} tests"
    sizes = people(20, tests=(2, 6)), people(5000, tests=(2, 6))
    yield from both("pooled", "Replicates", pooled, words, *sizes)
    sizes = people(30, tests=(5, 10)), people(2000, tests=(5, 10))
    yield from both("dependent", "Replicates, dependent", pooled, words, *sizes, dependent=True)

    words = "{individuals:,} individuals, {raters} raters"
    sizes = people(30, raters=3), people(1000, raters=5)
    yield from both("raters", "Raters, few", raters, words, *sizes, "gibbs")
    sizes = people(30, raters=4), people(300, raters=5)
    cases = both("raters_dependent", "Raters, dependent", raters, words, *sizes, dependent=True)
    # Small tables are sampled directly, and large ones often by NUTS.
    for (name, case), sampler in zip(cases, ("direct", "nuts"), strict=True):
        yield name, case._replace(sampler=sampler)
    words = "{individuals:,} individuals, {each} of {raters} raters"
    sizes = people(40, raters=22, each=8), people(300, raters=40, each=12)
    yield from both("raters_many", "Raters, many", raters, words, *sizes, "gibbs")
    sizes = people(30, raters=4, each=4), people(150, raters=12, each=5)
    yield from both("raters_pooled", "Raters, pooled", raters, words, *sizes, "nuts", pooling=True)

    words, sizes = (
        "{rows} rows, {terms} terms",
        [{"rows": 12, "terms": 2}, {"rows": 500, "terms": 6}],
    )
    for family in FAMILIES:
        yield from both(family, f"Regression, {family}", linear, words, *sizes, family=family)

    words, sizes = (
        "{count} sources, {items} items, {parts} parts",
        [items(2, 2, 3), items(4, 50, 6)],
    )
    yield from both("dirichlet", "Dirichlet", dirichlet, words, *sizes)
    yield from both(
        "censored", "Dirichlet, Gamma, censored", dirichlet, words, *sizes, censored=True
    )
    yield from both("two_level", "Two-level normal", two_level, words, *sizes)
    sizes = items(3, 3, 3), items(12, 20, 4)
    yield from both(
        "learned", "Dirichlet, learned alpha", dirichlet, words, *sizes, "nuts", learned=True
    )


CASES = dict(_cases())
