"""The linear model, extended in plain PyMC: each school has its own intercept."""

import numpy as np
import pandas as pd
import pymc as pm

import bayeskit as bk

g = bk.regression

rng = np.random.default_rng(1)
school = rng.integers(0, 30, 300)
X = pd.DataFrame({"Intercept": 1.0, "hours": rng.uniform(0, 10, 300)})
marks = 50 + 2 * X.hours + rng.normal(0, 4, 30)[school] + rng.normal(0, 6, 300)

with pm.Model(coords={"school": range(30)}) as model:
    spread = pm.HalfNormal("school_sd", 10)
    effect = pm.Normal("school_effect", 0, spread, dims="school")
    g.observe_outcome(X, marks, effect=effect[school])

idata = bk.sample(model, random_seed=1)
print(bk.credible_interval(idata, var_names=["beta", "sigma", "school_sd"]).round(1))

print("\nA pupil at an average school:")
print(g.predict(idata, pd.DataFrame({"Intercept": 1, "hours": [2, 8]})).round(1))
