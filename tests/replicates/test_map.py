import numpy as np
import pytest
from hypothesis import example, given
from replicates_exact import CASES, NAMES, case, individuals, log_likelihood, prior_shapes
from scipy import special

from bayeskit import replicates as r

pytestmark = pytest.mark.filterwarnings("ignore::bayeskit.IdentifiabilityWarning")


def objective(data, shapes, rates):
    powers = np.maximum(shapes[1:], 1) - 1
    penalty = sum(
        special.xlogy(a, rate) + special.xlog1py(b, -rate)
        for (a, b), rate in zip(powers, rates[1:], strict=True)
    )
    return log_likelihood(*data, rates) + penalty


@pytest.mark.parametrize("name", CASES)
def test_matches_the_reference(name):
    tests, positives, counts = np.array(case(name)["counts"]).T
    exact = [case(name)["map"][symbol] for symbol in NAMES.values()]
    assert r.fit_map(tests, positives, counts=counts) == pytest.approx(exact, abs=1e-5)


@given(individuals() | individuals(most_tests=2000), prior_shapes)
@example(([8, 3, 4], [0, 0, 0], [1, 1, None]), np.full((3, 2), 2))
@example(([5, 5], [3, 5], [None, None]), np.ones((3, 2)))
@example(([5, 1], [3, 1], [None, None]), np.array([[1, 1], [1, 1], [1, 2]]))
def test_no_grid_point_is_higher(data, shapes):
    rates = r.fit_map(*data, prior=r.Prior(*shapes))
    grid = np.ix_(np.linspace(0, 1, 31), *[np.linspace(0, 0.5, 41)] * 2)
    assert 0 <= rates.prevalence <= 1
    assert all(0 <= rate <= 0.5 for rate in rates[1:])
    assert objective(data, shapes, rates) >= objective(data, shapes, grid).max() - 1e-8


def test_known_states_and_the_prior_both_count():
    prior = r.Prior(prevalence=(50, 1), false_positive_rate=(3, 11), false_negative_rate=(0.2, 4))
    rates = r.fit_map([5, 5, 10], [1, 0, 8], [0, 0, 1], prior=prior)
    assert rates == pytest.approx([1 / 3, (1 + 2) / (10 + 2 + 10), 2 / (10 + 3)])


def test_rare_conditions_keep_error_rates_at_or_below_a_half():
    for seed in range(100):
        data = r.simulate(range(2, 7), r.Rates(0.05, 0.22, 0.22), individuals=50, random_seed=seed)
        assert max(r.fit_map(data.tests, data.positives)[1:]) <= 0.5


def test_thousands_of_replicates_recover_the_states():
    for seed in range(20):
        data = r.simulate(2000, r.Rates(0.35, 0.3, 0.25), individuals=100, random_seed=seed)
        known = r.fit_map(data.tests, data.positives, data.truth)
        assert r.fit_map(data.tests, data.positives) == pytest.approx(known, abs=1e-9)
