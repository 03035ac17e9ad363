"""Starts for the fits of many small groups, found together."""

from typing import Any

import numpy as np
from scipy import sparse

from choicemodels.arrays import Array
from choicemodels.models import fitting
from choicemodels.optimize.swarm import screen_together
from choicemodels.parallel import numerics
lazy from choicemodels.models.base import ChoiceModel

# A likelihood of this few choices between gambles is rough enough to need several starts.
FEW_CHOICES, STARTS_FOR_FEW = 2_000, 5


@numerics()
def screened_starts(model: ChoiceModel, request: fitting.Request, codes: Array) -> list[Any]:
    """Return each group's starts, brought near its maxima together; None where that cannot be."""
    kernel, sample, size = model._kernel_by_case(), model.observed, int(codes.max()) + 1
    owner = codes[sample.origin]
    counts = np.bincount(owner, sample.counts, size)
    is_plain = request.start_params is None and request.settings.maxiter is None
    if kernel is None or not (
        is_plain
        and model.space.is_simple
        and len(model.space.free)
        and size > 8
        and counts.min() > 0
        and counts.max() <= FEW_CHOICES
    ):
        return [None] * size
    work = [
        (
            block,
            owner[block.cases],
            sparse.csc_array(
                (sample.mass[block.cases], owner[block.cases], np.arange(len(block.cases) + 1)),
                (size, len(block.cases)),
            ),
        )
        for block in kernel.layout(sample)
    ]
    left, right = np.triu_indices(model.nparams)

    def evaluate(params: Array) -> tuple[Array, Array, Array]:
        totals: Any = 0.0
        for block, groups, by_group in work:
            terms, scores, _ = kernel.evaluate(params[:, groups], block, np.empty(0), 1)
            assert scores is not None
            totals = totals + by_group @ np.vstack([terms, scores, scores[left] * scores[right]]).T
        outer = np.empty((size, len(params), len(params)))
        outer[:, left, right] = outer[:, right, left] = totals[:, 1 + len(params) :]
        return totals[:, 0], totals[:, 1 : 1 + len(params)], outer

    starts = model.starting_values(
        request.starts or STARTS_FOR_FEW, np.random.default_rng(request.seed)
    )
    return screen_together(evaluate, model.space, starts, size)
