"""Find and install the environment that each package runs in."""

import shutil
import subprocess
import sys
from pathlib import Path

PEERS = Path(__file__).parents[2] / ".peers"

# Each gets its own environment, because their requirements conflict, on the newest Python that
# has wheels for its latest release's requirements.
FROM_PIP = {"xlogit": "python3.15", "larch": "python3.13", "biogeme": "python3.14"}


def find_interpreter(package):
    """Return the Python or Rscript that has `package`, or None."""
    if package == "mlogit":
        rscript = _program(package, "Rscript") or shutil.which("Rscript")
        return _if_succeeds(rscript, "-e", "library(mlogit)")
    if package in FROM_PIP:
        probe = f"from importlib.metadata import version; version({package!r})"
        return _if_succeeds(_program(package, "python"), "-c", probe)
    return sys.executable


def install():
    """Create the environments that are missing, and return whether pip succeeded for all."""
    failed = []
    for package, python in FROM_PIP.items():
        if not find_interpreter(package):
            if _if_succeeds(shutil.which(python), "-m", "venv", PEERS / package):
                pip = [_program(package, "python"), "-m", "pip", "install", "--quiet"]
                # xlogit takes data frames but does not require pandas.
                subprocess.run([*pip, package, "pandas"])
            if not find_interpreter(package):
                failed.append(package)
        print(f"{package}: {f'failed; it needs {python}' if package in failed else 'ready'}")
    advice = f"install R with mlogit, on PATH or in {PEERS / 'mlogit'}"
    print(f"mlogit: {'ready' if find_interpreter('mlogit') else advice}")
    return not failed


def _program(package, name):
    folder = "Scripts" if sys.platform == "win32" else "bin"
    return shutil.which(name, path=PEERS / package / folder)


def _if_succeeds(program, *arguments):
    if program and subprocess.run([program, *arguments], capture_output=True).returncode == 0:
        return program
    return None
