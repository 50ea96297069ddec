"""The Dirichlet-Dirichlet model in PyMC."""

from functools import partial
from types import SimpleNamespace
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.logprob.transforms import Transform
from pytensor.gradient import disconnected_grad

from ..inference.labels import add_index_to_model
from ..inference.nuts import compile_once, refit
from ..inference.priors import Gamma
from ..inference.settings import Run, Sample
from . import censoring
from .data import SOURCE, UNDERFLOW
from .estimation import estimate
from .evidence import weigh
from .parameters import LOG_TOTAL, DirichletPrior
from .problem import Problem, pose
from .storage import CONSTANT_DIMS, constants


def dirichlet_model(
    items: Any, prior: Any, *, source: Any = SOURCE, detection_limit: Any = None
) -> pm.Model:
    """The PyMC model for the arguments of `fit`.

    Parts of theta can be far too small for floating point, so the unknown is ``log_theta``, and
    ``theta`` follows from it. The observed variable is ``composition``, with 0 where censored.

    Examples
    --------
    >>> from bayeskit.sources import DirichletPrior
    >>> model = dirichlet_model([[0.2, 0.8], [0.3, 0.7]], DirichletPrior([1, 1]))
    >>> [variable.name for variable in model.free_RVs]
    ['log_theta']
    """
    problem = pose(items, prior, source, detection_limit)
    with pm.Model() as model:
        _add_variables(problem, _inputs(problem))
    return model


def observe_compositions(
    items: Any,
    *,
    alpha: Any,
    concentration: Any = 1,
    source: Any = SOURCE,
    detection_limit: Any = None,
) -> Any:
    """Add theta and the likelihood to the enclosing model, and return the observed variable.

    `alpha` and `concentration` are any PyMC expressions, shared or with a row for each source.
    Sources are in order of appearance.
    """
    problem = pose(items, DirichletPrior(None, Gamma(0.5, 1e-5)), source, detection_limit)
    inputs = {name: x for name, x in _inputs(problem).items() if "concentration" not in name}
    return _add_variables(problem, inputs, alpha, concentration)


def _inputs(problem: Problem) -> dict[str, Any]:
    """Every number in the model. As `pm.Data`, they can change with no new compilation."""
    totals, alpha = problem.totals, problem.alpha
    if alpha is None:
        several = len(totals.items) > 1
        alpha = estimate(totals, problem.concentration)[0] if several else np.ones(totals.logs.size)
    evidence = weigh(totals, alpha, problem.concentration)
    theta = evidence.per_set(evidence.slices.mean / np.exp(evidence.place)[:, None])
    # A part that is rarely seen has a long tail to the left of where its density falls away.
    edge = theta / np.minimum(np.maximum(alpha, 1e-100) + totals.seen, 1)
    pivot = np.eye(len(alpha))[theta.argmax(axis=1)]
    return constants(problem) | {
        "observed_composition": problem.data.shares,
        "theta_pivot": pivot,
        "theta_unseen": (totals.seen == 0).astype(float),
        "theta_start": np.log(edge / theta.max(axis=1, keepdims=True)),
    }


def _add_variables(
    problem: Problem, inputs: dict[str, Any], alpha: Any = None, concentration: Any = None
) -> Any:
    pm.modelcontext(None).add_coord("part", list(map(str, problem.items.parts)))
    add_index_to_model(problem.items.labels, "item")
    add_index_to_model(problem.items.sources, "source")
    dims = CONSTANT_DIMS | {"observed_composition": ("item", "part")}
    dims |= dict.fromkeys(["theta_pivot", "theta_start", "theta_unseen"], ("source", "part"))
    data = {name: pm.Data(name, value, dims=dims.get(name)) for name, value in inputs.items()}
    if alpha is None:
        alpha = data["alpha"] if "alpha" in data else _learned_alpha(len(problem.items.parts))
        if (concentration := data.get("concentration")) is None:
            shape, rate = data["concentration_shape"], data["concentration_rate"]
            concentration = pm.Gamma("concentration", shape, rate, dims="source")
    log_theta = pm.CustomDist(
        "log_theta",
        pt.broadcast_to(pt.as_tensor(alpha), data["theta_start"].shape),
        data["theta_pivot"],
        data["theta_start"],
        data["theta_unseen"],
        dist=lambda alpha, pivot, start, unseen, size: _draw_log_dirichlet(alpha, size),
        logp=_log_dirichlet,
        support_point=lambda value, size, *inputs: pt.special.log_softmax(inputs[2], axis=-1),
        signature="(k),(k),(k),(k)->(k)",
        default_transform=_Stretched(),
        dims=("source", "part"),
    )
    pm.Deterministic("theta", pt.exp(log_theta), dims=("source", "part"))
    concentration = pt.broadcast_to(concentration, log_theta.shape[:1])
    log_a, own = log_theta + pt.log(concentration)[:, None], data["item_source"]
    constant = pt.gammaln(concentration) - pt.gammaln(1 + pt.exp(log_a)).sum(axis=-1)
    return pm.CustomDist(
        "composition",
        log_a[own],
        concentration[own],
        constant[own],
        data["limit"],
        dist=_draw_items,
        logp=partial(_log_items, laboratory=problem.totals.patterns is not None),
        signature="(k),(),(),(k)->(k)",
        observed=data["observed_composition"],
        dims=("item", "part"),
    )


