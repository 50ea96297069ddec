"""The expressions inside a formula, such as `log(x + 1)`, worked out without running any code.

A formula may come from a saved file, so it never reaches `eval`. Its syntax tree is walked here,
and can call only what is listed here.
"""

import ast
import operator
import re
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from formulaic import transforms

from ..inputs.columns import first_row, numbers, show
from ..inputs.tables import listing
from ..inputs.variables import as_categories, find_levels, holds_numbers, level_name
from .data import check_size

_UNARY = "abs sqrt square exp expm1 log log2 log10 log1p sin cos tan tanh"
_ELEMENTWISE: dict[str, Any] = {name: getattr(np, name) for name in _UNARY.split()} | {
    "power": lambda x, y: x**y,
    "minimum": np.minimum,
    "maximum": np.maximum,
}
STATEFUL = {
    name: transforms.TRANSFORMS[name]
    for name in ("center", "scale", "standardize", "poly", "bs", "cr", "cs", "cc")
}
_CONTRASTS = {
    **{
        name: transforms.TRANSFORMS[name]
        for name in ("Treatment", "Sum", "Helmert", "Diff", "Poly")
    },
    **{
        f"contr.{name}": getattr(transforms.ContrastsRegistry, name)
        for name in ("treatment", "sum", "helmert", "diff", "poly")
    },
}
_OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
    ast.Pow: operator.pow,
    ast.USub: operator.neg,
    ast.UAdd: operator.pos,
    ast.BitAnd: np.logical_and,
    ast.BitOr: np.logical_or,
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
}
_CALLS = ["I", "C", *_ELEMENTWISE, *STATEFUL]
QUOTED = re.compile(r"""'[^']*'|"[^"]*"|`[^`]*`|\^""")


def parse(expression: str) -> ast.expr:
    """Names in backticks become plain names, and `^` is a power, as in R."""
    names: dict[str, str] = {}

    def translate(match: re.Match[str]) -> str:
        if match[0].startswith("`"):
            names[alias := f"_column_{len(names)}_"] = match[0][1:-1]
            return alias
        return "**" if match[0] == "^" else match[0]

    try:
        tree = ast.parse(QUOTED.sub(translate, expression).strip(), mode="eval").body
    except SyntaxError:
        raise ValueError(
            f"Cannot read {expression!r}. Put a column name with spaces in `backticks`."
        ) from None
    for node in ast.walk(tree):
        if isinstance(node, ast.Name):
            node.id = names.get(node.id, node.id)
    return tree


def columns_in(node: ast.AST) -> list[str]:
    if isinstance(node, ast.Name):
        return [node.id]
    children = list(ast.iter_child_nodes(node))
    if isinstance(node, ast.Call):
        children = (
            [*node.args[:1]] if ast.unparse(node.func) == "C" else [*node.args, *node.keywords]
        )
    elif isinstance(node, ast.Attribute):
        children = []
    return [name for child in children for name in columns_in(child)]


