"""A normal regression on a Dask DataFrame: each partition becomes a small triangular factor."""

import ast
import copy
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..inference.cautions import warn
from ..inputs.partitions import by_partition, joined
from ..inputs.variables import blanks
from .data import MAX_TERMS, Design
from .expressions import STATEFUL, columns_in, parse
from .families import NORMAL, Family
from .formula import complete_rows, expressions_of, read_complete, used_columns
from .parameters import Prior
from .problem import Problem, pose
from .reduction import Reduced, combine, reduce_rows
from .syntax import Recipe, parse_formula


class _Part(NamedTuple):
    """`first` is the partition's first row. The moments are of y less its offset."""

    reduced: Reduced
    first: Design
    mean: float
    variance: float
    dropped: int


def pose_partitioned(
    formula: str, data: Any, prior: Prior | None, family: Family, offset: Any, *, drop_missing: bool
) -> tuple[Problem, Recipe]:
    if family is not NORMAL or not (offset is None or isinstance(offset, str)):
        raise ValueError(
            "A Dask table serves only the normal family, with any offset named by its column. "
            "Otherwise, call its compute() first."
        )
    recipe = parse_formula(formula, data.columns, offset, None) | {"given_offset": False}
    worded = []
    if discrete := _discrete_columns(data, recipe):
        # Levels must be the same in every partition, so a first pass finds them all.
        sample = joined(by_partition(data, partial(_every_level, recipe, discrete)))
        columns = used_columns(sample, recipe, outcome=True)
        keep = complete_rows(sample, list(columns.values()), drop_missing=drop_missing)[0]
        read_complete(recipe, sample.index, columns, {}, keep, NORMAL)
        # Only the whole column shows whether "NA" is a level or a missing number.
        worded = [
            x
            for x in discrete
            if blanks(sample[x]).sum() == blanks(sample[x], words_too=False).sum()
        ]
    found = by_partition(data, partial(_reduce, recipe, worded, drop_missing))
    if not (parts := [part for part in found if isinstance(part, _Part)]):
        raise ValueError("There is nothing to fit: the data has no complete row.")
    if dropped := sum(part.dropped if isinstance(part, _Part) else part for part in found):
        recipe["dropped_rows"] = dropped
        warn(f"Dropped {dropped:,} rows for missing values.")
    rows, means, variances = np.array([(x.reduced.rows, x.mean, x.variance) for x in parts]).T
    mean = np.average(means, weights=rows)
    sd = np.average(variances + (means - mean) ** 2, weights=rows) ** 0.5
    firsts, constant = np.vstack([x.first.X for x in parts]), parts[0].reduced.constant
    if constant is not None and any(
        x.reduced.constant != constant or x.first.X[0, constant] != firsts[0, constant]
        for x in parts
    ):
        constant = None
    # Two stand-in outcomes with the same mean and sd give the default prior its scale.
    design = parts[0].first._replace(X=firsts, offset=None)
    return pose(
        design,
        mean + sd * np.array([-1, 1]),
        NORMAL,
        prior,
        combine([x.reduced for x in parts], constant),
    ), recipe


def _discrete_columns(data: Any, recipe: Recipe) -> list[Any]:
    columns = used_columns(data, recipe, outcome=True)
    names = {name for name, column in columns.items() if column.dtype.kind not in "fiub"}
    for call in (x for text in expressions_of(recipe, outcome=True) for x in ast.walk(parse(text))):
        if isinstance(call, ast.Call) and (name := ast.unparse(call.func)) in STATEFUL:
            raise ValueError(
                f"{name}() learns from a whole column, so it cannot work partition by partition. "
                "Write it out, as in I(x - 50) or I(x**2), or add it as a column first."
            )
        if isinstance(call, ast.Call) and ast.unparse(call.func) == "C":
            names.update(columns_in(call))
    return [columns[name].name for name in names]


def _every_level(recipe: Recipe, names: list[Any], frame: pd.DataFrame) -> pd.DataFrame:
    """A few rows with each level, complete ones first."""
    gaps = [blanks(column) for column in used_columns(frame, recipe, outcome=True).values()]
    frame = frame.iloc[np.argsort(np.sum(gaps, axis=0), kind="stable")]
    keep = np.zeros(len(frame), bool)
    for name in names:
        codes = pd.Series(pd.factorize(frame[name])[0])
        keep |= ((codes.groupby(codes).cumcount() < 4) & (codes <= MAX_TERMS)).to_numpy()
    return frame[keep]


def _reduce(
    recipe: Recipe, worded: list[Any], drop_missing: bool, frame: pd.DataFrame
) -> _Part | int:
    """A partition with no complete row gives just the number dropped."""
    columns = used_columns(frame, recipe, outcome=True)
    keep, gaps = complete_rows(
        frame, list(columns.values()), drop_missing=drop_missing, worded=worded
    )
    if not keep.any():
        return int(gaps.any(axis=1).sum())
    design, y = read_complete(copy.deepcopy(recipe), frame.index, columns, {}, keep, NORMAL)
    y = y if design.offset is None else y - design.offset
    first = Design(design.labels[:0], design.terms, design.X[:1].copy(), variables=design.variables)
    return _Part(reduce_rows(design, y), first, y.mean(), y.var(), int(gaps.any(axis=1).sum()))
