"""The conditional logit."""

import numpy as np

from choicemodels.arrays import Array, softmax, weighted_gram
from choicemodels.data.blocks import Block
from choicemodels.kernels.base import Derivatives, Kernel


class LogitKernel(Kernel):
    """P(i) = exp(V_i) / Σ exp(V_j)."""

    def probabilities(self, params: Array, block: Block) -> Array:
        return softmax(block.utilities(params))[0]

    def logsum(self, params: Array, block: Block) -> Array:
        return softmax(block.utilities(params))[1]

    def evaluate(self, params: Array, block: Block, weights: Array, order: int) -> Derivatives:
        # The design is measured from the chosen alternative, whose utility is therefore zero.
        shares, logsum = softmax(block.utilities(params))
        if not order:
            return Derivatives(-logsum)
        x = block.designs["utility"]
        mean = np.einsum("kjn,jn->kn", x, shares)
        if order == 1:
            return Derivatives(-logsum, -mean)
        shares *= weights
        return Derivatives(-logsum, -mean, weighted_gram(mean, weights) - weighted_gram(x, shares))

    def jacobian(self, params: Array, block: Block, steps: Array) -> tuple[Array, Array]:
        shares, x = self.probabilities(params, block), block.designs["utility"]
        slopes = x - np.einsum("kjn,jn->kn", x, shares)[:, None]
        slopes *= shares
        return shares, slopes

    def slot_totals(self, params: Array, block: Block, steps: Array, weights: Array) -> Array:
        shares, x = self.probabilities(params, block), block.designs["utility"]
        weighted = shares * weights
        own = (x.transpose(1, 0, 2) @ weighted[:, :, None])[:, :, 0].T
        return np.vstack(
            [weighted.sum(axis=1), own - np.einsum("kjn,jn->kn", x, shares) @ weighted.T]
        )
