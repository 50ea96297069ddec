"""The raters' prior: two Betas cut to where a rater beats chance, or a hierarchy."""

import numpy as np
from scipy import special

from ..parameters import Prior, prior_shapes

RATER_PRIOR = Prior(prevalence=(1, 1), false_positive_rate=(1, 1), false_negative_rate=(1, 1))
ERRORS = ["false_positive", "false_negative"]
# Under pooling, each error rate's log-ratio to what the two leave of 1 is normal across raters.
TYPICAL_MEAN, TYPICAL_SD, SPREAD_SD = -1.0, 1.5, 1.0


def rater_shapes(prior: Prior, raters: int, dependent: bool) -> np.ndarray:
    """A row (a, b) for each of the stacked rates."""
    shapes = prior_shapes(prior, dependent)[:4]
    if kept_mass(shapes[1], shapes[2]) < 0.01:
        raise ValueError("The prior makes raters worse than chance. It is on their error rates.")
    return np.repeat(shapes, [1, raters, raters, 1][: len(shapes)], axis=0)


def kept_mass(false_positive: np.ndarray, false_negative: np.ndarray) -> float:
    """The chance that two Betas add up to less than 1."""
    nodes, weights = special.roots_legendre(64)
    first = special.betaincinv(*false_positive, (nodes + 1) / 2)
    return float(special.betainc(*false_negative, 1 - first) @ weights / 2)


def draw_error_rates(
    false_positive: np.ndarray,
    false_negative: np.ndarray,
    rng: np.random.Generator,
    size: tuple[int, ...],
) -> np.ndarray:
    rates = np.ones((2, *size))
    while (worse := rates.sum(axis=0) >= 1).any():
        rates[:, worse] = [
            rng.beta(a, b, int(worse.sum())) for a, b in (false_positive, false_negative)
        ]
    return rates
