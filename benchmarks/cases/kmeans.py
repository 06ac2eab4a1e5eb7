"""k-means: from a given start, with its seeding, and what is built on it."""

import warnings

import faiss
import numpy as np
import pandas as pd
from sklearn.cluster import KMeans
from sklearn.datasets import load_sample_image
from sklearn.decomposition import PCA
from sklearn.feature_extraction.image import extract_patches_2d

from benchmarks.harness import Case, benchmark, sklearn_peers
from milk import ConvergenceWarning
from milk.unsupervised._kmeans.lloyd import lloyd
from milk.unsupervised._kmeans.space import Space
from milk.unsupervised.kmeans import assign_centroids, kmeans, repeated_kmeans, residual_sum_squares, select_best_kmeans

STEPS = 50
ELKAN_CELLS = 3e7  # beyond these its rows × k bounds make it the slowest by far


def problems(tables):
    """(name, rows, k): the tables, and the pixels and patches of a photograph. Each in both precisions."""
    photograph = load_sample_image("china.jpg") / 255
    patches = extract_patches_2d(photograph.mean(axis=2)[::2], (8, 8)).reshape(-1, 64)
    inputs = [(table.name, table.scaled, (10, 100) if len(table) > 1500 else (10,)) for table in tables]
    inputs += [("pixels", photograph.reshape(-1, 3), (16, 64)), ("patches", patches, (10, 100))]
    inputs += [("few patches", patches[::4], (1000,))]
    for name, rows, ks in inputs:
        for k in ks:
            for dtype in "float32", "float64":
                yield f"{name} k={k} {dtype}", rows.astype(dtype), k


def awkward_problems():
    rng = np.random.default_rng(0)
    clumps = rng.normal(size=(100, 20))[rng.integers(100, size=50_000)] + rng.normal(0, 0.5, (50_000, 20))
    yield "Fortran order", np.asfortranarray(clumps), 20
    yield "frame", pd.DataFrame(clumps), 20
    yield "100 × 20,000", rng.normal(size=(100, 20_000)), 5
    yield "noise, 2 columns", rng.random((100_000, 2)), 50
    yield "noise, 50 columns", rng.normal(size=(20_000, 50)), 50
    yield "noise, 500 columns", rng.normal(size=(5_000, 500)).astype(np.float32), 20
    yield "two clusters", clumps, 2
    yield "30 rows", clumps[:30], 3
    levels = 4, 4, 4, 3, 3, 3  # those of the UCI car table, in which most rows start tied between centroids
    codes = np.indices(levels).reshape(len(levels), -1)
    yield "lattice, one-hot", np.hstack([2 * np.eye(n)[each] - 1 for n, each in zip(levels, codes, strict=True)]), 100


def ours(rows, k, max_iter=STEPS, **options):
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        return kmeans(rows, k, max_iter=max_iter, R=0, **options)


def fitted(estimator, rows):
    with warnings.catch_warnings(action="ignore"):
        estimator.fit(rows)
    return estimator.labels_, estimator.cluster_centers_


def with_faiss(rows, start, steps):
    rows = np.ascontiguousarray(rows, np.float32)
    peer = faiss.Kmeans(*start.shape[::-1], niter=steps, min_points_per_centroid=1, max_points_per_centroid=len(rows))
    peer.train(rows, init_centroids=start.astype(np.float32))
    return peer.assign(rows)[1], peer.centroids


def estimators(rows, k, **options):
    peers = {name: kind(k, random_state=0, **options) for name, kind in sklearn_peers("cluster.KMeans").items()}
    if len(rows) * k < ELKAN_CELLS:
        peers["Elkan"] = KMeans(k, random_state=0, algorithm="elkan", **options)
    return {name: lambda peer=peer: fitted(peer, rows) for name, peer in peers.items()}


def costs_within(rows, slack):
    return lambda ours, theirs: residual_sum_squares(rows, *ours) <= residual_sum_squares(rows, *theirs) * (1 + slack)


def no_worse_than_chance(rows, k):
    """Seeds are drawn at random. If a peer's run beats ours by 2%, it must not also beat our best of ten."""
    close = costs_within(rows, 0.02)
    return lambda ours, theirs: close(ours, theirs) or close(repeated_kmeans(rows, k, 10, R=0), theirs)


