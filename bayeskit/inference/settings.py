"""The sampling options that every fit shares."""

from typing import NamedTuple

from ..inputs.options import Seed, choice, seed_number, whole_number

MAX_DRAWS = 10_000_000
MAX_DRAWN = 250_000_000


class Run(NamedTuple):
    draws: int
    chains: int
    sampler: str
    seed: int


def plan_run(draws: int, chains: int, sampler: str, random_seed: Seed) -> Run:
    draws, chains = whole_number("draws", draws), whole_number("chains", chains)
    if draws * chains > MAX_DRAWS:
        raise ValueError(
            f"{chains:,} chains of {draws:,} draws pass the limit of {MAX_DRAWS:,} draws in all. "
            "Ask for fewer."
        )
    return Run(
        draws, chains, choice("sampler", sampler, ("auto", "nuts")), seed_number(random_seed)
    )


def check_draws(run: Run, width: int, what: str) -> None:
    if run.chains * run.draws * width > MAX_DRAWN:
        raise ValueError(
            f"{run.chains * run.draws:,} draws of {width:,} {what} pass the limit of "
            f"{MAX_DRAWN:,} numbers. Ask for fewer draws."
        )
