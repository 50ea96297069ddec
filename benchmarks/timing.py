"""Measuring and printing, shared by the benchmarks. Run each on an otherwise idle machine."""

import statistics
import subprocess
import sys
import time

import arviz as az


def timed(call, *args, **kwargs):
    started = time.perf_counter()
    result = call(*args, **kwargs)
    return time.perf_counter() - started, result


def median_seconds(call, repeats=9):
    return statistics.median(timed(call)[0] for _ in range(repeats))


def smallest_ess(idata, names):
    return min(float(ess.min()) for ess in az.ess(idata["posterior"].to_dataset()[names]).values())


def ess_per_second(sample, names, repeats=15):
    """The median over seeds of the smallest bulk ESS a second, for a whole `sample(seed)` call."""
    runs = [timed(sample, seed) for seed in range(1, repeats + 1)]
    return statistics.median(smallest_ess(idata, names) / seconds for seconds, idata in runs)


def script_seconds(code, repeats=3):
    """A whole new process, after one run that warms the disk and compiler caches."""

    def run():
        subprocess.run([sys.executable, "-c", code], check=True, capture_output=True)

    run()
    return median_seconds(run, repeats)


def report(what, ours, peer, unit):
    print(f"{what}: bayeskit {ours:,.4g} {unit}, peer {peer:,.4g} {unit}", end=", ")
    print(
        f"{max(ours, peer) / min(ours, peer):.1f}x {'more' if ours > peer else 'less'}", flush=True
    )
