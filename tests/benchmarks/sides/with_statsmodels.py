"""statsmodels' formula interface, with its default Newton steps."""

import statsmodels.formula.api as smf


def logit(frame, formula):
    result = smf.logit(formula, frame).fit(disp=False)
    return result.llf, result.bse


def probit(frame, formula):
    result = smf.probit(formula, frame).fit(disp=False)
    return result.llf, result.bse


def ols(frame, formula):
    result = smf.ols(formula, frame).fit(cov_type="HC1")
    return result.ssr / result.nobs, result.bse
