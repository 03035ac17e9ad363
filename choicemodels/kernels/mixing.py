"""How parameters and standard draws become each person's coefficients.

Arrays are people × columns × draws. Each column has an index that is linear in the parameters;
its coefficient is that index, or for lognormals and in WTP space a function of the indices.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from choicemodels.arrays import Array
from choicemodels.data.blocks import Block
from choicemodels.data.sample import Sample
from choicemodels.jets import value_of, variable


class Slopes(NamedTuple):
    """The coefficients' derivatives, as a sum of terms.

    Term s says that `parameter[s]` moves coefficient `column[s]` by `multipliers[:, which[s]]`.
    Many terms share a multiplier, which the Hessian exploits.
    """

    parameter: Array
    column: Array
    which: Array
    multipliers: Array


@dataclass(frozen=True)
class Mixing:
    """Parameter p adds itself, times factor `factor[p]`, to the index of `column[p]`.

    The factors are the constant 1, then each dimension of the draws, then each of `covariates`
    (a design and a column). `signs` marks the lognormal columns. `cost` is the column of money,
    in WTP space. Each of `components` is a further column that is 1 for some alternatives.
    """

    column: Array
    factor: Array
    covariates: Sequence[tuple[str, int]]
    signs: dict[int, float]
    cost: int | None
    components: Sequence[Sequence[int]]

    def design(self, block: Block, sample: Sample) -> Array:
        """Return the utility's columns and the components', as columns × slots × cases."""
        if not self.components:
            return block.designs["utility"]
        dummies = np.array(
            [np.isin(sample.alt[block.rows], each) for each in self.components], float
        )
        if block.chosen is not None:
            dummies = dummies - dummies[:, :1]
        return np.concatenate([block.designs["utility"], dummies * block.filled])

    def traits(self, block: Block) -> Array:
        """Return the covariates, as cases × covariates."""
        values = [block.designs[design][column, 0] for design, column in self.covariates]
        return np.reshape(values, (len(values), block.rows.shape[1])).T

    def factors(self, draws: Array, traits: Array) -> Array:
        people = len(traits) if self.covariates else len(draws)
        factors = np.empty((people, 1 + draws.shape[1] + len(self.covariates), draws.shape[2]))
        factors[:, 0], factors[:, 1 : 1 + draws.shape[1]] = 1, draws
        if self.covariates:
            factors[:, 1 + draws.shape[1] :] = traits[:, :, None]
        return factors

    def loadings(self, params: Array) -> Array:
        """Return the parameters as a matrix of columns × factors."""
        matrix = np.zeros((self.column.max() + 1, self.factor.max() + 1))
        matrix[self.column, self.factor] = params
        return matrix

    def coefficients(
        self, params: Array, factors: Array, order: int = 0
    ) -> tuple[Array, dict[int, Any]]:
        """Return the coefficients, and as jets of the indices, those that are not linear."""
        values = self.loadings(params) @ factors
        if not self.signs and self.cost is None:
            return values, {}
        indices = [
            variable(index, k, order) for k, index in enumerate(values.transpose(1, 0, 2).copy())
        ]
        curved = {k: sign * np.exp(np.minimum(indices[k], 200.0)) for k, sign in self.signs.items()}
        if self.cost is not None:
            own = [curved.get(k, index) for k, index in enumerate(indices)]
            curved = {
                k: each if k == self.cost else -each * own[self.cost] for k, each in enumerate(own)
            }
        for k, each in curved.items():
            values[:, k] = value_of(each)
        return values, curved

    def slopes(self, factors: Array, curved: dict[int, Any]) -> Slopes:
        if not curved:
            return Slopes(np.arange(len(self.column)), self.column, self.factor, factors)
        straight = np.flatnonzero(~np.isin(self.column, list(curved)))
        shared, which = np.unique(self.factor[straight], return_inverse=True)
        terms = list(zip(straight, self.column[straight], which, strict=True))
        multipliers = [factors[:, at] for at in shared]
        for k, jet in curved.items():
            for index, slope in jet.grad.items():
                for p in np.flatnonzero(self.column == index):
                    terms.append((p, k, len(multipliers)))
                    multipliers.append(slope * factors[:, self.factor[p]])
        parameter, column, which = np.array(terms).T
        return Slopes(parameter, column, which, np.stack(multipliers, axis=1))

    def curvature(self, factors: Array, curved: dict[int, Any], pull: Array) -> Array:
        """Return Σ `pull` × each coefficient's second derivatives, as parameters × parameters."""
        hessian = np.zeros((len(self.column),) * 2)
        for k, jet in curved.items():
            for (i, j), part in jet.hess.items():
                left, right = np.flatnonzero(self.column == i), np.flatnonzero(self.column == j)
                scaled = factors[:, self.factor[left]] * (part * pull[:, k])[:, None]
                piece = (scaled @ factors[:, self.factor[right]].transpose(0, 2, 1)).sum(axis=0)
                hessian[np.ix_(left, right)] += piece
                hessian[np.ix_(right, left)] += piece.T * (i != j)
        return hessian
