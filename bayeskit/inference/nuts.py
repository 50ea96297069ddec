"""NUTS through nutpie, for any PyMC model and for models compiled once and refitted."""

import dataclasses
import time
import warnings
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np
import xarray as xr

from ..inputs.options import Seed, number, whole_number
from .blocks import progress_bar
from .cautions import ConvergenceWarning, warn
from .settings import Run, plan_run
from .tree import provenance

if TYPE_CHECKING:
    import pymc as pm

_TUNE = 1000
_TARGET_ACCEPT = 0.9
_PERSISTENT_THINNING = 4


class _NoStartError(ValueError):
    pass


def sample(
    model: "pm.Model | None" = None,
    *,
    draws: int = 1000,
    chains: int = 4,
    tune: int = _TUNE,
    target_accept: float = _TARGET_ACCEPT,
    progressbar: bool = True,
    random_seed: Seed = None,
) -> xr.DataTree:
    """Sample any PyMC model, and warn in plain words if the chains have not converged.

    NUTS runs through nutpie. A model that NUTS cannot move, such as one with a discrete unknown,
    goes to PyMC's own samplers.

    Parameters
    ----------
    model
        By default, the model of the enclosing ``with`` block.
    draws, chains, tune
        Kept draws a chain, chains, and warm-up steps a chain.
    target_accept
        Raise it towards 1 if there are divergences.
    progressbar
        Under nutpie, the bar appears only once sampling has taken two seconds.
    """
    import pymc as pm
    from pymc.backends.arviz import patch_nutpie_idata

    model = pm.modelcontext(model)
    if not isinstance(model, pm.Model):
        raise TypeError(f"model must be a PyMC model, not {type(model).__name__}.")
    if not model.free_RVs:
        raise ValueError("The model has no unknowns to sample.")
    run = plan_run(draws, chains, "nuts", random_seed)
    tune = whole_number("tune", tune)
    target_accept = number("target_accept", target_accept, 0, 1, strict=True)
    if _suits_nuts(model):
        sampler, compiled, started = "nuts", compile_model(model), time.perf_counter()
        try:
            tree = _run_nutpie(compiled, run, tune, target_accept, progressbar)
        except _NoStartError as error:
            terms = {name: float(logp) for name, logp in model.point_logps().items()}
            raise ValueError(f"{error} The log-densities at the start are {terms}.") from None
        patch_nutpie_idata(tree, model, sampling_time=time.perf_counter() - started)
    else:
        sampler = "pymc"
        tree = pm.sample(
            run.draws,
            tune=tune,
            chains=run.chains,
            model=model,
            random_seed=run.seed,
            quiet=not progressbar,
            compute_convergence_checks=False,
        )
    tree.attrs.update(provenance(sampler, run.seed))
    unknowns = tree["posterior"].to_dataset()[[variable.name for variable in model.free_RVs]]
    warn_unless_converged(
        {"posterior": unknowns, "sample_stats": tree["sample_stats"].to_dataset()},
        advice="Try more draws, a target_accept nearer 1, or tighter priors.",
    )
    return tree


def _suits_nuts(model: "pm.Model") -> bool:
    import pymc as pm
    from pymc.sampling.mcmc import assign_step_methods

    return set(assign_step_methods(model)[1]) == {pm.NUTS}


def compile_model(model: "pm.Model") -> Any:
    """Cache the result, and give it new data through its ``with_data``."""
    import nutpie

    with warnings.catch_warnings():
        # Without a C compiler PyTensor skips a rewrite that the Numba backend does not need.
        warnings.filterwarnings("ignore", "Loop fusion failed")
        return nutpie.compile_pymc_model(model)


_compiled: dict[tuple[Any, ...], Any] = {}


def compile_once(key: tuple[Any, ...], add_variables: Callable[[], Any]) -> Any:
    """The compiled model for `key`, which must cover all that `refit`'s data cannot change."""
    import pymc as pm

    if key not in _compiled:
        with pm.Model() as model:
            add_variables()
        _compiled[key] = compile_model(model)
    return _compiled[key]


