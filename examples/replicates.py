"""From repeated yes/no tests to the prevalence, the test's error rates and a decision for each.

python examples/replicates.py              # 50 simulated individuals
python examples/replicates.py counts.csv   # first two columns: tests, then positives
"""

import sys

import pandas as pd

import bayeskit as bk

r = bk.replicates

if len(sys.argv) > 1:
    data = pd.read_csv(sys.argv[1]).dropna(how="all")
else:
    data = r.simulate(range(2, 7), r.Rates(0.4, 0.22, 0.22), individuals=50, random_seed=1)
tests, positives = data.iloc[:, 0], data.iloc[:, 1]

idata = r.fit(tests, positives, random_seed=1)
rates = bk.credible_interval(idata, prob=0.9)
rates.insert(0, "mean", [float(idata.posterior[name].mean()) for name in rates.index])
rates["map"] = r.fit_map(tests, positives)
print("Posterior means, 90% credible intervals and MAP estimates", rates.round(3), sep="\n")

scores = r.score_table(idata)
decisions = r.classify(scores["bayesian"], lower=0.35, upper=0.65)
table = pd.concat([tests, positives, scores, decisions.rename("decision")], axis=1)
print("\nThe first individuals", table.head(8).round(3), sep="\n")

verdicts = decisions.map({0: "negative", 0.5: "inconclusive", 1: "positive"})
print("\nDecisions", verdicts.value_counts().to_string(header=False), sep="\n")
