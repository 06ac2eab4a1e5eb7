"""PCA, MDS, self-organising maps, NMF and affinity propagation."""

import warnings

import numpy as np
from sklearn.cluster import affinity_propagation
from sklearn.decomposition import NMF
from sklearn.manifold import ClassicalMDS
from sklearn.metrics import adjusted_rand_score, pairwise_distances_argmin_min
from sklearn.preprocessing import minmax_scale

from benchmarks.harness import Case, benchmark, sklearn_peers
from benchmarks.tables import Table, awkward
from milk import pdist, unsupervised
from milk._runtime.threads import serial_blas

STEPS = 50  # of NMF, where both sides take the same number
SOM_UPDATES = 5000


def quietly(function, *arguments, **keywords):
    """A contender that may stop at its limit of iterations."""

    def call():
        with warnings.catch_warnings(action="ignore"):
            return function(*arguments, **keywords)

    return call


def sample(table, rows):
    return table.scaled[np.random.default_rng(0).permutation(len(table))[:rows]]


def awkward_tables():
    """Those that differ in their features, shifted so that NMF can take them too."""
    for table, form in awkward():
        if table.name not in ("100 classes", "1:100"):
            yield Table(table.name, form(table.features - table.features.min()), table.labels)


def as_much_variance(ours, theirs):
    variance, peer_variance = (np.asarray(scores).var(axis=0, dtype=float).sum() for scores in (ours, theirs))
    return ours.shape == theirs.shape and variance >= peer_variance * (1 - np.finfo(ours.dtype).eps ** 0.6)


def pca_cases(tables, count):
    for table in (table for table in tables if min(table.features.shape) > (count or 0)):
        X, peers = table.features, sklearn_peers("decomposition.PCA")
        if X.shape[1] > 5000:
            peers.pop("intelex", None)  # it decomposes the columns' covariance, which takes minutes
        yield Case(
            table.name,
            lambda: unsupervised.pca(X, zscore=False, n_components=count)[0],
            {name: quietly(PCA(count).fit_transform, X) for name, PCA in peers.items()},
            as_much_variance,
        )


benchmark("pca, all components", 1.2)(lambda tables: pca_cases(tables, None))
benchmark("pca, 10 components", 2)(lambda tables: pca_cases(tables, 10))
benchmark("pca, all components, awkward")(lambda _: pca_cases(awkward_tables(), None))
benchmark("pca, 10 components, awkward")(lambda _: pca_cases(awkward_tables(), 10))


@benchmark("mds", 10)
def mds(tables):
    for table in tables:
        X = sample(table, 2000)
        peer = {"scikit-learn": lambda: ClassicalMDS(2).fit_transform(X)}
        yield Case(table.name, lambda: unsupervised.mds(X, 2), peer, as_much_variance)


@benchmark("mds_dists", 10)
def mds_dists(tables):
    for table in tables:
        D = pdist(sample(table, 2000), distance="euclidean")
        peer = {"scikit-learn": lambda: ClassicalMDS(2, metric="precomputed").fit_transform(D)}
        yield Case(table.name, lambda: unsupervised.mds_dists(D, 2, distance="euclidean"), peer, as_much_variance)


def minisom(X, side, passes):
    from minisom import MiniSom

    peer = MiniSom(side, side, X.shape[1], random_seed=0)
    peer.random_weights_init(X)
    peer.train(X, passes * len(X), random_order=True)
    return peer.get_weights()


def quantisation_error(X, grid):
    return pairwise_distances_argmin_min(X, grid.reshape(-1, X.shape[1]))[1].mean()


