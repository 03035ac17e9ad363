"""Costs that have no peer, and how they grow: ``python -m tests.benchmarks.scaling``.

Each measurement runs in a process of its own. Memory is read from /proc, so this needs Linux.
"""

import multiprocessing
import os
import resource
import subprocess
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import choicemodels as cm
from tests import zoo

from . import data, runner
from .sides.measure import peak, reset_peak

LONG = {"case": "case", "alt": "alt"}


def measured(function, repeats=3):
    """Return the best time, and the rise in peak memory in MB."""
    before, times = reset_peak(), []
    for _ in range(repeats):
        start = time.perf_counter()
        function()
        times.append(time.perf_counter() - start)
    return min(times), (peak() - before) / 1e6


def fit_of_size(name, cases):
    spec = zoo.BY_NAME[name]
    frame = spec.simulated(cases, seed=0)
    return measured(lambda: spec.make(frame).fit(starts=1), 2)


def pass_over_subsets(name, alternatives):
    frame = zoo.design("long", 2_000, modes=list(range(alternatives)))
    model = getattr(cm, name).from_formula("y ~ time + cost", frame, **LONG, consider="0 + advert")
    return measured(lambda: model.hessian([0.6, -0.5, 1.0, 2.0][: model.nparams]), 20)


def large_panel():
    frame = zoo.design("long", 50_000).assign(person=lambda rows: rows["case"] // 10)
    random = dict.fromkeys(["time", "cost", "advert", "p", "kind[T.old]", "kind[T.used]"], "normal")
    options = LONG | {"person": "person", "random": random}

    def model(draws):
        return cm.MixedLogit.from_formula(
            "y ~ kind + time + cost + advert + p", frame, **options, draws=draws
        )

    frame["y"] = model(2).simulate([0.5] * 12, seed=1)
    return measured(lambda: model(2_000).fit(), 1)[0], peak() / 1e6


def effects_over_a_fit(name):
    frame, formula = data.simulated_binary(), "y ~ " + " + ".join([*data.columns(15), "region"])
    fit = getattr(cm, name).from_formula(formula, frame).fit()
    seconds, memory = measured(fit.get_margeff)
    return seconds / measured(lambda: getattr(cm, name).from_formula(formula, frame).fit())[
        0
    ], memory


def slowest_refusal():
    """Time requests that are past the limits, with 1 GB of address space to spare."""
    wide, long = zoo.design("long", 2_000, modes=list(range(30))), zoo.design("long", 50_000)
    cap = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize() + 10**9
    resource.setrlimit(resource.RLIMIT_AS, (cap, cap))
    requests = [
        (cm.GenL, "y ~ time", wide, {"scales": "each"}),
        (cm.ConditionalLogit, "y ~ C(cost)", long, {}),
        (cm.ConditionalLogit, "y ~ C(gain):C(other):time", long, {}),
        (cm.MixedLogit, "y ~ time", long, {"random": {"time": "normal"}, "draws": 50_000}),
    ]
    times = []
    for model, formula, frame, options in requests:
        start = time.perf_counter()
        try:
            model.from_formula(formula, frame, **LONG, **options)
        except cm.LimitError:
            times.append(time.perf_counter() - start)
    assert len(times) == len(requests)
    return max(times)


def import_seconds():
    program = (
        "import time, statsmodels.api; start = time.perf_counter(); import choicemodels; "
        "print(time.perf_counter() - start)"
    )
    # An installed package has its bytecode, so the first run is allowed to write it.
    env = {k: v for k, v in os.environ.items() if k != "PYTHONDONTWRITEBYTECODE"}
    runs = (subprocess.check_output([sys.executable, "-c", program], env=env) for _ in range(6))
    return min(map(float, runs))


def alone(function, *arguments):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def main():
    for name in runner.UNSET:
        os.environ.pop(name, None)
    for name in (
        "BoundedLPM",
        "DistortedLogit",
        "ConditionalLogit",
        "GenL",
        "MixedLogit",
        "LatentClass",
        "ProspectTheory",
    ):
        (t0, m0), (t1, m1) = (alone(fit_of_size, name, cases) for cases in (30_000, 300_000))
        print(f"| {name} | {t0:.2f} / {t1:.2f} | {m0:.0f} / {m1:.0f} |", flush=True)
    for name in ("GenL", "ConsiderationLogit"):
        (t0, m0), (t1, m1) = (alone(pass_over_subsets, name, count) for count in (20, 40))
        print(f"{name}, 20 to 40 alternatives: {t1 / t0:.1f}× the time; {m0:.0f} and {m1:.0f} MB")
    for name in ("Logit", "BoundedLPM", "DistortedLogit"):
        print("{} effects: {:.1f} fits, {:.0f} MB".format(name, *alone(effects_over_a_fit, name)))
    print("Large panel: {:.0f} s, {:.0f} MB in all".format(*alone(large_panel)))
    print(f"Slowest refusal: {alone(slowest_refusal):.2f} s")
    print(f"Import, after statsmodels.api: {import_seconds():.3f} s")


if __name__ == "__main__":
    main()
