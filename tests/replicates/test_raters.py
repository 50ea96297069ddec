import itertools
import warnings

import numpy as np
import pandas as pd
import pymc as pm
import pytest
import xarray as xr
from scipy import integrate, special, stats
from support import Z, assert_converged, assert_mean, reference_file

import bayeskit as bk
from bayeskit import replicates as r
from bayeskit.inference.settings import Run
from bayeskit.replicates.likelihood import log_rates
from bayeskit.replicates.raters.data import count_patterns, read_ratings
from bayeskit.replicates.raters.gibbs import draw_by_gibbs
from bayeskit.replicates.raters.likelihood import RaterLikelihood

RATES = r.RaterRates(0.3, {"a": 0.05, "b": 0.1, "c": 0.2, "d": 0.1}, [0.6, 0.1, 0.2, 0.3])
COLUMNS = {
    "caries": {"counts": "count"},
    "carcinoma": {"individual": "slide"},
    "myocardial": {"counts": "count"},
}


def real(name):
    return pd.read_csv(reference_file(f"real/{name}.csv"))


@pytest.mark.parametrize(
    ("name", "dependent", "published", "prevalence"),
    [
        ("caries", False, -7465.385, 0.196),
        ("carcinoma", False, -317.257, 0.501),
        ("myocardial", False, -180.70, 0.458),
        pytest.param("caries", True, -7422.78, 0.179, marks=pytest.mark.slow),
    ],
)
def test_published_fits(name, dependent, published, prevalence):
    peak = r.fit_raters_map(real(name), dependent=dependent, **COLUMNS[name])
    assert peak.log_likelihood == pytest.approx(published, abs=0.005)
    assert peak.prevalence == pytest.approx(prevalence, abs=0.0005)
    idata = r.fit_raters(real(name), dependent=dependent, **COLUMNS[name], random_seed=1)
    assert_converged(idata)
    lower, upper = bk.credible_interval(idata).loc["prevalence"]
    assert lower < prevalence < upper
    assert r.goodness_of_fit(idata).fits == (dependent or name != "caries")


def test_the_published_random_effect():
    peak = r.fit_raters_map(real("caries"), "count", dependent=True)
    assert (peak.log_likelihood, peak.prevalence) == pytest.approx((-7422.782, 0.179), abs=0.001)


def by_importance(table, truth, size=400_000):
    """Draws from the flat prior on each rater's triangle, their weights, and each row's score."""
    rng = np.random.default_rng(0)
    prevalence, errors = rng.random(size), rng.dirichlet([1, 1, 1], (table.shape[1], size))
    weights, scores = np.ones(size), []
    for row, state in zip(table.to_numpy(float), truth, strict=True):
        seen = ~np.isnan(row)
        chances = errors[seen, :, 0], 1 - errors[seen, :, 1]
        no, yes = (np.where(row[seen, None], x, 1 - x).prod(axis=0) for x in chances)
        no, yes = no * (1 - prevalence) * (state != 1), yes * prevalence * (state != 0)
        weights *= no + yes
        scores.append(yes / (no + yes))
    return (
        np.vstack([prevalence, errors[..., 0], errors[..., 1]]),
        weights / weights.sum(),
        np.array(scores),
    )