def random_start(rows, k):
    """`k` of the rows, and how many steps are worth taking from them: faiss does not stop at a fixed point."""
    space = Space.read(rows)
    start = space.points[np.random.default_rng(0).choice(len(rows), k, replace=False)]
    return start, max(lloyd(space.screen, space.points, start, STEPS, lambda: None).updates, 1)


def same_start(name, rows, k):
    """The peers round distances and refill empty clusters in their own ways, so the costs are only close."""
    start, steps = random_start(rows, k)
    peers = estimators(rows, k, init=start, max_iter=steps, tol=0) | {"faiss": lambda: with_faiss(rows, start, steps)}
    return Case(name, lambda: ours(rows, k, steps, centroids=start), peers, costs_within(rows, 0.01))


def seeded(name, rows, k):
    """Each seeds itself and takes up to `STEPS` steps. faiss has only random rows to start from, which cost nothing."""
    start, steps = random_start(rows, k)
    peers = estimators(rows, k, max_iter=STEPS, tol=0) | {"faiss": lambda: with_faiss(rows, start, steps)}
    return Case(name, lambda: ours(rows, k), peers, no_worse_than_chance(rows, k))


def by_default(name, rows, k):
    """We go on to Lloyd's fixed point, where the peers stop once the centroids move little."""
    return Case(name, lambda: kmeans(rows, k, R=0), estimators(rows, k), no_worse_than_chance(rows, k))


benchmark("kmeans/same start", 3)(lambda tables: (same_start(*problem) for problem in problems(tables)))
benchmark("kmeans/seeded", 3)(lambda tables: (seeded(*problem) for problem in problems(tables)))
benchmark("kmeans/defaults", 1)(lambda tables: (by_default(*problem) for problem in problems(tables)))
benchmark("kmeans/awkward", 1)(lambda _: (same_start(*problem) for problem in awkward_problems()))


@benchmark("kmeans/mahalanobis", 1)
def mahalanobis(tables):
    """The peers have no such distance, so they whiten the rows first."""
    for table in tables:
        rows = table.scaled
        whiten = PCA(np.linalg.matrix_rank(rows - rows.mean(axis=0)), whiten=True, svd_solver="covariance_eigh")
        white, chosen = whiten.fit_transform(rows), np.random.default_rng(0).choice(len(rows), 10, replace=False)

        def peer(kind):
            return fitted(kind(10, init=white[chosen], max_iter=STEPS, tol=0), whiten.fit_transform(rows))

        def agree(ours, theirs):
            return costs_within(white, 0.01)((ours[0], whiten.transform(ours[1])), theirs)

        peers = {name: lambda kind=kind: peer(kind) for name, kind in sklearn_peers("cluster.KMeans").items()}
        yield Case(table.name, lambda: ours(rows, 10, distance="mahalanobis", centroids=rows[chosen]), peers, agree)


@benchmark("kmeans/repeated", 1)
def repeated(tables):
    for table in tables:
        rows = table.scaled
        peers = estimators(rows, 10, n_init=10)
        yield Case(table.name, lambda: repeated_kmeans(rows, 10, 10, R=0), peers, costs_within(rows, 0.03))


@benchmark("kmeans/select best", 1)
def select_best(tables):
    """The peers have no criterion for k-means. They are timed on the runs alone, and asked for the k that we chose."""
    for table in tables:
        rows = table.scaled
        runs = {k: estimators(rows, k) for k in range(2, 13)}
        peers = {name: lambda name=name: {k: run[name]() for k, run in runs.items()} for name in runs[2]}
        yield Case(
            table.name,
            lambda: select_best_kmeans(rows, runs, R=0),
            peers,
            lambda ours, theirs: no_worse_than_chance(rows, len(ours[1]))(ours, theirs[len(ours[1])]),
        )


@benchmark("kmeans/assign", 1)
def assign(tables):
    for name, rows, k in problems(tables):
        centroids = ours(rows, k, 1)[1]
        twice = centroids.repeat(2, axis=0)  # a model fitted to these has those very centroids
        models = {name: kind(k, init=centroids).fit(twice) for name, kind in sklearn_peers("cluster.KMeans").items()}
        peers = {name: lambda model=model: model.predict(rows) for name, model in models.items()}
        peers["faiss"] = lambda: faiss.knn(rows, centroids, 1)[1].ravel()
        yield Case(
            name,
            lambda: assign_centroids(rows, centroids),
            peers,
            lambda ours, theirs: costs_within(rows, 1e-12)((ours, centroids), (theirs, centroids)),
        )