def refit(
    compiled: Any,
    data: dict[str, Any],
    run: Run,
    *,
    start: np.ndarray | None = None,
    persist: bool = False,
    adaptation: str = "diag",
) -> dict[str, xr.Dataset]:
    """The posterior and sample_stats groups of a compiled model on new data.

    Chains begin around `start`, in the sampler's coordinates. Without it they begin where they
    would for the data that was compiled. With `persist`, chains that mix slowly are run again,
    longer and with smaller steps, and thinned.
    """
    if start is not None:
        compiled = dataclasses.replace(
            compiled,
            initial_point_func=lambda seed: (
                start + np.random.default_rng(seed).uniform(-0.3, 0.3, len(start))
            ),
        )
    # Compilation drops the data that the log-density does not use.
    used = {variable.name for variable in compiled.shared_var_keys}
    data = {name: value for name, value in data.items() if name in used}
    compiled = compiled.with_data(**data)

    def sampled(thinning: int, target_accept: float) -> dict[str, xr.Dataset]:
        tree = _run_nutpie(
            compiled,
            run._replace(draws=run.draws * thinning),
            _TUNE,
            target_accept,
            True,
            adaptation,
        )
        groups = {x: tree[x].to_dataset().drop_attrs() for x in ("posterior", "sample_stats")}
        # A divergence in a step that is thinned away still counts.
        diverged = groups["sample_stats"]["diverging"].values.reshape(run.chains, run.draws, -1)
        kept = {
            name: x.thin(draw=thinning).assign_coords(draw=range(run.draws))
            for name, x in groups.items()
        }
        kept["sample_stats"]["diverging"] = ("chain", "draw"), diverged.any(axis=2)
        return kept

    groups = sampled(1, _TARGET_ACCEPT)
    if persist and run.draws >= 500 and convergence_problems(groups):
        return sampled(_PERSISTENT_THINNING, 0.97)
    return groups


def _run_nutpie(
    compiled: Any,
    run: Run,
    tune: int,
    target_accept: float,
    progressbar: bool,
    adaptation: str = "diag",
) -> xr.DataTree:
    import nutpie

    with progress_bar("Sampling", run.chains * (tune + run.draws), show=progressbar) as bar:
        sampler = nutpie.sample(
            compiled,
            draws=run.draws,
            tune=tune,
            chains=run.chains,
            seed=run.seed,
            target_accept=target_accept,
            adaptation=adaptation,
            save_warmup=False,
            progress_bar=False,
            progress_callback=lambda chains: bar.update(
                sum(chain.finished_draws for chain in chains) - bar.n
            ),
            blocking=False,
        )
        try:
            tree = sampler.wait()
        except KeyboardInterrupt:
            # Left to itself, nutpie would return the unfinished chains as if they were a fit.
            sampler.cancel()
            raise
        except RuntimeError as error:
            if "initialization points failed" not in str(error):
                raise
            raise _NoStartError(
                "NUTS cannot start: the log-density or its gradient is not finite at any point "
                "that it tried. Look for data that the model or its priors rule out."
            ) from None
    # It mixes text with None, which NetCDF cannot always hold.
    tree["sample_stats"] = tree["sample_stats"].to_dataset().drop_vars("divergence_message")
    return tree


def convergence_problems(groups: dict[str, xr.Dataset]) -> list[str]:
    import arviz_stats

    posterior, statistics = groups["posterior"], groups.get("sample_stats", xr.Dataset())
    problems = []
    if "diverging" in statistics and (count := int(statistics["diverging"].sum())):
        problems.append(f"{count:,} of its steps diverged")
    with np.errstate(all="ignore"):
        if posterior.sizes["draw"] >= 4 and posterior.sizes["chain"] > 1:
            rhat, name = max((float(x.max()), n) for n, x in arviz_stats.rhat(posterior).items())
            if rhat > 1.01:
                problems.append(f"its chains disagree on {name} (R-hat {rhat:.3f}, above 1.01)")
        if posterior.sizes["draw"] >= 4:
            ess, name = min((float(x.min()), n) for n, x in arviz_stats.ess(posterior).items())
            if ess < 100 * posterior.sizes["chain"]:
                problems.append(f"its draws of {name} are worth only {ess:.0f} independent ones")
    return problems


def warn_unless_converged(groups: dict[str, xr.Dataset], *, advice: str) -> None:
    if problems := convergence_problems(groups):
        warn(
            f"This fit has not converged, so do not rely on it: {'; '.join(problems)}. {advice}",
            ConvergenceWarning,
        )
