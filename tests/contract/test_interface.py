"""Every model honours statsmodels' contract."""

import pickle

import numpy as np
import pandas as pd
import pytest
from statsmodels.base.model import GenericLikelihoodModel
from statsmodels.iolib.summary2 import summary_col

import choicemodels as cm
from tests import zoo
from tests.derivatives import assert_derivatives


def test_the_zoo_holds_every_model():
    exported = [getattr(cm, name) for name in cm.__all__]
    models = {c for c in exported if isinstance(c, type) and issubclass(c, GenericLikelihoodModel)}
    assert models - {cm.ChoiceModel} == {spec.model for spec in zoo.SPECS}


def test_derivatives_match_differences(spec):
    assert_derivatives(spec.make(spec.data().query("case < 90")), spec.truth)


def test_recovers_its_own_simulation(spec):
    fit = spec.fit(spec.simulated(6_000, seed=1))
    assert fit.status == "ok"
    assert ((fit.params - pd.Series(spec.truth)) / fit.bse).abs().max() < 3.3


def test_likelihood_and_statistics(spec):
    fit, model = spec.fitted, spec.fitted.model
    assert (fit.converged, fit.at_bound, fit.nobs) == (True, [], spec.cases)
    assert np.abs(model.score(fit.params) * fit.bse).max() < 1e-4
    assert model.loglikeobs(fit.params).sum() == pytest.approx(fit.llf)
    assert model.loglike(fit.params) == pytest.approx(fit.llf)
    assert len(model.score_obs(fit.params)) == spec.cases // (zoo.TASKS if spec.panel else 1)
    if model.is_likelihood:
        assert fit.aic == pytest.approx(2 * len(spec.truth) - 2 * fit.llf)
        assert fit.bic == pytest.approx(np.log(spec.cases) * len(spec.truth) - 2 * fit.llf)
        assert 0 < fit.prsquared == pytest.approx(1 - fit.llf / fit.llnull)


def test_probabilities_are_those_of_the_likelihood(spec):
    fit, data = spec.fitted, spec.data()
    p = fit.predict(data.drop(columns="y"))
    if spec.layout == "long":
        totals, chosen = p.groupby(data["case"]).sum(), p[data["y"] == 1]
    else:
        both = p.to_numpy() if spec.layout == "wide" else np.column_stack([1 - p, p])
        totals, chosen = both.sum(axis=1), both[np.arange(len(data)), data["y"]]
    np.testing.assert_allclose(totals, 1, atol=1e-12)
    assert np.min(chosen) >= 0
    if not spec.panel:
        with np.errstate(divide="ignore"):
            assert np.log(chosen).sum() == pytest.approx(fit.llf)


