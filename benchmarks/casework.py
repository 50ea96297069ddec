"""`learn` beside lir's two-level model on real data: `python benchmarks/casework.py FOLDER`.

The folder holds glass_nfi.csv, glass_zadora.csv and hydrochem.csv.
"""

import runpy
import sys
from pathlib import Path

import numpy as np
import pandas as pd
from lir.algorithms.bayeserror import ELUBBounder
from lir.algorithms.logistic_regression import LogitCalibrator
from lir.data.models import LLRData
from lir.lrsystems.two_level import TwoLevelModelNormalKDE
from timing import median_seconds, report, timed

from bayeskit import sources as s
from bayeskit.sources.validation import cllr

PROTOCOLS = runpy.run_path(str(Path(__file__).parents[1] / "tests" / "real_sources.py"))


def lir_ratios(model, reference, questioned):
    sides = [
        [x.drop(columns="source").to_numpy() for _, x in side.groupby("source")]
        for side in (reference, questioned)
    ]
    ratios = [
        model.transform(np.array([second]), np.array([first]))[0]
        for first in sides[0]
        for second in sides[1]
    ]
    return LLRData(
        features=np.nan_to_num(ratios).clip(-300, 300)[:, None],
        hypothesis=np.eye(len(sides[0]), dtype=int).ravel(),
    )


def by_lir(background, reference, questioned):
    """Seconds for the pairs, and Cllr: raw, then with lir's calibration and bounds.

    As in lir's TwoLevelSystem, those are fitted on pairs of background sources, up to 100 here.
    """
    values, codes = background.drop(columns="source").to_numpy(), pd.factorize(background.source)[0]
    model = TwoLevelModelNormalKDE().fit_on_unpaired_instances(values, codes)
    seconds, ratios = timed(lir_ratios, model, reference, questioned)
    some = background[codes < 100]
    early = 2 * some.groupby("source").cumcount() < some.groupby("source").source.transform("size")
    known = lir_ratios(model, some[early], some[~early])
    calibrator = LogitCalibrator().fit(known)
    calibrated = ELUBBounder().fit(calibrator.apply(known)).apply(calibrator.apply(ratios))
    return seconds, [cllr(x.llrs, ratios.hypothesis == 1) for x in (ratios, calibrated)]


def compare(name, swap):
    background, *sides = tables = PROTOCOLS[name](Path(sys.argv[1]), swap)
    learning, system = timed(s.learn, background)
    results = s.compare_all(*sides, system)
    ours = [
        s.validate(results, value=x, resamples=1).value.cllr
        for x in ("raw_log10", "unbounded_log10", "log10")
    ]
    print(f"{name}, {'other' if swap else 'main'} split: {system.chosen}, bounds {system.bounds}")
    print(f"  bayeskit raw, calibrated, bounded: {np.round(ours, 4)}, learned in {learning:.2f} s")
    if name == "nfi" and swap:
        return
    if name == "river":
        print(f"  lir on the values as given: {np.round(by_lir(*tables)[1], 4)}")
        tables = [np.log(x).assign(source=x.source) for x in tables]
    seconds, theirs = by_lir(*tables)
    print(f"  lir raw, calibrated and bounded: {np.round(theirs, 4)}")
    if name == "nfi":
        report(
            "  102,400 pairs",
            median_seconds(lambda: s.compare_all(*sides, system), 5),
            seconds,
            "s",
        )
        report("  learn, against lir's 10,000 pairs", learning, seconds / 10.24, "s")


if __name__ == "__main__":
    for name in ("river", "zadora", "nfi"):
        for swap in (False, True):
            compare(name, swap)
