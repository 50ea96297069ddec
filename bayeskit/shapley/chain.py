"""Completions of rows for one coalition: weighted partial rows, pushed through the components."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from ..inputs.tables import representatives
from .games import Component
from .job import Job


class Completions(NamedTuple):
    """`row` is the row completed, and `origins` the table's cell that each component drew from."""

    row: np.ndarray
    key: np.ndarray
    weight: np.ndarray
    lost: np.ndarray
    origins: list[np.ndarray]

    def take(self, positions: np.ndarray) -> "Completions":
        row, key, weight, lost = (x[positions] for x in self[:4])
        return Completions(row, key, weight, lost, [x[positions] for x in self.origins])


class Chain:
    def __init__(self, job: Job, components: list[Component]) -> None:
        self.job, self.components = job, components
        self._row_keys, self._cell_keys = map(
            job.predictions.keys_of, (job.table.rows, job.table.cells)
        )

    def complete(self, rows: np.ndarray, known: np.ndarray) -> tuple[np.ndarray, ...]:
        """The completions' rows, cell numbers and weights, and each of `rows`' undefined mass."""
        done, mass = self._push(rows, known, back_off=not self.job.restrict)
        found = [self._numbered(done, known)]
        if self.job.restrict:
            kept = np.bincount(done.row, done.weight, len(self.job.table.rows))
            found[0][2] = done.weight / kept[done.row]
            if (dead := rows[kept[rows] == 0]).size:
                found.append(self._numbered(self._push(dead, known, back_off=True)[0], known))
        return (*map(np.concatenate, zip(*found, strict=True)), mass[rows])

    def _push(
        self, rows: np.ndarray, known: np.ndarray, *, back_off: bool
    ) -> tuple[Completions, np.ndarray]:
        size, mass = len(rows), np.zeros(len(self.job.table.rows))
        earlier: list[int] = []
        states = Completions(
            rows, np.zeros(size, np.uint64), np.ones(size), np.zeros(size, bool), []
        )
        for players, confounded in self.components:
            fixed, drawn = ([k for k in players if known[k] == flag] for flag in (True, False))
            before = states.key
            states = states._replace(key=before + self._row_keys[fixed].sum(axis=0)[states.row])
            if drawn and len(states.row):
                context = (earlier, before) if confounded else (earlier + fixed, states.key)
                states = self._draw(states, drawn, *context, mass, back_off)
            else:
                states.origins.append(np.zeros(len(states.row), np.intp))
            earlier = earlier + players
        return states, mass

    def _draw(
        self,
        states: Completions,
        drawn: list[int],
        context: list[int],
        wanted: np.ndarray,
        mass: np.ndarray,
        back_off: bool,
    ) -> Completions:
        """Every way to draw, given `context`, whose key each state has in `wanted`."""
        keys, weights = self._cell_keys[drawn].sum(axis=0), self.job.table.weights
        start = count = np.zeros(len(wanted), np.intp)
        cells, chances = np.empty(0, np.intp), np.empty(0)
        if context:
            given = self._cell_keys[context].sum(axis=0)
            cells, chances = _collapsed(given + keys, weights)
            order = np.argsort(given[cells])
            cells, chances = cells[order], chances[order]
            start, stop = (
                np.searchsorted(given[cells], wanted, side) for side in ("left", "right")
            )
            group, count = pd.factorize(given[cells])[0], stop - start
            chances /= np.bincount(group, chances)[group]
            newly = (count == 0) & ~states.lost
            mass += np.bincount(states.row[newly], states.weight[newly], len(mass))
            states = states._replace(lost=states.lost | newly)
        if (back_off or not context) and (count == 0).any():
            more, margin = _collapsed(keys, weights)
            start, count = np.where(count, start, len(cells)), np.where(count, count, len(more))
            cells, chances = np.append(cells, more), np.append(chances, margin / margin.sum())
        parent = np.repeat(np.arange(len(count)), count)
        picked = np.arange(len(parent)) + (start - np.cumsum(count) + count)[parent]
        row, key, weight, lost, origins = states.take(parent)
        key += keys[cells][picked]
        return Completions(row, key, weight * chances[picked], lost, [*origins, cells[picked]])

    def _numbered(self, done: Completions, known: np.ndarray) -> list[np.ndarray]:
        table = self.job.table

        def codes_at(positions: np.ndarray) -> np.ndarray:
            codes = table.rows[done.row[positions]]
            for (players, _), origins in zip(self.components, done.origins, strict=True):
                drawn = [player for player in players if not known[player]]
                codes[:, drawn] = table.cells[origins[positions]][:, drawn]
            return codes

        return [done.row, self.job.predictions.numbers(done.key, codes_at), done.weight]


def _collapsed(keys: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """One cell for each distinct key, and the key's total weight."""
    places = pd.factorize(keys)[0]
    return representatives(places), np.bincount(places, weights)
