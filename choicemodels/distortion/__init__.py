"""Distortions of probability, and their correction.

The functions `ogive`, `ogive2`, `llo`, `tk`, `prelec` and `power` are `Distortion` objects.
"""

from choicemodels.curves import Distortion, llo, ogive, ogive2, power, prelec, tk
from choicemodels.distortion.correction import Correction, correct
from choicemodels.distortion.descriptive import Regression, from_two_readings, regress

__all__ = [
    "Correction",
    "Distortion",
    "Regression",
    "correct",
    "from_two_readings",
    "llo",
    "ogive",
    "ogive2",
    "power",
    "prelec",
    "regress",
    "tk",
]
