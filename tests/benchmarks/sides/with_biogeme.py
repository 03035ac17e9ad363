"""biogeme on Swissmetro in wide form, writing no reports."""

from biogeme.biogeme import BIOGEME
from biogeme.database import Database
from biogeme.expressions import Beta, Variable
from biogeme.models import logcnl
from biogeme.nests import NestsForCrossNestedLogit, OneNestForCrossNestedLogit
from biogeme.parameters import Parameters

CODES = {"train": 1, "sm": 2, "car": 3}


def _free(name):
    return Beta(name, 0, None, None, 0)


def _scale(name, upper):
    return Beta(name, 1, 1, upper, 0)


def _nest(scale, allocations):
    return OneNestForCrossNestedLogit(scale, {CODES[alt]: a for alt, a in allocations.items()})


def _fit(frame, nests):
    time, cost = _free("time"), _free("cost")
    utility, available = {}, {}
    for alt, code in CODES.items():
        utility[code] = time * Variable(f"time_{alt}") + cost * Variable(f"cost_{alt}")
        if alt != "sm":
            utility[code] += _free(f"asc_{alt}")
        available[code] = Variable(f"available_{alt}")
    structure = NestsForCrossNestedLogit(list(CODES.values()), tuple(nests))
    model = BIOGEME(
        Database("swissmetro", frame),
        logcnl(utility, available, structure, Variable("choice")),
        parameters=Parameters(),
        generate_html=False,
        generate_yaml=False,
        save_iterations=False,  # or a repeat would start from the last answer
        optimization_algorithm="scipy",  # faster here than the default
    )
    model.model_name = "benchmark"
    result = model.estimate()
    return result.final_log_likelihood, list(map(result.get_parameter_std_err, result.beta_names))


def cross_nested(frame):
    share = Beta("share", 0.5, 0, 1, 0)
    existing = _nest(_scale("existing", 5), {"train": share, "car": 1})
    public = _nest(_scale("public", 5), {"train": 1 - share, "sm": 1})
    return _fit(frame, [existing, public])


def genl(frame, sets, scales):
    """GenL is the cross-nested logit whose allocations are all 1."""
    common = _scale("mu", 50)

    def scale(members):
        if len(members) == 1:
            return 1.0
        return common if scales == "common" else _scale("_".join(members), 50)

    return _fit(frame, [_nest(scale(members), dict.fromkeys(members, 1)) for members in sets])
