"""The marginal likelihood at a given concentration, in time linear in the parts.

The posterior of a = concentration * theta is a product of one factor a part, tied only by their
sum. Tilted by exp(tilt * a), each factor is the density of an independent variable, and the
integral is the density of their sum at the concentration. The tilt puts the sum's mean there,
where a short Fourier series is accurate. Arrays are (sets, parts) or (sets, parts, nodes).
"""

from typing import NamedTuple

import numpy as np
from scipy.special import gammaln

from .factors import find_peak, overwrite, tabulate
from .importance import sample_evidence
from .likelihood import Totals, by_part, coupling, is_coupled

# Nodes a part and Fourier terms. A set goes on to the next pair while its error is too large.
_EFFORTS = ((28, 15), (72, 36), (200, 90), (600, 90))
_WANTED_ERROR = 1.5e-3
# The mass outside the windows and beyond the series' period, which no comparison here shows.
_UNSEEN_ERROR = 2e-4
_PERIOD = 14.0
# Past either of these, a coupling between censored parts calls for importance sampling.
_STRONG, _SAMPLED_ERROR = 30, 0.03


class Slice(NamedTuple):
    """The log marginal likelihood and its error, and by part the mean and variance of tilted a.

    `log_theta`, the posterior mean of log theta, is zero unless asked for.
    """

    log: np.ndarray
    error: np.ndarray
    mean: np.ndarray
    variance: np.ndarray
    log_theta: np.ndarray


def rough_log_evidence(totals: Totals, alpha: np.ndarray, concentration: np.ndarray) -> np.ndarray:
    """Laplace's approximation, up to a constant: enough to say where to look."""
    a, shape, tilt = find_peak(totals, alpha, concentration)
    peaks = by_part(totals, a[..., None], concentration)[..., 0] + (alpha + totals.seen) * np.log(a)
    peaks += tilt * (a - concentration[:, None] / len(alpha)) - np.log(shape) / 2
    spread = np.log((a**2 / shape).sum(axis=1)) / 2
    return peaks.sum(axis=1) - spread + _shared(totals, alpha, concentration)


def _shared(totals: Totals, alpha: np.ndarray, concentration: np.ndarray) -> np.ndarray:
    constant = gammaln(alpha.sum()) - gammaln(alpha).sum()
    return (
        constant + totals.items * gammaln(concentration) + (1 - alpha.sum()) * np.log(concentration)
    )


def integrate_theta(
    totals: Totals, alpha: np.ndarray, concentration: np.ndarray, *, expect: bool = False
) -> Slice:
    """For each set at its own concentration. `expect` asks for the mean of log theta too."""
    if totals.patterns is None or not totals.patterns.nnz:
        return _separable(totals, alpha, concentration, expect)
    pairs = (totals.limits.sum(axis=1) ** 2 - (totals.limits**2).sum(axis=1)) / 2
    weak = np.flatnonzero(concentration * (totals.patterns @ pairs) < _STRONG)
    sets, parts = totals.logs.shape
    result = Slice(np.zeros(sets), np.full(sets, np.inf), *np.zeros((3, sets, parts)))
    if weak.size:
        method = _tangent if is_coupled(totals) else _separable
        overwrite(result, weak, method(totals.take(weak), alpha, concentration[weak], expect))
    rough = ~(result.error < _SAMPLED_ERROR + 1e-4 * np.abs(result.log))
    for own in np.flatnonzero(rough & (totals.patterns.sum(axis=1) > 0)):
        found = sample_evidence(
            totals.take([own]), alpha, concentration[own], 1000 if expect else 8000
        )
        if not found[1] > result.error[own]:
            overwrite(result, own, found)
    return result


