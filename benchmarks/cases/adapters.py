"""The scikit-learn estimators: against their namesakes, and against the learners behind them, which is the limit."""

import warnings

import numpy as np

import milk
from benchmarks.harness import Case, benchmark, sklearn_peers
from milk.ext import sklearn as adapters
from milk.supervised import lasso_learner, svm_simple
from milk.supervised.knn import kNN
from milk.supervised.randomforest import rf_learner
from milk.supervised.svm import rbf_kernel


def jobs(table):
    """For each estimator: its path in scikit-learn, its parameters, the same work without it, and the loss."""
    X, y = table.scaled, table.labels
    train, labels, test, truth = X[::2].copy(), y[::2].copy(), X[1::2].copy(), y[1::2]

    def classifying(path, parameters, learner):
        def direct():
            return learner.train(train, labels).apply_many(test)

        return path, parameters, direct, lambda predicted: np.mean(predicted != truth) + 0.5

    def clustered():
        return milk.unsupervised.assign_centroids(test, milk.kmeans(train, 16, centroids=train[:16])[1])

    def spread(clusters):
        return sum(len(rows) * rows.var(axis=0).sum() for rows in (test[clusters == c] for c in set(clusters)))

    def regressed():
        return lasso_learner(1e-3, tol=1e-4).train(train.T, labels).apply_many(test)

    width = X.shape[1]
    return (train, labels, test), [
        classifying("svm.SVC", {"C": 4, "gamma": 2 / width}, svm_simple(4, rbf_kernel(width / 2))),
        classifying("neighbors.KNeighborsClassifier", {"n_jobs": -1}, kNN(5)),
        classifying("ensemble.RandomForestClassifier", {"n_jobs": -1, "random_state": 0}, rf_learner(100, R=0)),
        ("cluster.KMeans", {"n_clusters": 16, "init": train[:16], "n_init": 1, "tol": 0}, clustered, spread),
        ("linear_model.Lasso", {"alpha": 1e-3}, regressed, lambda predicted: np.mean((predicted - truth) ** 2)),
    ]


def cases(tables, rivals):
    for table in tables:
        (train, labels, test), each = jobs(table)
        for path, parameters, direct, loss in each:
            name = path.rpartition(".")[2]

            def through(kind):
                return lambda: kind(**parameters).fit(train, labels).predict(test)

            with warnings.catch_warnings(action="ignore"):
                yield Case(
                    f"{name} {table.name}",
                    through(getattr(adapters, name)),
                    rivals(path, through, direct),
                    lambda ours, theirs: loss(ours) <= 1.05 * loss(theirs),
                )


@benchmark("sklearn/fit and predict", target=1)
def _(tables):
    return cases(tables, lambda path, through, _: {peer: through(kind) for peer, kind in sklearn_peers(path).items()})


@benchmark("sklearn/against the bare learner")
def _(tables):
    return cases(tables, lambda path, through, direct: {"learner": direct})
