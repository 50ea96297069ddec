"""Simulation studies: many splits of one population, and a Bayes factor on each."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from ..inference.blocks import blocks, progress_bar
from ..inference.parallel import spread
from ..inputs.options import Seed, check_limit, choice, flag, generator, seed_number, whole_number
from .data import SOURCE, Items, read_items
from .estimation import estimate
from .parameters import DirichletPrior
from .scoring import as_totals, check_any_prior, prepare, score
from .splitting import BACKGROUNDS, Plan, background_rows, draw_rows, members_of, read_sizes

MAX_ROUNDS = 1_000_000


def study(
    items: Any,
    prior: Any = None,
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
        As in `bayes_factor`. By default a Dirichlet prior is estimated from each split's
        background. So is alpha alone under ``DirichletPrior(None, concentration)``.
    background, replace
        As in `split`.

    Returns
    -------
    A row for each split: ``round``, ``same_source``, ``reference_source``, ``questioned_source``,
    ``log10`` and ``error``.
    """
    parts = None if prior is None else check_any_prior(prior).parts
    read = read_items("items", items, source, parts)
    data = prepare("items", read, prior, detection_limit)
    if len(read.sources) < 2:
        raise ValueError("A study needs items from two sources or more, named in a source column.")
    check_limit(whole_number("rounds", rounds), "rounds", MAX_ROUNDS)
    estimated = prior is None or getattr(prior, "alpha", 1) is None
    anywhere, rule = np.ones(len(read.sources), bool), choice("background", background, BACKGROUNDS)
    plan = Plan(
        read.codes,
        *members_of(read.codes),
        anywhere,
        anywhere,
        "",
        read_sizes(n_reference, n_questioned),
        rule,
        flag("replace", replace),
    )
    # Each split has its own random stream, whatever the prior and the number of workers.
    run = partial(
        _run, read._replace(values=data), plan, prior, estimated, seed_number(random_seed)
    )
    batches, results = blocks(2 * rounds, 1, size=4 if estimated else 200), []
    with progress_bar("Splits", 2 * rounds, show=progressbar) as bar:
        for table in spread(run, ((range(x.start, x.stop),) for x in batches)):
            results.append(table)
            bar.update(len(table))
    return pd.concat(results, ignore_index=True)


def _run(
    items: Items, plan: Plan, prior: Any, estimated: bool, seed: int, splits: range
) -> pd.DataFrame:
    """`items` holds prepared values. Even splits are same-source."""
    if estimated and len(splits) > 1:
        return pd.concat(_run(items, plan, prior, True, seed, range(k, k + 1)) for k in splits)
    sides: list[np.ndarray] = []
    for number in splits:
        own = plan._replace(relation="different" if number % 2 else "same")
        *drawn, pool = draw_rows(own, generator(seed, number))
        sides += drawn
    if estimated:
        rest = background_rows(plan, np.concatenate(sides), pool)
        prior = _estimated(items.values[rest], items.codes[rest], prior)
    sets = np.repeat(np.arange(len(sides)), list(map(len, sides)))
    pairs = np.arange(len(sides)).reshape(-1, 2)
    first, second = items.codes[[side[0] for side in sides]][pairs].T
    columns = {
        "round": np.array(splits) // 2,
        "same_source": first == second,
        "reference_source": items.sources[first],
        "questioned_source": items.sources[second],
    }
    return pd.DataFrame(
        columns | score(prior, items.parts, items.values[np.concatenate(sides)], sets, pairs)
    )


def _estimated(prepared: np.ndarray, codes: np.ndarray, prior: Any) -> DirichletPrior:
    if not len(codes):
        raise ValueError("A split leaves no background to estimate the prior from.")
    totals = as_totals(prepared, pd.factorize(codes)[0])
    return DirichletPrior(*estimate(totals, prior and prior.concentration))
