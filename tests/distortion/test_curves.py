import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from scipy import special

import choicemodels as cm
from choicemodels import distortion
from tests.reference import outside_data

P = np.linspace(0.01, 0.99, 25)
CASES = [
    ("ogive", {"kappa": 6.0, "p0": 0.3}, P ** (6 ** (P - 0.3)), [0.3]),
    (
        "ogive2",
        {"kappa": 3.0, "p1": 0.2, "p2": 0.7},
        P ** (3 ** ((P - 0.2) * (P - 0.7))),
        [0.2, 0.7],
    ),
    ("llo", {"gamma": 0.5, "delta": 2.0}, 2 * P**0.5 / (2 * P**0.5 + (1 - P) ** 0.5), [0.8]),
    ("tk", {"gamma": 0.5}, P**0.5 / (P**0.5 + (1 - P) ** 0.5) ** 2, None),
    ("prelec", {"gamma": 0.6, "delta": 1.0}, np.exp(-((-np.log(P)) ** 0.6)), [1 / np.e]),
    ("power", {"gamma": 2.0}, P**2, []),
]


@pytest.mark.parametrize(
    ("name", "values", "expected", "crossings"), CASES, ids=[c[0] for c in CASES]
)
def test_family(name, values, expected, crossings):
    curve = getattr(distortion, name)
    np.testing.assert_allclose(curve(P, **values), expected)
    assert list(curve([0, 1], **values)) == list(curve.inverse([0, 1], **values)) == [0, 1]
    np.testing.assert_allclose(curve.inverse(expected, **values), P)
    slope = (curve(P + 1e-7, **values) - curve(P - 1e-7, **values)) / 2e-7
    np.testing.assert_allclose(curve.derivative(P, **values), slope, rtol=1e-6)
    for key, found in curve.gradient(P, **values).items():
        up, down = (curve(P, **values | {key: values[key] + h}) for h in (1e-6, -1e-6))
        np.testing.assert_allclose(found, (up - down) / 2e-6, atol=1e-8)
    points = curve.fixed_points(**values)
    np.testing.assert_allclose(curve(points, **values), points if crossings is None else crossings)


def test_both_forms_of_llo():
    found = distortion.llo(P, gamma=0.6, p0=0.3)
    np.testing.assert_allclose(
        special.logit(found), 0.6 * special.logit(P) + 0.4 * special.logit(0.3)
    )
    assert distortion.llo.p0(0.6, distortion.llo.delta(0.6, 0.3)) == pytest.approx(0.3)


def test_where_curves_stop_increasing():
    assert distortion.ogive.is_increasing(kappa=15.1)
    assert not distortion.ogive.is_increasing(kappa=15.3)
    assert distortion.tk.is_increasing(gamma=0.28)
    with pytest.raises(cm.SpecificationError, match="not increasing"):
        distortion.tk.inverse(0.5, gamma=0.27)


def test_two_readings_give_back_the_probability():
    h, g = (distortion.llo(P, gamma=gamma, p0=0.35) for gamma in (0.5, 0.8))
    np.testing.assert_allclose(distortion.from_two_readings(h, g, 0.5, 0.8), P)
    with pytest.raises(cm.SpecificationError, match="equal slopes"):
        distortion.from_two_readings(h, h, 0.5, 0.5)


def test_regression_recovers_an_exact_ogive():
    g = pd.Series(P)
    found = distortion.regress(g ** (30 ** (g - 0.4)), g[::-1])
    assert (found.kappa, found.p0) == pytest.approx((30, 0.4))
    np.testing.assert_allclose(found.corrected, P)
    with pytest.raises(cm.DataError, match="strictly between"):
        distortion.regress([0.2, 0.5], [0, 0.5])


def test_the_sources_appendix():
    data = outside_data("admissions")
    g = np.where(data["admit"], data["admit"].mean(), 1 - data["admit"].mean())
    h = smf.ols("admit ~ gpa + gre", data).fit().predict()
    found = distortion.regress(h, g)
    assert (found.kappa, found.p0) == pytest.approx((29.67223, 0.342521), abs=1e-5)
    gaps = [g - found.corrected, h - found.corrected, g - h]
    np.testing.assert_allclose(
        np.var(gaps, axis=1, ddof=1), [0.0070856, 0.0358056, 0.0468056], atol=1e-7
    )
    found = distortion.regress(cm.Logit.from_formula("admit ~ gpa + gre", data).fit().predict(), g)
    assert (found.kappa, found.p0) == pytest.approx((29.42348, 0.342788), abs=1e-5)
