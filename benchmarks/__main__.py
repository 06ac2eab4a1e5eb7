"""Run milk and its peers side by side, and print how many times faster milk is, worst first; then its accuracy."""

import argparse
import importlib
import pkgutil
import re
import sys
from pathlib import Path
from statistics import geometric_mean

from benchmarks import accuracy, cases, tables
from benchmarks.harness import BENCHMARKS, Benchmark, Result, run


def describe(result: Result) -> str:
    times = f"{result.seconds * 1e3:11.3f} ms {result.peer_seconds * 1e3:11.3f} ms"
    doubt = f"  DISAGREES with {', '.join(result.disagreeing)}" if result.disagreeing else ""
    return f"  {result.case:34} {result.ratio:7.1f}x {times}  {result.peer}{doubt}"


def mean_ratio(results: list[Result]) -> float:
    return geometric_mean(result.ratio for result in results)


def report(finished: list[tuple[Benchmark, list[Result]]]) -> None:
    print(f"\n{'':36} {'ratio':>8} {'milk':>14} {'fastest peer':>14}")
    for each, results in sorted(finished, key=lambda pair: mean_ratio(pair[1])):
        target = f"  (geometric mean; target {each.target:g}x)" if each.target else "  (geometric mean)"
        print(f"{each.name:36} {mean_ratio(results):7.1f}x{target}")
        print(*map(describe, sorted(results, key=lambda result: result.ratio)), sep="\n")


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("only", nargs="?", default="", help="run the benchmarks whose name matches this pattern")
    parser.add_argument("--cases", default="", help="run the cases whose name matches this pattern")
    parser.add_argument("--tables", type=Path, help="a folder of CSV files: numeric columns, then the label")
    arguments = parser.parse_args()

    for module in pkgutil.iter_modules(cases.__path__):
        importlib.import_module(f"{cases.__name__}.{module.name}")
    inputs = tables.read_folder(arguments.tables) if arguments.tables else tables.numeric()
    finished = []
    for each in (each for each in BENCHMARKS if re.search(arguments.only, each.name)):
        results = []
        for case in (case for case in each.cases(inputs) if re.search(arguments.cases, case.name)):
            results.append(run(case))
            print(each.name, describe(results[-1]), file=sys.stderr, flush=True)
        if results:
            finished.append((each, results))
    if re.search(arguments.only, "accuracy"):
        accuracy.report(arguments.cases)
    elif not finished:
        parser.error(f"nothing to run. The benchmarks are: accuracy, {', '.join(each.name for each in BENCHMARKS)}")
    report(finished)
    return any(result.disagreeing for _, results in finished for result in results)


if __name__ == "__main__":
    sys.exit(main())
