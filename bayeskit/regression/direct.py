"""Drawing any family's posterior in NumPy, with nothing to compile."""

from functools import partial

import numpy as np

from ..inference.blocks import progress_bar
from ..inference.independence import Target, sample_chains
from ..inference.proposal import Proposal
from ..inference.settings import Run
from ..inputs.options import generator
from .laplace import Posterior

# In more dimensions than this, learning a better proposal costs more than NUTS does.
_MOST_ADAPTED = 60


def draw_directly(posterior: Posterior, run: Run) -> dict[str, np.ndarray] | None:
    """Draws with all chains along the first axis, or None if they fail their own check."""
    size = len(posterior.frame.centre)
    proposal = Proposal(np.ones(1), np.zeros((1, size)), np.eye(size)[None])
    rng, rounds = generator(run.seed), 7 if size <= _MOST_ADAPTED else 1
    with progress_bar("Weighing proposals", None) as bar:
        target = Target(partial(posterior.log_density, progress=bar), proposal)
        result = sample_chains([target], run.chains, run.draws, rng, rounds=rounds)
    return None if result is None else posterior.natural(result[1].reshape(size, -1))
