"""Learners: each has `train(features, labels)`, which gives a model with `apply(row)`."""

from milk.supervised import adaboost, base, featureselection, randomforest, tree
from milk.supervised.normalise import normaliselabels
from milk.supervised.tree import tree_learner

__all__ = [
    "adaboost",
    "base",
    "featureselection",
    "normaliselabels",
    "randomforest",
    "tree",
    "tree_learner",
]
