"""One explanation's inputs, as both algorithms take them."""

from typing import Any, NamedTuple

import numpy as np

from .games import Component, Game
from .predictions import Predictions
from .table import Table


class Job(NamedTuple):
    """`columns` picks the draws to explain. Unless `restrict`, undefined factors back off."""

    table: Table
    game: Game
    components: list[Component]
    restrict: bool
    predictions: Predictions
    columns: slice
    progress: Any

    @property
    def draws(self) -> int:
        return len(range(self.predictions.draws)[self.columns])

    @property
    def is_conditional(self) -> bool:
        return len(self.components) == 1 and not self.components[0].confounded

    def values(self) -> np.ndarray:
        return self.predictions.values()[:, self.columns]
