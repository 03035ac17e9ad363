"""The search of a simulated likelihood, in which the sign of a spread must not be a trap."""

from dataclasses import replace
from math import inf
from typing import Any

import numpy as np

from choicemodels.arrays import Array
from choicemodels.kernels.likelihood import Likelihood
from choicemodels.optimize.optimum import Optimum
from choicemodels.optimize.search import Settings, maximize
from choicemodels.optimize.space import Space

_RETRIES = 4


def search(model: Any, likelihood: Likelihood, starts: list[Array], settings: Settings) -> Optimum:
    """Maximise; then, unless the search is capped or a warm refit, look past what may trap it."""
    if settings.maxiter is not None or not settings.screen:
        return maximize(likelihood, model.space, starts, settings)
    # Other starts keep their distance: with few draws, most would end at the same point.
    first = _with_free_signs(model, likelihood, starts[0], settings)
    starts = [first, *(first + (start - starts[0]) / 2 for start in starts[1:])]
    settings = replace(settings, screen=False)
    best = maximize(likelihood, model.space, starts, settings)
    for _ in range(_RETRIES):
        others = _past_bounds(model, best)
        rival = maximize(likelihood, model.space, others, settings) if others else best
        if not rival.converged or rival.value < best.value + 1e-6:
            break
        best = replace(rival, start_values=[*best.start_values[1:], rival.value])
    return best


def _mirrored(model: Any, params: Array, spreads: list[int]) -> Array:
    """Negate all that multiplies some spreads' draws, which leaves the distribution as it is."""
    factor = model.tastes.factor
    return np.where(np.isin(factor, factor[spreads]), -params, params)


def _with_free_signs(model: Any, likelihood: Likelihood, start: Array, settings: Settings) -> Array:
    """Climb with few draws, letting spreads pass through zero, and then make them positive."""
    spreads = [at for at in model.tastes.spreads if model.parameters[at].lower == 0]
    signed = [
        replace(p, lower=-inf) if at in spreads else p for at, p in enumerate(model.parameters)
    ]
    space = Space(signed, model.space.fixed, model.space.metric)
    rough = Settings(maxiter=40, options={"tol": 0.05}, callback=settings.callback)
    end = maximize(likelihood.coarse() or likelihood, space, [start], rough)
    if end.loose.size or not end.converged:
        return start
    return _mirrored(model, end.params, [at for at in spreads if end.params[at] < 0])


def _past_bounds(model: Any, optimum: Optimum) -> list[Array]:
    """Return a start on the far side of any spreads that ended at zero."""
    stuck = [at for at in model.tastes.spreads if model.exog_names[at] in optimum.at_bound]
    start = _mirrored(model, optimum.params, stuck)
    start[stuck] = 1 / np.sqrt(np.diag(model.space.metric))[stuck]
    return [start] if stuck else []
