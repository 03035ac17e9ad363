"""A curve applied to given probabilities h: c(h) if binary, and otherwise c(h) / Σ c(h)."""

from dataclasses import replace
from typing import Any

import numpy as np

from choicemodels import curves
from choicemodels.arrays import Array
from choicemodels.curves import Distortion, log_complement
from choicemodels.data.blocks import Block
from choicemodels.data.sample import Sample
from choicemodels.jets import log_logistic, log_softmax, variable
from choicemodels.kernels.base import Derivatives, Kernel, contract


def with_probabilities(sample: Sample, probabilities: Array) -> Sample:
    """Return the sample that this kernel reads."""
    designs = {"utility": (), "probability": (probabilities,)}
    return replace(sample, designs=designs, variables={}, offset=None, outcomes=None, chances=None)


class CorrectionKernel(Kernel):
    """Parameters are those of an inner `llo`, if `rescale`, then those of `family`."""

    def __init__(self, family: Distortion, rescale: bool, is_binary: bool) -> None:
        self.family, self.is_binary = family, is_binary
        self.rescale = rescale and family is not curves.llo
        inner = [
            replace(p, name=f"rescale:{p.name}") if {*family.names} & {*curves.llo.names} else p
            for p in curves.llo.parameters
        ]
        # The penalty that comes with rescaling already keeps kappa from running to zero.
        outer = [
            replace(p, lower=1e-9) if self.rescale and p.name == "kappa" else p
            for p in family.parameters
        ]
        self.parameters = [*inner * self.rescale, *outer]

    def slot_cost(self, sample: Sample) -> int:
        return 5

    def prepare(self, block: Block, sample: Sample) -> dict[str, Any]:
        h = block.designs["probability"][0]
        inside = (h > 0) & (h < 1)
        # A case with a certain outcome is left as it is, and so is a probability of zero.
        movable = inside.any(axis=0) & ~(h >= 1).any(axis=0)
        return {"h": np.where(inside, h, 0.5), "live": inside | ~movable, "movable": movable}

    def outer_values(self, params: Any) -> dict[str, Any]:
        return dict(zip(self.family.names, params[2 * self.rescale :], strict=True))

    def log_curve(self, params: Any, h: Any) -> Any:
        """Return ln c(h), for h strictly inside (0, 1). Arguments may be jets."""
        log_p, log_q = np.log(h), np.log1p(-h)
        if not self.rescale:
            return self.family.log_weight(log_p, lambda: log_q, **self.outer_values(params))
        odds = params[0] * (log_p - log_q) + np.log(params[1])
        return self.family.log_weight(
            log_logistic(odds), lambda: log_logistic(-odds), **self.outer_values(params)
        )

    def identities(self) -> list[Array]:
        """Return settings at which c(h) = h, whose scores span every departure from it."""
        inner = [1.0, 1.0] * self.rescale
        return [np.array([*inner, *setting.values()]) for setting in self.family.identities()]

    def probabilities(self, params: Array, block: Block) -> Array:
        logs, live = self.log_curve(params, block.extras["h"]), block.extras["live"]
        corrected = np.exp(logs if self.is_binary else log_softmax(logs, live)) * live
        return np.where(block.extras["movable"], corrected, block.designs["probability"][0])

    def _loglike(self, logs: Any, block: Block) -> Any:
        if self.is_binary:
            terms = np.where(block.chosen == 1, logs[0], log_complement(logs[0]))
        else:
            terms = log_softmax(logs, block.extras["live"])[0]
        return terms * block.extras["movable"]

    def evaluate(self, params: Array, block: Block, weights: Array, order: int) -> Derivatives:
        jets = [variable(value, key, order) for key, value in enumerate(params)]
        loglike = self._loglike(self.log_curve(jets, block.extras["h"]), block)
        return contract(loglike, [None] * len(params), weights, order)

    def score_slopes(self, params: Array, block: Block) -> Array:
        """Return how each case's score moves with each h: parameters × slots × cases."""
        keys, own = range(len(params)), len(params)
        jets = [variable(value, key, 2) for key, value in enumerate(params)]
        logs = self.log_curve(jets, variable(block.extras["h"], own, 2))
        if self.is_binary:
            mixed = self._loglike(logs, block).hess
            return np.array([mixed[key, own] for key in keys])[:, None]
        shares = self.probabilities(params, block)
        residual = (np.arange(len(shares)) == 0)[:, None] - shares
        slopes = [
            residual * logs.hess[key, own]
            - shares * logs.grad[own] * (logs.grad[key] - (shares * logs.grad[key]).sum(axis=0))
            for key in keys
        ]
        return np.array(slopes) * (block.extras["live"] & block.extras["movable"])

    def departures(self, block: Block) -> Array:
        """Return d ln P / d parameter at each identity: directions × slots × cases."""
        h, slopes = block.extras["h"], []
        for setting in self.identities():
            logs = self.log_curve([variable(value, key, 1) for key, value in enumerate(setting)], h)
            slopes += [np.broadcast_to(logs.grad[key], h.shape) for key in range(len(setting))]
        result, live = np.array(slopes), block.extras["live"]
        if not self.is_binary:
            result -= (result * (h * live)).sum(axis=1, keepdims=True)
        return result * (live & block.extras["movable"])
