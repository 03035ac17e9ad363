"""Ways of holding the same data, which must all give the clean result."""

import numpy as np
import pandas as pd
import polars
import pytest

from tests import zoo


def check(spec, data, **options):
    fit = spec.fit(data, **options)
    zoo.assert_same_fit(fit, spec.fitted)
    return fit


def test_shuffled_rows_and_odd_labels(spec):
    data = spec.data()
    expected = spec.fitted.predict()
    data["case"] = "trip " + (10**15 - 7 * data["case"]).astype(str)
    data["person"] = 2**62 - 3 * data["person"]
    shuffled = data.sample(frac=1, random_state=0)
    order = shuffled.index
    shuffled.index = np.arange(len(data)) % 7
    before = shuffled.copy()
    fit = check(spec, shuffled)
    for p in (fit.predict(), spec.fitted.predict(shuffled)):
        assert p.index.equals(shuffled.index)
        np.testing.assert_allclose(p, expected.loc[order], atol=1e-6)
    pd.testing.assert_frame_equal(shuffled, before)


@pytest.mark.parametrize("words", [(False, True), (0.0, 1.0), ("No", "YES"), ("false", "True")])
def test_response_codings(spec, words):
    data = spec.data()
    data["y"] = np.array(words)[data["y"]]
    fit = spec.make(data).fit(spec.fitted.params)
    zoo.assert_same_fit(fit, spec.fitted)
    if spec.layout == "binary":
        assert f"y = {1 if words[1] == 1.0 and words[1] is not True else words[1]}" in str(
            fit.summary()
        )


def test_response_as_the_chosen_label(long_spec):
    data = long_spec.data()
    data["y"] = data["case"].map(data[data["y"] == 1].set_index("case")["alt"])
    check(long_spec, data)


def test_unavailable_rows_equal_absent_ones(long_spec):
    data = long_spec.data().assign(offered=1)
    absent = data[data["case"] % 5 == 0].drop_duplicates("case")[["case", "person"]]
    full = pd.concat([data, absent.assign(alt="walk", offered=0, y=0)], ignore_index=True)
    p = check(long_spec, full, available="offered").predict()
    assert (p[len(data) :] == 0).all()


def test_relabelled_alternatives_and_another_base(long_spec):
    if long_spec.name == "LatentClass":
        options = {
            "shared": ["alt[T.bus]", "alt[T.car]", "alt[T.walk]", *long_spec.options["shared"][3:]]
        }
    else:
        options = {}
    fit = long_spec.fit(base="rail", **options)
    assert fit.llf == pytest.approx(long_spec.fitted.llf)
    np.testing.assert_allclose(fit.predict(), long_spec.fitted.predict(), atol=1e-6)


@pytest.mark.parametrize(
    "convert",
    [
        lambda data: data.assign(y=data["y"] == 1).convert_dtypes(),
        lambda data: data.convert_dtypes(dtype_backend="pyarrow"),
        lambda data: data.astype(object),
        polars.from_pandas,
        lambda data: data.astype(
            {"kind": pd.CategoricalDtype(["new", "never", "old", "used"]), "case": "category"}
        ),
    ],
    ids=["nullable", "arrow", "object", "polars", "categorical"],
)
def test_column_types(spec, convert):
    data = convert(spec.data())
    fit = spec.make(data).fit(spec.fitted.params)
    zoo.assert_same_fit(fit, spec.fitted)
    np.testing.assert_allclose(spec.fitted.predict(data), spec.fitted.predict(), atol=1e-12)


def test_empty_rows_and_unused_columns(spec):
    data = spec.data().assign(C="text", notes=np.nan)
    padded = data.reindex([*data.index[:50], -1, *data.index[50:], -2])
    fit = spec.fit(padded, spec.formula.replace("kind", "C(kind)"), **_with_c(spec))
    assert fit.llf == pytest.approx(spec.fitted.llf)
    assert "dropped" not in str(fit.summary())


def _with_c(spec):
    shared = spec.options.get("shared")
    return {"shared": [name.replace("kind", "C(kind)") for name in shared]} if shared else {}


@pytest.mark.parametrize("unit", [1e6, 1e-6])
def test_units(spec, unit):
    data = spec.data()
    data["cost"] *= unit
    fit = spec.fit(data)
    assert fit.llf == pytest.approx(spec.fitted.llf)
    np.testing.assert_allclose(fit.tvalues, spec.fitted.tvalues, atol=1e-4)