def _learned_alpha(parts: int) -> Any:
    direction = pm.Dirichlet("alpha_mean", np.ones(parts), dims="part")
    return pm.Deterministic(
        "alpha", pm.LogNormal("alpha_total", *LOG_TOTAL) * direction, dims="part"
    )


def _draw_log_dirichlet(a: Any, size: Any) -> Any:
    if not pm.distributions.shape_utils.rv_size_is_none(size):
        a = pt.broadcast_to(a, pt.concatenate([size, a.shape[-1:]]))
    logs = pt.log(pm.Gamma.dist(a + 1, 1)) - pm.Exponential.dist(pt.maximum(a, 1e-290))
    return pt.special.log_softmax(logs, axis=-1)


def _log_dirichlet(log_theta: Any, alpha: Any, *_: Any) -> Any:
    """The density of theta's log-ratios."""
    return pt.gammaln(alpha.sum(axis=-1)) + (alpha * log_theta - pt.gammaln(alpha)).sum(axis=-1)


def _draw_items(log_a: Any, concentration: Any, constant: Any, limit: Any, size: Any) -> Any:
    shares = pt.exp(_draw_log_dirichlet(pt.exp(log_a), size))
    seen = pt.where((shares > limit) | pt.eq(shares, shares.max(axis=-1, keepdims=True)), shares, 0)
    return seen / seen.sum(axis=-1, keepdims=True)


def _log_items(
    shares: Any, log_a: Any, concentration: Any, constant: Any, limit: Any, *, laboratory: bool
) -> Any:
    a, censored = pt.exp(pt.maximum(log_a, -700)), shares <= UNDERFLOW
    logs = pt.log(pt.where(censored, limit, shares))
    value = constant + (a * logs + pt.where(censored, 0, log_a - logs)).sum(axis=-1)
    if not laboratory:
        return value
    inputs = a, concentration[..., None], pt.where(censored, pt.maximum(limit, 1e-30), 1e-30)
    value += (censored * censoring.alone(*inputs, _PYTENSOR)).sum(axis=-1)
    return value + censoring.together(*inputs, censored, -1, _PYTENSOR)


def _betainc(a: Any, b: Any, x: Any) -> Any:
    """The same value as PyTensor's, whose own gradient is far too slow: this takes differences."""
    fixed_a, fixed_b = disconnected_grad(a), disconnected_grad(b)
    value, by_a, by_b = (
        pt.log(pt.maximum(pt.betainc(fixed_a * (1 + up), fixed_b * (1 + across), x), 1e-300))
        for up, across in ((0, 0), (1e-7, 0), (0, 1e-7))
    )
    change = (by_a - value) * (a / fixed_a - 1) + (by_b - value) * (b / fixed_b - 1)
    return pt.exp(value + 1e7 * change)


_PYTENSOR = SimpleNamespace(
    **{name: getattr(pt, name) for name in ("where", "log", "log1p", "exp")},
    betainc=_betainc,
    betaln=pt.special.betaln,
)


class _Stretched(Transform):
    """Samplers move z, which gives each part's log-ratio to a large part, the pivot.

    It is start + y - 1 / y, with y = softplus(z): linear to the right, and exponential to the
    left, where an unseen part has a tail of length 1 / alpha. For such a part z is shifted by
    log alpha, which frees it of alpha. The inputs are those of ``log_theta``.
    """

    name = "stretched"
    ndim_supp = 1

    def forward(self, value: Any, *inputs: Any) -> Any:
        pivot, start = inputs[2:4]
        ratios = value - (value * pivot).sum(axis=-1, keepdims=True) - start
        y = pt.exp(pt.arcsinh(_without(pivot, ratios) / 2))
        return y + pt.log1mexp(-y) - self._shift(*inputs)

    def backward(self, value: Any, *inputs: Any) -> Any:
        pivot, start = inputs[2:4]
        y, gap = pt.softplus(value + self._shift(*inputs)), pt.zeros_like(value[..., :1])
        early, late = (pt.concatenate(x, axis=-1) for x in ([y - 1 / y, gap], [gap, y - 1 / y]))
        ratios = (1 - pivot) * (start + pt.where(pivot.cumsum(axis=-1), late, early))
        return pt.special.log_softmax(ratios, axis=-1)

    def log_jac_det(self, value: Any, *inputs: Any) -> Any:
        z = value + self._shift(*inputs)
        return (pt.log1p(pt.softplus(z) ** -2) - pt.softplus(-z)).sum(axis=-1)

    @staticmethod
    def _shift(size: Any, alpha: Any, pivot: Any, start: Any, unseen: Any, *_: Any) -> Any:
        return _without(pivot, -unseen * pt.log1p(1 / alpha))


def _without(pivot: Any, values: Any) -> Any:
    return pt.where(pivot.cumsum(axis=-1)[..., :-1], values[..., 1:], values[..., :-1])


def sample_by_nuts(problem: Problem, run: Run) -> Sample:
    """Compiles once for each number of sources and parts, and kind of prior and of limits."""
    inputs, totals = _inputs(problem), problem.totals
    key = ("dirichlet", totals.logs.shape, totals.patterns is None, *inputs)
    compiled = compile_once(key, lambda: _add_variables(problem, inputs))
    names = ["log_theta", *["concentration"] * isinstance(problem.concentration, Gamma)]
    names += ["alpha_mean", "alpha_total", "alpha"] * (problem.alpha is None)
    return refit(compiled, inputs, names, run, persist=True)
