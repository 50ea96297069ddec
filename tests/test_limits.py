"""Each stated size limit refuses under a 4 GB memory cap, and Ctrl-C leaves the library usable.

Both run in a child process, which is this file as a script. `python tests/test_limits.py limits`
also shows how long each refusal takes.
"""

import importlib
import json
import os
import signal
import subprocess
import sys
import threading
import time
import traceback
import warnings
from functools import cache, partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import bayeskit as bk
from bayeskit import regression as g
from bayeskit import replicates as r
from bayeskit import shapley as h
from bayeskit import sources as s

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs RLIMIT_AS and signals")

MEMORY, HANG_SECONDS = 4 * 10**9, 10
RATES, COSTS = r.Rates(0.4, 0.1, 0.2), r.Costs(inconclusive=0.2)
DIRICHLET, NORMAL = s.DirichletPrior([3, 1, 2], 30), s.NormalPrior(0, 4, 1)
SEED = {"random_seed": 1}
XY = pd.DataFrame({"x": [0.0, 1, 2, 3, 4], "y": [1.0, 3, 2, 5, 4]})
TESTS = [3, 3, 3, 3], [0, 1, 2, 3]
RATINGS = pd.DataFrame([[0, 0, 0], [1, 1, 1], [0, 1, 1], [1, 0, 0]] * 5)


def ones(*shape):
    return np.broadcast_to(1.0, shape)


def items(sources, each=1):
    parts = np.random.default_rng(1).dirichlet([9, 3, 6], sources * each)
    return pd.DataFrame(parts).assign(source=np.arange(sources).repeat(each))


def explaining(players, levels=2, rows=1, draws=0, background=200, **options):
    values = np.random.default_rng(1).integers(levels, size=(background, players))
    table = pd.DataFrame(values).add_prefix("x")

    def predict(new):
        import xarray as xr

        if not draws:
            return new.sum(axis=1)
        return xr.DataArray(ones(1, draws, len(new)), dims=["chain", "draw", "row"])

    return partial(h.explain, predict, table.iloc[np.arange(rows) % background], table, **options)


def sparse_ratings():
    """A short table, in which one of 100,001 individuals has 1,000 raters."""
    who = np.r_[np.zeros(1000, int), 1:100_001]
    table = pd.DataFrame({"id": who, "by": np.arange(len(who)) % 1000, "said": who % 2})
    return table, {"individual": "id", "rater": "by", "result": "said"}


def raters_call(function):
    table, columns = sparse_ratings()
    return partial(function, table, **columns)


