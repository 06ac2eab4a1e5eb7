"""Curves, and the agreement of two clusterings, on a million rows."""

import numpy as np
from sklearn import metrics

from benchmarks.harness import Case, benchmark
from milk.measures import cluster_agreement, curves

ROWS = 1_000_000


@benchmark("scores/curves", target=2)
def ranking(_):
    rng = np.random.default_rng(0)
    labels = rng.integers(2, size=ROWS)
    distinct = rng.normal(size=ROWS) + labels
    contenders = {
        curves.auc: lambda values: metrics.roc_auc_score(labels, values),
        curves.roc: lambda values: metrics.roc_curve(labels, values, drop_intermediate=False)[:2],
        curves.precision_recall: lambda values: metrics.precision_recall_curve(labels, values)[:2],
    }
    for kind, values in ("distinct", distinct), ("tied", distinct.round(1)):
        for ours, theirs in contenders.items():
            peers = {"scikit-learn": lambda: theirs(values)}
            yield Case(f"{ours.__name__}, {kind}", lambda: ours(values, labels), peers, np.allclose)


@benchmark("scores/agreement", target=2)
def agreement(_):
    rng = np.random.default_rng(0)
    for clusters in 10, 1000, 100_000:
        known = rng.integers(clusters, size=ROWS)
        found = np.where(rng.random(ROWS) < 0.5, known, rng.integers(clusters, size=ROWS))
        yield Case(
            f"{clusters} clusters",
            lambda: cluster_agreement.rand_arand_jaccard(found, known)[1],
            {"scikit-learn": lambda: metrics.adjusted_rand_score(known, found)},
            np.isclose,
        )
