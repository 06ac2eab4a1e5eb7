"""Learners: each has `train(features, labels)`, which gives a model with `apply(row)`."""

from milk.supervised import (
    adaboost,
    base,
    featureselection,
    grouped,
    logistic,
    multi_label,
    perceptron,
    randomforest,
    tree,
)
from milk.supervised.lasso import lasso, lasso_learner, lasso_model_walk, lasso_walk
from milk.supervised.normalise import normaliselabels
from milk.supervised.tree import tree_learner

__all__ = [
    "adaboost",
    "base",
    "featureselection",
    "grouped",
    "lasso",
    "lasso_learner",
    "lasso_model_walk",
    "lasso_walk",
    "logistic",
    "multi_label",
    "normaliselabels",
    "perceptron",
    "randomforest",
    "tree",
    "tree_learner",
]
