"""GenL and its family, against sums over listed sets."""

from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from scipy import special

import choicemodels as cm
from choicemodels.kernels.subsets import SubsetKernel
from tests import zoo
from tests.derivatives import assert_derivatives

LONG = {"case": "case", "alt": "alt"}


def study(count, cases, seed=0, absent=0.25):
    data = zoo.design("long", cases, seed, [f"a{j:02}" for j in range(count)])
    drop = np.random.default_rng([seed, 2]).random(len(data)) < absent
    return data[~drop | (data["alt"] < "a02") | (data["case"] == 1)].reset_index(drop=True)


def table_of(data, values):
    return values.groupby([data["case"], data["alt"]]).first().unstack().to_numpy()


def subsets(count, sizes):
    return np.array(
        [np.isin(range(count), s) for size in sizes for s in combinations(range(count), size)]
    )


def by_listing(v, sets, mu, pull=None, consideration=False):
    """Return each set's faced members, its probability, choice within it, and the logsum."""
    faced = sets[None] & ~np.isnan(v)[:, None]
    scaled = np.where(faced, np.reshape(mu, (-1, 1)) * v[:, None], -1e300)
    appeal = 0 if consideration else special.logsumexp(scaled, axis=2) / mu
    appeal = appeal + (0 if pull is None else np.where(faced, pull[:, None], 0).sum(axis=2))
    possible = faced.any(axis=2) & ((faced == sets).all(axis=2) | (not consideration))
    appeal = np.where(possible, appeal, -np.inf)
    within = special.softmax(scaled, axis=2)
    return faced, special.softmax(appeal, axis=1), within, special.logsumexp(appeal, axis=1)


@pytest.fixture
def integral(monkeypatch):
    """Use the integral even where listing would be cheaper."""
    monkeypatch.setattr(cm.GenL, "_is_listed", lambda self, count: False)


@np.errstate(divide="ignore")
def check_against_listing(model, params, data, listing):
    _, prior, within, logsum = listing
    expected = np.einsum("ns,nsj->nj", prior, within)
    found = np.nan_to_num(table_of(data, model.predict(params)))
    np.testing.assert_allclose(found, expected, rtol=0, atol=1e-8)
    chosen = expected[table_of(data, data["y"]) == 1]
    chosen = chosen[data.groupby("case").size() > 1]
    np.testing.assert_allclose(model.loglikeobs(params), np.log(chosen), rtol=0, atol=1e-8)
    if isinstance(model, cm.GenL):
        found = model.predictor(model.reading.sample).logsums(model._vector(params))
        np.testing.assert_allclose(found, logsum, rtol=0, atol=1e-8)


@pytest.mark.parametrize("seed", range(12))
def test_integrals_match_enumeration(seed, integral):
    rng = np.random.default_rng(seed)
    count, slope = [12, 2, 3, 5, 8, 10][seed % 6], [0.1, 1.0, 4.0][seed % 3]
    mu = [1.0, 50.0, 1.001][seed] if seed < 3 else np.exp(rng.uniform(0, np.log(50)))
    data = study(count, 12, seed)
    v, pull = table_of(data, slope * data["time"]), table_of(data, 0.7 * data["advert"])
    sets, options = subsets(count, range(1, count + 1)), LONG | {"consider": "0 + advert"}
    params = {"time": slope, "consider:advert": 0.7}
    model = cm.GenL.from_formula("y ~ time", data, **options)
    check_against_listing(model, params | {"mu": mu}, data, by_listing(v, sets, mu, pull))
    model = cm.ConsiderationLogit.from_formula("y ~ time", data, **options)
    check_against_listing(model, params, data, by_listing(v, sets, 1.0, pull, True))


