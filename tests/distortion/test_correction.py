import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy import optimize, special

import choicemodels as cm
from choicemodels.distortion import correct, llo, ogive
from tests import zoo
from tests.derivatives import assert_close
from tests.reference import outside_data

TRUTHS = {
    "logit": special.expit,
    "ogive": lambda index: ogive(special.expit(index), kappa=10),
    "cloglog": lambda index: 1 - np.exp(-np.exp(index)),
    "ceiling": lambda index: 0.7 * special.expit(index),
    "clipped": lambda index: np.clip(0.5 + index / 8, 0, 1),
    "lapses": lambda index: 0.08 + 0.84 * special.expit(index),
}


def binary(truth, cases, seed=0):
    rng = np.random.default_rng(seed)
    data = pd.DataFrame(rng.normal(size=(cases, 2)), columns=["a", "b"])
    data["p"] = TRUTHS[truth](2.4 * data["a"] - 1.8 * data["b"])
    return data.assign(y=rng.random(cases) < data["p"])


def errors(truth):
    """Return root mean squared errors: uncorrected, the ogive alone, and the default."""
    data = binary(truth, 20_000)
    fit = cm.Logit.from_formula("y ~ a + b", data).fit()
    found = [fit, *(zoo.quietly(fit.correct_distortion, rescale=r) for r in (False, True))]
    return [np.sqrt(np.mean((each.predict() - data["p"]) ** 2)) for each in found]


def test_rescaling_is_what_makes_the_correction_work():
    assert max(errors("logit")) < 0.007
    for truth, most in (("ogive", 0.25), ("cloglog", 0.4), ("ceiling", 0.8), ("lapses", 1.0)):
        plain, alone, default = errors(truth)
        assert 0.75 * plain < alone < 1.02 * plain
        assert default < most * plain


def test_the_default_maximises_the_penalised_likelihood():
    data = binary("ogive", 1500)
    fit = cm.Logit.from_formula("y ~ a + b", data).fit()

    def loss(x):
        inner = llo(fit.predict(), gamma=np.exp(x[0]), delta=np.exp(x[1]))
        p = inner ** np.exp(x[2] + x[3] * inner)
        return -np.log(np.where(data["y"], p, 1 - p)).sum() + x @ x / 8

    x = optimize.minimize(
        loss, np.zeros(4), method="Nelder-Mead", tol=1e-9, options={"maxiter": 4000}
    ).x
    expected = [*np.exp(x[[0, 1, 3]]), -x[2] / x[3]]
    np.testing.assert_allclose(fit.correct_distortion().params, expected, rtol=1e-4)


@pytest.mark.parametrize("name", ["Probit", "NestedLogit"])
def test_standard_errors_are_those_of_the_stacked_sandwich(name):
    spec = zoo.BY_NAME[name]
    fit, data = spec.fitted, spec.data()
    new = spec.simulated(400, seed=4)

    def terms(point, rows):
        h = fit.model.predict(point[:-1], rows)
        if spec.layout == "binary":
            return np.log(np.where(rows["y"], h ** point[-1], 1 - h ** point[-1]))
        c = h ** point[-1]
        return np.log(c / c.groupby(rows["case"]).transform("sum"))[rows["y"] == 1].to_numpy()

    for rows in (data, new):
        fix = fit.correct_distortion(rows, "power", rescale=False)
        point = np.append(fit.params, fix.params)
        hessian = sm.tools.numdiff.approx_hess(point, lambda x, rows=rows: terms(x, rows).sum())[-1]
        carried = hessian[:-1] @ fit.cov_params().to_numpy()
        if rows is data:
            own = sm.tools.numdiff.approx_fprime(point, terms, args=(rows,), centered=True)[:, -1]
            variance = ((own + fit.model.score_obs(fit.params) @ carried) ** 2).sum()
        else:
            variance = -hessian[-1] + carried @ hessian[:-1]
        assert fix.bse.item() == pytest.approx(np.sqrt(variance) / -hessian[-1], rel=2e-3)


