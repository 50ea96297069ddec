"""Two ways to map all of 3-D space onto the three rates.

Log-odds suit data that pins each rate down. With few replicates the data fixes only the chance
of a positive result and the correlation between two results; the posterior is then a thin curved
ridge in the rates, but a straight one in those moments.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from .estimation import UPPER

_LOG_HALF = np.log(0.5)


class Coordinates(NamedTuple):
    """`to_logs` gives (3, 2, points) as in `log_rates`, and the log Jacobian of the rates."""

    to_logs: Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]
    from_rates: Callable[[np.ndarray], np.ndarray]


def _log_shares(log_odds: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    tail = np.log1p(np.exp(-np.abs(log_odds)))
    return np.minimum(log_odds, 0) - tail, -np.maximum(log_odds, 0) - tail


def _logit(share: np.ndarray) -> np.ndarray:
    share = np.clip(share, 1e-300, 1 - 1e-15)
    return np.log(share) - np.log1p(-share)


def _with_complements(
    log_prevalence: np.ndarray, log_rest: np.ndarray, log_errors: np.ndarray
) -> np.ndarray:
    logs = np.empty((3, 2, len(log_prevalence)))
    logs[0, 0], logs[0, 1] = log_prevalence, log_rest
    logs[1:, 0], logs[1:, 1] = log_errors, np.log1p(-np.exp(log_errors))
    return logs


def _log_odds_to_logs(points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    share, rest = _log_shares(points)
    logs = _with_complements(share[0], rest[0], share[1:] + _LOG_HALF)
    return logs, (share + rest).sum(axis=0) + 2 * _LOG_HALF


# With m the chance of a positive result, write the error rates as m (1 - a) and (1 - m) (1 - b).
# The correlation between two results is then a b, and the prevalence is m a / (m a + (1 - m) b).
# The coordinates are the log-odds of m, of a b, and of where log a lies in the span left to it.


def _free_span(mean: np.ndarray, log_correlation: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The span's length, and the parts of log a and log b that the cut at 1/2 fixes."""
    with np.errstate(divide="ignore"):
        span = np.minimum(-log_correlation, -np.log1p(-0.5 / np.maximum(mean, 1 - mean)))
    return span, (log_correlation + span) * np.stack([mean < 0.5, mean >= 0.5])


def _moments_to_logs(points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    share, rest = _log_shares(points)
    log_means = np.stack([share[0], rest[0]])
    span, fixed = _free_span(np.exp(share[0]), share[1])
    log_ab = fixed - span * np.exp([rest[2], share[2]])
    log_gaps = log_means + log_ab
    logs = _with_complements(
        *_log_shares(log_gaps[0] - log_gaps[1]), log_means + np.log(-np.expm1(log_ab))
    )
    log_separation = log_gaps[0] - logs[0, 0]
    return logs, (share + rest).sum(axis=0) + share[0] + rest[0] + np.log(span) - log_separation


def _moments_from_rates(rates: np.ndarray) -> np.ndarray:
    prevalence, false_positive, false_negative = rates
    separation = 1 - false_positive - false_negative
    mean = false_positive + prevalence * separation
    log_a = np.log(prevalence * separation / mean)
    log_correlation = np.minimum(log_a + np.log((1 - prevalence) * separation / (1 - mean)), -1e-15)
    span, fixed = _free_span(mean, log_correlation)
    place = np.clip(1 + (log_a - fixed[0]) / span, 1e-6, 1 - 1e-6)
    return _logit(np.stack([mean, np.exp(log_correlation), place]))


LOG_ODDS = Coordinates(_log_odds_to_logs, lambda rates: _logit(rates / UPPER))
MOMENTS = Coordinates(_moments_to_logs, _moments_from_rates)


def with_log_odds_after(system: Coordinates) -> Coordinates:
    """For dependent errors: `system` for the three rates, then the correlations' log-odds."""

    def to_logs(points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        logs, log_jacobian = system.to_logs(points[:3])
        more = -np.logaddexp(0, np.stack([-points[3:], points[3:]], axis=1))
        return np.vstack([logs, more]), log_jacobian + more.sum(axis=(0, 1))

    def from_rates(rates: np.ndarray) -> np.ndarray:
        return np.vstack([system.from_rates(rates[:3]), np.log(rates[3:] / (1 - rates[3:]))])

    return system._replace(to_logs=to_logs, from_rates=from_rates)
