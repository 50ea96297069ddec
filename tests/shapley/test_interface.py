import arviz as az
import numpy as np
import pandas as pd
import polars as pl
import pytest
import xarray as xr
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

from bayeskit import regression, shapley

RNG = np.random.default_rng(0)
TRAIN = pd.DataFrame(
    {
        "town": RNG.choice(["Zürich", "$a_b", "NA"], 60),
        "size": pd.Categorical(RNG.choice(["S", "L"], 60), ["S", "L"], ordered=True),
        "new": RNG.random(60) < 0.5,
        "rooms": RNG.integers(1, 5, 60).astype("int16"),
    }
)
PRICE = TRAIN.rooms + 2 * TRAIN.new + RNG.normal(size=60)
ROWS = TRAIN[:3].assign(rooms=TRAIN.rooms.max()).set_axis(["p", "q", "r"])
ORDERING = [["town"], ["size", "rooms"], ["new"]]


def cheap(rows):
    return rows.rooms * rows.new + (rows.town == "NA")


@pytest.mark.parametrize("algorithm", ["dense", "sparse"])
@pytest.mark.parametrize("options", [{}, {"value": "marginal"}, {"ordering": ORDERING}])
def test_predict_gets_the_users_dtypes_and_each_cell_once(options, algorithm):
    model = make_pipeline(OneHotEncoder(), LogisticRegression()).fit(TRAIN, PRICE > 3)
    calls = []

    def predict(rows):
        calls.append(rows.copy())
        return model.predict_proba(rows)[:, 1]

    result = shapley.explain(
        predict, ROWS[ROWS.columns[::-1]], TRAIN, **options, algorithm=algorithm
    )
    assert result["prediction"].values == pytest.approx(model.predict_proba(ROWS)[:, 1])
    assert all(call.dtypes.equals(TRAIN.dtypes) for call in calls)
    assert len(calls) <= 3
    assert not pd.concat(calls).duplicated().any()


def test_a_posterior_goes_through_to_arviz_and_the_plots(tmp_path):
    idata = regression.fit("price ~ .", TRAIN.assign(price=PRICE), random_seed=1)
    result = shapley.explain(regression.predictor(idata), ROWS, TRAIN, value="marginal")
    assert result["phi"].dims == ("chain", "draw", "row", "player")
    exact = idata.posterior["beta"].sel(term="rooms") * (4 - TRAIN.rooms.mean())
    np.testing.assert_allclose(result["phi"].sel(row="p", player="rooms"), exact, atol=1e-9)
    assert len(az.summary(result, var_names="phi")) == len(az.summary(result["phi"])) == 12
    az.plot_forest(result[["phi"]].sel(row="p"), combined=True)
    result.to_netcdf(tmp_path / "phi.nc")
    loaded = xr.load_dataset(tmp_path / "phi.nc")
    for ax in (shapley.plot_waterfall(loaded, "q"), shapley.plot_importance(loaded)):
        ax.figure.canvas.draw()
        assert len(ax.patches) == len(ax.collections[0].get_segments()) == 4
    last = shapley.plot_waterfall(loaded.sel(row="q")).patches[-1]
    assert last.get_x() + last.get_width() == pytest.approx(
        result["prediction"].sel(row="q").mean()
    )


def test_the_bootstrap_widens_posterior_draws():
    draws = xr.DataArray(RNG.normal(1, 0.01, (2, 50)), dims=["chain", "draw"])

    def predict(rows):
        return draws * xr.DataArray(cheap(rows).to_numpy(), dims="row")

    plain, widened = (
        shapley.explain(predict, ROWS, TRAIN, bootstrap=x, random_seed=1) for x in (False, True)
    )
    xr.testing.assert_allclose(plain["prediction"], widened["prediction"])
    assert widened["baseline"].std() > 5 * plain["baseline"].std()


