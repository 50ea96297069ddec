import io

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bayeskit import replicates as r

SPELLINGS = {
    1: [1, 1.0, True, "1", " 1.0", "TRUE", "Yes ", "y", "POS", "Positive"],
    0: [0, 0.0, False, "0", "false", " NO", "n", "Neg", "negative\xa0"],
    None: [None, np.nan, pd.NA, "", "  ", "N/A"],
}


@given(
    st.lists(st.lists(st.sampled_from([0, 1, None]), min_size=3, max_size=3), min_size=1), st.data()
)
def test_any_spelling_long_or_wide_gives_the_same_counts(results, data):
    spelt = [[data.draw(st.sampled_from(SPELLINGS[x])) for x in row] for row in results]
    wide = pd.DataFrame(spelt, dtype=object).rename_axis("id")
    expected = [[3 - row.count(None), row.count(1)] for row in results]
    assert r.tally(wide).to_numpy().tolist() == expected
    long = wide.reset_index().melt("id")
    pd.testing.assert_frame_equal(r.tally(long, individual="id", result="value"), r.tally(wide))
    assert r.tally(wide.reset_index(), individual="id").to_numpy().tolist() == expected


def test_a_messy_file():
    text = "Patient ,Result,state\nA1,pos,\n,,\n A1 ,NEG,yes\nB2,,\n,,\n"
    counted = r.tally(pd.read_csv(io.StringIO(text)), "patient", "result", truth="state")
    assert counted.to_dict("index") == {
        "A1": {"tests": 2, "positives": 1, "truth": 1},
        "B2": {"tests": 0, "positives": 0, "truth": None},
    }


def test_empty_rows_leave_number_labels_whole():
    counted = r.tally(pd.read_csv(io.StringIO("id,x\n7,1\n,\n8,0\n")), "id", "x")
    pd.testing.assert_index_equal(counted.index, pd.Index([7, 8], name="id"))


def test_other_tables():
    columns = {"id": ["b", "a", "b"], "x": [True, None, False]}
    expected = {"b": {"tests": 2, "positives": 1}, "a": {"tests": 0, "positives": 0}}
    frame = pd.DataFrame(columns)
    for table in (pl.DataFrame(columns), frame.astype("category"), frame.set_index("id")):
        assert r.tally(table, "id", "x").to_dict("index") == expected
    assert r.tally(np.array([[1, np.nan], [1, 0]])).to_numpy().tolist() == [[1, 1], [2, 1]]


@pytest.mark.parametrize(
    ("row", "options", "expected"),
    [
        (["Reactive", "clear", "reactive ", ""], {"positive": "REACTIVE"}, [3, 2]),
        ([1, 2, 2], {"positive": 2}, [3, 2]),
        (["no", "yes", "no"], {"positive": "no"}, [3, 2]),
        (["hi", "lo", "nil"], {"positive": ["hi", "lo"], "negative": "nil"}, [3, 2]),
        (["pos", "void", "neg"], {"missing": "void"}, [2, 1]),
        (["+", "-", "-"], {}, [3, 1]),
        (["reactive", "pos", "not done"], {"positive": "reactive"}, [2, 2]),
        ([True, True], {"positive": 1}, [2, 2]),
        (["found", "absent"], {"negative": "absent"}, [2, 1]),
    ],
)
def test_own_labels(row, options, expected):
    assert r.tally([row], **options).iloc[0].tolist() == expected


@pytest.mark.parametrize(
    ("ids", "results", "options", "message"),
    [
        ("ab", ["pos", "maybe"], {}, "Row 1 has 'maybe'.*positive="),
        ("ab", [1, 2], {}, "Row 1 has 2"),
        ("ab", ["yes", "-"], {}, "Row 1 has '-'"),
        ("abc", ["hit", "miss", "hti"], {"positive": "hit"}, "'hti'.*negative="),
        ("ab", ["hit", "miss"], {"positive": "hti"}, "Row 0.* has 'hit'"),
        ("ab", [0, 1], {"positive": 1, "negative": "1"}, "two meanings"),
        (["a", " "], [0, 1], {}, "Row 1 has a result but is blank in id"),
        ("ab", ["hit", "hit"], {"positive": "hti"}, "'hit'"),
        ([2.0**60, 2.0**60], [0, 1], {}, "too large to tell apart"),
        ("aA", [0, 1], {}, "only in letter case: 'a', 'A'"),
        ("ab", [0, 1], {"truth": "state"}, "no column 'state'. It has 'id', 'x'"),
        ("ab", [0, 1], {"truth": "x"}, "named twice"),
    ],
)
def test_refusals(ids, results, options, message):
    with pytest.raises(ValueError, match=message):
        r.tally({"id": list(ids), "x": results}, "id", "x", **options)


def test_a_long_table_must_say_which_column_holds_results():
    table = {"id": ["Al Li", "Al\xa0 Li"], "round": [0, 1], "x": [0, 0]}
    assert r.tally(table, "id", "x").to_dict("index") == {"Al Li": {"tests": 2, "positives": 0}}
    with pytest.raises(ValueError, match="'round', 'x' hold test results"):
        r.tally(table, "id")


def test_exact_labels_stay_apart():
    counted = r.tally({"id": ["a", "A", "a "], "x": [1, 0, 1]}, "id", "x", exact_labels=True)
    assert counted.index.tolist() == ["a", "A", "a "]


def test_conflicting_states_name_the_individual():
    with pytest.raises(ValueError, match="'a' has two different true states"):
        r.tally({"id": ["a", "a"], "x": [1, 0], "t": [0, 1]}, "id", "x", truth="t")
