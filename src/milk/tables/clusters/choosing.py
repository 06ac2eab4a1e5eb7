"""Choosing how many clusters there are, and finding them, on plain arrays."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from milk._core.labels import rows_by_code
from milk._runtime.progress import progress_bar
from milk._runtime.threads import parallel_map, serial_blas
from milk._runtime.types import Floats, Ints
from milk.unsupervised import assign_centroids, kmeans, pca, pdist, repeated_kmeans

_MOST_CLUSTERS = 12
_RUNS = 10
_SEARCHED = 2000  # rows a cluster on which runs compete. The winner then settles on all the rows
_SAMPLE = 2000  # rows on which silhouettes are measured, and that the map shows


class Partition(NamedTuple):
    """Each row's cluster, numbered from the largest; the silhouette for each k tried; and a sample of the rows."""

    assignments: Ints
    centroids: Floats
    silhouettes: dict[int, float]
    sample: Ints
    sampled_points: Floats


def best_partition(features: Floats, distinct: Ints, k: int | None, seed: int, progress: bool | None) -> Partition:
    """k-means, for `k` or else for the k with the best silhouette. `distinct` is what `distinct_rows` gives."""
    counts = range(2, max(min(_MOST_CLUSTERS, len(distinct), len(features) // 2), 2) + 1) if k is None else [k]
    # Rows that are fewer than the columns keep their distances in as many principal components.
    points = pca(features, zscore=False)[0] if 1 < len(features) < features.shape[1] // 4 else features
    random = np.random.default_rng(seed)
    shuffled = random.permutation(len(points))
    sample = np.sort(shuffled[:_SAMPLE])
    searched = np.union1d(shuffled[: _SEARCHED * max(counts)], random.choice(distinct, max(counts), replace=False))
    with progress_bar("Clustering", len(counts) + 1, progress) as advance:
        starts, silhouettes = _search(points[searched], points[sample], counts, seed, advance)
        best = starts[max(silhouettes, key=silhouettes.__getitem__)]
        members = rows_by_code(kmeans(points, len(best), centroids=best, return_centroids=False))
    centroids = np.array([features[rows].mean(axis=0) for rows in sorted(members, key=len, reverse=True) if len(rows)])
    assignments = assign_centroids(features, centroids)  # as a saved model will assign them, ties included
    shown = _with_every_cluster(sample, assignments)
    return Partition(assignments, centroids, silhouettes, shown, points[shown])


def distinct_rows(features: Floats) -> Ints:
    """One row of each kind, told apart by a random weighting. BLAS might round equal rows differently."""
    weights = np.random.default_rng(0).random(features.shape[1])
    return np.unique(np.einsum("ij,j->i", features, weights), return_index=True)[1]


def _search(
    points: Floats, sample: Floats, counts: Sequence[int], seed: int, advance: Callable[[], None]
) -> tuple[dict[int, Floats], dict[int, float]]:
    """For each number of clusters: the best of several runs' centroids, and their silhouette on the `sample`."""
    distances = np.sqrt(pdist(sample))

    def run(count: int) -> tuple[Floats, float]:
        centroids = repeated_kmeans(points, count, _RUNS, R=seed, return_assignments=False)
        score = silhouette(distances, assign_centroids(sample, centroids))
        advance()
        return centroids, score

    with serial_blas():
        centroids, scores = zip(*parallel_map(run, counts), strict=True)
    return dict(zip(counts, centroids, strict=True)), dict(zip(counts, scores, strict=True))


def _with_every_cluster(sample: Ints, assignments: Ints) -> Ints:
    """`sample`, and a row of each cluster that it misses."""
    clusters, firsts = np.unique(assignments, return_index=True)
    return np.union1d(sample, firsts[~np.isin(clusters, assignments[sample])])


def silhouette(distances: Floats, assignments: Ints) -> float:
    """How much nearer rows are to their own cluster than to the next, from -1 to 1 (Rousseeuw, 1987)."""
    members = assignments[:, None] == np.unique(assignments)
    if members.shape[1] < 2:
        return 0.0
    sizes, totals = members.sum(axis=0), distances @ members
    companions = members @ sizes - 1
    own = totals[members] / np.maximum(companions, 1)
    nearest = np.where(members, np.inf, totals / sizes).min(axis=1)
    return float(np.mean((companions > 0) * (nearest - own) / np.maximum(np.maximum(own, nearest), 1e-300)))
