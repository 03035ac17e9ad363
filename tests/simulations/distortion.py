"""The size of the test of no distortion, and the coverage of the binary models' intervals."""

from functools import cache

import numpy as np
import pandas as pd
from scipy import special

import choicemodels as cm
from choicemodels.parallel import run_jobs
from tests import zoo
from tests.distortion.test_correction import binary
from tests.simulations.coverage import REPLICATIONS


def rejections(seed):
    found = {}
    for name in ("Logit", "Probit", "ConditionalLogit"):
        spec = zoo.BY_NAME[name]
        fit, new = spec.fit(spec.simulated(1_000, 2 * seed)), spec.simulated(1_000, 2 * seed + 1)
        for where, data in (("in sample", None), ("held out", new)):
            found[f"{name}, {where}"] = zoo.quietly(fit.correct_distortion, data).test.pvalue < 0.05
    return found


def bounded_coverage(seed):
    rng, truth = np.random.default_rng(seed), np.array([0.5, 0.35, -0.25])
    x = np.column_stack([np.ones(2_000), rng.normal(size=2_000), rng.exponential(size=2_000) - 1])
    limits = cm.BoundedLPM(rng.random(2_000) < x @ truth, x).fit().conf_int()
    return dict(
        zip(
            ["constant", "normal", "exponential"],
            (limits[0] < truth) & (truth < limits[1]),
            strict=True,
        )
    )


def kappa_coverage(seed):
    rng = np.random.default_rng(seed)
    x = np.column_stack([np.ones(5_000), rng.normal(size=(5_000, 2))])
    p = cm.distortion.ogive(special.expit(x @ [0.3, 2.0, -1.5]), kappa=3)
    fit = zoo.quietly(cm.DistortedLogit(rng.random(5_000) < p, x).fit)
    limits = {
        method: fit.conf_int(cols="kappa", method=method).iloc[0] for method in ("profile", "wald")
    }
    return {method: lower < 3 < upper for method, (lower, upper) in limits.items()}


@cache
def _limit_of_the_curve(truth):
    return _corrected_curve(truth, 1_000_000, REPLICATIONS).params


def _corrected_curve(truth, cases, seed):
    fit = cm.Logit.from_formula("y ~ a + b", binary(truth, cases, seed)).fit()
    return zoo.quietly(fit.correct_distortion).curve([0.1, 0.3, 0.5, 0.7, 0.9])


def band_coverage(seed):
    """Say whether the correction's band holds the curve that a million cases give."""
    found = {}
    for truth in ("ogive", "clipped"):
        band, limit = _corrected_curve(truth, 2_000, seed).conf_int(), _limit_of_the_curve(truth)
        found |= {f"{truth} at {p}": band[0][p] < value < band[1][p] for p, value in limit.items()}
    return found


def rates(replicate, n_jobs=-1):
    return pd.DataFrame(run_jobs(replicate, range(REPLICATIONS), n_jobs, None, "")).mean()
