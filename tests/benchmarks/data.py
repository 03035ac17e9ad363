"""The frames that the benchmarks fit, and the layouts that peers want them in."""

import numpy as np
import pandas as pd
from scipy.special import expit

from choicemodels import datasets

from .sides.with_scipy import advantage, branches

SIMULATED_NESTS = {"low": ["a0", "a1", "a2"], "high": ["a3", "a4", "a5"]}


def columns(count):
    return [f"x{k}" for k in range(count)]


def swissmetro():
    return datasets.load("swissmetro")[["case", "alt", "chosen", "time", "cost"]]


def electricity():
    return datasets.load("electricity")


def _long(x, chosen):
    cases, alts, count = x.shape
    keys = {
        "case": np.repeat(np.arange(cases), alts),
        "alt": np.tile([f"a{j}" for j in range(alts)], cases),
        "chosen": np.eye(alts, dtype=int)[chosen].ravel(),
    }
    return pd.DataFrame(x.reshape(-1, count), columns=columns(count)).assign(**keys)


def _gumbel_max(rng, utility):
    return (utility + rng.gumbel(size=utility.shape)).argmax(axis=-1)


def simulated_logit():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(200_000, 10, 10))
    return _long(x, _gumbel_max(rng, x @ np.linspace(-1, 1, 10)))


def simulated_nested():
    rng = np.random.default_rng(0)
    cases, mu = 100_000, np.array([1.5, 2.0])
    x = rng.normal(size=(cases, 6, 8))
    scaled = (x @ np.linspace(-1, 1, 8)).reshape(cases, 2, 3) * mu[:, None]
    nest = _gumbel_max(rng, np.logaddexp.reduce(scaled, axis=2) / mu)
    return _long(x, 3 * nest + _gumbel_max(rng, scaled[np.arange(cases), nest]))


def simulated_binary():
    """The design has 20 columns: an intercept, 15 numbers and a text factor of five levels."""
    rng = np.random.default_rng(0)
    x = rng.normal(size=(1_000_000, 15))
    level = rng.integers(5, size=len(x))
    index = x @ np.linspace(-0.4, 0.4, 15) + np.linspace(-0.5, 0.5, 5)[level]
    return pd.DataFrame(x, columns=columns(15)).assign(
        region=np.array(["centre", "east", "north", "south", "west"])[level],
        y=rng.binomial(1, expit(index)),
    )


def _simulated_gambles(problems):
    """128 people make 138 choices each, cycling through problems of a gain against a loss."""
    rng = np.random.default_rng(0)
    cells = {}
    for g in "ab":
        percent = rng.integers(1, 100, problems)
        cells[f"{g}1"], cells[f"p{g}1"] = rng.integers(1, 101, problems), percent / 100
        cells[f"{g}2"], cells[f"p{g}2"] = -rng.integers(1, 101, problems), (100 - percent) / 100
    rows = np.arange(128 * 138)
    trials = pd.DataFrame(cells).iloc[rows % problems].reset_index(drop=True)
    p = expit(advantage((0.8, 1.8, 0.7, 0.1), *branches(trials)))
    return trials.assign(person=rows // 138, chose_b=rng.binomial(1, p))


def repeated_gambles():
    return _simulated_gambles(237)


def distinct_gambles():
    return _simulated_gambles(128 * 138)


def balanced(frame):
    """Give Swissmetro a row for every case and alternative, and its constants as columns."""
    grid = pd.MultiIndex.from_product(
        [frame["case"].unique(), frame["alt"].unique()], names=["case", "alt"]
    )
    full = frame.assign(available=1).set_index(["case", "alt"]).reindex(grid, fill_value=0)
    full = full.reset_index()
    return full.assign(**{f"asc_{alt}": (full["alt"] == alt) * 1.0 for alt in ["train", "car"]})


def wide(frame):
    """One row a case, with columns such as ``time_car``; ``choice`` counts from 1."""
    table = frame.assign(available=1).pivot(index="case", columns="alt").fillna(0)
    choice = table["chosen"][frame["alt"].unique()].to_numpy().argmax(axis=1) + 1
    table.columns = [f"{column}_{alt}" for column, alt in table.columns]
    return table.assign(choice=choice)
