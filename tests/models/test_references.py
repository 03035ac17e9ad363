"""Default fits against other software's, on real data."""

import numpy as np
import pytest
from scipy import special
from scipy.stats import qmc

import choicemodels as cm
from tests.reference import MULTINOMIAL, assert_matches, outside_data
from tests.zoo import quietly

UTILITIES = {
    "swissmetro": ("alt + time + cost", "sm"),
    "travelmode": ("alt + gc + ttme + hinc_X_air", "car"),
    "modecanada": ("alt + cost + ivt + ovt + freq", "car"),
    "electricity": ("pf + cl + loc + wk + tod + seas", None),
    "hc": ("ich + och + icca + occa + inc_room + inc_cooling + int_cooling", None),
}
GROUND = {"nests": {"ground": ["train", "bus", "car"]}}
CROSSED = {"nests": {"existing": ["train", "car"], "public": ["train", "sm"]}}
COOLING = {"nests": {"cooling": ["gcc", "ecc", "erc", "hpc"], "other": ["gc", "ec", "er"]}}


def make(name, kind, **options):
    source = name.split("_")[0]
    data = outside_data("hc") if source == "hc" else cm.datasets.load(source)
    terms, base = UTILITIES[source]
    # The references write a variable for one alternative as variable_X_alternative.
    specific = [term for term in MULTINOMIAL[name]["params"] if "_X_" in term]
    for term in specific:
        variable, alt = term.split("_X_")
        data[term] = data[variable] * (data["alt"] == alt)
    terms = " + ".join([terms, *specific]) + " - time" * ("time_X_sm" in specific)
    return kind.from_formula(
        f"chosen ~ {terms}", data, case="case", alt="alt", base=base, **options
    )


@pytest.mark.parametrize(
    ("name", "kind", "options"),
    [
        *((f"{source}_mnl", cm.ConditionalLogit, {}) for source in UTILITIES),
        ("modecanada_mnl_income", cm.ConditionalLogit, {}),
        ("swissmetro_nested", cm.NestedLogit, {"nests": {"existing": ["train", "car"]}}),
        ("travelmode_nested", cm.NestedLogit, GROUND),
        ("modecanada_nested", cm.NestedLogit, GROUND),
        ("modecanada_nested_traincar", cm.NestedLogit, {"nests": {"train_car": ["train", "car"]}}),
        ("hc_nested", cm.NestedLogit, COOLING),
        ("hc_nested_common", cm.NestedLogit, COOLING | {"scales": "common"}),
        ("swissmetro_cnl", cm.CrossNestedLogit, CROSSED),
        ("swissmetro_cnl_b11a", cm.CrossNestedLogit, CROSSED | {"bounds": {"mu[public]": (1, 5)}}),
        ("swissmetro_genl_all", cm.GenL, {"scales": "each"}),
        ("swissmetro_genl_common", cm.GenL, {}),
        ("modecanada_genl_common", cm.GenL, {}),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_interior_maxima(name, kind, options):
    model, expected = make(name, kind, **options), MULTINOMIAL[name]
    fit = model.fit()
    assert_matches(fit, expected)
    for cov_type in expected.keys() & {"opg", "HC0"}:
        assert_matches(model.fit(fit.params, cov_type=cov_type), expected, cov_type)


def test_cross_nested_beats_a_reference_that_caps_its_scales_at_five():
    fit = quietly(make("swissmetro_cnl_b11a", cm.CrossNestedLogit, **CROSSED).fit)
    assert fit.llf > MULTINOMIAL["swissmetro_cnl_b11a"]["llf"]
    assert fit.at_bound == ["mu[public]"]


def test_genl_beats_a_local_maximum_and_flags_the_bound():
    model = make("swissmetro_genl_pairs_full", cm.GenL, sets="pairs", scales="each")
    with pytest.warns(cm.FitWarning, match="no finite estimate"):
        fit = model.fit()
    assert fit.llf >= -5058.7
    assert (fit.params[fit.at_bound] == 50).all()
    # From the reference's own estimates, the same interior local maximum is found.
    expected = MULTINOMIAL["swissmetro_genl_pairs_full"]
    assert_matches(model.fit(expected["params"]), expected, rtol=5e-3)


@pytest.mark.parametrize(
    ("name", "sets"), [("pairs_full", "pairs"), pytest.param("all", "all", marks=pytest.mark.slow)]
)
def test_genl_with_scales_that_run_off(name, sets):
    expected = MULTINOMIAL[f"modecanada_genl_{name}"]
    model = make(f"modecanada_genl_{name}", cm.GenL, sets=sets, scales="each")
    assert model.loglike(expected["params"]) == pytest.approx(expected["llf"], abs=1e-3)
    fit = quietly(model.fit)
    assert fit.llf > expected["llf"] - 0.01
    assert "mu[air+train]" in fit.at_bound


SUPPLIERS = dict.fromkeys(["pf", "cl", "loc", "wk", "tod", "seas"], "normal")
FOUR_SPREADS = {
    "random": dict.fromkeys(["time", "alt[T.car]", "alt[T.train]"], "normal"),
    "components": {"sm": ["sm"]},
}


def mixed(name, **options):
    return make(name, cm.MixedLogit, **{"person": "person", "sequence": "halton"} | options)


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("electricity_mixed_100", {"random": SUPPLIERS, "draws": 100}),
        ("electricity_mixed_500", {"random": SUPPLIERS}),
        ("swissmetro_mixed_time", {"random": {"time": "normal"}}),
    ],
)
def test_mixed_logit(name, options):
    model, expected = mixed(name, **options), MULTINOMIAL[name]
    assert model.loglike(expected["params"]) == pytest.approx(expected["llf"], abs=1e-5)
    assert_matches(model.fit(cov_type="nonrobust"), expected)


