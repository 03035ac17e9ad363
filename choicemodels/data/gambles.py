"""What makes a gamble valid."""

from collections.abc import Callable
from typing import Any

import numpy as np

from choicemodels.arrays import Array
from choicemodels.errors import DataError

_ROUNDING = 0.005 + 1e-9  # The most that rounding to two decimals moves one probability.


def checked_chances(outcomes: Array, chances: Array, where: Callable[[Array], str]) -> Array:
    """Refuse impossible gambles, and return probabilities that sum to exactly 1.

    Branches are on axis 0, and NaN marks an absent one. `where` names the gambles in a mask.
    """
    present = ~np.isnan(chances)
    cleaned = chances if present.all() else np.where(present, chances, 0.0)
    total = np.asarray(cleaned.sum(axis=0))

    def refuse(bad: Any, problem: str) -> None:
        if bad.any():
            raise DataError(f"{where(bad)}: {problem}")

    refuse(np.isinf(outcomes).any(axis=0), "an outcome is infinite. Correct it.")
    off = not (np.abs(total - 1) <= 1e-12).all()
    if off:
        refuse(np.abs(total - 100) < 2, "the probabilities are percentages. Divide them by 100.")
    refuse(
        (cleaned < -1e-12).any(axis=0),
        "a probability is negative. The arguments are outcome, probability, outcome, "
        "probability, ..., with probabilities from 0 to 1 rather than percentages.",
    )
    if off:
        wrong = ~(np.abs(total - 1) <= _ROUNDING * present.sum(axis=0))
        refuse(
            wrong,
            f"the probabilities sum to {total[wrong][:1].sum():.4g}, not 1. List every branch, "
            "including those that pay 0, as outcome, probability, outcome, probability, ...",
        )
    return np.maximum(chances, 0.0) / total
