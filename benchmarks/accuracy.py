"""Held-out loss and training time of `milk.train`, beside peers with their default settings.

python -m benchmarks.accuracy [PATTERN] [--plot docs/loss-and-time.png]
"""

import argparse
import importlib.util
import re
import tempfile
import time
import warnings
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

import milk
from benchmarks import public

SUITES = {  # the tables, whether they have classes, and the most rows to train on
    "classes": (public.CLASSES, True, 4000),
    "numbers": (public.NUMBERS, False, 4000),
    "long classes": (public.LONG_CLASSES, True, 60_000),
    "long numbers": (public.LONG_NUMBERS, False, 60_000),
}


@dataclass
class Split:
    """Classes are numbered from 0."""

    classify: bool
    rows: pd.DataFrame
    target: np.ndarray
    new: pd.DataFrame
    truth: np.ndarray

    @classmethod
    def of(cls, frame: pd.DataFrame, classify: bool, most: int) -> Split:
        """Two thirds train, or `most` rows if that is fewer. A long table trains on four fifths."""
        count = min(most, len(frame) * 4 // 5 if most > 4000 else len(frame) * 2 // 3)
        target = pd.factorize(frame.pop("target"), sort=True)[0] if classify else frame.pop("target").to_numpy(float)
        return cls(classify, frame[:count], target[:count], frame[count:], target[count:])

    @property
    def texts(self) -> list[str]:
        return [name for name in self.rows if self.rows[name].dtype.kind not in "iufb"]

    def loss(self, predicted: np.ndarray) -> float:
        """Log loss, with probabilities of at least 0.0001 so that no one row decides it; or RMSE."""
        if self.classify:
            return float(-np.log(predicted[np.arange(len(self.truth)), self.truth].clip(1e-4, 1)).mean())
        return milk.measures.rmse(self.truth, predicted)


Predict = Callable[[pd.DataFrame], np.ndarray]


def by_milk(split: Split) -> Predict:
    model = milk.train(split.rows.assign(target=split.target), "target", number=[] if split.classify else ["target"])
    return model.probabilities if split.classify else model.apply_many


def by_milk_boosting(split: Split) -> Predict:
    boosting = milk.supervised.boosting
    model = (boosting.gb_learner if split.classify else boosting.gb_regressor)().train(split.rows, split.target)
    return model.probabilities if split.classify else model.apply_many


def by_catboost(split: Split) -> Predict:
    import catboost

    def filled(frame: pd.DataFrame) -> pd.DataFrame:
        return frame.assign(**{name: frame[name].fillna("~").astype(str) for name in split.texts})

    kind = catboost.CatBoostClassifier if split.classify else catboost.CatBoostRegressor
    model = kind(verbose=0, allow_writing_files=False, cat_features=split.texts).fit(filled(split.rows), split.target)
    return lambda new: (model.predict_proba if split.classify else model.predict)(filled(new))


def by_lightgbm(split: Split) -> Predict:
    import lightgbm

    kinds = {name: pd.CategoricalDtype(split.rows[name].dropna().unique()) for name in split.texts}
    model = (lightgbm.LGBMClassifier if split.classify else lightgbm.LGBMRegressor)(verbose=-1, n_jobs=-1)
    model.fit(split.rows.astype(kinds), split.target)
    return lambda new: (model.predict_proba if split.classify else model.predict)(new.astype(kinds))


def by_autogluon(split: Split) -> Predict:
    """Its default preset, told to minimise the loss by which it is judged."""
    from autogluon.tabular import TabularPredictor

    task = "regression" if not split.classify else "binary" if split.target.max() == 1 else "multiclass"
    folder, metric = tempfile.TemporaryDirectory(), "log_loss" if split.classify else "rmse"
    model = TabularPredictor("target", task, metric, folder.name, verbosity=0)
    model.fit(split.rows.assign(target=split.target), presets="medium")

    def predict(new: pd.DataFrame) -> np.ndarray:
        with folder:
            return (model.predict_proba if split.classify else model.predict)(new).to_numpy()

    return predict


CONTENDERS = {  # by name: how to train, and the package that it needs
    "milk.train": (by_milk, "milk"),
    "milk boosting": (by_milk_boosting, "milk"),
    "CatBoost": (by_catboost, "catboost"),
    "LightGBM": (by_lightgbm, "lightgbm"),
    "AutoGluon": (by_autogluon, "autogluon"),
}


def measure(pattern: str, contenders: Iterable[str]) -> pd.DataFrame:
    """A row for each table and contender. milk is compiled first."""
    for classify in True, False:
        by_milk(Split.of(public.CLASSES[5].read(), classify, 4000))
    records = []
    for suite, (sources, classify, most) in SUITES.items():
        for source in (each for each in sources if re.search(pattern, f"{suite}/{each.name}")):
            split = Split.of(source.read(), classify, most)
            for name in contenders:
                start = time.perf_counter()
                predict = CONTENDERS[name][0](split)
                seconds, loss = time.perf_counter() - start, split.loss(predict(split.new))
                records.append((suite, source.name, name, loss, seconds))
                print(f"  {source.name:24} {name:14} loss {loss:<10.5g} {seconds:7.2f} s", flush=True)
    return pd.DataFrame(records, columns=["suite", "table", "contender", "loss", "seconds"])


def summarise(results: pd.DataFrame) -> pd.DataFrame:
    """Geometric means of loss and time as shares of CatBoost's, and on how many tables the loss is lower."""
    shares = results.set_index(["suite", "table", "contender"])
    logs = np.log(shares / shares.xs("CatBoost", level="contender"))
    groups = logs.groupby(["suite", "contender"], sort=False)
    summary = np.exp(groups.mean()).rename(columns={"seconds": "time"})
    return summary.assign(ahead=groups["loss"].agg(lambda each: f"{(each < 0).sum()} of {len(each)}"))


def plot(summary: pd.DataFrame, path: Path) -> None:
    import matplotlib.pyplot as plt

    figure, panels = plt.subplots(1, 2, figsize=(10, 3.8), layout="constrained")
    for axes, suite, loss in zip(panels, ("classes", "numbers"), ("Log loss", "RMSE"), strict=True):
        axes.axhline(1, color="0.85", zorder=0)
        for name, row in summary.loc[suite].iterrows():
            colour = "#1f6feb" if name.startswith("milk") else "0.4"
            axes.scatter(row["time"], row["loss"], s=60, color=colour)
            axes.annotate(name, (row["time"], row["loss"]), (0, 8), textcoords="offset points", ha="center", c=colour)
        axes.set(xscale="log", xlabel="Training time, as a share of CatBoost's", title=f"Predicting {suite}")
        axes.set_ylabel(f"{loss}, as a share of CatBoost's")
        axes.xaxis.set_major_formatter("{x:g}")
        axes.spines[["top", "right"]].set_visible(False)
        axes.margins(0.15)
    figure.savefig(path, dpi=110)


def report(pattern: str = "", picture: Path | None = None) -> None:
    installed = [name for name, (_, package) in CONTENDERS.items() if importlib.util.find_spec(package)]
    with warnings.catch_warnings(action="ignore"):
        summary = summarise(measure(pattern, installed))
    print(f"\nAs shares of default CatBoost's:\n{summary.round(3)}")
    if picture:
        plot(summary, picture)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="python -m benchmarks.accuracy", description=__doc__)
    parser.add_argument("pattern", nargs="?", default="", help="run the tables whose suite/name matches this")
    parser.add_argument("--plot", type=Path, help="draw loss against time into this file")
    arguments = parser.parse_args()
    report(arguments.pattern, arguments.plot)
