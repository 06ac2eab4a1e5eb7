"""Clustering and decomposition."""

from milk.unsupervised.affinity import affinity_propagation
from milk.unsupervised.gaussianmixture import AIC, BIC
from milk.unsupervised.kmeans import assign_centroids, kmeans, repeated_kmeans, select_best_kmeans
from milk.unsupervised.nnmf import hals_nnmf, lee_seung, sparse_nnmf
from milk.unsupervised.normalise import center, zscore
from milk.unsupervised.pca import mds, mds_dists, pca
from milk.unsupervised.pdist import pdist, plike
from milk.unsupervised.som import closest, putpoints, som

__all__ = [
    "AIC",
    "BIC",
    "affinity_propagation",
    "assign_centroids",
    "center",
    "closest",
    "hals_nnmf",
    "kmeans",
    "lee_seung",
    "mds",
    "mds_dists",
    "pca",
    "pdist",
    "plike",
    "putpoints",
    "repeated_kmeans",
    "select_best_kmeans",
    "som",
    "sparse_nnmf",
    "zscore",
]
