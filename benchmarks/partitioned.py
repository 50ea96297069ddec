"""A regression on 100 million rows, over a two-worker Dask cluster."""

import resource

import dask.dataframe as dd
from distributed import Client, LocalCluster
from timing import timed

import bayeskit as bk

BETA = [1, 2, -1, 0.5, 0, 0, 1.5, -2, 1, 0.25]


def partition(seed):
    return bk.regression.simulate(1_000_000, beta=BETA, random_seed=seed).data


if __name__ == "__main__":
    options = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with LocalCluster(2, memory_limit="2GB", **options) as cluster, Client(cluster) as client:
        seconds, idata = timed(bk.regression.fit, "y ~ .", dd.from_map(partition, range(100)))
        peaks = client.run(lambda: resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6)
    error = abs(idata.posterior["beta"].mean(["chain", "draw"]) - BETA).max().item()
    print(f"{seconds:.0f} s, with the simulation; largest error {error:.1e}")
    print(f"Peak memory of a worker: {max(peaks.values()):.2f} GB")
