"""Random starting points."""

import numpy as np

from choicemodels.arrays import Array
from choicemodels.optimize.space import Space


def scatter(space: Space, centre: Array, count: int, rng: np.random.Generator) -> list[Array]:
    """Return `centre` and `count` - 1 random points around it, all within the bounds."""
    starts = [centre]
    if count > 1:
        middle = space.working(centre)
        spread = np.array([space.parameters[i].spread for i in space.free]) * space.unit
        for _ in range(count - 1):
            x = middle + spread * rng.standard_normal(len(middle))
            # Reflecting off a bound, unlike clipping, keeps starts from piling up on it.
            x = np.where(x < space.lower, 2 * space.lower - x, x)
            x = np.where(x > space.upper, 2 * space.upper - x, x)
            starts.append(space.natural(np.clip(x, space.lower, space.upper)))
    return starts
