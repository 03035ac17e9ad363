"""Mixed logit and latent classes."""

import numpy as np
import pandas as pd
import pytest
from scipy import special

import choicemodels as cm
from tests import zoo
from tests.derivatives import assert_derivatives

PANEL = {"case": "case", "alt": "alt", "person": "person"}
FORMULA = "y ~ time + cost + advert"
MEANS = {"time": 0.8, "cost": -0.6, "advert": 0.3}
STRUCTURES = {
    "shapes": (
        {"random": {"time": "uniform", "advert": "triangular"}},
        MEANS | {"sd[time]": 0.7, "sd[advert]": 0.5},
    ),
    "correlated": (
        {"random": {"time": "normal", "cost": "-lognormal"}, "correlated": True},
        MEANS | {"chol[time,time]": 0.7, "chol[cost,time]": -0.4, "chol[cost,cost]": 0.5},
    ),
    "shifted": (
        {
            "random": {"time": "normal"},
            "covariates": {"time": "income"},
            "components": {"public": ["bus", "rail"]},
        },
        MEANS | {"time:income": -0.3, "sd[time]": 0.5, "sd[public]": 1.2},
    ),
    "prices": (
        {"random": {"time": "normal", "cost": "-lognormal"}, "wtp_space": "cost"},
        MEANS | {"sd[time]": 0.7, "sd[cost]": 0.5},
    ),
}


def simulated(options, truth, cases, seed=0):
    data = zoo.design("long", cases, seed)
    return data.assign(
        y=cm.MixedLogit.from_formula(FORMULA, data, **PANEL, **options, draws=2).simulate(
            truth, seed=1
        )
    )


@pytest.mark.parametrize("name", STRUCTURES)
@pytest.mark.parametrize("person", ["person", None])
def test_mixed_derivatives(name, person):
    options, truth = STRUCTURES[name]
    data = simulated(options, truth, 50).assign(n=lambda frame: 1 + frame["case"] % 2)
    keys = PANEL | {"person": person, "freq_weights": "n", "weights": "income", "offset": "p"}
    assert_derivatives(
        cm.MixedLogit.from_formula(FORMULA, data, **keys, **options, draws=20), truth
    )


@pytest.mark.parametrize("name", STRUCTURES)
def test_mixed_recovery(name):
    options, truth = STRUCTURES[name]
    fit = cm.MixedLogit.from_formula(
        FORMULA, simulated(options, truth, 4200), **PANEL, **options, draws=200
    ).fit()
    assert ((fit.params - pd.Series(truth)) / fit.bse).abs().max() < 3
    assert "Simulated likelihood" in str(fit.summary())


def by_quadrature(data, params):
    """Return nodes of a normal time coefficient, and each row's logit probability at them."""
    nodes, weights = special.roots_hermitenorm(80)
    slope = params["time"] + params["sd[time]"] * nodes
    rest = params["cost"] * data["cost"] + params["advert"] * data["advert"]
    odds = pd.DataFrame(
        np.exp(np.outer(data["time"], slope) + rest.to_numpy()[:, None]), data.index
    )
    p = odds / odds.groupby(data["case"]).transform("sum")
    joint = p[data["y"] == 1].groupby(data["person"]).prod() * weights / weights.sum()
    return slope, weights / weights.sum(), p, joint


