"""What is compared: the data, the two fits and the target of every benchmark."""

from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import combinations

from . import data


@dataclass(frozen=True)
class Side:
    """A call of `function(frame, **options)` from the package's file in ``sides/``."""

    package: str
    function: str
    options: dict = field(default_factory=dict)
    layout: Callable | None = None  # applied before the clock starts


@dataclass(frozen=True)
class Benchmark:
    name: str
    frame: Callable
    ours: Side
    peer: Side
    target: float  # the peer's time over ours
    aim: float | None = None
    optima: tuple[float, ...] = ()  # known maxima, of which each side should reach one
    same_likelihood: bool = True  # whether our maximum should be as high as the peer's
    design_bytes: int | None = None
    max_designs: float | None = None  # our extra memory over design_bytes
    max_memory_share: float | None = None  # our extra memory over the peer's


def _ours(model, formula, *, function="fit", fit=None, **keywords):
    options = {"model": model, "formula": formula, "keywords": keywords, "options": fit or {}}
    return Side("choicemodels", function, options)


def _long(model, terms, **keywords):
    return _ours(model, "chosen ~ " + " + ".join(terms), case="case", alt="alt", **keywords)


def _swissmetro(model, **keywords):
    return _long(model, ["alt", "time", "cost"], base="sm", **keywords)


ONE_START = {"starts": 1}
MODES = ["train", "sm", "car"]
EXISTING = {"existing": ["train", "car"]}
SWISSMETRO_COLUMNS = ["asc_train", "asc_car", "time", "cost"]


def _logit():
    x = data.columns(10)
    yield Benchmark(
        "logit-simulated",
        data.simulated_logit,
        _long("ConditionalLogit", x),
        Side("xlogit", "logit", {"columns": x}),
        target=10,
        design_bytes=200_000 * 10 * 10 * 8,
        max_designs=2.5,
    )
    yield Benchmark(
        "logit-simulated-opg",
        data.simulated_logit,
        _long("ConditionalLogit", x, fit={"cov_type": "opg"}),
        Side("xlogit", "logit", {"columns": x, "num_hess": False}),
        target=1,
    )
    yield Benchmark(
        "logit-swissmetro",
        data.swissmetro,
        _swissmetro("ConditionalLogit"),
        Side("xlogit", "logit", {"columns": SWISSMETRO_COLUMNS}, data.balanced),
        target=1,
        aim=2,
        optima=(-5331.252,),
    )


def _nested():
    x, nests = data.columns(8), data.SIMULATED_NESTS
    yield Benchmark(
        "nested-simulated",
        data.simulated_nested,
        _long("NestedLogit", x, nests=nests, fit=ONE_START),
        Side("larch", "nested", {"columns": x, "nests": nests}),
        target=10,
    )
    options = {"columns": SWISSMETRO_COLUMNS, "nests": EXISTING}
    for peer in [Side("larch", "nested", options, data.balanced), Side("mlogit", "nested")]:
        yield Benchmark(
            "nested-swissmetro",
            data.swissmetro,
            _swissmetro("NestedLogit", nests=EXISTING),
            peer,
            target=8,
            optima=(-5236.900,),
        )


def _overlapping():
    yield Benchmark(
        "crossnested",
        data.swissmetro,
        _swissmetro(
            "CrossNestedLogit", nests=EXISTING | {"public": ["train", "sm"]}, fit=ONE_START
        ),
        Side("biogeme", "cross_nested", layout=data.wide),
        target=20,
        optima=(-5214.049,),
    )
    sets = [members for size in (1, 2, 3) for members in combinations(MODES, size)]
    for scales, optima in [("each", (-5140.633, -5169.654)), ("common", (-5141.291,))]:
        for suffix, fit, target in [("", ONE_START, 20), ("-default", None, 4)]:
            yield Benchmark(
                f"genl-{scales}{suffix}",
                data.swissmetro,
                _swissmetro("GenL", sets="all", scales=scales, fit=fit),
                Side("biogeme", "genl", {"sets": sets, "scales": scales}, data.wide),
                target=target,
                optima=optima,
            )


def _mixed():
    random = dict.fromkeys(["pf", "cl", "loc", "wk", "tod", "seas"], "normal")
    # With xlogit's own draws the maxima can be compared; the default draws have another.
    for suffix, sequence, optima in [("", "halton", (-3891.718,)), ("-default", "sobol", ())]:
        yield Benchmark(
            f"mixed{suffix}",
            data.electricity,
            _long("MixedLogit", random, person="person", random=random, sequence=sequence),
            Side("xlogit", "mixed", {"columns": list(random), "draws": 500}),
            target=7,
            aim=10,
            optima=optima,
            max_memory_share=0.5,
            same_likelihood=bool(optima),
        )


def _binary():
    formula = "y ~ " + " + ".join([*data.columns(15), "region"])
    for name, model, function, peer, target in [
        ("logit", "Logit", "fit", "logit", 3),
        ("probit", "Probit", "fit", "probit", 3),
        ("lpm", "BoundedLPM", "least_squares", "ols", 2),
        ("distorted", "DistortedLogit", "fit", "logit", 1),
    ]:
        yield Benchmark(
            f"binary-{name}",
            data.simulated_binary,
            _ours(model, formula, function=function),
            Side("statsmodels", peer, {"formula": formula}),
            target=target,
        )


def _gambles():
    formula = "chose_b ~ gamble(a1, pa1, a2, pa2) + gamble(b1, pb1, b2, pb2)"
    for name, frame, function, options, target in [
        ("pooled", data.repeated_gambles, "fit", {}, 10),
        ("distinct", data.distinct_gambles, "fit", {}, 4),
        ("by-person", data.repeated_gambles, "fit_by_person", {"starts": 5}, 5),
    ]:
        yield Benchmark(
            f"prospect-{name}",
            frame,
            _ours("ProspectTheory", formula, function=function, fit=options),
            Side("scipy", function, options),
            target=target,
            # For a few people the baseline takes gamma below 0.28, where weighting is not monotone.
            same_likelihood=name != "by-person",
        )


BENCHMARKS = [*_logit(), *_nested(), *_overlapping(), *_mixed(), *_binary(), *_gambles()]
