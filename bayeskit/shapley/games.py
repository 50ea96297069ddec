"""Which coalitions count and by how much, and how the players outside one are filled in."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..inputs.tables import as_list, find_columns, listing

# A stage of this many players has a million coalitions.
MAX_PLAYERS = 20


class Component(NamedTuple):
    """Players drawn together, given all earlier ones and, unless confounded, their known peers."""

    players: list[int]
    confounded: bool


class Game(NamedTuple):
    """Each stage plays its own players, with those of earlier stages known.

    `known` has a row for each coalition: stage by stage, and within one by the bits of its place.
    Values by coalition, times `shares`, give each player's phi, then v(empty) and v(all).
    """

    stages: list[list[int]]
    known: np.ndarray
    shares: np.ndarray


class Result(NamedTuple):
    """For each distinct row: (players + 2, draws) outputs, the undefined mass and its coalition."""

    outputs: np.ndarray
    mass: np.ndarray
    worst: np.ndarray

    @classmethod
    def empty(cls, rows: int, game: Game, draws: int) -> "Result":
        return cls(
            np.zeros((rows, game.shares.shape[1], draws)), np.zeros(rows), np.zeros(rows, int)
        )

    def note(self, rows: Any, mass: np.ndarray, first: int = 0) -> None:
        """Take in the undefined mass, (rows, coalitions), of coalitions from `first` on."""
        worse = mass.max(axis=1) > self.mass[rows]
        self.worst[rows] = np.where(worse, first + mass.argmax(axis=1), self.worst[rows])
        self.mass[rows] = np.maximum(self.mass[rows], mass.max(axis=1))


def too_large(what: str) -> ValueError:
    return ValueError(
        f"{what} The work grows with the players, the background and the rows explained, above all "
        "rows that the background lacks. Merge features with groups=, or use fewer rows of either "
        "kind. For conditional or marginal values, a modest permutations= estimates by sampling."
    )


def build_game(stages: Sequence[Sequence[int]]) -> Game:
    players, counts = sum(map(len, stages)), [2 ** len(stage) for stage in stages]
    if sum(counts) * players > 2**MAX_PLAYERS * (MAX_PLAYERS + 4):
        raise too_large(
            f"{players} players form {sum(counts):,} coalitions, past the exact limit, which is "
            f"that of {MAX_PLAYERS} players in no order."
        )
    known, shares = np.zeros((sum(counts), players), bool), np.zeros((sum(counts), players + 2))
    start = 0
    for stage, count in zip(stages, counts, strict=True):
        own, size = slice(start, start + count), np.bitwise_count(np.arange(count))
        # The chance that a given set of that size comes just before a given player.
        chance = np.array(
            [1 / len(stage) / math.comb(len(stage) - 1, k) for k in range(len(stage))] + [0]
        )
        for bit, player in enumerate(stage):
            known[own, player] = np.arange(count) >> bit & 1
            shares[own, player] = np.where(
                known[own, player], chance[size.astype(int) - 1], -chance[size]
            )
        start += count
        known[start:, stage] = True
    shares[0, -2] = shares[-1, -1] = 1
    return Game([list(stage) for stage in stages], known, shares)


def read_groups(groups: Any, background: pd.DataFrame) -> dict[Any, list[Any]]:
    if groups is None:
        return {name: [name] for name in background}
    if not isinstance(groups, Mapping):
        raise TypeError("groups must be a dict from each group's name to its features.")
    found = {name: find_columns(background, as_list(members)) for name, members in groups.items()}
    _check_partition("groups", list(found.values()), list(background), "feature")
    return found


def read_ordering(ordering: Any, confounded: Any, players: list[Any]) -> list[Component]:
    if ordering is not None and not isinstance(ordering, list | tuple):
        raise TypeError("ordering must be a list of lists of players, causes first.")
    parts = [players] if ordering is None else [find_columns(players, as_list(x)) for x in ordering]
    _check_partition("ordering", parts, players, "player")
    flags = as_list(confounded) if np.ndim(confounded) else [confounded or False] * len(parts)
    if len(flags) != len(parts) or any(flag not in (True, False) for flag in flags):
        raise ValueError(
            f"confounded needs True or False for each of the ordering's {len(parts)} lists, not "
            f"{confounded!r}."
        )
    return [
        Component([players.index(name) for name in part], bool(flag))
        for part, flag in zip(parts, flags, strict=True)
    ]


def _check_partition(name: str, parts: list[list[Any]], whole: list[Any], what: str) -> None:
    listed = [member for part in parts for member in part]
    for fault, culprits in (
        ("leaves out", [member for member in whole if member not in listed]),
        ("repeats", [member for member in whole if listed.count(member) > 1]),
        ("has an empty entry at", [place for place, part in enumerate(parts) if not part]),
    ):
        if culprits:
            raise ValueError(f"{name} must hold each {what} once, but {fault} {listing(culprits)}.")