def test_mixed_against_quadrature():
    options = {"random": {"time": "normal"}}
    data = simulated(options, MEANS | {"sd[time]": 0.7}, 300)
    fit = cm.MixedLogit.from_formula(FORMULA, data, **PANEL, **options, draws=1024).fit()
    slope, weights, p, joint = by_quadrature(data, fit.params)
    posterior = joint.div(joint.sum(axis=1), axis=0)
    assert fit.llf == pytest.approx(np.log(joint.sum(axis=1)).sum(), abs=0.05)
    np.testing.assert_allclose(fit.predict(), p @ weights, atol=1e-3)
    np.testing.assert_allclose(fit.individual_coefficients()["time"], posterior @ slope, atol=0.01)
    spread = np.sqrt(posterior @ slope**2 - (posterior @ slope) ** 2)
    np.testing.assert_allclose(fit.individual_coefficients(std=True)["time"], spread, atol=0.015)
    informed = (p * posterior.loc[data["person"]].to_numpy()).sum(axis=1)
    np.testing.assert_allclose(fit.predict_given(data.drop(columns="y")), informed, atol=2e-3)
    np.testing.assert_allclose(fit.predict_given(data.assign(person=-1)), p @ weights, atol=1e-3)
    quartile = -(fit.params["time"] + 0.67449 * fit.params["sd[time]"]) / fit.params["cost"]
    assert fit.wtp_distribution("time", "cost").params["75%"] == pytest.approx(quartile, rel=1e-3)
    assert fit.check_draws(2).stable
    few = cm.MixedLogit.from_formula(FORMULA, data, **PANEL, **options, draws=2)
    assert not zoo.quietly(few.fit).check_draws(200).stable


def test_moments_and_prices_of_lognormals():
    options, truth = STRUCTURES["correlated"]
    model = cm.MixedLogit.from_formula(
        FORMULA, simulated(options, truth, 2400), **PANEL, **options, draws=50
    )
    fit = model.fit()
    z, p = np.random.default_rng(0).standard_normal((2, 1_000_000)), fit.params
    time = p["time"] + p["chol[time,time]"] * z[0]
    cost = -np.exp(p["cost"] + p["chol[cost,time]"] * z[0] + p["chol[cost,cost]"] * z[1])
    expected = [time.mean(), time.std(), cost.mean(), cost.std()]
    np.testing.assert_allclose(fit.random_coefficients().params, expected, rtol=0.01)
    assert fit.correlations().params.item() == pytest.approx(
        np.corrcoef(time, cost)[0, 1], abs=0.01
    )
    assert fit.wtp("time", "cost").params.item() == pytest.approx(np.mean(-time / cost), rel=0.01)
    with pytest.raises(cm.SpecificationError, match="no mean"):
        fit.wtp("cost", "time")


def test_wtp_space_with_a_fixed_cost_is_the_same_model():
    options = {"random": {"time": "normal"}, "draws": 50}
    data = simulated({"random": options["random"]}, MEANS | {"sd[time]": 0.7}, 600)
    plain = cm.MixedLogit.from_formula(FORMULA, data, **PANEL, **options).fit()
    priced = cm.MixedLogit.from_formula(FORMULA, data, **PANEL, **options, wtp_space="cost").fit()
    assert priced.llf == pytest.approx(plain.llf)
    for fit in (plain, priced):
        price = fit.wtp("time", "cost")
        assert (price.params.item(), price.bse.item()) == pytest.approx(
            (priced.params["time"], priced.bse["time"]), 1e-4
        )


def test_no_spread_is_the_logit_and_zero_is_no_trap():
    spec = zoo.BY_NAME["MixedLogit"]
    logit = cm.ConditionalLogit.from_formula(spec.formula, spec.data(), **PANEL).fit()
    np.testing.assert_allclose(spec.fit(fixed={"sd[time]": 0}).bse[:-1], logit.bse, rtol=1e-5)
    for start in (0.0, -1.0):
        zoo.assert_same_fit(spec.make().fit({"sd[time]": start}), spec.fitted)


def test_long_panels_do_not_underflow():
    data = (
        zoo.BY_NAME["MixedLogit"].simulated(3000, 0).assign(person=lambda frame: frame["case"] % 2)
    )
    model = cm.MixedLogit.from_formula(FORMULA, data, **PANEL, random={"time": "normal"}, draws=50)
    assert -5000 < model.loglike(MEANS | {"sd[time]": 0.5}) < -1500


def test_too_many_draws_are_refused():
    data = zoo.design("long", 3000)
    for draws in (10**6, 10**5):
        with pytest.raises(cm.LimitError, match="draws"):
            cm.MixedLogit.from_formula(
                FORMULA, data, case="case", random={"time": "normal"}, draws=draws
            )


