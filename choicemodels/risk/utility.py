"""Utility curves for money."""

from collections.abc import Callable, Sequence
from math import inf
from typing import Any

import numpy as np
from scipy import special

from choicemodels.errors import SpecificationError, require_option
from choicemodels.jets import value_of, variable
from choicemodels.parameters import Parameter


class Utility:
    """A family of utility curves.

    Parameters
    ----------
    name : str
        The name shown in summaries.
    function : callable
        ``function(x, **parameters)``, in plain NumPy, for amounts x > 0. It must increase, and
        tend to 0 as x does. Losses mirror it. Derivatives are taken automatically.
    parameters : sequence of Parameter
        Their bounds must keep the function increasing.
    inverse : callable, optional
        ``inverse(u, **parameters)``. Without it, certainty equivalents are found by bisection.
    """

    # For a curve that levels off: `above(x, floor)` is u(floor + x) - u(floor), without the
    # rounding that would swallow it.
    above: Callable[..., Any] | None = None

    def __init__(
        self,
        name: str,
        function: Callable[..., Any],
        parameters: Sequence[Parameter],
        inverse: Callable[..., Any] | None = None,
    ) -> None:
        self.name, self.function, self.inverse = name, function, inverse
        self.parameters = tuple(parameters)
        self.names = [parameter.name for parameter in parameters]

    def __repr__(self) -> str:
        return f"<utility {self.name}({', '.join(self.names)})>"

    def __reduce_ex__(self, protocol: Any) -> Any:
        # Built-in families are told apart by identity, which pickling by name keeps.
        names = [name for name, value in globals().items() if value is self]
        return names[0] if names else super().__reduce_ex__(protocol)


def invert(curve: Callable[..., Any], target: Any, largest: Any, values: dict[str, Any]) -> Any:
    """Return the amount, at most `largest`, at which an increasing curve reaches `target`."""
    plain = {name: value_of(value) for name, value in values.items()}
    high = np.log(largest) + np.zeros(np.shape(value_of(target)))
    low = high - 200
    for _ in range(58):
        middle = (low + high) / 2
        below = curve(np.exp(middle), **plain) < value_of(target)
        low, high = np.where(below, middle, low), np.where(below, high, middle)
    amount = np.exp(high)
    slope = curve(variable(amount, 0, 1), **plain).grad[0]
    # Each chord step from the exact root makes one more order of derivatives exact.
    for _ in range(2):
        amount = amount - (curve(amount, **values) - target) / slope
    return amount


def _power(x: Any, alpha: Any) -> Any:
    return np.exp(alpha * np.log(x))


def _power_inverse(u: Any, alpha: Any) -> Any:
    return np.exp(np.log(u) / alpha)


def _crra(x: Any, r: Any) -> Any:
    return _power(x, 1 - r) / (1 - r)


def _box_cox(x: Any, r: Any) -> Any:
    return np.log(x) * special.exprel((1 - r) * np.log(x))


def _crra_with_wealth(x: Any, r: Any, wealth: Any) -> Any:
    growth = np.log1p(x / wealth)
    return _power(wealth, 1 - r) * growth * special.exprel((1 - r) * growth)


def _exponential(x: Any, a: Any) -> Any:
    return x * special.exprel(-a * x)


def _expo_power(x: Any, alpha: Any, a: Any) -> Any:
    return _exponential(_power(x, alpha), a)


def _expo_power_above(x: Any, floor: Any, alpha: Any, a: Any) -> Any:
    below = floor**alpha
    return np.exp(-a * below) * _exponential(_power(floor + x, alpha) - below, a)


_BOTH = ("lower", "upper")
_ALPHA = Parameter("alpha", 0.8, 0.01, 10.0, limits=_BOTH, domain=(0, inf), spread=0.3, null=1.0)
_R = Parameter("r", 0.2, -10.0, 20.0, limits=_BOTH, domain=(-inf, inf), spread=0.3)
_R_BELOW_1 = Parameter("r", 0.2, -10.0, 0.99, limits=_BOTH, domain=(-inf, 0.9999), spread=0.3)
_A = Parameter("a", 0.0)

power = Utility("power", _power, [_ALPHA], _power_inverse)
crra = Utility("crra", _crra, [_R_BELOW_1])
# Where every outcome is positive, u(0) is never needed, so r may pass 1.
crra_on_gains = Utility("crra", _box_cox, [_R])
crra_with_wealth = Utility("crra", _crra_with_wealth, [_R])
exponential = Utility("exponential", _exponential, [_A])
expo_power = Utility("expo-power", _expo_power, [_ALPHA, _A])

crra_on_gains.above = lambda x, floor, r: _crra_with_wealth(x, r, floor)
crra_with_wealth.above = lambda x, floor, r, wealth: _crra_with_wealth(x, r, wealth + floor)
exponential.above = lambda x, floor, a: np.exp(-a * floor) * _exponential(x, a)
expo_power.above = _expo_power_above

BUILT_IN = {curve.name: curve for curve in (power, crra, exponential, expo_power)}


def find_utility(utility: str | Utility, has_wealth: bool, all_positive: bool) -> Utility:
    """Return the family named, in the form that suits the outcomes, or the user's own."""
    if not isinstance(utility, Utility):
        require_option("utility", utility, BUILT_IN)
        utility = BUILT_IN[utility]
    if has_wealth and utility is not crra:
        raise SpecificationError("wealth= belongs to utility='crra'.")
    if utility is crra:
        return crra_with_wealth if has_wealth else crra_on_gains if all_positive else crra
    return utility
