"""The table of learners that the tests in this folder hold to the same promises. A new learner needs one line."""

import functools
from dataclasses import dataclass

import numpy as np
import pytest
from numpy.testing import assert_allclose

from milk._core.learner import Learner
from milk.supervised import defaultlearner, gridsearch
from milk.supervised.adaboost import boost_learner
from milk.supervised.blend import autolearner, blend_learner, defaultregressor
from milk.supervised.boosting import gb_learner, gb_regressor
from milk.supervised.classifier import ctransforms
from milk.supervised.featureselection import featureselector, rank_corr, sda, sda_filter, select_n_best
from milk.supervised.grouped import filter_outliers, mean_learner, voting_learner
from milk.supervised.knn import kNN, knn_regressor
from milk.supervised.lasso import lasso_learner
from milk.supervised.linear import linear_learner, linear_regressor
from milk.supervised.logistic import logistic_learner
from milk.supervised.multi import ecoc_learner, multi_tree_learner, one_against_one, one_against_rest
from milk.supervised.multi_label import one_by_one
from milk.supervised.normalise import chkfinite, interval_normalise, zscore_normalise
from milk.supervised.perceptron import perceptron_learner
from milk.supervised.randomforest import rf_learner, rf_regressor
from milk.supervised.ridge import kernel_regressor, ridge_regressor
from milk.supervised.svm import (
    dot_kernel,
    polynomial_kernel,
    rbf_kernel,
    svm_binary,
    svm_raw,
    svm_sigmoidal_correction,
    svm_to_binary,
)
from milk.supervised.tree import stump_learner, tree_learner, tree_regressor


@dataclass(frozen=True)
class Entry:
    learner: Learner
    """With a fixed `R`, if it has one, and options that make it quick."""
    gives: str = "labels"
    """What `apply` gives: 'labels', 'scores' (a margin or a probability), 'numbers', 'sets' or 'features'."""
    binary: bool = False
    nan: bool = False
    """Whether NaN among the features has a meaning."""
    weights: bool = True
    """Whether weights are honoured. If not, they are refused."""
    groups: bool = False
    """Whether an example is a group of rows."""
    text: bool = False
    """Whether a column of strings is read as categories or words. If not, it is refused."""
    fewest_rows: int = 2
    """To train on. Fewer may be refused."""


SVM = svm_raw(rbf_kernel(16.0))

