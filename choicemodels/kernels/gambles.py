"""Choices between gambles, and certainty equivalents of them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from choicemodels.arrays import Array
from choicemodels.data.blocks import Block
from choicemodels.data.sample import Sample
from choicemodels.errors import DataError
from choicemodels.jets import Jet, variable
from choicemodels.kernels.base import Derivatives, Kernel, contract, spread_gradient
from choicemodels.parameters import Parameter
from choicemodels.risk.theory import Theory, Values

WEALTH = "case wealth"


@dataclass(frozen=True)
class Trait:
    """One of a theory's parameters: the entries `span` of the vector, times any `design`."""

    parameter: Parameter
    span: slice
    design: str | None = None
    log_link: bool = False
    has_level: bool = True  # Whether the first entry is the value itself, or an intercept.

    @property
    def name(self) -> str:
        return self.parameter.name

    def index(self, params: Array, columns: Array | None) -> Any:
        """Return the trait before its link. `params` may have a column for each case."""
        if columns is None:
            return params[self.span.start]
        return np.einsum("k...,k...->...", params[self.span], columns)

    def linked(self, index: Any) -> Any:
        return np.exp(index) if self.log_link else index

    def require_valid(self, value: Any) -> None:
        lowest, highest = self.parameter.domain or (self.parameter.lower, self.parameter.upper)
        outside = np.extract((value < lowest - 1e-9) | (value > highest + 1e-9), value)
        if outside.size:
            raise DataError(
                f"These covariates put {self.name} at {outside[0]:.4g}, outside its range of "
                f"{lowest:.4g} to {highest:.4g}. Keep them within the range of the estimation "
                f"data, or fit with links={{{self.name!r}: 'log'}}."
            )


class GambleKernel(Kernel):
    """Parameters are ordered: linear terms, then each of `traits`."""

    merges_repeats = True

    def __init__(self, theory: Theory, traits: Sequence[Trait], constants: Values) -> None:
        self.theory, self.traits, self.constants = theory, list(traits), constants

    def slot_cost(self, sample: Sample) -> int:
        assert sample.outcomes is not None
        # A pass of jets is hundreds of small calls, so large blocks pay more than a warm cache.
        return len(sample.outcomes) + sum(map(len, sample.designs.values()))

    def prepare(self, block: Block, sample: Sample) -> dict[str, Any]:
        assert sample.outcomes is not None and sample.chances is not None
        outcomes, chances = (a.take(block.rows, axis=1) for a in (sample.outcomes, sample.chances))
        return {"gambles": self.theory.arrange(outcomes, chances, block.available)}

    def _variables(
        self, params: Array, block: Block, order: int
    ) -> tuple[Values, Any, list[Array | None]]:
        """Return the traits, the linear terms' index, and the design behind each variable.

        The linear terms get one variable for each slot after the first; `_fold` merges them.
        """
        x, values = block.designs["utility"], dict(self.constants)
        if WEALTH in block.designs:
            values["wealth"] = block.designs[WEALTH][0, 0]
        designs: list[Array | None] = []
        shift: Any = block.index(params[: len(x)]) if len(x) else block.offset
        if len(x) and order:
            # Only differences from the first slot matter to a choice, so it needs no variable.
            slots = np.eye(len(block.rows))[:, :, None]
            designs = [x[:, slot] - x[:, 0] for slot in range(1, len(slots))] or [x[:, 0]]
            shift = Jet(shift, dict(enumerate(slots[-len(designs) :])), {} if order > 1 else None)
        for trait in self.traits:
            columns = None if trait.design is None else block.designs[trait.design][:, 0]
            index = variable(trait.index(params, columns), len(designs), order)
            values[trait.name] = trait.linked(index)
            designs.append(columns)
        return values, shift, designs

    def _fold(self, expanded: Array, params: Array) -> Array:
        """Add up, along axis 0, the copies of the linear terms."""
        k = self.traits[0].span.start
        copies = len(expanded) - (len(params) - k)
        if copies == k:
            return expanded
        linear = expanded[:copies].reshape(-1, k, *expanded.shape[1:]).sum(axis=0)
        return np.concatenate([linear, expanded[copies:]])

    def _expected(self, block: Block, values: Values, shift: Any) -> Any:
        logs = self.theory.log_probabilities(block.extras["gambles"], values, shift)
        return np.exp(logs) if block.available is None else np.exp(logs) * block.available

    def _loglike(self, block: Block, values: Values, shift: Any) -> Any:
        return self.theory.log_probabilities(block.extras["gambles"], values, shift, True)

    def probabilities(self, params: Array, block: Block) -> Array:
        values, shift, _ = self._variables(params, block, 0)
        for trait in self.traits:
            if trait.design is not None:
                trait.require_valid(values[trait.name])
        return self._expected(block, values, shift)

    def evaluate(self, params: Array, block: Block, weights: Array, order: int) -> Derivatives:
        values, shift, designs = self._variables(params, block, order)
        loglike, scores, hessian = contract(
            self._loglike(block, values, shift), designs, weights, order
        )
        return Derivatives(
            loglike,
            None if scores is None else self._fold(scores, params),
            None if hessian is None else self._fold(self._fold(hessian, params).T, params),
        )

    def jacobian(self, params: Array, block: Block, steps: Array) -> tuple[Array, Array]:
        values, shift, designs = self._variables(params, block, 1)
        slopes = spread_gradient(self._expected(block, values, shift), designs)
        return self.probabilities(params, block), self._fold(slopes, params)


class EquivalentKernel(GambleKernel):
    """A stated certainty equivalent is the theory's, plus linear terms and a normal error."""

    def _expected(self, block: Block, values: Values, shift: Any) -> Any:
        amount = self.theory.certainty_equivalent(block.extras["gambles"], values)
        return amount if shift is None else amount + shift

    def _loglike(self, block: Block, values: Values, shift: Any) -> Any:
        error, variance = self._expected(block, values, shift)[0] - block.chosen, values["sigma2"]
        return -0.5 * (error * error / variance + np.log(2 * np.pi * variance))

    def with_noise(self, params: Array, block: Block, noise: Array) -> Array:
        """Return responses, given standard normal errors."""
        spread = np.sqrt(self._variables(params, block, 0)[0]["sigma2"])
        return self.probabilities(params, block) + spread * noise
