import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import special, stats
from support import Z, assert_converged, assert_mean

from bayeskit import sources as s
from examples import EXAMPLES


def log_joint(items, prior, logs):
    """By SciPy, over components and log spreads: all items are one long normal vector."""
    count = len(items)
    density = np.array(
        [
            [
                np.log(weight)
                + stats.multivariate_normal.logpdf(
                    items.ravel(),
                    np.tile(mean, count),
                    stats.Covariance.from_cholesky(
                        np.linalg.cholesky(
                            np.kron(np.ones((count, count)), between)
                            + np.kron(np.eye(count), np.exp(x) * prior.within)
                        )
                    ),
                )
                for x in logs
            ]
            for weight, mean, between in zip(
                prior.weights[:, 0], prior.mean, prior.between, strict=True
            )
        ]
    )
    half = prior.nu[0] / 2
    return density + (
        stats.invgamma.logpdf(np.exp(logs), half, scale=half) + logs if len(logs) > 1 else 0
    )


def log_evidence(items, prior):
    logs = np.arange(-6, 16, 0.15) if np.isfinite(prior.nu[0]) else np.zeros(1)
    return special.logsumexp(log_joint(items, prior, logs)) + (np.log(0.15) if len(logs) > 1 else 0)


@given(
    st.integers(1, 3), st.integers(1, 2), st.sampled_from([1.5, 4, 30, np.inf]), st.integers(0, 999)
)
def test_bayes_factors_match_scipy_within_their_error(size, components, nu, seed):
    rng = np.random.default_rng(seed)
    roots = rng.normal(size=(components + 1, size, size + 1))
    *between, within = roots @ roots.mT
    weights = rng.dirichlet([3] * components)
    prior = s.NormalPrior(
        5 * rng.normal(size=(components, size)),
        9 * np.array(between),
        within,
        weights=weights,
        nu=nu,
    )
    items = s.simulate_normal(prior, 2, 8, random_seed=seed).items.to_numpy()[:, 1:]
    items += 30 * (seed % 5 == 0)  # far from every component
    first, second = items[: rng.integers(1, 5)], items[4 + 4 * (seed % 2) :][: rng.integers(1, 4)]
    both, *alone = (log_evidence(x, prior) for x in (np.vstack([first, second]), first, second))
    found = s.bayes_factor(first, second, prior)
    assert abs(found.log10 - (both - sum(alone)) / np.log(10)) <= found.error + 1e-6 < 0.005


def test_independent_parts_add_and_scales_are_transforms():
    first, second = np.array([[1.0, 5], [1.4, 4]]), np.array([[1.1, 6]])
    joint = s.NormalPrior(
        [0, 1], np.diag([2, 3]), np.diag([0.1, 0.2]), nu=[3, 9], independent=True, scale="log"
    )
    parts = s.NormalPrior(0, 2, 0.1, nu=3), s.NormalPrior(1, 3, 0.2, nu=9)
    each = [
        s.bayes_factor(np.log(first[:, [k]]), np.log(second[:, [k]]), parts[k]).log10
        for k in (0, 1)
    ]
    assert s.bayes_factor(first, second, joint).log10 == pytest.approx(sum(each))
    ratios = s.bayes_factor(first, 7 * second, s.NormalPrior(0, 2, 0.1, nu=3, scale="logratio"))
    assert ratios[:2] == pytest.approx(
        s.bayes_factor(*(np.log(x[:, :1] / x[:, 1:]) for x in (first, second)), parts[0])[:2]
    )


@pytest.mark.parametrize("sampler", ["auto", pytest.param("nuts", marks=pytest.mark.slow)])
def test_the_posterior_matches_quadrature(sampler):
    prior = s.NormalPrior([-2, 2], [3, 4], 2, weights=[0.4, 0.6], nu=4)
    items, logs = np.array([[0.5], [-1.5]]), np.arange(-5, 9, 0.05)
    idata = s.fit(items, prior, sampler=sampler, random_seed=1)
    weights, noise = special.softmax(log_joint(items, prior, logs)), np.exp(logs)
    between = prior.between[:, 0]
    assert_converged(idata)
    assert_mean(np.log(idata.posterior["spread"][..., 0]), weights.sum(axis=0) @ logs)
    means = (prior.mean * noise + items.mean() * between) / (between + noise)
    theta = idata.posterior["theta"][..., 0, 0]
    assert_mean(theta, (weights * means).sum())
    assert_mean(theta**2, (weights * (means**2 + between * noise / (between + noise))).sum())


def test_the_estimate_finds_a_mixture_with_heavy_tails():
    truth = s.NormalPrior(
        [[0, 1], [14, -12]], np.diag([4.0, 9]), [[1, 0.5], [0.5, 2]], weights=[0.3, 0.7], nu=6
    )
    counts = np.resize([1, 2, 6], 6000)
    found = s.estimate_normal_prior(
        s.simulate_normal(truth, 6000, counts, random_seed=1).items, components=2
    )
    order = np.argsort(found.mean[:, 0])
    assert abs(found.weights[order[0], 0] - 0.3) < Z * (0.21 / 6000) ** 0.5
    assert abs(found.mean[order] - truth.mean).max() < Z * (11 / 1800) ** 0.5
    assert abs(found.between[order] - truth.between).max() < Z * 11 * (2 / 1800) ** 0.5
    assert abs(found.within - truth.within).max() < Z * 2 * (2 / 4000) ** 0.5
    assert 5 < found.nu[0] < 7.2


def test_bad_priors_and_data_name_their_cause():
    with pytest.raises(ValueError, match="within must be a covariance"):
        s.NormalPrior([0, 0], np.eye(2), [[1, 2], [2, 1]])
    items, prior = EXAMPLES["two_level_plain"]()[2]
    with pytest.raises(ValueError, match=r"has 0, in 'x1'.*detection_limit"):
        s.fit(items.assign(x1=0), prior)
    with pytest.raises(ValueError, match="'x1' never varies"):
        s.estimate_normal_prior(items.assign(x1=2.1))
