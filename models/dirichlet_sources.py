"""The Dirichlet model, extended in plain PyMC: a hierarchical prior on the concentrations."""

import pymc as pm

import bayeskit as bk

s = bk.sources

population = s.simulate(16, 8, alpha=[6, 3, 4], concentration=s.Gamma(4, 0.02), random_seed=1)
reference, questioned, background = s.split(
    population.items, 5, 3, same_source=True, background="unobserved", random_seed=1
)

with pm.Model(coords={"source": background["source"].unique()}) as model:
    typical = pm.LogNormal("typical_concentration", 5, 2)
    concentration = pm.Gamma("concentration", 4, 4 / typical, dims="source")
    s.observe_compositions(background, alpha=population.alpha, concentration=concentration)

idata = bk.sample(model, random_seed=1)
print(bk.credible_interval(idata, var_names="typical_concentration").round())

learned = s.Gamma(4, 4 / float(idata.posterior["typical_concentration"].mean()))
print(s.bayes_factor(reference, questioned, s.DirichletPrior(population.alpha, learned)))
