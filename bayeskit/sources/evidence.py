"""Marginal likelihoods of many sets of items, with a fixed or an unknown concentration."""

from typing import Any, NamedTuple

import numpy as np

from ..inference.blocks import blocks, progress_bar
from ..inference.cautions import ConvergenceWarning, warn
from ..inference.parallel import in_threads, spread
from ..inference.priors import Gamma
from ..inputs.tables import sums_by
from .convolution import Slice, integrate_theta, rough_log_evidence
from .likelihood import Totals

_DEPTH = 9.0
# The range of log concentration. Below it the integrand is a power, which is summed in one go.
_LOWEST, _HIGHEST = -40.0, 27.0


class Evidence(NamedTuple):
    """Each set's log marginal likelihood and its error, and the nodes that they were summed over.

    Node k belongs to set `owner[k]`, covers `step[k]` of log concentration around `place[k]`, and
    holds the posterior probability `share[k]`.
    """

    log: np.ndarray
    error: np.ndarray
    owner: np.ndarray
    place: np.ndarray
    step: np.ndarray
    share: np.ndarray
    slices: Slice

    def per_set(self, values: np.ndarray) -> np.ndarray:
        """Posterior means, as (sets, columns), of `values` given as (nodes, columns)."""
        return sums_by(self.owner, self.share[:, None] * values)


def weigh(
    totals: Totals, alpha: np.ndarray, concentration: float | Gamma, *, expect: bool = False
) -> Evidence:
    sets = len(totals.items)
    # Such a part is 0 in all that can be computed, as it is at any smaller alpha.
    alpha = np.maximum(alpha, 1e-100)
    if not isinstance(concentration, Gamma):
        found = _in_blocks(totals, alpha, np.arange(sets), np.full(sets, concentration), expect)
        place = np.full(sets, np.log(concentration))
        return Evidence(
            found.log, found.error, np.arange(sets), place, 0 * place, np.ones(sets), found
        )
    centre, step = _locate(totals.imputed(), alpha, concentration)
    rough = np.arange(sets)
    kept: list[list[np.ndarray]] = []
    for _ in range(5):
        kept = [[x[~np.isin(nodes[0], rough)] for x in nodes] for nodes in kept]
        kept += _march(totals, alpha, concentration, rough, centre, step, expect)
        evidence, roughness = _summed(kept, step.copy())
        if not (
            rough := np.flatnonzero((roughness > 0.05) & (evidence.error < roughness + 0.5))
        ).size:
            break
        step[rough] /= 2
    return evidence


def log_bayes_factors(
    totals: Totals, alpha: np.ndarray, concentration: float | Gamma, pairs: np.ndarray
) -> np.ndarray:
    """For each row of `pairs`, the log Bayes factor that its two sets share a source.

    The result's second row holds the errors.
    """
    sets = len(totals.items)
    unions = np.vstack([np.column_stack([np.arange(sets), np.full(sets, -1)]), pairs])
    found = np.empty((2, len(unions)))
    parts = list(blocks(len(unions), len(alpha), size=5000))
    tasks = ((totals.joined(*unions[part].T), alpha, concentration) for part in parts)
    with progress_bar("Comparing", len(unions)) as bar:
        for part, result in zip(parts, spread(_log_and_error, tasks), strict=True):
            found[:, part] = result
            bar.update(part.stop - part.start)
    logs, errors = found = found[:, sets:] + found[:, pairs].sum(axis=2) * [[-1], [1]]
    if unreliable := np.count_nonzero(~(errors < 0.5 + 0.02 * np.abs(logs))):
        warn(
            f"{unreliable:,} of these Bayes factors have a large numerical error: see `error`. "
            "This happens when items lack many parts whose detection limits are far coarser than "
            "the measurements are precise. Add such parts together, or leave them out.",
            ConvergenceWarning,
        )
    return found


def _log_and_error(*arguments: Any) -> tuple[np.ndarray, np.ndarray]:
    return weigh(*arguments)[:2]


def _in_blocks(
    totals: Totals, alpha: np.ndarray, owner: np.ndarray, concentration: np.ndarray, expect: bool
) -> Slice:
    slices = in_threads(
        lambda x: integrate_theta(totals.take(owner[x]), alpha, concentration[x], expect=expect),
        blocks(len(owner), len(alpha), size=2500),
    )
    return Slice(*map(np.concatenate, zip(*slices, strict=True)))


