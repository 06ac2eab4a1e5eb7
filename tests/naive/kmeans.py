"""Lloyd's algorithm as the textbooks give it."""

import numpy as np


def squared_distances(points, centroids, icov=None):
    differences = np.asarray(points, float)[:, None] - np.asarray(centroids, float)
    return (differences * (differences if icov is None else differences @ icov)).sum(axis=2)


def means(points, labels):
    return np.array([points[labels == j].mean(axis=0, dtype=float) for j in range(labels.max() + 1)], points.dtype)


def lloyd(points, centroids, steps, icov=None):
    labels = squared_distances(points, centroids, icov).argmin(axis=1)
    for _ in range(steps):
        centroids = means(points, labels)
        labels, before = squared_distances(points, centroids, icov).argmin(axis=1), labels
        if (labels == before).all():
            break
    return labels, centroids
