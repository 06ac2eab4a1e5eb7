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
from milk.measures.probabilities import average_precision, log_loss
from milk.measures.regression import mae, r2, rmse

__all__ = [
    "accuracy",
    "accuracy_score",
    "average_precision",
    "bayesian_significance",
    "cluster_agreement",
    "confusion_matrix",
    "curves",
    "log_loss",
    "mae",
    "nfoldcrossvalidation",
    "r2",
    "rmse",
    "waccuracy",
    "zero_one_loss",
]
