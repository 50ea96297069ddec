"""A formula's text, parsed by formulaic into a recipe that is plain data."""

import ast
import itertools
import keyword
from typing import Any

import pandas as pd
from formulaic import Formula
from formulaic.errors import FormulaicError
from formulaic.parser.algos import tokenize

from .expressions import parse

type Recipe = dict[str, Any]
"""`terms` lists each term's factors. They, `outcome`, `offsets` and `trials` are expressions."""


def as_expression(name: str) -> str:
    return (
        name
        if name.isidentifier() and name.isascii() and not keyword.iskeyword(name)
        else f"`{name}`"
    )


def parse_formula(formula: str, columns: pd.Index, offset: Any, trials: Any) -> Recipe:
    """`offset` and `trials` join the recipe if they are column names or expressions."""
    if not isinstance(formula, str):
        raise TypeError(
            f"formula must be text such as 'y ~ x', not {type(formula).__name__}. "
            "For a design matrix, use fit_matrix."
        )
    named = [
        as_expression(x) if x in columns else x for x in (offset, trials) if isinstance(x, str)
    ]
    taken = {node.id for x in named for node in ast.walk(parse(x)) if isinstance(node, ast.Name)}
    available = [str(name) for name in columns if name not in taken]
    try:
        _refuse_traps(formula)
        parsed = Formula.from_spec(
            formula, context={"__formulaic_variables_available__": available}
        )
    except (FormulaicError, SyntaxError) as error:
        raise ValueError(
            f"Cannot read the formula {formula!r}. {str(error).splitlines()[0]} "
            "A column name with spaces or symbols goes in `backticks`."
        ) from None
    outcomes = [_factors(term) for term in getattr(parsed, "lhs", [])]
    if [len(factors) for factors in outcomes] != [1]:
        raise ValueError(f"The formula {formula!r} needs one outcome before a ~, as in 'y ~ x'.")
    recipe: Recipe = {
        "text": formula,
        "outcome": outcomes[0][0],
        "terms": [],
        "offsets": named[:1] if isinstance(offset, str) else [],
        "trials": named[-1] if isinstance(trials, str) else None,
        "state": {},
    }
    for factors in map(_factors, parsed.rhs):
        if len(factors) == 1 and factors[0].startswith("offset("):
            recipe["offsets"].append(f"I{factors[0].removeprefix('offset')}")
        else:
            recipe["terms"].append(factors)
    return recipe


def _factors(term: Any) -> list[str]:
    """The constant is the term with no factors."""
    if any(x.eval_method.value == "literal" and x.expr != "1" for x in term.factors):
        raise ValueError(f"To multiply by a number in {term}, write it inside I().")
    return [
        as_expression(factor.expr) if factor.eval_method.value == "lookup" else factor.expr
        for factor in term.factors
        if factor.eval_method.value != "literal"
    ]


def _refuse_traps(formula: str) -> None:
    tokens = list(tokenize(formula))
    if any(token.token == "|" for token in tokens):
        raise ValueError(
            "bayeskit fits no group effects such as (1|g). Use C(g), or write the model in PyMC."
        )
    for base, operation in itertools.pairwise(tokens):
        if operation.token in ("^", "**") and base.token != ")":
            raise ValueError(
                f"In a formula, {base.token}{operation.token}2 would be just {base.token}. "
                f"For a power, write I({base.token}**2) or poly({base.token}, 2)."
            )
