"""A small model of every kind, kept as a file and a pickle for each version of the format.

`python -m tests.saved.specimens` writes those that are missing. It never rewrites one: later releases must read
what earlier ones wrote.
"""

import json
import pickle
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple
from unittest import mock

import numpy as np

import milk
from milk._core.record import FORMAT_VERSION
from milk.supervised import gridsearch, lasso_learner, svm, tree_learner
from milk.supervised._auto import kernel_member
from milk.supervised.adaboost import boost_learner
from milk.supervised.blend import blend_learner
from milk.supervised.boosting import gb_learner, gb_regressor
from milk.supervised.classifier import ctransforms
from milk.supervised.grouped import filter_outliers, mean_learner, voting_learner
from milk.supervised.knn import kNN, knn_regressor
from milk.supervised.linear import linear_learner
from milk.supervised.logistic import logistic_learner
from milk.supervised.multi import ecoc_learner, one_against_one
from milk.supervised.multi_label import one_by_one
from milk.supervised.normalise import zscore_normalise
from milk.supervised.perceptron import perceptron_learner
from milk.supervised.randomforest import rf_learner, rf_regressor
from milk.supervised.ridge import kernel_regressor, ridge_regressor
from milk.supervised.tree import stump_learner, tree_regressor

FOLDER = Path(__file__).parent

CODES = np.arange(18) % 3
ROWS = (np.sin(np.arange(54.0) ** 2).reshape(18, 3) + 2 * np.eye(3)[CODES]).round(2)
QUERIES = (1 + 1.5 * np.cos(np.arange(24.0) ** 2).reshape(8, 3)).round(2)
NAMES, BINARY = np.array(["ant", "bee", "cow"])[CODES], CODES == 0
LONG = (1 + 1.5 * np.cos(np.arange(270.0) ** 2).reshape(90, 3)).round(2)
GAPPY = np.where(np.eye(8, 3), np.nan, QUERIES)


def groups(rows):
    return np.stack([rows, rows / 2, rows + 1, rows - 3], axis=1)


def table(rows):
    """A number with gaps, a category and a date."""
    return {
        "size": [None if x < 0 else x for x in rows[:, 0].tolist()],
        "colour": ["red" if x > 1 else "blue" for x in rows[:, 1]],
        "seen": [f"2020-01-{int(15 + 4 * x):02}" for x in rows[:, 2]],
    }


def mixed(rows):
    """Numbers, a category and a text."""
    return [[x, y, f"level {y:.0f} {z:.0f}".replace(" ", "-"), f"a text about {x} and {z:.0f}"] for x, y, z in rows]


class Specimen(NamedTuple):
    train: Callable[[], Any]
    queries: Any = QUERIES
    tolerance: float = 1e-7
    """Relative. A model that predicts in single precision rounds differently on each kind of processor."""


def of(learner, labels=NAMES, rows=ROWS, queries=QUERIES, tolerance=1e-7):
    return Specimen(lambda: learner.train(rows, labels), queries, tolerance)


def kernel_in_regions():
    """As on a long table."""
    with mock.patch.object(kernel_member, "_REGION_ROWS", 8):
        return kernel_regressor().train(ROWS, ROWS[:, 0] + 5)


