"""A normal prior estimated from background items, by EM with a little shrinkage."""

from typing import Any

import numpy as np
from scipy.cluster import hierarchy
from scipy.linalg import block_diag
from scipy.special import gammaln

from ...inputs.options import choice, whole_number
from ...inputs.tables import listing
from ..data import SOURCE, Items, read_items, read_limits
from .likelihood import Whitened, source_means
from .parameters import SCALES, Block, NormalPrior, coordinate_names, coordinates

_NU_GRID = np.geomspace(1, 200, 40)[:, None]
_MAX_CLUSTERED = 1500


def estimate_normal_prior(
    background: Any,
    *,
    scale: str = "linear",
    components: int = 1,
    heavy_tails: bool = True,
    independent: bool = False,
    source: Any = SOURCE,
    detection_limit: Any = None,
) -> NormalPrior:
    """A `NormalPrior` of the given form. `learn` chooses the form, and calibrates it too.

    Examples
    --------
    >>> from bayeskit.sources import simulate_normal
    >>> items = simulate_normal(NormalPrior(5, 4, 1), 2000, 3, random_seed=1).items
    >>> estimate_normal_prior(items, heavy_tails=False).between.round().item()
    4.0
    """
    items = read_items("background", background, source)
    parts = ordered_parts(items, choice("scale", scale, SCALES))
    values = coordinates(
        "background", items, read_limits(detection_limit, items.parts), scale, parts
    )
    if len(items.sources) < 2 * whole_number("components", components):
        raise ValueError(
            f"The background has {len(items.sources)} source(s), but needs two for each component."
        )
    refuse_constants(values, items.codes, scale, parts)
    return estimate(values, items.codes, scale, parts, components, heavy_tails, independent)


def ordered_parts(items: Items, scale: str) -> list[Any]:
    """For log-ratios the denominator comes last: the part that is largest at its smallest."""
    if scale != "logratio":
        return items.parts
    if len(items.parts) < 2:
        raise ValueError("Log-ratios need two parts or more.")
    last = items.parts[items.values.min(axis=0).argmax()]
    return [*(part for part in items.parts if part != last), last]


def refuse_constants(values: np.ndarray, codes: np.ndarray, scale: str, parts: list[Any]) -> None:
    means = source_means(values, codes)
    residuals = values - means[codes]
    if (fixed := np.abs(residuals).max(axis=0) <= 1e-13 * np.abs(values).max(axis=0)).any():
        names = listing(np.array(coordinate_names(scale, parts))[fixed])
        raise ValueError(
            f"In the background, {names} never varies within a source, so its noise is unknown. "
            "Sources need repeated items, and a column that is no measurement must be dropped."
        )


def estimate(
    values: np.ndarray,
    codes: np.ndarray,
    scale: str,
    parts: list[Any],
    components: int,
    heavy_tails: bool,
    independent: bool,
) -> NormalPrior:
    residuals = values - source_means(values, codes)[codes]
    size = values.shape[1]
    found = [
        _fit_block(values[:, own], residuals[:, own], codes, components, heavy_tails)
        for own in ([slice(k, k + 1) for k in range(size)] if independent else [slice(None)])
    ]
    return NormalPrior(
        np.hstack([block.means for block in found]),
        [block_diag(*(block.between[k] for block in found)) for k in range(components)],
        block_diag(*(block.within for block in found)),
        weights=np.column_stack([block.weights for block in found]),
        nu=[block.nu for block in found],
        scale=scale,
        independent=independent,
        parts=parts,
    )


def _shrunk(scatter: np.ndarray, count: Any) -> np.ndarray:
    """A covariance whose correlations are damped where `count` is small for its size."""
    share = len(scatter) / (len(scatter) + 2 * count)
    return ((1 - share) * scatter + share * np.diag(scatter.diagonal())) / count


