"""The raters' model in PyMC."""

from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from scipy.special import logit

from ...inference.labels import add_index_to_model
from ...inference.nuts import compile_once, refit
from ...inference.settings import Run, Sample
from ..model import known_or_either, unknown_states
from ..parameters import Prior, Rates
from ..storage import DIM, rater_constants
from . import priors
from .data import Patterns, count_patterns, read_ratings, warn_if_unidentified
from .estimation import interior_peak, range_shares
from .likelihood import effect_nodes
from .priors import RATER_PRIOR, draw_error_rates, kept_mass, rater_shapes


def rater_model(
    ratings: Any,
    counts: Any = None,
    *,
    prior: Prior = RATER_PRIOR,
    dependent: bool = False,
    pooling: bool = False,
    **columns: Any,
) -> pm.Model:
    """The PyMC model for the arguments of `fit_raters`. True states are summed out.

    Its one observed variable is ``ratings``, along ``individual`` and ``slot``.

    Examples
    --------
    >>> [x.name for x in rater_model({"a": [0, 1], "b": [0, 1], "c": [1, 1]}).free_RVs]
    ['prevalence', 'false_positive_rate', 'false_negative_rate']
    """
    labels, rows = read_ratings(ratings, counts, **columns)
    warn_if_unidentified(count_patterns(rows), dependent)
    with pm.Model() as model:
        add_index_to_model(labels, DIM)
        _add_variables(rows, _inputs(rows, prior, dependent, pooling))
    return model


def _inputs(rows: Patterns, prior: Prior, dependent: bool, pooling: bool) -> dict[str, Any]:
    """Every number in the model, with its dims. As `pm.Data`, they need no new compilation."""
    rater_shapes(prior, 1, dependent)
    inputs = rater_constants(rows, prior, dependent, pooling)
    inputs["observed_ratings"] = (DIM, "slot"), rows.slot_positives
    if dependent:
        inputs["effect_nodes"] = (
            ("node_and_weight", "node"),
            np.array(effect_nodes(rows.tests.max())),
        )
    if not pooling:
        inputs["prior_mass"] = (), kept_mass(*rater_shapes(prior, 1, False)[1:])
    return inputs


def _add_variables(rows: Patterns, inputs: dict[str, Any]) -> None:
    pm.modelcontext(None).add_coords({"rater": rows.raters, "beta_shape": ["a", "b"]})
    data = {name: pm.Data(name, x, dims=dims or None) for name, (dims, x) in inputs.items()}
    prevalence = pm.Beta("prevalence", data["prevalence_prior"][0], data["prevalence_prior"][1])
    false_positive, false_negative = _separate(data) if "prior_mass" in data else _pooled()
    chances, own = pt.stack([false_positive, 1 - false_negative]), data["slot_rater"]
    log_weights = pt.zeros(1)
    if "effect_nodes" in data:
        correlation = pm.Beta(
            "correlation", data["correlation_prior"][0], data["correlation_prior"][1]
        )
        nodes, log_weights = data["effect_nodes"][0], data["effect_nodes"][1]
        shifted = (pm.math.probit(chances)[..., None] + correlation**0.5 * nodes) / pt.sqrt(
            1 - correlation
        )
        logs = pt.stack([pm.logcdf(pm.Normal.dist(), sign * shifted) for sign in (1, -1)])
    else:
        logs = pt.stack([pt.log(chances), pt.log1p(-chances)])[..., None]
    pm.CustomDist(
        "ratings",
        data["slot_tests"],
        data["truth"],
        data["counts"],
        prevalence,
        logs.transpose(2, 0, 1, 3)[own],
        log_weights,
        dist=_generate,
        logp=_log_probability,
        signature="(k),(),(),(),(k,r,s,n),(n)->(k)",
        observed=data["observed_ratings"],
        dims=(DIM, "slot"),
    )


