"""Expected utility, cumulative prospect theory and TAX."""

from choicemodels.models.risky import RiskModel


class ExpectedUtility(RiskModel):
    """Choice by expected utility: P(i) ∝ exp(θ Σ p u(x)), with u(x) = sign(x) |x|^α by default.

    Write each gamble as ``gamble(outcome, probability, outcome, probability, ...)``: several in
    a row for wide data, or one with `case` for long data. Keywords are those of `RiskModel`.

    Examples
    --------
    >>> import choicemodels as cm
    >>> formula = "chose_b ~ gamble(a1, pa1, a2, pa2) + gamble(b1, pb1, b2, pb2)"
    >>> fit = cm.ExpectedUtility.from_formula(formula, cm.datasets.load("gambles")).fit()
    >>> list(fit.params.index)
    ['alpha', 'theta']
    """

    theory_kind = "expected"


class ProspectTheory(RiskModel):
    """Cumulative prospect theory: rank-dependent weights, and losses that loom `lambda` larger.

    The default weighting is Tversky and Kahneman's, "tk". It is used like `ExpectedUtility`,
    and its keywords are those of `RiskModel`.
    """

    theory_kind, default_weighting = "cumulative", "tk"


class TAX(RiskModel):
    """Birnbaum's transfer of attention exchange model.

    Branches are weighted by p^γ, and a negative `delta` moves weight to the worse ones. The
    value depends on how a gamble is split into branches, so list them as they were shown, and
    leave unused branches empty. Keywords are those of `RiskModel`.
    """

    theory_kind, default_weighting = "tax", "power"
