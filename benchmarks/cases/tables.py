"""Tables: the `milk evaluate` process from start to end, reading large CSV files, and predicting."""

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


@benchmark("tables/evaluate-long", target=1.5)
def evaluate_long(_):
    """The whole process, reading included, against a single fit of default CatBoost to a frame that is in memory."""
    from benchmarks import public
    from benchmarks.accuracy import Split, by_catboost

    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "long.csv")
        for source in public.LONG_CLASSES + public.LONG_NUMBERS:
            frame, classify = source.read(), source in public.LONG_CLASSES
            frame.to_csv(path, index=False)
            target = frame.pop("target").to_numpy()
            whole = Split(classify, frame, target, frame[:0], target[:0])
            kind = "--category" if classify else "--number"
            yield Case(
                f"{source.name}, {len(frame):,} rows",
                process("-m", "milk", "evaluate", path, "--target", "target", kind, "target", "--json"),
                {"one CatBoost fit": lambda: by_catboost(whole)},
                lambda report, _: report["beats_baseline"],  # benchmarks/accuracy.py compares the losses
            )


@benchmark("tables/read", target=0.33)
def read(_):
    random, rows = np.random.default_rng(0), 470_000
    colours = pl.Series(["red", "green", "blue", "violet"])
    columns = {f"x{i}": random.normal(size=rows).round(5) for i in range(22)}
    columns |= {f"c{i}": colours.gather(random.integers(4, size=rows)) for i in range(5)}
    header, body = milk.datasets.path("penguins").read_text().split("\n", 1)
    texts = {"numbers": pl.DataFrame(columns).write_csv(), "penguins": f"{header}\n{body * (10**8 // len(body))}"}
    jobs = pl.Series([f"occupation {number}" for number in range(40)])
    texts["categories"] = pl.DataFrame(
        {f"c{i}": jobs.gather(random.integers(40, size=rows)) for i in range(15)}
    ).write_csv()
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "large.csv")
        peers = {"Polars": lambda: pl.read_csv(path, null_values="NA")}
        for name, text in texts.items():
            path.write_text(text)
            yield Case(f"100 MB of {name}", lambda: milk.read_table(path), peers, pl.DataFrame.equals)


@benchmark("tables/predict", target=1)
def predict(_):
    from sklearn.compose import make_column_transformer
    from sklearn.ensemble import RandomForestClassifier
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import OneHotEncoder

    random, rows = np.random.default_rng(0), 100_000
    towns = {f"t{i}": np.char.add("town ", random.zipf(1.3, rows).clip(max=5000).astype(str)) for i in range(6)}
    table = pl.DataFrame(towns | {f"x{i}": random.normal(size=rows) for i in range(6)})
    truth = table["x0"].to_numpy() + (towns["t0"] == "town 1") + random.normal(0, 0.5, rows) > 0.3
    ours = milk.train(table[:2000].with_columns(label=truth[:2000]), "label", learner="forest")
    indicators = OneHotEncoder(max_categories=33, handle_unknown="infrequent_if_exist", sparse_output=False)
    encoder = make_column_transformer((indicators, list(towns)), remainder="passthrough")
    theirs = make_pipeline(encoder, RandomForestClassifier(101, n_jobs=-1)).fit(table[:2000], truth[:2000])
    yield Case(
        "100,000 rows with text",
        lambda: ours.predict(table).labels,
        {"scikit-learn": lambda: theirs.predict(table)},
        lambda ours, theirs: np.mean(ours == truth) >= np.mean(theirs == truth) - 0.02,
    )


@benchmark("tables/one-row", target=3)
def one_row(_):
    """One row as a dict, against CatBoost on a one-row frame that is ready made."""
    import pandas as pd
    import rdatasets
    from catboost import CatBoostClassifier

    tables = {
        "penguins": (pd.read_csv(milk.datasets.path("penguins")), "species"),
        "credit_data": (rdatasets.data("modeldata", "credit_data").drop(columns="rownames"), "Status"),
    }
    for name, (table, target) in tables.items():
        table = table.dropna()
        features = table.drop(columns=target)
        ours = milk.train(table, target)
        texts = list(features.select_dtypes(exclude="number"))
        theirs = CatBoostClassifier(cat_features=texts, verbose=0, allow_writing_files=False)
        theirs.fit(features, table[target])
        row, frame = features.iloc[0].to_dict(), features[:1]
        yield Case(name, lambda: ours.apply(row), {"CatBoost": lambda: theirs.predict(frame).item()}, str.__eq__)
