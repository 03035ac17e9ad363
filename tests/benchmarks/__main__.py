"""Time choicemodels against other packages and print a Markdown table."""

import argparse
import sys

from . import environments, runner, table
from .catalog import BENCHMARKS


def main():
    known = ", ".join(dict.fromkeys(benchmark.name for benchmark in BENCHMARKS))
    parser = argparse.ArgumentParser(prog="python -m tests.benchmarks", description=__doc__)
    parser.add_argument("names", nargs="*", help=f"names or their beginnings, from: {known}")
    parser.add_argument("--install", action="store_true", help="install the peers in .peers/")
    parser.add_argument("--only", choices=["ours", "peer"], help="run one side")
    args = parser.parse_args()
    if args.install:
        return 0 if environments.install() else 1
    for name in args.names:
        if not any(benchmark.name.startswith(name) for benchmark in BENCHMARKS):
            parser.error(f"no benchmark starts with {name!r}; choose from: {known}")
    prefixes = tuple(args.names) or ""
    return compare([b for b in BENCHMARKS if b.name.startswith(prefixes)], args.only)


def compare(benchmarks, only):
    """Print each row as it is measured, and return 1 if any side failed to run."""
    done = {}

    def measure(benchmark, which):
        if only not in (None, which):
            return runner.SKIPPED
        side = getattr(benchmark, which)
        key = (repr(side), benchmark.frame)  # several rows share a fit
        if key not in done:
            done[key] = runner.run(side, benchmark.frame)
        return done[key]

    print(table.header(), flush=True)
    for b in benchmarks:
        print(table.row(b, measure(b, "ours"), measure(b, "peer")), flush=True)
    return int(runner.FAILED in done.values())


if __name__ == "__main__":
    sys.exit(main())
