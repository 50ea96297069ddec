"""NUTS through nutpie, for any PyMC model and for models compiled once and refitted."""

import dataclasses
import time
import warnings
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import xarray as xr

from ..inputs.options import Seed, number, whole_number
from .blocks import progress_bar
from .convergence import convergence_problems, divergences, warn_unless_converged
from .settings import Run, Sample, plan_run
from .tree import SAMPLE_DIMS, provenance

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
    unknowns = {x.name: np.asarray(tree["posterior"][x.name]) for x in model.free_RVs}
    warn_unless_converged(
        Sample(unknowns, tree["sample_stats"].to_dataset()),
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
    names: Sequence[str],
    run: Run,
    *,
    start: np.ndarray | None = None,
    persist: bool = False,
    adaptation: str = "diag",
) -> Sample:
    """The draws of `names` from a compiled model on new data.

    Chains begin around `start`, in the sampler's coordinates. Without it they begin where they
    would for the data that was compiled. With `persist`, chains that mix slowly are run again,
    longer and thinned, and with smaller steps if any diverged.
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

    def sampled(thinning: int, target_accept: float) -> Sample:
        longer = run._replace(draws=run.draws * thinning)
        tree = _run_nutpie(compiled, longer, _TUNE, target_accept, True, adaptation)
        posterior, stats = (
            tree[x].to_dataset().drop_attrs() for x in ("posterior", "sample_stats")
        )
        # A divergence in a step that is thinned away still counts.
        diverged = stats["diverging"].values.reshape(run.chains, run.draws, -1).any(axis=2)
        return Sample(
            {name: posterior[name].values[:, ::thinning].copy() for name in names},
            stats.thin(draw=thinning)
            .assign_coords(draw=range(run.draws))
            .assign(diverging=(SAMPLE_DIMS, diverged)),
        )

    sample = sampled(1, _TARGET_ACCEPT)
    if persist and run.draws >= 500 and convergence_problems(sample):
        return sampled(_PERSISTENT_THINNING, 0.97 if divergences(sample) else _TARGET_ACCEPT)
    return sample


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
