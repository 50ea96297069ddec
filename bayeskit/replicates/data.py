"""Checked rows of test counts, and the distinct cells that they reduce to."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..inference.blocks import BLOCK_SIZE, blocks
from ..inference.cautions import IdentifiabilityWarning, warn
from ..inputs.answers import BLANK, read_answers
from ..inputs.columns import first_row, line_up, whole_numbers
from ..inputs.options import check_limit

UNKNOWN = BLANK
MAX_TESTS = 10**9
# Past this, rounding in the log-likelihood would no longer be negligible.
MAX_TOTAL = 10**12


class Rows(NamedTuple):
    """The user's rows. `truth` and `counts` are None where they were not given."""

    labels: pd.Index
    tests: np.ndarray
    positives: np.ndarray
    truth: np.ndarray | None
    counts: np.ndarray | None


class Cells(NamedTuple):
    """Distinct (tests, positives, truth), and how many individuals have each."""

    tests: np.ndarray
    positives: np.ndarray
    truth: np.ndarray
    counts: np.ndarray

    @property
    def slot_tests(self) -> np.ndarray:
        """As for raters' patterns, with all the tests in one slot."""
        return self.tests[:, None]

    @property
    def slot_positives(self) -> np.ndarray:
        return self.positives[:, None]

    def with_positives(self, positives: np.ndarray) -> "Cells":
        return self._replace(positives=positives.ravel())

    def take(self, chosen: Any) -> "Cells":
        return Cells(*(column[chosen] for column in self))

    def blinded(self) -> "Cells":
        return self._replace(truth=np.full_like(self.truth, UNKNOWN))


def read_rows(tests: Any, positives: Any, truth: Any = None, counts: Any = None) -> Rows:
    if tests is None or positives is None:
        raise TypeError("Both tests and positives are needed; tally makes them from raw results.")
    columns = line_up({"tests": tests, "positives": positives, "truth": truth, "counts": counts})
    labels = columns["tests"].index
    tests = whole_numbers(columns["tests"], most=MAX_TESTS)
    positives = whole_numbers(columns["positives"], most=MAX_TESTS)
    if (excess := positives > tests).any():
        position, row = first_row(excess, labels)
        raise ValueError(
            f"{row} has {positives[position]} positives in {tests[position]} tests. "
            "Are the two columns swapped?"
        )
    return Rows(
        labels,
        tests,
        positives,
        None if truth is None else read_truth(columns["truth"]),
        None if counts is None else read_counts(columns["counts"]),
    )


def read_truth(column: pd.Series) -> np.ndarray:
    advice = "Code true states as 0/1, True/False, yes/no or pos/neg, and leave unknown ones blank."
    return read_answers(column.to_frame(), advice=advice, missing=["unknown", "?"])[:, 0]


def read_counts(column: pd.Series) -> np.ndarray:
    return whole_numbers(column, most=MAX_TOTAL)


def count_cells(rows: Rows) -> Cells:
    """The cells that hold any individuals: all that a fit needs."""
    cells = _group(rows)[0]
    if not cells.counts.any():
        raise ValueError("There are no individuals to fit: the data is empty or every count is 0.")
    check_limit(cells.counts @ np.maximum(cells.tests, 1), "tests", MAX_TOTAL)
    return cells.take(cells.counts > 0)


def warn_if_unidentified(cells: Cells, dependent: bool = False) -> None:
    if dependent and cells.tests.max() < 5 and not (cells.tests[cells.truth != UNKNOWN] > 1).any():
        warn(
            "With dependent errors, the data identifies the rates only if some individuals have "
            "five or more tests, or a known state. Here the result leans on the prior.",
            IdentifiabilityWarning,
        )
    elif cells.tests.max() < 3 and not cells.tests[cells.truth != UNKNOWN].any():
        warn(
            "No one has three or more tests and no tested individual's state is known, so the data "
            "cannot identify the prevalence and both error rates: the result leans on the prior, "
            "however many individuals there are. Test some individuals three times, give some "
            "true states as truth=, or put what you know of the test in prior=.",
            IdentifiabilityWarning,
        )


def locate_cells(rows: Rows) -> tuple[Cells, np.ndarray]:
    """Every row's cell, even where its count is 0, and each row's position among them."""
    cells, slots, occupied = _group(rows)
    return cells, (np.cumsum(occupied) - 1)[slots]


def _group(rows: Rows) -> tuple[Cells, np.ndarray, np.ndarray]:
    # On a million rows, fresh memory costs more than the arithmetic: hence small types and blocks.
    width = int(rows.positives.max(initial=0)) + 1
    states = 1 if rows.truth is None else 3
    size = (int(rows.tests.max(initial=0)) + 1) * width * states
    slots: Any = rows.tests.astype(np.int16 if size < 2**15 else np.int64)
    slots *= width
    slots += rows.positives
    if rows.truth is not None:
        slots *= states
        slots += rows.truth - UNKNOWN
    # Counting straight into a table of all possible cells beats hashing while that is small.
    if size <= 2 * len(slots) + 4096:
        keys = np.arange(size)
    else:
        slots, keys = pd.factorize(slots, sort=True)
    totals = np.zeros(len(keys))
    for block in blocks(len(slots), 1, size=max(BLOCK_SIZE, len(keys))):
        totals += np.bincount(slots[block], minlength=len(keys))
    occupied = totals > 0
    if rows.counts is not None:
        totals = np.bincount(slots, rows.counts, minlength=len(keys)).astype(float)
    pairs, state = np.divmod(keys[occupied].astype(np.int64), states)
    tests, positives = np.divmod(pairs, width)
    return Cells(tests, positives, state + UNKNOWN, totals[occupied]), slots, occupied