@pytest.mark.parametrize("method", ["listed", "integral"])
@pytest.mark.parametrize(
    ("sets", "sizes"),
    [("all", [1, 2, 3, 4, 5]), (3, [1, 2, 3]), ("pairs", [2, 5]), ("captivity", [1, 5])],
)
@pytest.mark.parametrize("scales", ["common", "size"])
def test_every_family_by_either_method(sets, sizes, scales, method, request):
    if method == "integral":
        request.getfixturevalue("integral")
    data, members = study(5, 25), subsets(5, sizes)
    model = cm.GenL.from_formula(
        "y ~ time", data, **LONG, sets=sets, scales=scales, consider="0 + advert"
    )
    mu = 1.0 + (2 if scales == "common" else members.sum(axis=1))
    params = {"time": 0.6, "consider:advert": 0.4}
    params |= (
        {"mu": 3.0}
        if scales == "common"
        else {f"mu[{size}]": 1.0 + size for size in sizes if size > 1}
    )
    listing = by_listing(
        table_of(data, 0.6 * data["time"]), members, mu, table_of(data, 0.4 * data["advert"])
    )
    check_against_listing(model, params, data, listing)
    assert_derivatives(model, params)
    check_set_readings(zoo.quietly(model.fit, params, maxiter=0), data, listing)


def check_set_readings(fit, data, listing):
    faced, prior, within, _ = listing
    joint = prior * np.einsum("nsj,nj->ns", within, table_of(data, data["y"]) == 1)
    for given, shares in ((False, prior), (True, joint / joint.sum(axis=1, keepdims=True))):
        considered = np.nan_to_num(table_of(data, fit.consideration(given_choice=given)))
        np.testing.assert_allclose(considered, np.einsum("ns,nsj->nj", shares, faced), atol=1e-7)
        sizes = faced.sum(axis=2)[:, :, None] == np.arange(1, faced.shape[2] + 1)
        np.testing.assert_allclose(
            fit.set_sizes(given_choice=given), np.einsum("ns,nsk->nk", shares, sizes), atol=1e-7
        )
        each = fit.set_probabilities(given_choice=given)
        np.testing.assert_allclose(each.sum(axis=1), 1, atol=1e-7)
        pair = (faced == (np.arange(faced.shape[2]) < 2)).all(axis=2)
        named = fit.set_probabilities(given_choice=given, sets=[["a00", "a01"]])
        np.testing.assert_allclose(named["a00+a01"], (shares * pair).sum(axis=1), atol=1e-7)
        np.testing.assert_allclose(
            fit.likeliest_sets(3, given_choice=given), each.mean().nlargest(3), atol=1e-9
        )


@pytest.mark.parametrize("always", [None, ["a00"]])
def test_consideration_with_vast_utilities(always):
    data, slope = study(5, 25), 10 if always else 1000
    model = cm.ConsiderationLogit.from_formula("y ~ time", data, **LONG, always=always)
    sets = subsets(5, range(1, 6))
    v = table_of(data, slope * data["time"])
    listing = by_listing(v, sets[sets[:, 0]] if always else sets, 1.0, 0 * v, True)
    data["y"] = (data["alt"] == "a00") * 1
    check_against_listing(model, [slope, 0.0], data, listing)


def test_consideration_readings():
    data = study(5, 25)
    model = cm.ConsiderationLogit.from_formula("y ~ time", data, **LONG, consider="advert")
    fit = zoo.quietly(model.fit, [0.6, 0.2, 0.4], maxiter=0)
    v, pull = table_of(data, 0.6 * data["time"]), table_of(data, 0.2 + 0.4 * data["advert"])
    check_set_readings(fit, data, by_listing(v, subsets(5, range(1, 6)), 1.0, pull, True))


def test_captivity_closed_form():
    data = study(4, 30)
    model = cm.CaptivityLogit.from_formula(
        "y ~ time", data, **LONG, captive="advert", captive_to=["a00", "a02"]
    )
    odds = np.exp(-1 + 0.5 * data["advert"]) * data["alt"].isin(["a00", "a02"])
    free = np.exp(data["time"]) / np.exp(data["time"]).groupby(data["case"]).transform("sum")
    expected = (odds + free) / (1 + odds.groupby(data["case"]).transform("sum"))
    np.testing.assert_allclose(model.predict([1, -1, 0.5]), expected)
    assert_derivatives(model, [1, -1, 0.5])


