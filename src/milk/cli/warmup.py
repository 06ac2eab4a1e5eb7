"""Compiling everything ahead of time, by running a small example of each path of each algorithm.

To cover a new compiled function, call it through the public interface in one of the examples below, or add a function
marked `@_example`. Each gets the scaled wine table, once in float64 and once in float32, and its three classes.
Paths that only large inputs take need inputs just large enough. tests/test_warmup.py names any function that is missed.
"""

import functools
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np

import milk
from milk import supervised, unsupervised
from milk._runtime.cache import cache_folder
from milk._runtime.precompile import precompiling
from milk._runtime.progress import progress_bar
from milk._runtime.types import Floats, Ints
from milk.supervised import svm
from milk.unsupervised._kmeans.blockwise import Block, blockwise_kmeans

_PRECISIONS = (np.float64, np.float32)
type _Example = Callable[[Floats, Ints], None]
_EXAMPLES: list[_Example] = []


def compile_everything() -> str:
    """Fill the disk cache, so that later processes compile nothing, and give its folder."""
    if (folder := cache_folder()) is None:
        raise PermissionError("There is nowhere to keep what is compiled. Set NUMBA_CACHE_DIR to a writable folder.")
    steps = [functools.partial(_run, example, dtype) for dtype in _PRECISIONS for example in _EXAMPLES]
    with (
        warnings.catch_warnings(action="ignore"),
        precompiling(steps),
        progress_bar("Compiling", len(steps)) as advance,
    ):
        for step in steps:
            step()
            advance()
    return str(folder)


def _run(example: _Example, dtype: type) -> None:
    features, labels = milk.datasets.load("wine")
    example(milk.scale(features).astype(dtype), labels)


def _example(function: _Example) -> _Example:
    _EXAMPLES.append(function)
    return function


def _noise(rows: int, columns: int, like: Floats) -> Floats:
    return np.random.default_rng(0).random((rows, columns)).astype(like.dtype)


def _train_and_apply(learner: Any, features: Floats, labels: Ints) -> None:
    for classes in labels, labels > 0:
        _apply(learner.train(features, classes), features)


def _apply(model: Any, features: Floats) -> None:
    for dtype in _PRECISIONS:
        model.apply(features[0].astype(dtype))
        model.apply_many(features[:50].astype(dtype))


