"""The sparse algorithm: only the cells that have weight, never the grid.

Values are linear in the predictions. With many draws, each output's weight on each cell is
therefore found once, and one matrix product serves all the draws.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np

from ..inference.blocks import blocks
from .chain import Chain
from .games import Component, Result
from .job import Job

_BUFFER = 2_000_000
_MAX_COMPLETIONS = 30_000_000
# Nanoseconds for a completion, and for a table's cell and a call in each coalition's set-up.
_COMPLETION, _CELL, _CALL = 25, 15, 60_000


def plan(job: Job) -> tuple[float, float]:
    """Roughly the nanoseconds that it would take, and at most how many cells it would predict."""
    table, sizes = job.table, _completions(job)
    rows, cells = len(table.rows), len(table.cells)
    counts, cost = np.full(len(sizes), rows), 0.0
    if _by_agreement(job):
        width = min(job.draws, len(table.players) + 2) + 1
        cost = rows * (cells * len(table.players) + width * (8 * cells + job.game.known.size))
        # Only rows that the table lacks meet undefined coalitions. A few show how often.
        own, known = (job.predictions.keys_of(x).sum(axis=0) for x in (table.rows, table.cells))
        new, counts = np.flatnonzero(~np.isin(own, known)), 0 * counts
        probes = new[:: 1 + len(new) // min(2 + 10**6 // len(sizes), 20)]
        for probe in probes[:, None]:
            undefined = np.hstack([totals[0] == 0 for *_, totals in _agreement(job, probe)])
            counts = counts + undefined * len(new) / len(probes)
    if sizes[counts > 0].max(initial=0) > _MAX_COMPLETIONS:
        return np.inf, np.inf
    completions = counts @ sizes
    setting_up = np.count_nonzero(counts) * len(job.components) * (_CALL + _CELL * cells)
    cost += setting_up + completions * _COMPLETION * (1 + len(table.players) / 4 * (job.draws > 1))
    return cost, min(completions + cells + rows, job.predictions.grid)


def _by_agreement(job: Job) -> bool:
    return job.is_conditional and max(map(len, job.game.stages)) > 1


def _completions(job: Job) -> np.ndarray:
    """For each coalition, at most how many completions a row has."""
    table, total = job.table, np.ones(len(job.game.known))
    for players, _ in job.components:
        logs = np.log(np.array(table.sizes)[players])
        total *= np.exp(np.minimum(~job.game.known[:, players] @ logs, np.log(len(table.cells))))
    total[0] = len(table.cells)
    return total


def run(job: Job) -> Result:
    table, game = job.table, job.game
    result, sizes = Result.empty(len(table.rows), game, job.draws), _completions(job)
    agreement = _by_agreement(job)
    # Where a conditional is undefined, either rule leaves the marginal value.
    chain = Chain(
        job, [Component(job.components[0].players, True)] if agreement else job.components
    )
    width = int(sizes.max() if job.draws == 1 else sizes.sum() / 2)
    for block in blocks(len(table.rows), max(width, len(sizes) // 8), size=_BUFFER):
        rows, buffer, held = np.arange(block.start, block.stop), [], 0
        needed = (
            _conditional(job, rows, result) if agreement else np.ones((len(rows), len(sizes)), bool)
        )
        coalitions = np.flatnonzero(needed.any(axis=0)).tolist()
        for coalition in coalitions:
            own = rows[needed[:, coalition]]
            row, number, weight, mass = chain.complete(own, game.known[coalition])
            result.note(own, mass[:, None], coalition)
            buffer.append((row - block.start, number, weight, coalition))
            held += len(row)
            if held > 2 * _BUFFER or coalition == coalitions[-1]:
                result.outputs[block] += _applied(job, buffer, len(rows))
                buffer, held = [], 0
            job.progress.update(len(rows) / len(table.rows) / len(coalitions))
    return result


def _applied(job: Job, buffer: list[Any], rows: int) -> np.ndarray:
    row, number, weight, coalition = zip(*buffer, strict=True)
    values, shares, numbers = job.values(), job.game.shares[list(coalition)], np.concatenate(number)
    job.predictions.refuse_broken(numbers)
    if job.draws == 1:
        found = [
            np.bincount(r, w * values[n, 0], rows)
            for r, n, w in zip(row, number, weight, strict=True)
        ]
        return (np.array(found).T @ shares)[..., None]
    from scipy.sparse import csc_array

    used, places = np.unique(numbers, return_inverse=True)
    starts = np.cumsum([0, *map(len, row)])
    by_coalition = csc_array(
        (np.concatenate(weight), np.concatenate(row) + rows * places, starts),
        (len(used) * rows, len(row)),
    )
    weights = (by_coalition @ shares).reshape(len(used), -1)
    outputs = np.zeros((weights.shape[1], job.draws))
    for part in blocks(len(used), job.draws, size=_BUFFER):
        outputs += weights[part].T @ values[used[part]]
    return outputs.reshape(rows, -1, job.draws)


def _agreement(job: Job, rows: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
    """For each stage: each cell's bin and weight for each row, and each coalition's total weight.

    A bin is the row and the set of the stage's players on which the cell agrees with it.
    """
    table = job.table
    weights = np.tile(table.weights, (len(rows), 1))
    for stage in job.game.stages:
        bins = np.arange(len(rows))[:, None] << len(stage)
        for bit, player in enumerate(stage):
            bins = bins + ((table.rows[rows, player, None] == table.cells[:, player]) << bit)
        yield bins, weights, _superset_sums(bins, weights, len(stage))
        weights = weights * ((bins + 1) % 2 ** len(stage) == 0)


def _superset_sums(bins: np.ndarray, weights: np.ndarray, bits: int) -> np.ndarray:
    sums = np.bincount(bins.ravel(), weights.ravel(), len(bins) << bits)
    for bit in range(bits):
        halves = sums.reshape(-1, 2, 2**bit)
        halves[:, 0] += halves[:, 1]
    return sums.reshape(len(bins), -1)


def _conditional(job: Job, rows: np.ndarray, result: Result) -> np.ndarray:
    """Add the defined coalitions' part to the result. Returns which are left, by row."""
    table, game = job.table, job.game
    numbers = job.predictions.numbers_of(table.cells)
    values, undefined = job.values()[numbers], np.empty((len(rows), len(game.known)), bool)
    job.predictions.refuse_broken(numbers)
    width = max(len(numbers), len(game.known)) * (1 if job.draws == 1 else game.shares.shape[1])
    for block in blocks(len(rows), width, size=_BUFFER // 4 if job.draws == 1 else _BUFFER):
        start = 0
        for bins, weights, totals in _agreement(job, rows[block]):
            own, bits = slice(start, start + totals.shape[1]), totals.shape[1].bit_length() - 1
            inverse = np.divide(1, totals, out=np.zeros_like(totals), where=totals > 0)
            if job.draws == 1:
                means = _superset_sums(bins, weights * values[:, 0], bits) * inverse
                result.outputs[rows[block], :, 0] += means @ game.shares[own]
            else:
                # The same sums, transposed: each cell collects from the coalitions that it is in.
                collected = inverse[..., None] * game.shares[own]
                for bit in range(bits):
                    halves = collected.reshape(-1, 2, 2**bit * collected.shape[2])
                    halves[:, 1] += halves[:, 0]
                by_cell = collected.reshape(-1, collected.shape[2])[bins.T] * weights.T[..., None]
                result.outputs[rows[block]] += np.tensordot(by_cell, values, (0, 0))
            undefined[block, own], start = totals == 0, own.stop
    result.note(rows, undefined[:, :-1])
    return undefined