SPECIMENS = {
    "auto": of(milk.autolearner(), queries=GAPPY, tolerance=1e-4),
    "auto-mixed": of(milk.autolearner(), NAMES, mixed(ROWS), mixed(GAPPY), 1e-4),
    "auto-regressor": of(milk.defaultregressor(), np.exp(ROWS[:, 0]), mixed(ROWS), mixed(GAPPY), 1e-4),
    "blend-regressor": of(blend_learner(ridge_regressor(), kernel_regressor()), ROWS[:, 0] + 5, tolerance=1e-4),
    "blend": of(blend_learner(tree_learner(), kNN(3))),
    "boosted-linear": of(boost_learner(logistic_learner(alpha=30.0), 3), np.arange(18) % 2 != CODES),
    "boosted-stumps": of(boost_learner(stump_learner(), 4)),
    "clustering": Specimen(lambda: milk.tables.cluster(table(ROWS), 3).model, table(QUERIES)),
    "boosting": of(gb_learner(3, 0.5, 2), queries=GAPPY),
    "boosting-regressor": of(gb_regressor(4, 0.5, 2, categorical=[1]), ROWS[:, 0], ROWS.round(1), GAPPY.round(1)),
    "default": of(milk.defaultlearner(), queries=GAPPY),
    "default-robust": of(milk.defaultlearner(), queries=np.where(np.eye(8, 3, -4), -999, GAPPY)),
    "ecoc": of(ecoc_learner(logistic_learner(alpha=1.0))),
    "forest": of(rf_learner(5, R=0), queries=GAPPY),
    "forest-regressor": of(rf_regressor(3, R=0), ROWS[:, 0], queries=GAPPY),
    "grid": of(gridsearch(one_against_one(svm.svm_raw(svm.rbf_kernel(4.0))), params={"C": [1, 4]}, annotate=True)),
    "group-mean": of(mean_learner(logistic_learner(alpha=1.0)), BINARY, groups(ROWS), groups(QUERIES)),
    "group-regressor": of(mean_learner(knn_regressor(3)), ROWS[:, 0], groups(ROWS), groups(QUERIES)),
    "group-vote": of(ctransforms(filter_outliers(0.5, 2), voting_learner(kNN())), NAMES, groups(ROWS), groups(QUERIES)),
    "kernel-regions": Specimen(kernel_in_regions, tolerance=1e-4),
    "knn": of(kNN(3), [(name, 1) for name in NAMES.tolist()]),
    "knn-regressor": of(knn_regressor(3), ROWS[:, 0]),
    "lasso": of(lasso_learner(0.1), np.stack([CODES, BINARY]), ROWS.T),
    "linear": of(linear_learner(), BINARY, mixed(ROWS), mixed(GAPPY), 1e-4),
    "minmax-scaler": Specimen(lambda: milk.MinMaxScaler().fit(ROWS)),
    "multi-label": of(one_by_one(logistic_learner(alpha=1.0)), [["all", name] for name in NAMES.tolist()]),
    "perceptron": of(perceptron_learner(), BINARY),
    "standard-scaler": Specimen(lambda: milk.StandardScaler().fit(ROWS)),
    "svm-linear": of(svm.svm_to_binary(svm.svm_raw(svm.dot_kernel())), BINARY),
    "svm-polynomial": of(
        ctransforms(zscore_normalise(), svm.svm_raw(svm.polynomial_kernel(2)), svm.svm_sigmoidal_correction()), BINARY
    ),
    "svm-precomputed": of(svm.svm_raw(svm.precomputed_kernel(ROWS @ ROWS.T)), BINARY[:10], range(10), range(10, 18)),
    "table": Specimen(lambda: milk.train(table(ROWS) | {"kind": NAMES}, "kind", learner=kNN(3)), table(QUERIES)),
    "table-ranges": Specimen(
        lambda: milk.train(table(LONG) | {"y": LONG[:, 1]}, "y", learner="knn", shuffle=True), table(QUERIES)
    ),
    "table-threshold": Specimen(
        lambda: milk.train(table(ROWS) | {"y": BINARY}, "y", learner="tree", cost=3), table(QUERIES)
    ),
    "table-balanced": Specimen(
        lambda: milk.train(table(ROWS) | {"y": NAMES}, "y", learner="tree", balanced=True), table(QUERIES)
    ),
    "tree": of(tree_learner(return_label=False), BINARY, queries=GAPPY),
    "tree-regressor": of(tree_regressor(), ROWS[:, 0], queries=GAPPY),
}


def answers(model, queries):
    """All that `model` has to say about `queries`, as arrays, by the name of the method."""
    methods = [name for name in ("apply_many", "probabilities", "transform") if hasattr(model, name)]
    if getattr(model, "task", None) == "regression":
        methods = ["apply_many", "ranges"]
    return {name: np.asarray(getattr(model, name)(queries)) for name in methods}


def add_missing():
    folder = FOLDER / f"version-{FORMAT_VERSION}"
    folder.mkdir(exist_ok=True)
    for name, (train, queries, _) in SPECIMENS.items():
        if not (path := folder / f"{name}.milk").exists():
            model = train()
            expected = {method: answer.tolist() for method, answer in answers(model, queries).items()}
            path.with_suffix(".json").write_text(json.dumps(expected) + "\n")
            path.with_suffix(".pickle").write_bytes(pickle.dumps(model, protocol=5))
            milk.save(model, path)
            print("Wrote", path)


if __name__ == "__main__":
    add_missing()
