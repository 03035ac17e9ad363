"""Time one function of ``with_<package>.py`` on ``frame.npz``, and write ``result.json``.

This runs in the package's own environment, so it needs only NumPy and pandas. Each function
returns its objective and its standard errors.
"""

import ctypes
import gc
import json
import re
import sys
from contextlib import suppress
from functools import partial
from importlib import import_module
from importlib.metadata import version
from pathlib import Path
from time import perf_counter

import numpy as np
import pandas as pd


def timed(fit):
    gc.collect()
    start = perf_counter()
    objective, errors = fit()
    seconds = perf_counter() - start
    if not (np.isfinite(objective) and np.isfinite(errors).any()):
        sys.exit(f"The fit gave objective {objective} and standard errors {errors}.")
    return seconds, float(objective)


def reset_peak():
    """Lower the peak to the memory now in use and return it. Only Linux can."""
    with suppress(OSError, AttributeError, TypeError):
        # Otherwise the fit could reuse freed pages without being charged for them.
        ctypes.CDLL(None).malloc_trim(0)
        Path("/proc/self/clear_refs").write_text("5")
        return peak()
    return None


def peak():
    return 1024 * int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1])


def main(package, function, options, repeats, budget):
    module = import_module(f"with_{package}")
    frame = pd.DataFrame(dict(np.load("frame.npz")))
    fit = partial(getattr(module, function), frame, **json.loads(options))

    gc.collect()
    before = reset_peak()
    first, objective = timed(fit)
    memory = None if before is None else peak() - before
    later = []
    while len(later) < int(repeats) and sum(later) < float(budget):
        later.append(timed(fit)[0])

    result = {
        "version": version(package),
        "seconds": [first, *later],
        "memory": memory,
        "objective": objective,
    }
    Path("result.json").write_text(json.dumps(result))


if __name__ == "__main__":
    main(*sys.argv[1:])