class Evaluator:
    """Evaluates expressions on `columns`. What it learns from them, it keeps in `state`.

    Given the state of a fit, it uses that fit's levels, knots, means and so on.
    """

    def __init__(
        self, columns: dict[str, pd.Series], index: pd.Index, state: dict[str, Any]
    ) -> None:
        self.columns, self.index, self.state = columns, index, state
        self._read: dict[str, Any] = {}

    def value(self, node: ast.expr) -> Any:
        match node:
            case ast.Name(id=name):
                return self._column(name)
            case ast.Constant(value=str() | bool() | None as constant):
                return constant
            case ast.Constant(value=int() | float() as constant):
                return np.float64(constant)
            case ast.Attribute(value=ast.Name(id="np"), attr="pi"):
                return np.float64(np.pi)
            case ast.List(elts=items) | ast.Tuple(elts=items):
                return [self.value(item) for item in items]
            case ast.UnaryOp(op=op, operand=operand) if type(op) in _OPERATORS:
                return _OPERATORS[type(op)](self.numeric(operand))
            case ast.BinOp(left=left, op=op, right=right) if type(op) in _OPERATORS:
                return _OPERATORS[type(op)](self.numeric(left), self.numeric(right))
            case ast.Compare(left=left, ops=[op], comparators=[right]) if type(op) in _OPERATORS:
                return self._compare(left, op, right)
            case ast.Call():
                return self._call(node)
        raise _not_allowed(node)

    def _column(self, name: str) -> Any:
        if name not in self._read:
            column, key = self.columns[name], f"column {name}"
            if key not in self.state:
                self.state[key] = None if holds_numbers(column) else find_levels(column)
            if self.state[key] is not None:
                self._read[name] = as_categories(column, self.state[key])
            else:
                advice = f" If it holds categories, write C({name})."
                self._read[name] = numbers(column, advice=advice).astype(float)
        return self._read[name]

    def numeric(self, node: ast.expr) -> Any:
        value = self.value(node)
        if isinstance(value, np.ndarray | np.number | np.bool_):
            return self._finite(node, value.astype(float, copy=False))
        raise ValueError(f"{ast.unparse(node)} is used as a number, but does not hold numbers.")

    def _finite(self, node: ast.expr, value: Any) -> Any:
        if np.ndim(value) == 1 and (broken := ~np.isfinite(value)).any():
            position, row = first_row(broken, self.index)
            raise ValueError(f"{row} gives {value[position]} for {ast.unparse(node)}.")
        return value

    def _compare(self, left: ast.expr, op: ast.cmpop, right: ast.expr) -> Any:
        subject = self.value(left)
        if isinstance(subject, pd.Categorical) and isinstance(op, ast.Eq | ast.NotEq):
            level = self._level(self.value(right), list(subject.categories), left)
            return _OPERATORS[type(op)](subject, level)
        other = self.value(right)
        other = float(other) if isinstance(other, bool) else self.numeric(right)
        return _OPERATORS[type(op)](self.numeric(left), other)

    def _level(self, label: Any, levels: list[str], owner: ast.expr) -> str:
        if (name := level_name(label)) in levels:
            return name
        close = [level for level in levels if level.casefold() == name.casefold()]
        if len(close) != 1:
            raise ValueError(
                f"{ast.unparse(owner)} has no level {show(name)}, only {listing(levels)}."
            )
        return close[0]

    def _call(self, node: ast.Call) -> Any:
        name = ast.unparse(node.func)
        function = _ELEMENTWISE.get(name.removeprefix("np."))
        if name not in _CALLS and function is None:
            raise _not_allowed(node.func)
        if not node.args or any(not k.arg or k.arg.startswith("_") for k in node.keywords):
            raise _not_allowed(node)
        if name == "C":
            return self._categories(node)
        if name in STATEFUL:
            return self._transform(node, STATEFUL[name])
        wanted = 1 if function is None else getattr(function, "nin", 2)
        if node.keywords or len(node.args) != wanted:
            raise ValueError(f"In {ast.unparse(node)}, {name} takes {wanted} plain argument(s).")
        if function is None:
            return self.value(node.args[0])
        return function(*map(self.numeric, node.args))

    def _transform(self, node: ast.Call, function: Callable[..., Any]) -> Any:
        x, state = self.numeric(node.args[0]), self.state.setdefault(ast.unparse(node), {})
        arguments = [self._setting(argument) for argument in node.args[1:]]
        options = {str(k.arg): self._setting(k.value) for k in node.keywords}
        for size in [*arguments[:1], options.get("df"), options.get("degree")]:
            if isinstance(size, int) and function is not transforms.scale:
                check_size(len(x), size)
        if not state and function is not transforms.center:
            degree = [*arguments, options.get("degree", 1)][0] if function is transforms.poly else 1
            if isinstance(degree, int) and (distinct := len(np.unique(x))) <= degree:
                raise ValueError(f"{ast.unparse(node)} needs more than {distinct} distinct values.")
        if ast.unparse(node.func) in ("cr", "cs", "cc") and self.state.get("has constant"):
            options.setdefault("constraints", "center")  # or the spline repeats the constant
        try:
            return function(x, *arguments, **options, _state=state)
        except (TypeError, ValueError) as error:
            low, high = state.get("lower_bound", -np.inf), state.get("upper_bound", np.inf)
            if (outside := (x < low) | (x > high)).any():
                position, row = first_row(outside, self.index)
                raise ValueError(
                    f"{row} has {x[position]:g}, but {ast.unparse(node)} covers only {low:g} to "
                    f"{high:g}. Fit with wider bounds, with extrapolation='extend', or with cr()."
                ) from None
            raise ValueError(f"Cannot work out {ast.unparse(node)}: {error}") from None

    def _setting(self, node: ast.expr) -> Any:
        value = self.value(node)
        return int(value) if isinstance(value, np.float64) and value.is_integer() else value

    def _categories(self, node: ast.Call) -> Any:
        subject, options = node.args[0], {k.arg: k.value for k in node.keywords}
        coding = options.pop("contrasts", node.args[1] if len(node.args) > 1 else None)
        if len(node.args) > 2 or set(options) - {"levels"}:
            raise ValueError(f"In {ast.unparse(node)}, C takes a column, contrasts and levels=.")
        if isinstance(subject, ast.Name):
            column = self.columns[subject.id]
        else:
            column = pd.Series(
                self._finite_or_levels(subject), self.index, name=ast.unparse(subject)
            )
        if (key := ast.unparse(node)) not in self.state:
            given = self.value(options["levels"]) if options else None
            self.state[key] = find_levels(column) if given is None else list(map(level_name, given))
        levels = self.state[key]
        values = pd.Series(as_categories(column, levels), copy=False)
        return (
            values
            if coding is None
            else transforms.C(values, self._contrasts(coding, levels, subject))
        )

    def _finite_or_levels(self, node: ast.expr) -> Any:
        value = self.value(node)
        return self._finite(node, value) if isinstance(value, np.ndarray) else value

    def _contrasts(self, node: ast.expr, levels: list[str], owner: ast.expr) -> Any:
        call = node if isinstance(node, ast.Call) else ast.Call(node, [], [])
        name, arguments = ast.unparse(call.func), [*call.args, *(k.value for k in call.keywords)]
        if name not in _CONTRASTS or len(arguments) > name.lower().endswith("treatment"):
            raise ValueError(
                f"{ast.unparse(node)} is not a coding that C knows. Use one of "
                f"{', '.join(_CONTRASTS)}; only treatment coding takes an argument, its base level."
            )
        return _CONTRASTS[name](
            *(self._level(self.value(base), levels, owner) for base in arguments)
        )


def _not_allowed(node: ast.expr) -> ValueError:
    return ValueError(
        f"{ast.unparse(node)} is not allowed in a formula, which may use arithmetic, comparisons "
        f"and {', '.join(_CALLS)}. Work out anything else as a column first, and put a name "
        "with dots or spaces in `backticks`."
    )
