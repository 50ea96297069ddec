"""Draw readme.png, the picture of the README's example."""

from pathlib import Path

import matplotlib.pyplot as plt

import bayeskit as bk

r = bk.replicates
idata = r.fit(tests=3, positives=[0, 1, 2, 3], counts=[500, 150, 130, 220], random_seed=1)

figure, (left, right) = plt.subplots(1, 2, figsize=(8.8, 2.7), layout="constrained")
for name, draws in idata.posterior.data_vars.items():
    left.hist(draws.values.ravel(), 30, density=True, label=name.replace("_", " "))
left.set(title="How common, and how good a test?", xlabel="rate", ylabel="posterior", yticks=[])
left.legend(frameon=False)
r.plot_scores(idata, lower=0.05, upper=0.95, ax=right).set_title("Who is positive?")
figure.savefig(Path(__file__).with_name("readme.png"), dpi=100)
