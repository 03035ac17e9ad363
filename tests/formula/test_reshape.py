import numpy as np
import pandas as pd
import pytest

import choicemodels as cm
from tests import zoo

WIDE = pd.DataFrame(
    {"mode": [1, 2], "BUS": [2.0, 3.0], "CAR": [5.0, 6.0], "own": [0, 1], "age": [30, 40]}
)
SPELLED = {
    "alternatives": {1: "bus", 2: "car", 3: "walk"},
    "varying": {"fare": {"bus": "BUS", "car": "CAR", "walk": 0}},
}


def test_there_and_back():
    long = cm.datasets.load("swissmetro")[["case", "alt", "chosen", "time", "cost", "ga"]]
    wide = cm.long_to_wide(
        long.sample(frac=1, random_state=0), case="case", alt="alt", chosen="chosen"
    )
    assert len(wide) == 6768
    back = cm.wide_to_long(
        wide,
        ["train", "sm", "car"],
        ["time", "cost"],
        choice="choice",
        available="available",
        case="case",
    )
    pd.testing.assert_frame_equal(back.drop(columns="choice"), long)


def test_spelled_out_columns_with_and_without_a_response():
    long = cm.wide_to_long(WIDE, **SPELLED, choice="mode", available={"car": "own"})
    expected = [
        [0, "bus", 1, 2],
        [0, "walk", 0, 0],
        [1, "bus", 0, 3],
        [1, "car", 1, 6],
        [1, "walk", 0, 0],
    ]
    assert long[["case", "alt", "chosen", "fare"]].to_numpy().tolist() == expected
    assert list(cm.wide_to_long(WIDE.drop(columns="mode"), **SPELLED)["age"]) == [30] * 3 + [40] * 3


def test_bad_wide_data():
    with pytest.raises(cm.DataError, match="Unknown column 'av_"):
        cm.wide_to_long(WIDE.assign(av_bus=1), **SPELLED, available="av")
    with pytest.raises(cm.DataError, match="0 though 'car' was chosen"):
        cm.wide_to_long(WIDE.assign(own=0), **SPELLED, choice="mode", available={"car": "own"})
    with pytest.raises(cm.DataError, match="'mode' holds 9"):
        cm.wide_to_long(WIDE.assign(mode=9), **SPELLED, choice="mode")
    with pytest.raises(cm.DataError, match="Unknown column 'fare_bus'"):
        cm.wide_to_long(WIDE, ["bus"], ["fare"])
    with pytest.raises(cm.DataError, match="overwrite the columns 'alt'"):
        cm.wide_to_long(WIDE.assign(alt=1), **SPELLED)


@pytest.mark.parametrize("importance", [None, "near"])
def test_sampled_alternatives_stay_consistent(importance):
    data, truth = zoo.design("long", 1500, modes=list(range(100))), [1.0, -0.8]
    data["near"] = np.exp(-data["cost"])
    data["y"] = cm.ConditionalLogit.from_formula("y ~ time + cost", data, case="case").simulate(
        truth, seed=1
    )
    few = cm.sample_alternatives(data, 9, case="case", chosen="y", importance=importance)
    assert few.groupby("case").size().max() == 10
    fit = cm.ConditionalLogit.from_formula(
        "y ~ time + cost", few, case="case", offset="correction"
    ).fit()
    assert (np.abs(fit.params - truth) < 3 * fit.bse).all()
