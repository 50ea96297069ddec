"""A seeded slice of benchmarks/calibration.py, and proof that it catches a wrong sampler."""

from pathlib import Path

import numpy as np
import pytest

# Only while importing: other scripts there are named like folders of tests.
with pytest.MonkeyPatch.context() as patch:
    patch.syspath_prepend(Path(__file__).parents[1] / "benchmarks")
    import calibration
    from calibration_cases import FAMILIES


def shifted(draws):
    return draws + 0.3 * draws.std(axis=0)


def narrow(draws):
    return 0.7 * draws + 0.3 * draws.mean(axis=0)


# Raters and dependent errors are left out, since they may go over to NUTS.
@pytest.mark.parametrize("model", ["pooled", *FAMILIES, "dirichlet", "censored", "two_level"])
def test_direct_samplers_are_calibrated(model):
    result = calibration.calibrate(f"{model}_small", 100)
    assert result.failures() == []
    assert result.samplers == {"direct": 100}


@pytest.mark.parametrize(("distort", "caught"), [(None, False), (shifted, True), (narrow, True)])
def test_a_biased_sampler_is_caught(distort, caught):
    # At 500, a shift of 0.3 sd is 6.5 standard errors, so the seed does not decide this.
    result = calibration.calibrate("normal_small", 500, distort=distort)
    assert not result.errors
    assert (result.p_values()["ranks"][0] < calibration.THRESHOLD) == caught
    assert bool(result.failures()) == caught


def test_uniform_ranks_give_uniform_p_values():
    p = calibration.uniformity(np.random.default_rng(0).random((200, 4000)))
    assert (p < 0.05).mean() == pytest.approx(0.05, abs=4 * (0.05 * 0.95 / 4000) ** 0.5)


def test_an_error_in_a_fit_fails_the_command(monkeypatch, capsys):
    arguments, case = ["normal_small", "-n", "20"], calibration.CASES["normal_small"]
    assert calibration.main(arguments) == 0
    broken = case._replace(simulate=lambda rng: case.simulate(rng)._replace(fit=None))
    monkeypatch.setitem(calibration.CASES, "normal_small", broken)
    assert calibration.main(arguments) == 1
    assert "**fail**: 20 errors" in capsys.readouterr().out