def two_classes(cases=1800):
    data = zoo.design("long", cases)
    truth = [1.0, -0.3, 0.0, -0.5, -1.0, 0.5, -3.0, 1.2]
    model = cm.LatentClass(
        cm.ConditionalLogit.from_formula(FORMULA, data, **PANEL), membership="income"
    )
    return data.assign(y=model.simulate(truth, seed=1)), truth


def test_classes_against_a_plain_mixture():
    data, truth = two_classes()
    logit = cm.ConditionalLogit.from_formula(FORMULA, data, **PANEL)
    model = cm.LatentClass(logit, membership="income")
    fit, params = model.fit(), model.fit(seed=5).params
    np.testing.assert_allclose(fit.params, params, atol=1e-5)
    assert (np.abs(params - truth) < 3 * fit.bse).all()
    assert fit.class_shares().params.is_monotonic_decreasing
    p = pd.concat([logit.predict(params.iloc[at : at + 3].to_numpy()) for at in (0, 3)], axis=1)
    second = special.expit(
        params.iloc[6] + params.iloc[7] * data.groupby("person")["income"].first()
    )
    joint = p[data["y"] == 1].groupby(data["person"]).prod() * np.column_stack([1 - second, second])
    assert fit.llf == pytest.approx(np.log(joint.sum(axis=1)).sum())
    posterior = joint.div(joint.sum(axis=1), axis=0).to_numpy()
    np.testing.assert_allclose(fit.posterior(), posterior, atol=1e-5)
    np.testing.assert_allclose(fit.posterior(data[data["person"] == 3]), posterior[[3]], atol=1e-5)
    np.testing.assert_allclose(
        fit.predict_given(data), (p * posterior[data["person"]]).sum(axis=1), atol=1e-5
    )
    prices = fit.wtp("time", "cost").params
    assert prices["class2:time"] == pytest.approx(
        -params["class2:time"] / params["class2:cost"], 1e-4
    )
    comparison = model.compare_classes([1, 2, 3], starts=2)
    assert comparison["bic"].idxmin() == 2
    assert comparison.loc[1, "llf"] == pytest.approx(logit.fit().llf)


@pytest.mark.parametrize(
    "name", [s.name for s in zoo.SPECS if s.name not in ("BoundedLPM", "LatentClass")]
)
def test_classes_of_any_model(name):
    spec = zoo.BY_NAME[name]
    part = spec.make(spec.data().query("case < 60"), person="person")
    model = cm.LatentClass(part, membership="income", shared=[n for n in spec.truth if n != "cost"])
    params = {n: v for n, v in spec.truth.items() if n != "cost"}
    params |= {"membership2:Intercept": 0.3, "membership2:income": -0.2}
    same = params | dict.fromkeys(["class1:cost", "class2:cost"], spec.truth["cost"])
    assert model.loglike(same) == pytest.approx(part.loglike(spec.truth))
    assert_derivatives(model, same | {"class2:cost": 0.1})


def test_classes_of_different_models(tmp_path):
    data, _ = two_classes(900)
    data.loc[5, "advert"] = np.nan  # Only the second class reads it, but both must drop the case.
    nested = cm.NestedLogit.from_formula("y ~ time", data, **PANEL, nests={"n": ["bus", "rail"]})
    model = cm.LatentClass([nested, cm.ConditionalLogit.from_formula(FORMULA, data, **PANEL)])
    assert_derivatives(model, [0.8, 1.5, -0.4, -0.9, 0.4, 0.2])
    fit = zoo.quietly(model.fit)
    assert fit.nobs == 899
    fit.save(tmp_path / "fit.json")
    np.testing.assert_array_equal(cm.load(tmp_path / "fit.json").predict(data), fit.predict())
    with pytest.raises(cm.SpecificationError, match="same frame"):
        cm.LatentClass(
            [nested, cm.ConditionalLogit.from_formula(FORMULA, data[data["case"] > 3], **PANEL)]
        )


def test_membership_must_describe_the_person():
    data, _ = two_classes(60)
    with pytest.raises(cm.DataError, match="varies within people"):
        cm.LatentClass(cm.ConditionalLogit.from_formula(FORMULA, data, **PANEL), membership="case")
