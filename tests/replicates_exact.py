"""Answers for the pooled model that owe nothing to bayeskit."""

import itertools
import json

import numpy as np
from hypothesis import strategies as st
from scipy import special, stats
from support import DATA, reference_file

NAMES = {"prevalence": "theta", "false_positive_rate": "p", "false_negative_rate": "q"}
SIMULATED = json.loads((DATA / "replicates.json").read_text())
CASES = [*SIMULATED, "periodontal", "mammography"]


def case(name):
    if name in SIMULATED:
        return SIMULATED[name]
    return json.loads(reference_file("replicates/reference.json").read_text())["datasets"][name]


def joint(tests, positives, prevalence, false_positive, false_negative):
    """log P(state, positives) for states 0 and 1."""
    with np.errstate(divide="ignore"):
        return (
            np.log1p(-prevalence) + stats.binom.logpmf(positives, tests, false_positive),
            np.log(prevalence) + stats.binom.logpmf(tests - positives, tests, false_negative),
        )


def score_draws(idata, tests, positives):
    negative, positive = joint(tests, positives, *(idata.posterior[n].values for n in NAMES))
    return special.expit(positive - negative)


def log_likelihood(tests, positives, truth, rates):
    total = 0
    for n, s, state in zip(tests, positives, truth, strict=True):
        parts = joint(n, s, *rates)
        total = total + (np.logaddexp(*parts) if state is None else parts[state])
    return total


def enumerate_states(tests, positives, truth, shapes):
    """Exact posterior means, sds and scores, by a sum over every hidden state."""
    tests, positives = np.array(tests), np.array(positives)
    states = np.array(list(itertools.product(*([0, 1] if t is None else [t] for t in truth))))
    healthy, negatives = 1 - states, tests - positives
    a = np.array([states.sum(1), healthy @ positives, states @ negatives]) + shapes[:, :1]
    b = np.array([healthy.sum(1), healthy @ negatives, states @ positives]) + shapes[:, 1:]
    cut = np.array([[1], [0.5], [0.5]])

    def log_integral(power):
        return special.betaln(a + power, b) + np.log(special.betainc(a + power, b, cut))

    weights = special.softmax(log_integral(0).sum(axis=0))
    mean, square = (np.exp(log_integral(k) - log_integral(0)) @ weights for k in (1, 2))
    return mean, np.sqrt(square - mean**2), weights @ states


@st.composite
def individuals(draw, most_tests=8):
    """(tests, positives, truth) for a few individuals."""
    tests = draw(st.lists(st.integers(0, most_tests), min_size=1, max_size=9))
    positives = [draw(st.integers(0, n)) for n in tests]
    return tests, positives, [draw(st.sampled_from([None, None, None, 0, 1])) for _ in tests]


prior_shapes = st.lists(st.sampled_from([0.3, 0.5, 1, 2, 5, 30]), min_size=6, max_size=6).map(
    lambda shapes: np.reshape(shapes, (3, 2))
)
