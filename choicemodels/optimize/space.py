"""The optimiser's coordinates: free parameters, transformed and scaled."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from choicemodels.arrays import Array, differences
from choicemodels.parameters import Parameter

# Natural parameters in; slacks (negative when violated) and their Jacobian out.
Constraint = Callable[[Array], tuple[Array, Array]]


def numerical_constraint(slacks: Callable[[Array], Array]) -> Constraint:
    """Return the constraint `slacks` >= 0, for parameters whose natural size is about 1."""

    def rule(params: Array) -> tuple[Array, Array]:
        steps = 1e-6 * np.where(params == 0, 1.0, np.abs(params))
        return slacks(params), differences(slacks, params, steps).T

    return rule


@dataclass(frozen=True)
class Corners:
    """The planes `normals` @ params = 0, across which the objective's slope jumps.

    Newton steps would zigzag over one for ever. As a constraint that faces the point from
    whichever side it is on, it stops them, and a maximum can rest on it.
    """

    normals: Array

    def __call__(self, params: Array) -> tuple[Array, Array]:
        heights = self.normals @ params
        return np.abs(heights), np.where(heights > 0, 1.0, -1.0)[:, None] * self.normals


class Space:
    """Maps a working point, which holds the free parameters, to natural parameters and back.

    `metric` says how far a step in the working coordinates moves the model's indices, so
    `whiten` has columns that each move them by about 1. Step lengths and tolerances are all
    measured that way, which makes a fit indifferent to the units of the data.
    """

    def __init__(
        self,
        parameters: Sequence[Parameter],
        fixed: dict[int, float],
        metric: Array,
        constraints: Sequence[Constraint] = (),
    ) -> None:
        self.parameters = list(parameters)
        self.names = [parameter.name for parameter in parameters]
        self.fixed, self.metric, self.constraints = fixed, metric, list(constraints)
        self.free = np.array([i for i in range(len(parameters)) if i not in fixed], dtype=np.intp)
        self._template = np.array([fixed.get(i, 0.0) for i in range(len(parameters))], float)
        free = [parameters[i] for i in self.free]
        names = [parameter.name for parameter in free]
        self._log = np.flatnonzero([p.scale == "log" for p in free])
        self._products = [
            (at, names.index(p.times_log))
            for at, p in enumerate(free)
            if p.times_log in names and np.isinf([p.lower, p.upper]).all()
        ]
        self._lowest = np.array([p.lower for p in free], dtype=float)
        self._highest = np.array([p.upper for p in free], dtype=float)
        with np.errstate(divide="ignore"):
            self.lower = self._transform(self._lowest.copy())
            self.upper = self._transform(self._highest.copy())
        self._floors = np.flatnonzero(np.isfinite(self.lower))
        self._ceilings = np.flatnonzero(np.isfinite(self.upper))
        identity = np.eye(len(free))
        self._box_normals = np.vstack([identity[self._floors], -identity[self._ceilings]])

        gram = metric[np.ix_(self.free, self.free)]
        sizes = np.sqrt(np.where(np.diag(gram) > 0, np.diag(gram), 1.0))
        values, vectors = np.linalg.eigh(gram / np.outer(sizes, sizes))
        roots = np.sqrt(np.maximum(values, 1e-14))
        self.whiten = vectors / roots / sizes[:, None]
        self.unwhiten = (vectors * roots * sizes[:, None]).T
        self.unit = 1 / sizes

    def holding(self, values: dict[int, float]) -> Space:
        """Return this space with more parameters fixed."""
        return Space(self.parameters, self.fixed | values, self.metric, self.constraints)

    def _transform(self, values: Array) -> Array:
        values[self._log] = np.log(np.maximum(values[self._log], 0.0))
        return values

    def working(self, params: Array, nudge: float = 1e-3) -> Array:
        """Return the working point for natural `params`.

        A logarithm of exactly zero would wipe out the parameter that it multiplies, so it is
        replaced by `nudge`.
        """
        point = self._transform(np.array(params, dtype=float)[self.free])
        for at, other in self._products:
            point[other] = point[other] or nudge
            point[at] *= point[other]
        return point

    def natural(self, point: Array) -> Array:
        """Return all the parameters, on their natural scale; further axes hold more points."""
        values = point.copy()
        values[self._log] = np.exp(point[self._log])
        for at, other in self._products:
            values[at] = point[at] / point[other]
        params = np.multiply.outer(self._template, np.ones(point.shape[1:]))
        params[self.free] = values
        return params

    def snapped(self, point: Array) -> Array:
        """Return `natural`, with a parameter at a bound or a corner set to exactly that."""
        params = self.natural(point)
        if self.constraints:
            linear = np.delete(np.arange(len(point)), self._log)
            params[self.free[linear[np.abs(point / self.unit)[linear] < 1e-9]]] = 0.0
        for bound in (self._lowest, self._highest):
            reach = 1e-11 * np.abs(bound) + 1e-14 * self.unit * (
                np.isfinite(self.lower) & (bound == 0)
            )
            close = np.isfinite(bound) & (np.abs(params[self.free] - bound) <= reach)
            params[self.free[close]] = bound[close]
        return params

    @property
    def is_simple(self) -> bool:
        """Whether each parameter has its own coordinate, and only bounds restrict them."""
        return not self._products and all(isinstance(c, Corners) for c in self.constraints)

    def slopes(self, point: Array) -> Array:
        """Return the derivative of each free parameter's own transformation."""
        slopes = np.ones(point.shape)
        slopes[self._log] = np.exp(point[self._log])
        return slopes

    def jacobian(self, point: Array) -> Array:
        """Return the derivative of `natural`: all parameters × free ones."""
        slopes = self.slopes(point)
        jacobian = np.zeros((len(self._template), len(point)))
        jacobian[self.free, np.arange(len(point))] = slopes
        for at, other in self._products:
            jacobian[self.free[at], [at, other]] = np.array([1, -point[at] / point[other]])
            jacobian[self.free[at]] /= point[other]
        return jacobian

    def pull_back(self, point: Array, gradient: Array, hessian: Array) -> tuple[Array, Array]:
        """Carry natural derivatives into the working coordinates."""
        jacobian = self.jacobian(point)
        slope, curvature = gradient @ jacobian, jacobian.T @ hessian @ jacobian
        own = gradient[self.free]
        curvature[self._log, self._log] += own[self._log] * np.exp(point[self._log])
        for at, other in self._products:
            cross = -own[at] / point[other] ** 2
            curvature[[at, other], [other, at]] += cross
            curvature[other, other] -= 2 * cross * point[at] / point[other]
        return slope, curvature

    def steps(self, params: Array) -> Array:
        """Return a natural step for each parameter that suits central differences."""
        point = self.working(params)
        steps = np.zeros(len(params))
        slopes = self.jacobian(point)[self.free, np.arange(len(point))]
        steps[self.free] = 1e-5 * np.abs(slopes) * self.unit
        return steps

    def slacks(self, point: Array) -> tuple[Array, Array]:
        """Return the room left in every bound and constraint, and its gradient."""
        room = [(point - self.lower)[self._floors], (self.upper - point)[self._ceilings]]
        if not self.constraints:
            return np.concatenate(room), self._box_normals
        params, jacobian = self.natural(point), self.jacobian(point)
        slacks, normals = zip(*(rule(params) for rule in self.constraints), strict=True)
        pulled = [normal @ jacobian for normal in normals]
        return np.concatenate([*room, *slacks]), np.vstack([self._box_normals, *pulled])

    def restore(self, point: Array) -> Array | None:
        """Return a feasible point near `point`, or None if none is found."""
        for _ in range(50):
            point = np.minimum(np.maximum(point, self.lower), self.upper)
            if not self.constraints:
                return point
            slacks, normals = self.slacks(point)
            worst = slacks.argmin()
            if slacks[worst] >= -1e-12:
                return point
            normal = normals[worst] @ self.whiten
            if not normal.any() or not np.isfinite(slacks[worst]):
                break
            point = point - self.whiten @ normal * (slacks[worst] / (normal @ normal))
        return None
