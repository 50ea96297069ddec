import warnings

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from replicates_exact import (
    CASES,
    NAMES,
    case,
    enumerate_states,
    individuals,
    prior_shapes,
    score_draws,
)
from scipy import integrate, stats
from support import (
    Z,
    assert_converged,
    assert_mean,
    assert_moments,
    assert_quantile,
    reference_file,
)

import bayeskit as bk
from bayeskit import replicates as r

pytestmark = pytest.mark.filterwarnings(
    "ignore::bayeskit.IdentifiabilityWarning", "ignore:.*pressed against"
)


def assert_matches(idata, reference):
    assert_converged(idata)
    for name, symbol in NAMES.items():
        exact, draws = reference["posterior"][symbol], idata.posterior[name]
        assert_moments(draws, exact["mean"], exact["sd"])
        for key, level in (("q05", 0.05), ("q50", 0.5), ("q95", 0.95)):
            assert_quantile(draws, level, exact[key])


def assert_score(idata, tests, positives, score, exact):
    draws = score_draws(idata, tests, positives)
    assert score == pytest.approx(draws.mean(), abs=1e-9)
    # The draws' own spread misses a tail that none of them visits. For a tail that should hold
    # k draws, that happens with chance exp(-k).
    assert_mean(draws, exact, slack=-stats.norm.logsf(Z) / draws.size)


@pytest.mark.parametrize("name", CASES)
def test_default_fit_matches_quadrature(name):
    reference = case(name)
    tests, positives, counts = np.array(reference["counts"]).T
    idata = r.fit(tests, positives, counts=counts, random_seed=1)
    assert idata.attrs["sampler"] == "direct"
    assert_matches(idata, reference)
    for row, score in zip(reference["scores"], r.bayesian_score(idata), strict=True):
        assert_score(idata, row["n"], row["s"], score, row["score"])
    for row, score in zip(
        reference["predictive"], r.predict_score(idata, 8, range(9)), strict=True
    ):
        assert_score(idata, 8, row["s"], score, row["score"])


@pytest.mark.parametrize("name", CASES)
def test_updated_scores_match_quadrature(name):
    reference = case(name)
    tests, positives, counts = np.array(reference["counts"]).T
    fits = [r.fit(tests, positives, counts=counts, random_seed=seed) for seed in range(20)]
    scores = np.array([r.predict_score(idata, 8, range(9), updated=True) for idata in fits])
    exact = [row["score_updated"] for row in reference["predictive"]]
    limit = stats.t.isf(stats.norm.sf(Z), len(fits) - 1) * stats.sem(scores) + 1e-6
    assert (abs(scores.mean(axis=0) - exact) <= limit).all()


def test_updated_score_survives_a_newcomer_who_outweighs_the_fit():
    idata = r.fit([3, 3, 3], [0, 1, 3], random_seed=1)
    shapes = np.array([[0.5, 0.5], [2, 2], [2, 2]])
    exact = enumerate_states([3, 3, 3, 900], [0, 1, 3, 445], [None] * 4, shapes)[2][-1]
    score = r.predict_score(idata, 900, 445, updated=True).item()
    assert abs(score - exact) < Z * np.sqrt(exact * (1 - exact) / 2000)


def test_periodontal_file_gives_the_reference_answer():
    data = pd.read_csv(reference_file("replicates/periodontal.csv"))
    assert_matches(r.fit(data.ni, data.si, random_seed=1), case("periodontal"))


@pytest.mark.parametrize("name", ["seed_synthetic", "deep_replicates", "one_individual"])
def test_nuts_matches_quadrature(name):
    tests, positives, counts = np.array(case(name)["counts"]).T
    idata = r.fit(tests, positives, counts=counts, sampler="nuts", random_seed=1)
    assert idata.attrs["sampler"] == "nuts"
    assert_matches(idata, case(name))


def check_against_enumeration(data, shapes, **options):
    idata = r.fit(*data, prior=r.Prior(*shapes), random_seed=1, **options)
    means, sds, scores = enumerate_states(*data, shapes)
    for name, mean, sd in zip(NAMES, means, sds, strict=True):
        assert_mean(idata.posterior[name], mean, sd=sd)
    # No quantity from 0 to 1 with mean m varies more than m (1 - m), and ESS exceeds 1,000.
    limit = Z * np.sqrt(np.abs(scores * (1 - scores)) / 1000) + 1e-9
    assert (abs(r.bayesian_score(idata) - scores) <= limit).all()


@given(individuals(), prior_shapes)
def test_any_prior_and_partly_known_states_match_enumeration(data, shapes):
    check_against_enumeration(data, shapes)


