"""The dogit: a chooser is captive to one alternative, or chooses freely by logit."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import sparse, special

from choicemodels.arrays import Array, softmax, weighted_gram
from choicemodels.data.blocks import Block
from choicemodels.data.sample import Sample
from choicemodels.kernels.base import Derivatives, Kernel
from choicemodels.kernels.logit import LogitKernel


class CaptivityKernel(Kernel):
    """P(i) = (c_i + logit P(i)) / (1 + Σ c_j), with c_j = exp(z_j τ), or 0 where j is `exempt`."""

    by_alternative = True
    free = LogitKernel()

    def __init__(self, alternatives: int, exempt: Sequence[int]) -> None:
        self.exempt = list(exempt)
        self.membership = sparse.vstack(
            [sparse.eye(alternatives), np.ones((1, alternatives))]
        ).tocsr()

    def prepare(self, block: Block, sample: Sample) -> dict[str, Any]:
        block.designs["captive"][:, self.exempt] = 0
        return {}

    def _log_odds(self, params: Array, block: Block) -> Array:
        """Return ln c for each alternative, then 0 for free choice."""
        odds = block.index(params[len(block.designs["utility"]) :], "captive")
        odds[self.exempt] = -np.inf
        return np.vstack([np.where(block.filled, odds, -np.inf), np.zeros(len(block.cases))])

    def probabilities(self, params: Array, block: Block) -> Array:
        prior = softmax(self._log_odds(params, block))[0]
        return prior[:-1] + prior[-1] * self.free.probabilities(params, block)

    def set_shares(self, params: Array, block: Block, given_choice: bool) -> Array:
        """Return the chance of each single alternative, then of the full set."""
        odds = self._log_odds(params, block)
        if given_choice:
            odds[:-1][np.arange(len(odds) - 1)[:, None] != block.chosen] = -np.inf
            odds[-1] = -self.free.logsum(params, block)
        return softmax(odds)[0]

    def evaluate(self, params: Array, block: Block, weights: Array, order: int) -> Derivatives:
        odds = self._log_odds(params, block)
        captive, freely = block.at_chosen(odds), -self.free.logsum(params, block)
        prior, total = softmax(odds)
        loglike = np.logaddexp(captive, freely) - total
        if not order:
            return Derivatives(loglike)
        held, loose = special.expit(captive - freely), special.expit(freely - captive)
        logit = self.free.evaluate(params, block, weights * loose, order)
        assert logit.scores is not None
        z, k = block.designs["captive"], len(logit.scores)
        own, mean = block.at_chosen(z), np.einsum("kjn,jn->kn", z, prior[:-1])
        scores = np.vstack([loose * logit.scores, held * own - mean])
        if order < 2:
            return Derivatives(loglike, scores)
        hessian = weighted_gram(np.vstack([-logit.scores, own]), weights * held * loose)
        hessian[:k, :k] += logit.hessian
        hessian[k:, k:] += weighted_gram(mean, weights) - weighted_gram(z, prior[:-1] * weights)
        return Derivatives(loglike, scores, hessian)