@pytest.mark.parametrize("sampler", ["auto", "gibbs", "nuts"])
def test_each_sampler_matches_importance_sampling(sampler):
    # The third rater is worse than chance, and so presses against the constraint.
    table = pd.DataFrame(
        {
            "a": [1, 1, 1, 0, 0, 0, 1, 0],
            "b": [1, 1, None, 0, 0, 1, 1, 0],
            "c": [0, 0, 0, 1, 1, 1, 0, 0],
        }
    )
    truth = [1, None, None, 0, None, None, None, None]
    points, weights, scores = by_importance(table, truth)
    if sampler == "gibbs":
        patterns = count_patterns(read_ratings(table, truth=truth)[1])
        draws = draw_by_gibbs(patterns, np.ones((7, 2)), Run(1000, 4, "auto", 1))
    else:
        idata = r.fit_raters(table, truth=truth, sampler=sampler, random_seed=1)
        draws = np.dstack(list(idata.posterior.data_vars.values())).transpose(2, 0, 1)
        assert r.bayesian_score(idata).values == pytest.approx(
            scores @ weights, abs=Z * 0.3 / 1000**0.5
        )
    for found, values in zip(draws, points, strict=True):
        for power in (1, 2):
            slack = Z * np.sqrt(weights**2 @ (values**power - weights @ values**power) ** 2)
            assert_mean(found**power, weights @ values**power, slack=slack)


def test_the_random_effect_is_integrated_as_scipy_does():
    rates = RATES._replace(correlation=0.5)
    table = pd.DataFrame(itertools.product([0, 1], repeat=4), columns=list("abcd"))

    def chance(row, positive):
        def given(effect):
            each = special.ndtr(special.ndtri(positive) * 2**0.5 + effect)
            return np.where(row, each, 1 - each).prod() * stats.norm.pdf(effect)

        return integrate.quad(given, -8, 8)[0]

    states = (
        np.array(list(rates.false_positive_rate.values())),
        1 - np.array(rates.false_negative_rate),
    )
    exact = np.array(
        [0.7 * chance(row, states[0]) + 0.3 * chance(row, states[1]) for row in table.to_numpy()]
    )
    simulated = (
        r.simulate_raters(rates, 200_000, random_seed=1).value_counts(list("abcd")).sort_index()
    )
    assert stats.chisquare(simulated, exact / exact.sum() * 200_000).pvalue > 1e-5
    peak = r.fit_raters_map(table, (1e9 * exact).round(), dependent=True)
    assert (peak.prevalence, peak.correlation) == pytest.approx((0.3, 0.5), abs=0.01)
    model = pm.model.transform.conditioning.remove_value_transforms(
        r.rater_model(table, dependent=True)
    )
    point = dict(zip(rates._fields, [0.3, states[0], 1 - states[1], 0.5], strict=False))
    assert model.compile_logp([model["ratings"]], sum=False)(point)[0] == pytest.approx(
        np.log(exact), abs=1e-5
    )


def test_the_random_effect_survives_chances_that_underflow():
    long = pd.DataFrame(itertools.product(range(2), "ab", range(700)), columns=["id", "who", "k"])
    long["result"] = long.k % 2
    patterns = count_patterns(read_ratings(long, individual="id", rater="who", result="result")[1])
    rates = np.array([[0.5, 0.5, 0.5, 0.5, 0.5, 0.01]]).T

    def given(effect):
        chance = special.ndtr(effect * (0.01 / 0.99) ** 0.5)
        return (4 * chance * (1 - chance)) ** 700 * stats.norm.pdf(effect)

    exact = np.log(integrate.quad(given, -8, 8)[0]) - 700 * np.log(4)
    assert RaterLikelihood(patterns).total(log_rates(rates)) == pytest.approx(2 * exact)


def test_direct_draws_of_dependent_raters_match_importance_sampling():
    table = r.simulate_raters(RATES._replace(correlation=0.4), 10, random_seed=1).iloc[:, :4]
    rng, size = np.random.default_rng(0), 100_000
    prevalence, correlation = rng.random(size), rng.beta(1, 3, size)
    p, q, _ = rng.dirichlet([1, 1, 1], (size, 4)).T
    nodes, masses = np.polynomial.hermite_e.hermegauss(24)
    shifts = nodes[:, None, None] * correlation**0.5
    no, yes = (
        special.ndtr((special.ndtri(x) + shifts) / (1 - correlation) ** 0.5) for x in (p, 1 - q)
    )
    weights = np.ones(size)
    for row in table.to_numpy():
        by_state = [masses @ np.where(row[:, None], x, 1 - x).prod(axis=1) for x in (no, yes)]
        weights *= (1 - prevalence) * by_state[0] + prevalence * by_state[1]
    weights /= weights.sum()
    idata = r.fit_raters(table, dependent=True, random_seed=1)
    assert idata.attrs["sampler"] == "direct"
    draws = np.dstack(list(idata.posterior.data_vars.values())).transpose(2, 0, 1)
    for found, values in zip(draws, [prevalence, *p, *q, correlation], strict=True):
        slack = Z * np.sqrt(weights**2 @ (values - weights @ values) ** 2)
        assert_mean(found, weights @ values, slack=slack)


