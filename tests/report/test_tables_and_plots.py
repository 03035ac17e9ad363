import csv
import io

import maketables
import numpy as np
import pytest
from matplotlib import pyplot
from stargazer.stargazer import Stargazer

import choicemodels as cm
from tests import zoo


def fitted(name):
    return zoo.BY_NAME[name].fitted


def test_a_mixed_table():
    logit, bounded = fitted("Logit"), fitted("BoundedLPM")
    items = {"Logit": logit, "Effects": logit.get_margeff(), "LPM": bounded}
    table = cm.table(items, rename={"cost": "Price"}, order=["Price"], drop=["Intercept"])
    frame = table.as_frame()
    assert list(frame.columns) == list(items)
    assert frame.index[0] == "Price"
    assert "Intercept" not in frame.index
    assert list(frame["Logit"][:2]) == [
        f"{logit.params['cost']:.3f}***",
        f"({logit.bse['cost']:.3f})",
    ]
    assert list(frame.loc["N (cases)"]) == ["600"] * 3
    assert list(frame.loc["Covariance"]) == ["nonrobust", "nonrobust", "HC0"]
    assert frame.loc["AIC", "LPM"] == frame.loc["Mean squared error", "Logit"] == ""
    assert list(csv.reader(io.StringIO(table.as_csv())))[1] == ["Price", *frame.iloc[0]]
    assert r"\toprule" in table.as_latex()
    assert table._repr_html_() == table.as_html()
    with pytest.raises(cm.SpecificationError, match="Did you mean 'cost'"):
        cm.table(items, rename={"cots": "Price"})


def test_stars_test_each_parameter_against_no_effect():
    fit = zoo.BY_NAME["ExpectedUtility"].fit(
        formula="y ~ gamble(sure, 1) + gamble(gain, p, other, 1 - p)"
    )
    p = fit.t_test("alpha = 1").pvalue
    table = cm.table([fit], stars=[p * 1.01, p * 0.99])
    assert table.as_frame().loc["alpha"].item().count("*") == 1
    assert "alpha = 1" in table.notes[0]


def test_other_packages_accept_our_results():
    fits = [fitted("ConditionalLogit"), fitted("GenL")]
    value = f"{fits[1].params['mu']:.3f}"
    assert value in Stargazer(fits).render_html()
    assert value in str(maketables.ETable(fits, model_stats=["N", "ll", "pseudo_r2"]).df.to_numpy())


def scenario():
    data = zoo.BY_NAME["ConditionalLogit"].data()
    return fitted("ConditionalLogit").scenario(data[data["alt"] != "bus"])


PLOTS = {
    "coefficients": lambda **ax: fitted("NestedLogit").plot_coefficients(**ax),
    "effects": lambda **ax: fitted("Logit").get_margeff().plot(**ax),
    "probability": lambda **ax: fitted("NestedLogit").plot_probability("cost", alt="car", **ax),
    "levels": lambda **ax: fitted("Logit").plot_probability("kind", **ax),
    "reliability": lambda **ax: fitted("Probit").correct_distortion().plot(**ax),
    "distortion": lambda **ax: fitted("DistortedLogit").plot_distortion(**ax),
    "utility": lambda **ax: fitted("ProspectTheory").plot_utility(**ax),
    "weighting": lambda **ax: fitted("ProspectTheory").plot_weighting(**ax),
    "groups": lambda **ax: fitted("BoundedLPM").plot_groups(**ax),
    "sets": lambda **ax: fitted("GenL").plot_sets(**ax),
    "scenario": lambda **ax: scenario().plot(**ax),
    "profile": lambda **ax: fitted("DistortedLogit").plot_profile("kappa", **ax),
}


@pytest.mark.parametrize("name", PLOTS)
def test_plots_draw_on_the_axes_given(name):
    figure, ax = pyplot.subplots()
    assert PLOTS[name](ax=ax) is ax
    figure.canvas.draw()
    assert ax.has_data()
    assert ax.get_xlabel() or ax.get_ylabel()
    pyplot.close(figure)


def test_the_weighting_plot_shows_the_fitted_curve():
    ax = fitted("ProspectTheory").plot_weighting()
    x, y = ax.lines[-1].get_data()
    np.testing.assert_allclose(
        y, cm.distortion.tk(x, gamma=fitted("ProspectTheory").params["gamma"])
    )
    pyplot.close(ax.figure)