@_example
def _everyday_tools(features: Floats, labels: Ints) -> None:
    for kind in np.int64, np.int32, np.int8:
        milk.confusion_matrix(labels.astype(kind), labels)
    milk.confusion_matrix(np.arange(50), np.arange(50))
    milk.measures.curves.auc(features[:, 0], labels > 0)
    milk.MinMaxScaler().partial_fit(features).partial_fit(features).transform(features)
    milk.scale(_noise(50_000, 20, features))
    milk.train_test_split(features, stratify=labels, random_state=0)
    milk.train_test_split(features, groups=np.arange(len(labels)) // 3, random_state=0)


@_example
def _distances(features: Floats, labels: Ints) -> None:
    milk.pdist(features, features[:1])
    milk.pdist(_noise(200, 2000, features))
    unsupervised.plike(features)
    distances = milk.pdist(features).astype(features.dtype)
    for components in None, 2:
        unsupervised.pca(features, n_components=components)
    unsupervised.mds_dists(distances, 2)
    unsupervised.affinity.affinity_propagation(-distances, maxit=2)


@_example
def _trees(features: Floats, labels: Ints) -> None:
    tall = _noise(600_000, 1, features).repeat(4, axis=1)
    trees = [supervised.tree_learner(subsample=subsample, R=0) for subsample in (None, 2)]
    for learner in *trees, supervised.randomforest.rf_learner(1, R=0):
        _train_and_apply(learner, features, labels)
        learner.train(tall, tall[:, 0] > 0.5)
    for regressor in supervised.tree.tree_regressor(), supervised.randomforest.rf_regressor(1, R=0):
        _apply(regressor.train(features, labels), features)
        regressor.train(tall, tall[:, 0] > 0.5)
    _train_and_apply(supervised.adaboost.boost_learner(supervised.tree.stump_learner(), 3), features, labels)


@_example
def _boosting(features: Floats, labels: Ints) -> None:
    _train_and_apply(supervised.boosting.gb_learner(2), features, labels)


@_example
def _machines(features: Floats, labels: Ints) -> None:
    wide = _noise(8500, 100, features)
    for kernel in svm.rbf_kernel(10), svm.dot_kernel(), np.dot:
        _train_and_apply(supervised.multi.one_against_one(svm.svm_raw(kernel)), features[::6], labels[::6])
    svm.precomputed_kernel(np.eye(2))(0, 1)
    supervised.gridsearch(supervised.svm_simple(1, svm.dot_kernel()), params={"C": [1, 2]}).train(features, labels)
    for eps in 1e-3, 1e-9:
        svm.svm_raw(svm.rbf_kernel(10), eps=eps).train(wide + (wide[:, :1] > 0.5), wide[:, 0] > 0.5)


@_example
def _default_classifier(features: Floats, labels: Ints) -> None:
    _train_and_apply(milk.defaultlearner(), features, labels)
    supervised.featureselection.rank_corr(features, labels)
    milk.nfoldcrossvalidation(features, labels, 2, origins=np.arange(len(labels)) // 3)
    for rows in features, _noise(len(labels), 200, features):
        supervised.featureselection.sda(rows, labels)


@_example
def _automatic_model(features: Floats, labels: Ints) -> None:
    _train_and_apply(milk.autolearner(), features, labels)
    milk.defaultregressor().train([[str(label), f"wine number {i} of many"] for i, label in enumerate(labels)], labels)
    _apply(supervised.ridge.ridge_regressor().train(features, labels), features)


@_example
def _neighbours(features: Floats, labels: Ints) -> None:
    for rows in features, _noise(len(labels), 200, features):
        _train_and_apply(supervised.knn.kNN(3), rows, labels)
    _apply(supervised.knn.knn_regressor(3).train(features, labels), features)


@_example
def _linear_models(features: Floats, labels: Ints) -> None:
    for learner in supervised.logistic.logistic_learner(1.0), supervised.perceptron.perceptron_learner():
        _apply(learner.train(features, labels > 0), features)
    _apply(supervised.lasso_learner(0.01).train(features.T, labels), features)
    supervised.lasso_walk(features, features[0], nr_steps=4)


class _OneBlock:
    """Stands in for a Dask array."""

    def __init__(self, rows: Floats) -> None:
        self.block, self.shape = Block(0, rows), (len(rows), rows.shape[1])

    def reduce(self, function: Callable[[Block], Any], merge: Any) -> Any:
        return function(self.block)

    def map(self, function: Callable[[Block], Any]) -> Any:
        return function(self.block)


@_example
def _clusters(features: Floats, labels: Ints) -> None:
    centroids = milk.kmeans(features, 3, R=0)[1]
    milk.kmeans(_noise(20_000, 3, features), 40, max_iter=3, R=0)
    unsupervised.select_best_kmeans(features, [2, 40], R=0)
    milk.kmeans(features[[0, 0, 0]], 2, R=0)
    blockwise_kmeans(_OneBlock(features), 3, "euclidean", 2, 0)
    grid = unsupervised.som(features, (3, 3), iterations=1, R=0)
    for dtype in _PRECISIONS:
        unsupervised.assign_centroids(features.astype(dtype), centroids)
        unsupervised.putpoints(grid, features.astype(dtype), R=0)
        unsupervised.closest(grid, features[0].astype(dtype))


@_example
def _factors(features: Floats, labels: Ints) -> None:
    divergence = functools.partial(unsupervised.lee_seung, cost="i-div")
    sparse = functools.partial(unsupervised.sparse_nnmf, sparsenessW=0.5, sparsenessH=0.5)
    for factorise in unsupervised.lee_seung, divergence, sparse, unsupervised.hals_nnmf:
        for matrix in abs(features), _noise(50, 50, features):
            factorise(matrix, 2, max_iter=5, R=0)
