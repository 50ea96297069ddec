"""Simulation studies: many splits of one population, and a Bayes factor on each."""

import math
from typing import Any

import numpy as np
import pandas as pd

from ..inference.blocks import blocks, progress_bar
from ..inputs.options import Seed, choice, seed_number, whole_number
from .data import SOURCE, Compositions, close, read_items, read_limits
from .estimation import estimate
from .evidence import log_bayes_factors
from .likelihood import Totals
from .parameters import DirichletPrior, alpha_for, check_prior
from .splitting import BACKGROUNDS, Plan, draw_rows, read_sizes

MAX_ROUNDS = 1_000_000


def study(
    items: Any,
    prior: DirichletPrior | None = None,
    *,
    rounds: int = 100,
    n_reference: int = 5,
    n_questioned: int = 3,
    source: Any = SOURCE,
    background: str = "unobserved",
    replace: bool = False,
    detection_limit: Any = None,
    progressbar: bool = True,
    random_seed: Seed = None,
) -> pd.DataFrame:
    """Bayes factors for `rounds` same-source splits and as many different-source ones.

    Parameters
    ----------
    prior
        By default it is estimated from each split's background. So is alpha alone under
        ``DirichletPrior(None, concentration)``.
    background, replace
        As in `split`.

    Returns
    -------
    A row for each split: ``round``, ``same_source``, ``reference_source``, ``questioned_source``,
    ``log10`` and ``error``.
    """
    parts = None if prior is None else check_prior(prior).parts
    read = read_items("items", items, source, parts, owner="the prior")
    data = close("items", read, read_limits(detection_limit, read.parts))
    if len(read.sources) < 2:
        raise ValueError("A study needs items from two sources or more, named in a source column.")
    if whole_number("rounds", rounds) > MAX_ROUNDS:
        raise ValueError(f"{rounds:,} rounds pass the limit of {MAX_ROUNDS:,}.")
    alpha = None if prior is None or prior.alpha is None else alpha_for(prior, read.parts)
    anywhere, rule = np.ones(len(read.sources), bool), choice("background", background, BACKGROUNDS)
    plan = Plan(
        read.codes, anywhere, anywhere, "", read_sizes(n_reference, n_questioned), rule, replace
    )
    seed, results = seed_number(random_seed), []
    with progress_bar("Splits", 2 * rounds, show=progressbar) as bar:
        for block in blocks(2 * rounds, 1, size=1 if alpha is None else 200):
            splits = range(block.start, block.stop)
            results.append(_run(data, plan, alpha, prior and prior.concentration, seed, splits))
            bar.update(len(splits))
    reference, questioned, log, error = map(np.concatenate, zip(*results, strict=True))
    return pd.DataFrame(
        {
            "round": np.repeat(np.arange(rounds), 2),
            "same_source": reference == questioned,
            "reference_source": read.sources[reference],
            "questioned_source": read.sources[questioned],
            "log10": log / math.log(10),
            "error": error / math.log(10),
        }
    )


def _run(
    data: Compositions,
    plan: Plan,
    alpha: np.ndarray | None,
    concentration: Any,
    seed: int,
    splits: range,
) -> tuple[np.ndarray, ...]:
    """Each split has its own random stream. With no alpha, `splits` must hold just one."""
    sides: list[np.ndarray] = []
    for number in splits:
        relation = "different" if number % 2 else "same"
        *drawn, rest = draw_rows(
            plan._replace(relation=relation), np.random.default_rng([seed, number])
        )
        sides += drawn
    if alpha is None:
        if not rest.size:
            raise ValueError("A split leaves no background to estimate the prior from.")
        codes = np.unique(plan.codes[rest], return_inverse=True)[1]
        alpha, concentration = estimate(Totals.of(data.take(rest), codes), concentration)
    sets = np.repeat(np.arange(len(sides)), list(map(len, sides)))
    totals, pairs = (
        Totals.of(data.take(np.concatenate(sides)), sets),
        np.arange(len(sides)).reshape(-1, 2),
    )
    sources = plan.codes[[side[0] for side in sides]]
    return sources[::2], sources[1::2], *log_bayes_factors(totals, alpha, concentration, pairs)
