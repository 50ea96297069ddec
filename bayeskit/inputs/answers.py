"""Yes/no answers, however they were typed."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from .columns import first_row, show
from .tables import as_list, listing, plain_text

BLANK = -1
_UNREADABLE = -2

_YES = frozenset({"1", "true", "t", "yes", "y", "pos", "positive", "+"})
_NO = frozenset({"0", "false", "f", "no", "n", "neg", "negative"})
NOTHING = frozenset({"", "na", "n/a", "#n/a", "nan", "null", "<na>", "not done", "not tested"})


def read_answers(
    table: pd.DataFrame,
    *,
    advice: str,
    positive: Any = None,
    negative: Any = None,
    missing: Any = None,
) -> np.ndarray:
    """1, 0 or BLANK for each entry. `advice` ends the error for an unknown label."""
    try:
        columns = [pd.factorize(column) for _, column in table.items()]
    except TypeError:
        raise ValueError("Each entry must be one answer, not a list. Use explode first.") from None
    words = [[_word(label) for label in labels] for _, labels in columns]
    meaning = _meanings(
        {word for column in words for word in column},
        *({_word(label) for label in as_list(given)} for given in (positive, negative, missing)),
    )
    answers = np.empty(table.shape, np.int8, order="F")
    for place, ((codes, labels), column) in enumerate(zip(columns, words, strict=True)):
        answers[:, place] = np.array([*map(meaning, column), BLANK], np.int8)[codes]
        if (unreadable := answers[:, place] == _UNREADABLE).any():
            position, row = first_row(unreadable, table.index)
            raise ValueError(
                f"{row} has {show(labels[codes[position]])} in {table.columns[place]}, which is "
                f"not clearly positive or negative. That column holds {listing(labels)}. {advice}"
            )
    return answers


def _word(label: Any) -> str:
    text = plain_text(label)
    try:
        return f"{float(text) + 0.0:.17g}"  # 1, 1.0 and "1" are one label
    except ValueError:
        return text


def _meanings(
    found: set[str], yes: set[str], no: set[str], blank: set[str]
) -> Callable[[str], int]:
    if twice := (yes & no) | (yes & blank) | (no & blank):
        raise ValueError(f"{listing(sorted(twice))} cannot have two meanings.")
    blank = blank | (NOTHING - yes - no)
    # Without any "+", a dash may as well mean "not done".
    usual_no = _NO | ({"-"} if "+" in found else set())
    unclaimed = found - yes - no - blank
    if not (yes & (_NO | {"2"}) or no & _YES):
        # Nothing given contradicts the usual words, so they keep their meaning.
        named = (yes | no) & found
        yes, no, unclaimed = (
            yes | (_YES & unclaimed),
            no | (usual_no & unclaimed),
            unclaimed - _YES - usual_no,
        )
    else:
        named = yes | no
    # Beside one named side, a single other label is the other side. Among several, or if the
    # named label never occurs, a typo could be hiding.
    if named and len(unclaimed) == 1 and not (yes and no):
        yes, no = yes or unclaimed, no or unclaimed
    known = dict.fromkeys(blank, BLANK) | dict.fromkeys(no, 0) | dict.fromkeys(yes, 1)
    return lambda word: known.get(word, _UNREADABLE)
