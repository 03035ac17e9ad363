"""Linear hypotheses written as text."""

from typing import Any

import patsy

from choicemodels.arrays import Array
from choicemodels.errors import SpecificationError, listing


def linear_constraint(hypothesis: Any, names: list[str]) -> tuple[Array, Array]:
    """Return R and q of Rθ = q. Patsy reads it, whichever engine statsmodels is set to use."""
    try:
        constraint = patsy.DesignInfo(names).linear_constraint(hypothesis)
    except patsy.PatsyError as error:
        raise SpecificationError(
            f"Cannot read the hypothesis: {error.message}. Parameters: {listing(names, 12)}."
        ) from None
    return constraint.coefs, constraint.constants
