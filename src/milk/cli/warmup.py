"""Compiling every kernel ahead of time, by using each algorithm once in each precision."""

import functools
import warnings
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

import milk
from milk import measures, supervised, unsupervised
from milk._core.progress import progress_bar
from milk._kernels.types import Floats, Ints
from milk.supervised import svm
from milk.tables.learners import RECIPES


def compile_everything() -> None:
    """Fill the disk cache, so that later processes compile nothing."""
    features, labels = milk.datasets.load("wine")
    uses = [use for dtype in (np.float64, np.float32) for use in _uses(milk.scale(features).astype(dtype), labels)]
    with warnings.catch_warnings(action="ignore"), progress_bar("Compiling", len(uses)) as advance:
        for use in uses:
            use()
            advance()


def _uses(features: Floats, labels: Ints) -> Iterator[Callable[[], Any]]:
    for learner in _learners():
        yield functools.partial(_train_and_apply, learner, features, labels > 0)
    for name in RECIPES:
        yield functools.partial(milk.evaluate, milk.datasets.path("penguins"), "species", learner=name, nfolds=2)
    yield lambda: _train_and_apply(milk.defaultclassifier(), features, labels)
    yield lambda: milk.nfoldcrossvalidation(features, labels, 3, supervised.tree_learner(), np.arange(len(labels)) // 3)
    yield lambda: supervised.lasso_walk(features.T, labels, nr_steps=4)
    yield lambda: supervised.lasso(features, features[0], lam=0.01)
    yield lambda: milk.MinMaxScaler().fit_transform(features)
    yield lambda: milk.train_test_split(features, stratify=labels, random_state=0)
    yield lambda: (measures.accuracy_score(labels, labels), measures.confusion_matrix(labels, labels))
    yield lambda: (milk.pdist(features), milk.pdist(features, features[:9]), unsupervised.plike(features))
    yield lambda: unsupervised.select_best_kmeans(features, [2, 3, 40], R=0)
    yield lambda: (milk.pca(features), unsupervised.mds(features, 2))
    yield lambda: unsupervised.som(features, (3, 3), iterations=1, R=0)
    yield lambda: unsupervised.affinity.affinity_propagation(-milk.pdist(features))
    for factorise in (unsupervised.lee_seung, unsupervised.sparse_nnmf, unsupervised.hals_nnmf):
        yield functools.partial(factorise, abs(features), 2, max_iter=5, R=0)


def _learners() -> list[Any]:
    kernels = [svm.rbf_kernel(10), svm.polynomial_kernel(2), svm.dot_kernel()]
    return [
        *(svm.svm_to_binary(svm.svm_raw(kernel)) for kernel in kernels),
        milk.autolearner(),
        supervised.knn.kNN(3),
        supervised.adaboost.boost_learner(supervised.tree.stump_learner(), 3),
        supervised.logistic.logistic_learner(1.0),
        supervised.perceptron.perceptron_learner(),
    ]


def _train_and_apply(learner: Any, features: Floats, labels: Any) -> None:
    model = learner.train(features, labels)
    model.apply(features[0])
    model.apply_many(features)
