"""Powers as sums of exponentials: s^(-a) ≈ Σ_k W_k exp(-t_k s), for 0 < s <= 1 and -1 <= a <= 1.

This is the trapezoid rule, in u = ln t, for s^(-a) = ∫ t^(a-1) exp(-ts) dt / Γ(a). An exponential
of a sum is a product, which is what lets a sum over all subsets factorise.

The lattice runs to infinity both ways, and both tails are summed in closed form. On the left,
exp(-ts) is a polynomial in t to rounding error, so that tail folds into the weights of t = 0
and the first few nodes. On the right it is constant. Continuing the same formulas to a <= 0
gives positive powers.
"""

from functools import lru_cache

import numpy as np
from scipy import special

from choicemodels.arrays import Array
from choicemodels.jets import Jet, variable

STEP = 0.4  # The relative error is about exp(-π² / STEP), or 4e-10 with its constant.
_FIRST = np.log(5e-3)
_BEYOND = 3.4  # exp(-e^3.4) is 1e-13.
_DEGREE = 4
_TAIL_POINTS = np.append(0.0, np.exp(STEP * np.arange(_DEGREE)))
_FROM_MOMENTS = np.linalg.inv(np.vander(_TAIL_POINTS, increasing=True)).T


def nodes_needed(log_smallest: Array) -> Array:
    """Return how many nodes cover sums down to exp(`log_smallest`)."""
    return np.ceil((_BEYOND - _FIRST - log_smallest) / STEP).astype(np.intp) + 2


def lattice(count: int) -> Array:
    """Return u at each node. The first stands for t = 0, and repeats the u of the second."""
    return _FIRST + STEP * np.maximum(np.arange(count) - 1, 0)


def _stack(jet: Jet) -> Array:
    assert jet.hess is not None
    return np.array([jet.value, jet.grad[0], jet.hess[0, 0]])


@lru_cache(maxsize=256)
def _pieces(exponent: float) -> tuple[Array, Array, Array]:
    a = variable(np.float64(exponent), 0, 2)
    # 1/Γ(a) = a (a + 1) / Γ(a + 2), whose zeros cancel the poles of the tails' geometric sums.
    rest = np.exp(-special.gammaln(a + 2))
    inverse_gamma = a * (a + 1) * rest
    over_pole = [
        (a + 1) * rest,
        a * rest,
        *(inverse_gamma / (a + r) for r in range(2, _DEGREE + 1)),
    ]
    moments = [part / special.exprel((a + r) * STEP) for r, part in enumerate(over_pole)]
    offsets = lattice(_DEGREE + 1) - _FIRST
    left = [
        sum(c * moment for c, moment in zip(row, moments, strict=True)) * np.exp(a * -offset)
        for row, offset in zip(_FROM_MOMENTS, offsets, strict=True)
    ]
    right = -moments[0] * np.exp(a * STEP)
    return _stack(STEP * inverse_gamma), np.array(list(map(_stack, left))).T, _stack(right)


def node_weights(exponent: float, count: int) -> Array:
    """Return W / exp(a u) at each node, and its first two derivatives in a: 3 × nodes."""
    middle, left, right = _pieces(float(exponent))
    weights = np.repeat(middle[:, None], count, axis=1)
    weights[:, 0] = 0
    weights[:, : _DEGREE + 1] += left
    weights[:, -1] += right
    return weights
