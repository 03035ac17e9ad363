"""Nested and cross-nested logit."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from choicemodels.arrays import Array
from choicemodels.data.sample import Sample
from choicemodels.errors import IdentificationError, SpecificationError, listing, require_option
from choicemodels.kernels.base import Kernel
from choicemodels.kernels.gev import ChoiceSet, SetKernel
from choicemodels.limits import MAX_SCALES, require_within
from choicemodels.models import structure
from choicemodels.models.scaled import ScaledModel, scale_parameter
from choicemodels.models.set_results import NestResults
from choicemodels.optimize.space import Constraint
from choicemodels.parameters import Parameter

_LEAST_SHARE = 1e-6  # The likelihood's curvature is infinite at an allocation of exactly zero.


class CrossNestedLogit(ScaledModel):
    """Cross-nested logit: an alternative may be divided between several nests.

    Parameters
    ----------
    nests : dict
        The members of each nest. An alternative that is in none stands alone.
    scales : {"each", "common"}
        A scale for each nest (`mu[name]`) or one for all (`mu`), in [1, 50].
    allocations : "estimated", "equal" or dict
        How a shared alternative is divided. Estimated shares are named
        ``alpha[alternative,nest]``, and the last nest takes what remains. A dict such as
        ``{"train": {"rail": 0.7, "public": 0.3}}`` fixes the shares of those it names.
    **options
        The keywords of `ChoiceModel`; `case` and `alt` are required.
    """

    default_starts = 6
    start_ladder: tuple[float, ...] = (2.0,)
    results_class = NestResults

    def __init__(
        self,
        endog: Any,
        exog: Any = None,
        *,
        nests: Any,
        scales: str = "each",
        allocations: Any = "estimated",
        **options: Any,
    ) -> None:
        require_option("scales", scales, ["each", "common"])
        if not isinstance(allocations, Mapping):
            require_option("allocations", allocations, ["estimated", "equal"])
        self.nests = structure.as_named(nests, "nests")
        self.scales, self.allocations = scales, allocations
        self.homes: dict[Any, list[str]] = {}
        for name, members in self.nests.items():
            for label in members:
                self.homes.setdefault(label, []).append(name)
        self._check_homes()
        super().__init__(endog, exog, **options)

    def _check_homes(self) -> None:
        for label, shares in self._given.items():
            require_option("alternative in allocations:", label, self.homes)
            valid = isinstance(shares, Mapping) and set(shares) == set(self.homes[label])
            if not valid or min(shares.values()) <= 0 or abs(sum(shares.values()) - 1) > 1e-6:
                raise SpecificationError(
                    f"allocations[{label!r}] must give each of its nests, "
                    f"{listing(self.homes[label])}, a positive share, and they must sum to 1."
                )

    @property
    def _given(self) -> Mapping[Any, Any]:
        return self.allocations if isinstance(self.allocations, Mapping) else {}

    @property
    def _estimated(self) -> list[tuple[Any, str]]:
        """The (alternative, nest) of each allocation parameter."""
        if self.allocations == "equal":
            return []
        shared = {label: homes for label, homes in self.homes.items() if label not in self._given}
        return [(label, nest) for label, homes in shared.items() for nest in homes[:-1]]

    def allocation(self, label: Any, nest: str) -> tuple[float, Array]:
        """Return a share as a constant plus slopes on the allocation parameters."""
        estimated, homes = self._estimated, self.homes[label]
        own = np.array([each == label for each, _ in estimated], dtype=float)
        if not own.any():
            return self._given[label][nest] if label in self._given else 1 / len(homes), own
        if nest == homes[-1]:
            return 1.0, -own
        return 0.0, np.array([pair == (label, nest) for pair in estimated], dtype=float)

    def _scale_name(self, nest: str) -> str:
        return "mu" if self.scales == "common" else f"mu[{nest}]"

    def extra_parameters(self) -> list[Parameter]:
        labels = self.reader.alternatives
        structure.require_known(self.homes, labels, "nests")
        names = dict.fromkeys(self._scale_name(n) for n, s in self.nests.items() if len(s) > 1)
        require_within(len(names), MAX_SCALES, "scales", "Use scales='common'.")
        if len(self.nests) == 1 and len(self.homes) == len(labels) and not self.fixed:
            raise IdentificationError(
                f"Cannot identify {listing(names)}: with every alternative in one nest, its scale "
                "only multiplies the coefficients. Split the nest, or use ConditionalLogit."
            )
        shares = [
            Parameter(
                f"alpha[{label},{nest}]",
                1 / len(self.homes[label]),
                _LEAST_SHARE,
                1 - _LEAST_SHARE,
                spread=1.0,
                unit=0.2,
            )
            for label, nest in self._estimated
        ]
        return shares + [scale_parameter(name, least=1e-3) for name in names]

    def _constraints(self) -> list[Constraint]:
        """Keep the last share positive, where an alternative has three nests or more."""
        rests = [
            self.allocation(a, homes[-1])[1] for a, homes in self.homes.items() if len(homes) > 2
        ]
        if not np.any(rests):
            return []
        k = len(self.coefficients("utility"))
        normals = np.zeros((len(rests), self.nparams))
        normals[:, k : k + len(self._estimated)] = rests
        return [lambda params: (1 - _LEAST_SHARE + normals @ params, normals)]

    def kernel(self, sample: Sample) -> Kernel:
        structure.require_placed(sample, self.reader.alternatives)
        labels = [sample.twins.get(label, label) for label in sample.alternatives]
        scales = {name: at for at, name in enumerate(self.scale_names)}
        crossed = any(len(homes) > 1 for homes in self.homes.values())
        sets = [ChoiceSet((at,)) for at, label in enumerate(labels) if label not in self.homes]
        for nest, listed in self.nests.items():
            members, scale = structure.positions(listed, sample), scales.get(self._scale_name(nest))
            if crossed:
                shares, slopes = zip(
                    *(self.allocation(labels[at], nest) for at in members), strict=True
                )
                sets.append(ChoiceSet(members, scale, shares, np.array(slopes)))
            else:
                sets.append(ChoiceSet(members, scale))
        return SetKernel(sets, len(labels), len(scales), len(self._estimated))

    def explain(self, parameter: Parameter, event: str) -> str | None:
        if not parameter.name.startswith("alpha["):
            return super().explain(parameter, event)
        if event == "flat":
            return "An allocation has no effect while the scales of its nests are 1."
        return "An allocation of 0 or 1 leaves the alternative out of a nest: take it out of nests."


class NestedLogit(CrossNestedLogit):
    """Nested logit, in the form that is consistent with utility maximisation.

    Parameters
    ----------
    nests : dict
        The members of each nest. An alternative that is in none stands alone.
    scales : {"each", "common"}
        A scale for each nest (`mu[name]`) or one for all (`mu`), in [1, 50]. The summary also
        shows 1/mu, which mlogit, larch and Stata report.
    **options
        The keywords of `ChoiceModel`; `case` and `alt` are required.
    """

    start_ladder = (1.5, 4.0)

    @property
    def default_starts(self) -> int:  # type: ignore[override]
        # Second maxima turn up in small samples, where further starts are also cheap.
        return 4 if self.observed.n_cases < 2_000 else 1

    def _check_homes(self) -> None:
        if self.allocations != "estimated":
            raise TypeError("allocations is a keyword of CrossNestedLogit, not NestedLogit.")
        shared = [label for label, homes in self.homes.items() if len(homes) > 1]
        if shared:
            raise SpecificationError(
                f"{listing(shared)} is in more than one nest. Keep one, or use CrossNestedLogit."
            )
