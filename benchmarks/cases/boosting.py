"""Gradient boosting against LightGBM and XGBoost, and the regression forest: two thirds of a table train."""

from dataclasses import dataclass

import lightgbm
import numpy as np
import xgboost
from sklearn import datasets

from benchmarks import public
from benchmarks.harness import Case, benchmark, sklearn_peers
from milk.supervised.boosting import gb_learner, gb_regressor
from milk.supervised.randomforest import rf_regressor

ROUNDS, DEPTH, RATE, BINS, L2 = 300, 6, 0.05, 64, 3
MARGIN = 1.01  # our loss may be this multiple of a peer's, plus two standard errors of the difference


@dataclass
class Task:
    name: str
    classes: int  # 0 for numbers
    features: np.ndarray
    target: np.ndarray

    def __post_init__(self):
        count = 2 * len(self.target) // 3
        self.features, self.rows = np.split(np.ascontiguousarray(self.features, float), [count])
        self.target, self.truth = np.split(self.target, [count])

    def row_losses(self, predicted):
        if not self.classes:
            return (predicted - self.truth) ** 2
        chances = predicted if predicted.ndim == 2 else np.column_stack([1 - predicted, predicted])
        return -np.log(chances[np.arange(len(self.truth)), self.truth].clip(1e-4))

    def as_good(self, ours, theirs):
        excess = self.row_losses(ours) - (MARGIN if self.classes else MARGIN**2) * self.row_losses(theirs)
        return excess.mean() <= 2 * excess.std() / np.sqrt(len(excess))


def tasks(tables):
    """The given tables, public ones that are long or have a number to predict, and wide and many-class ones."""
    for table in tables:
        yield Task(table.name, table.labels.max() + 1, table.features, table.labels)
    for source in public.LONG_CLASSES[:1] + public.NUMBERS[8:11] + public.LONG_NUMBERS:
        frame, classify = source.read(), source in public.LONG_CLASSES
        coded = frame.apply(lambda column: column if column.dtype.kind in "iuf" else column.factorize()[0])
        yield Task(source.name, classify * coded.target.nunique(), coded.iloc[:, :-1], coded.target.to_numpy())
    for rows, columns, classes in (3000, 300, 2), (9000, 24, 6):
        made = datasets.make_classification(rows, columns, n_informative=14, n_classes=classes, random_state=1)
        yield Task(f"generated {rows}x{columns}", classes, *made)


def train_ours(task):
    model = (gb_learner if task.classes else gb_regressor)(ROUNDS, RATE, DEPTH).train(task.features, task.target)
    return model, model.probabilities if task.classes else model.apply_many


def train_lightgbm(task):
    objective = {0: "l2", 2: "binary"}.get(task.classes, "multiclass")
    options = {"objective": objective, "num_class": task.classes if task.classes > 2 else 1, "verbose": -1}
    options |= {"max_depth": DEPTH, "num_leaves": 2**DEPTH, "learning_rate": RATE, "max_bin": BINS, "lambda_l2": L2}
    return lightgbm.train(options, lightgbm.Dataset(task.features, task.target), ROUNDS).predict


def train_xgboost(task):
    objective = {0: "reg:squarederror", 2: "binary:logistic"}.get(task.classes, "multi:softprob")
    options = {"objective": objective, "num_class": task.classes if task.classes > 2 else 0}
    options |= {"max_depth": DEPTH, "eta": RATE, "max_bin": BINS, "reg_lambda": L2}
    matrix = xgboost.QuantileDMatrix(task.features, task.target, max_bin=BINS)
    return xgboost.train(options, matrix, ROUNDS).inplace_predict


PEERS = {"LightGBM": train_lightgbm, "XGBoost": train_xgboost}


@benchmark("boosting/train", target=3)
def training(tables):
    for task in tasks(tables):
        yield Case(
            task.name,
            lambda: train_ours(task)[1],
            {name: lambda train=train: train(task) for name, train in PEERS.items()},
            lambda ours, theirs: task.as_good(ours(task.rows), theirs(task.rows)),
        )


@benchmark("boosting/apply_many", target=2)
def many_rows(tables):
    for task in tasks(tables):
        predict, peers = train_ours(task)[1], {name: train(task) for name, train in PEERS.items()}
        calls = {name: lambda peer=peer: peer(task.rows) for name, peer in peers.items()}
        yield Case(task.name, lambda: predict(task.rows), calls, task.as_good)


@benchmark("boosting/one-row", target=10)
def one_row(tables):
    """The peers' own quickest calls, which are several times as fast as their scikit-learn classes."""
    for task in tasks(tables):
        (model, predict), row = train_ours(task), task.rows[:1]
        wanted = predict(task.rows)[0].argmax() if task.classes else predict(task.rows)[0]
        peers = {name: train(task) for name, train in PEERS.items()}
        calls = {name: lambda peer=peer: peer(row) for name, peer in peers.items()}
        yield Case(task.name, lambda: model.apply(row[0]), calls, lambda ours, _: ours == wanted)


@benchmark("trees/regression-forest", target=2)
def regression_forest(_):
    kinds = sklearn_peers("ensemble.RandomForestRegressor")
    for task in (task for task in tasks([]) if not task.classes):
        features, rows = np.nan_to_num(task.features), np.nan_to_num(task.rows)
        peers = {name: kind(100, n_jobs=-1, random_state=0) for name, kind in kinds.items()}
        yield Case(
            task.name,
            lambda: rf_regressor(100, R=0).train(features, task.target).apply_many(rows),
            {name: lambda peer=peer: peer.fit(features, task.target).predict(rows) for name, peer in peers.items()},
            task.as_good,
        )
