"""Find the best correction, and the valley of those that fit nearly as well."""

from dataclasses import replace

import numpy as np

from choicemodels.arrays import Array
from choicemodels.errors import SpecificationError
from choicemodels.kernels.correction import CorrectionKernel
from choicemodels.kernels.likelihood import Likelihood
from choicemodels.optimize.optimum import Optimum
from choicemodels.optimize.search import Settings, maximize
from choicemodels.optimize.space import Space, numerical_constraint

DEPTH = 4.0  # In log-likelihood; enough for bands of up to 99.5%.
_RUNGS = 12


def curve_space(kernel: CorrectionKernel, likelihood: Likelihood) -> Space:
    """Return the space to search, holding at no distortion what the probabilities leave flat."""
    parameters, identity = kernel.parameters, kernel.identities()[0]
    margin = numerical_constraint(lambda p: kernel.family.margin(**kernel.outer_values(p)))
    centre, flat = np.array([parameter.start for parameter in parameters]), list[int]()
    if not kernel.rescale:  # Otherwise the penalty settles it.
        scores = likelihood.evaluate(0.9 * centre, 1, by_unit=True).scores
        gram = scores @ scores.T
        for at in range(1, len(identity)):
            kept = [each for each in range(at + 1) if each not in flat]
            if np.linalg.matrix_rank(gram[np.ix_(kept, kept)], 1e-10 * gram.max()) < len(kept):
                flat.append(at)
    held = {at: float(centre[at]) for at in flat}
    return Space(parameters, held, np.eye(len(parameters)), [margin] * kernel.family.has_margin)


def _starts(kernel: CorrectionKernel) -> list[Array]:
    """Return no distortion, and a bend either way that the inner slope undoes."""
    centre = np.array([parameter.start for parameter in kernel.parameters])
    starts, outer = [centre], 2 * kernel.rescale
    for sign in (1, -1):
        start = centre.copy()
        start[outer] *= np.exp(1.5 * sign * kernel.parameters[outer].spread)
        if kernel.rescale:
            half = kernel.family.derivative(0.5, **kernel.outer_values(start))
            start[0] = 1 / np.clip(half, 0.2, 5)
        starts.append(start)
    return starts


def maxima(
    kernel: CorrectionKernel, likelihood: Likelihood, space: Space, settings: Settings
) -> list[Optimum]:
    """Return the maxima, best first. A curve can mimic an S by bending at either end."""
    coarse, settings = likelihood.coarse(), replace(settings, screen=False)
    found: list[Optimum] = []
    for start in _starts(kernel):
        end = maximize(coarse or likelihood, space, [start], settings)
        if all(abs(end.value - other.value) > 1e-4 for other in found):
            found.append(end)
    if coarse is not None:
        starts = [end.params if end.converged else end.path[0][0] for end in found]
        found = [maximize(likelihood, space, [start], settings) for start in starts]
    return sorted(found, key=lambda end: -end.value)


def valley(
    kernel: CorrectionKernel,
    likelihood: Likelihood,
    space: Space,
    settings: Settings,
    ends: list[Optimum],
) -> list[Optimum]:
    """Return the best curves at a ladder of values of the bend, down to `DEPTH` below the top.

    The inner slope and the outer bend nearly cancel, along a valley that is far from straight.
    """
    at, found = 2 * kernel.rescale, []
    bend, rough = kernel.parameters[at], replace(settings, screen=False, options={"tol": 0.01})
    for end in ends:
        error = np.sqrt(end.inverse_information[at, at]) / abs(end.params[at])
        step = np.clip(0.7 * error, 0.0, 0.35) or 0.2
        for sign in (1, -1) if end.value > ends[0].value - DEPTH else ():
            last = end
            for _ in range(_RUNGS):
                value = last.params[at] * np.exp(sign * step)
                if last.value < ends[0].value - DEPTH or not bend.lower < value < bend.upper:
                    break
                start, held = space.working(last.params), space.holding({at: value})
                start[at] += sign * step
                try:
                    last = maximize(likelihood, held, [space.natural(start)], rough)
                except SpecificationError:  # No increasing curve has this bend.
                    break
                found.append(last)
    return found
