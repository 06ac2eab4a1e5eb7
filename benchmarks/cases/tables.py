"""The `milk evaluate` process from start to end, and reading a large CSV file."""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import polars as pl

import milk
from benchmarks.harness import Case, benchmark


def process(*arguments):
    return lambda: json.loads(subprocess.check_output([sys.executable, *map(str, arguments)]))


@benchmark("tables/evaluate", target=10)
def evaluate(_):
    path = milk.datasets.path("penguins")
    yield Case(
        "penguins",
        process("-m", "milk", "evaluate", path, "--target", "species", "--json"),
        {"scikit-learn": process(Path(__file__).parents[1] / "sklearn_script.py", path, "species")},
        lambda ours, theirs: ours["interval"][1] >= theirs["accuracy"],
    )


@benchmark("tables/read", target=0.2)
def read(_):
    random, rows = np.random.default_rng(0), 470_000
    colours = pl.Series(["red", "green", "blue", "violet"])
    columns = {f"x{i}": random.normal(size=rows).round(5) for i in range(22)}
    columns |= {f"c{i}": colours.gather(random.integers(4, size=rows)) for i in range(5)}
    header, body = milk.datasets.path("penguins").read_text().split("\n", 1)
    texts = {"numbers": pl.DataFrame(columns).write_csv(), "penguins": f"{header}\n{body * (10**8 // len(body))}"}
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "large.csv")
        peers = {"Polars": lambda: pl.read_csv(path, null_values="NA")}
        for name, text in texts.items():
            path.write_text(text)
            yield Case(f"100 MB of {name}", lambda: milk.read_table(path), peers, pl.DataFrame.equals)
            yield Case(
                f"{name}, encoding given", lambda: milk.read_table(path, encoding="utf-8"), peers, pl.DataFrame.equals
            )
