import numpy as np
import pandas as pd
import pytest
from scipy import stats
from support import Z, assert_converged, reference_file

import bayeskit as bk
from bayeskit import replicates as r

HARD = r.DependentRates(0.4, 0.12, 0.15, 0.15, 0.1)


def test_dependent_intervals_cover_where_independent_ones_do_not():
    covered = np.zeros((2, 3))
    for seed in range(60):
        data = r.simulate(25, HARD, individuals=200, random_seed=seed)
        for dependent in (False, True):
            idata = r.fit(
                data.tests, data.positives, dependent=dependent, draws=250, random_seed=seed
            )
            lower, upper = bk.credible_interval(idata)[:3].to_numpy().T
            covered[int(dependent)] += (lower < HARD[:3]) & (upper > HARD[:3])
    assert abs(covered[1].mean() / 60 - 0.9) < Z * (0.09 / 180) ** 0.5
    assert covered[0, 1:].mean() / 60 < 0.72


@pytest.mark.parametrize("tests", [8, 200])
def test_the_dependent_likelihood_is_scipys_beta_binomial(tests):
    data = r.simulate(tests, HARD, individuals=50, random_seed=1)
    point = bk.add_checks(
        r.fit(tests, data.positives, dependent=True, draws=1, chains=1, random_seed=1)
    )
    prevalence, p, q, *correlations = (x.item() for x in point.posterior.data_vars.values())
    no, yes = (
        stats.betabinom.pmf(data.positives, tests, mean * (1 / c - 1), (1 - mean) * (1 / c - 1))
        for mean, c in zip((p, 1 - q), correlations, strict=True)
    )
    exact = np.log((1 - prevalence) * no + prevalence * yes)
    assert point.log_likelihood["positives"].values.ravel() == pytest.approx(exact)


def test_mammography_needs_dependent_errors():
    data = pd.read_csv(reference_file("replicates/mammography.csv"))
    plain, dependent = (r.fit(data.ni, data.si, dependent=x, random_seed=1) for x in (False, True))
    assert_converged(dependent)
    assert "dependent=True" in r.goodness_of_fit(plain).advice
    assert r.goodness_of_fit(dependent).fits
    assert bk.loo(dependent).elpd > bk.loo(plain).elpd + 100


@pytest.mark.parametrize("each", [3, 2000], ids=["drawn one by one", "drawn as counts"])
def test_expected_counts_follow_the_binomial_mixture(each):
    tests = np.repeat([5, 3], [each, 2 * each])
    idata = r.fit(tests, r.simulate(tests, HARD[:3], random_seed=1).positives, random_seed=1)
    prevalence, p, q = (x.values.ravel() for x in idata.posterior.data_vars.values())
    table = r.expected_counts(idata)
    assert table["observed"].sum() == len(tests)
    for label, row in table.iterrows():
        k, n = map(int, label.split("/"))
        chance = (1 - prevalence) * stats.binom.pmf(k, n, p) + prevalence * stats.binom.pmf(
            k, n, 1 - q
        )
        size = (tests == n).sum()
        sd = np.sqrt(size * (chance * (1 - chance)).mean() + size**2 * chance.var())
        assert abs(row["expected"] - size * chance.mean()) < Z * sd / 500**0.5
        if each > 3:
            # The normal 5% and 95% points each have a standard error of 2.1 sd over root n.
            width = row["upper"] - row["lower"]
            assert width == pytest.approx(3.29 * sd, abs=Z * 3 * sd / 500**0.5)


def test_expected_patterns_are_each_raters_own():
    rates = r.RaterRates(0.3, [0.02, 0.1, 0.3], [0.5, 0.2, 0.05])
    idata = r.fit_raters(r.simulate_raters(rates, 5000, random_seed=1).iloc[:, :3], random_seed=1)
    table = r.expected_counts(idata)
    # Three raters have as many rates as their patterns have free counts, so the fit is exact.
    error = np.sqrt(2 * table["observed"] / 500)
    assert (abs(table["expected"] - table["observed"]) < Z * error + 1).all()


def test_data_from_the_model_is_rarely_flagged():
    flagged, raters = 0, r.RaterRates(0.3, [0.1, 0.05, 0.2, 0.1], [0.2, 0.5, 0.1, 0.2])
    for seed in range(20):
        data = r.simulate(range(3, 8), HARD[:3], individuals=300, random_seed=seed)
        ratings = r.simulate_raters(raters, 500, random_seed=seed).drop(columns="truth")
        for idata in (
            r.fit(data.tests, data.positives, random_seed=seed),
            r.fit_raters(ratings, random_seed=seed),
        ):
            flagged += not r.goodness_of_fit(idata).fits
    assert flagged <= stats.binom.isf(1e-5, 40, 0.02)


@pytest.mark.parametrize("rates", [r.Rates(*HARD[:3]), HARD])
def test_plans_match_simulation(rates):
    data = r.simulate(4, rates, individuals=100_000, random_seed=1)
    decisions = r.classify(r.likelihood_score(4, data.positives, rates), 0.2, 0.9)
    found = [
        ((decisions == 1) & (data.truth == 0)).mean(),
        (abs(decisions - data.truth) == 1).mean(),
        (decisions == 0.5).mean(),
    ]
    planned = r.plan(rates, 4, 0.2, 0.9).loc[4, ["false_positive", "error", "inconclusive"]]
    assert (abs(planned - found) <= Z * np.sqrt(planned / len(data))).all()


def test_alike_raters_and_a_sure_fit_plan_like_known_rates():
    known = r.plan((0.4, 0.1, 0.2), range(7))
    assert r.plan(r.RaterRates(0.4, [0.1] * 3, [0.2] * 3), range(7)).values == pytest.approx(
        known.values
    )
    counts = 1e9 * (
        0.6 * stats.binom.pmf(range(5), 4, 0.1) + 0.4 * stats.binom.pmf(range(5), 4, 0.8)
    )
    idata = r.fit(4, range(5), counts=counts.round(), random_seed=1)
    assert r.plan(idata, range(7)).values == pytest.approx(known.values, abs=1e-4)
    assert r.replicates_needed(idata, error=0.02) == (known.error <= 0.02).idxmax()
    with pytest.raises(ValueError, match="no number of tests may be enough"):
        r.replicates_needed(HARD, error=1e-4)
    # A score that becomes `after` or `otherwise` gains the variance of that change.
    score = r.bayesian_score(idata).to_numpy()
    chance = 0.8 * score + 0.1 * (1 - score)
    after, otherwise = 0.8 * score / chance, 0.2 * score / (1 - chance)
    assert r.retest_gain(idata).values == pytest.approx(
        chance * (1 - chance) * (after - otherwise) ** 2, abs=1e-4
    )
    assert r.retest_gain(idata, costs=r.Costs(inconclusive=0.5)).idxmax() == 2


def test_the_best_rater_is_the_one_to_retest_with():
    rates = r.RaterRates(0.4, {"sharp": 0.02, "b": 0.3, "c": 0.3, "d": 0.3}, [0.02, 0.3, 0.3, 0.3])
    table = r.simulate_raters(rates, 3000, rated=0.7, random_seed=1)
    gains = r.retest_gain(r.fit_raters(table.drop(columns="truth"), random_seed=1))
    assert gains.mean().idxmax() == "sharp"
    assert (
        gains["sharp"][table["sharp"].isna()].mean()
        > 2 * gains["sharp"][table["sharp"].notna()].mean()
    )