@pytest.mark.parametrize("name", ["Logit", "ConditionalLogit"])
@pytest.mark.parametrize("family", ["ogive", "ogive2", "tk", "prelec", "power", "llo"])
def test_derivatives_of_every_family(name, family):
    fix = zoo.quietly(zoo.BY_NAME[name].fitted.correct_distortion, distortion=family)
    point = np.array([0.9 * parameter.start for parameter in fix.kernel.parameters])
    exact = fix.likelihood.evaluate(point, 2)
    for found, part in ((exact.gradient, "value"), (exact.hessian, "gradient")):
        numeric = sm.tools.numdiff.approx_fprime(
            point, lambda x, part=part: getattr(fix.likelihood.evaluate(x, 1), part), centered=True
        )
        assert_close(found, numeric)


def test_a_logit_is_calibrated_by_construction():
    fix = zoo.BY_NAME["Logit"].fitted.correct_distortion(distortion="llo")
    np.testing.assert_allclose(fix.params, 1, atol=1e-6)
    assert np.isnan(fix.test.pvalue)
    assert "a fact, not a test passed" in fix.verdict()
    assert zoo.BY_NAME["Logit"].fitted.correct_distortion().test.df == 2


def test_words_and_gains_on_unseen_cases():
    data = binary("ogive", 20_000)
    fix = cm.Logit.from_formula("y ~ a + b", data).fit().correct_distortion()
    assert "understates probabilities from" in fix.verdict()
    assert "overstates probabilities from" in fix.verdict()
    for scores in (fix.scores(), fix.scores(binary("ogive", 20_000, seed=1))):
        assert (scores["after"] < scores["before"]).all()
    # Passing the correction's own cases must not turn the gain into an in-sample one.
    pd.testing.assert_frame_equal(fix.scores(data), fix.scores())
    assert fix.scores().loc["Log loss", "after"] > -fix.llf / 20_000
    assert "no evidence" in zoo.BY_NAME["Logit"].fitted.correct_distortion().verdict()


def test_partly_held_out_data_are_refused():
    data = binary("logit", 600)
    fit = cm.Logit.from_formula("y ~ a + b", data[:400]).fit()
    with pytest.raises(cm.DataError, match="67% of these cases were used"):
        fit.correct_distortion(data)
    assert "held-out" in str(fit.correct_distortion(data[400:]).summary())


def test_labels_and_order_of_alternatives_do_not_matter():
    spec = zoo.BY_NAME["NestedLogit"]
    data = spec.data()
    renamed = data.replace({"alt": {"bus": "z", "walk": "a"}}).sample(frac=1, random_state=0)
    first, second = (
        cm.ConditionalLogit.from_formula(spec.formula, rows, case="case", alt="alt")
        .fit()
        .correct_distortion()
        for rows in (data, renamed)
    )
    np.testing.assert_allclose(second.predict()[data.index], first.predict(), atol=1e-6)
    np.testing.assert_allclose(second.bse, first.bse, rtol=1e-4)
    assert second.test.statistic == pytest.approx(first.test.statistic, rel=1e-5)
    np.testing.assert_allclose(first.predict().groupby(data["case"]).sum(), 1)


def test_the_order_of_two_gambles_does_not_matter():
    data = zoo.BY_NAME["ProspectTheory"].data()
    sure, risky = "gamble(sure, 1)", "gamble(gain, p, other, 1 - p)"
    first, second = (
        cm.ExpectedUtility.from_formula(formula, data).fit().correct_distortion().predict()
        for formula in (f"y ~ {sure} + {risky}", f"I(1 - y) ~ {risky} + {sure}")
    )
    np.testing.assert_allclose(first[0], second[1], atol=1e-6)


def test_certain_probabilities_stay_and_are_counted():
    fit = zoo.BY_NAME["BoundedLPM"].fitted
    fix, p = fit.correct_distortion(), fit.predict()
    certain = p.isin([0, 1])
    assert fix.certain == certain.sum() > 0
    assert (fix.predict()[certain] == p[certain]).all()


def test_a_flat_parameter_is_held():
    p = np.tile([0.3, 0.7], (400, 1))
    outcomes = (np.random.default_rng(0).random(400) < 0.8).astype(int)
    fix = correct(outcomes, p, "prelec", rescale=False)
    assert fix.held == ["delta"]
    assert fix.predict().iloc[0, 1] == pytest.approx(outcomes.mean())


