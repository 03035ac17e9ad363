"""Run one side of a benchmark in a subprocess."""

import json
import os
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from .environments import find_interpreter

SIDES = Path(__file__).with_name("sides")

# These pin OpenBLAS to kernels that the processor would not choose for itself.
UNSET = {"OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"}

# A side repeats its fit at least once, then until either limit is reached.
REPEATS, REPEAT_SECONDS = 10, 5

SKIPPED, FAILED = "skipped", "failed"


@dataclass(frozen=True)
class Measurement:
    version: str
    seconds: list[float]  # the first call, then the repeats
    memory: float | None  # the rise in peak resident bytes during the first call
    objective: float

    @property
    def first(self):
        return self.seconds[0]

    @property
    def best(self):
        return min(self.seconds[1:])


def run(side, make_frame):
    """Return a Measurement, or SKIPPED for a missing package, or FAILED."""
    interpreter = find_interpreter(side.package)
    if interpreter is None:
        return SKIPPED
    frame = side.layout(make_frame()) if side.layout else make_frame()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        prepare = _prepare_r if side.package == "mlogit" else _prepare_python
        command = [interpreter, *prepare(side, frame, folder), str(REPEATS), str(REPEAT_SECONDS)]
        env = {key: value for key, value in os.environ.items() if key not in UNSET}
        process = subprocess.run(command, cwd=folder, env=env, capture_output=True, text=True)
        if process.returncode:
            print(process.stderr, file=sys.stderr)
            return FAILED
        return Measurement(**json.loads((folder / "result.json").read_text()))


def _prepare_python(side, frame, folder):
    # A pickle would not load under another environment's pandas.
    arrays = {
        name: column.to_numpy(dtype=str if column.dtype.kind == "O" else None)
        for name, column in frame.items()
    }
    np.savez(folder / "frame.npz", **arrays)
    return [SIDES / "measure.py", side.package, side.function, json.dumps(side.options)]


def _prepare_r(side, frame, folder):
    frame.to_csv(folder / "frame.csv", index=False)
    return [SIDES / f"with_{side.package}.R", side.function]
