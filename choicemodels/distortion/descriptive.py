"""Rules that relate two vectors of probabilities, without reference to outcomes."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import special

from choicemodels.arrays import Array
from choicemodels.curves import as_probabilities
from choicemodels.errors import DataError, SpecificationError
from choicemodels.formula.arrays import aligned


@dataclass(frozen=True)
class Regression:
    """The outcome of `regress`: `kappa`, `p0` and the `corrected` probabilities."""

    kappa: float
    p0: float
    corrected: Any


def _pair(first: Any, second: Any, names: tuple[str, str]) -> tuple[Array, Array]:
    if isinstance(first, pd.Series):
        second = aligned(second, first, names[1])
    left, right = as_probabilities(first, names[0]), as_probabilities(second, names[1])
    if left.shape != right.shape:
        raise DataError(f"{names[0]} and {names[1]} must have the same length.")
    if not ((left > 0) & (left < 1) & (right > 0) & (right < 1)).all():
        raise DataError(
            f"{names[0]} and {names[1]} must lie strictly between 0 and 1, with none missing. "
            "Leave out the other cases."
        )
    return left, right


def _like(values: Array, model: Any) -> Any:
    return pd.Series(values, model.index) if isinstance(model, pd.Series) else values[()]


def regress(model_p: ArrayLike, observed_p: ArrayLike) -> Regression:
    """Describe one vector of probabilities as an ogive of another, by least squares.

    With h the model's probabilities and g the observed ones, ln(-ln h) - ln(-ln g) is regressed
    on g. The slope is ln κ, with κ running from g to h and left unbounded.

    This is a description, not an estimator: noise in g enters both sides of the regression, and
    a g made from the outcomes leaks them into `corrected`. To correct probabilities, use
    `correct` or a fit's `correct_distortion`.

    Parameters
    ----------
    model_p, observed_p : array_like
        Probabilities strictly between 0 and 1.

    Returns
    -------
    Regression
    """
    h, g = _pair(model_p, observed_p, ("model_p", "observed_p"))
    if g.ndim != 1 or np.ptp(g) < 1e-12:
        raise DataError("observed_p must be a vector with at least two different values.")
    slope, intercept = np.polyfit(g, np.log(-np.log(h)) - np.log(-np.log(g)), 1)
    corrected = h ** np.exp(-intercept - slope * g)
    p0 = -intercept / slope if abs(slope) > 1e-12 else np.nan
    return Regression(float(np.exp(slope)), float(p0), _like(corrected, model_p))


def from_two_readings(h: ArrayLike, g: ArrayLike, gamma_h: float, gamma_g: float) -> Any:
    """Recover a probability from two `llo` distortions of it that share their fixed point.

    Parameters
    ----------
    h, g : array_like
        The two readings, strictly between 0 and 1.
    gamma_h, gamma_g : float
        Their slopes, which must differ. Unless 1 lies between them, the rule extrapolates.
    """
    if np.isclose(gamma_h, gamma_g, rtol=1e-9, atol=0):
        raise SpecificationError("With equal slopes the readings are the same: no solution.")
    first, second = _pair(h, g, ("h", "g"))
    theta = (1 - gamma_h) / (gamma_h - gamma_g)
    log_odds = (1 + theta) * special.logit(first) - theta * special.logit(second)
    return _like(special.expit(log_odds), h)
