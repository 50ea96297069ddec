"""add_checks beside PyMC's three calls, and LOO on large fits."""

import tracemalloc

import pymc as pm
from timing import median_seconds, report, timed

import bayeskit as bk

r, g, s = bk.replicates, bk.regression, bk.sources


def by_pymc(idata, model):
    options = {"model": model, "progressbar": False, "extend_inferencedata": False}
    pm.sample_posterior_predictive(idata, freeze_vars=[x.name for x in model.free_RVs], **options)
    pm.compute_log_likelihood(idata, **options)
    pm.stats.compute_log_prior(idata, **options)


def against_pymc(name, fit, factory, *arguments):
    """PyMC compiles on every call. Its first, which may find no cache, does not count."""
    idata, model = fit(*arguments), factory(*arguments)
    by_pymc(idata, model)
    peer = median_seconds(lambda: by_pymc(idata, model), 3)
    three = ["posterior_predictive", "log_likelihood", "log_prior"]
    report(
        f"{name}, the same three groups",
        median_seconds(lambda: bk.add_checks(idata, groups=three)),
        peer,
        "s",
    )
    report(f"{name}, all five", median_seconds(lambda: bk.add_checks(idata)), peer, "s")


def large_loo(name, idata):
    seconds = timed(bk.loo, idata)[0]
    tracemalloc.start()
    bk.loo(idata)
    print(f"LOO, {name}: {seconds:.1f} s, {tracemalloc.get_traced_memory()[1] / 1e6:.0f} MB")
    tracemalloc.stop()


if __name__ == "__main__":
    data = r.simulate(range(2, 7), (0.4, 0.22, 0.22), individuals=1_000_000, random_seed=7)
    against_pymc("Replicates", r.fit, r.pooled_model, data.tests[:50], data.positives[:50])
    prior = g.Prior(beta_sd=10, sigma=g.GammaPrecision(0.1, 0.1))
    against_pymc("Regression", g.fit_matrix, g.linear_model, *g.simulate(random_seed=7)[:2], prior)
    items, _, alpha = s.simulate(random_seed=7)
    against_pymc("Sources", s.fit, s.dirichlet_model, items, s.DirichletPrior(alpha))
    large_loo("a million individuals", r.fit(data.tests, data.positives))
    large_loo("100,000 rows", g.fit_matrix(*g.simulate(100_000, random_seed=7)[:2]))
