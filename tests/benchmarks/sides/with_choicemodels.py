"""Our side of every benchmark."""

import numpy as np

import choicemodels as cm


def _model(frame, model, formula, keywords):
    return getattr(cm, model).from_formula(formula, frame, **keywords)


def fit(frame, options, **spec):
    result = _model(frame, **spec).fit(**options)
    return result.llf, result.bse


def least_squares(frame, options, **spec):
    result = _model(frame, **spec).fit(**options)
    return np.mean((frame["y"] - result.predict()) ** 2), result.bse


def fit_by_person(frame, options, **spec):
    tidy = _model(frame, **spec).fit_by("person", n_jobs=1, progress=False, **options)
    return tidy.groupby("person")["llf"].first().sum(skipna=False), tidy["std_err"]
