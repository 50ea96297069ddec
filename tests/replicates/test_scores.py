import tracemalloc

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from replicates_exact import individuals, joint
from scipy import special

from bayeskit import replicates as r

RATES = r.Rates(0.4, 0.22, 0.22)


@given(individuals(most_tests=3000), st.floats(0.001, 0.999), *[st.floats(0.001, 0.5)] * 2)
def test_likelihood_score_is_bayes_rule(data, prevalence, false_positive, false_negative):
    tests, positives, rates = *map(np.array, data[:2]), (prevalence, false_positive, false_negative)
    negative, positive = joint(tests, positives, *rates)
    scores = r.likelihood_score(tests, positives, rates)
    assert scores.tolist() == pytest.approx(special.expit(positive - negative), abs=1e-9)


def test_rates_on_their_bounds():
    assert r.likelihood_score(2, [0, 1], (0.5, 0, 0.5)).tolist() == pytest.approx([0.2, 1])
    assert r.likelihood_score(2, [0, 2], (0, 0.1, 0.5)).tolist() == [0, 0]
    with pytest.raises(ValueError, match="Row 1 cannot occur"):
        r.likelihood_score(2, [0, 1], (0.5, 0, 0))


def test_table_holds_the_single_scores(vignette):
    data = vignette.set_axis([f"p{i % 40}" for i in range(50)])
    truth, counts = data.ti.where(np.arange(50) % 5 == 0), np.arange(50) % 3
    prior = r.Prior(false_negative_rate=(2, 30))
    idata = r.fit(data.ni, data.si, truth, counts, prior, random_seed=1)
    table = r.score_table(idata, RATES)
    singles = [
        r.average_score(data.ni, data.si, truth=truth),
        r.median_score(data.ni, data.si, truth=truth),
        r.likelihood_score(data.ni, data.si, RATES, truth=truth),
        r.map_score(data.ni, data.si, truth, counts, prior),
        r.bayesian_score(idata),
    ]
    pd.testing.assert_frame_equal(table, pd.concat(singles, axis=1))
    assert (truth.dropna().to_numpy() == table[truth.notna()].to_numpy().T).all()
    estimates, peak = r.prevalence_table(idata), r.fit_map(data.ni, data.si, truth, counts, prior)
    assert estimates["map"] == pytest.approx(peak.prevalence)
    assert estimates["average"] == pytest.approx(r.prevalence_estimate(singles[0], counts=counts))
    assert estimates["bayesian"] == pytest.approx(float(idata.posterior["prevalence"].mean()))


def test_no_tests_scores_the_prevalence():
    idata = r.fit([4, 4, 4, 0], [0, 1, 4, 0], counts=[5, 2, 3, 4], random_seed=1)
    untested = r.score_table(idata).iloc[-1]
    assert untested.tolist() == pytest.approx(r.prevalence_table(idata).tolist())
    assert r.likelihood_score(0, 0, RATES).item() == pytest.approx(0.4)
    with pytest.raises(ValueError, match="No one has a test"):
        r.average_score([0], [0])


def test_a_million_individuals_need_no_array_of_draws_by_individuals():
    data = r.simulate(range(2, 7), RATES, individuals=1_000_000, random_seed=1)
    tracemalloc.start()
    scores = r.bayesian_score(r.fit(data.tests, data.positives, random_seed=1))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 100 * len(data)
    assert abs(scores - r.likelihood_score(data.tests, data.positives, RATES)).max() < 0.02
