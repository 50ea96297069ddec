"""The pooled model, extended in plain PyMC: the prevalence rises with age."""

import numpy as np
import pandas as pd
import pymc as pm

import bayeskit as bk

r = bk.replicates

rng = np.random.default_rng(1)
age = rng.uniform(20, 80, 300)
decades = (age - 50) / 10
ill = rng.random(300) < 1 / (1 + np.exp(0.5 - 0.8 * decades))
positives = rng.binomial(3, np.where(ill, 0.8, 0.1))

with pm.Model(coords={"individual": range(300)}) as model:
    log_odds = pm.Normal("log_odds_at_50", 0, 1.5) + pm.Normal("per_decade", 0, 1) * decades
    r.observe_positives(
        3,
        positives,
        prevalence=pm.Deterministic("prevalence", pm.math.invlogit(log_odds), dims="individual"),
        false_positive_rate=pm.Uniform("false_positive_rate", 0, 0.5),
        false_negative_rate=pm.Uniform("false_negative_rate", 0, 0.5),
    )

idata = bk.sample(model, random_seed=1)
print(bk.credible_interval(idata, var_names=["per_decade", "false_positive_rate"]).round(2))

people = pd.DataFrame({"age": age, "positives": positives, "score": r.bayesian_score(idata)})
print("\nOne positive test in three means more at a greater age:")
print(people.query("positives == 1").groupby(pd.cut(people.age, [20, 40, 60, 80])).score.mean())