def test_mixed_logit_with_an_error_component():
    model, expected = (
        mixed("swissmetro_mixed_b12", **FOUR_SPREADS),
        MULTINOMIAL["swissmetro_mixed_b12"],
    )
    assert model.loglike(expected["params"]) == pytest.approx(expected["llf"], abs=1e-5)
    for cov_type in ("nonrobust", "opg", "HC0"):
        assert_matches(
            model.fit(expected["params"], maxiter=9, cov_type=cov_type), expected, cov_type, 3e-3
        )


@pytest.mark.slow
def test_enough_starts_find_the_top_of_a_rough_simulated_likelihood():
    fit = quietly(mixed("swissmetro_mixed_b12", **FOUR_SPREADS).fit, starts=20)
    assert fit.llf > MULTINOMIAL["swissmetro_mixed_b12"]["llf"] - 1e-3


def test_the_users_own_draws():
    points = qmc.Halton(6, scramble=False).random(100 + 361 * 100)[100:]
    draws = special.ndtri(points).reshape(361, 100, 6).transpose(0, 2, 1)
    expected = MULTINOMIAL["electricity_mixed_100"]
    model = mixed("electricity_mixed_100", random=SUPPLIERS, draws=draws, sequence="sobol")
    assert model.loglike(expected["params"]) == pytest.approx(expected["llf"], abs=1e-5)


@pytest.mark.parametrize(
    ("name", "person"), [("swissmetro_lc", None), ("swissmetro_lc_panel", "person")]
)
def test_latent_classes(name, person):
    logit, expected = make(name, cm.ConditionalLogit, person=person), MULTINOMIAL[name]
    shared = ["alt[T.car]", "alt[T.train]", "cost"]
    fit = cm.LatentClass(logit, shared=shared, fixed={"class1:time": 0}).fit(cov_type="nonrobust")
    assert fit.llf == pytest.approx(expected["llf"], abs=1e-3)
    share = fit.class_shares()
    for ours, first, theirs in (
        (fit.params, share.params, "params"),
        (fit.bse, share.bse, "nonrobust"),
    ):
        np.testing.assert_allclose(
            [*ours[[*shared, "class2:time"]], first["class1"]],
            [expected[theirs][key] for key in [*shared, "time", "prob_class1"]],
            rtol=1e-3,
        )
