"""Dealing rows into folds, and cross-validating a quick learner on many of them."""

from functools import partial

import numpy as np
from sklearn.model_selection import GroupKFold, StratifiedGroupKFold, StratifiedKFold, cross_val_predict

from benchmarks.harness import Case, benchmark, sklearn_peers
from milk.measures.nfoldcrossvalidation import foldgenerator, nfoldcrossvalidation
from milk.supervised.logistic import logistic_learner

MANY = 1_000_000
NAMES = np.array(["ant", "bee", "cow"])


def made(rows, grouped, kind, classes):
    """A name, codes, the labels in the form `kind`, origins, and scikit-learn's splitter for them."""
    rng = np.random.default_rng(0)
    codes, origins = rng.integers(classes, size=rows), rng.integers(rows // 5, size=rows) if grouped else None
    # StratifiedGroupKFold would take minutes on many rows, so there the peer is spared stratifying.
    splitter = StratifiedKFold if not grouped else GroupKFold if rows == MANY else StratifiedGroupKFold
    name = f"{rows} rows, {kind.__name__}{', origins' if grouped else ''}"
    return name, codes, codes if kind is int else NAMES.astype(kind)[codes], origins, splitter(5)


@benchmark("folds/deal", target=2)
def dealing(_):
    few = (150, False, int), (150, True, int), (10_000, True, int)
    for shape in *few, (MANY, False, int), (MANY, False, str), (MANY, False, object), (MANY, True, int):
        name, codes, labels, origins, splitter = made(*shape, classes=3)

        def unevenness(tests):
            return np.var([np.bincount(codes[test], minlength=3) for test in tests], axis=0).sum()

        yield Case(
            name,
            lambda: [test for _, test in foldgenerator(labels, 5, origins)],
            {"scikit-learn": lambda: [test for _, test in splitter.split(codes, labels, origins)]},
            lambda ours, theirs: unevenness(ours) <= unevenness(theirs) + 1e-9,
        )


@benchmark("folds/validate", target=2)
def validating(_):
    """Logistic regression on four columns, so that the folds themselves are much of the work."""
    peers = sklearn_peers("linear_model.LogisticRegression")
    for shape in (MANY, False, int), (MANY, False, str), (MANY, True, int):
        name, codes, labels, origins, splitter = made(*shape, classes=2)
        features = np.random.default_rng(1).normal(size=(MANY, 4)) + codes[:, None]

        def theirs(kind, jobs):
            return cross_val_predict(kind(), features, labels, groups=origins, cv=splitter, n_jobs=jobs)

        yield Case(
            name,
            lambda: nfoldcrossvalidation(features, labels, 5, logistic_learner(1.0), origins, True)[2],
            {f"{peer}, n_jobs={jobs}": partial(theirs, kind, jobs) for peer, kind in peers.items() for jobs in (1, -1)},
            lambda ours, theirs: np.mean(ours == labels) >= np.mean(theirs == labels) - 0.001,
        )
