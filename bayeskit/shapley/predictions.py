"""The user's predict function, called in large batches and never twice for one cell."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from ..inference.blocks import blocks
from ..inference.parallel import spread, workers
from ..inference.tree import SAMPLE_DIMS
from ..inputs.columns import show
from ..inputs.tables import representatives
from .games import too_large
from .table import Table

MAX_CELLS = 60_000_000
MAX_PREDICTIONS = 250_000_000
_LISTED_GRID = 2**26
_BATCH_ROWS, _BATCH_VALUES = 200_000, 8_000_000


class Predictions:
    """Gives each cell a number, by its key, and keeps the prediction under that number.

    A key is the sum of `keys[player][level]`: the cell's place in the grid where that fits in 64
    bits, and otherwise a random hash. `coords` has the chains and draws, if there are any.
    """

    def __init__(self, predict: Callable[[pd.DataFrame], Any], table: Table) -> None:
        self._predict, self._table, self.grid = predict, table, math.prod(table.sizes)
        rng = np.random.default_rng(0)
        self.keys = [
            np.arange(size, dtype=np.uint64) * np.uint64(math.prod(table.sizes[place + 1 :]))
            if self.grid < 2**63
            else rng.integers(2**64, size=size, dtype=np.uint64)
            for place, size in enumerate(table.sizes)
        ]
        self._listed = np.zeros(self.grid, np.int32) if self.grid <= _LISTED_GRID else None
        self._hashed: list[pd.Index] = []
        self._waiting: list[np.ndarray] = []
        self._values, self._count, self._done = np.empty((0, 1)), 0, 0
        self.coords: dict[str, Any] = {}
        self.broken: dict[int, np.ndarray] = {}
        self.numbers_of(table.rows[:1000])
        self.draws = self.values().shape[1]

    def keys_of(self, codes: np.ndarray) -> np.ndarray:
        """Each player's term of the key, as (players, cells)."""
        return np.array([keys[column] for keys, column in zip(self.keys, codes.T, strict=True)])

    def numbers_of(self, codes: np.ndarray) -> np.ndarray:
        return self.numbers(self.keys_of(codes).sum(axis=0), codes.__getitem__)

    def numbers(self, keys: np.ndarray, codes_at: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
        """`codes_at` gives the cells at some positions of `keys`. Only new cells are asked for."""
        found = self._look_up(keys)
        if not (new := np.flatnonzero(found < 0)).size:
            return found
        places, fresh = pd.factorize(keys[new])
        found[new] = self._count + places
        if self._listed is not None:
            self._listed[fresh] = np.arange(len(fresh)) + self._count + 1
        else:
            self._hashed.append(pd.Index(fresh))
            # Merging runs of like size keeps both their number and the rehashing small.
            while len(self._hashed) > 1 and len(self._hashed[-2]) < 4 * len(self._hashed[-1]):
                self._hashed[-2:] = [self._hashed[-2].append(self._hashed[-1])]
        self._count += len(fresh)
        check_cells(self._count, self._values.shape[1])
        self._waiting.append(codes_at(new[representatives(places)]))
        return found

    def _look_up(self, keys: np.ndarray) -> np.ndarray:
        if self._listed is not None:
            return self._listed[keys.view(np.int64)] - 1
        found, start = np.full(len(keys), -1, np.int32), 0
        for run in self._hashed:
            places = run.get_indexer(keys)
            found, start = np.where(places < 0, found, start + places), start + len(run)
        return found

    def values(self) -> np.ndarray:
        """(cells, draws), for all the cells numbered so far. Those in `broken` hold 0."""
        if self._waiting:
            codes, self._waiting = np.concatenate(self._waiting), []
            width = max(self._values.shape[1], _BATCH_VALUES // _BATCH_ROWS)
            size = min(_BATCH_VALUES, max(math.ceil(len(codes) / workers()), 1000) * width)
            batches = [codes[block] for block in blocks(len(codes), width, size=size)]
            tasks = ((self._predict, self._table.decoded(batch)) for batch in batches)
            for batch, (values, coords) in zip(batches, spread(_predicted, tasks), strict=True):
                self.coords = coords
                self._keep(batch, values)
        return self._values[: self._count]

    def _keep(self, codes: np.ndarray, values: np.ndarray) -> None:
        if len(self._values) < self._count:
            # Pages are only taken up once written to, so room to spare costs nothing.
            room = min(4 * self._count, self.grid, MAX_PREDICTIONS // values.shape[1])
            grown = np.empty((max(room, self._count), values.shape[1]))
            grown[: self._done], self._values = self._values[: self._done], grown
        self._values[self._done : self._done + len(values)] = values
        for position in np.flatnonzero(~np.isfinite(values).all(axis=1)).tolist():
            self.broken[self._done + position] = codes[position]
            self._values[self._done + position] = 0
        self._done += len(values)

    def refuse_broken(self, numbers: np.ndarray) -> None:
        """`numbers` are cells that have some weight."""
        if self.broken and (used := np.intersect1d(numbers, list(self.broken))).size:
            cell = self._table.decoded(self.broken[used[0]][None]).to_dict("records")[0]
            raise ValueError(f"predict gave NaN or infinity for {cell}, which the values need.")


def _predicted(
    predict: Callable[[pd.DataFrame], Any], cells: pd.DataFrame
) -> tuple[np.ndarray, dict[str, Any]]:
    """(cells, draws), and the coordinates of any draws."""
    count, coords = len(cells), {}
    result = predict(cells)
    # Grouping or sorting inside predict reorders the rows, which their labels then show.
    index = (
        result.indexes.get("row")
        if isinstance(result, xr.DataArray)
        else getattr(result, "index", None)
    )
    if isinstance(index, pd.Index) and index.nlevels > 1:
        index = index.get_level_values(-1)
    if (
        isinstance(index, pd.Index)
        and index.dtype.kind == "i"
        and index.sort_values().equals(pd.RangeIndex(count))
    ):
        order = index.argsort()
        result = result.isel(row=order) if isinstance(result, xr.DataArray) else result.iloc[order]
    if isinstance(result, xr.DataArray) and set(SAMPLE_DIMS) <= set(result.dims):
        coords = {dim: result[dim].values for dim in SAMPLE_DIMS}
        result = result.transpose(..., *SAMPLE_DIMS)
    values, shape = np.asarray(result), (count, *map(len, coords.values()))
    if values.shape not in (shape, (count, 1)):
        raise ValueError(
            f"For {count:,} rows, predict returned shape {values.shape}. It must give one "
            "number a row, such as predict_proba(rows)[:, 1], or a DataArray of draws."
        )
    if values.dtype == object and all(map(pd.api.types.is_number, values.flat)):
        values = values.astype(float)
    if values.dtype.kind not in "fiub":
        raise TypeError(f"predict must return numbers, not such as {show(values.flat[0])}.")
    return values.reshape(count, -1), coords


def check_cells(cells: float, draws: int) -> None:
    if cells > MAX_CELLS or cells * draws > MAX_PREDICTIONS:
        raise too_large(
            f"This needs predictions for {cells:,.0f} cells, with {draws:,} draw(s). The limits "
            f"are {MAX_CELLS:,} cells and {MAX_PREDICTIONS:,} numbers."
            + " Thin the draws, as with idata.sel(draw=slice(None, None, 10))."
            * (draws > 1)
        )
