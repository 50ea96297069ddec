"""Small saved fits, which every later release must open. Running this adds any that are missing.

Never rewrite one: a new format gets new files, and the old ones stay.
"""

import json

import numpy as np
import pandas as pd
from support import DATA

import bayeskit as bk
from bayeskit.inference.tree import FORMAT_VERSION
from examples import LABELS, fitted

FOLDER = DATA / "saved"
NEW_ROWS = pd.DataFrame({"x1": [0.1, -0.3], "größe": ["é", "東"]})


def by_formula():
    data = bk.regression.simulate(40, beta=[1, 1], family="poisson", random_seed=1).data
    data = data.assign(größe=["é", "東"] * 20).set_axis(LABELS)
    options = {"draws": 50, "chains": 2, "random_seed": 1}
    return bk.regression.fit("y ~ bs(x1, df=3) + größe", data, family="poisson", **options)


def casework_items():
    items = pd.DataFrame(np.sin(np.arange(96.0) ** 2).reshape(48, 2), columns=["größe", "b"])
    return (items + np.arange(48)[:, None] // 4).assign(source=np.arange(48) // 4)


def small(name):
    return lambda: fitted(name, draws=50, chains=2)


FITS = {
    "pooled": small("pooled"),
    "counted": small("counted"),
    "raters": small("raters"),
    "dependent": small("dependent"),
    "regression": by_formula,
    "two_level": small("two_level"),
    "dirichlet": small("dirichlet_censored"),
}


def answers(idata):
    """What the public functions say of a fit, as plain lists."""
    checked = bk.add_checks(idata)
    found = {
        "intervals": bk.credible_interval(idata),
        "loo": bk.loo(idata).elpd_i,
        "log_prior": [x.sum() for x in checked["log_prior"].data_vars.values()],
    }
    if idata.attrs["model"].startswith("replicates"):
        scores = bk.replicates.bayesian_score(idata)
        found |= {"scores": scores, "labels": list(map(str, scores.index))}
    if idata.attrs["model"] == "regression":
        found["means"] = bk.regression.predict(idata, NEW_ROWS).iloc[:, :3]
        found["r2"] = bk.regression.bayesian_r2(idata).mean()
    return {name: np.ravel(values).tolist() for name, values in found.items()}


if __name__ == "__main__":
    for name, make in FITS.items():
        if not (path := FOLDER / f"{name}-{FORMAT_VERSION}.nc").exists():
            (idata := make()).to_netcdf(path)
            path.with_suffix(".json").write_text(json.dumps(answers(idata)))
    if not (path := FOLDER / f"system-{FORMAT_VERSION}.cdf").exists():
        (system := bk.sources.learn(casework_items())).save(path)
        found = bk.sources.compare_all(casework_items()[:8], casework_items(), system)
        path.with_suffix(".json").write_text(json.dumps(found["log10"].values.tolist()))
