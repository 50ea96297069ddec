import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bayeskit import replicates as r

COSTS = r.Costs(false_positive=1, false_negative=3, inconclusive=0.3)


def test_a_score_at_a_threshold_is_inconclusive():
    scores = pd.Series([0.29, 3 / 10, 0.7, 0.71], index=list("abcd"))
    assert r.classify(scores, 1 - 0.7, 0.7).to_dict() == {"a": 0, "b": 0.5, "c": 0.5, "d": 1}


@given(st.floats(0.01, 100), st.floats(0.01, 100), st.floats(0, 50))
def test_costs_give_the_cheapest_decision(false_positive, false_negative, inconclusive):
    costs = r.Costs(
        false_positive=false_positive, false_negative=false_negative, inconclusive=inconclusive
    )
    scores = np.linspace(0, 1, 201)
    prices = np.array(
        [scores * false_negative, 0 * scores + inconclusive, (1 - scores) * false_positive]
    )
    chosen = (2 * r.classify(scores, costs=costs)).astype(int)
    assert prices[chosen, np.arange(201)] == pytest.approx(prices.min(axis=0))


def test_dear_abstention_never_happens_even_on_a_tie():
    assert r.classify([0.4, 0.5, 0.6], costs=r.Costs(inconclusive=0.6)).tolist() == [0, 0, 1]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: r.classify([0.5], 0.7, 0.3), "crossed"),
        (lambda: r.classify([0.5], 35, 65), "lower must be a number from 0 to 1"),
        (lambda: r.classify([0.5], np.nan, 1), "lower must be"),
        (lambda: r.classify([0.5], 0.3), "both thresholds"),
        (lambda: r.classify([0.5], 0.3, 0.7, costs=COSTS), "either"),
        (lambda: r.classify([0.5, np.nan], 0.3, 0.7), "Row 1 has a missing"),
        (lambda: r.classify([0.5, 50], 0.3, 0.7), "Row 1 has 50"),
        (lambda: r.Costs(inconclusive=-1), "inconclusive"),
        (lambda: r.confusion_table([0, 1], [0, 0.8]), "Row 1 has the decision 0.8"),
        (lambda: r.cross_validated_risk(3, [0, 3], None, costs=COSTS), "known states"),
    ],
)
def test_refusals(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_confusion_table_counts_everyone():
    table = r.confusion_table(["no", "YES", None], [0, 0.5, 1], counts=[5, 6, 7])
    assert table.T.to_dict("list") == {0: [5, 0, 0], 1: [0, 6, 0], "unknown": [0, 0, 7]}


def test_leave_one_out_equals_refitting_by_hand(vignette):
    data = vignette.assign(ti=vignette.ti.where(vignette.index < 30))
    risk = r.cross_validated_risk(data.ni, data.si, data.ti, costs=COSTS, folds=None, random_seed=1)
    losses = {"average": [], "map": []}
    for label, row in data.dropna().iterrows():
        rest = data.drop(label)
        peak = r.fit_map(rest.ni, rest.si, rest.ti)
        scores = [row.si / row.ni, r.likelihood_score(row.ni, row.si, peak).item()]
        for method, decision in zip(losses, r.classify(scores, costs=COSTS), strict=True):
            losses[method].append({0: 3 * row.ti, 0.5: 0.3, 1: 1 - row.ti}[decision])
    for method, loss in losses.items():
        assert risk.loc[method, "risk"] == pytest.approx(np.mean(loss))
        assert risk.loc[method, "standard_error"] == pytest.approx(pd.Series(loss).sem())


def test_folds_on_plentiful_data_price_the_true_rule():
    rates = r.Rates(0.3, 0.1, 0.2)
    data = r.simulate(3, rates, individuals=20_000, random_seed=1)
    rule = {"lower": 0.1, "upper": 0.95}
    risk = r.cross_validated_risk(
        data.tests, data.positives, data.truth, costs=COSTS, random_seed=1, **rule
    )
    decisions = r.classify(r.likelihood_score(data.tests, data.positives, rates), **rule)
    table = r.confusion_table(data.truth, decisions).to_numpy()
    exact = (table * [[0, 0.3, 1], [3, 0.3, 0]]).sum() / len(data)
    assert risk.loc[["map", "bayesian"], "risk"].tolist() == pytest.approx([exact, exact])
