import os
import sys

import pandas as pd
import pytest
from hypothesis import settings
from support import DATA

import bayeskit as bk

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


def pytest_configure():
    # Test processes already fill the cores, and inherit this.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")


@pytest.fixture(scope="session")
def vignette():
    return pd.read_csv(DATA / "seed_synthetic.csv")


@pytest.fixture(scope="session")
def vignette_fit(vignette):
    return bk.replicates.fit(vignette.ni, vignette.si, random_seed=1)


@pytest.fixture(autouse=True)
def close_figures():
    yield
    if "matplotlib.pyplot" in sys.modules:
        sys.modules["matplotlib.pyplot"].close("all")
