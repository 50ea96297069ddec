import io

import numpy as np
import pandas as pd
import polars as pl
import pytest

from bayeskit import regression as g

CLEAN = pd.DataFrame(
    {
        "y": [1.5, 2.0, 4.5, 3.0, 6.5, 5.0, 7.25, 9.0],
        "x": [1, 2, 3, 4, 5, 6, 7, 8],
        "kind": ["oak", "elm", "oak", "elm", "ash", "oak", "ash", "elm"],
        "ill": [0, 0, 1, 0, 1, 0, 1, 1],
    },
    index=list("abcdefgh"),
)


def changed(column, value):
    data = CLEAN.astype(
        {column: object} if isinstance(value, str) else {column: float} if column != "kind" else {}
    )
    data.loc["c", column] = value
    return data


@pytest.mark.parametrize(
    "data",
    [
        CLEAN.astype(str),
        CLEAN.convert_dtypes(),
        CLEAN.convert_dtypes(dtype_backend="pyarrow"),
        CLEAN.astype({"y": np.float32, "x": np.uint8, "ill": bool}),
        CLEAN.assign(kind=pd.Categorical(CLEAN.kind, ["ash", "elm", "fir", "oak"])),
        CLEAN.assign(ill=CLEAN.ill.map({0: "No", 1: "yes "})),
        CLEAN.rename(columns={"x": " X", "kind": "Kind "}),
        changed("kind", " OAK"),
        changed("x", " 3.0 "),
        pd.read_csv(io.StringIO(CLEAN.to_csv(index=False) + ",,,\n")),
        pl.from_pandas(CLEAN),
        CLEAN.to_dict("list"),
    ],
)
def test_untidy_data_gives_the_clean_result(data):
    for formula, family in (("y ~ x * kind + I(x**3)", "normal"), ("ill ~ x", "bernoulli")):
        found, clean = (
            g.fit(formula, x, family=family, draws=20, random_seed=1) for x in (data, CLEAN)
        )
        assert found.posterior.equals(clean.posterior)


