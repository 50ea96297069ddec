"""The rows to explain and the joint table, coded with one integer for each player.

A player is a feature or a group. A group's levels are the combinations of its features that occur.
"""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..inputs.columns import first_row, line_up, numbers, show
from ..inputs.tables import (
    as_frame,
    as_rows,
    distinct,
    find_column,
    find_columns,
    listing,
    plain_text,
)
from ..inputs.variables import blanks, is_text, level_name, without_empty_rows


class Table(NamedTuple):
    """`rows` and `cells` are distinct, as (count, players); `repeats` gives each given row's place.

    `levels` has for each player a table of its levels, in the user's own labels and dtypes.
    """

    players: list[Any]
    levels: list[pd.DataFrame]
    features: list[Any]
    labels: pd.Index
    rows: np.ndarray
    repeats: np.ndarray
    cells: np.ndarray
    weights: np.ndarray

    @property
    def sizes(self) -> list[int]:
        return [len(levels) for levels in self.levels]

    def decoded(self, codes: np.ndarray) -> pd.DataFrame:
        columns = {
            name: column.take(codes[:, place]).reset_index(drop=True)
            for place, levels in enumerate(self.levels)
            for name, column in levels.items()
        }
        return pd.DataFrame({name: columns[name] for name in self.features}, copy=False)


def read_frames(
    rows: Any, background: Any, weights: Any
) -> tuple[pd.DataFrame, pd.DataFrame, np.ndarray]:
    rows, given = without_empty_rows(as_rows("rows", rows)), as_frame("background", background)
    if isinstance(weights, str):
        name = find_column(given, weights)
        given, rows = without_empty_rows(given), rows.drop(columns=name, errors="ignore")
        weights, given = given[name], given.drop(columns=name)
    positions = pd.Series(range(len(given)), given.index)
    column = line_up({"background": positions, "weights": 1 if weights is None else weights})[
        "weights"
    ]
    background = without_empty_rows(given) if weights is None else given
    mass = numbers(column).astype(float)[: len(background)]
    if (mass < 0).any():
        raise ValueError(f"{first_row(mass < 0, background.index)[1]} has a negative weight.")
    if not (rows.size and mass.any() and np.isfinite(mass.sum())):
        raise ValueError("There must be a row to explain, and a background row with some weight.")
    return rows, background, mass


def encode(
    rows: pd.DataFrame,
    background: pd.DataFrame,
    weights: np.ndarray,
    groups: Mapping[Any, list[Any]],
    *,
    continuous: bool,
) -> Table:
    """`groups` gives each player's columns of the background."""
    wanted = [name for members in groups.values() for name in members]
    matched = dict(zip(wanted, find_columns(rows, wanted, table="rows"), strict=True))
    codes, levels = np.empty((len(rows) + len(background), len(groups)), np.int32), []
    for place, members in enumerate(groups.values()):
        coded = [
            _code(rows[matched[name]], background[name], weights, continuous) for name in members
        ]
        combinations, codes[:, place] = _distinct_rows(np.column_stack([x for x, _ in coded]))
        columns = zip(members, coded, combinations.T, strict=True)
        own = {
            name: pd.Series(values.take(x), dtype=values.dtype) for name, (_, values), x in columns
        }
        levels.append(pd.DataFrame(own))
    cells, which = _distinct_rows(codes[len(rows) :][weights > 0])
    return Table(
        list(groups),
        levels,
        [name for name in background if name in matched],
        rows.index,
        *_distinct_rows(codes[: len(rows)]),
        cells,
        np.bincount(which, weights[weights > 0]),
    )


def _distinct_rows(codes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    positions, places = distinct(codes.T)
    return codes[positions], places


def _code(
    explained: pd.Series, column: pd.Series, weights: np.ndarray, continuous: bool
) -> tuple[np.ndarray, Any]:
    """Codes for the explained rows and then the background, and the values that they stand for."""
    for name, series in (("rows", explained), ("background", column)):
        if (gaps := blanks(series, words_too=False)).any():
            raise ValueError(
                f"{first_row(gaps, series.index)[1]} of {name} has a missing value (NaN) in "
                f"{show(series.name)}. Drop the row, or make missing a level of its own."
            )
    if continuous and column.dtype.kind in "iuf":
        given = explained if explained.dtype == column.dtype else pd.Series(numbers(explained))
        with np.errstate(all="ignore"), suppress(TypeError):
            if column.dtype.kind == "f" or (given.astype(column.dtype) == given).all():
                given = given.astype(column.dtype)
        codes, values = pd.factorize(pd.concat([given, column], ignore_index=True))
        return codes, values.array
    if isinstance(column.dtype, pd.CategoricalDtype):
        codes, labels = column.cat.codes.to_numpy(), column.cat.categories
        values = pd.Categorical(labels, dtype=column.dtype)
    else:
        codes, labels = pd.factorize(column)
        values = labels.array
        _refuse_unclear(column, labels, max(len(column), weights.sum()), continuous)
    found = labels.get_indexer(explained)
    if (found < 0).any():
        loose = {plain_text(level_name(label)): code for code, label in enumerate(labels)}
        words = explained[found < 0].astype(object).map(lambda x: plain_text(level_name(x)))
        found[found < 0] = [
            loose.get(word, -1) if len(loose) == len(labels) else -1 for word in words
        ]
    if (found < 0).any():
        position, row = first_row(found < 0, explained.index)
        raise ValueError(
            f"{row} has {show(explained.iloc[position])} in {show(column.name)}, but the "
            f"background's levels are {listing(labels)}. To declare a level that never occurs, "
            "make the background's column categorical."
        )
    return np.append(found, codes), values


def _refuse_unclear(column: pd.Series, labels: pd.Index, rows: float, continuous: bool) -> None:
    name = column.name
    if is_text(column):
        words = pd.Index([plain_text(label) for label in labels])
        if words.has_duplicates:
            raise ValueError(
                f"Column {show(name)} has levels that differ only in case or spaces: "
                f"{listing(labels[words.duplicated(keep=False)])}. Spell them alike, or keep them "
                "apart with astype('category')."
            )
    values = pd.to_numeric(pd.Series(labels), errors="coerce").to_numpy(float, na_value=np.nan)
    if continuous or np.isnan(values).any():
        return
    # Many values, or hardly any repeated: conditioning on one would match almost no other row.
    few, many = (4, 12) if (np.floor(values) != values).any() else (20, 100)
    if len(labels) > many or len(labels) > max(few, rows / 4):
        raise ValueError(
            f"Column {show(name)} looks continuous: it has {len(labels):,} values in "
            f"{len(column):,} rows. Bin it, for instance with pd.qcut: only marginal values "
            "take it as it is. If its values are categories, say so with astype('category')."
        )
