"""Logit within overlapping sets, by listing them: GenL, nested and cross-nested logit.

With u = V + ln(allocation), set k has inclusive value I = ln Σ exp(μu) / μ and appeal
S = I + Σ zτ. Then P(i) = Σ_k Q_k q_ik, where Q = softmax(S) and q = softmax(μu) within the set.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from choicemodels.arrays import Array, softmax, weighted_gram
from choicemodels.data.blocks import Block
from choicemodels.data.sample import Sample
from choicemodels.kernels.base import Derivatives, Kernel

# A finite stand-in for -inf, so that an empty set needs no special case.
_ABSENT = -1e30


@dataclass(frozen=True)
class ChoiceSet:
    """One set: its members, the number of its scale (None for 1), and their allocations.

    Allocation m is `shares[m]` plus `slopes[m]` times the allocation parameters.
    """

    members: tuple[int, ...]
    scale: int | None = None
    shares: tuple[float, ...] | None = None
    slopes: Array | None = None


class _Shelf(NamedTuple):
    """The sets of one size, so that they are handled as one array: members × sets."""

    span: slice
    members: Array
    shares: Any  # Both are None without allocations.
    slopes: Any


class _State(NamedTuple):
    """Each set's scale, inclusive value and appeal; by shelf, u, q and the allocations."""

    mu: Array
    inclusive: Array
    appeal: Array
    utilities: list[Array]
    within: list[Array]
    allocations: list[Any]