def _separate(data: dict[str, Any]) -> tuple[Any, Any]:
    """The cut pair of Betas, as the first rate's margin and then the second given it."""

    def logp(x: Any, own: Any, other: Any, mass: Any) -> Any:
        allowed = pm.logcdf(pm.Beta.dist(other[..., 0], other[..., 1]), 1 - x)
        return pm.logp(pm.Beta.dist(own[..., 0], own[..., 1]), x) + allowed - pt.log(mass)

    def random(own: Any, other: Any, mass: Any, rng: Any = None, size: Any = None) -> Any:
        return draw_error_rates(own.reshape(-1, 2)[0], other.reshape(-1, 2)[0], rng, size)[0]

    other = data["false_negative_rate_prior"]
    false_positive = pm.CustomDist(
        "false_positive_rate",
        data["false_positive_rate_prior"],
        other,
        data["prior_mass"],
        logp=logp,
        random=random,
        support_point=lambda x, size, *_: pt.full(size, 0.15),
        signature="(k),(k),()->()",
        default_transform=pm.distributions.transforms.logodds,
        dims="rater",
    )
    cut = {"lower": 0, "upper": 1 - false_positive, "dims": "rater"}
    return false_positive, pm.Truncated(
        "false_negative_rate", pm.Beta.dist(other[0], other[1]), **cut
    )


def _pooled() -> tuple[Any, Any]:
    pm.modelcontext(None).add_coord("error", priors.ERRORS)
    typical = pm.Normal("typical_error", priors.TYPICAL_MEAN, priors.TYPICAL_SD, dims="error")
    spread = pm.HalfNormal("rater_spread", priors.SPREAD_SD, dims="error")
    odds = pt.exp(typical + spread * pm.Normal("rater_effect", dims=("rater", "error")))
    rates = odds / (1 + odds.sum(axis=1, keepdims=True))
    return (
        pm.Deterministic("false_positive_rate", rates[:, 0], dims="rater"),
        pm.Deterministic("false_negative_rate", rates[:, 1], dims="rater"),
    )


def _generate(
    tests: Any, truth: Any, counts: Any, prevalence: Any, logs: Any, log_weights: Any, size: Any
) -> Any:
    state = unknown_states(truth, prevalence, tests.shape[:-1])[..., None, None]
    node = pm.Categorical.dist(pt.exp(log_weights), size=tests.shape[:-1])[..., None, None]
    by_node = pt.where(state, logs[..., 0, 1, :], logs[..., 0, 0, :])
    chance = pt.exp((by_node * pt.eq(node, pt.arange(log_weights.shape[-1]))).sum(axis=-1))
    return pm.Binomial.dist(tests, chance)


def _log_probability(
    positives: Any,
    tests: Any,
    truth: Any,
    counts: Any,
    prevalence: Any,
    logs: Any,
    log_weights: Any,
) -> Any:
    negatives = tests - positives
    terms = (
        positives[..., None, None] * logs[..., 0, :, :]
        + negatives[..., None, None] * logs[..., 1, :, :]
    )
    by_state = pt.logsumexp(terms.sum(axis=-3) + log_weights[..., None, :], axis=-1)
    ways = (pt.gammaln(tests + 1) - pt.gammaln(positives + 1) - pt.gammaln(negatives + 1)).sum(
        axis=-1
    )
    return counts * (ways + known_or_either(truth, prevalence, by_state[..., 0], by_state[..., 1]))


def sample_by_nuts(
    patterns: Patterns, prior: Prior, dependent: bool, pooling: bool, run: Run
) -> Sample:
    """Compiles once for each number of raters and slots, and kind of model."""
    inputs = _inputs(patterns, prior, dependent, pooling)
    key = ("raters", len(patterns.raters), patterns.rater.shape[1], dependent, pooling)
    compiled = compile_once(key, lambda: _add_variables(patterns, inputs))
    data, size = {name: x for name, (_, x) in inputs.items()}, len(patterns.raters)
    names = [*Rates._fields, *["correlation"] * dependent]
    if pooling:
        names += ["typical_error", "rater_spread", "rater_effect"]
        return refit(compiled, data, names, run, persist=True)
    peak = interior_peak(patterns, rater_shapes(prior, size, dependent))
    start = logit(range_shares(peak, size, 1e-6).clip(max=0.98))
    return refit(compiled, data, names, run, start=start, persist=True, adaptation="low_rank")