def test_special_cases_equal_the_simpler_models():
    data = zoo.BY_NAME["NestedLogit"].data().query("case % 5 > 0")

    def fitted(model, **options):
        return zoo.quietly(model.from_formula("y ~ alt + time + cost", data, **LONG, **options).fit)

    nests = zoo.BY_NAME["NestedLogit"].options["nests"]
    logit, nested = fitted(cm.ConditionalLogit), fitted(cm.NestedLogit, nests=nests)
    for fit in (
        fitted(cm.GenL, sets=nests, scales="each"),
        fitted(cm.CrossNestedLogit, nests=nests),
    ):
        zoo.assert_same_fit(fit, nested)
    for fit in (
        fitted(cm.GenL, fixed={"mu": 1}),
        fitted(cm.NestedLogit, nests=nests, scales="common", fixed={"mu": 1}),
        fitted(cm.ConsiderationLogit, fixed={"consider:Intercept": 40}),
        fitted(cm.CaptivityLogit, fixed={"captive:Intercept": -40}),
    ):
        assert fit.llf == pytest.approx(logit.llf)
        np.testing.assert_allclose(fit.bse[:-1], logit.bse, rtol=1e-5)
    np.testing.assert_allclose(
        nested.dissimilarities().bse, (nested.bse / nested.params**2)[-2:], 1e-6
    )


def test_allocations_over_three_nests():
    nests = {"a": ["bus", "car"], "b": ["bus", "rail"], "c": ["bus", "walk"]}
    data = zoo.BY_NAME["CrossNestedLogit"].data()
    model = cm.CrossNestedLogit.from_formula(
        "y ~ alt + time", data, **LONG, nests=nests, scales="common"
    )
    params = dict(zip(model.exog_names, [0.1, 0.2, 0.3, 1.0, 0.2, 0.5, 2.0], strict=True))
    assert_derivatives(model, params)
    given = {"bus": {"a": 0.2, "b": 0.5, "c": 0.3}}
    held = cm.CrossNestedLogit.from_formula(
        "y ~ alt + time", data, **LONG, nests=nests, scales="common", allocations=given
    )
    assert held.loglike({n: params[n] for n in held.exog_names}) == pytest.approx(
        model.loglike(params)
    )
    shares = zoo.quietly(model.fit).allocations().params["bus"]
    assert shares.min() > 0
    assert shares.sum() == pytest.approx(1)


@pytest.mark.parametrize(
    ("kind", "consider", "truth"),
    [
        (cm.GenL, "advert", {"consider:Intercept": -2.0, "consider:advert": 1.0, "mu": 2.0}),
        (cm.ConsiderationLogit, "advert", {"consider:Intercept": -2.0, "consider:advert": 1.0}),
    ],
)
def test_forty_alternatives_give_back_their_parameters(kind, consider, truth):
    data, truth = study(40, 700, absent=0.1), {"time": 0.6, "cost": -0.5} | truth
    options = LONG | {"consider": consider}
    data["y"] = kind.from_formula("y ~ time + cost", data, **options).simulate(truth, seed=1)
    fit = kind.from_formula("y ~ time + cost", data, **options).fit(starts=1)
    assert isinstance(fit.model.likelihood.kernel, SubsetKernel)
    assert ((fit.params - pd.Series(truth)) / fit.bse).abs().max() < 3
    assert "Mean Set Size" in str(fit.summary())
    few = data[data["case"] < 20]
    sizes = fit.set_sizes(few)
    np.testing.assert_allclose(
        sizes @ sizes.columns, fit.consideration(few).groupby(few["case"]).sum(), 1e-6
    )
    assert fit.likeliest_sets(3, few).is_monotonic_decreasing