class SetKernel(Kernel):
    """Parameters are ordered: utility, allocations, set formation, scales."""

    by_alternative = True

    def __init__(
        self, sets: Sequence[ChoiceSet], alternatives: int, scales: int, allocations: int = 0
    ) -> None:
        self.sets = sorted(sets, key=lambda each: len(each.members))
        self.alternatives, self.n_scales, self.n_allocations = alternatives, scales, allocations
        # The entry after the last scale is the constant 1.
        self.scale_of = np.array([scales if s.scale is None else s.scale for s in self.sets])
        self.by_scale = (self.scale_of == np.arange(scales)[:, None]).astype(float)
        sizes = np.array([len(each.members) for each in self.sets])
        self.shelves = []
        for size in np.unique(sizes):
            span = slice(*np.searchsorted(sizes, [size, size + 1]))
            group, shares, slopes = self.sets[span], None, None
            if any(each.shares for each in self.sets):
                shares = np.array([each.shares or (1.0,) * size for each in group]).T
                none = np.zeros((size, allocations))
                slopes = np.array([none if s.slopes is None else s.slopes for s in group]).T
            self.shelves.append(
                _Shelf(span, np.array([s.members for s in group]).T, shares, slopes)
            )

    @cached_property
    def membership(self) -> Any:
        """A sparse sets × alternatives matrix of who belongs where."""
        members = [member for each in self.sets for member in each.members]
        starts = np.cumsum([0] + [len(each.members) for each in self.sets])
        shape = (len(self.sets), self.alternatives)
        return sparse.csr_array((np.ones(len(members)), members, starts), shape)

    @cached_property
    def _to_alternatives(self) -> Any:
        members = np.concatenate([shelf.members.ravel() for shelf in self.shelves])
        return sparse.csr_array(
            (np.ones(len(members)), (members, np.arange(len(members)))),
            (self.alternatives, len(members)),
        )

    def slot_cost(self, sample: Sample) -> int:
        memberships = sum(shelf.members.size for shelf in self.shelves)
        return super().slot_cost(sample) * memberships // self.alternatives

    def prepare(self, block: Block, sample: Sample) -> dict[str, Any]:
        if block.chosen is None:
            return {}
        holds = [(shelf.members[:, :, None] == block.chosen).any(axis=0) for shelf in self.shelves]
        return {"holds_choice": np.concatenate(holds)}

    def _over_members(self, values: Array) -> Array:
        """Sum an array ending in alternatives × cases over each set's members."""
        return np.concatenate([values[..., s.members, :].sum(axis=-3) for s in self.shelves], -2)

    def _state(self, params: Array, block: Block) -> _State:
        k = len(block.designs["utility"])
        formation = k + self.n_allocations
        values = np.maximum(block.utilities(params), _ABSENT)
        mu = np.append(params[len(params) - self.n_scales :], 1.0)[self.scale_of, None]
        inclusive = np.empty((len(self.sets), len(block.cases)))
        state = _State(mu, inclusive, inclusive, [], [], [])
        for shelf in self.shelves:
            u, allocation = values[shelf.members], None
            if shelf.shares is not None:
                allocation = shelf.shares + np.tensordot(params[k:formation], shelf.slopes, 1)
                u += np.log(allocation)[:, :, None]
            if len(u) == 1:
                within, inclusive[shelf.span] = np.ones_like(u), u[0]
            else:
                within, total = softmax(u * mu[shelf.span])
                inclusive[shelf.span] = total / mu[shelf.span]
            state.utilities.append(u)
            state.within.append(within)
            state.allocations.append(allocation)
        if "consider" not in block.designs:
            return state
        pull = block.index(params[formation : len(params) - self.n_scales], "consider")
        return state._replace(appeal=inclusive + self._over_members(pull))

    def probabilities(self, params: Array, block: Block) -> Array:
        state = self._state(params, block)
        prior = softmax(state.appeal.copy())[0]
        joint = [q * prior[s.span] for s, q in zip(self.shelves, state.within, strict=True)]
        return self._to_alternatives @ np.concatenate([j.reshape(-1, j.shape[-1]) for j in joint])

    def logsum(self, params: Array, block: Block) -> Array:
        return softmax(self._state(params, block).appeal)[1]

    def _routes(self, state: _State, block: Block) -> tuple[Array, Any]:
        """Return the log weight of reaching the choice through each set, and its u there."""
        own: Any = 0.0  # Utilities are measured from the chosen alternative's.
        if state.allocations[0] is not None:
            pairs = zip(self.shelves, state.allocations, strict=True)
            own = np.concatenate([_at_choice(s, np.log(a), block) for s, a in pairs])
        routes = state.mu * (own - state.inclusive) + state.appeal
        return np.where(block.extras["holds_choice"], routes, _ABSENT), own

    def set_shares(self, params: Array, block: Block, given_choice: bool) -> Array:
        """Return each set's probability (sets × cases), before or after seeing the choice."""
        state = self._state(params, block)
        return softmax(self._routes(state, block)[0] if given_choice else state.appeal)[0]

    def evaluate(self, params: Array, block: Block, weights: Array, order: int) -> Derivatives:
        state = self._state(params, block)
        routes, own = self._routes(state, block)
        posterior, reached = softmax(routes)
        prior, total = softmax(state.appeal.copy())
        if not order:
            return Derivatives(reached - total)

        # D is the gradient of u. Bars are means within a set, and a star marks the choice.
        mu, x = state.mu, block.designs["utility"]
        k, inner = len(x), len(x) + self.n_allocations
        linear = len(params) - self.n_scales
        spread_weight = (posterior - prior - mu * posterior) * weights
        d_bar, u_bar = np.empty((inner, *prior.shape)), np.empty(prior.shape)
        d_star = np.zeros((self.n_allocations, *prior.shape))
        hessian = np.zeros((len(params), len(params)))
        by_set, own_scale = np.zeros((linear, len(prior))), np.zeros(len(prior))
        for shelf, u, q, allocation in zip(self.shelves, *state[3:], strict=True):
            span, d = shelf.span, x[:, shelf.members]
            if self.n_allocations:
                slopes = shelf.slopes / allocation
                d = np.concatenate([d, np.broadcast_to(slopes[..., None], (len(slopes), *u.shape))])
                d_star[:, span] = _at_choice(shelf, slopes, block)
                if order > 1:  # ln(allocation) curves, though V does not.
                    picked = shelf.members[:, :, None] == block.chosen
                    pull = q * spread_weight[span] + picked * (mu * posterior * weights)[span]
                    hessian[k:inner, k:inner] -= weighted_gram(slopes, pull.sum(axis=-1))
            if len(u) == 1:
                d_bar[:, span], u_bar[span] = d[:, 0], u[0]
                continue
            np.einsum("kmsn,msn->ksn", d, q, out=d_bar[:, span])
            np.einsum("msn,msn->sn", u, q, out=u_bar[span])
            if order > 1:
                d -= d_bar[:, None, span]
                u -= u_bar[span]
                mass = q * spread_weight[span]
                hessian[:inner, :inner] += weighted_gram(d, mass * mu[span])
                mass *= u
                by_set[:inner, span] = np.einsum("kmsn,msn->ks", d, mass)
                own_scale[span] = np.einsum("msn,msn->s", u, mass) / mu[span, 0]

        # The gradients of each set's appeal and of its route: linear parameters, then its μ.
        appeal = d_bar
        if linear > inner:
            appeal = np.concatenate([d_bar, self._over_members(block.designs["consider"])])
        route = appeal * (1 - mu)
        route[k:inner] += mu * d_star
        route[inner:] = appeal[inner:]
        appeal_mu = (u_bar - state.inclusive) / mu
        route_mu = own - u_bar + appeal_mu

        def mean(gradient: Array, by_mu: Array, shares: Array) -> Array:
            linear_part = np.einsum("ksn,sn->kn", gradient, shares)
            return np.concatenate([linear_part, self.by_scale @ (by_mu * shares)])

        mean_route, mean_appeal = mean(route, route_mu, posterior), mean(appeal, appeal_mu, prior)
        if order < 2:
            return Derivatives(reached - total, mean_route - mean_appeal)

        posterior *= weights
        prior *= weights
        hessian[:linear, :linear] += weighted_gram(route, posterior) - weighted_gram(appeal, prior)
        by_set += np.einsum("ksn,sn->ks", route, posterior * route_mu)
        by_set -= np.einsum("ksn,sn->ks", appeal, prior * appeal_mu)
        by_set[:inner] -= np.einsum("ksn,sn->ks", d_bar, posterior)
        by_set[k:inner] += np.einsum("ksn,sn->ks", d_star, posterior)
        bend = posterior * route_mu**2 - appeal_mu * (
            prior * appeal_mu + 2 * (posterior - prior) / mu
        )
        hessian[linear:, :linear] = self.by_scale @ by_set.T
        hessian[:linear, linear:] = hessian[linear:, :linear].T
        hessian[linear:, linear:] = np.diag(self.by_scale @ (own_scale + bend.sum(axis=1)))
        hessian += weighted_gram(mean_appeal, weights) - weighted_gram(mean_route, weights)
        return Derivatives(reached - total, mean_route - mean_appeal, hessian)


def _at_choice(shelf: _Shelf, values: Array, block: Block) -> Array:
    """Pick the chosen member's entry (or zero) from an array ending in members × sets."""
    return np.einsum("...ms,msn->...sn", values, shelf.members[:, :, None] == block.chosen)
