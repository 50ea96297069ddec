"""A recipe and a table, made into a design matrix."""

import ast
import json
import math
from collections.abc import Collection
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from formulaic import ModelSpec, SimpleFormula
from formulaic.parser.types import Factor, Term

from ..inference.cautions import warn
from ..inputs.columns import first_row, line_up
from ..inputs.tables import as_frame, as_rows, find_columns, listing
from ..inputs.variables import blanks
from .data import Design, check_size, complete, refuse_non_finite
from .expressions import Evaluator, columns_in, parse
from .families import Family
from .syntax import Recipe, as_expression, parse_formula

_NO_GAPS = pd.DataFrame()


def read_training(
    formula: str, data: Any, family: Family, offset: Any, trials: Any, *, drop_missing: bool
) -> tuple[Design, np.ndarray, Recipe]:
    frame = as_frame("data", data)
    recipe = parse_formula(formula, frame.columns, offset, trials)
    columns = used_columns(frame, recipe, outcome=True)
    given = {"offset": offset, "trials": trials}
    given = {name: x for name, x in given.items() if not (x is None or isinstance(x, str))}
    if given:
        given = line_up({"data": pd.Series(0, frame.index), **given})
        del given["data"]
    keep, gaps = complete_rows(
        frame, [*columns.values(), *given.values()], drop_missing=drop_missing
    )
    if gaps.size and (dropped := gaps.any(axis=1).to_numpy()).any():
        recipe["dropped_rows"] = int(dropped.sum())
        warn(
            f"Dropped {dropped.sum():,} of {len(frame):,} rows for missing values in "
            f"{listing(gaps.columns[gaps.any()])}: {listing(frame.index[dropped])}."
        )
    design, y = read_complete(recipe, frame.index, columns, given, keep, family)
    for key, levels in recipe["state"].items():
        if isinstance(levels, list) and len(levels) == 1:
            warn(f"{key.removeprefix('column ')} has only one level, so it explains nothing.")
    recipe["given_offset"] = "offset" in given
    return design, y, recipe


def read_complete(
    recipe: Recipe,
    labels: pd.Index,
    columns: dict[str, pd.Series],
    given: dict[str, pd.Series],
    keep: np.ndarray,
    family: Family,
) -> tuple[Design, np.ndarray]:
    """The rows to `keep`. What they teach of levels and transforms goes into the recipe's state."""
    if not keep.any():
        raise ValueError("There is nothing to fit: the data has no complete row.")
    if not keep.all():
        labels = labels[keep]
        columns, given = (
            {name: x[keep] for name, x in group.items()} for group in (columns, given)
        )
    evaluator = Evaluator(columns, labels, recipe["state"])
    y = _column_of(recipe["outcome"], evaluator)
    design, y = _design(recipe, evaluator, family, y, given.get("offset"), given.get("trials"))
    return design._replace(shuffled=partial(_shuffled, recipe, columns)), y


def _shuffled(recipe: Recipe, columns: dict[str, pd.Series]) -> np.ndarray | None:
    rng, rows = np.random.default_rng(0), len(next(iter(columns.values()), []))
    size, mixed = rows * math.ceil(2000 / max(rows, 1)), {}
    for name in sorted(columns):
        # Sorted first, so that the order of the rows does not matter.
        order = np.argsort(pd.factorize(columns[name], sort=True)[0])
        mixed[name] = columns[name].iloc[order[rng.permutation(size) % rows]].reset_index(drop=True)
    try:
        with np.errstate(all="ignore"):
            X = _matrix(recipe["terms"], Evaluator(mixed, pd.RangeIndex(size), recipe["state"])).X
    except ValueError:  # such as log(x - z), which needs the columns in their own rows
        return None
    return X if size and np.isfinite(X).all() else None


def read_new(recipe: Recipe, data: Any, family: Family, offset: Any, trials: Any) -> Design:
    """New rows, on the levels and transforms of the fit. `trials` overrides the recipe's."""
    frame = as_rows("new_data", data)
    if isinstance(trials, str):
        named = as_expression(trials) if trials in frame.columns else trials
        recipe, trials = recipe | {"trials": named}, None
    elif trials is not None:
        recipe = recipe | {"trials": None}
    columns = used_columns(frame, recipe, outcome=False)
    gaps = {name: blanks(x, words_too=False) for name, x in columns.items()}
    _refuse_blanks(gaps, frame.index, "drop the row")
    evaluator = Evaluator(columns, frame.index, recipe["state"])
    return _design(recipe, evaluator, family, None, offset, trials)[0]


def expressions_of(recipe: Recipe, *, outcome: bool) -> list[str]:
    factors = [factor for term in recipe["terms"] for factor in term]
    found = [recipe["outcome"] if outcome else None, *factors, *recipe["offsets"], recipe["trials"]]
    return list(dict.fromkeys(filter(None, found)))


def used_columns(frame: pd.DataFrame, recipe: Recipe, *, outcome: bool) -> dict[str, pd.Series]:
    expressions = expressions_of(recipe, outcome=outcome)
    names = list(dict.fromkeys(name for x in expressions for name in columns_in(parse(x))))
    return {
        name: frame[column] for name, column in zip(names, find_columns(frame, names), strict=True)
    }


