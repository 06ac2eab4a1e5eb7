"""Nearest neighbours by sorting every distance."""

import numpy as np

from tests.naive.kmeans import squared_distances


def neighbours(points, queries, k):
    return squared_distances(queries, points).argsort(axis=1, kind="stable")[:, :k]


def predict(points, labels, queries, k, weights=None):
    weights = np.ones(len(points)) if weights is None else weights
    return [
        max(labels[nearest], key=lambda label: weights[nearest][labels[nearest] == label].sum())
        for nearest in neighbours(points, queries, k)
    ]