def test_covariances_follow_their_definitions(spec):
    model, fit = spec.make(), spec.fitted
    scores, bread = model.score_obs(fit.params), np.linalg.inv(-model.hessian(fit.params))
    n, k = scores.shape
    groups = np.arange(spec.cases) // 30
    sums = pd.DataFrame(scores).groupby(np.arange(n) * spec.cases // n // 30).sum().to_numpy()
    count = len(sums)
    expected = {
        "HC0": bread @ scores.T @ scores @ bread,
        "HC1": bread @ scores.T @ scores @ bread * n / (n - k),
        "cluster": bread
        @ sums.T
        @ sums
        @ bread
        * count
        / (count - 1)
        * (spec.cases - 1)
        / (spec.cases - k),
    }
    if model.is_likelihood:
        expected |= {"nonrobust": bread, "opg": np.linalg.inv(scores.T @ scores)}
    for cov_type, cov in expected.items():
        keywords = {"groups": groups} if cov_type == "cluster" else None
        refit = model.fit(fit.params, cov_type=cov_type, cov_kwds=keywords)
        np.testing.assert_allclose(refit.bse, np.sqrt(np.diag(cov)), rtol=1e-4)
        assert cov_type in str(refit.summary())


def test_default_covariance(spec):
    data = spec.data()
    plain = "cluster" if spec.panel else "HC0" if spec.name == "BoundedLPM" else "nonrobust"
    assert spec.fitted.cov_type == plain
    start = spec.fitted.params
    assert spec.make(data, person="person").fit(start).cov_type == "cluster"
    assert spec.make(data, weights="income").fit(start).cov_type == (
        "cluster" if spec.panel else "HC0"
    )


def test_tests_and_summaries(spec):
    fit = spec.fitted
    z = (fit.params["cost"] + 0.1) / fit.bse["cost"]
    assert fit.t_test("cost = -0.1").tvalue.item() == pytest.approx(z)
    assert fit.wald_test("cost = -0.1").statistic == pytest.approx(z**2)
    assert fit.wald_test_terms().table.loc["kind", "statistic"] == pytest.approx(
        fit.wald_test("kind[T.old] = 0, kind[T.used] = 0").statistic
    )
    assert fit.conf_int().loc["cost", 1] == pytest.approx(
        fit.params["cost"] + 1.959964 * fit.bse["cost"]
    )
    summary, value = fit.summary(), f"{fit.params['cost']:.4f}"
    for text in (summary.as_text(), summary.as_html(), summary.as_latex(), summary.as_csv()):
        assert value in text
    assert fit.summary2().tables[1].loc["cost", "Coef."] == fit.params["cost"]
    assert value in str(summary_col([fit], info_dict={"N": lambda each: str(each.nobs)}))


def test_statsmodels_optimisers_agree(spec):
    fit = spec.make().fit(spec.truth, method="bfgs", starts=1)
    zoo.assert_same_fit(fit, spec.fitted)


def test_fits_are_repeatable_and_silent(spec, capsys):
    pd.testing.assert_series_equal(spec.fit().params, spec.fitted.params, check_exact=True)
    assert capsys.readouterr() == ("", "")


def test_fixed_parameter(spec):
    fit = spec.fit(fixed={"cost": spec.fitted.params["cost"]})
    assert np.isnan(fit.bse["cost"])
    assert fit.df_modelwc == len(spec.truth) - 1
    np.testing.assert_allclose(fit.params, spec.fitted.params, atol=1e-4)


def test_offset_is_a_fixed_coefficient(spec):
    data, slope = spec.data(), spec.fitted.params["cost"]
    options = (
        {"shared": [n for n in spec.options["shared"] if n != "cost"]}
        if spec.name == "LatentClass"
        else {}
    )
    data["known"] = slope * data["cost"]
    fit = spec.fit(data, spec.formula.replace(" + cost", ""), offset="known", **options)
    np.testing.assert_allclose(fit.params, spec.fitted.params.drop("cost"), atol=1e-4)
    np.testing.assert_allclose(fit.predict(data), spec.fitted.predict(), atol=1e-5)


def test_arrays_give_the_formula_fit(spec):
    data, fitted = spec.data(), spec.fitted
    options = dict(spec.options) | ({"person": data["person"]} if spec.panel else {})
    if spec.layout == "wide":
        outcomes = [[data["sure"], data["sure"] * np.nan], [data["gain"], data["other"]]]
        chances = [[data["p"] * 0 + 1, data["p"] * np.nan], [data["p"], 1 - data["p"]]]
        x, p = np.transpose(outcomes, (2, 0, 1)), np.transpose(chances, (2, 0, 1))
        fit, fitted = (
            spec.model(data["y"], x, probabilities=p).fit(),
            spec.fit(data, f"y ~ {spec.core}"),
        )
        np.testing.assert_allclose(
            fit.predict(x[:5], probabilities=p[:5]), fitted.predict()[:5], atol=1e-7
        )
    else:
        exog = pd.DataFrame(fitted.model.exog, columns=fitted.model.reader.terms["utility"].names)
        keys = {"case": data["case"], "alt": data["alt"]} if spec.layout == "long" else {}
        if "consider" in options:
            sides = pd.DataFrame({"Intercept": 1.0, "advert": data["advert"]})
            options["consider"] = sides[["advert"]] if spec.name == "GenL" else sides
        if spec.name == "LatentClass":
            shared = options.pop("shared")
            fit = cm.LatentClass(
                cm.ConditionalLogit(data["y"], exog, **keys, **options), shared=shared
            ).fit()
        else:
            fit = spec.model(data["y"], exog, **keys, **options).fit()
        sides = {"consider": options["consider"]} if "consider" in options else {}
        np.testing.assert_allclose(fit.predict(exog, **keys, **sides), fitted.predict(), atol=1e-7)
    zoo.assert_same_fit(fit, fitted)


def test_pickles(spec):
    copy = pickle.loads(pickle.dumps(spec.fitted))
    np.testing.assert_array_equal(copy.predict(spec.data()), spec.fitted.predict())
    assert str(copy.summary()) == str(spec.fitted.summary())
    copy.remove_data()
    assert len(pickle.dumps(copy)) < 40_000
    np.testing.assert_array_equal(copy.predict(spec.data()), spec.fitted.predict())


def test_simulation_is_seeded_and_follows_the_probabilities(spec):
    fit, data = spec.fitted, zoo.design(spec.layout, 6_000, seed=5)
    y, p = fit.simulate(data, seed=3), fit.predict(data)
    pd.testing.assert_series_equal(y, fit.simulate(data, seed=3))
    p = p[1] if spec.layout == "wide" else p
    gaps = (y - p).groupby(pd.qcut(p.rank(method="first"), 3), observed=True).mean()
    assert gaps.abs().max() < 0.035


def test_fit_by_matches_separate_fits(spec):
    data = spec.data().assign(
        half=lambda frame: np.where(frame["case"] < spec.cases // 2, "a", "b")
    )
    tidy = spec.make(data).fit_by("half").set_index(["half", "parameter"])
    alone = zoo.quietly(spec.fit, data[data["half"] == "b"])
    np.testing.assert_allclose(tidy.loc["b", "estimate"], alone.params, rtol=1e-4, atol=1e-5)
    np.testing.assert_allclose(tidy.loc["b", "std_err"], alone.bse, rtol=1e-3)
    assert set(tidy.loc["b", "status"]) == {alone.status}