def _tangent(totals: Totals, alpha: np.ndarray, concentration: np.ndarray, expect: bool) -> Slice:
    """A weak, smooth coupling can join the factors as its tangent plane at the mean."""
    total, mean = concentration[:, None, None], find_peak(totals.imputed(), alpha, concentration)[0]
    for last in (False, True):
        steps = np.eye(len(alpha), len(alpha) + 1) * np.maximum(1e-4 * mean, 1e-7)[..., None]
        values = coupling(totals, mean[..., None] + steps, total)
        slopes = (values[:, :-1] - values[:, -1:]) / steps.sum(axis=2)
        touching = values[:, -1] - (slopes * mean).sum(axis=1)
        tilted = totals._replace(logs=totals.logs + slopes)
        mean = mean if last else tabulate(tilted, alpha, concentration, 40).mean
    result = _separable(tilted, alpha, concentration, expect)
    # What the plane misses, at the new mean and a standard deviation to either side.
    spread = np.minimum(result.variance**0.5, 0.9 * result.mean) * (slopes != 0)
    probes = result.mean[..., None] + spread[..., None] * [0, 1, -1]
    missed = coupling(totals, probes, total) - (slopes[..., None] * probes).sum(axis=1)
    missed -= touching[:, None]
    error = (
        2 * (missed**2).sum(axis=1)
        + 0.1 * np.abs(missed).sum(axis=1)
        + 0.003 * np.abs(values[:, -1])
    )
    return result._replace(log=result.log + touching + missed[:, 0], error=result.error + error)


def _separable(totals: Totals, alpha: np.ndarray, concentration: np.ndarray, expect: bool) -> Slice:
    efforts = _EFFORTS if totals.patterns is None else _EFFORTS[1:]
    result = _convolve(totals, alpha, concentration, *efforts[0], expect)
    for effort in efforts[1:]:
        if not (rough := np.flatnonzero(~(result.error < _WANTED_ERROR))).size:
            break
        better = _convolve(totals.take(rough), alpha, concentration[rough], *effort, expect)
        overwrite(result, rough, better)
    return result


def _convolve(
    totals: Totals,
    alpha: np.ndarray,
    concentration: np.ndarray,
    nodes: int,
    terms: int,
    expect: bool,
) -> Slice:
    factors = tabulate(totals, alpha, concentration, nodes)
    sd, spacing = np.sqrt(factors.variance.sum(axis=1)), 2 * np.pi / _PERIOD
    centred = (factors.a - factors.mean[..., None]) * (spacing / sd)[:, None, None]
    angles = centred.astype(np.float32)
    turn = np.empty(angles.shape, np.complex64)
    turn.real, turn.imag = np.cos(angles), -np.sin(angles)  # vecdot conjugates
    weighted = [factors.weights.astype(np.complex64)]
    if expect:
        log_a = np.log(factors.a) - np.log(factors.mean)[..., None]
        log_a[..., 0] = 0  # so far off that it needs double precision, and is added below
        weighted.append((factors.weights * log_a).astype(np.complex64))
    transforms = np.empty((len(weighted), terms, *factors.mean.shape), complex)
    transforms[:, 0], phase = [x.sum(axis=2) for x in weighted], turn.copy()
    for term in range(1, terms):
        transforms[:, term] = [np.vecdot(phase, x) for x in weighted]
        phase *= turn
    counted = np.arange(terms)[:, None]
    offset = (concentration - factors.mean.sum(axis=1)) * spacing / sd
    series = transforms[0].prod(axis=2) * _powers(np.exp(-1j * offset), terms)
    series[0] /= 2
    # The sum's density is smooth except at 0, and tapering the series keeps that kink local.
    taper, earlier = (np.exp(-9 * (counted / (end * terms)) ** 8) for end in (1, 0.8))
    density = np.maximum((series.real * taper).sum(axis=0), 1e-9)
    # The complex modulus, since the real parts of two tapers can agree by chance.
    unresolved = np.abs((series * (taper - earlier)).sum(axis=0)) / density
    log_theta = np.zeros_like(factors.mean)
    if expect:
        first = factors.weights[..., 0] * _powers(np.exp(1j * centred[..., 0]), terms)
        moments = transforms[1] + first * (factors.first_log - np.log(factors.mean))
        log_theta = ((series * taper)[..., None] * moments / transforms[0]).real.sum(axis=0)
        log_theta = log_theta / density[:, None] + np.log(factors.mean / concentration[:, None])
    log = factors.log_mass + np.log(density * spacing / np.pi / sd)
    rounding = 4e-16 * totals.items * np.abs(gammaln(concentration))
    error = unresolved + factors.error + _UNSEEN_ERROR + rounding
    shared = _shared(totals, alpha, concentration)
    return Slice(log + shared, error, factors.mean, factors.variance, log_theta)


def _powers(base: np.ndarray, count: int) -> np.ndarray:
    """From the 0th on, along a new first axis: far quicker than as many complex exponentials."""
    powers = np.ones((count, *base.shape), complex)
    for k in range(1, count):
        np.multiply(powers[k - 1], base, out=powers[k])
    return powers
