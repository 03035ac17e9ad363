"""A kernel's predictions for the rows of a sample."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from choicemodels.arrays import Array, group_sums
from choicemodels.data.blocks import Block
from choicemodels.data.sample import Sample
from choicemodels.kernels.base import Kernel
from choicemodels.kernels.likelihood import Likelihood
from choicemodels.parallel import map_blocks


class Predictor:
    """Probabilities, their derivatives and logsums, in the sample's own order."""

    def __init__(self, kernel: Kernel, sample: Sample, with_choices: bool = False) -> None:
        self.kernel = kernel
        self.sample = sample
        # Without a Hessian to keep in cache, larger blocks leave less to Python.
        self.blocks = kernel.layout(sample if with_choices else replace(sample, response=None), 3)

    @classmethod
    def on(cls, likelihood: Likelihood) -> Predictor:
        """Return a predictor on the blocks that a likelihood of single cases has laid out."""
        predictor = cls.__new__(cls)
        predictor.kernel, predictor.sample = likelihood.kernel, likelihood.sample
        predictor.blocks = likelihood.blocks
        return predictor

    def by_row(self, function: Callable[[Block], Array]) -> Array:
        """Collect arrays ending in slots × cases into one ending in rows."""
        result = None
        for block, values in zip(self.blocks, map_blocks(function, self.blocks), strict=True):
            if result is None:
                result = np.empty((*values.shape[:-2], self.sample.n_rows))
            if block.available is None:
                result[..., block.rows] = values
            else:
                result[..., block.rows[block.available]] = values[..., block.available]
        assert result is not None
        return result

    def by_case(self, function: Callable[[Block], Array]) -> Array:
        """Collect arrays ending in cases into one ending in all the sample's cases."""
        parts = np.concatenate(list(map_blocks(function, self.blocks)), axis=-1)
        return parts[..., np.argsort(np.concatenate([block.cases for block in self.blocks]))]

    def probabilities(self, params: Array) -> Array:
        return self.by_row(lambda block: self.kernel.probabilities(params, block))

    def logsums(self, params: Array, cost: Any = None) -> Array:
        """Return each case's logsum; in money, if `cost` locates the cost coefficient."""
        if cost is None:
            return self.by_case(lambda block: self.kernel.logsum(params, block))
        return self.by_case(lambda block: self.kernel.surplus(params, block, cost))

    def jacobian(self, params: Array, steps: Array) -> Array:
        """Return each row's probability, then its derivatives: (1 + parameters) × rows."""

        def stacked(block: Block) -> Array:
            values, slopes = self.kernel.jacobian(params, block, steps)
            return np.concatenate([values[None], slopes])

        return self.by_row(stacked)

    def move(self, sample: Sample) -> None:
        """Switch to the same rows with some columns replaced, patching the blocks in place."""
        if sample is self.sample:
            return
        changed = [
            (name, at, column)
            for name, columns in sample.designs.items()
            for at, column in enumerate(columns)
            if column is not self.sample.designs[name][at]
        ]
        for block in self.blocks:
            for name, at, column in changed:
                block.refill(block.designs[name][at], column)
            if sample.offset is not None:
                block.refill(block.offset, sample.offset)
            block.extras.update(self.kernel.prepare(block, sample))
        self.sample = sample

    @cached_property
    def _slot_owners(self) -> list[Array | None]:
        """For each block, the alternative in each slot; None if that differs between cases."""
        alts = (self.sample.alt[block.rows] for block in self.blocks)
        return [alt[:, 0] if (alt == alt[:, :1]).all() else None for alt in alts]

    def totals(self, params: Array, steps: Array, weights: Array, log: bool = False) -> Array:
        """Sum probabilities (or their logs) times row `weights`, by alternative.

        The result is (1 + parameters) × alternatives: the sums, then their derivatives.
        """
        count = len(self.sample.alternatives)

        def block_totals(work: tuple[Block, Array | None]) -> Array:
            block, owners = work
            weight = weights.take(block.rows, mode="clip")
            if not log and owners is not None:
                totals = np.zeros((1 + len(params), count))
                np.add.at(totals.T, owners, self.kernel.slot_totals(params, block, steps, weight).T)
                return totals
            values, slopes = self.kernel.jacobian(params, block, steps)
            if log:
                values = np.where(block.filled, values, 1.0)
                values, slopes = np.log(values), slopes / values
            sums = np.concatenate([values[None], slopes]) * weight
            alt = self.sample.alt[block.rows]
            return group_sums(sums.reshape(len(sums), -1), alt.ravel(), count)

        work = list(zip(self.blocks, self._slot_owners, strict=True))
        return sum(map_blocks(block_totals, work), np.zeros((1 + len(params), count)))
