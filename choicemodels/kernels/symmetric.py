"""Sums over subsets of products, through elementary symmetric polynomials.

A subset's product takes `enter` (cases × alternatives × nodes) from each member and `stay`
(the same, or without nodes) from each other alternative. Every term is positive, so the recursions
lose no accuracy.
"""

import numpy as np
from scipy import special

from choicemodels.arrays import Array


def size_weights(sizes: tuple[int, ...] | None, available: Array) -> Array | None:
    """Count the listed sets that shrink to one given set of each size: sizes × cases × 1.

    Sets are listed over all the alternatives, and then lose the unavailable ones.
    """
    if sizes is None:
        return None
    missing, left = (~available).sum(axis=1), np.arange(max(sizes) + 1)[:, None]
    counts = sum(special.comb(missing, size - left) for size in sizes)
    return np.where(left > 0, counts, 0.0)[:, :, None]


def _extended(by_size: Array, stay: Array, enter: Array) -> Array:
    grown = by_size * stay.reshape(len(stay), -1)
    grown[1:] += by_size[:-1] * enter
    return grown


def sums_by_size(
    stay: Array, enter: Array, largest: int, history: list[Array] | None = None
) -> Array:
    """Return the summed products of the subsets of each size: sizes × cases × nodes.

    `history` receives the same sums over the alternatives before each one.
    """
    by_size = np.zeros((largest + 1, len(enter), enter.shape[2]))
    by_size[0] = 1
    for j in range(stay.shape[1]):
        if history is not None:
            history.append(by_size)
        by_size = _extended(by_size, stay[:, j], enter[:, j])
    return by_size


def collapse(stay: Array, enter: Array, weights: Array | None) -> tuple[Array, Array]:
    """Return the log of the weighted sum over subsets, and each alternative's share of it.

    `weights` are by size; None weights all subsets equally, and the sum is then a product.
    """
    if weights is None:
        factors = enter + stay[:, :, None]
        return np.log(factors.prod(axis=1)), np.divide(enter, factors, out=factors)
    before: list[Array] = []
    total = (sums_by_size(stay, enter, len(weights) - 1, before) * weights).sum(axis=0)
    # Going backwards, `ahead[-1 - s]` is the worth of having s members so far.
    ahead, inside = np.broadcast_to(weights[::-1], before[0].shape), np.empty_like(enter)
    for j in reversed(range(stay.shape[1])):
        inside[:, j] = enter[:, j] * np.einsum("snt,snt->nt", before[j][:-1], ahead[-2::-1])
        ahead = _extended(ahead, stay[:, j], enter[:, j])
    return np.log(total), inside / np.where(total > 0, total, 1.0)[:, None]
