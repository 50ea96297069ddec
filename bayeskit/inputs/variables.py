"""Columns of unknown kind: telling numbers that were read as text from categories."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from .answers import NOTHING
from .columns import first_row, show
from .tables import listing, plain_text

# Text with more levels than this, if they are rare or hold figures, is likely a mistake.
_MANY_LEVELS = 50
_PUNCTUATED = re.compile(r"[^\w\s]{0,2}\s?\d[\d\s.,']*[^\w\s]?")
_DECIMAL = re.compile(r"\s*[-+]?\d*[.,]\d+\s*")
_HAS_FIGURE = re.compile(r"(^|\s)[-+]?\d")
_WITH_UNIT = re.compile(r"[-+]?\d[\d.,]*\s?\D{1,6}")


def is_text(column: pd.Series) -> bool:
    return column.dtype.kind in "OSU" and not isinstance(column.dtype, pd.CategoricalDtype)


def blanks(column: pd.Series, *, words_too: bool = True) -> np.ndarray:
    """Rows with no value. Words such as "NA" count only among numbers: elsewhere they are text."""
    if not is_text(column):
        return column.isna().to_numpy()
    codes, labels = pd.factorize(column)
    words = pd.Series([plain_text(label) for label in labels], dtype=str)
    nothing = words.isin(NOTHING)
    numeric = 2 * pd.to_numeric(words[~nothing], errors="coerce").count() >= (~nothing).sum()
    return np.append(nothing if numeric and words_too else words == "", True)[codes]


def without_empty_rows(frame: pd.DataFrame) -> pd.DataFrame:
    """A row with nothing at all in it is a spreadsheet's spacing."""
    empty = np.full(len(frame), frame.shape[1] > 1)
    for _, column in frame.items():
        if not (empty := empty & blanks(column, words_too=False)).any():
            return frame
    return frame[~empty]


def holds_numbers(column: pd.Series) -> bool:
    """Whether to read the column as numbers, which then names any entry that is not one."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        labels = column.cat.categories
        decimals = sum(bool(_DECIMAL.fullmatch(x)) for x in labels if isinstance(x, str))
        return decimals > max(_MANY_LEVELS, len(labels) / 2)
    if not is_text(column):
        return True
    counts = column.value_counts(sort=False)
    if pd.api.types.infer_dtype(counts.index) == "boolean":
        return True
    words = [plain_text(label) for label in counts.index]
    if padded := [word for word in words if re.fullmatch(r"0\d+", word)]:
        raise ValueError(
            f"Column {show(column.name)} holds text such as {show(padded[0])}, which may be a "
            f"number or a code. Convert it to numbers, or write C({column.name}) for categories."
        )
    numeric = pd.to_numeric(pd.Series(words), errors="coerce").notna().to_numpy()
    patterns = [_PUNCTUATED, _WITH_UNIT] if len(words) > 12 else [_PUNCTUATED]
    numeric = numeric | [any(form.fullmatch(word) for form in patterns) for word in words]
    present = ~np.isin(words, list(NOTHING))
    if 2 * counts[numeric].sum() >= counts[present].sum() or 2 * numeric.sum() > present.sum():
        return True
    figures = sum(bool(_HAS_FIGURE.search(word)) for word in words)
    if len(words) > _MANY_LEVELS and (len(words) > len(column) / 3 or 2 * figures > len(words)):
        raise ValueError(
            f"Column {show(column.name)} is text with {len(words):,} different values in "
            f"{len(column):,} rows, such as {listing(counts.index[:3])}. Convert it to numbers, "
            f"or write C({column.name}) if each is really a category."
        )
    return False


def level_name(label: Any) -> str:
    """Levels are kept as text, in which 1, 1.0 and "1" are the same."""
    if isinstance(label, float | np.floating) and float(label).is_integer():
        return str(int(label))
    return " ".join(str(label).split())


def find_levels(column: pd.Series) -> list[str]:
    """The levels that occur: in a categorical's own order, and otherwise sorted."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        used = column.cat.remove_unused_categories().cat.categories
        return list(dict.fromkeys(map(level_name, used)))
    counts = column.value_counts()
    if not is_text(column):
        return [level_name(label) for label in counts.index.sort_values()]
    spellings: dict[str, list[str]] = {}
    for name in dict.fromkeys(map(level_name, counts.index)):
        spellings.setdefault(plain_text(name), []).append(name)
    for word, names in spellings.items():
        # "Male" and "MALE" are one level, but the genotypes "AA" and "Aa" are two.
        typed = all(x in (x.lower(), x.upper(), x.title(), x.capitalize()) for x in names)
        if len(names) > 1 and not (typed and (len(word) > 2 or word == "no")):
            raise ValueError(
                f"Column {show(column.name)} has levels that differ only in letter case: "
                f"{listing(names)}. Spell them alike, or keep them apart with astype('category')."
            )
    levels = [spellings[word][0] for word in sorted(spellings)]
    numeric = pd.to_numeric(pd.Series(levels), errors="coerce").notna().all()
    return sorted(levels, key=float) if numeric else levels


def as_categories(column: pd.Series, levels: Sequence[str]) -> pd.Categorical:
    """The column on the given levels, matched exactly or else apart from letter case."""
    codes, labels = pd.factorize(column)
    folded = [plain_text(level) for level in levels]
    exact = {level: place for place, level in enumerate(levels)}
    loose = {word: place for place, word in enumerate(folded)}
    if len(loose) < len(exact):
        loose = {}
    places = [exact.get(name, loose.get(plain_text(name), -1)) for name in map(level_name, labels)]
    codes = np.array([*places, -1])[codes]
    if (unseen := codes < 0).any():
        position, row = first_row(unseen, column.index)
        raise ValueError(
            f"{row} has {show(column.iloc[position])} in {column.name}, which is not a level of "
            f"the fit. Its levels are {listing(levels)}."
        )
    return pd.Categorical.from_codes(codes, list(levels))
