"""Gambles' branches, arranged once so that valuing them again and again is cheap.

Arrays are branches × gambles × cases. An absent branch is NaN.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from choicemodels.arrays import Array
from choicemodels.curves import Distortion
from choicemodels.jets import linear

_WORTH_POOLING = 1_500


class _Pooled:
    """Experiments reuse a few amounts and probabilities, so a curve visits each only once."""

    def __init__(self, values: Array, pool: bool) -> None:
        self.whole = self.distinct = values
        self.index = None
        if pool and values.size > _WORTH_POOLING:
            codes, distinct = pd.factorize(values.ravel())
            if 4 * len(distinct) < values.size:
                self.distinct, self.index = distinct, codes.reshape(values.shape)

    def spread(self, result: Any) -> Any:
        return result if self.index is None else linear(result, lambda part: part[self.index])


class Amounts(_Pooled):
    """Sizes of gains or of losses; zero has no utility."""

    def __init__(self, values: Array, pool: bool) -> None:
        super().__init__(values, pool)
        self.nonzero = None if self.distinct.all() else self.distinct > 0
        if self.nonzero is not None:  # A small amount stands in, which no wealth can fall short of.
            small = 1e-9 * np.min(self.distinct[self.nonzero], initial=1.0)
            self.distinct = np.where(self.nonzero, self.distinct, small)

    def through(self, curve: Callable[..., Any], values: dict[str, Any]) -> Any:
        utility = curve(self.distinct, **values)
        return self.spread(utility if self.nonzero is None else utility * self.nonzero)


class Chances(_Pooled):
    """Probabilities, of which 0 and 1 are never distorted."""

    def __init__(self, values: Array, pool: bool) -> None:
        super().__init__(values, pool)
        self.sure = self.distinct > 1 - 1e-12
        inside = (self.distinct > 0) & ~self.sure
        self.inside = None if inside.all() else inside
        safe = np.where(inside, self.distinct, 0.5)
        self.log_p, self.log_q = np.log(safe), np.log1p(-safe)

    def through(self, curve: Distortion | None, values: dict[str, Any]) -> Any:
        if curve is None:
            return self.whole
        weight = np.exp(curve.log_weight(self.log_p, lambda: self.log_q, **values))
        return self.spread(weight if self.inside is None else weight * self.inside + self.sure)


class Side(NamedTuple):
    """The gains of some gambles, or their losses."""

    is_loss: bool
    amounts: Amounts
    chances: Chances
    floor: Array | None = None  # What each case is sure to gain, on top of `amounts`.


def _sizes(outcomes: Array) -> list[tuple[bool, Array]]:
    both = [(False, np.fmax(outcomes, 0.0)), (True, np.fmax(-outcomes, 0.0))]
    return [side for side in both if side[1].any()] or both[:1]


def ranked_sides(outcomes: Array, chances: Array, pool: tuple[bool, bool]) -> list[Side]:
    """Rank each side from its largest amount down, with the chance of that much or more."""
    sides = []
    for is_loss, sizes in _sizes(outcomes):
        present = sizes > 0
        p, depth = np.where(present, chances, 0.0), max(int(present.sum(axis=0).max()), 1)
        if depth == 1:
            sizes, p = sizes.sum(axis=0)[None], p.sum(axis=0)[None]
        else:
            order = np.argsort(-sizes, axis=0)[:depth]
            sizes, p = np.take_along_axis(sizes, order, 0), np.take_along_axis(p, order, 0)
        sides.append(Side(is_loss, Amounts(sizes, pool[0]), Chances(p.cumsum(axis=0), pool[1])))
    return sides


def sides_in_place(outcomes: Array, chances: Array, pool: tuple[bool, bool]) -> list[Side]:
    """Split branches into sides where they stand. An outcome of zero counts as a gain."""
    sizes = dict(_sizes(outcomes))
    sizes.setdefault(False, np.zeros(outcomes.shape))
    return [
        Side(
            is_loss,
            Amounts(amounts, pool[0]),
            Chances(np.where(outcomes < 0 if is_loss else outcomes >= 0, chances, 0.0), pool[1]),
        )
        for is_loss, amounts in sizes.items()
    ]
