"""Starts and step sizes for the risk models that do not depend on the unit of money."""

from math import inf
from typing import Any

import numpy as np

from choicemodels.arrays import Array
from choicemodels.kernels.gambles import Trait


def net_of_scale(model: Any, metric: Array) -> Array:
    """Count a change of curvature net of the change of scale that comes with it."""
    level = {t.name: t for t in model.traits if t.has_level}
    shear, log_scale = np.eye(model.nparams), np.log(model.reader.facts["scale"])
    if model.wealth is not None:
        log_scale = np.log(model.constants["wealth"] + model.reader.facts["scale"])

    def couple(row: str, column: str, slope: float) -> None:
        if row in level and column in level and not level[column].log_link:
            is_logged = level[row].design is None or level[row].log_link
            size = 1.0 if is_logged else level[row].parameter.start
            shear[level[row].span.start, level[column].span.start] = size * slope

    for gain, loss, sign in (("alpha", "beta", 1), ("r", "r_loss", -1)):
        if model.rule != "contextual":
            couple("theta", gain, sign * log_scale)
        if loss in level:
            couple("lambda", gain, -sign * log_scale)
            couple("lambda", loss, sign * log_scale)
    if model.kind == "value":  # Linear terms are in money.
        k = len(model.coefficients("utility"))
        metric[:k, :k] /= model.reader.facts["scale"] ** 2
    return shear.T @ metric @ shear


def starting_values(model: Any, count: int, rng: np.random.Generator) -> list[Array]:
    # For a trait with covariates: the coefficients that give every case the value 1.
    ones = {
        design: np.linalg.lstsq(columns.T, np.ones(columns.shape[1]), rcond=None)[0]
        for design, columns in model._covariate_rows().items()
    }
    starts = []
    for number in range(count):
        drawn = {t.name: _start_of(t, rng if number else None) for t in model.traits}
        values, start = model._to_scale(drawn), model._nominal()
        for trait in model.traits:
            value = np.log(values[trait.name]) if trait.log_link else values[trait.name]
            start[trait.span] = value * ones.get(trait.design or "", 1.0)
        starts.append(start)
    return starts


def _start_of(trait: Trait, rng: np.random.Generator | None) -> float:
    """Return a trait's start before it is put in the data's units: its own, or a random one."""
    p = trait.parameter
    start = 1.0 if p.name in ("theta", "sigma2", "lambda") else p.start
    if rng is not None:
        step = p.spread * p.unit * rng.standard_normal()
        start = start * np.exp(step) if p.scale == "log" else start + step
    room = 0.02 * min(p.upper - p.lower, 5.0) if p.scale != "log" and p.upper < inf else 0.0
    return min(max(start, p.lower + room), p.upper - room)
