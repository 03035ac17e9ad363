"""Figures from other software, and the data that they were computed on.

multinomial.json names the package behind each fit. gambles.json is from plain NumPy likelihoods
under SciPy, whose standard errors are good to about four digits.
"""

import json
import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

MULTINOMIAL, GAMBLES = (
    json.loads(Path(__file__).with_name(f"{name}.json").read_text())
    for name in ("multinomial", "gambles")
)


def outside_data(name):
    """Read a data set that may not be redistributed; docs/validation.md lists them."""
    folder = os.environ.get("CHOICEMODELS_CHECK_DATA")
    if not folder:
        pytest.skip("CHOICEMODELS_CHECK_DATA does not name a folder of outside data")
    return pd.read_csv(Path(folder) / f"{name}.csv")


def assert_matches(fit, expected, errors="nonrobust", rtol=1e-3, scale=1.0):
    """Check the log-likelihood to 1e-3, estimates to 1% of their errors, and errors to `rtol`."""
    names = list(expected["params"])
    assert fit.llf == pytest.approx(expected["llf"], abs=1e-3)
    wanted = pd.Series(expected[errors])[names]
    assert ((fit.params[names] - pd.Series(expected["params"])).abs() < 0.01 * wanted).all()
    np.testing.assert_allclose(fit.bse[names] * scale, wanted, rtol=rtol)
