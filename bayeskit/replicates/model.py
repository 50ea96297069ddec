"""The pooled model in PyMC."""

from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from ..inference.labels import add_index_to_model
from ..inference.nuts import compile_once, refit
from ..inference.settings import Run, Sample
from .data import UNKNOWN, Cells, Rows, count_cells, read_rows, warn_if_unidentified
from .parameters import DEFAULT_PRIOR, Prior, prior_shapes, rates_kind
from .storage import prior_data

# PyMC starts a truncated Beta(a, a) at 1/2, which must therefore lie just outside the cut.
_BELOW_HALF = 0.5 - 1e-12


def pooled_model(
    tests: Any,
    positives: Any,
    truth: Any = None,
    counts: Any = None,
    prior: Prior = DEFAULT_PRIOR,
    *,
    dependent: bool = False,
) -> pm.Model:
    """The PyMC model of repeated tests that share one pair of error rates.

    It takes the same data as `fit`. Its unknowns are ``prevalence``, ``false_positive_rate`` and
    ``false_negative_rate``; true states are summed out. Its one observed variable is
    ``positives``, along ``individual``.

    Examples
    --------
    >>> [rate.name for rate in pooled_model([3, 3, 4], [0, 1, 4]).free_RVs]
    ['prevalence', 'false_positive_rate', 'false_negative_rate']
    """
    rows = read_rows(tests, positives, truth, counts)
    warn_if_unidentified(count_cells(rows), dependent)
    with pm.Model() as model:
        _add_variables(rows, prior_shapes(prior, dependent))
    return model


def observe_positives(
    tests: Any,
    positives: Any,
    truth: Any = None,
    counts: Any = None,
    *,
    prevalence: Any,
    false_positive_rate: Any,
    false_negative_rate: Any,
) -> pt.TensorVariable:
    """Add the pooled likelihood, and its data, to the enclosing model, with rates of your own.

    Each rate is one value, or one for each row. For the scores to work on the result, the model
    must hold variables named as these three arguments; one that varies by row takes
    ``dims="individual"``.
    """
    rows = read_rows(tests, positives, truth, counts)
    return _observe(rows, prevalence, false_positive_rate, false_negative_rate)


def _add_variables(rows: Rows, shapes: np.ndarray) -> None:
    prevalence, false_positive, false_negative, *correlations = (
        pm.Data(name, pair, dims="beta_shape", coords={"beta_shape": ["a", "b"]})
        for name, pair in prior_data(shapes).items()
    )
    _observe(
        rows,
        pm.Beta("prevalence", prevalence[0], prevalence[1]),
        _error_rate("false_positive_rate", false_positive),
        _error_rate("false_negative_rate", false_negative),
        *(pm.Beta(x.name.removesuffix("_prior"), x[0], x[1]) for x in correlations),
    )


def _error_rate(name: str, shapes: Any) -> pt.TensorVariable:
    return pm.Truncated(name, pm.Beta.dist(shapes[0], shapes[1]), lower=0, upper=_BELOW_HALF)


def _observe(rows: Rows, *rates: Any) -> pt.TensorVariable:
    add_index_to_model(rows.labels, "individual")

    def data(name: str, values: np.ndarray | None, default: int = 0) -> Any:
        return default if values is None else pm.Data(name, values, dims="individual")

    return pm.CustomDist(
        "positives",
        data("tests", rows.tests),
        data("truth", rows.truth, UNKNOWN),
        data("counts", None if rows.counts is None else rows.counts.astype(float), 1),
        *rates,
        dist=_generate,
        logp=_log_probability,
        observed=data("observed_positives", rows.positives),
        dims="individual",
    )


def unknown_states(truth: Any, prevalence: Any, size: Any) -> pt.TensorVariable:
    return pm.Bernoulli.dist(pt.where(pt.eq(truth, UNKNOWN), prevalence, truth), size=size)


def known_or_either(truth: Any, prevalence: Any, negative: Any, positive: Any) -> pt.TensorVariable:
    """From the results' log-probability in each state, that of the results and any known state."""
    negative, positive = pt.log1p(-prevalence) + negative, pt.log(prevalence) + positive
    # Written around the larger term so that the gradient survives thousands of replicates.
    either = pt.maximum(negative, positive) + pt.softplus(-pt.abs(positive - negative))
    return pt.where(pt.eq(truth, UNKNOWN), either, pt.where(truth, positive, negative))


def _errors(tests: Any, rate: Any, *correlation: Any, size: Any = None) -> pt.TensorVariable:
    if not correlation:
        return pm.Binomial.dist(tests, rate, size=size)
    total = 1 / correlation[0] - 1
    return pm.BetaBinomial.dist(n=tests, alpha=total * rate, beta=total * (1 - rate), size=size)


def _generate(
    tests: Any, truth: Any, counts: Any, prevalence: Any, *rest: Any
) -> pt.TensorVariable:
    """`rest` is the error rates and any correlations, each for negatives first, then the size."""
    state = unknown_states(truth, prevalence, rest[-1])
    own = (pt.where(state, *pair) for pair in zip(rest[1:-1:2], rest[:-1:2], strict=True))
    errors = _errors(tests, *own, size=rest[-1])
    return pt.where(state, tests - errors, errors)


def _log_probability(
    positives: Any, tests: Any, truth: Any, counts: Any, prevalence: Any, *rates: Any
) -> pt.TensorVariable:
    negative = pm.logp(_errors(tests, *rates[::2]), positives)
    positive = pm.logp(_errors(tests, *rates[1::2]), tests - positives)
    return counts * known_or_either(truth, prevalence, negative, positive)


def sample_by_nuts(cells: Cells, shapes: np.ndarray, run: Run) -> Sample:
    """One compilation serves all data and priors, since both are `pm.Data`."""
    dependent, data = len(shapes) > 3, cells._asdict() | prior_data(shapes)
    data["observed_positives"] = data.pop("positives")
    # Chains begin where they would for these, so a fit does not depend on which came first.
    stand_ins = read_rows([5, 5], [0, 5], [None, 1], [1, 1]), prior_shapes(DEFAULT_PRIOR, dependent)
    compiled = compile_once(("pooled", dependent), lambda: _add_variables(*stand_ins))
    return refit(compiled, data, rates_kind(len(shapes))._fields, run, persist=dependent)
