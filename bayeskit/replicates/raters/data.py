"""Ratings by several raters, from wide or long tables, and the distinct patterns among them."""

from collections.abc import Mapping
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ...inference.cautions import IdentifiabilityWarning, warn
from ...inference.labels import as_coordinate
from ...inputs.answers import BLANK, read_answers
from ...inputs.columns import line_up, show
from ...inputs.options import check_limit
from ...inputs.tables import (
    as_frame,
    category_codes,
    distinct,
    find_column,
    find_columns,
    listing,
    plain_text,
)
from ...inputs.variables import without_empty_rows
from ..data import MAX_TOTAL, UNKNOWN, read_counts, read_truth
from ..tallying import owner_column, result_columns, state_by

MAX_SLOTS = 100_000_000
_ADVICE = (
    "Say what the labels mean with positive=, negative= and missing=, or give that column's role "
    "with individual=, counts= or truth=. For a row a rating, give individual=, rater= and result=."
)


class Patterns(NamedTuple):
    """Individuals' ratings. Each has a row of slots: a rater, their tests, and their positives.

    Unused slots have no tests. `counts` says how many individuals a row stands for.
    """

    rater: np.ndarray
    slot_tests: np.ndarray
    slot_positives: np.ndarray
    truth: np.ndarray
    counts: np.ndarray
    raters: pd.Index

    @property
    def tests(self) -> np.ndarray:
        return self.slot_tests.sum(axis=1)

    @property
    def positives(self) -> np.ndarray:
        return self.slot_positives.sum(axis=1)

    def with_positives(self, positives: np.ndarray) -> "Patterns":
        return self._replace(slot_positives=positives)

    def take(self, chosen: Any) -> "Patterns":
        rater, tests, positives, truth, counts = (x[chosen] for x in self[:5])
        return Patterns(rater, tests, positives, truth, counts, self.raters)

    def grouped(self) -> tuple["Patterns", np.ndarray]:
        """The distinct rows, with their counts added up, and each row's place among them."""
        size = int(self.slot_tests.max(initial=0)) + 1
        slots = zip(self.rater.T, self.slot_tests.T, self.slot_positives.T, strict=True)
        codes = ((rater.astype(np.int64) * size + tests) * size + x for rater, tests, x in slots)
        first, places = distinct(chain([self.truth - UNKNOWN], codes))
        return self.take(first)._replace(counts=np.bincount(places, self.counts)), places


def read_ratings(
    ratings: Any,
    counts: Any = None,
    *,
    truth: Any = None,
    individual: Any = None,
    rater: Any = None,
    result: Any = None,
    positive: Any = None,
    negative: Any = None,
    missing: Any = None,
) -> tuple[pd.Index, Patterns]:
    """The individuals' labels, and a row of ratings for each."""
    frame = as_frame("ratings", ratings)
    if rater is not None and (individual is None or result is None):
        raise ValueError(
            "A table with a row for each rating needs individual=, rater= and result=."
        )
    frame = frame if individual is None else without_empty_rows(frame)
    owners, judges = owner_column(frame, individual), owner_column(frame, rater)
    counts, truth = (
        frame[find_column(frame, x)] if isinstance(x, str) else x for x in (counts, truth)
    )
    roles = [
        x.name for x in (owners, judges, counts, truth) if x is not None and _is_column(frame, x)
    ]
    names = result_columns(frame, result, roles)
    if result is None and (
        stray := [x for x in names if plain_text(x) in ("truth", "count", "counts")]
    ):
        raise ValueError(
            f"The column {show(stray[0])} would count as a rater. Name it with truth= or "
            "counts=, or drop it."
        )
    answers = read_answers(
        frame[names], advice=_ADVICE, positive=positive, negative=negative, missing=missing
    )
    if owners is None:
        _check_slots(len(frame), int((answers != BLANK).sum(axis=1).max(initial=0)))
    row, column = np.nonzero(answers != BLANK)
    codes, labels = (
        (np.arange(len(frame)), frame.index)
        if owners is None
        else category_codes("ratings", owners)
    )
    who, raters = (column, pd.Index(names)) if judges is None else category_codes("ratings", judges)
    who = who if judges is None else who[row]
    rows = pd.Series(codes, frame.index)
    if _by_label(frame, truth, owners):
        states = _truth_by_label(pd.Series(truth, name="truth"), labels)
    elif truth is not None:
        states = state_by(
            codes, read_truth(line_up({"ratings": rows, "truth": truth})["truth"]), labels
        )
    else:
        states = np.full(len(labels), UNKNOWN)
    weights = np.ones(len(labels), np.int64)
    if counts is not None:
        weights[codes] = given = read_counts(line_up({"ratings": rows, "counts": counts})["counts"])
        if (differing := weights[codes] != given).any():
            raise ValueError(
                f"Individual {show(labels[codes[differing][0]])} has two different counts."
            )
    slots = _slots(codes[row], who, answers[row, column], len(labels), len(raters))
    return labels, Patterns(
        *slots, states.astype(np.int8), weights, pd.Index(as_coordinate(raters), name="rater")
    )


