"""Independence Metropolis: real Markov chains whose proposals are all evaluated in one batch.

A pilot batch of importance weights says how long the chain would stick, and so how many steps to
take between kept draws. Where that is too many, the proposal adapts. The finished chains are
checked again, on far more weights, and are never returned if they stuck.
"""

import math
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from .blocks import blocks
from .modes import LogDensity

_TARGET_AUTOCORRELATION_TIME = 1.5
_WORST_AUTOCORRELATION_TIME = 2.0
_EXPECTED_STAY = 3
_LONGEST_STAY = 11
_EASY_THINNING = 4
_MAX_THINNING = 40
_WARM_UP = 20
_BATCH = 2_000_000


class Target(NamedTuple):
    """A posterior in unconstrained coordinates, and a `Proposal` that guesses at its shape."""

    log_density: LogDensity
    proposal: Any


class _Pilot(NamedTuple):
    target: Target
    points: np.ndarray
    weights: np.ndarray
    thinning: float


def sample_chains(
    targets: Iterable[Target],
    chains: int,
    draws: int,
    rng: np.random.Generator,
    *,
    rounds: int = 12,
) -> tuple[int, np.ndarray] | None:
    """Which target was sampled and its (dimensions, chains, draws) points, or None on failure.

    `targets` are one posterior in different coordinates. Later ones are built only if needed.
    """
    pilots: list[_Pilot] = []
    for target in targets:
        pilots.append(_run_pilot(target, 1, rng))
        if pilots[-1].thinning <= _EASY_THINNING:
            break
    for effort in range(rounds):
        if effort:
            pilots = [_adapt(pilot, effort - 1, rng) for pilot in pilots]
        best = min(range(len(pilots)), key=lambda k: pilots[k].thinning)
        pilot = pilots[best]
        if pilot.thinning <= (_EASY_THINNING + effort if effort < rounds - 3 else _MAX_THINNING):
            points, pilots[best] = _run_chains(pilot, chains, draws, rng)
            if points is not None:
                return best, points
    return None


def sample_unadapted(
    target: Target, chains: int, draws: int, rng: np.random.Generator
) -> np.ndarray | None:
    """For any proposal with `draw` and `log_density`. Chains that stick are thinned further."""
    pilot = _judge(target, *_weigh(target, min(1000, max(300, chains * draws)), rng))
    thinning = pilot.thinning
    while thinning <= 3 * _MAX_THINNING:
        points = _run_chains(pilot._replace(thinning=thinning), chains, draws, rng)[0]
        if points is not None:
            return points
        thinning *= 2
    return None


def stirred(target: Target, points: np.ndarray, steps: int, rng: np.random.Generator) -> np.ndarray:
    """Each of `points` after `steps` steps of its own, which only bring it nearer the posterior."""
    with np.errstate(all="ignore"):
        held = target.log_density(points) - target.proposal.log_density(points)
    for _ in range(steps):
        proposed, log_weights = _weigh(target, len(held), rng)
        moves = log_weights + rng.standard_exponential(len(held)) > held
        points, held = np.where(moves, proposed, points), np.where(moves, log_weights, held)
    return points


