"""The value of a gamble, and the choice between gambles, under one theory.

Parameter values come as a dict by name. Each is a number, or an array with one for each case,
or a jet of either.
"""

from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np
from scipy import special

from choicemodels.arrays import Array
from choicemodels.curves import Distortion
from choicemodels.errors import DataError, SpecificationError
from choicemodels.jets import linear, log_logistic, log_softmax, value_of
from choicemodels.risk import utility as utilities
from choicemodels.risk.branches import Side, ranked_sides, sides_in_place
from choicemodels.risk.utility import Utility

Values = dict[str, Any]
RULES = ("softmax", "probit", "contextual")


def loss_name(name: str) -> str:
    """Return what a parameter is called when losses have their own."""
    return "beta" if name == "alpha" else f"{name}_loss"


@dataclass(frozen=True)
class Gambles:
    """Gambles arranged for one theory. `outcomes` are branches × gambles × cases.

    With a `floor`, outcomes and values are measured from each case's least outcome.
    """

    outcomes: Array
    chances: Array
    available: Array | None
    sides: list[Side]
    extremes: list[Side] | None
    floor: Array | None


@dataclass(frozen=True)
class Theory:
    """A utility curve, a weighting of probabilities and a rule of choice.

    `kind` is "expected", "cumulative" or "tax". `varying` names the values that differ between
    cases.
    """

    kind: str
    utility: Utility
    weighting: Distortion | None = None
    rule: str = "softmax"
    varying: frozenset[str] = frozenset()

    @cached_property
    def utility_names(self) -> dict[str, str]:
        """What the model calls each argument of the utility curve."""
        wealth = ["wealth"] * (self.utility is utilities.crra_with_wealth)
        return {name: name for name in self.utility.names + wealth}

    @cached_property
    def weighting_names(self) -> dict[str, str]:
        """What the model calls each argument of the weighting function."""
        taken = [*self.utility.names, *["delta"] * (self.kind == "tax")]
        names = self.weighting.names if self.weighting else []
        return {name: f"weight_{name}" if name in taken else name for name in names}

    @staticmethod
    def arguments(names: dict[str, str], values: Values, is_loss: bool) -> Values:
        """Pick a curve's arguments for one side; losses share what they lack."""
        return {
            own: values.get(loss_name(name), values[name]) if is_loss else values[name]
            for own, name in names.items()
        }

    def _curve(self, side: Side) -> Any:
        """Return the size of utility as a function of the size of a gain, or of a loss."""
        function, is_loss = self.utility.function, side.is_loss
        if side.floor is not None and self.utility.above and not is_loss:
            return partial(self.utility.above, floor=side.floor)
        # Curves of final wealth run on through zero. The others are mirrored there.
        runs_on = self.utility is utilities.crra_with_wealth or (
            self.utility is utilities.exponential and self.kind == "expected"
        )
        return partial(_continued, function) if is_loss and runs_on else function

    def _require_defined(self, outcomes: Array) -> None:
        if self.utility is utilities.crra_on_gains and (outcomes <= 0).any():
            raise DataError(
                "This CRRA utility is for positive outcomes alone, since it need not be finite at "
                "zero. Use wealth= to value outcomes of zero or less."
            )

    def arrange(self, outcomes: Array, chances: Array, available: Array | None = None) -> Gambles:
        """Do all the work on gambles that does not depend on the parameters."""
        self._require_defined(outcomes)
        amounts, weights = (
            not any({name, loss_name(name)} & self.varying for name in names.values())
            for names in (self.utility_names, self.weighting_names)
        )
        extremes, floor = None, np.maximum(np.fmin.reduce(outcomes, axis=(0, 1)), 0.0)
        if self.utility.above and floor.any():
            outcomes, amounts = outcomes - floor, False
        else:
            floor = None
        if self.kind == "tax":
            order = np.argsort(outcomes, axis=0)
            outcomes, chances = (np.take_along_axis(a, order, 0) for a in (outcomes, chances))
        split = sides_in_place if self.kind == "tax" else ranked_sides
        if self.rule == "contextual":
            possible = (chances > 0) & (True if available is None else available)
            worst = np.where(possible, outcomes, np.inf).min(axis=(0, 1))
            best = np.where(possible, outcomes, -np.inf).max(axis=(0, 1))
            ends = np.array([worst, best])
            extremes = sides_in_place(ends, np.ones(ends.shape), (amounts, False))
        sides = split(outcomes, chances, (amounts, weights and self.weighting is not None))
        for each in (sides, extremes or []):
            each[:] = [side._replace(floor=floor) for side in each]
        return Gambles(outcomes, chances, available, sides, extremes, floor)

    def _size(self, side: Side, values: Values) -> Any:
        arguments = self.arguments(self.utility_names, values, side.is_loss)
        if side.is_loss and np.any(side.amounts.whole >= values.get("wealth", np.inf)):
            raise DataError("A loss is as large as wealth, where CRRA has no value. Raise wealth.")
        return side.amounts.through(self._curve(side), arguments)

    def _weight(self, side: Side, values: Values) -> Any:
        arguments = self.arguments(self.weighting_names, values, side.is_loss)
        return side.chances.through(self.weighting, arguments)

    @staticmethod
    def _net(sides: list[Side], sizes: list[Any], values: Values) -> Any:
        """Return gains less lambda times losses."""
        signed = [
            size * -values.get("lambda", 1.0) if side.is_loss else size
            for side, size in zip(sides, sizes, strict=True)
        ]
        return sum(signed[1:], signed[0])

    def _utilities(self, sides: list[Side], values: Values) -> Any:
        return self._net(sides, [self._size(side, values) for side in sides], values)

    def utility_of(self, amounts: Array, values: Values) -> Any:
        """Return the utility of sure amounts."""
        self._require_defined(amounts)
        sides = sides_in_place(amounts, np.ones(amounts.shape), (False, False))
        return np.where(np.isnan(amounts), np.nan, self._utilities(sides, values))

    def value(self, gambles: Gambles, values: Values, combine: Any = None) -> Any:
        """Return each gamble's value as gambles × cases, or a linear `combine` of them."""
        combine = combine or (lambda part: part)
        if self.kind == "tax":
            return linear(self._tax_value(gambles, values), combine)
        sizes = []
        for side in gambles.sides:
            # Summation by parts: each step up in utility counts by the weight of reaching it.
            utility, weight = self._size(side, values), self._weight(side, values)
            if len(side.amounts.whole) == 1:
                sizes.append(linear(utility * weight, lambda part: combine(part[0])))
            else:
                steps = linear(utility, _steps) * weight
                sizes.append(linear(steps, lambda part: combine(np.add.reduce(part))))
        return self._net(gambles.sides, sizes, values)

    def _tax_value(self, gambles: Gambles, values: Values) -> Any:
        present = ~np.isnan(gambles.outcomes)
        count, rank = present.sum(axis=0), np.arange(len(present))[:, None, None]
        utility, delta = self._utilities(gambles.sides, values), values["delta"]
        weight: Any = sum(self._weight(side, values) for side in gambles.sides)

        def gaps(part: Array) -> Array:
            """Sum each branch's distance from those that take weight from it."""
            upto = part.cumsum(axis=0)
            above, below = upto[-1] - upto - (count - 1 - rank) * part, (rank + 1) * part - upto
            return np.where(value_of(delta) > 0, above, below) / (count + 1)

        return (weight * (utility + delta * linear(utility, gaps))).sum(0) / weight.sum(0)

    def certainty_equivalent(self, gambles: Gambles, values: Values) -> Any:
        """Return the sure amount that is worth as much as each gamble."""
        value, result = self.value(gambles, values), np.zeros(1)
        largest = np.fmax.reduce(np.abs(gambles.outcomes))
        for side in gambles.sides:
            size = value / -values.get("lambda", 1.0) if side.is_loss else value
            here = value_of(size) > 0
            arguments = self.arguments(self.utility_names, values, side.is_loss)
            if self.utility.inverse is not None:
                amount = self.utility.inverse(np.where(here, size, 1.0), **arguments)
            else:
                reach = np.maximum(side.amounts.whole.max(axis=0), 1e-9 * largest + 1e-100)
                amount = utilities.invert(self._curve(side), size, reach, arguments)
            result = result + np.where(here, -amount if side.is_loss else amount, 0.0)
        return result if gambles.floor is None else result + gambles.floor

    def _sharpness(self, gambles: Gambles, values: Values) -> Any:
        if gambles.extremes is None:
            return values["theta"]
        span = linear(self._utilities(gambles.extremes, values), lambda ends: ends[1] - ends[0])
        return values["theta"] / (span + (value_of(span) == 0))

    def log_probabilities(
        self, gambles: Gambles, values: Values, shift: Any = None, first_only: bool = False
    ) -> Any:
        """Return the log chance of choosing each gamble, or only the first.

        `shift` (gambles × cases) adds to the indices. Unavailable entries are meaningless.
        """
        available, count = gambles.available, gambles.outcomes.shape[1]
        sharpness = self._sharpness(gambles, values)
        if count == 2:
            lead = self.value(gambles, values, _lead) * sharpness
            lead = lead if shift is None else lead + linear(shift, _lead)
            lead = lead if first_only else lead * np.array([[1.0], [-1.0]])
            result = (special.log_ndtr if self.rule == "probit" else log_logistic)(lead)
            result = result if available is None else result * available[1]
        elif self.rule == "probit" and count > 2:
            raise SpecificationError("rule='probit' is for two gambles. Use 'softmax' for more.")
        else:
            index = self.value(gambles, values) * sharpness
            result = log_softmax(index if shift is None else index + shift, available)
            result = result[0] if first_only else result
        if "tremble" not in values:
            return result
        tremble, offered = values["tremble"], count if available is None else available.sum(axis=0)
        return np.log(np.exp(result) * (1 - tremble) + tremble / offered + 1e-300)


def _continued(function: Any, size: Any, **arguments: Any) -> Any:
    return -function(-size, **arguments)


def _steps(descending: Array) -> Array:
    steps = descending.copy()
    steps[:-1] -= descending[1:]
    return steps


def _lead(pair: Array) -> Array:
    return pair[0] - pair[1]