@given(individuals(most_tests=300), prior_shapes)
def test_separated_modes_get_their_exact_weights(data, shapes):
    check_against_enumeration(data, shapes)


def test_nuts_takes_new_data_and_priors_without_compiling_again(monkeypatch):
    import nutpie

    r.fit([3, 4], [0, 4], sampler="nuts", random_seed=1)
    monkeypatch.delattr(nutpie, "compile_pymc_model")
    data = [5, 4, 0, 3, 6], [4, 1, 0, 1, 0], [None, 0, 1, None, None]
    check_against_enumeration(data, np.array([[2, 3], [2, 9], [3, 5]]), sampler="nuts")


def test_hands_over_to_nuts_when_the_direct_chains_fail(monkeypatch, vignette, vignette_fit):
    monkeypatch.setattr("bayeskit.inference.independence._LONGEST_STAY", 0)
    idata = r.fit(vignette.ni, vignette.si, random_seed=1)
    assert idata.attrs["sampler"] == "nuts"
    assert_matches(idata, case("seed_synthetic"))
    assert idata.posterior.coords.equals(vignette_fit.posterior.coords)
    assert list(idata.posterior) == list(vignette_fit.posterior)


def test_a_billion_single_tests_leave_the_prior_on_a_sheet():
    """The data fixes the share of positives, m, so the posterior is a 2-D integral."""
    idata, m = r.fit(1, [0, 1], counts=[7 * 10**8, 3 * 10**8], random_seed=1), 0.3

    def density(angle, q, power):
        p = m - angle**2  # removes the pole of the prevalence's prior at p = m
        theta = (m - p) / (1 - q - p)
        prior = p * (1 - p) * q * (1 - q) / np.sqrt(theta * (1 - theta))
        return theta**power * prior * angle / (1 - q - p)

    mass, first = (integrate.dblquad(density, 0, 0.5, 0, m**0.5, args=(k,))[0] for k in (0, 1))
    assert_converged(idata)
    assert_mean(idata.posterior["prevalence"], first / mass, slack=1e-4)


def test_nuts_says_when_it_has_not_converged():
    tests, positives, counts = np.array(case("million_ridge")["counts"]).T
    with pytest.warns(bk.ConvergenceWarning, match="not converged.*Try more draws"):
        r.fit(tests, positives, counts=counts, sampler="nuts", draws=50, random_seed=1)


@pytest.mark.parametrize("estimate", [r.fit, r.fit_map, r.pooled_model])
def test_an_unidentified_design_is_pointed_out(estimate):
    with pytest.warns(bk.IdentifiabilityWarning, match="leans on the prior") as caught:
        estimate([2, 2, 0, 5], [0, 2, 0, 5], [None, None, 1, None], [9, 9, 9, 0])
    assert caught[0].filename == __file__
    with warnings.catch_warnings(action="error"):
        estimate([2, 2, 3], [0, 2, 1])
        estimate([2, 2, 1], [0, 2, 1], [0, 1, None])


def test_states_coded_backwards_are_pointed_out():
    with pytest.warns(UserWarning, match="pressed against its limit"):
        r.fit(3, [0, 3], truth=[1, 0], counts=100, random_seed=1)


def test_seed_repeats_a_fit_whatever_the_order_or_grouping(vignette, vignette_fit):
    shuffled = vignette.sample(frac=1, random_state=0)
    again = r.fit(shuffled.ni, shuffled.si, random_seed=1)
    grouped = vignette.value_counts(["ni", "si"]).reset_index()
    counted = r.fit(grouped.ni, grouped.si, counts=grouped["count"], random_seed=1)
    assert again.posterior.equals(vignette_fit.posterior)
    assert counted.posterior.equals(vignette_fit.posterior)
    assert r.bayesian_score(again).sort_index().equals(r.bayesian_score(vignette_fit))


def test_recorded_seed_repeats_an_unseeded_fit():
    first = r.fit(3, [0, 1, 3], draws=50, chains=2)
    again = r.fit(3, [0, 1, 3], draws=50, chains=2, random_seed=first.attrs["random_seed"])
    assert first.posterior["prevalence"].shape == (2, 50)
    assert again.equals(first)
    assert not r.fit(3, [0, 1, 3], draws=50, chains=2).equals(first)


@pytest.mark.slow
@pytest.mark.parametrize("name", CASES)
def test_long_runs_show_no_bias(name):
    tests, positives, counts = np.array(case(name)["counts"]).T
    assert_matches(r.fit(tests, positives, counts=counts, draws=250_000, random_seed=1), case(name))