@pytest.mark.parametrize(
    ("rows", "background"),
    [
        (ROWS.assign(town=" " + ROWS.town.str.upper(), rooms=ROWS.rooms.astype(str)), TRAIN),
        (ROWS.rename(columns=str.title), TRAIN.reindex(range(-1, 60)).astype({"new": "boolean"})),
        (pl.from_pandas(ROWS), pl.from_pandas(TRAIN)),
    ],
)
def test_data_as_typed_gives_the_same_values(rows, background):
    clean = shapley.explain(cheap, ROWS, TRAIN)["phi"].values
    assert shapley.explain(cheap, rows, background)["phi"].values == pytest.approx(clean)


@pytest.mark.parametrize("algorithm", ["dense", "sparse"])
def test_a_broken_prediction_matters_only_where_it_has_weight(algorithm):
    table = {"a": [0, 1], "b": [0, 1]}

    def predict(x):
        return x.a.where(x.a == x.b)

    result = shapley.explain(predict, {"a": 1, "b": 1}, table, algorithm=algorithm)
    assert result["phi"].values.tolist() == [[0.25, 0.25]]
    with pytest.raises(ValueError, match=r"NaN or infinity for {'a': ., 'b': .}"):
        shapley.explain(predict, {"a": 1, "b": 1}, table, value="marginal", algorithm=algorithm)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"rows": ROWS.assign(town="Bern")}, "Row 'p'.* 'Bern' in 'town'"),
        ({"rows": ROWS.assign(rooms=np.nan)}, "missing value.*'rooms'"),
        ({"rows": ROWS.drop(columns="new")}, "no column 'new'"),
        ({"background": TRAIN.assign(rooms=PRICE)}, "'rooms' looks continuous.*Bin it"),
        ({"background": TRAIN.assign(town=["a", "A "] * 30)}, "case or spaces"),
        ({"weights": -np.ones(60)}, "negative weight"),
        ({"weights": np.zeros(60)}, "some weight"),
        ({"ordering": ORDERING[1:]}, "leaves out 'town'"),
        ({"ordering": ORDERING, "confounded": [True]}, "each of the ordering's 3"),
        ({"groups": {"x": ["town", "new"], "y": ["new", "size", "rooms"]}}, "repeats 'new'"),
        ({"value": "causal"}, "need an ordering"),
        ({"predict": lambda x: np.ones((len(x), 2))}, r"predict_proba\(rows\)"),
    ],
)
def test_bad_input_names_its_cause(changes, message):
    with pytest.raises(ValueError, match=message):
        shapley.explain(**{"predict": cheap, "rows": ROWS, "background": TRAIN} | changes)


def test_sixteen_players_are_exact_and_thirty_need_sampling():
    wide = pd.DataFrame(RNG.integers(3, size=(10_000, 30))).add_prefix("x")
    narrow = wide.iloc[:, :16]
    result = shapley.explain(lambda x: x.x0 + x.x1, narrow[:2], narrow)
    assert result["phi"].sum("player").values == pytest.approx(
        (narrow.x0 + narrow.x1)[:2] - (narrow.x0 + narrow.x1).mean()
    )
    with pytest.raises(ValueError, match=r"30 players.*groups=.*permutations="):
        shapley.explain(lambda x: x.x0, wide[:2], wide)
    sampled = shapley.explain(lambda x: x.x0, wide[:2], wide[:99], value="marginal", permutations=3)
    assert sampled["phi"][:, 0].values == pytest.approx(wide.x0[:2] - wide.x0[:99].mean())


def test_predictions_are_matched_by_their_labels():
    def by_town(rows):
        return pd.concat([cheap(group) for _, group in rows.groupby("town")])

    assert shapley.explain(by_town, ROWS, TRAIN).equals(shapley.explain(cheap, ROWS, TRAIN))


def test_one_row_of_mixed_numbers_keeps_the_backgrounds_dtypes():
    table = pd.DataFrame({"k": np.int8([0, 1, 2]), "z": np.float32([0.1, 0.7, 2])})
    result = shapley.explain(
        lambda x: np.array([1, 2, 6])[x.k], table.iloc[0], table, value="marginal"
    )
    assert result["phi"].values == pytest.approx(np.array([[-2, 0]]))
