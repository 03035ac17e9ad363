"""The baseline for prospect theory: a vectorised likelihood under SciPy's BFGS.

It is written for gambles of one gain and one loss, so it ranks nothing. It rescales payoffs and
works in logs of the parameters. Its gradient and Hessian are numerical, and it evaluates every
row, whether or not the problem is repeated.
"""

import numpy as np
from scipy.optimize import minimize
from statsmodels.tools.numdiff import approx_hess


def branches(frame):
    """Return gains, losses and their probabilities, each with a row for A and a row for B."""
    pairs = [["a1", "b1"], ["a2", "b2"], ["pa1", "pb1"], ["pa2", "pb2"]]
    return [np.ascontiguousarray(np.abs(frame[pair].to_numpy(float).T)) for pair in pairs]


def advantage(params, gain, loss, p_gain, p_loss):
    """Return the log odds of choosing B."""
    alpha, lambda_, gamma, theta = params
    up, down = p_gain**gamma, p_loss**gamma
    # The two probabilities sum to 1, so their weights share a denominator.
    value = (up * gain**alpha - lambda_ * down * loss**alpha) / (up + down) ** (1 / gamma)
    return theta * (value[1] - value[0])


def fit(frame, starts=1):
    gain, loss, *chances = branches(frame)
    unit = gain.mean()
    arrays = (gain / unit, loss / unit, *chances)
    sign = 1.0 - 2 * frame["chose_b"].to_numpy()

    def mean_loss(logs):
        return np.logaddexp(0, sign * advantage(np.exp(logs), *arrays)).mean()

    points = np.random.default_rng(0).normal(scale=0.5, size=(starts, 4))
    points[0] = 0
    with np.errstate(all="ignore"):
        runs = [minimize(mean_loss, point, method="BFGS") for point in points]
        best = runs[np.nanargmin([run.fun for run in runs])]
        covariance = np.linalg.pinv(len(sign) * approx_hess(best.x, mean_loss))
        return -len(sign) * best.fun, np.exp(best.x) * np.sqrt(np.diag(covariance))


def fit_by_person(frame, starts):
    llfs, errors = zip(*(fit(rows, starts) for _, rows in frame.groupby("person")), strict=True)
    return sum(llfs), errors