def _within(
    residuals: np.ndarray, codes: np.ndarray, floor: np.ndarray, heavy_tails: bool
) -> tuple[np.ndarray, float, np.ndarray]:
    """The covariance, nu, and each source's precision, from the scatter about sources' means."""
    freedom, size = np.bincount(codes) - 1, residuals.shape[1]
    pooled = _shrunk(residuals.T @ residuals, freedom.sum())
    # A fold of the background may lack the only sources in which something is detected.
    within = pooled = pooled + np.diag(floor * (pooled.diagonal() < floor))
    nu, precision = np.inf, np.ones(len(freedom))
    for _ in range(12 * heavy_tails):
        white = residuals @ np.linalg.inv(np.linalg.cholesky(within)).T
        squares, half = np.bincount(codes, np.vecdot(white, white)), (_NU_GRID + freedom * size) / 2
        logs = -half * np.log(_NU_GRID + squares) + _NU_GRID / 2 * np.log(_NU_GRID)
        distinct, repeats = np.unique(freedom, return_counts=True)
        gammas = gammaln((_NU_GRID + distinct * size) / 2) - gammaln(_NU_GRID / 2)
        nu = _NU_GRID[(logs.sum(axis=1) + gammas @ repeats).argmax(), 0]
        precision = (nu + freedom * size) / (nu + squares)
        # Dividing by the mean precision reaches the same fixed point, much sooner.
        scatter = (residuals.T * precision[codes]) @ residuals / precision[freedom > 0].mean()
        # The floor is for sources whose repeats are identical, as rounding and non-detects make.
        within = _shrunk(scatter, freedom.sum()) + 1e-3 * np.diag(pooled.diagonal())
    return within, nu, precision


def _fit_block(
    values: np.ndarray, residuals: np.ndarray, codes: np.ndarray, components: int, heavy_tails: bool
) -> Block:
    within, nu, precision = _within(
        residuals, codes, 1e-20 * (values**2).mean(axis=0) + 1e-200, heavy_tails
    )
    means, size = source_means(values, codes), values.shape[1]
    noise, centred = 1 / precision / np.bincount(codes), means - means.mean(axis=0)
    overall = _shrunk(centred.T @ centred, len(means)) + 1e-3 * within
    # Each component gets a few imagined sources, spread as if the components tiled the whole.
    imagined, target = (size + 2) / 2, overall / components ** min(2 / size, 2)
    claims = _first_claims(centred / np.sqrt(overall.diagonal()), components)
    located, uncertainty = np.broadcast_to(means, (components, *means.shape)), np.zeros(())
    for _ in range(9):
        mass = claims.sum(axis=1)
        centres = ((claims[:, None] @ located)[:, 0] + 1e-6 * means.mean(axis=0)) / (
            mass[:, None] + 1e-6
        )
        gaps = located - centres[:, None]
        between = (gaps.mT * claims[:, None]) @ gaps + uncertainty + imagined * target
        between /= (mass + imagined)[:, None, None]
        block = Block(slice(None), (mass + 1) / (mass + 1).sum(), centres, between, within, nu)
        model = Whitened(block)
        sets, back = model.sets(values, codes), model.root @ model.axes
        if components > 1:
            claims = model.integrate(sets)[2]
        trust = model.variances[:, None] / (model.variances[:, None] + noise[:, None])
        located = centres[:, None] + (trust * model.offsets(sets)) @ back.mT
        uncertainty = (back * ((claims * noise)[:, None] @ trust)) @ back.mT
    return block


def _first_claims(points: np.ndarray, components: int) -> np.ndarray:
    """Ward's clusters, which need no random start. Past a limit, of an even sample."""
    claims = np.zeros((components, len(points)))
    chosen = np.arange(0, len(points), 1 + len(points) // _MAX_CLUSTERED)
    if components == 1:
        return claims + 1
    claims[
        hierarchy.fcluster(hierarchy.ward(points[chosen]), components, "maxclust") - 1, chosen
    ] = 1
    return claims
