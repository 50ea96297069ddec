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
_NOTHING = frozenset({"", "na", "n/a", "#n/a", "nan", "null", "<na>"})


def read_answers(
    table: pd.DataFrame,
    *,
    advice: str,
    positive: Any = None,
    negative: Any = None,
    missing: Any = None,
) -> np.ndarray:
    """1, 0 or BLANK for each entry. `advice` ends the error for an unknown label."""
    columns = [pd.factorize(column) for _, column in table.items()]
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
    blank = blank | (_NOTHING - yes - no)
    if yes and not no:
        # One other label must be the negative one; among several, a typo could be hiding.
        others = found - yes - blank
        no = others if len(others) == 1 else others & _NO
    elif not yes:
        yes = set(_YES - no - blank)
        # Without any "+", a dash may as well mean "not done".
        no = no | ((_NO | ({"-"} if "+" in found else set())) - blank)
    known = dict.fromkeys(blank, BLANK) | dict.fromkeys(no, 0) | dict.fromkeys(yes, 1)
    return lambda word: known.get(word, _UNREADABLE)