def complete_rows(
    frame: pd.DataFrame,
    columns: list[pd.Series],
    *,
    drop_missing: bool,
    worded: Collection[Any] = (),
) -> tuple[np.ndarray, pd.DataFrame]:
    """Which rows have all of `columns`, and the missing values to report.

    In the columns named in `worded`, words such as "NA" are known to be text.
    """
    gaps = {x.name: blanks(x, words_too=x.name not in worded) for x in columns}
    incomplete = np.logical_or.reduce([np.zeros(len(frame), bool), *gaps.values()])
    if not incomplete.any():
        return ~incomplete, _NO_GAPS
    # A row with nothing at all in it is a spreadsheet's spacing, not missing data.
    empty = np.logical_and.reduce([blanks(column) for _, column in frame.items()])
    gaps = {name: gap & ~(empty & (frame.shape[1] > 1)) for name, gap in gaps.items()}
    if not drop_missing:
        _refuse_blanks(gaps, frame.index, "pass drop_missing=True to leave such rows out")
    return ~incomplete, pd.DataFrame(gaps)


def _refuse_blanks(gaps: dict[Any, np.ndarray], index: pd.Index, remedy: str) -> None:
    for name, gap in gaps.items():
        if gap.any():
            _, row = first_row(gap, index)
            raise ValueError(f"{row} has a missing value (NaN) in {name}. Fill it in, or {remedy}.")


def _column_of(expression: str, evaluator: Evaluator) -> pd.Series:
    node = parse(expression)
    if isinstance(node, ast.Name):
        return evaluator.columns[node.id]
    with np.errstate(all="ignore"):
        return pd.Series(evaluator.numeric(node), evaluator.index, name=expression)


def _design(
    recipe: Recipe, evaluator: Evaluator, family: Family, y: Any, offset: Any, trials: Any
) -> tuple[Design, Any]:
    with np.errstate(all="ignore"):
        design = _matrix(recipe["terms"], evaluator)
        offsets = [evaluator.numeric(parse(expression)) for expression in recipe["offsets"]]
    refuse_non_finite(design)
    if recipe["trials"]:
        trials = _column_of(recipe["trials"], evaluator)
    design, y = complete(design, family, y, offset, trials, labelled=True)
    if offsets:
        start = np.zeros(len(design.X)) if design.offset is None else design.offset
        design = design._replace(offset=sum(offsets, start))
    return design, y


def _matrix(terms: list[list[str]], evaluator: Evaluator) -> Design:
    """Formulaic codes the categories and multiplies out the terms, on values worked out here."""
    nodes = {expression: parse(expression) for term in terms for expression in term}
    names = {x: node.id if isinstance(node, ast.Name) else x for x, node in nodes.items()}
    rows = len(evaluator.index)
    values = {names[x]: _factor(evaluator.value(node), x, rows) for x, node in nodes.items()}
    widths = {name: _width(value) for name, value in values.items()}
    check_size(rows, sum(math.prod(widths[names[x]] for x in term) for term in terms))
    formula = SimpleFormula(
        [
            Term(
                [Factor(names[x], eval_method="lookup") for x in term]
                or [Factor("1", eval_method="literal")]
            )
            for term in terms
        ],
        _ordering="none",
    )
    spec = ModelSpec(formula=formula, na_action="ignore", output="numpy")
    matrix = spec.get_model_matrix(pd.DataFrame(index=pd.RangeIndex(rows)), context=values)
    variables = [
        frozenset(name for x in term for name in columns_in(nodes[x]))
        for term, part in zip(terms, matrix.model_spec.structure, strict=True)
        for _ in part.columns
    ]
    columns = list(matrix.model_spec.column_names)
    return Design(evaluator.index, columns, np.asarray(matrix, float), variables=variables)


def _factor(value: Any, expression: str, rows: int) -> Any:
    if isinstance(value, pd.Categorical):
        return pd.Series(value, copy=False)
    if not isinstance(value, dict) and np.shape(value)[:1] != (rows,):
        raise ValueError(f"The term {expression} must have a value for each row.")
    return value.astype(float) if type(value) is np.ndarray and value.dtype == bool else value


def _width(value: Any) -> int:
    if isinstance(value, dict):
        return len(value)
    if isinstance(value.dtype, pd.CategoricalDtype):
        return max(len(value.dtype.categories) - 1, 1)
    return math.prod(value.shape[1:])


def recipe_to_record(recipe: Recipe) -> Any:
    """Transforms keep arrays and dicts with integer keys, which JSON would not give back."""

    def plain(value: Any) -> Any:
        if isinstance(value, np.ndarray):
            return {"array": value.tolist()}
        if isinstance(value, dict) and any(isinstance(key, int) for key in value):
            return {"pairs": [[key, plain(item)] for key, item in value.items()]}
        if isinstance(value, dict):
            return {key: plain(item) for key, item in value.items()}
        if isinstance(value, list):
            return [plain(item) for item in value]
        return value.item() if isinstance(value, np.generic) else value

    return plain(recipe)


def recipe_from_json(text: str) -> Recipe:
    def restore(entry: dict[str, Any]) -> Any:
        if entry.keys() == {"array"}:
            return np.array(entry["array"], float)
        return dict(entry["pairs"]) if entry.keys() == {"pairs"} else entry

    return json.loads(text, object_hook=restore)
