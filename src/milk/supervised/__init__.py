"""Learners: each has `train(features, labels)`, which gives a model with `apply(row)`."""

from milk.supervised import (
    adaboost,
    base,
    blend,
    boosting,
    classifier,
    featureselection,
    grouped,
    knn,
    linear,
    logistic,
    multi,
    multi_label,
    normalise,
    perceptron,
    randomforest,
    ridge,
    svm,
    tree,
)
from milk.supervised.blend import autolearner, defaultregressor
from milk.supervised.defaultclassifier import defaultclassifier
from milk.supervised.defaultlearner import defaultlearner, feature_selection_simple, svm_simple
from milk.supervised.gridsearch import gridsearch
from milk.supervised.lasso import lasso, lasso_learner, lasso_model_walk, lasso_walk
from milk.supervised.normalise import normaliselabels
from milk.supervised.tree import tree_learner

__all__ = [
    "adaboost",
    "autolearner",
    "base",
    "blend",
    "boosting",
    "classifier",
    "defaultclassifier",
    "defaultlearner",
    "defaultregressor",
    "feature_selection_simple",
    "featureselection",
    "gridsearch",
    "grouped",
    "knn",
    "lasso",
    "lasso_learner",
    "lasso_model_walk",
    "lasso_walk",
    "linear",
    "logistic",
    "multi",
    "multi_label",
    "normalise",
    "normaliselabels",
    "perceptron",
    "randomforest",
    "ridge",
    "svm",
    "svm_simple",
    "tree",
    "tree_learner",
]