LEARNERS = [
    # featureselection
    Entry(sda_filter(), "features"),
    Entry(featureselector(sda), "features"),
    Entry(select_n_best(2, rank_corr), "features", weights=False),
    # normalise
    Entry(chkfinite(), "features", nan=True),
    Entry(interval_normalise(), "features"),
    Entry(zscore_normalise(), "features"),
    # classifier, svm, multi, gridsearch, defaultlearner
    Entry(SVM, "scores", binary=True),
    Entry(svm_to_binary(svm_raw(polynomial_kernel(2), 0.01)), binary=True),
    Entry(ctransforms(zscore_normalise(), SVM, svm_binary()), binary=True),
    Entry(ctransforms(SVM, svm_sigmoidal_correction()), "scores", binary=True),
    Entry(one_against_one(SVM)),
    Entry(one_against_rest(svm_raw(dot_kernel()))),
    Entry(ecoc_learner(logistic_learner(alpha=1.0))),
    Entry(multi_tree_learner(SVM)),
    Entry(gridsearch(one_against_one(SVM), params={"C": [0.1, 1, 10]}, annotate=True)),
    Entry(defaultlearner(), nan=True),
    # knn
    Entry(kNN(3), fewest_rows=3),
    Entry(knn_regressor(3), "numbers", fewest_rows=3),
    # lasso
    Entry(ctransforms(lasso_learner(0.01)), "numbers"),
    Entry(gridsearch(lasso_learner(), params={"lam": [0.01, 10]}), "numbers"),
    # tree, randomforest, adaboost, blend
    Entry(tree_learner(R=0), nan=True),
    Entry(tree_regressor(R=0, min_leaf=5), "numbers", nan=True),
    Entry(rf_learner(11, R=0), nan=True),
    Entry(rf_regressor(11, R=0), "numbers", nan=True),
    Entry(boost_learner(stump_learner(), 10), nan=True),
    Entry(blend_learner(tree_learner(R=0), rf_learner(5, R=0)), nan=True),
    Entry(blend_learner(ridge_regressor(1.0), knn_regressor(1)), "numbers"),
    Entry(autolearner(), nan=True, text=True),
    Entry(defaultregressor(), "numbers", nan=True, text=True),
    # linear, ridge
    Entry(linear_learner(), nan=True, text=True),
    Entry(linear_regressor(), "numbers", nan=True, text=True),
    Entry(ridge_regressor(), "numbers"),
    Entry(kernel_regressor(), "numbers", nan=True, text=True),
    # boosting
    Entry(gb_learner(rate=0.2, depth=3), nan=True, text=True),
    Entry(gb_learner(20, 0.2), nan=True, text=True),
    Entry(gb_regressor(rate=0.2, depth=3), "numbers", nan=True, text=True),
    Entry(gb_regressor(30, 0.2, 3, loss="absolute"), "numbers", nan=True, text=True),
    Entry(gridsearch(gb_learner(depth=2), params={"rounds": [5, 10]}, nfolds=2), nan=True, text=True),
    # logistic, perceptron, grouped, multi_label
    Entry(logistic_learner(), "scores", binary=True),
    Entry(perceptron_learner(), binary=True),
    Entry(voting_learner(tree_learner(R=0)), groups=True, nan=True),
    Entry(mean_learner(logistic_learner(alpha=1.0)), "scores", binary=True, groups=True),
    Entry(filter_outliers(0.5, 2), "features", groups=True),
    Entry(one_by_one(logistic_learner(alpha=1.0)), "sets"),
]


def each(condition=lambda _: True):
    """Run a test for each entry that meets `condition`."""
    overlap = pytest.mark.filterwarnings("ignore:perceptron_learner found no plane")
    cases = [
        pytest.param(entry, id=type(entry.learner).__name__, marks=overlap) for entry in filter(condition, LEARNERS)
    ]
    return pytest.mark.parametrize("entry", cases)


def supervised(entry):
    return entry.learner._needs_labels()


def classifies(entry):
    return entry.gives in ("labels", "scores")


def regresses(entry):
    return entry.gives == "numbers"


def of_rows(entry):
    return not entry.groups


def table(entry, seed=0, rows=90):
    """Overlapping classes, to whose codes a regressor's target adds a fraction. The features are whole numbers."""
    rng = np.random.default_rng(seed)
    codes = rng.permutation(rows) % (2 if entry.binary else 3)
    features = np.rint(1.5 * rng.normal(size=(rows, 4)) + 3 * np.eye(4)[codes])
    labels = codes + rng.integers(32, size=rows) / 64 if regresses(entry) else codes
    return np.stack([features, features + 1, features - 1], axis=1) if entry.groups else features, labels


def train(entry, features, labels, **keywords):
    return entry.learner.train(features, [[x] for x in labels] if entry.gives == "sets" else labels, **keywords)


def queries(entry):
    return table(entry, seed=1, rows=40)[0]


@functools.cache
def model_of(entry):
    return train(entry, *table(entry))


def plain(outputs):
    return [np.asarray(output).tolist() for output in outputs]


def outputs(entry, model):
    return plain(model.apply_many(queries(entry)))


def expected(entry):
    return outputs(entry, model_of(entry))


def assert_close(entry, actual, wanted, tolerance):
    if entry.gives in ("labels", "sets"):
        assert actual == wanted
    else:
        assert_allclose(actual, wanted, rtol=tolerance, atol=tolerance)
