"""milk: the best model for a table, and an estimate you can trust, in seconds."""

from typing import TYPE_CHECKING, Any

from milk import datasets, ext, measures, preprocessing, supervised, tables, unsupervised, utils
from milk._core.record import rebuild as rebuild  # pickles call it
from milk._core.storage.archive import load, save
from milk._runtime.errors import ConvergenceWarning
from milk._runtime.version import __version__ as __version__
from milk.measures import accuracy_score, confusion_matrix
from milk.measures.nfoldcrossvalidation import held_out
from milk.nfoldcrossvalidation import nfoldcrossvalidation
from milk.preprocessing import MinMaxScaler, StandardScaler, scale, train_test_split
from milk.supervised import autolearner, defaultclassifier, defaultlearner, defaultregressor
from milk.unsupervised import kmeans, pca, pdist, zscore

if TYPE_CHECKING:
    from milk.tables import evaluate, read_table, train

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
    "defaultregressor",
    "evaluate",
    "ext",
    "held_out",
    "kmeans",
    "load",
    "measures",
    "nfoldcrossvalidation",
    "pca",
    "pdist",
    "preprocessing",
    "read_table",
    "save",
    "scale",
    "supervised",
    "tables",
    "train",
    "train_test_split",
    "unsupervised",
    "utils",
    "zscore",
]


def __getattr__(name: str) -> Any:
    if name not in ("evaluate", "read_table", "train"):  # these load Polars, so they wait until they are wanted
        raise AttributeError(f"module 'milk' has no attribute {name!r}")
    return getattr(tables, name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