def _log_prior(prior: Gamma, place: np.ndarray) -> np.ndarray:
    return prior.log_density(np.exp(place)) + place


def _locate(totals: Totals, alpha: np.ndarray, prior: Gamma) -> tuple[np.ndarray, np.ndarray]:
    """The mode of log concentration and a step to suit, by fitting a gamma's shape repeatedly."""
    sets = len(totals.items)
    # The gap between geometric and arithmetic means says roughly how much the items vary.
    scatter = -np.log(np.minimum(np.exp(totals.logs / totals.items[:, None]).sum(axis=1), 1))
    shape = prior.shape + (totals.items - 1) * (len(alpha) - 1) / 2
    place = np.log(shape / (prior.rate + totals.items * np.minimum(scatter, 50)))
    thrice, shifts = totals.take(np.repeat(np.arange(sets), 3)), np.array([-0.1, 0, 0.1])
    for _ in range(30):
        at = np.clip(place, _LOWEST / 2, _HIGHEST - 3)[:, None] + shifts
        values = rough_log_evidence(thrice, alpha, np.exp(at).ravel()).reshape(sets, 3)
        down, middle, up = (values + _log_prior(prior, at)).T
        slope, bend = (up - down) / 0.2, np.maximum((2 * middle - up - down) / 0.01, 1e-3)
        move = np.clip(np.log(np.maximum(1 + slope / bend, 0.1)), -2, 2)
        place, shape = at[:, 1] + move, np.maximum(bend + slope, bend / 2)
        if (move**2 * np.maximum(shape, 1)).max() < 0.1:
            break
    return place, np.minimum(shape**-0.5, 0.55)


def _march(
    totals: Totals,
    alpha: np.ndarray,
    prior: Gamma,
    sets: np.ndarray,
    centre: np.ndarray,
    step: np.ndarray,
    expect: bool,
) -> list[list[np.ndarray]]:
    """Trapezoid nodes out from the centre until the integrand is negligible, in batches."""
    owner, rank = np.repeat(sets, 11), np.tile(np.arange(-6, 5), len(sets))
    ends, top, batches = np.array([-6, 4]), np.full(len(centre), -np.inf), []
    # As the concentration goes to 0, the integrand is this power of it.
    power = (prior.shape + (totals.seen.sum(axis=1) - totals.items)) * step
    while owner.size:
        place = centre[owner] + rank * step[owner]
        found = _in_blocks(totals, alpha, owner, np.exp(place), expect)
        logs = found.log + _log_prior(prior, place) + np.log(step[owner])
        highest, lowest = rank == ends[1], rank == ends[0]
        with_rest = logs - np.log(-np.expm1(-power[owner]))
        logs = np.where(lowest & (place < _LOWEST), with_rest, logs)
        np.maximum.at(top, owner, logs)
        batches.append([owner, rank, place, logs, *found])
        down = owner[lowest & (with_rest > top[owner] - _DEPTH) & (place >= _LOWEST)]
        up = owner[highest & (logs > top[owner] - _DEPTH) & (place < _HIGHEST) & (found.error < 1)]
        more = np.arange(1, 2 + len(batches))
        owner = np.repeat(np.append(down, up), len(more))
        rank = np.append(np.tile(ends[0] - more, len(down)), np.tile(ends[1] + more, len(up)))
        ends += [-len(more), len(more)]
    return batches


def _summed(batches: list[list[np.ndarray]], step: np.ndarray) -> tuple[Evidence, np.ndarray]:
    """Also each set's error at twice the step, which at least squares as the step halves."""
    owner, rank, place, logs, *rest = map(np.concatenate, zip(*batches, strict=True))
    found, top = Slice(*rest), np.full(len(step), -np.inf)
    np.maximum.at(top, owner, logs)
    weights = np.exp(logs - top[owner])
    mass = np.bincount(owner, weights)
    share = weights / mass[owner]
    signs = (1 - 2 * (rank % 2)) * np.clip((place - _LOWEST) / 10, 0, 1)
    roughness = np.abs(np.bincount(owner, share * signs))
    error = np.bincount(owner, share * (found.error + (place >= _HIGHEST))) + roughness**2 + 2e-4
    return Evidence(top + np.log(mass), error, owner, place, step[owner], share, found), roughness