def test_the_scale_of_sampling_weights(spec):
    check(spec, spec.data().assign(w=1000), weights="w")


def test_frequency_weights_equal_repeated_rows(spec):
    data = spec.data().assign(n=lambda frame: 1 + frame["case"] % 3)
    copies = [
        data[data["n"] > copy].assign(case=lambda f, copy=copy: 3 * f["case"] + copy)
        for copy in range(3)
    ]
    options = {"sequence": "halton"} if spec.name == "MixedLogit" else {}
    start = spec.fitted.params
    for cov_type in (None, "HC1"):
        repeated = spec.make(pd.concat(copies), **options).fit(start, cov_type=cov_type)
        zoo.assert_same_fit(
            spec.make(data, freq_weights="n", **options).fit(start, cov_type=cov_type), repeated
        )


def test_new_data_keep_the_fitted_coding(spec):
    data = spec.data()
    formula = spec.formula + " + center(advert):center(income)"
    if spec.layout != "long":
        formula += " + bs(income, df=3)"
    fit = zoo.quietly(spec.make(data, formula).fit, starts=1)
    expected = fit.predict()
    one = data[data["case"] == 7].drop(columns=["y", "person"])
    np.testing.assert_allclose(fit.predict(one), expected.loc[one.index], atol=1e-9)


def test_fewer_alternatives_in_new_data(long_spec):
    data, fit = long_spec.data(), long_spec.fitted
    short = data[data["case"] % 5 == 0]
    assert "walk" not in set(short["alt"])
    np.testing.assert_allclose(fit.predict(short), fit.predict()[short.index], atol=1e-9)


def test_later_edits_to_the_frame_do_not_reach_the_model(spec):
    data = spec.data()
    model = spec.make(data)
    data.loc[:, "cost"] = 0.0
    np.testing.assert_allclose(model.predict(spec.fitted.params), spec.fitted.predict())


def test_blocks_and_threads_change_nothing(spec, monkeypatch):
    def numbers(model):
        fit = model.fit(spec.fitted.params, cov_type="HC0")
        return np.concatenate([fit.params, fit.bse, np.ravel(fit.predict())])

    whole, split = numbers(spec.make()), []
    for module in ("data.blocks", "kernels.panel", "kernels.subsets"):
        monkeypatch.setattr(f"choicemodels.{module}.BLOCK_CELLS", 500)
    for threads in "13":
        monkeypatch.setenv("CHOICEMODELS_THREADS", threads)
        model = spec.make()
        split.append(numbers(model))
    assert len(getattr(model.likelihood, "parts", [model.likelihood])[0].blocks) >= 4
    np.testing.assert_array_equal(*split)
    np.testing.assert_allclose(split[0], whole, rtol=1e-6, atol=1e-9)


def test_counts_equal_repeated_cases(long_spec):
    data, start = long_spec.data(), long_spec.fitted.params
    second = data.assign(y=long_spec.fitted.simulate(data, seed=3))
    options = {"sequence": "halton"} if long_spec.name == "MixedLogit" else {}
    stacked = pd.concat([data, second.assign(case=second["case"] + data["case"].max() + 1)])
    repeated = long_spec.make(stacked, **options).fit(start)
    counted = long_spec.make(data.assign(y=data["y"] + second["y"]), counts=True, **options)
    fit = counted.fit(start)
    zoo.assert_same_fit(fit, repeated)
    np.testing.assert_allclose(fit.shares().params, repeated.shares().params, rtol=1e-5)
    np.testing.assert_allclose(
        fit.elasticities("cost").bse, repeated.elasticities("cost").bse, rtol=1e-4
    )
    assert fit.simulate(seed=0).groupby(data["case"]).sum().eq(2).all()


def test_frozen_dicts(spec):
    def frozen(value):
        is_dict = isinstance(value, dict)
        return frozendict({k: frozen(v) for k, v in value.items()}) if is_dict else value

    columns = frozendict(spec.data().items())
    model = spec.make(columns, **frozen(spec.options))
    zoo.assert_same_fit(model.fit(frozendict(spec.fitted.params.items())), spec.fitted)
