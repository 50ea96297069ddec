import arviz as az
import numpy as np
import pytest

import bayeskit as bk


@pytest.fixture(scope="module")
def idata():
    rng = np.random.default_rng(0)
    posterior = {"s": rng.exponential(size=(4, 500)), "b": rng.gamma(2, size=(4, 500, 2, 3))}
    return az.from_dict({"posterior": posterior}, dims={"b": ["g", "k"]}, coords={"g": ["x", "y"]})


@pytest.mark.parametrize("kind", ["eti", "hdi"])
def test_agrees_with_arviz(idata, kind):
    ours = bk.credible_interval(idata, 0.8, kind=kind)
    theirs = az.summary(idata, ci_prob=0.8, ci_kind=kind, round_to="none").filter(like=f"{kind}80")
    assert ours.index.tolist() == theirs.index.tolist()
    assert ours.to_numpy() == pytest.approx(theirs.to_numpy())


@pytest.mark.parametrize(
    ("options", "message"),
    [({"prob": 90}, "below 1"), ({"kind": "hpd"}, "'eti', 'hdi'"), ({"var_names": "z"}, "no 'z'")],
)
def test_refusals(idata, options, message):
    with pytest.raises(ValueError, match=message):
        bk.credible_interval(idata, **options)
