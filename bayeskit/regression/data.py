"""A checked design matrix and outcome."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..inference.blocks import blocks
from ..inputs.answers import BLANK, read_answers
from ..inputs.columns import first_row, is_usable, line_up, numbers, show, whole_numbers
from ..inputs.options import check_limit
from ..inputs.tables import as_frame, find_columns
from .families import Family

INTERCEPT = "Intercept"
MAX_TERMS = 5_000
MAX_ENTRIES = 10**9
MAX_COUNT = 2**31 - 1
# Past this, finding memory for a copy of X can take far longer than the fit.
MAX_COPIED = 20_000_000


class Design(NamedTuple):
    """Rows to fit or to predict. `offset` and `trials` are None where there are none.

    `variables` says which data columns each term is made of, where a formula tells. `shuffled`
    then gives the design of rows whose columns were each shuffled on their own, if there is one.
    """

    labels: pd.Index
    terms: list[str]
    X: np.ndarray
    offset: np.ndarray | None = None
    trials: np.ndarray | None = None
    variables: Sequence[frozenset[str]] | None = None
    shuffled: Callable[[], np.ndarray | None] | None = None

    def linear(self, beta: np.ndarray, rows: slice = slice(None)) -> np.ndarray:
        """The linear predictor, (rows, draws), for `beta` of shape (draws, terms)."""
        eta = self.X[rows] @ beta.T
        if self.offset is not None:
            eta += self.offset[rows, None]
        return eta

    @property
    def all_trials(self) -> np.ndarray:
        """Each row's trials, which are 1 outside the binomial family."""
        return np.broadcast_to(1 if self.trials is None else self.trials, len(self.X))

    def trials_in(self, rows: slice = slice(None)) -> Any:
        return 1 if self.trials is None else self.trials[rows, None]


def check_size(rows: int, terms: int) -> None:
    check_limit(terms, "terms", MAX_TERMS, "Use fewer predictors, or merge rare levels.")
    check_limit(rows * terms, f"entries, for {rows:,} rows by {terms:,} terms,", MAX_ENTRIES)


def read_matrix(X: Any, terms: Sequence[str] | None = None) -> Design:
    """X as floats, not yet searched for NaN. With `terms`, the columns of a fit."""
    if isinstance(X, np.ndarray) and X.ndim > 2:
        raise ValueError(f"X must be a matrix of rows by terms, but has shape {X.shape}.")
    if type(X) is np.ndarray and X.dtype.kind in "fiub" and X.ndim == 2:
        frame, matrix, labels = None, X, pd.RangeIndex(len(X))
    else:
        frame = as_frame("X", X)
        if terms is not None and (not _is_unnamed(frame) or {*map(str, frame)} == {*terms}):
            frame = frame.rename(columns=str)
            frame = frame[find_columns(frame, terms)]
        matrix, labels = frame, frame.index
    check_size(*matrix.shape)
    if terms is not None and matrix.shape[1] != len(terms):
        raise ValueError(f"X has {matrix.shape[1]} columns, but the fit has {len(terms)} terms.")
    if frame is None or all(isinstance(t, np.dtype) and t.kind in "fiub" for t in frame.dtypes):
        values = np.array(matrix, dtype=float, copy=matrix.size <= MAX_COPIED or None)
    else:
        values = np.column_stack([numbers(column) for _, column in frame.items()]).astype(float)
    if terms is None:
        unnamed = frame is None or _is_unnamed(frame)
        terms = _default_names(values) if unnamed else list(map(str, matrix))
    return Design(labels, list(terms), values)


def _is_unnamed(frame: pd.DataFrame) -> bool:
    return frame.columns.equals(pd.RangeIndex(frame.shape[1]))


def _default_names(X: np.ndarray) -> list[str]:
    names = [f"x{place}" for place in range(X.shape[1])]
    if (place := constant_column(X)) is not None and X[0, place] == 1:
        names[place] = INTERCEPT
    return names


def constant_column(X: np.ndarray) -> int | None:
    """The first column that holds one non-zero value throughout."""
    head = X[:100]
    for place in np.flatnonzero((head == head[:1]).all(axis=0) & head.any(axis=0)):
        if (X[:, place] == X[0, place]).all():
            return int(place)
    return None


def refuse_non_finite(design: Design) -> None:
    for block in blocks(*design.X.shape, size=1_000_000):
        for place in np.flatnonzero(~is_usable(design.X[block]).all(axis=0)):
            numbers(pd.Series(design.X[:, place], design.labels, name=design.terms[place]))


def complete(
    design: Design, family: Family, y: Any, offset: Any, trials: Any, *, labelled: bool
) -> tuple[Design, Any]:
    """The design with its offset and trials, and the outcome if there is one.

    Unless the design's rows are `labelled` by the user, those of a Series take their place.
    """
    if (trials is None) == (family.name == "binomial"):
        raise ValueError("family='binomial' needs trials=, and no other family takes it.")
    rows = pd.Series(np.empty(len(design.X), bool), design.labels, copy=False)
    given = {"X": rows if labelled else rows.to_numpy(), "y": y, "offset": offset, "trials": trials}
    columns = line_up(given)
    design = design._replace(
        labels=columns["X"].index,
        offset=None if offset is None else numbers(columns["offset"]).astype(float),
        trials=None if trials is None else whole_numbers(columns["trials"], most=MAX_COUNT),
    )
    if y is None:
        return design, None
    name = getattr(y, "name", None)
    return design, _read_outcome(columns["y"].rename(name or "y"), family, design.trials)


def _read_outcome(column: pd.Series, family: Family, trials: np.ndarray | None) -> np.ndarray:
    if family.link == "identity":
        return numbers(column).astype(float)
    if family.name == "bernoulli":
        advice = f"Code it as 0/1 or yes/no, or write I({column.name} == 'label') in a formula."
        answers = read_answers(column.to_frame(), advice=advice)[:, 0]
        return numbers(
            pd.Series(answers, column.index, name=column.name).mask(answers == BLANK)
        ).astype(np.int32)
    counts = whole_numbers(column, most=MAX_COUNT)
    if trials is not None and (excess := counts > trials).any():
        position, row = first_row(excess, column.index)
        raise ValueError(
            f"{row} has {counts[position]} in {show(column.name)} but only "
            f"{trials[position]} trials."
        )
    return counts
