import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from bayeskit import sources as s

ITEMS = pd.DataFrame(
    {"source": np.repeat(list("abcd"), [6, 6, 6, 2]), "x": range(20)}, index=range(100, 120)
)


@given(
    st.lists(st.floats(-300, 8), min_size=2, max_size=6),
    st.sampled_from([1e-9, 1, 1e9, s.Gamma(1e-3, 1)]),
)
def test_any_alpha_gives_compositions(log_alpha, concentration):
    items = s.simulate(
        alpha=10.0 ** np.array(log_alpha), concentration=concentration, random_seed=1
    ).items
    values = items.drop(columns="source").to_numpy()
    assert values.min() >= 1e-300
    assert values.sum(axis=1) == pytest.approx(1)


def test_margins_are_betas():
    items, sources, _ = s.simulate(
        3000,
        1,
        ["b", "a", "c"],
        {"a": 0.3, "b": 2, "c": 4},
        concentration=s.Gamma(9, 1),
        random_seed=1,
    )
    a, total = sources.b * sources.concentration, sources.concentration
    for levels in (
        stats.beta.cdf(sources.a, 0.3, 6),
        stats.gamma.cdf(total, 9),
        stats.beta.cdf(items.b, a, total - a),
        stats.beta.cdf(s.simulate_alpha(3, 3000, random_seed=1).x1, 1, 2),
    ):
        assert stats.kstest(levels, "uniform").pvalue > 1e-5


@given(
    st.sampled_from([None, True, False]),
    st.sampled_from(["outside", "others", "unobserved"]),
    st.booleans(),
    st.integers(0, 999),
)
def test_splits_keep_their_promises(same, background, replace, seed):
    options = {"allowed_reference": list("abd"), "allowed_questioned": list("bcd")}
    reference, questioned, rest = s.split(
        ITEMS,
        3,
        2,
        same_source=same,
        background=background,
        replace=replace,
        random_seed=seed,
        **options,
    )
    (own,), others = set(reference.source), set(questioned.source)
    assert (len(reference), len(questioned)) == (3, 2)
    assert own in "abd"
    assert others <= set("bcd")
    assert others == {own} if same else own not in others
    assert same is None or len(others) == 1
    assert replace or (reference.index.is_unique and questioned.index.is_unique)
    assert not set(reference.index) & set(questioned.index)
    assert questioned.equals(ITEMS.loc[questioned.index])
    left_out = {
        "outside": ITEMS.index.isin([*reference.index, *questioned.index]),
        "unobserved": ITEMS.source.isin([own, *others]),
        "others": ITEMS.source.isin([own, *("bcd" if same is None else others)]),
    }
    assert rest.equals(ITEMS[~left_out[background]])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"same_source": True, "reference_source": "a", "questioned_source": "b"}, "contradict"),
        ({"same_source": False, "reference_source": "a", "questioned_source": "a"}, "contradict"),
        ({"same_source": True, "questioned_source": ["a", "b"]}, "contradict"),
        ({"reference_source": "a", "allowed_reference": ["b"]}, "contradict"),
        ({"reference_source": "z"}, "names 'z'"),
        ({"reference_source": "d"}, "replace=True"),
        ({"background": "all"}, "'outside', 'others', 'unobserved'"),
    ],
)
def test_impossible_splits_are_refused(options, message):
    with pytest.raises(ValueError, match=message):
        s.split(ITEMS, 3, 2, **options)


def test_a_study_can_estimate_its_prior_each_round():
    population = s.simulate(60, 8, alpha=[4, 2, 3], concentration=s.Gamma(4, 0.1), random_seed=1)
    known, estimated = (
        s.study(population.items, prior, rounds=6, random_seed=1)
        for prior in (s.DirichletPrior(population.alpha, s.Gamma(4, 0.1)), None)
    )
    assert known.same_source.tolist() == [True, False] * 6
    assert known.iloc[:, :4].equals(estimated.iloc[:, :4])
    assert 0.98 < known.log10.corr(estimated.log10) < 1


def test_plots_show_every_item_and_keep_labels_as_text():
    items = s.simulate(3, 5, ["$a", "b_1", "$c^{$"], random_seed=1).items
    items["source"] = items.source.map({1: "_one", 2: "$\\two$", 3: "three"})
    ax, axes = s.plot_ternary(items), s.plot_simplex(items)
    for drawn in (ax, axes[1, 0]):
        drawn.figure.canvas.draw()
        assert len(drawn.collections[0].get_offsets()) == 15
    assert [text.get_text() for text in ax.get_legend().get_texts()] == list(items.source.unique())
    assert ax.collections[0].get_offsets()[:, 1].data == pytest.approx(items["$c^{$"] * 0.75**0.5)