@benchmark("som", 20)
def som(tables):
    for table in tables:
        X = sample(table, 2000)
        side, passes = 20 if len(X) > 1000 else 8, max(SOM_UPDATES // len(X), 10)
        yield Case(
            f"{table.name} {side}×{side}",
            lambda: unsupervised.som(X, (side, side), passes, R=0),
            {"MiniSom": lambda: minisom(X, side, passes)},
            lambda ours, theirs: quantisation_error(X, ours) <= quantisation_error(X, theirs),
        )


def nmf_problems(tables):
    for table in tables:
        V = table.features if np.min(table.features) >= 0 else minmax_scale(table.features).clip(0)
        rank = min(max(V.shape[1] // 4, 2), 20 if V.shape[1] > 100 else 10)
        yield f"{table.name} r={rank}", V, rank


def sklearn_nmf(V, rank, **options):
    peer = NMF(rank, random_state=0, **options)
    return peer.fit_transform(V), peer.components_


def fits_within(V, slack):
    return lambda ours, theirs: np.linalg.norm(V - np.dot(*ours)) <= np.linalg.norm(V - np.dot(*theirs)) * (1 + slack)


def fits_alike(V):
    norm = np.linalg.norm
    return lambda ours, theirs: norm(np.dot(*ours) - V) < norm(np.dot(*theirs) - V) + 0.05 * norm(V)


def nmf_peers(V, rank, **options):
    """On small tables, BLAS's threads can cost scikit-learn more than they gain."""
    call = quietly(sklearn_nmf, V, rank, **options)
    return {"scikit-learn": call, "scikit-learn, serial BLAS": serial_blas()(call)}


@benchmark("hals_nnmf, defaults", 2)
def hals_nnmf(tables):
    for name, V, rank in nmf_problems(tables):
        yield Case(name, quietly(unsupervised.hals_nnmf, V, rank, R=0), nmf_peers(V, rank), fits_within(V, 0.01))


@benchmark("hals_nnmf, to the same error", 3)
def hals_nnmf_to_the_same_error(tables):
    """scikit-learn's defaults can stop far short of a minimum, so milk gets only the iterations to match them."""
    for name, V, rank in nmf_problems(tables):
        peers, as_good = nmf_peers(V, rank), fits_within(V, 0.01)
        theirs = peers["scikit-learn, serial BLAS"]()
        calls = [quietly(unsupervised.hals_nnmf, V, rank, 2**power, R=0) for power in range(11)]
        yield Case(name, next((call for call in calls if as_good(call(), theirs)), calls[-1]), peers, as_good)


benchmark("hals_nnmf, to the same error, awkward")(lambda _: hals_nnmf_to_the_same_error(awkward_tables()))


def mean_sparseness(vectors):
    root = np.sqrt(vectors.shape[1])
    return np.mean([(root - each.sum() / np.linalg.norm(each)) / (root - 1) for each in vectors if each.any()])


@benchmark("sparse_nnmf", 2)
def sparse_nnmf(tables):
    """The nearest peer has an L1 penalty. Each of our components must have the mean sparseness that it gives."""
    for name, V, rank in nmf_problems(tables):
        penalty = 0.01 * V.mean() ** 1.5
        peers = nmf_peers(V, rank, alpha_W=penalty, l1_ratio=1, max_iter=STEPS, tol=0)
        W, H = peers["scikit-learn, serial BLAS"]()
        for side, components in ("W", W.T), ("H", H):
            asked = {f"sparseness{side}": mean_sparseness(components)}
            ours = quietly(unsupervised.sparse_nnmf, V, rank, max_iter=STEPS, tol=0, R=0, **asked)
            yield Case(f"{name} {side}", ours, peers, fits_alike(V))


def lee_seung_cases(tables, cost, loss):
    """The same updates from different random starts, so the errors are only alike."""
    for name, V, rank in nmf_problems(tables):
        options = {"solver": "mu", "beta_loss": loss, "init": "random", "max_iter": STEPS, "tol": 0}
        yield Case(
            name,
            lambda: unsupervised.lee_seung(V, rank, cost, max_iter=STEPS, tol=0, R=0),
            nmf_peers(V, rank, **options),
            fits_alike(V),
        )


benchmark("lee_seung, norm2", 2)(lambda tables: lee_seung_cases(tables, "norm2", "frobenius"))
benchmark("lee_seung, i-div", 2)(lambda tables: lee_seung_cases(tables, "i-div", "kullback-leibler"))


@benchmark("affinity_propagation", 3)
def affinity(tables):
    for table in tables:
        S = -pdist(sample(table, 1000))
        yield Case(
            table.name,
            quietly(unsupervised.affinity_propagation, S, damping=0.8),
            {"scikit-learn": quietly(affinity_propagation, S, convergence_iter=30, damping=0.8, random_state=0)},
            lambda ours, theirs: adjusted_rand_score(ours[1], theirs[1]) > 0.9,
        )
