"""Every figure printed in the BinaryReplicates vignette."""

import arviz as az
import numpy as np
import pytest
from replicates_exact import score_draws
from support import Z

import bayeskit as bk
from bayeskit import replicates as r

TRUE_RATES = r.Rates(0.4, 0.22, 0.22)
# The vignette's own draws are worth 4,434 independent ones or more.
THEIR_ESS = 4434


def both_errors(draws, **options):
    ours = az.mcse(np.asarray(draws), **options)
    return Z * ours * np.sqrt(1 + az.ess(np.asarray(draws)) / THEIR_ESS)


def test_em(vignette):
    rates = r.fit_map(vignette.ni, vignette.si)
    assert rates == pytest.approx([0.3769496, 0.2171735, 0.2083712], abs=1e-5)


@pytest.mark.parametrize(
    ("name", "mean", "sd", "quantiles"),
    [
        ("prevalence", 0.37, 0.11, [0.16, 0.29, 0.37, 0.45, 0.59]),
        ("false_positive_rate", 0.23, 0.06, [0.13, 0.19, 0.23, 0.27, 0.34]),
        ("false_negative_rate", 0.21, 0.07, [0.08, 0.16, 0.21, 0.26, 0.36]),
    ],
)
def test_summary_to_two_decimals(vignette_fit, name, mean, sd, quantiles):
    draws = vignette_fit.posterior[name].values
    assert abs(draws.mean() - mean) < 0.005 + both_errors(draws)
    assert abs(draws.std() - sd) < 0.005 + both_errors(draws, method="sd")
    for level, printed in zip([0.025, 0.25, 0.5, 0.75, 0.975], quantiles, strict=True):
        error = both_errors(draws, method="quantile", prob=level)
        assert abs(np.quantile(draws, level) - printed) < 0.005 + error


@pytest.mark.parametrize(
    ("prob", "printed"),
    [
        (0.9, [(0.18738012, 0.5578003), (0.14129328, 0.3248397), (0.09752001, 0.3356835)]),
        (0.95, [(0.15952027, 0.5924873), (0.12629461, 0.3417712), (0.07808298, 0.3623094)]),
    ],
)
def test_credible_intervals(vignette_fit, prob, printed):
    intervals = bk.credible_interval(vignette_fit, prob)
    for name, bounds in zip(r.Rates._fields, printed, strict=True):
        for side, level, bound in zip(
            intervals, [0.5 - prob / 2, 0.5 + prob / 2], bounds, strict=True
        ):
            error = both_errors(vignette_fit.posterior[name], method="quantile", prob=level)
            assert abs(intervals.loc[name, side] - bound) < error


def test_prevalence_estimates(vignette_fit):
    estimates = r.prevalence_table(vignette_fit)
    assert estimates[["average", "median", "map"]].round(3).tolist() == [0.429, 0.42, 0.377]
    assert abs(estimates["bayesian"] - 0.371) < 0.0005 + both_errors(
        vignette_fit.posterior.prevalence
    )


def test_confusion_table(vignette, vignette_fit):
    decisions = r.classify(r.score_table(vignette_fit, TRUE_RATES), 0.35, 0.65)
    table = r.confusion_table(vignette.ti, decisions)
    assert {key: row.tolist() for key, row in table.iterrows()} == {
        (0, "average"): [24, 4, 3],
        (0, "bayesian"): [26, 5, 0],
        (0, "likelihood"): [26, 2, 3],
        (0, "map"): [26, 2, 3],
        (0, "median"): [26, 2, 3],
        (1, "average"): [2, 2, 15],
        (1, "bayesian"): [2, 5, 12],
        (1, "likelihood"): [2, 0, 17],
        (1, "map"): [2, 0, 17],
        (1, "median"): [2, 0, 17],
    }


def test_new_individuals(vignette_fit):
    printed = [0.0002131493, 0.0016552392, 0.0138130209, 0.0944144061, 0.3741387192]
    printed += [0.7533352924, 0.9515953209, 0.9950104409, 0.9995601165]
    scores = r.predict_score(vignette_fit, 8, range(9))
    for positives, score in scores.items():
        assert abs(score - printed[positives]) < both_errors(
            score_draws(vignette_fit, 8, positives)
        )
    assert r.classify(scores, 0.35, 0.65).tolist() == [0, 0, 0, 0, 0.5, 1, 1, 1, 1]
