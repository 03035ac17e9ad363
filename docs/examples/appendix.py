"""Reproduce the appendix of the note on distorted probabilities, and show why it misleads.

Usage: python appendix.py admissions.csv

The file is UCLA's graduate admissions example, with columns admit, gre and gpa.
"""

import sys

import numpy as np
import pandas as pd
import statsmodels.formula.api as smf

import choicemodels as cm

if len(sys.argv) != 2:
    sys.exit(__doc__)
data = pd.read_csv(sys.argv[1])
admitted = data["admit"]
h = smf.ols("admit ~ gpa + gre", data).fit().predict()
g = np.where(admitted, admitted.mean(), 1 - admitted.mean())  # Built from each row's own outcome.

found = cm.distortion.regress(h, g)
print(f"kappa = {found.kappa:.5f}, p0 = {found.p0:.6f}")
for name, p in (("model", h), ("'corrected'", found.corrected)):
    print(
        f"{name}: mean {p[admitted == 1].mean():.2f} if admitted and {p[admitted == 0].mean():.2f} "
        f"if not; Brier score {np.mean((admitted - p) ** 2):.3f}"
    )

print(cm.Logit.from_formula("admit ~ gpa + gre", data).fit().correct_distortion().summary())
