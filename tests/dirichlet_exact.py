"""The Dirichlet-Dirichlet model by brute-force quadrature, for two or three parts."""

import numpy as np
from scipy import special, stats


def simplex_grid(parts, count):
    """Log theta (points, parts), and log weights for a density of its log-ratios."""
    u = np.linspace(-5.2, 5.2, count)
    logit, log_width = 0.6 * np.sinh(u), np.log(0.6 * np.cosh(u) * (u[1] - u[0]))
    left, right = special.log_expit(logit), special.log_expit(-logit)
    if parts == 2:
        return np.column_stack([left, right]), log_width
    i, j = np.indices((count, count)).reshape(2, -1)
    log_theta = np.column_stack([left[i], right[i] + left[j], right[i] + right[j]])
    return log_theta, log_width[i] + log_width[j]


def log_item(item, a, limit):
    """The density of the closed seen parts, times the chance that the others are below `limit`."""
    below = item <= limit
    seen, unseen, rest = item[~below] / item[~below].sum(), a[:, below], a[:, ~below].sum(1)
    value = special.gammaln(rest) - special.gammaln(a[:, ~below]).sum(1)
    value += (a[:, ~below] - 1) @ np.log(seen)
    if not below.any():
        return value
    chance = special.betainc(unseen[:, 0], a.sum(1) - unseen[:, 0], limit)
    if below.sum() == 2:
        # Over the quantiles of the first part; given it, the second is a scaled beta.
        nodes, weights = np.polynomial.legendre.leggauss(12)
        levels = np.outer(chance, (nodes + 1) / 2)
        first = special.betaincinv(unseen[:, :1], (unseen[:, 1] + rest)[:, None], levels)
        first = np.nan_to_num(first)
        chance *= special.betainc(unseen[:, 1:], rest[:, None], limit / (1 - first)) @ weights / 2
    return value + np.log(np.maximum(chance, 1e-300))


def posterior(sets, alpha, concentration, limit=1e-300, count=301):
    """Log theta and concentration on a grid, and for each set of items the log joint there."""
    alpha = np.asarray(alpha, float)
    log_theta, log_prior = simplex_grid(len(alpha), count)
    log_prior += log_theta @ alpha + special.gammaln(alpha.sum()) - special.gammaln(alpha).sum()
    totals, log_weights = np.array([concentration]), np.zeros(1)
    if hasattr(concentration, "rate"):
        totals = concentration.shape / concentration.rate * np.exp(np.arange(-10, 4, 0.12))
        density = stats.gamma(concentration.shape, scale=1 / concentration.rate).logpdf(totals)
        log_weights = density + np.log(0.12 * totals)
    log_prior = np.add.outer(log_weights, log_prior).ravel()
    totals, log_theta = np.repeat(totals, len(log_theta)), np.tile(log_theta, (len(totals), 1))
    a, known = totals[:, None] * np.exp(log_theta), {}
    for item in np.vstack(sets):
        key = tuple(np.where(item <= limit, 0, item))
        known[tuple(item)] = known[key] = known[key] if key in known else log_item(item, a, limit)
    return log_theta, totals, [log_prior + sum(known[tuple(x)] for x in items) for items in sets]


def log10_bayes_factor(reference, questioned, *model, **options):
    sets = [np.asarray(x) for x in (np.vstack([reference, questioned]), reference, questioned)]
    both, first, second = map(special.logsumexp, posterior(sets, *model, **options)[2])
    return (both - first - second) / np.log(10)
