"""The sampling options that every fit shares, and what every sampler gives back."""

from typing import NamedTuple

import numpy as np
import xarray as xr

from ..inputs.options import Seed, check_limit, choice, seed_number, whole_number

MAX_DRAWS = 10_000_000
MAX_DRAWN = 250_000_000


class Run(NamedTuple):
    draws: int
    chains: int
    sampler: str
    seed: int

    def in_chains(self, draws: dict[str, np.ndarray]) -> "Sample":
        """From draws that have all chains along their first axis."""
        shape = self.chains, self.draws
        return Sample({name: x.reshape(*shape, *x.shape[1:]) for name, x in draws.items()})


class Sample(NamedTuple):
    """Each variable's draws, as (chain, draw, ...), and the sample_stats if NUTS made them."""

    draws: dict[str, np.ndarray]
    stats: xr.Dataset | None = None


def plan_run(draws: int, chains: int, sampler: str, random_seed: Seed) -> Run:
    draws, chains = whole_number("draws", draws), whole_number("chains", chains)
    check_limit(draws * chains, "draws in all chains", MAX_DRAWS, "Ask for fewer.")
    return Run(
        draws, chains, choice("sampler", sampler, ("auto", "nuts")), seed_number(random_seed)
    )


def check_draws(run: Run, width: int, what: str) -> None:
    count = run.chains * run.draws
    words = f"numbers, for {count:,} draws of {width:,} {what},"
    check_limit(count * width, words, MAX_DRAWN, "Ask for fewer draws.")
