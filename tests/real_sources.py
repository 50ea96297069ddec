"""The real data sets, each as a background and two sides that share none of its sources."""

import numpy as np
import pandas as pd


def nfi(folder, swap=False):
    """The original protocol; with `swap`, the duplicated sources are left out of the background."""
    table = pd.read_csv(folder / "glass_nfi.csv").rename(columns={"item": "source"})
    if swap:
        table = table[(table.set != "training") | ~table.source.isin([131, 459, 460])]
    sets = (table[table.set == name] for name in ("training", "triplo", "duplo"))
    return [x.drop(columns=["set", "piece"]) for x in sets]


def _divided(table, learned, first):
    return table[learned], table[~learned & first], table[~learned & ~first]


def zadora(folder, swap=False):
    table = pd.read_csv(folder / "glass_zadora.csv").rename(columns={"item": "source"})
    first, odd = table.pop("fragment").isin(["f1", "f2"]), table.source.str[1:].astype(int) % 2 == 1
    return _divided(table, odd != swap, first)


def river(folder, swap=False):
    table = pd.read_csv(folder / "hydrochem.csv").rename(columns={"Site": "source"})
    table = table.drop(columns=["Code", "Location", "River", "Date"])
    learned = table.source.isin(np.sort(table.source.unique())[int(swap) :: 2])
    return _divided(table, learned, table.groupby("source").cumcount() % 2 == 0)