def _weigh(target: Target, count: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    points = target.proposal.draw(count, rng)
    with np.errstate(all="ignore"):
        log_weights = target.log_density(points) - target.proposal.log_density(points)
    return points, np.where(np.isfinite(log_weights), log_weights, -np.inf)


def _run_pilot(target: Target, effort: int, rng: np.random.Generator) -> _Pilot:
    count = effort * (700 + 30 * target.proposal.centres.shape[1])
    return _judge(target, *_weigh(target, count, rng))


def _judge(target: Target, points: np.ndarray, log_weights: np.ndarray) -> _Pilot:
    """Find the thinning at which chains on such weights would be nearly independent."""
    if log_weights.max() == -np.inf:
        return _Pilot(target, points, np.ones(len(log_weights)), math.inf)
    weights = np.exp(np.maximum(log_weights - log_weights.max(), -300))
    ranked = np.sort(weights)
    count, running = len(ranked), np.cumsum(ranked)
    # A state of weight w refuses a proposal of weight v with chance max(0, 1 - v / w).
    stay = np.maximum(np.arange(1, count + 1) - running / ranked, 0) / count
    still = np.ones(count)
    for thinning in range(1, _MAX_THINNING + 1):
        still *= stay
        if ranked @ ((1 + still) / (1 - still)) / running[-1] <= _TARGET_AUTOCORRELATION_TIME:
            # The stickiest state must also be left in good time.
            needed = max(thinning, math.ceil(1 / (1 - stay[-1]) / _EXPECTED_STAY))
            return _Pilot(target, points, weights, needed)
    return _Pilot(target, points, weights, _MAX_THINNING + 1 / (1 - stay[-1]))


def _adapt(pilot: _Pilot, effort: int, rng: np.random.Generator) -> _Pilot:
    # Capping the largest weights keeps one lucky point from swallowing the fit.
    weights = np.minimum(pilot.weights, np.partition(pilot.weights, -8)[-8])
    proposal = pilot.target.proposal.grown(pilot.points, pilot.weights, rng)
    for _ in range(3):
        proposal = proposal.refitted(pilot.points, weights)
    return _run_pilot(pilot.target._replace(proposal=proposal), 3 + effort, rng)


def _run_chains(
    pilot: _Pilot, chains: int, draws: int, rng: np.random.Generator
) -> tuple[np.ndarray | None, _Pilot]:
    """The chains, or None and the worst batch of their proposals to learn from."""
    thinning, length = int(pilot.thinning), draws + _WARM_UP
    kept = np.empty((len(pilot.points), chains, length))
    moved = np.empty((chains, length), bool)
    state, state_weight = np.zeros((len(kept), chains)), np.full(chains, -np.inf)
    highest, worst_batch = -np.inf, (pilot.points, np.log(pilot.weights))
    for block in blocks(length, chains * thinning * len(kept), size=_BATCH):
        steps = (block.stop - block.start) * thinning
        points, log_weights = _weigh(pilot.target, chains * steps, rng)
        if log_weights.max() > highest and len(log_weights) > 100:
            highest, worst_batch = log_weights.max(), (points, log_weights)
        slack = log_weights + rng.standard_exponential(chains * steps)
        for chain in range(chains):
            own = slice(chain * steps, (chain + 1) * steps)
            at = _walk(state_weight[chain], log_weights[own], slack[own])[thinning - 1 :: thinning]
            kept[:, chain, block] = np.where(at < 0, state[:, chain, None], points[:, own][:, at])
            moved[chain, block] = np.diff(at, prepend=-1) > 0
            if at[-1] >= 0:
                state[:, chain], state_weight[chain] = (
                    points[:, own][:, at[-1]],
                    log_weights[own][at[-1]],
                )
    if _mixed_well(moved):
        return kept[:, :, _WARM_UP:], pilot
    return None, _judge(pilot.target, *worst_batch)


def _walk(current: float, log_weights: np.ndarray, slack: np.ndarray) -> np.ndarray:
    """The proposal that the chain holds after each step; -1 until it first accepts."""
    held, current = [-1] * len(slack), float(current)
    for step, (weight, bar) in enumerate(zip(log_weights.tolist(), slack.tolist(), strict=True)):
        if bar > current:
            held[step], current = step, weight
    return np.maximum.accumulate(held)


def _mixed_well(moved: np.ndarray) -> bool:
    """Accepted states are fresh draws, so only repeats cost effective sample size."""
    if not moved[:, 0].all():
        return False
    stays = np.diff(np.flatnonzero(moved), append=moved.size)
    # Longer runs meet rarer points, where a longer stay is still a small part of the whole.
    longest = _LONGEST_STAY * max(1, math.sqrt(moved.size / 4000))
    return bool(
        stays @ stays <= _WORST_AUTOCORRELATION_TIME * moved.size and stays.max() <= longest
    )
