"""Learners: each has `train(features, labels)`, which gives a model with `apply(row)`."""

from milk.supervised import base, featureselection
from milk.supervised.normalise import normaliselabels

__all__ = [
    "base",
    "featureselection",
    "normaliselabels",
]
