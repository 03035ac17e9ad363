"""Trouble that every model must handle, and say so."""

import numpy as np
import pytest

import choicemodels as cm
from tests import zoo


@pytest.mark.parametrize("column", ["cost", "kind", "y", "w", "site"])
def test_one_gap_drops_its_whole_case(spec, column):
    data = spec.data().assign(w=1.0, site=lambda frame: frame["person"] // 2)
    gappy = data.copy()
    gappy[column] = gappy[column].mask(data.index == data.index[data["case"] == 7][-1])
    options = {"start_params": spec.fitted.params, "cov_kwds": {"groups": "site"}}
    fit = spec.make(gappy, weights="w").fit(**options)
    zoo.assert_same_fit(fit, spec.make(data[data["case"] != 7], weights="w").fit(**options))
    assert "1 case dropped for missing values" in str(fit.summary())
    assert np.isnan(fit.predict()[data["case"] == 7].to_numpy()).all()
    with pytest.raises(cm.DataError, match=f"7.*missing values.*{column}"):
        spec.make(gappy, weights="w", missing="raise").fit(**options)


def test_a_case_with_one_alternative_is_counted(long_spec):
    data = long_spec.data()
    lone = data[(data["case"] != 3) | (data["y"] == 1)]
    fit = long_spec.fit(lone)
    zoo.assert_same_fit(fit, long_spec.fit(data[data["case"] != 3]))
    assert "1 case with one available alternative" in str(fit.summary())
    assert fit.predict()[lone["case"] == 3].item() == pytest.approx(1)


def test_separation_names_the_variable(spec):
    data = spec.data()
    data["lucky"] = ((data["y"] == 1) & (data["case"] % 10 == 0)).astype(int)
    options = {"shared": [*spec.options["shared"], "lucky"]} if "shared" in spec.options else {}
    with pytest.warns(cm.FitWarning, match="lucky"):
        fit = spec.fit(data, spec.formula + " + lucky", **options)
    assert np.isnan(fit.bse["lucky"])
    assert fit.bse["cost"] > 0
    assert fit.status != "ok"
    assert fit.status in str(cm.table([fit]))


def test_too_few_iterations(spec):
    with pytest.warns(cm.FitWarning, match="did not converge"):
        fit = spec.make().fit(spec.fitted.params * 1.3, maxiter=1)
    assert not fit.converged
    for page in (fit.summary(), fit.summary2(), fit.shares().summary()):
        assert "did not converge" in str(page)
    assert "not converged" in cm.table([fit]).as_latex()


def test_a_bound_leaves_the_other_errors_working(spec):
    edge = spec.fitted.params["cost"] + spec.fitted.bse["cost"]
    with pytest.warns(cm.FitWarning, match="At a bound: cost"):
        fit = spec.fit(bounds={"cost": (edge, None)})
    assert fit.at_bound == ["cost"]
    assert fit.params["cost"] == edge
    np.testing.assert_allclose(fit.bse, spec.fit(fixed={"cost": edge}).bse, rtol=1e-3)
    assert fit.t_test("kind[T.old] = 0").pvalue == pytest.approx(fit.pvalues["kind[T.old]"])
    assert np.isnan(fit.t_test("cost = 0").pvalue)
    assert "at bound" in str(fit.summary())


def test_extreme_utilities_stay_finite(spec):
    data = spec.data().query("case < 30").assign(cost=lambda frame: frame["cost"] * 1e4)
    p = spec.fitted.predict(data).to_numpy()
    assert ((p >= 0) & (p <= 1 + 1e-12)).all()
    model = spec.make(data)
    assert np.isfinite(model.score(spec.fitted.params)).all()
    assert np.isfinite(getattr(model, "objective", model.loglike)(spec.fitted.params))


def test_names_stay_text(spec):
    label = r"=<script>_%&^{~$#\z"
    data = spec.data().replace({"kind": {"used": "z" + label}})
    shared = [name.replace("used", "z" + label) for name in spec.options.get("shared", [])]
    fit = spec.fit(data, **{"shared": shared} if shared else {})
    for page in (fit.summary(title=label), cm.table({label: fit})):
        assert "<script>" not in page.as_html() + page.as_markdown() + page.as_latex()
        assert (
            r"\_\%\&\textasciicircum{}\{\textasciitilde{}\$\#\textbackslash{}z" in page.as_latex()
        )
        assert "'" + label in page.as_csv()


def test_an_interrupt_leaves_the_model_usable(spec):
    def interrupt(params):
        raise KeyboardInterrupt

    model = spec.make()
    with pytest.raises(KeyboardInterrupt):
        model.fit(spec.fitted.params * 1.2, callback=interrupt)
    zoo.assert_same_fit(model.fit(), spec.fitted)


def test_plain_errors_with_sampling_weights_are_marked(spec):
    model = spec.make(spec.data().assign(w=lambda frame: 1 + frame["person"] % 3), weights="w")
    for cov_type in [None, "nonrobust", "opg"] if model.is_likelihood else [None]:
        fit = zoo.quietly(model.fit, spec.fitted.params, cov_type=cov_type)
        assert ("not valid with" in " ".join(str(fit.summary()).split())) == bool(cov_type)