def _is_column(frame: pd.DataFrame, given: Any) -> bool:
    return isinstance(given, pd.Series) and given.name in frame and frame[given.name].equals(given)


def _by_label(frame: pd.DataFrame, truth: Any, owners: pd.Series | None) -> bool:
    """Whether `truth` is keyed by individual, rather than lined up with the table's rows."""
    if not isinstance(truth, pd.Series):
        return isinstance(truth, Mapping)
    if owners is None:
        return not truth.index.equals(frame.index)
    if _is_column(frame, truth):
        return False
    if truth.index.name != owners.name and truth.index.isin(frame.index).all():
        if truth.index.isin(owners).all():
            raise ValueError(
                "It is unclear whether truth's index holds rows or individuals. Give a column's "
                "name, or a dict by individual."
            )
        return False
    return True


def _truth_by_label(truth: pd.Series, labels: pd.Index) -> np.ndarray:
    if not labels.is_unique:
        raise ValueError("truth is keyed by individual, but the table's index repeats labels.")
    if ((places := labels.get_indexer(truth.index)) < 0).any():
        raise ValueError(f"truth names {listing(truth.index[places < 0])}, who have no ratings.")
    return state_by(places, read_truth(truth), labels)


def _check_slots(rows: int, width: int) -> None:
    check_limit(rows * width, f"slots, for {rows:,} individuals by {width:,} raters,", MAX_SLOTS)


def _slots(
    owner: np.ndarray, rater: np.ndarray, answer: np.ndarray, rows: int, raters: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    pairs, which = np.unique(owner * raters + rater, return_inverse=True)
    owner, rater = np.divmod(pairs, raters)
    used = np.bincount(owner, minlength=rows)
    width = max(int(used.max(initial=0)), 1)
    # Where most raters see someone, each keeps a slot of their own throughout.
    width = raters if 2 * width > raters else width
    _check_slots(rows, width)
    slot = rater if width == raters else np.arange(len(pairs)) - (np.cumsum(used) - used)[owner]
    found = np.zeros((3, rows, width), np.int32)
    found[0] = np.arange(width)
    found[:, owner, slot] = rater, np.bincount(which), np.bincount(which, answer)
    return found[0], found[1], found[2]


def ratings_by_rater(rows: Patterns) -> np.ndarray:
    weights = rows.slot_tests * rows.counts[:, None].astype(float)
    return np.bincount(rows.rater.ravel(), weights.ravel(), len(rows.raters))


def on_raters(patterns: Patterns, raters: pd.Index) -> Patterns:
    """New ratings, with their raters numbered as in a fit."""
    used = ratings_by_rater(patterns) > 0
    places = np.zeros(len(used), np.int32)
    places[used] = raters.get_indexer(
        find_columns(raters, list(patterns.raters[used]), table="The fit")
    )
    return patterns._replace(rater=places[patterns.rater], raters=raters)


def count_patterns(rows: Patterns) -> Patterns:
    """The patterns that hold any rated individuals: all that a fit needs."""
    if not (total := rows.counts.astype(float) @ rows.tests):
        raise ValueError("There are no ratings to fit: the table is empty or every count is 0.")
    if (idle := rows.raters[ratings_by_rater(rows) == 0]).size:
        warn(
            f"{listing(idle)} gave no ratings, so their rates say nothing.", IdentifiabilityWarning
        )
    check_limit(total, "ratings", MAX_TOTAL)
    patterns = rows.grouped()[0]
    return patterns.take(patterns.counts > 0)


def warn_if_unidentified(patterns: Patterns, dependent: bool) -> None:
    needed = 4 if dependent else 3
    if patterns.tests.max() < needed and not patterns.tests[patterns.truth != UNKNOWN].any():
        warn(
            f"No one has {needed} or more ratings and no rated individual's state is known, so the "
            "data cannot identify the rates: the result leans on the prior.",
            IdentifiabilityWarning,
        )
