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


def blobs(rng, k, size, columns, apart=30):
    centres = rng.permutation(k * 3)[:k, None] * apart + rng.normal(size=(k, columns)) * (columns > 1) * apart / 8
    return rng.normal(centres.repeat(size, axis=0)), np.arange(k).repeat(size)


def same_partition(a, b):
    return len(set(zip(a, b, strict=True))) == len(set(a)) == len(set(b))


def assert_fixed_point(points, labels, centroids, icov=None):
    np.testing.assert_array_equal(labels, squared_distances(points, centroids, icov).argmin(axis=1))
    np.testing.assert_allclose(centroids, means(points, labels), rtol=1e-6 if points.itemsize == 4 else 1e-11)
