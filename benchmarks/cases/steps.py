"""Choosing columns, and learning from groups of rows. The peers are what one would write without milk."""

import numpy as np
from scipy.stats import rankdata

from benchmarks.harness import Case, benchmark, sklearn_peers
from benchmarks.tables import awkward
from milk.supervised.featureselection import rank_corr
from milk.supervised.grouped import filter_outliers, mean_learner, voting_learner
from milk.supervised.logistic import logistic_learner


def rank_correlations(features, labels):
    ranks, indicators = rankdata(features, axis=0), labels[:, None] == np.unique(labels)
    ranks, indicators = ranks - ranks.mean(axis=0), indicators - indicators.mean(axis=0)
    return ((indicators.T @ ranks) ** 2 / np.outer((indicators**2).sum(axis=0), (ranks**2).sum(axis=0))).max(axis=0)


@benchmark("steps/rank_corr", target=2)
def ranks(_):
    for table in (table for table, _ in awkward() if table.name in ("100x20000", "100 classes", "200k rows")):
        arguments = table.features, table.labels
        yield Case(
            table.name, lambda: rank_corr(*arguments), {"SciPy": lambda: rank_correlations(*arguments)}, np.allclose
        )


def mean_outputs(method, kind, groups, labels):
    rows, sizes = np.concatenate(groups), np.array([len(group) for group in groups])
    outputs = getattr(kind().fit(rows, labels.repeat(sizes)), method)(np.concatenate(groups))
    return np.add.reduceat(outputs.reshape(len(rows), -1)[:, -1], sizes.cumsum() - sizes) / sizes


def inliers(group):
    distances = np.square((group - group.mean(axis=0)) / group.std(axis=0)).sum(axis=1)
    return group[np.sort(distances.argsort()[: max(int(0.9 * len(group)), 3)])]


@benchmark("steps/grouped", target=2)
def grouped(_):
    rng, base, peers = np.random.default_rng(0), logistic_learner(1.0), sklearn_peers("linear_model.LogisticRegression")
    for count, size in (20_000, 5), (200, 500):
        labels = np.arange(count) % 2
        groups = [rng.normal(size=(size + 2 * rng.integers(3), 10)) + label / 2 for label in labels]
        for learner, method in (voting_learner(base), "predict"), (mean_learner(base), "predict_proba"):
            yield Case(
                f"{count} groups, {type(learner).__name__}",
                lambda: learner.train(groups, labels).apply_many(groups),
                {peer: lambda kind=kind: mean_outputs(method, kind, groups, labels) for peer, kind in peers.items()},
                lambda ours, theirs: np.mean((ours > 0.5) == (theirs > 0.5)) > 0.99,
            )
        yield Case(
            f"{count} groups, filter_outliers",
            lambda: filter_outliers().train(groups).apply_many(groups),
            {"NumPy": lambda: list(map(inliers, groups))},
            lambda ours, theirs: all(map(np.array_equal, ours, theirs, strict=True)),
        )
