"""Drawing each source's posterior in NumPy, for a known alpha.

The proposal comes from the same quadrature as the marginal likelihood: one of its cells of log
concentration, then gamma variables that match the tilted factors there, closed to 1.
"""

from functools import partial
from threading import Event
from typing import NamedTuple

import numpy as np
from scipy.special import gammaln

from ..inference.blocks import blocks, progress_bar
from ..inference.independence import Target, sample_unadapted
from ..inference.logs import log_sum_exp
from ..inference.parallel import in_threads
from ..inference.priors import Gamma
from ..inference.settings import Run
from ..inputs.options import generator
from .evidence import Evidence, weigh
from .likelihood import Totals, draw_log_gamma, log_likelihood

# Two widenings of every gamma, and their shares: the wider guards the tails.
_LOOSENESS, _SHARES = np.array([0.9, 0.4]), np.array([0.9, 0.1])


class _Cells(NamedTuple):
    """Points are log theta, then log concentration. Gamma arrays are (2, parts, cells)."""

    place: np.ndarray
    step: float
    share: np.ndarray
    shape: np.ndarray
    log_rate: np.ndarray

    def draw(self, count: int, rng: np.random.Generator) -> np.ndarray:
        cell = rng.choice(len(self.share), count, p=self.share)
        chosen = cell + len(self.share) * (rng.random(count) < _SHARES[1])
        shape, log_rate = (np.hstack(list(x)).take(chosen, 1) for x in (self.shape, self.log_rate))
        logs = draw_log_gamma(rng, shape) - log_rate
        place = self.place[cell] + self.step * (rng.random(count) - 0.5)
        return np.vstack([logs - log_sum_exp(logs, 0), place])

    def log_density(self, points: np.ndarray) -> np.ndarray:
        """Of the log-ratios of theta, and log concentration."""
        cell = np.searchsorted((self.place[1:] + self.place[:-1]) / 2, points[-1])
        total = self.shape.sum(axis=1)
        constant = gammaln(total) - gammaln(self.shape).sum(axis=1) + np.log(_SHARES)[:, None]
        # The two widenings differ by a common factor, which closing removes.
        logs = points[:-1] + self.log_rate[0].take(cell, 1)
        logs -= log_sum_exp(logs, 0)
        narrow = (self.shape[0].take(cell, 1) * logs).sum(axis=0)
        parts = (_LOOSENESS / _LOOSENESS[0])[:, None] * narrow + constant.take(cell, 1)
        return log_sum_exp(parts, 0) + np.log(self.share)[cell]


def _cells(evidence: Evidence, nodes: np.ndarray, most: np.ndarray) -> _Cells:
    """`most` caps the shapes: the tail of a part that is never seen is that of its prior."""
    mean = evidence.slices.mean[nodes]
    shape = np.minimum(mean**2 / evidence.slices.variance[nodes], most)
    shape, share = _LOOSENESS[:, None, None] * shape.T, evidence.share[nodes] ** 0.85 + 1e-9
    place, step = evidence.place[nodes], evidence.step[nodes[0]]
    return _Cells(place, step, share / share.sum(), shape, np.log(shape / mean.T))


def log_posterior(
    totals: Totals, alpha: np.ndarray, concentration: float | Gamma, points: np.ndarray
) -> np.ndarray:
    """For one source, in the coordinates of `_Cells`."""
    value = alpha @ points[:-1]
    for block in blocks(len(value), len(alpha)):
        drawn = np.exp(points[None, -1:, block])
        value[block] += log_likelihood(totals, points[None, :-1, block], drawn)[0]
    if isinstance(concentration, Gamma):
        value += concentration.log_density(np.exp(points[-1])) + points[-1]
    return value


def draw_directly(
    totals: Totals, alpha: np.ndarray, concentration: float | Gamma, run: Run
) -> dict[str, np.ndarray] | None:
    """Draws as (chain, draw, source, ...), or None if those of any source fail their check."""
    alpha, sources = np.maximum(alpha, 1e-100), len(totals.items)
    evidence = weigh(totals, alpha, concentration)
    order = np.lexsort([evidence.place, evidence.owner])
    nodes = np.split(order, np.bincount(evidence.owner).cumsum()[:-1])
    draws, failed = np.empty((run.chains, run.draws, sources, len(alpha) + 1)), Event()

    def fill(source: int) -> None:
        if failed.is_set():
            return
        own = totals.take([source])
        cells = _cells(evidence, nodes[source], np.where(own.seen == 0, alpha, np.inf))
        target = Target(partial(log_posterior, own, alpha, concentration), cells)
        points = sample_unadapted(target, run.chains, run.draws, generator(run.seed, 0, source))
        if points is None:
            failed.set()
        else:
            draws[:, :, source] = points.transpose(1, 2, 0)
        bar.update()

    with progress_bar("Sampling sources", sources) as bar:
        # On few draws, threads would only wait for each other.
        in_threads(fill, range(sources), worthwhile=run.chains * run.draws > 1000)
    if failed.is_set():
        return None
    unknown = {"concentration": np.exp(draws[..., -1])} if isinstance(concentration, Gamma) else {}
    return {"log_theta": draws[..., :-1], **unknown}
