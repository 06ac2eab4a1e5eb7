"""`defaultlearner` under its other name."""

from milk.supervised.defaultlearner import defaultlearner, feature_selection_simple, svm_simple

__all__ = ["defaultclassifier", "defaultlearner", "feature_selection_simple", "svm_simple"]

defaultclassifier = defaultlearner
