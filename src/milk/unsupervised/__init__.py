"""Clustering and decomposition."""

from milk.unsupervised.normalise import center, zscore
from milk.unsupervised.pdist import pdist, plike

__all__ = [
    "center",
    "pdist",
    "plike",
    "zscore",
]
