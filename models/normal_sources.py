"""The two-level normal model, extended in plain PyMC: one source also has a certified value."""

import pymc as pm

import bayeskit as bk

s = bk.sources

prior = s.NormalPrior({"lead": 50}, between=100, within=4, nu=8)
items, truth = s.simulate_normal(prior, 4, 3, random_seed=1)

with s.normal_model(items, prior) as model:
    pm.Normal("certificate", model["theta"][0, 0], 0.2, observed=truth.loc[1, "lead"])

idata = bk.sample(model, random_seed=1)
print(bk.credible_interval(idata, var_names="theta").assign(true=truth["lead"].values).round(1))
checked = bk.add_checks(idata, model, groups="posterior_predictive")
print(checked.posterior_predictive["certificate"].std().item())
