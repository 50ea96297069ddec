"""Each part's factor of the posterior, tilted so that the means sum to the concentration.

Arrays are (sets, parts) or (sets, parts, nodes), and a = concentration * theta.
"""

from typing import Any, NamedTuple

import numpy as np
from scipy.special import digamma

from .likelihood import Totals, by_part

# Windows end this far below each factor's peak, on the log scale, and no less than _LEAST_DEPTH.
_DEPTH, _LEAST_DEPTH = 14.0, 11.0


class Factors(NamedTuple):
    """A quadrature rule for each factor, with weights that sum to 1.

    The first node stands for all that lies below it, where log a has the mean `first_log`.
    `log_mass` and `error` are for the product of the factors.
    """

    a: np.ndarray
    weights: np.ndarray
    mean: np.ndarray
    variance: np.ndarray
    first_log: np.ndarray
    log_mass: np.ndarray
    error: np.ndarray


def find_peak(
    totals: Totals, alpha: np.ndarray, concentration: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The mode of log a, as a; each factor's shape there, seen as a gamma's; and the tilt."""
    power, items, total = alpha + totals.seen, totals.items[:, None], concentration[:, None]
    a = np.exp((totals.logs - totals.logs.max(axis=1, keepdims=True)) / items) + 1e-3 / total
    a *= total / a.sum(axis=1, keepdims=True)
    for _ in range(40):
        bend = items * a / (a + 0.6)  # a times the trigamma function, near enough
        shape, rate = power + bend * a, bend + items * digamma(1 + a) - totals.logs
        least = rate.min(axis=1, keepdims=True)
        rate -= least
        shift = (shape / total - rate).max(axis=1, keepdims=True)
        for _ in range(60):  # Newton's method on 1 / sum, which rises steadily to its root
            new = shape / (rate + shift)
            found = new.sum(axis=1, keepdims=True)
            shift += found * (found / total - 1) / (new / (rate + shift)).sum(axis=1, keepdims=True)
            if (found < 1.0001 * total).all():
                break
        previous, a = a, shape / (rate + shift)
        if (np.minimum(np.abs(a / previous - 1), 9) ** 2 * np.maximum(shape, 1)).max() < 1e-3:
            break
    return a, shape, least - shift


def tabulate(totals: Totals, alpha: np.ndarray, concentration: np.ndarray, nodes: int) -> Factors:
    """Windows and tilt start from the mode. Censoring can make that a poor guess, so they move."""
    peak, shape, tilt = find_peak(totals.imputed(), alpha, concentration)
    reach = np.sqrt(2 * _DEPTH / shape)
    window = peak * (1 - reach), peak * (1 + reach + 0.4 * reach**2)
    tilts = tilt + np.array([-np.inf, 0, np.inf])
    return _settle(totals, alpha, concentration[:, None], nodes, tilts, *window, tries=40)


def _settle(
    totals: Totals,
    alpha: np.ndarray,
    total: np.ndarray,
    nodes: int,
    tilts: np.ndarray,
    low: np.ndarray,
    high: np.ndarray,
    tries: int,
) -> Factors:
    """`tilts` has three columns: one known to be too low, the one to try, and one too high."""
    power, tilt = alpha + totals.seen, tilts[:, 1:2]
    low = np.where(power < 1, 0, low)
    # A high power of a is smooth enough at 0 for even nodes.
    low = np.where((power < 6) & (low < 0.1 * high), 0, np.maximum(low, 1e-3 * high))
    a, log_widths, step = _nodes(low, high, nodes)
    logs = by_part(totals, a, total[..., None]) + tilt[..., None] * a
    logs += (power[..., None] - 1) * np.log(a) + log_widths
    top = logs.max(axis=2)
    logs -= top[..., None]
    factors = _weighed(a, logs, np.where(low > 0, 50, np.minimum(power * step, 50)), step)
    factors.log_mass[:] += top.sum(axis=1) - (tilt * total)[:, 0]
    sd = factors.variance.sum(axis=1) ** 0.5
    gap = (total[:, 0] - factors.mean.sum(axis=1)) / sd
    cut = ((logs[..., -1] > -_LEAST_DEPTH) | (logs[..., 0] > -_LEAST_DEPTH) & (low > 0)).any(axis=1)
    halves = np.minimum(*(x.max(axis=2) for x in np.split(logs, 2, axis=2)))
    moving = np.flatnonzero(
        cut | ((halves < -_DEPTH) & (power >= 1)).any(axis=1) | (np.abs(gap) > 0.5)
    )
    if not (tries and moving.size):
        return factors._replace(error=factors.error + cut + (np.abs(gap) > 2))
    tilts = _next_tilts(tilts[moving], (~cut * np.clip(gap, -4, 4) / sd)[moving])
    change = tilts[:, 1:2] - tilt[moving]
    a, logs = a[moving], logs[moving] + change[..., None] * a[moving]
    window = _new_window(low[moving], high[moving], a, logs)
    moved = totals.take(moving), alpha, total[moving], nodes, tilts
    overwrite(factors, moving, _settle(*moved, *window, tries - 1))
    return factors


def overwrite(arrays: tuple[np.ndarray, ...], sets: Any, new: tuple[np.ndarray, ...]) -> None:
    for whole, part in zip(arrays, new, strict=True):
        whole[sets] = part


def _next_tilts(tilts: np.ndarray, step: np.ndarray) -> np.ndarray:
    """Newton's step, or bisection where a flat factor would make it overshoot."""
    below, now, above = tilts.T
    below, above = np.where(step > 0, now, below), np.where(step < 0, now, above)
    return np.column_stack(
        [below, now + np.clip(step, (below - now) / 2, (above - now) / 2), above]
    )


def _nodes(low: np.ndarray, high: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray, float]:
    """Trapezoid nodes and their log widths. They are even, unless the window starts at 0.

    There they are a softplus of even steps: geometric at first, which suits a power of a.
    """
    step = min(1.0, 8 / count**0.5)
    u = step * np.arange(count) - (7 + count**0.5 / 4)
    curved, slope = np.logaddexp(0, u), -np.logaddexp(0, -u)
    places = np.stack([curved / curved[-1], np.linspace(0, 1, count)])
    widths = np.stack([slope + np.log(step / curved[-1]), np.full(count, -np.log(count - 1))])
    kind, span = (low > 0).astype(int), (high - low)[..., None]
    return low[..., None] + span * places[kind], np.log(span) + widths[kind], step


def _weighed(a: np.ndarray, logs: np.ndarray, fall: np.ndarray, step: float) -> Factors:
    """Below the first node, log weights go on down by `fall` a node, which sums in closed form."""
    weights = np.exp(np.maximum(logs, -60))
    # The error at twice the step. That of a trapezoid rule at least squares as its step halves.
    roughness = np.diff(weights, 4)[..., ::2].sum(axis=2) / 8
    weights[..., 0] /= -np.expm1(-fall)
    first_log = np.log(a[..., 0]) - step / np.expm1(fall)
    a[..., 0] *= np.expm1(-fall) / np.expm1(-fall - step)
    mass = weights.sum(axis=2)
    weights /= mass[..., None]
    mean = np.vecdot(weights, a)
    variance = np.vecdot(weights, (a - mean[..., None]) ** 2)
    error = ((roughness / mass) ** 2).sum(axis=1)
    return Factors(a, weights, mean, variance, first_log, np.log(mass).sum(axis=1), error)


def _new_window(
    low: np.ndarray, high: np.ndarray, a: np.ndarray, logs: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    inside = logs > logs.max(axis=2, keepdims=True) - _DEPTH
    first, last = inside.argmax(axis=2), a.shape[2] - 1 - inside[..., ::-1].argmax(axis=2)
    below, above = (
        np.take_along_axis(a, np.clip(place, 0, a.shape[2] - 1)[..., None], 2)[..., 0]
        for place in (first - 1, last + 1)
    )
    span = 2 * (high - low)
    low, high = (
        np.where(inside[..., 0], low - span, below),
        np.where(inside[..., -1], high + span, above),
    )
    return low, high