@pytest.mark.slow
def test_a_second_lobe_of_the_prevalence_is_not_missed():
    # Besides its peak near 0.8, this posterior has a lobe where almost no one is negative.
    counts = [6, 0, 1, 0, 11, 17, 5, 12, 1, 0, 0, 0, 0, 7, 1, 18]
    counts += [1, 0, 0, 1, 0, 1, 1, 10, 0, 0, 0, 2, 0, 3, 4, 198]
    table = pd.DataFrame(itertools.product([0, 1], repeat=5))
    shares = []
    for options in ({"sampler": "nuts", "draws": 5000, "random_seed": 1}, {"random_seed": 7}):
        with warnings.catch_warnings(action="ignore", category=bk.ConvergenceWarning):
            idata = r.fit_raters(table, counts, dependent=True, **options)
        shares.append(idata.posterior["prevalence"].values > 0.92)
    assert shares[1].mean() > shares[0].mean() / 3 > 0.01


def test_priors_that_peak_on_a_bound_give_finite_draws():
    ratings = r.simulate_raters(RATES._replace(prevalence=0.01), 30, random_seed=1).iloc[:, :4]
    prior = r.Prior(*[(0.5, 0.5)] * 3)
    for draws in r.fit_raters(ratings, prior=prior, random_seed=1).posterior.data_vars.values():
        assert ((draws > 0) & (draws < 1)).all()


def test_wide_long_and_counted_tables_agree():
    wide = (
        r.simulate_raters(RATES, 200, rated=0.8, random_seed=1)
        .drop(columns="truth")
        .dropna(how="all")
    )
    long = (
        wide.rename_axis("id")
        .reset_index()
        .melt("id", var_name="who")
        .dropna()
        .sort_values(["id", "who"])
    )
    long["value"] = long["value"].map({0: " No", 1: "YES"})
    counted = wide.value_counts(dropna=False).reset_index()
    names = {"individual": "id", "rater": "who", "result": "value"}
    peaks = (
        r.fit_raters_map(wide),
        r.fit_raters_map(long, **names),
        r.fit_raters_map(counted, counted["count"]),
    )
    for peak in peaks[1:]:
        assert peak.log_likelihood == pytest.approx(peaks[0].log_likelihood)
    idata = r.fit_raters(wide, random_seed=1)
    scores = r.bayesian_score(idata)
    assert r.predict_rater_score(idata, long, **names).values == pytest.approx(scores)
    assert r.predict_rater_score(idata, wide[list("dcba")]).values == pytest.approx(scores)
    assert list(r.score_table(idata)) == ["average", "median", "bayesian"]
    known = r.fit_raters(long, truth={long.id.iloc[0]: "yes"}, **names, draws=10)
    assert r.bayesian_score(known).iloc[0] == 1


def test_one_rater_who_repeats_is_the_pooled_model():
    data = r.simulate(5, (0.4, 0.1, 0.2), individuals=300, random_seed=1)
    long = pd.DataFrame({"id": np.repeat(data.index, 5), "who": "a"})
    long["result"] = (np.arange(5) < data.positives.to_numpy()[:, None]).ravel()
    peak = r.fit_raters_map(long, prior=r.Prior(), individual="id", rater="who", result="result")
    found = [peak.prevalence, peak.false_positive_rate["a"], peak.false_negative_rate["a"]]
    assert found == pytest.approx(r.fit_map(data.tests, data.positives), abs=1e-5)


