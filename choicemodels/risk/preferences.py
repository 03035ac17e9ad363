"""Gambles, and what someone with given parameters makes of them. No data are needed."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import stats

from choicemodels.arrays import Array
from choicemodels.data.gambles import checked_chances
from choicemodels.errors import DataError, SpecificationError, require_count
from choicemodels.parallel import numerics
from choicemodels.parameters import fixed_positions
from choicemodels.risk.parameters import theory_parameters
from choicemodels.risk.theory import Gambles, Theory


class Gamble:
    """A list of outcomes and their probabilities.

    Parameters
    ----------
    outcomes : array_like
        The amount that each branch pays. A single number is a sure amount.
    probabilities : array_like
        The chance of each branch.

    Examples
    --------
    >>> Gamble([100, 0], [0.25, 0.75]).mean
    25.0
    """

    def __init__(self, outcomes: ArrayLike, probabilities: ArrayLike = 1.0) -> None:
        self.outcomes = np.array(outcomes, dtype=float, ndmin=1)
        chances = np.array(probabilities, dtype=float, ndmin=1)
        if chances.ndim > 1 or chances.shape != self.outcomes.shape:
            raise DataError("A gamble needs one probability for each outcome.")
        if np.isnan(self.outcomes).any() or np.isnan(chances).any():
            raise DataError("A gamble's outcomes and probabilities cannot be missing.")
        self.probabilities = checked_chances(self.outcomes, chances, lambda bad: "In this gamble")

    @property
    def mean(self) -> float:
        """The expected value."""
        return float(self.outcomes @ self.probabilities)

    def __repr__(self) -> str:
        pairs = zip(self.outcomes, self.probabilities, strict=True)
        return f"({'; '.join(f'{x:g}, {p:.4g}' for x, p in pairs)})"


def named_gambles(gambles: Any) -> tuple[list[Any], list[Gamble]]:
    """Return the labels and the gambles of one gamble, a list or a dict."""
    if isinstance(gambles, Gamble):
        gambles = [gambles]
    listed = list(gambles.values() if isinstance(gambles, Mapping) else gambles)
    if not listed or not all(isinstance(gamble, Gamble) for gamble in listed):
        raise DataError("Pass a Gamble(outcomes, probabilities), or a list or dict of them.")
    return list(gambles if isinstance(gambles, Mapping) else map(repr, listed)), listed


@dataclass(frozen=True)
class Preferences:
    """A theory with values for its parameters, as from `ExpectedUtility.given`.

    Methods take one `Gamble` and return a number, or take a list or dict of them and return a
    Series.
    """

    theory: Theory
    params: dict[str, float]

    @classmethod
    def checked(cls, theory: Theory, params: dict[str, float], wealth: float | None) -> Preferences:
        """Check the values given, and fill in neutral ones for the rest."""
        can_weigh = theory.weighting is not None
        known = theory_parameters(theory, True, True, can_weigh, ["theta", "tremble"])
        fixed_positions(known, params, "given()")
        needed = theory_parameters(theory, False, False, False, ["theta"])
        neutral = {p.name: p.null if p.name in ("alpha", "r", "delta") else p.start for p in needed}
        values = neutral | params | ({} if wealth is None else {"wealth": wealth})
        for is_loss in (False, True) if theory.weighting else ():
            arguments = theory.arguments(theory.weighting_names, values, is_loss)
            if theory.weighting and not theory.weighting.is_increasing(**arguments):
                raise SpecificationError(f"The weighting is not increasing at {arguments}.")
        return cls(theory, values)

    def __repr__(self) -> str:
        return f"<preferences {', '.join(f'{k}={v:g}' for k, v in self.params.items())}>"

    def _arranged(self, gambles: Any, as_rivals: bool = False) -> Gambles:
        listed = named_gambles(gambles)[1]
        cells = np.full((2, max(len(g.outcomes) for g in listed), len(listed), 1), np.nan)
        for at, gamble in enumerate(listed):
            cells[:, : len(gamble.outcomes), at, 0] = gamble.outcomes, gamble.probabilities
        cells = cells if as_rivals else cells.swapaxes(2, 3)  # Otherwise each is a case of its own.
        return self.theory.arrange(cells[0], cells[1])

    @staticmethod
    def _labelled(values: Array, gambles: Any, name: str) -> Any:
        if isinstance(gambles, Gamble):
            return float(values.item())
        return pd.Series(values.ravel(), named_gambles(gambles)[0], name=name)

    @numerics()
    def utility(self, amounts: ArrayLike) -> Any:
        """Return the utility of sure amounts."""
        x = np.asarray(amounts, dtype=float)
        return self.theory.utility_of(x.reshape(1, -1), self.params).reshape(x.shape)[()]

    def weight(self, probabilities: ArrayLike, losses: bool = False) -> Any:
        """Return the weighting function for gains, or for losses."""
        theory = self.theory
        if theory.weighting is None:
            return np.asarray(probabilities, dtype=float)[()]
        arguments = theory.arguments(theory.weighting_names, self.params, losses)
        return theory.weighting(probabilities, **arguments)

    @numerics()
    def value(self, gambles: Any) -> Any:
        """Return the value: expected utility, or its counterpart in the theory."""
        arranged = self._arranged(gambles)
        values = self.theory.value(arranged, self.params)
        if arranged.floor is not None:
            values = values + self.utility(arranged.floor)
        return self._labelled(values, gambles, "value")

    def std(self, gambles: Any) -> Any:
        """Return the standard deviation of utility, under the stated probabilities."""
        spreads = [
            np.sqrt(np.cov(self.utility(gamble.outcomes), aweights=gamble.probabilities, ddof=0))
            for gamble in named_gambles(gambles)[1]
        ]
        return self._labelled(np.array(spreads), gambles, "std")

    @numerics()
    def certainty_equivalent(self, gambles: Any) -> Any:
        """Return the sure amount that is worth as much."""
        amounts = self.theory.certainty_equivalent(self._arranged(gambles), self.params)
        return self._labelled(amounts, gambles, "certainty_equivalent")

    def risk_premium(self, gambles: Any) -> Any:
        """Return the expected value less the certainty equivalent."""
        means = np.array([gamble.mean for gamble in named_gambles(gambles)[1]])
        premiums = means - np.asarray(self.certainty_equivalent(gambles))
        return self._labelled(premiums, gambles, "risk_premium")

    @numerics()
    def probabilities(self, gambles: Any) -> pd.Series:
        """Return the chance of choosing each of `gambles` from among them."""
        logs = self.theory.log_probabilities(self._arranged(gambles, True), self.params)
        return self._labelled(np.exp(logs), gambles, "probability")

    def pmf(self, gambles: Any, counts: Sequence[int]) -> float:
        """Return the multinomial probability of choosing each gamble so many times."""
        shares = self.probabilities(gambles).to_numpy()
        if len(counts) != len(shares):
            raise DataError(f"Give one count for each of the {len(shares)} gambles.")
        for count in counts:
            require_count("Each count", count, 0)
        return float(stats.multinomial.pmf(counts, sum(counts), shares))

    def simulate(self, gambles: Any, repeats: int = 1, seed: Any = None) -> pd.Series:
        """Return how often each gamble is chosen in `repeats` simulated choices."""
        require_count("repeats", repeats)
        shares = self.probabilities(gambles).to_numpy()
        counts = np.random.default_rng(seed).multinomial(repeats, shares / shares.sum())
        return self._labelled(counts, gambles, "count")
