"""milk: a tuned classifier, and an accuracy you can trust, in seconds."""

from milk import datasets, ext, measures, preprocessing, supervised, unsupervised, utils
from milk._core.errors import ConvergenceWarning
from milk._core.record import rebuild as rebuild  # pickles call it
from milk._core.storage import load, save
from milk.measures import accuracy_score, confusion_matrix
from milk.nfoldcrossvalidation import nfoldcrossvalidation
from milk.preprocessing import MinMaxScaler, StandardScaler, scale, train_test_split
from milk.supervised import autolearner, defaultclassifier, defaultlearner
from milk.unsupervised import kmeans, pca, pdist, zscore

__version__ = "1.0.0"

__all__ = [
    "ConvergenceWarning",
    "MinMaxScaler",
    "StandardScaler",
    "accuracy_score",
    "autolearner",
    "confusion_matrix",
    "datasets",
    "defaultclassifier",
    "defaultlearner",
    "ext",
    "kmeans",
    "load",
    "measures",
    "nfoldcrossvalidation",
    "pca",
    "pdist",
    "preprocessing",
    "save",
    "scale",
    "supervised",
    "train_test_split",
    "unsupervised",
    "utils",
    "zscore",
]