def crowd(raters, individuals, each):
    rng = np.random.default_rng(0)
    rates = r.RaterRates(0.3, *rng.beta(8, 32, (2, raters)))
    return rates, r.simulate_raters(rates, individuals, rated=each / raters, random_seed=1)


def test_many_raters_by_gibbs_have_calibrated_intervals():
    rates, table = crowd(60, 1500, 5)
    idata = r.fit_raters(table.drop(columns="truth"), random_seed=1)
    assert idata.attrs["sampler"] == "direct"
    ranks = (idata.posterior["false_negative_rate"] < rates.false_negative_rate).mean(
        ["chain", "draw"]
    )
    assert stats.kstest(ranks, "uniform").pvalue > 1e-5
    peak = r.fit_raters_map(table.drop(columns="truth"))
    assert peak.prevalence == pytest.approx(idata.posterior["prevalence"].values.mean(), abs=0.02)


def test_pooling_helps_raters_with_few_ratings_and_has_checks():
    rates, table = crowd(40, 80, 5)
    ratings = table.drop(columns="truth")
    fits = [r.fit_raters(ratings, pooling=x, random_seed=1) for x in (False, True)]
    alone, pooled = (
        abs(
            x.posterior["false_negative_rate"].mean(["chain", "draw"]) - rates.false_negative_rate
        ).mean()
        for x in fits
    )
    assert pooled < alone
    groups = {"groups": ["log_prior", "log_likelihood"], "draws": 5}
    ours, theirs = (
        bk.add_checks(fits[1], x, **groups) for x in (None, r.rater_model(ratings, pooling=True))
    )
    for group in groups["groups"]:
        xr.testing.assert_allclose(ours[group].to_dataset(), theirs[group].to_dataset())


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"ratings": {"a": [0, 1], "slide": [4, 5]}}, "4 in slide.*individual="),
        ({"ratings": {"a": [None, None]}}, "no ratings"),
        ({"ratings": {"a": [0, 1]}, "counts": [1, -1]}, "negative"),
        ({"ratings": {"a": [0, 1], "w": ["x", "y"]}, "rater": "w"}, "needs individual="),
    ],
)
def test_bad_tables_name_their_cause(options, message):
    with pytest.raises(ValueError, match=message):
        r.fit_raters(**options)


def test_truth_reaches_the_right_individuals():
    table = r.simulate_raters(RATES, 300, random_seed=1)
    shuffled = table.assign(id=range(300)).sample(frac=1, random_state=0).reset_index(drop=True)
    ratings, exact = shuffled.drop(columns="truth"), r.fit_raters_map(table, truth="truth")
    found = r.fit_raters_map(ratings, individual="id", truth=table.truth.to_dict())
    assert found.log_likelihood == pytest.approx(exact.log_likelihood)
    with pytest.raises(ValueError, match="rows or individuals"):
        r.fit_raters_map(ratings, individual="id", truth=table.truth)
    with pytest.raises(ValueError, match="'truth' would count as a rater"):
        r.fit_raters_map(table)


def test_copying_reversed_and_reordered_raters_are_noticed():
    ratings = r.simulate_raters(RATES, 3000, rated=0.95, random_seed=1).drop(columns="truth")
    with pytest.warns(UserWarning, match="^'d' did worse than chance"):
        r.fit_raters(ratings.assign(d=1 - ratings.d), random_seed=1)
    idata = r.fit_raters(
        ratings.assign(e=ratings.d.where(ratings.index % 2 == 0, ratings.a)), random_seed=1
    )
    assert not r.goodness_of_fit(idata).fits
    with pytest.raises(ValueError, match="cut or reordered"):
        r.bayesian_score(idata.sel(rater=list("bacde")))
