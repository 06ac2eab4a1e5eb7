"""Clustering and decomposition."""

from milk.unsupervised.gaussianmixture import AIC, BIC
from milk.unsupervised.kmeans import assign_centroids, kmeans, repeated_kmeans, select_best_kmeans
from milk.unsupervised.normalise import center, zscore
from milk.unsupervised.pdist import pdist, plike

__all__ = [
    "AIC",
    "BIC",
    "assign_centroids",
    "center",
    "kmeans",
    "pdist",
    "plike",
    "repeated_kmeans",
    "select_best_kmeans",
    "zscore",
]
