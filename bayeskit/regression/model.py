"""The regression in PyMC."""

import math
from dataclasses import asdict
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.distributions.shape_utils import rv_size_is_none
from pymc.logprob.transforms import Transform

from ..inference.labels import add_index_to_model
from ..inference.nuts import compile_once, refit
from ..inference.settings import Run, Sample
from .laplace import Posterior, approximate
from .parameters import Prior
from .problem import Problem, pose_matrix


def linear_model(
    X: Any,
    y: Any,
    prior: Prior | None = None,
    *,
    family: str = "normal",
    offset: Any = None,
    trials: Any = None,
) -> pm.Model:
    """The PyMC model with linear predictor ``pt.dot(X, beta)``, for the data of `fit_matrix`.

    Its unknowns are ``beta``, along ``term``, and the family's ``sigma``, ``nu`` or ``alpha``.
    Its observed variable is ``y``, along ``row``. Samplers move in whitened coordinates, so
    uncentred or correlated predictors do not slow them.

    Examples
    --------
    >>> model = linear_model([[1, 0], [1, 1], [1, 2]], [0.1, 1.2, 1.9])
    >>> model.coords["term"]
    ('Intercept', 'x1')
    """
    with pm.Model() as model:
        observe_outcome(X, y, prior, family=family, offset=offset, trials=trials)
    return model


def observe_outcome(
    X: Any,
    y: Any,
    prior: Prior | None = None,
    *,
    effect: Any = None,
    family: str = "normal",
    offset: Any = None,
    trials: Any = None,
) -> Any:
    """Add `linear_model`'s variables to the enclosing model, and return the observed one.

    `effect` is any PyMC expression with a value for each row, such as a varying intercept. It is
    added to the linear predictor. Predictions take it to be 0.
    """
    problem = pose_matrix(X, y, prior, family, offset, trials)
    return _add_variables(problem, _inputs(approximate(problem)), effect)


def _inputs(posterior: Posterior) -> dict[str, Any]:
    """Every number in the model. As `pm.Data`, they can change with no new compilation."""
    problem, terms = posterior.problem, posterior.terms
    design, (mean, root, flat, _) = problem.design, problem.coefficients
    # The extras get their own coordinates, so beta's need to whiten its marginal alone.
    whitened = posterior.frame.root[:terms]
    inputs = {
        "X": design.X,
        "observed_y": problem.y,
        "offset": design.offset,
        "trials": design.trials,
        "beta_prior_mean": mean,
        "beta_prior_sd": problem.coefficients.sd,
        "beta_prior_root": root,
        "beta_prior_whitener": np.linalg.inv(root) * ~flat[:, None],
        "beta_prior_constant": -np.linalg.slogdet(root)[1]
        - (~flat).sum() * math.log(2 * math.pi) / 2,
        "beta_start": posterior.beta.centre,
        "beta_axes": root @ np.linalg.qr(whitened.T, mode="r").T,
    }
    for name, prior in problem.extras.items():
        inputs |= {f"{name}_prior_{key}": value for key, value in asdict(prior).items()}
    return {name: value for name, value in inputs.items() if value is not None}


_DIMS = {
    "X": ("row", "term"),
    **dict.fromkeys(["observed_y", "offset", "trials"], "row"),
    **dict.fromkeys(["beta_prior_mean", "beta_prior_sd", "beta_start"], "term"),
    **dict.fromkeys(["beta_prior_root", "beta_axes"], ("term", "axis")),
    "beta_prior_whitener": ("axis", "term"),
}


def _add_variables(problem: Problem, inputs: dict[str, Any], effect: Any) -> Any:
    terms = problem.design.terms
    coords = {"term": terms, "axis": range(len(terms)), "family": [problem.family.name]}
    pm.modelcontext(None).add_coords(coords)
    add_index_to_model(problem.design.labels, "row")
    data = {name: pm.Data(name, value, dims=_DIMS.get(name)) for name, value in inputs.items()}
    # A tree keeps a coordinate only if some variable lies along it.
    pm.Data("has_effect", [int(effect is not None)], dims="family")
    beta = _coefficients(data, improper=bool(problem.coefficients.flat.any()))
    extras = [
        prior.variable(name, *(data[f"{name}_prior_{key}"] for key in asdict(prior)))
        for name, prior in problem.extras.items()
    ]
    eta = pt.dot(data["X"], beta) + data.get("offset", 0) + (0 if effect is None else effect)
    distribution, parameters = _likelihood(problem.family.name, eta, data.get("trials"), extras)
    return distribution("y", **parameters, observed=data["observed_y"], dims="row")


def _likelihood(family: str, eta: Any, trials: Any, extras: list[Any]) -> tuple[Any, Any]:
    match family:
        case "normal":
            return pm.Normal, {"mu": eta, "sigma": extras[0]}
        case "student_t":
            return pm.StudentT, {"mu": eta, "sigma": extras[0], "nu": extras[1]}
        case "bernoulli":
            return pm.Bernoulli, {"logit_p": eta}
        case "binomial":
            return pm.Binomial, {"n": trials, "logit_p": eta}
        case "poisson":
            return pm.Poisson, {"mu": pt.exp(eta)}
        case _:
            return pm.NegativeBinomial, {"mu": pt.exp(eta), "alpha": extras[0]}


def _coefficients(data: dict[str, Any], *, improper: bool) -> Any:
    """A multivariate normal that may be flat in some directions."""

    def draw(mean: Any, root: Any, *rest: Any) -> Any:
        shape = mean.shape if rv_size_is_none(rest[-1]) else (*rest[-1], mean.shape[-1])
        return mean + pt.matvec(root, (pm.Flat if improper else pm.Normal).dist(size=shape))

    def logp(beta: Any, mean: Any, root: Any, whitener: Any, constant: Any, *_: Any) -> Any:
        return constant - (pt.matvec(whitener, beta - mean) ** 2).sum(axis=-1) / 2

    return pm.CustomDist(
        "beta",
        *(data[f"beta_prior_{part}"] for part in ("mean", "root", "whitener", "constant")),
        data["beta_start"],
        data["beta_axes"],
        dist=draw,
        logp=logp,
        support_point=lambda beta, size, *parameters: parameters[4],
        signature="(k),(k,k),(k,k),(),(k),(k,k)->(k)",
        default_transform=_Whitened(),
        dims="term",
    )


class _Whitened(Transform):
    """Samplers move z, where beta = start + axes @ z: inputs 5 and 6, counting the size."""

    name = "whitened"
    ndim_supp = 1

    def forward(self, value: Any, *inputs: Any) -> Any:
        return pt.linalg.solve(inputs[6], value - inputs[5], b_ndim=1)

    def backward(self, value: Any, *inputs: Any) -> Any:
        return inputs[5] + pt.matvec(inputs[6], value)

    def log_jac_det(self, value: Any, *inputs: Any) -> Any:
        # A constant, which would cost a determinant at every step and moves no sampler.
        return pt.zeros(value.shape[:-1])


def sample_by_nuts(posterior: Posterior, run: Run) -> Sample:
    """Compiles once for each family, number of terms and kind of prior on the extras."""
    problem, terms = posterior.problem, posterior.terms
    inputs = {"offset": np.zeros(len(problem.y))} | _inputs(posterior)
    key = ("regression", problem.family.name, terms, *map(type, problem.extras.values()))
    compiled = compile_once(key, lambda: _add_variables(problem, inputs, None))
    start = np.append(np.zeros(terms), posterior.frame.centre[terms:])
    return refit(compiled, inputs, ["beta", *problem.extras], run, start=start)
