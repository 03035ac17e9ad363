"""Two outcomes, through a link from one index to a probability."""

from typing import Any

import numpy as np
from scipy import special

from choicemodels.arrays import Array, cross_products
from choicemodels.curves import Distortion, log_complement
from choicemodels.data.blocks import Block
from choicemodels.jets import log_logistic, logistic, variable
from choicemodels.kernels.base import Derivatives, Kernel, contract, spread_gradient


class LinkKernel(Kernel):
    """A binary model whose coefficients are followed by the shape parameters of its link.

    Subclasses write `probability` and `criterion` in plain NumPy; jets differentiate them.
    """

    def probability(self, index: Any, *shape: Any) -> Any:
        """Return P(y = 1)."""
        raise NotImplementedError

    def criterion(self, outcome: Array, index: Any, *shape: Any) -> Any:
        """Return each case's term of the objective: its log-likelihood, as a rule."""
        raise NotImplementedError

    def _variables(self, params: Array, block: Block, order: int) -> tuple[list[Any], list[Any]]:
        x = block.designs["utility"][:, 0]
        values = [block.index(params[: len(x)])[0], *params[len(x) :]]
        designs = [x] + [None] * (len(values) - 1)
        return [variable(value, key, order) for key, value in enumerate(values)], designs

    def probabilities(self, params: Array, block: Block) -> Array:
        return self.probability(*self._variables(params, block, 0)[0])[None]

    def evaluate(self, params: Array, block: Block, weights: Array, order: int) -> Derivatives:
        assert block.chosen is not None
        variables, designs = self._variables(params, block, order)
        return contract(self.criterion(block.chosen, *variables), designs, weights, order)

    def jacobian(self, params: Array, block: Block, steps: Array) -> tuple[Array, Array]:
        variables, designs = self._variables(params, block, 1)
        probability = self.probability(*variables)
        return probability.value[None], spread_gradient(probability, designs)[:, None]

    def slot_totals(self, params: Array, block: Block, steps: Array, weights: Array) -> Array:
        variables, (x, *shape) = self._variables(params, block, 1)
        probability = self.probability(*variables)
        by_shape = [(probability.grad[key] * weights).sum() for key in range(1, 1 + len(shape))]
        by_coefficient = cross_products(x, probability.grad[0] * weights)[:, 0]
        return np.concatenate([weights @ probability.value, by_coefficient, by_shape])[:, None]


class BinaryLogitKernel(LinkKernel):
    def probability(self, index: Any, *shape: Any) -> Any:
        return logistic(index)

    def criterion(self, outcome: Array, index: Any, *shape: Any) -> Any:
        return log_logistic(index * (2 * outcome - 1))

    def logsum(self, params: Array, block: Block) -> Array:
        return -log_logistic(-block.index(params)[0])


class ProbitKernel(LinkKernel):
    def probability(self, index: Any, *shape: Any) -> Any:
        return special.ndtr(index)

    def criterion(self, outcome: Array, index: Any, *shape: Any) -> Any:
        return special.log_ndtr(index * (2 * outcome - 1))


class DistortedKernel(LinkKernel):
    """P(y = 1) = w(Λ(index)), with the curve's parameters in `held` kept at their values."""

    def __init__(self, curve: Distortion, held: dict[str, float]) -> None:
        self.curve = curve
        self.held = held
        self.free = [name for name in curve.names if name not in held]

    def _log_probability(self, index: Any, shape: tuple[Any, ...]) -> Any:
        values = dict(zip(self.free, shape, strict=True)) | self.held
        return self.curve.log_weight(log_logistic(index), lambda: log_logistic(-index), **values)

    def probability(self, index: Any, *shape: Any) -> Any:
        return np.exp(self._log_probability(index, shape))

    def criterion(self, outcome: Array, index: Any, *shape: Any) -> Any:
        log_weight = self._log_probability(index, shape)
        return np.where(outcome > 0, log_weight, log_complement(log_weight))
