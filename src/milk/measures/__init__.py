"""Scores, curves and cross-validation."""

from milk.measures import cluster_agreement, curves, nfoldcrossvalidation
from milk.measures.measures import (
    accuracy,
    accuracy_score,
    bayesian_significance,
    confusion_matrix,
    waccuracy,
    zero_one_loss,
)

__all__ = [
    "accuracy",
    "accuracy_score",
    "bayesian_significance",
    "cluster_agreement",
    "confusion_matrix",
    "curves",
    "nfoldcrossvalidation",
    "waccuracy",
    "zero_one_loss",
]