def test_too_many_sets_are_refused_at_once():
    data = study(30, 20)
    for options in ({"scales": "each"}, {"scales": "size"}, {"sets": 6, "scales": "each"}):
        with pytest.raises(cm.LimitError, match="scales='common' works at any size"):
            cm.GenL.from_formula("y ~ time", data, **LONG, **options)


def test_structures_that_cannot_work():
    data = zoo.BY_NAME["NestedLogit"].data()

    def make(kind, formula="y ~ alt + time", rows=data, **options):
        return kind.from_formula(formula, rows, **LONG, **options)

    with pytest.raises(cm.SpecificationError, match="Did you mean 'rail'"):
        make(cm.NestedLogit, nests={"public": ["bus", "rial"]})
    with pytest.raises(cm.SpecificationError, match="Did you mean 'rail'"):
        make(cm.GenL, sets=[["bus", "rial"], zoo.MODES])
    with pytest.raises(cm.SpecificationError, match="No set holds 'walk'"):
        make(cm.GenL, sets=[["bus", "rail", "car"]])
    with pytest.raises(cm.IdentificationError, match="every alternative in one nest"):
        make(cm.NestedLogit, nests={"all": zoo.MODES})
    with pytest.raises(cm.IdentificationError, match="constants alone"):
        make(cm.CaptivityLogit, "y ~ alt", data.query("case % 5 > 0"))
    with pytest.warns(cm.FitWarning, match="adds the same to every set"):
        make(
            cm.GenL,
            rows=data.query("case % 5 > 0"),
            sets=[["bus", "rail"], ["car", "walk"]],
            consider="1",
        ).fit()


def test_scales_at_one_and_their_boundary_test():
    data = zoo.BY_NAME["NestedLogit"].data()
    formula = zoo.BY_NAME["NestedLogit"].formula
    logit = cm.ConditionalLogit.from_formula(formula, data, **LONG).fit()
    right = cm.NestedLogit.from_formula(formula, data, **LONG, nests={"n": ["bus", "rail"]}).fit()
    test = right.test_scales()
    assert test.statistic == pytest.approx(2 * (right.llf - logit.llf))
    assert test.pvalue == pytest.approx(special.chdtrc(1, test.statistic) / 2)
    assert cm.lr_test(logit, right).pvalue == pytest.approx(test.pvalue)
    with pytest.warns(cm.FitWarning, match="no closer substitutes"):
        wrong = cm.NestedLogit.from_formula(
            formula, data, **LONG, nests={"n": ["bus", "car"]}
        ).fit()
    assert wrong.test_scales().pvalue == 1


def test_comparing_structures_finds_the_true_one():
    data = zoo.design("long", 2000)
    pairs = cm.GenL.from_formula("y ~ time", data, **LONG, sets="captivity")
    data["y"] = pairs.simulate({"time": 0.3, "mu": 10}, seed=1)
    comparison = cm.GenL.from_formula("y ~ time", data, **LONG).compare_sets()
    assert comparison.index[0] == "captivity"
    assert comparison["delta_bic"].iloc[1] > 10


def test_the_boundary_test_shows_its_design_effect():
    spec = zoo.BY_NAME["NestedLogit"]
    data, nests = spec.data(), {"n": ["bus", "rail"]}
    once = cm.NestedLogit.from_formula(spec.formula, data, **LONG, nests=nests)
    thrice = cm.NestedLogit.from_formula(
        spec.formula, data.assign(n=3), **LONG, nests=nests, freq_weights="n"
    )
    test = thrice.fit(cov_kwds={"groups": "case"}).test_scales()
    assert test.statistic == pytest.approx(once.fit().test_scales().statistic)
    assert test.pvalue == pytest.approx(special.chdtrc(1, test.statistic) / 2)
    assert "design effect under the null, 3.00" in test.note
