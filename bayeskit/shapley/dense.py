"""The dense algorithm: predict on the whole grid, and sweep it once for all coalitions.

Each player's axis is replaced by slots: the levels that the explained rows have, then "unknown".
Going through the components from last to first leaves v for every coalition and row in one tensor.
Its first axis is channels, which the same sweep carries along.
"""

import math

import numpy as np

from ..inference.blocks import blocks
from . import sparse
from .games import Result
from .job import Job

_MAX_TENSOR = 20_000_000


def plan(job: Job) -> tuple[float, bool]:
    """Roughly the nanoseconds that it would take, and whether all rows can share one sweep."""
    table, grid = job.table, job.predictions.grid
    channels = job.draws * (1 + job.restrict) + 1
    if grid * channels > 2 * _MAX_TENSOR or len(table.players) > 30:
        return math.inf, False
    widest = max(len(component.players) for component in job.components)
    costs = []
    for slots in ([len(np.unique(x)) for x in table.rows.T], [1] * len(table.players)):
        size = math.prod(
            max(count + 1, levels) for count, levels in zip(slots, table.sizes, strict=True)
        )
        pairs, earlier, later = 0, grid, 1
        for players, _ in reversed(job.components):
            earlier //= math.prod(table.sizes[k] for k in players)
            pairs += earlier * later * math.prod(table.sizes[k] + slots[k] for k in players)
            later *= math.prod(slots[k] + 1 for k in players)
        cost = channels * 12 * size + job.draws * 1.5 * pairs + 15_000 * 2**widest + 200_000
        costs.append(cost if size * channels <= 2 * _MAX_TENSOR else math.inf)
    shared, each = costs[0], costs[1] * len(table.rows)
    return min(shared, each) + 5 * len(table.rows) * len(job.game.known) * channels, shared <= each


def run(job: Job) -> Result:
    table, predictions, draws = job.table, job.predictions, job.draws
    order = [player for component in job.components for player in component.players]
    numbers = predictions.numbers(
        np.arange(predictions.grid, dtype=np.uint64),
        lambda at: (
            np.array(np.unravel_index(at, table.sizes), np.min_scalar_type(max(table.sizes))).T
        ),
    )
    numbers = numbers.reshape(table.sizes).transpose(order).ravel()
    grid = job.values()[numbers].T
    if predictions.broken:
        grid = np.vstack([grid, np.isin(numbers, list(predictions.broken))])
    joint = np.zeros([table.sizes[player] for player in order])
    joint[tuple(table.cells[:, order].T)] = table.weights / table.weights.sum()
    known, result = (
        job.game.known[:, order].T.astype(float),
        Result.empty(len(table.rows), job.game, draws),
    )
    for block in blocks(len(table.rows), 1, size=len(table.rows) if plan(job)[1] else 1):
        slots, places = zip(
            *(np.unique(x, return_inverse=True) for x in table.rows[block, order].T), strict=True
        )
        tensor = _sweep(job, grid, joint, list(slots))
        unknown = np.array(list(map(len, slots)))
        strides = np.append(np.cumprod(unknown[:0:-1] + 1)[::-1], 1)
        moves = (np.column_stack(places) - unknown) * strides
        for part in blocks(len(moves), known.shape[1] * len(tensor), size=1_000_000):
            found = tensor[:, (moves[part] @ known).astype(np.intp) + unknown @ strides]
            rows, values = (
                slice(block.start + part.start, block.start + part.stop),
                found[: len(grid)],
            )
            if job.restrict:
                values = np.divide(
                    found[len(grid) : -2], found[-2], out=values, where=found[-2] > 0
                )
            if values[draws:].any():
                return sparse.run(job)  # which finds the broken cell, and names it
            result.outputs[rows] = (values[:draws] @ job.game.shares).transpose(1, 2, 0)
            result.note(rows, found[-1])
        job.progress.update((block.stop - block.start) / len(table.rows))
    return result


def _sweep(job: Job, grid: np.ndarray, joint: np.ndarray, slots: list[np.ndarray]) -> np.ndarray:
    """Channels: v with backoff; if restricting, v and mass of defined paths; the mass lost."""
    width, ones = len(grid), np.ones((1, grid.shape[1]))
    tensor = np.vstack([grid, *([grid, ones] if job.restrict else []), 0 * ones])[..., None]
    # What the channels after the first `width` become at an undefined factor.
    dead_end = np.append(np.zeros(len(tensor) - width - 1), 1)[:, None, None]
    for component in reversed(job.components):
        count = len(component.players)
        own, slots = slots[-count:], slots[:-count]
        table = joint.reshape(-1, *joint.shape[-count:])
        joint = joint.sum(axis=tuple(range(-count, 0)))
        tensor = tensor.reshape(len(tensor), *table.shape, -1)
        context, margin = joint.reshape(-1, *[1] * count), table.sum(axis=0, keepdims=True)
        if component.confounded:
            factor = np.where(context > 0, table / np.where(context > 0, context, 1), margin)
            swept = _averaged(tensor, factor, own)
            undefined = np.broadcast_to(context == 0, swept.shape[1:-1]).copy()
        else:
            weights = _widened(table[None, ..., None], own)
            swept, undefined = _widened(tensor * table[..., None], own), weights[0, ..., 0] == 0
            swept /= np.where(weights > 0, weights, 1)
        # With the whole component known there is no factor, so nothing can be undefined.
        all_known = (slice(None), *[slice(-1)] * count)
        swept[:, *all_known] = tensor[:, :, *np.ix_(*own)]
        undefined[all_known] = False
        if undefined.any():
            if not component.confounded:
                backed_off = _averaged(tensor[:width], margin, own)
                np.copyto(swept[:width], backed_off, where=undefined[..., None])
            swept[width:, undefined] = dead_end
        tensor = swept.reshape(len(swept), len(table), -1)
    return tensor[:, 0]


def _widened(tensor: np.ndarray, slots: list[np.ndarray]) -> np.ndarray:
    for axis, levels in enumerate(slots, 2):
        tensor = np.concatenate([tensor.take(levels, axis), tensor.sum(axis, keepdims=True)], axis)
    return tensor


def _averaged(tensor: np.ndarray, factor: np.ndarray, slots: list[np.ndarray]) -> np.ndarray:
    """For each subset of a component's axes, the mean over that subset's margin of `factor`."""
    lead, later = tensor.shape[:2], tensor.shape[-1]
    swept = np.empty((*lead, *(len(levels) + 1 for levels in slots), later))

    def visit(values: np.ndarray, weights: np.ndarray, index: tuple[slice, ...]) -> None:
        """`values` is (..., known, unknown, rest), and `weights` (contexts, unknown, rest)."""
        known, unknown = values.shape[2:4]
        if len(index) == len(slots):
            means = values[..., 0] @ weights if later == 1 else weights.mT[:, None] @ values
            target = swept[:, :, *index]
            target[...] = means.reshape(target.shape)
            return
        levels, size = slots[len(index)], factor.shape[1 + len(index)]
        merged = values.reshape(*lead, known, unknown * size, -1)
        visit(merged, weights.reshape(len(weights), unknown * size, -1), (*index, slice(-1, None)))
        split = values.reshape(*lead, known, unknown, size, -1).swapaxes(3, 4)
        split = split if len(levels) == size else split[:, :, :, levels]
        weights = weights.reshape(len(weights), unknown, size, -1).sum(axis=2)
        visit(split.reshape(*lead, known * len(levels), unknown, -1), weights, (*index, slice(-1)))

    visit(tensor.reshape(*lead, 1, 1, -1), factor.reshape(len(factor), 1, -1), ())
    return swept
