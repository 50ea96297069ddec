"""A formula's text, parsed by formulaic into a recipe that is plain data."""

import keyword
from typing import Any

import pandas as pd
from formulaic import Formula
from formulaic.errors import FormulaicError
from formulaic.parser.algos import tokenize

from .expressions import QUOTED, columns_in, parse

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
    # Formulaic mangles some names in backticks, so it sees only plain stand-ins for them.
    aliases: dict[str, str] = {}
    plain = QUOTED.sub(
        lambda x: (
            aliases.setdefault(x[0][1:-1], f"_quoted_{len(aliases)}_") if x[0][0] == "`" else x[0]
        ),
        formula,
    )
    try:
        tokens = [token.token for token in tokenize(plain)]
        _refuse_traps(tokens)
        aside = [*named, *(x for x in tokens if x.startswith("offset("))]
        taken = {name for x in aside for name in columns_in(parse(_restored(x, aliases)))}
        available = [aliases.get(name, str(name)) for name in columns if name not in taken]
        parsed = Formula.from_spec(plain, context={"__formulaic_variables_available__": available})
    except (FormulaicError, SyntaxError) as error:
        raise ValueError(
            f"Cannot read the formula {formula!r}. {str(error).splitlines()[0]} "
            "A column name with spaces or symbols goes in `backticks`."
        ) from None
    outcomes = [_factors(term, aliases) for term in getattr(parsed, "lhs", [])]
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
    for factors in (_factors(term, aliases) for term in parsed.rhs):
        if len(factors) == 1 and factors[0].startswith("offset("):
            recipe["offsets"].append(f"I{factors[0].removeprefix('offset')}")
        else:
            recipe["terms"].append(factors)
    recipe["state"]["has constant"] = [] in recipe["terms"]
    return recipe


def _restored(expression: str, aliases: dict[str, str]) -> str:
    for name, alias in aliases.items():
        expression = expression.replace(alias, as_expression(name))
    return expression


def _factors(term: Any, aliases: dict[str, str]) -> list[str]:
    """The constant is the term with no factors."""
    if any(x.eval_method.value == "literal" and x.expr != "1" for x in term.factors):
        raise ValueError(f"To multiply by a number in {term}, write it inside I().")
    return [
        _restored(as_expression(x.expr) if x.eval_method.value == "lookup" else x.expr, aliases)
        for x in term.factors
        if x.eval_method.value != "literal"
    ]


def _refuse_traps(tokens: list[str]) -> None:
    if "|" in tokens:
        raise ValueError(
            "bayeskit fits no group effects such as (1|g). Use C(g), or write the model in PyMC."
        )
    for place, token in enumerate(tokens):
        before = ["", "", "", *tokens[:place]][-3:]
        if token in ("^", "**") and (before[2] != ")" or before[0] == "("):
            raise ValueError(
                "In a formula, x^2 would be just x. For a power, write I(x**2) or poly(x, 2)."
            )