def crowd(count):
    return r.fit(*TESTS, counts=[count, count // 9, count // 9, count], **SEED)


def line():
    return g.fit("y ~ x", XY, **SEED)


def empty_model():
    import pymc as pm

    with pm.Model() as model:
        pm.Normal("x")
    return model


P = partial
# What the refusal must say, and a function that makes the input and returns the call.
LIMITS = {
    "draws, replicates": ("10,000,000", lambda: P(r.fit, *TESTS, draws=2_500_001)),
    "draws, raters": ("10,000,000", lambda: P(r.fit_raters, RATINGS, draws=2_500_001)),
    "draws, regression": ("10,000,000", lambda: P(g.fit, "y ~ x", XY, draws=2_500_001)),
    "draws, sources": ("10,000,000", lambda: P(s.fit, items(2), DIRICHLET, chains=10_001)),
    "draws, sample": ("10,000,000", lambda: P(bk.sample, empty_model(), draws=2_500_001)),
    "drawn, sources": ("250,000,000", lambda: P(s.fit, items(30_000), DIRICHLET)),
    "drawn, regression": (
        "250,000,000",
        lambda: P(g.fit_matrix, np.eye(200), np.arange(200), draws=10**6),
    ),
    "tests of one": ("1,000,000,000", lambda: P(r.fit, [10**9 + 1], [0])),
    "tests in all": ("1,000,000,000,000", lambda: P(r.fit, [10**9], [0], counts=[1001])),
    "ratings in all": ("1,000,000,000,000", lambda: P(r.fit_raters, RATINGS, [10**11] * 20)),
    "simulated individuals": (
        "50,000,000",
        lambda: P(r.simulate, 3, RATES, individuals=50_000_001),
    ),
    "simulated individuals, by row": ("50,000,000", lambda: P(r.simulate, ones(50_000_001), RATES)),
    "simulated ratings": (
        "50,000,000",
        lambda: P(r.simulate_raters, r.RaterRates(0.4, [0.1] * 3, [0.1] * 3), 16_666_667),
    ),
    "folded states": (
        "999,999,999",
        lambda: P(r.cross_validated_risk, 3, [0, 3], [0, 1], [5 * 10**8] * 2, costs=COSTS),
    ),
    "rater slots, long": ("100,000,000", lambda: raters_call(r.fit_raters)),
    "rater slots, model": ("100,000,000", lambda: raters_call(r.rater_model)),
    "rater slots, wide": ("100,000,000", lambda: P(r.fit_raters, ones(1_000_001, 100))),
    "planned outcomes": (
        "200,000",
        lambda: P(r.plan, r.RaterRates(0.4, [0.1] * 18, [0.1] * 18), 18),
    ),
    "planned outcomes, a range": ("200,000", lambda: P(r.plan, RATES, range(1, 200_001))),
    "terms, matrix": ("5,000", lambda: P(g.fit_matrix, ones(10**5, 5001), ones(10**5))),
    "terms, model": ("5,000", lambda: P(g.linear_model, ones(10**5, 5001), ones(10**5))),
    "terms, levels": (
        "5,000",
        lambda: P(g.fit, "y ~ C(x)", {"x": np.arange(10**5), "y": ones(10**5)}),
    ),
    "terms, interaction": (
        "5,000",
        lambda: P(
            g.fit,
            "y ~ C(a) * C(b)",
            {"a": np.arange(10**5) % 300, "b": np.arange(10**5) // 300, "y": ones(10**5)},
        ),
    ),
    "terms, polynomial": ("5,000", lambda: P(g.fit, "y ~ poly(x, 1000000000)", XY)),
    "terms, simulated": ("5,000", lambda: P(g.simulate, 10**5, 5001)),
    "entries, matrix": (
        "1,000,000,000",
        lambda: P(g.fit_matrix, ones(10**8 + 1, 10), ones(10**8 + 1)),
    ),
    "entries, formula": (
        "1,000,000,000",
        lambda: P(g.fit, "y ~ C(x)", {"x": np.arange(300_000) % 4000, "y": ones(300_000)}),
    ),
    "entries, polynomial": (
        "1,000,000,000",
        lambda: P(g.fit, "y ~ poly(x, 4000)", {"x": np.arange(300_000), "y": ones(300_000)}),
    ),
    "entries, simulated": ("1,000,000,000", lambda: P(g.simulate, 10**8 + 1, 10)),
    "predicted draws": ("250,000,000", lambda: P(g.predictor(line()), {"x": ones(62_501)})),
    "parts": ("1,000", lambda: P(s.estimate_prior, ones(10**6, 1001))),
    "parts, compared": (
        "1,000",
        lambda: P(s.bayes_factor, ones(2, 1001), ones(2, 1001), s.DirichletPrior(None)),
    ),
    "parts, simulated": ("1,000", lambda: P(s.simulate, parts=10**9)),
    "parts, alpha": ("1,000", lambda: P(s.simulate_alpha, 10**9)),
    "pairs": ("25,000,000", lambda: P(s.compare_all, items(5001), items(5000), DIRICHLET)),
    "concentration, high": ("1e+09", lambda: P(s.DirichletPrior, [1, 1], 1.1e9)),
    "concentration, low": ("1e-09", lambda: P(s.DirichletPrior, [1, 1], 0.9e-9)),
    "simulated items": ("250,000,000", lambda: P(s.simulate, 10**6, 63)),
    "simulated normal items": ("250,000,000", lambda: P(s.simulate_normal, NORMAL, 10**9, 2)),
    "rounds": ("1,000,000", lambda: P(s.study, items(3, 9), DIRICHLET, rounds=10**6 + 1)),
    "split items": ("10,000,000", lambda: P(s.split, items(3, 9), 10**7 + 1, replace=True)),
    "checks": ("250,000,000", lambda: P(bk.add_checks, crowd(20_000))),
    "checks, counted": ("250,000,000", lambda: P(bk.add_checks, crowd(40_000_000))),
    "loo individuals": ("100,000,000", lambda: P(bk.loo, crowd(50_000_000))),
    "players": ("20 players", lambda: explaining(21)),
    "players, asymmetric": (
        "20 players",
        lambda: explaining(40, ordering=[[f"x{k}" for k in range(40)]], asymmetric=True),
    ),
    "predicted cells": (
        "60,000,000",
        lambda: explaining(8, 10, algorithm="sparse", value="marginal", rows=600, background=1000),
    ),
    "predicted numbers": ("250,000,000", lambda: explaining(3, rows=100_000, draws=1000)),
    "minutes of work": ("ten minutes", lambda: explaining(20, 4, rows=100_000, background=100_000)),
    "valid marginal draws": (
        "100,000,000",
        lambda: P(h.sample_valid_marginal, RATINGS, RATINGS, [0], size=5_000_001),
    ),
}

# A job of many seconds, and a quick one down the same path.
JOBS = {
    "fit": lambda long: P(r.fit, *TESTS, draws=2_500_000 if long else 500, **SEED),
    "fit, regression": lambda long: P(
        g.fit, "y ~ x", XY, family="poisson", draws=2_500_000 if long else 500, **SEED
    ),
    "compare_all": lambda long: P(s.compare_all, *[items(2000 if long else 3, 2)] * 2, DIRICHLET),
    "explain": lambda long: explaining(20, 4, 5000, background=5000) if long else explaining(3),
}


def outcome(call):
    start = time.perf_counter()
    signal.alarm(HANG_SECONDS)
    try:
        call()
        found = {"kind": "no error", "message": "", "inside": False}
    except BaseException as error:
        frames = traceback.extract_tb(error.__traceback__)
        own = [x for x in frames if Path(x.filename).is_relative_to(Path(bk.__file__).parent)]
        found = {"kind": type(error).__name__, "message": str(error), "inside": bool(own)}
        found["where"] = [f"{Path(x.filename).name}:{x.lineno}" for x in own]
    signal.alarm(0)
    return found | {"seconds": round(time.perf_counter() - start, 2)}


def run_limits():
    import resource

    importlib.import_module("pymc")
    for module in (bk, r, g, s, h):
        for name in module.__all__:
            getattr(module, name)
    resource.setrlimit(resource.RLIMIT_AS, (MEMORY, MEMORY))
    for name, (_, prepare) in LIMITS.items():
        yield name, outcome(prepare())


def run_interrupts():
    def numbers(result):
        return result["posterior"].to_dataset() if "posterior" in result else result

    def state():
        return np.geterr(), list(warnings.filters), signal.getsignal(signal.SIGINT)

    # A process started in the background inherits a handler that ignores Ctrl-C.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    for name, job in JOBS.items():
        before, settings, long = numbers(job(False)()), state(), job(True)
        timer = threading.Timer(0.4, os.kill, (os.getpid(), signal.SIGINT))
        timer.start()
        found = outcome(long)
        timer.cancel()
        yield (
            name,
            found | {"tidy": state() == settings, "same": numbers(job(False)()).equals(before)},
        )


@cache
def child(task):
    # Each BLAS thread reserves address space, which counts against the cap.
    env = os.environ | {"OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1"}
    command = [sys.executable, __file__, task]
    done = subprocess.run(command, capture_output=True, text=True, timeout=300, env=env)
    return dict(map(json.loads, done.stdout.splitlines())), done.stderr


def report(task, name):
    reports, errors = child(task)
    assert name in reports, f"The child process stopped early:\n{errors}"
    return reports[name]


@pytest.mark.parametrize("name", LIMITS)
def test_limit_refuses_under_a_memory_cap(name):
    found = report("limits", name)
    assert found["kind"] == "ValueError", found
    assert LIMITS[name][0] in found["message"], found


@pytest.mark.parametrize("name", JOBS)
def test_ctrl_c_leaves_the_library_usable(name):
    found = report("interrupts", name)
    assert found["kind"] == "KeyboardInterrupt", found
    assert found["inside"], found
    assert found["tidy"], found
    assert found["same"], found


def hang(*_):
    raise TimeoutError(f"Still running after {HANG_SECONDS} seconds.")


if __name__ == "__main__":
    signal.signal(signal.SIGALRM, hang)
    for entry in {"limits": run_limits, "interrupts": run_interrupts}[sys.argv[1]]():
        print(json.dumps(entry), flush=True)
