"""The raters' model, extended in plain PyMC: one rater also sat a test on known positives."""

import pymc as pm

import bayeskit as bk

r = bk.replicates

rates = r.RaterRates(0.3, {"Ann": 0.05, "Bo": 0.1, "Cy": 0.2}, [0.4, 0.2, 0.1])
ratings = r.simulate_raters(rates, 150, random_seed=1).drop(columns="truth")

with r.rater_model(ratings) as model:
    pm.Binomial("missed_by_ann", 100, model["false_negative_rate"][0], observed=41)

idata = bk.sample(model, random_seed=1)
print(bk.credible_interval(idata, var_names="false_negative_rate").round(2))
print(ratings.assign(score=r.bayesian_score(idata)).drop_duplicates().round(2))
