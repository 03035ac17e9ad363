"""Screen the starts of many small fits at once, where Python's overhead would swamp each.

This only brings starts near a maximum. Each fit's own search finishes and judges them.
"""

from collections.abc import Callable

import numpy as np

from choicemodels.arrays import Array
from choicemodels.optimize.space import Space

# Parameters × fits in; each fit's value, gradient and outer product of scores out.
Together = Callable[[Array], tuple[Array, Array, Array]]

_ROUNDS = 9
_CLOSE = 0.02  # The gain that a further step promises.
_MET = 0.25  # A squared distance, in standard errors, within which two starts have met.


def screen_together(
    evaluate: Together, space: Space, starts: list[Array], fits: int
) -> list[list[Array]]:
    """Return each fit's starts, moved uphill. The space must be `is_simple`.

    Starts that meet become one point, which is then climbed once. One that reaches a bound or
    flat ground is left where it began, so that its whole journey is there to be diagnosed.
    """
    ends, outers = map(
        np.array, zip(*(_ascend(evaluate, space, s, fits) for s in starts), strict=True)
    )
    gaps = (ends[:, None] - ends) @ space.unwhiten.T
    met = np.einsum("abfi,bfij,abfj->abf", gaps, outers, gaps) < _MET
    sound = ((ends > space.lower) & (ends < space.upper)).all(axis=2)
    sound &= np.linalg.eigvalsh(outers)[:, :, 0] > 1e-2
    first = (met & sound[:, None]).argmax(axis=0)
    return [
        [
            space.natural(ends[first[at, fit], fit]) if sound[at, fit] else start
            for at, start in enumerate(starts)
        ]
        for fit in range(fits)
    ]


def _ascend(evaluate: Together, space: Space, start: Array, fits: int) -> tuple[Array, Array]:
    """Take damped scoring steps; return the working points and the whitened outer products."""

    def at(x: Array) -> tuple[Array, Array, Array]:
        value, gradient, outer = evaluate(space.natural(x.T))
        to_whitened = space.slopes(x.T).T[:, :, None] * space.whiten
        outer = outer[:, space.free][:, :, space.free]
        gradient = (gradient[:, None, space.free] @ to_whitened)[:, 0]
        return value, gradient, to_whitened.transpose(0, 2, 1) @ outer @ to_whitened

    x = np.tile(np.clip(space.working(start), space.lower, space.upper), (fits, 1))
    (value, gradient, outer), fraction = at(x), np.ones(fits)
    for _ in range(_ROUNDS):
        step = np.linalg.solve(
            np.nan_to_num(outer) + 1e-3 * np.eye(x.shape[1]), gradient[:, :, None]
        )[:, :, 0]
        if np.mean((step * gradient).sum(axis=1) < _CLOSE) > 0.85:
            break
        step *= (fraction / np.maximum(np.linalg.norm(step, axis=1) / 2, 1))[:, None]
        trial = np.clip(x + step @ space.whiten.T, space.lower, space.upper)
        found = at(trial)
        better = (found[0] > value) & np.isfinite(found[2]).all(axis=(1, 2))
        for old, new in zip((x, value, gradient, outer), (trial, *found), strict=True):
            old[better] = new[better]
        fraction = np.where(better, np.minimum(1.5 * fraction, 1), fraction / 3)
    return x, np.nan_to_num(outer)