def test_outside_forecasts_by_llo_are_a_logit():
    data = binary("cloglog", 800).assign(h=lambda frame: special.expit(frame["a"]))
    fix = correct(data["y"], data["h"], "llo")
    peer = sm.Logit(data["y"] * 1, sm.add_constant(data["a"])).fit(disp=False)
    assert fix.params["gamma"] == pytest.approx(peer.params["a"])
    assert fix.bse["gamma"] == pytest.approx(peer.bse["a"], rel=1e-5)
    np.testing.assert_allclose(fix.predict([0.5, 1.0]), [special.expit(peer.params["const"]), 1])
    band = fix.curve([0.5]).conf_int()
    np.testing.assert_allclose(band.iloc[0], special.expit(peer.conf_int().loc["const"]), rtol=1e-5)


def test_outside_forecasts_of_many_classes():
    rng = np.random.default_rng(0)
    truth = special.softmax(rng.normal(size=(4000, 3)), axis=1)
    outcomes = np.array(["cat", "dog", "fox"])[rng.multinomial(1, truth).argmax(axis=1)]
    bold = pd.DataFrame(special.softmax(2 * np.log(truth), axis=1), columns=["cat", "dog", "fox"])
    fix = correct(outcomes, bold, "power", rescale=False)
    assert abs(fix.params["gamma"] - 0.5) < 3 * fix.bse["gamma"]
    assert list(fix.predict(bold[:3]).columns) == ["cat", "dog", "fox"]
    assert fix.curve([0.9]).params.item() == pytest.approx(
        fix.predict()[(bold - 0.9).abs() < 0.01].stack().mean(), abs=0.01
    )
    with pytest.raises(cm.DataError, match="do not sum to 1"):
        correct(outcomes, bold / 2)
    with pytest.raises(cm.DataError, match=r"outcomes holds 'cow'\. Give"):
        correct(np.where(outcomes == "fox", "cow", outcomes), bold)


def test_hockey_forecasts():
    data = outside_data("hockey")
    fix = correct(data["y"], data["x"], "llo")
    found = (fix.params["delta"], fix.params["gamma"], fix.lr_test().statistic)
    assert found == pytest.approx((0.945385, 1.401401, 4.267431), abs=2e-4)


def test_the_likelihood_ratio_is_for_outside_forecasts_only():
    with pytest.raises(cm.SpecificationError, match=r"Use \.test"):
        zoo.BY_NAME["Probit"].fitted.correct_distortion(rescale=False).lr_test()


def test_the_band_follows_a_curved_valley():
    fix = cm.Logit.from_formula("y ~ a + b", binary("cloglog", 2000)).fit().correct_distortion()
    curve = fix.curve([0.1, 0.3, 0.5, 0.7, 0.9])
    widths = np.ptp(curve.conf_int(), axis=1) / (2 * 1.96 * curve.bse)
    assert widths.min() > 0.99
    assert 1.03 < widths.max() < 2.5


def test_the_curve_is_smooth_where_rivals_differ_between_cases():
    data = cm.datasets.load("modecanada")
    model = cm.ConditionalLogit.from_formula(
        "chosen ~ alt + cost + ivt + ovt", data, case="case", alt="alt"
    )
    fit = model.fit()
    fix = fit.correct_distortion()
    curve = fix.curve().params
    assert curve.diff().min() > 0
    assert curve.diff().diff().loc[0.1:0.9].abs().max() < 2e-3
    assert "near" not in fix.verdict()
    shifts = fix.predict() - fit.predict()
    for p in (0.1, 0.3, 0.5, 0.7, 0.9):
        nearby = shifts[(fit.predict() - p).abs() < 0.02].mean()
        assert curve[p] - p == pytest.approx(nearby, abs=0.01)


def test_two_alternatives_score_as_a_binary_outcome_does():
    p = np.random.default_rng(0).random(500)
    y = (np.random.default_rng(1).random(500) < p).astype(int)
    for forecasts in (p, np.column_stack([1 - p, p])):
        scores = correct(y, forecasts, "llo").scores()
        assert scores.loc["Brier score", "before"] == pytest.approx(np.mean((y - p) ** 2))


def test_hundreds_of_classes():
    rng = np.random.default_rng(0)
    truth = special.softmax(2 * rng.normal(size=(300, 150)), axis=1)
    fix = correct(rng.multinomial(1, truth).argmax(axis=1), truth, "power", rescale=False)
    assert abs(fix.params["gamma"] - 1) < 3 * fix.bse["gamma"]