@pytest.mark.parametrize(
    ("formula", "data", "message"),
    [
        ("y ~ x", changed("x", np.nan), "Row 'c' has a missing value.* in x.*drop_missing"),
        ("y ~ scale(x)", changed("x", "n/a"), "Row 'c' has a missing value"),
        ("y ~ kind", changed("kind", " "), "Row 'c' has a missing value.* in kind"),
        ("y ~ x", changed("y", np.inf), "Row 'c' has inf in y"),
        ("y ~ x", changed("x", "1,5"), "Row 'c' has '1,5' in x"),
        ("y ~ x", changed("x", "three"), r"Row 'c' has 'three' in x.*C\(x\)"),
        ("y ~ x", CLEAN.assign(x=[f"{k},5" for k in range(8)]), "'0,5' in x"),
        ("y ~ x", CLEAN.assign(x=[f"${k}" for k in range(8)]), r"'\$0' in x"),
        ("y ~ x", CLEAN.assign(x=[f"0{k}" for k in range(8)]), "a number or a code"),
        (
            "y ~ x",
            pd.DataFrame({"y": range(99), "x": [f"id{k}" for k in range(99)]}),
            "99 different",
        ),
        ("y ~ x", CLEAN.assign(x=pd.date_range("2026", periods=8)), "x must hold real numbers"),
        ("y ~ kind", CLEAN.assign(kind=["AA", "Aa"] * 4), "only in letter case"),
        ("y ~ log(x)", changed("x", -1), r"Row 'c'.* log\(x\)"),
        ("y ~ scale(log(x))", changed("x", -1), r"Row 'c' gives nan for log\(x\)"),
        ("y ~ height", CLEAN, "no column 'height'. It has 'y', 'x'"),
        ("y ~ x + X", CLEAN, "no column 'X'"),
        ("kind ~ x", CLEAN, "'oak' in kind"),
        ("x + y", CLEAN, "one outcome"),
        ("y ~ x +* (", CLEAN, "Cannot read"),
        ("y ~ x + (1|kind)", CLEAN, "group effects"),
        ("y ~ x + x^2", CLEAN, r"write I\(x\*\*2\)"),
        ("y ~ mine(x)", CLEAN, "mine is not allowed"),
        ("y ~ poly(x, 1000000)", CLEAN, "limit"),
        ("y ~ C(kind, Treatment('fir'))", CLEAN, "no level 'fir'"),
        ("y ~ x", CLEAN[:0], "nothing to fit"),
        ("y ~ x", CLEAN.assign(y=0.1), "one value throughout"),
        ("y ~ x", CLEAN.assign(y=0.1 * CLEAN.x), "exactly"),
        ("y ~ x", CLEAN.assign(x=1e200 * CLEAN.x), "too large"),
    ],
)
def test_bad_data_is_named(formula, data, message):
    with pytest.raises(ValueError, match=message):
        g.fit(formula, data)


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        ("y ~ x + I(2*x)", {"prior": g.Prior(beta_sd=np.inf)}, r"'x', 'I\(2 \* x\)' are aliased"),
        ("y ~ poly(x, 6)", {"prior": g.Prior(beta_sd=np.inf, sigma=g.Flat())}, "improper"),
        ("y ~ x", {"prior": g.Prior(beta_sd={"z": 1})}, "names 'z', but the terms are"),
        ("y ~ x", {"prior": g.Prior(beta_sd=[1, 2, 3])}, "each of the 2 terms"),
        ("y ~ x", {"prior": g.Prior(beta_sd=0)}, "above 0"),
        ("y ~ x", {"prior": g.Prior(beta_mean=1)}, "needs a beta_sd"),
        ("x ~ y", {"prior": g.Prior(sigma=g.Flat()), "family": "poisson"}, "has no sigma"),
        ("y ~ x", {"family": "gaussian"}, "'normal', 'student_t'"),
        ("y ~ x", {"family": "poisson"}, "Row 'a'.* whole number"),
        ("x ~ y", {"family": "bernoulli"}, "Row 'b'.* has 2 in x"),
        ("x ~ y", {"family": "binomial"}, "needs trials="),
        ("x ~ y", {"family": "binomial", "trials": 7}, "Row 'h' has 8 in 'x' but only 7"),
    ],
)
def test_bad_options_are_named(formula, options, message):
    with pytest.raises(ValueError, match=message):
        g.fit(formula, CLEAN, **options)


def test_dropping_rows_is_explicit_and_reported():
    with pytest.warns(UserWarning, match="Dropped 1 of 8 rows .* 'x': 'c'"):
        idata = g.fit("y ~ scale(x)", changed("x", np.nan), drop_missing=True, random_seed=1)
    assert idata.posterior.equals(g.fit("y ~ scale(x)", CLEAN.drop("c"), random_seed=1).posterior)


@pytest.mark.parametrize(
    ("new", "message"),
    [
        (changed("kind", "fir"), "Row 'c' has 'fir' in kind.*'ash', 'elm', 'oak'"),
        (changed("x", np.nan), "Row 'c' has a missing value"),
        (changed("x", 20), "Row 'c' has 20, but bs.* covers only 1 to 8"),
        (CLEAN.drop(columns="kind"), "no column 'kind'"),
    ],
)
def test_bad_new_rows_are_named(new, message):
    with pytest.raises(ValueError, match=message):
        g.predict(g.fit("y ~ bs(x, df=3) + kind", CLEAN, draws=5), new)


