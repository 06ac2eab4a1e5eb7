"""Scaling, splitting, distances and measures, on tiny, tall and wide inputs."""

import warnings

import numpy as np
import pandas as pd
from sklearn import metrics, model_selection, preprocessing

import milk
from benchmarks.harness import Case, benchmark

SHAPES = {"tiny": (150, 4), "tall": (500_000, 10), "wide": (500, 10_000)}


def matrices(shapes=SHAPES):
    for name, shape in shapes.items():
        for dtype in "float64", "float32":
            yield f"{name} {dtype}", np.random.default_rng(0).normal(1, 2, shape).astype(dtype)


def labellings():
    names = np.array([f"class {code}" for code in range(10)])
    for rows in 150, 200_000:
        codes = np.random.default_rng(0).integers(10, size=(2, rows))
        yield f"{rows} ints", *codes
        yield f"{rows} ints, lists", *codes.tolist()
        yield f"{rows} strings", *names[codes]
        yield f"{rows} strings, lists", *names[codes].tolist()


def close(ours, theirs):
    return np.allclose(ours, theirs, rtol=1e-4, atol=1e-4)


def scaling(ours, theirs):
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=SHAPES["tall"]), columns=list("abcdefghij"))
    with warnings.catch_warnings(action="ignore"):  # scikit-learn warns of its float32 sums, and printing takes time
        for name, X in *matrices(), ("tall pandas", frame):
            yield Case(name, lambda: ours(X), {"scikit-learn": lambda: theirs(X)}, close)


def standard_scaler(X):
    return milk.StandardScaler().fit_transform(X)


def minmax_scaler(X):
    return milk.MinMaxScaler().fit_transform(X)


@benchmark("everyday/StandardScaler", target=3)
def _(tables):
    return scaling(standard_scaler, preprocessing.StandardScaler().fit_transform)


@benchmark("everyday/scale", target=3)
def _(tables):
    return scaling(milk.scale, preprocessing.scale)


@benchmark("everyday/zscore", target=3)
def _(tables):
    return scaling(milk.zscore, preprocessing.scale)


@benchmark("everyday/MinMaxScaler", target=2)
def _(tables):
    return scaling(minmax_scaler, preprocessing.MinMaxScaler().fit_transform)


@benchmark("everyday/against a plain copy")
def _(tables):
    for name, X in matrices({name: SHAPES[name] for name in ("tall", "wide")}):
        for ours in standard_scaler, milk.scale, milk.zscore, minmax_scaler:
            yield Case(f"{ours.__name__} {name}", lambda: ours(X), {"copy": X.copy}, lambda a, b: a.nbytes == b.nbytes)


def scoring(ours, theirs):
    for name, *sides in labellings():
        yield Case(name, lambda: ours(*sides), {"scikit-learn": lambda: theirs(*sides)}, np.array_equal)


@benchmark("everyday/confusion_matrix", target=10)
def _(tables):
    return scoring(milk.confusion_matrix, metrics.confusion_matrix)


@benchmark("everyday/accuracy_score", target=10)
def _(tables):
    return scoring(milk.accuracy_score, metrics.accuracy_score)


@benchmark("everyday/pdist", target=2)
def _(tables):
    for name, X in matrices({"tiny": (150, 4), "tall": (4000, 10), "wide": (1000, 2000)}):
        for kind, sets in ("within", [X]), ("between", [X, X[::4] + 1]), ("to one", [X, X[:1] + 1]):
            peers = {"scikit-learn": lambda: metrics.euclidean_distances(*sets, squared=True)}
            yield Case(f"{name} {kind}", lambda: milk.pdist(*sets), peers, close)


@benchmark("everyday/train_test_split", target=1.5)
def _(tables):
    for name, X in matrices():
        y = np.arange(len(X)) % 5
        for kind, options in ("", {"random_state": 0}), (" stratified", {"random_state": 0, "stratify": y}):
            yield Case(
                name + kind,
                lambda: milk.train_test_split(X, y, **options),
                {"scikit-learn": lambda: model_selection.train_test_split(X, y, **options)},
                lambda ours, theirs: [part.shape for part in ours] == [part.shape for part in theirs],
            )
