"""Check a model's derivatives against finite differences."""

import numpy as np
from statsmodels.tools.numdiff import approx_fprime


def assert_close(actual, expected, rtol=2e-5):
    np.testing.assert_allclose(actual, expected, rtol=0, atol=rtol * np.abs(expected).max())


@np.errstate(divide="ignore")
def assert_derivatives(model, params):
    params = model._vector(params)
    objective = getattr(model, "objective", model.loglike)

    def slopes(function):
        return np.reshape(approx_fprime(params, function, 1e-6, centered=True), (-1, len(params)))

    assert_close(model.score(params), slopes(objective)[0])
    assert_close(model.hessian(params), slopes(model.score))
    assert_close(model.score_obs(params).sum(axis=0), model.score(params), 1e-9)
    predictor = model.predictor(model.reading.sample)
    exact = predictor.jacobian(params, np.full(len(params), 1e-5))[1:]
    assert_close(exact.T, slopes(predictor.probabilities))
