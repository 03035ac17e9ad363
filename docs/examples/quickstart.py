"""Fit the four core models to the bundled data, and correct a fit for distortion."""

import choicemodels as cm

gambles = cm.datasets.load("gambles")  # Simulated.
mroz, swiss = cm.datasets.load("mroz"), cm.datasets.load("swissmetro")
pairs = "chose_b ~ gamble(a1, pa1, a2, pa2) + gamble(b1, pb1, b2, pb2)"
work = "inlf ~ nwifeinc + educ + exper + expersq + age + kidslt6 + kidsge6"
travel = "chosen ~ alt + time + cost"

models = [
    cm.ExpectedUtility.from_formula(pairs, gambles, person="person"),
    cm.DistortedLogit.from_formula(work, mroz),
    cm.GenL.from_formula(travel, swiss, case="case", alt="alt", base="sm"),
    cm.BoundedLPM.from_formula(work, mroz),
]
for model in models:
    print(model.fit().summary(), end="\n\n")

print(cm.Logit.from_formula(work, mroz).fit().correct_distortion().summary())
