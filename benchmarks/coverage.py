"""How often does `milk.evaluate`'s 95% interval hold the truth?

Each simulated table is evaluated. The truth is the accuracy, on 4,000 new rows, of the model trained on all of it.
"""

import argparse

import numpy as np

import milk

CASES = [  # groups, rows in each, distance between the classes' means
    (100, 1, 0.0),
    (100, 1, 1.5),
    (100, 1, 4.0),
    (12, 10, 1.5),
    (40, 5, 0.0),
    (40, 5, 1.5),
]


def simulate(random: np.random.Generator, groups: int, size: int, distance: float) -> dict[str, np.ndarray]:
    """Two Gaussian classes in four columns. The rows of a group share their label, and half of their variance."""
    group = np.repeat(np.arange(groups), size)
    label = group % 2
    cells = (random.normal(size=(groups, 4))[group] + random.normal(size=(len(group), 4))) / np.sqrt(2)
    cells += distance / 2 * label[:, None]
    return dict(zip("abcd", cells.T, strict=True)) | {"label": label, "group": group}


def coverage(groups: int, size: int, distance: float, tables: int, learner: str) -> tuple[float, float]:
    """The share of intervals that hold the truth, and their mean width."""
    random, held, widths = np.random.default_rng(0), [], []
    options = {"learner": learner} | ({"groups": "group"} if size > 1 else {"ignore": ["group"]})
    for _ in range(tables):
        table, fresh = simulate(random, groups, size, distance), simulate(random, 4000, 1, distance)
        low, high = milk.evaluate(table, "label", **options).interval
        truth = np.mean(milk.train(table, "label", **options).apply_many(fresh) == fresh["label"])
        held.append(low <= truth <= high)
        widths.append(high - low)
    return np.mean(held), np.mean(widths)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.coverage", description=__doc__)
    parser.add_argument("--tables", type=int, default=200, help="how many to simulate for each case")
    parser.add_argument("--learner", default="auto")
    arguments = parser.parse_args()
    for groups, size, distance in CASES:
        held, width = coverage(groups, size, distance, arguments.tables, arguments.learner)
        print(f"{groups} groups of {size}, {distance} apart: covered {held:.1%}, width {width:.3f}", flush=True)


if __name__ == "__main__":
    main()