def test_terms_read_as_in_r():
    def terms(formula, data=CLEAN, **options):
        return g.fit(formula, data, draws=5, **options).posterior["term"].values.tolist()

    assert terms("y ~ . - kind", offset="ill") == ["Intercept", "x"]
    assert terms("y ~ C(kind, Treatment('oak'))")[1].endswith("[T.ash]")
    odd = CLEAN.rename(columns={"x": "dose (µg)", "ill": "class", "y": "C"})
    assert terms("C ~ `dose (µg)` + class", odd) == ["Intercept", "dose (µg)", "class"]
    powers = g.fit("y ~ 0 + I(x^2 + 1)", CLEAN, draws=5).constant_data["X"]
    assert powers.values[:, 0].tolist() == (CLEAN.x**2 + 1).tolist()


def test_matrices():
    X = np.column_stack([CLEAN.x, np.ones(8)])
    idata = g.fit_matrix(X, CLEAN.y, random_seed=1)
    X[2, 0] = np.nan
    assert idata.posterior["term"].values.tolist() == ["x0", "Intercept"]
    assert np.isfinite(g.bayesian_r2(idata)).all()
    for call, message in [
        (lambda: g.fit_matrix(X, CLEAN.y), r"Row 'c' has a missing value \(NaN\) in x0"),
        (lambda: g.fit_matrix(CLEAN[["x"]], CLEAN.y[::-1]), "indexes"),
        (lambda: g.fit_matrix(CLEAN[["x", "kind"]], CLEAN.y), "'oak' in kind"),
        (lambda: g.fit_matrix(X, [1, 2]), "8 rows"),
        (lambda: g.fit_matrix(np.ones((2, 6000)), [1, 2]), "limit of 5,000"),
        (lambda: g.predict(idata, np.ones((1, 3))), "3 columns, but the fit has 2"),
    ]:
        with pytest.raises(ValueError, match=message):
            call()


def test_another_familys_fit_is_refused(vignette_fit):
    with pytest.raises(ValueError, match=r"regression\.fit.*got a replicates\.pooled fit"):
        g.predict(vignette_fit, CLEAN)


def test_changing_x_after_a_fit_never_changes_an_answer():
    for terms in (2, 21):
        X = np.random.default_rng(0).random((1_000_000, terms))
        idata = g.fit_matrix(X, X[:, 0] + np.resize([0, 1], len(X)), draws=10, random_seed=1)
        before = g.bayesian_r2(idata)
        X[7, 1] += 1
        if terms == 2:
            assert g.bayesian_r2(idata).equals(before)
        else:
            with pytest.raises(ValueError, match="changed in place"):
                g.bayesian_r2(idata)


def awkward():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.uniform(1, 2, (900, 4)), columns=["yield", "a b", "a_b", "t"])
    return table.assign(**{"class": ["EU", "NA", "AS"] * 300, "k": [1, 2, 3] * 300})


@pytest.mark.parametrize(
    ("formula", "terms"),
    [
        ("log(`yield`) ~ C(`class`)", 3),
        ("`yield` ~ I(`a b` - `a_b`)", 2),
        ("`yield` ~ . + offset(log(t)) - k", 5),
        ("`yield` ~ cr(t, df=4)", 5),
    ],
)
@pytest.mark.filterwarnings("error")
def test_awkward_formulas(formula, terms):
    idata = g.fit(formula, awkward(), draws=10)
    assert idata.posterior.sizes["term"] == terms
    assert g.predict(idata, awkward().iloc[1]).index.tolist() == [1]


@pytest.mark.parametrize(
    ("formula", "family", "message"),
    [
        ("t ~ minutes", "normal", "Convert it to numbers"),
        ("t ~ poly(k, 3)", "normal", "more than 3 distinct"),
        ("t ~ (k)^2", "normal", "For a power"),
        ("k ~ offset(I(100 * t))", "poisson", "give its log"),
    ],
)
def test_likely_slips_are_refused(formula, family, message):
    data = awkward().assign(minutes=[f"{k % 99} minutes" for k in range(900)])
    with pytest.raises(ValueError, match=message):
        g.fit(formula, data, family=family)
