"""A mixed logit's probabilities, as the mean of logits over draws."""

from typing import Any

import numpy as np

from choicemodels.arrays import Array, softmax
from choicemodels.data.blocks import Block
from choicemodels.data.sample import Sample
from choicemodels.kernels.base import Kernel
from choicemodels.kernels.mixing import Mixing


class MixedKernel(Kernel):
    """Every case shares `draws` (1 × dimensions × draws), so a prediction is its own alone.

    With `owners`, case c instead uses row `owners[c]` of `draws`, or of the draws' `weights` if
    those are given.
    """

    def __init__(
        self,
        mixing: Mixing,
        draws: Array,
        owners: Array | None = None,
        weights: Array | None = None,
    ) -> None:
        self.mixing, self.draws, self.owners, self.weights = mixing, draws, owners, weights

    def slot_cost(self, sample: Sample) -> int:
        return self.draws.shape[2] // 2 + super().slot_cost(sample)

    def prepare(self, block: Block, sample: Sample) -> dict[str, Any]:
        offset = np.where(block.filled, 0.0 if block.offset is None else block.offset, -np.inf)
        x = self.mixing.design(block, sample)
        return {"x": np.ascontiguousarray(x.T), "offset": offset.T[:, :, None]}

    def _logits(self, params: Array, block: Block, order: int = 0) -> tuple[Any, ...]:
        """Return shares (cases × slots × draws), logsums, coefficients and their slopes."""
        draws = self.draws
        if self.owners is not None and self.weights is None:
            draws = draws[self.owners[block.cases]]
        factors = self.mixing.factors(draws, self.mixing.traits(block))
        coefficients, curved = self.mixing.coefficients(params, factors, order)
        values = block.extras["x"] @ coefficients
        values += block.extras["offset"]
        slopes = self.mixing.slopes(factors, curved) if order else None
        return *softmax(values, axis=1), coefficients, slopes

    def probabilities(self, params: Array, block: Block) -> Array:
        shares = self._logits(params, block)[0]
        if self.weights is None or self.owners is None:
            return shares.mean(axis=2).T
        return (shares @ self.weights[self.owners[block.cases], :, None])[:, :, 0].T

    def jacobian(self, params: Array, block: Block, steps: Array) -> tuple[Array, Array]:
        shares, _, _, slopes = self._logits(params, block, 1)
        x, multipliers = block.extras["x"][:, :, slopes.column], slopes.multipliers[:, slopes.which]
        means = x.transpose(0, 2, 1) @ shares
        means *= multipliers
        by_term = x * (shares @ multipliers.transpose(0, 2, 1)) - shares @ means.transpose(0, 2, 1)
        fold = (slopes.parameter[:, None] == np.arange(len(params))) / shares.shape[2]
        return shares.mean(axis=2).T, (by_term @ fold).T

    def logsum(self, params: Array, block: Block) -> Array:
        return self._logits(params, block)[1].mean(axis=1)

    def surplus(self, params: Array, block: Block, cost: Any) -> Array:
        _, logsums, coefficients, _ = self._logits(params, block)
        return (logsums / -coefficients[:, cost]).mean(axis=1)
