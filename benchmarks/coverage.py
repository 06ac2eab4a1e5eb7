"""How often do `milk.evaluate`'s 95% intervals hold the truth, and how often does noise beat the baseline?

A simulated table is evaluated with no option but the learner, so milk must find its groups or its time. The truth is
the score, on 4,000 new rows, of the model trained on all of it. With `--real FOLDER`, each table there is sampled
instead, and the truth comes from the rows set aside.
"""

import argparse
import warnings
from collections import Counter
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

import milk

NEW_ROWS = 4000
Tables = tuple[pl.DataFrame, pl.DataFrame]


def framed(random: np.random.Generator, cells: np.ndarray, signal: np.ndarray, numbers: bool, **more) -> pl.DataFrame:
    """The target is the signal with noise or, for classes, whether that is above zero."""
    target = signal + random.logistic(size=len(signal))
    columns = {f"x{index}": column for index, column in enumerate(cells.T)}
    return pl.DataFrame(columns | more | {"target": target if numbers else target > 0})


def link(cells: np.ndarray) -> np.ndarray:
    return cells[:, 0] + cells[:, 1] - np.abs(cells[:, 2]) + 0.8


def independent(random: np.random.Generator, numbers: bool, strength: float, dated: bool = False) -> Tables:
    rows = random.choice([100, 200, 400])
    cells = random.normal(size=(rows + NEW_ROWS, 4))
    dates = {"date": np.datetime64("2022-01-01") + random.integers(700, size=len(cells))} if dated else {}
    table = framed(random, cells, 1.5 * strength * link(cells), numbers, **dates)
    return table[:rows], table[rows:]


def grouped(random: np.random.Generator, numbers: bool, strength: float) -> Tables:
    """A patient's rows share half of each column's variance, and an effect on the target that no column explains."""
    groups, size = [(15, 12), (40, 5), (100, 3)][random.integers(3)]
    patient = np.append(np.arange(groups).repeat(size), groups + np.arange(NEW_ROWS))
    cells = (random.normal(size=(patient[-1] + 1, 4))[patient] + random.normal(size=(len(patient), 4))) / np.sqrt(2)
    signal = 1.5 * strength * link(cells) + 2 * random.normal(size=patient[-1] + 1)[patient]
    table = framed(random, cells, signal, numbers, patient=patient)
    return table[: groups * size], table[groups * size :]


def drifting(random: np.random.Generator, numbers: bool, strength: float) -> Tables:
    """For 200 days the columns and the target's level wander, each with a memory of weeks. The truth is the next 50."""
    wander = np.zeros((250, 5))
    for day, step in enumerate(random.normal(size=wander.shape)):
        wander[day] = 0.9 * wander[day - 1] + np.sqrt(1 - 0.9**2) * step if day else step
    days = np.append(np.arange(200).repeat(3), np.arange(200, 250).repeat(NEW_ROWS // 50))
    cells = 0.8 * wander[days, :4] + 0.6 * random.normal(size=(len(days), 4))
    signal = 1.5 * strength * link(cells) + 1.5 * wander[days, 4]
    table = framed(random, cells, signal, numbers, date=np.datetime64("2022-01-01") + days)
    return table[:600], table[600:]


def rare(random: np.random.Generator, numbers: bool, strength: float) -> Tables:
    """About one row in twenty is positive."""
    cells = random.normal(size=(800 + 4 * NEW_ROWS, 4))
    table = framed(random, cells, 0.8 * strength * link(cells) - 3 - 0.6 * strength, numbers)
    return table[:800], table[800:]


KINDS = {
    "independent": independent,
    "with a date": partial(independent, dated=True),
    "grouped": grouped,
    "drifting": drifting,
    "rare outcome": rare,
}


def outcomes(table: pl.DataFrame, new: pl.DataFrame, **options) -> dict[str, bool]:
    """The split that was chosen, and whether each interval held the score on the new rows."""
    report, truth = milk.evaluate(table, "target", **options), milk.train(table, "target", **options).score(new)
    intervals = {"rmse": "interval", "mae": "mae_interval", "r2": "r2_interval"}
    if report.task == "classification":
        intervals = {"accuracy": "interval", "auc": "auc_interval", "average_precision": "average_precision_interval"}
        intervals |= {"lift": "lift_interval"} if report.is_rare else {}
    found = {name: (getattr(report, interval), getattr(truth, name)) for name, interval in intervals.items()}
    held = {
        name: bounds[0] <= score <= bounds[1] for name, (bounds, score) in found.items() if bounds and score is not None
    }
    return held | {f"{split} split": report.split == split for split in ("groups", "time")}


def shares(results: list[dict[str, bool]]) -> str:
    trials, hits = Counter(name for each in results for name in each), Counter()
    for each in results:
        hits.update(each)
    return ", ".join(f"{name} {hits[name] / trials[name]:.1%}" for name in trials if hits[name])


def simulated(kind: Callable[..., Tables], numbers: bool, tables: int, learner: str) -> str:
    random = np.random.default_rng(0)
    results = [outcomes(*kind(random, numbers, 1.0), learner=learner) for _ in range(tables)]
    noise = [milk.evaluate(kind(random, numbers, 0.0)[0], "target", learner=learner) for _ in range(tables)]
    return f"{shares(results)}; noise beat the baseline {np.mean([each.beats_baseline for each in noise]):.1%}"


def real(folder: Path, samples: int, learner: str) -> Iterator[tuple[str, dict[str, bool]]]:
    """Samples of 500 rows from each table of over 4,000 that `index.csv` lists. The target is called `target`."""
    random = np.random.default_rng(0)
    for name, task in pl.read_csv(folder / "index.csv").filter(pl.col("rows") > 4000)["name", "task"].rows():
        table = milk.read_table(folder / f"{name}.csv.gz")
        kind = {"number" if task == "regression" else "category": ["target"]}
        for _ in range(samples):
            rows = random.permutation(len(table))
            yield task, outcomes(table[rows[:500]], table[rows[500:8500]], learner=learner, **kind)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.coverage", description=__doc__)
    parser.add_argument("kinds", nargs="*", metavar="KIND", help=f"some of: {', '.join(KINDS)}")
    parser.add_argument("--tables", type=int, default=200, help="how many of each kind; a twentieth for each real one")
    parser.add_argument("--learner", default="linear")
    parser.add_argument("--real", type=Path, metavar="FOLDER")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    if arguments.real:
        results = list(real(arguments.real, max(arguments.tables // 20, 1), arguments.learner))
        for task in "classification", "regression":
            print(f"real, {task}: {shares([each for kind, each in results if kind == task])}")
        return
    for name in arguments.kinds or KINDS:
        for numbers in [False] if KINDS[name] is rare else [False, True]:
            found = simulated(KINDS[name], numbers, arguments.tables, arguments.learner)
            print(f"{name}, {'numbers' if numbers else 'classes'}: {found}", flush=True)


if __name__ == "__main__":
    main()
