"""How well probabilities match outcomes, in numbers and in words."""

from collections.abc import Callable
from itertools import groupby

import numpy as np
import pandas as pd
from scipy import special

from choicemodels.arrays import Array
from choicemodels.curves import as_probabilities
from choicemodels.data.sample import Sample
from choicemodels.errors import require_count
from choicemodels.kernels.correction import CorrectionKernel

# Rows are taken evenly between knots and smoothed over the bandwidth, both in log odds.
_KNOTS, _ROWS_PER_STRETCH, _BANDWIDTH = np.linspace(-7, 7, 100), 40, 0.2


def losses(sample: Sample, probabilities: Array) -> Array:
    """Return each observed case's Brier score and log loss: 2 × cases."""
    assert sample.response is not None
    brier = np.bincount(sample.case, (sample.response - probabilities) ** 2, sample.n_cases)
    if sample.one_row:
        return np.array(
            [brier, -np.log(np.where(sample.response, probabilities, 1 - probabilities))]
        )
    # Of two alternatives, one's error repeats the other's; once gives the binary score.
    repeats = 2 if len(sample.alternatives) == 2 else 1
    return np.array([brier / repeats, -np.log(probabilities[sample.chosen_rows])])


def bins(probabilities: Array, count: int) -> pd.Categorical:
    """Sort probabilities into equally filled bins; equal ones stay together."""
    require_count("by", count)
    edges = np.unique(np.quantile(probabilities, np.linspace(0, 1, count + 1)[1:-1]))
    edges = np.concatenate([[0.0], edges[(edges > 0) & (edges < 1)], [1.0]])
    return pd.cut(probabilities, edges, include_lowest=True)


def compare(sample: Sample, groups: pd.Categorical, model: Array, corrected: Array) -> pd.DataFrame:
    """Return each group's count, and its mean outcome and probabilities."""
    columns = {"observed": sample.response, "model": model, "corrected": corrected, "mass": 1.0}
    frame = pd.DataFrame(columns).mul(sample.mass[sample.case], axis=0)
    frame.insert(0, "count", sample.counts[sample.case].astype(int))
    sums = frame.groupby(groups, observed=True, dropna=False).sum()
    sums[["observed", "model", "corrected"]] /= sums[["mass"]].to_numpy()
    return sums.drop(columns="mass")


def effective_curve(
    kernel: CorrectionKernel, sample: Sample, points: Array
) -> Callable[[Array], Array]:
    """Return the corrected probability at each of `points`, as a function of the parameters.

    Against a single rival, the corrected log odds are ln c(p) - ln c(1 - p). Several rivals
    shift them, by an amount that is smoothed over the rows whose probability is near p.
    """
    points = as_probabilities(points)
    inside = (points > 0) & (points < 1)
    p = np.where(inside, points, 0.5)
    if kernel.is_binary:
        return lambda params: np.where(inside, np.exp(kernel.log_curve(params, p)), points)
    h = sample.designs["probability"][0]
    rows = _spread_rows(h)
    cases = sample.case[rows]
    slots = np.arange(sample.sizes[cases].max())[:, None]
    filled = slots < sample.sizes[cases]
    others = sample.order[sample.starts[cases] + slots * filled]
    rivals = h[others] * (filled & (others != rows))
    present = rivals > 0
    distance = (special.logit(p)[:, None] - special.logit(h[rows])) / _BANDWIDTH
    nearness = special.softmax(np.log(sample.mass[cases]) - distance**2 / 2, axis=1)

    def curve(params: Array) -> Array:
        def log_c(values: Array) -> Array:
            return kernel.log_curve(params, np.clip(values, 1e-300, 1 - 1e-16))

        apart = special.logsumexp(np.where(present, log_c(rivals), -np.inf), axis=0)
        shift = nearness @ (log_c(rivals.sum(axis=0)) - apart)
        return np.where(inside, special.expit(log_c(p) - log_c(1 - p) + shift), points)

    return curve


def _spread_rows(probabilities: Array) -> Array:
    """Pick a bounded number of uncertain rows, from all along the range of their log odds."""
    usable = np.flatnonzero((probabilities > 0) & (probabilities < 1))
    ranked = usable[np.argsort(probabilities[usable])]
    edges = np.r_[0, np.searchsorted(probabilities[ranked], special.expit(_KNOTS)), len(ranked)]
    steps = np.arange(_ROWS_PER_STRETCH) / _ROWS_PER_STRETCH
    picks = (edges[:-1, None] + np.diff(edges)[:, None] * steps).astype(np.intp)
    return ranked[np.unique(picks[picks < len(ranked)])]


def describe_gaps(band: pd.DataFrame) -> str:
    """Say where a band for corrected probabilities, indexed by the model's, misses the diagonal."""
    p = band.index.to_numpy()
    signs = (band[0].to_numpy() > p).astype(int) - (band[1].to_numpy() < p)
    ranges: dict[str, list[str]] = {}
    for sign, run in groupby(zip(signs, p, strict=True), key=lambda pair: pair[0]):
        values = [value for _, value in run]
        if sign:
            verb = "understates" if sign > 0 else "overstates"
            span = f"from {values[0]:.2f} to {values[-1]:.2f}"
            ranges.setdefault(verb, []).append(span if values[1:] else f"near {values[0]:.2f}")
    if not ranges:
        return "The test finds distortion, but the band does not show where."
    parts = [f"{verb} probabilities {' and '.join(spans)}" for verb, spans in ranges.items()]
    return f"The model {', and '.join(parts)}."
