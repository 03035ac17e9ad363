"""Which alternatives were considered: before and after seeing the choice.

A set here is what a case really faces, after unavailable alternatives have left it.
"""

from collections.abc import Iterator
from itertools import product
from typing import Any

import numpy as np

from choicemodels.arrays import Array
from choicemodels.data.blocks import Block
from choicemodels.data.sample import Sample
from choicemodels.kernels import symmetric
from choicemodels.kernels.predictor import Predictor
from choicemodels.kernels.subsets import Cases, Integrand, SubsetKernel

LISTABLE = 10  # Up to this many alternatives, every subset is scored.
_SEARCH_CASES = 1_000


class ListedSets:
    """Reads a kernel that lists its sets."""

    def __init__(self, kernel: Any, params: Array, given_choice: bool) -> None:
        self.kernel, self.params, self.given_choice = kernel, params, given_choice
        self.membership = kernel.membership

    def _shares(self, block: Block) -> Array:
        return self.kernel.set_shares(self.params, block, self.given_choice)

    def considered(self, block: Block) -> Array:
        return (self.membership.T @ self._shares(block)) * block.filled

    def sizes(self, block: Block) -> Array:
        count, cases = block.rows.shape
        size = (self.membership @ block.filled).astype(np.intp)
        cells = (size * cases + np.arange(cases)).ravel()
        return np.bincount(cells, self._shares(block).ravel(), (count + 1) * cases).reshape(
            -1, cases
        )[1:]

    def of_sets(self, block: Block, sets: Array) -> Array:
        # Sets are matched by a sum of random whole numbers, which floats add exactly.
        tags = (
            np.random.default_rng(0).integers(2**52 // len(block.rows), size=len(block.rows)) * 1.0
        )
        wanted, faced = sets @ tags, self.membership @ (block.filled * tags[:, None])
        order = np.argsort(wanted)
        at = order[np.minimum(np.searchsorted(wanted, faced, sorter=order), len(sets) - 1)]
        shares, cases = self._shares(block) * (wanted[at] == faced), len(block.cases)
        cells = (at * cases + np.arange(cases)).ravel()
        return np.bincount(cells, shares.ravel(), len(sets) * cases).reshape(-1, cases)

    def candidates(self, predictor: Predictor, weights: Array, count: int) -> Array:
        offered = np.unique(np.hstack([block.filled for block in predictor.blocks]).T, axis=0)
        listed, sets = self.membership.toarray() > 0, np.zeros((0, offered.shape[1]), bool)
        for pattern in offered[: max(1, 2_000_000 // len(listed))]:
            sets = np.unique(np.vstack([sets, listed & pattern]), axis=0)
        return sets[sets.any(axis=1)]


class ImplicitSets:
    """Reads a kernel that integrates over its sets, at a cost polynomial in their size."""

    def __init__(self, kernel: SubsetKernel, params: Array, given_choice: bool) -> None:
        self.kernel, self.params, self.given_choice = kernel, params, given_choice

    def _mixtures(self, block: Block) -> Iterator[tuple[Cases, list[Integrand], Array]]:
        for cases in self.kernel.chunks(self.params, block):
            parts, log_total, _ = self.kernel.integrands(self.params, cases)
            if self.given_choice:
                parts, log_total = self.kernel.chosen_integrands(parts, cases)
            yield cases, parts, log_total

    @staticmethod
    def _mass(part: Integrand, log_total: Array) -> Array:
        return np.exp(part.log_height - log_total[:, None]) * part.weights[0]

    def considered(self, block: Block) -> Array:
        result = np.zeros(block.rows.shape)
        for cases, parts, log_total in self._mixtures(block):
            for part in parts:
                mass = self._mass(part, log_total)
                result[:, cases.at] += np.einsum("njt,nt->jn", part.inside, mass)
        return np.clip(result, 0, 1)

    def sizes(self, block: Block) -> Array:
        result = np.zeros(block.rows.shape)
        for cases, parts, log_total in self._mixtures(block):
            for part in parts:
                if part.size_weights is None:
                    inside = part.inside
                    by_size = symmetric.sums_by_size(1 - inside, inside, len(result))
                else:
                    largest = len(part.size_weights) - 1
                    by_size = (
                        symmetric.sums_by_size(part.stay, part.enter, largest) * part.size_weights
                    )
                    by_size /= np.maximum(by_size.sum(axis=0), 1e-300)
                mass = self._mass(part, log_total)
                result[: len(by_size) - 1, cases.at] += np.einsum("snt,nt->sn", by_size[1:], mass)
        return np.clip(result, 0, 1)

    def of_sets(self, block: Block, sets: Array) -> Array:
        result, members = np.zeros((len(sets), len(block.cases))), sets.astype(float)
        sizes = sets.sum(axis=1)
        for cases, parts, log_total in self._mixtures(block):
            log_enter = np.log(np.where(cases.available, cases.enter, 1.0))
            log_chance = members @ log_enter.T + (1 - members) @ np.log(cases.stay).T
            possible = members @ ~cases.available.T == 0
            if self.given_choice:
                possible &= sets[:, cases.chosen[1]]
            for part in parts:
                mu, rho = self.kernel.powers(self.params, part.family)
                log_sum = _log_sums(members, mu * cases.values)
                log_weight = log_chance + rho * log_sum - log_total
                if self.given_choice:
                    log_weight += mu * cases.values[cases.chosen] - log_sum
                weight = np.where(possible, np.exp(log_weight), 0.0)
                if part.size_weights is not None:
                    padded = np.vstack([part.size_weights[:, :, 0], np.zeros(len(cases.at))])
                    weight *= padded[np.minimum(sizes, len(padded) - 1)]
                result[:, cases.at] += weight
        return result

    def candidates(self, predictor: Predictor, weights: Array, count: int) -> Array:
        """Return every subset or, if there are too many, the best that a local search finds."""
        sample = predictor.sample
        size = len(sample.alternatives)
        if size <= LISTABLE:
            return np.array(list(product([False, True], repeat=size)))[1:]
        cases = np.unique(np.linspace(0, sample.n_cases - 1, _SEARCH_CASES).astype(np.intp))
        blocks = self.kernel.layout(sample.take(cases))
        scores: dict[bytes, float] = {}

        def score(sets: Array) -> bool:
            new = np.array(
                [s for s in np.unique(sets, axis=0) if s.any() and s.tobytes() not in scores]
            )
            if len(new):
                values = np.sum([self.of_sets(b, new) @ weights[cases[b.cases]] for b in blocks], 0)
                scores.update(zip((each.tobytes() for each in new), values, strict=True))
            return bool(len(new))

        def best() -> Array:
            keys = sorted(scores, key=lambda key: -scores[key])[: 2 * count]
            return np.array([np.frombuffer(key, bool) for key in keys])

        # Seeds: each case's own likeliest members, the average's, and single alternatives.
        chances, single = (
            np.hstack([self.considered(block) for block in blocks]).T,
            np.eye(size, dtype=bool),
        )
        ranked = np.cumsum(single[np.argsort(-chances.mean(axis=0))], axis=0) > 0
        score(np.vstack([chances > 0.5, ranked, single]))
        while score((best()[:, None] ^ single).reshape(-1, size)):
            pass
        return best()


def _log_sums(members: Array, log_z: Array) -> Array:
    """Return ln Σ z over each set's members, as sets × cases."""
    top = log_z.max(axis=1)
    sums = members @ np.exp(log_z.T - top)
    result = np.log(sums) + top
    underflowed = (sums < 1e-250) & (members @ np.isfinite(log_z.T) > 0)
    for each, case in zip(*np.nonzero(underflowed), strict=True):
        result[each, case] = np.logaddexp.reduce(log_z[case, members[each] > 0])
    return result


def set_reader(
    kernel: Any, sample: Sample, params: Array, given_choice: bool
) -> tuple[ListedSets | ImplicitSets, Predictor]:
    """Return the reader that suits `kernel`, and the blocks that it reads."""
    kind = ImplicitSets if isinstance(kernel, SubsetKernel) else ListedSets
    return kind(kernel, params, given_choice), Predictor(kernel, sample, given_choice)
