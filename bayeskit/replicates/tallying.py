"""Raw test results, long or wide, counted by individual."""

from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd

from ..inputs.answers import BLANK, read_answers
from ..inputs.columns import first_row, show
from ..inputs.partitions import by_partition, is_partitioned, joined
from ..inputs.tables import as_frame, as_list, distinct, find_column, group_codes, listing
from .data import UNKNOWN, read_truth

_ADVICE = (
    "Say what the labels mean with positive=, negative= and missing= (for tests not done), or "
    "choose the columns with individual= and result=."
)


def tally(
    table: Any,
    individual: Hashable = None,
    result: Any = None,
    *,
    truth: Hashable = None,
    positive: Any = None,
    negative: Any = None,
    missing: Any = None,
    exact_labels: bool = False,
) -> pd.DataFrame:
    """Count each individual's ``tests`` and ``positives``, in order of first appearance.

    Results may be 0/1, True/False, yes/no, pos/neg, positive/negative or +/-, in any letter case.
    A blank is a test not done.

    Parameters
    ----------
    individual
        The column, or index level, that says whose results a row holds. Without it, each row is
        one individual, and keeps its label.
    result
        The column of results, or a list of them. By default, all the other columns of a wide table.
    truth
        A column of true states, blank where unknown, to carry over as ``truth``.
    positive, negative, missing
        Other labels, one or a list each. Given just one side, a single other label is the other.
    exact_labels
        Take individuals' labels letter for letter. By default stray spaces are dropped, and
        labels that differ only in case are an error.

    Examples
    --------
    >>> raw = {"who": ["Ann", "Ann", "Bo", "Bo"], "swab": ["pos", "NEG", "Pos", ""]}
    >>> tally(raw, individual="who", result="swab").to_dict("index")
    {'Ann': {'tests': 2, 'positives': 1}, 'Bo': {'tests': 1, 'positives': 1}}
    """
    frame, repeats = (
        _gathered(table, individual, result, truth)
        if is_partitioned(table)
        else (as_frame("table", table), None)
    )
    owners = owner_column(frame, individual)
    truth = None if truth is None else find_column(frame, truth)
    results = result_columns(frame, result, taken=[getattr(owners, "name", None), truth])
    answers = read_answers(
        frame[results], advice=_ADVICE, positive=positive, negative=negative, missing=missing
    )
    totals = {"tests": (answers != BLANK).sum(axis=1), "positives": (answers == 1).sum(axis=1)}
    if repeats is not None:
        totals = {name: values * repeats for name, values in totals.items()}
    states = np.full(len(frame), UNKNOWN) if truth is None else read_truth(frame[truth])
    labels = frame.index
    if owners is not None:
        codes, labels = group_codes(owners, exact=exact_labels)
        if (orphaned := (codes < 0) & ((totals["tests"] > 0) | (states != UNKNOWN))).any():
            _, row = first_row(orphaned, frame.index)
            raise ValueError(f"{row} has a result but is blank in {owners.name}. Say whose it is.")
        if (
            result is None
            and len(results) > 1
            and ((codes >= 0) * (1 if repeats is None else repeats)).sum() > len(labels)
        ):
            raise ValueError(
                f"Individuals span several rows, so it is unclear which of {listing(results)} "
                "hold test results. Name them with result=."
            )
        totals = {name: _sum_by(codes, values, labels) for name, values in totals.items()}
        states = states if truth is None else state_by(codes, states, labels)
    counted = pd.DataFrame(totals, labels)
    if truth is not None:
        counted["truth"] = pd.arrays.IntegerArray(states.astype(np.int64), states == UNKNOWN)
    return counted


def _gathered(table: Any, individual: Any, result: Any, truth: Any) -> tuple[pd.DataFrame, Any]:
    """A Dask table's distinct rows, and how often each occurs. Labels are read on all together."""
    if (
        individual is not None
        and individual == table.index.name
        and individual not in table.columns
    ):
        table = table.reset_index()
    if result is not None:
        named = [x for x in (individual, truth) if x is not None] + as_list(result)
        table = table[list(dict.fromkeys(find_column(table, name) for name in named))]
    if individual is None:
        return table.compute(), None
    frames, repeats = zip(*by_partition(table, _distinct_rows), strict=True)
    return joined(frames), np.concatenate(repeats)


def _distinct_rows(frame: pd.DataFrame) -> tuple[pd.DataFrame, np.ndarray]:
    positions, places = distinct(pd.factorize(column)[0] + 1 for _, column in frame.items())
    return frame.iloc[positions], np.bincount(places)


def owner_column(frame: pd.DataFrame, individual: Hashable) -> pd.Series | None:
    if individual is None:
        return None
    if pd.api.types.is_list_like(individual):
        raise ValueError("individual must name one column. Join several into one label first.")
    if individual in frame.index.names and individual not in frame.columns:
        return frame.index.get_level_values(individual).to_series()
    return frame[find_column(frame, individual)]


def result_columns(frame: pd.DataFrame, result: Any, taken: list[Hashable]) -> list[Hashable]:
    if result is None:
        names = [name for name in frame.columns if name not in taken]
    else:
        names = [find_column(frame, name) for name in as_list(result)]
    if not names:
        raise ValueError("The table has no column of results to count.")
    for place, name in enumerate(names):
        if name in taken or name in names[:place]:
            raise ValueError(f"Column {show(name)} is named twice. Each column has one role.")
    return names


def _sum_by(codes: np.ndarray, values: np.ndarray, labels: pd.Index) -> np.ndarray:
    """Totals by individual. Rows with no label are empty by now, and fall in a spare bin."""
    return np.bincount(codes + 1, values, minlength=len(labels) + 1)[1:].astype(np.int64)


def state_by(codes: np.ndarray, states: np.ndarray, labels: pd.Index) -> np.ndarray:
    negative, positive = (_sum_by(codes, states == state, labels) > 0 for state in (0, 1))
    if (both := negative & positive).any():
        raise ValueError(f"Individual {show(labels[both][0])} has two different true states.")
    return np.where(negative | positive, positive, UNKNOWN)
