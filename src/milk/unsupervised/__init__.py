"""Clustering and decomposition."""

from milk.unsupervised.normalise import center, zscore

__all__ = [
    "center",
    "zscore",
]
