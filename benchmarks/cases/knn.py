"""k nearest neighbours: half of the rows train, and the other half are predicted."""

from functools import partial

import faiss
import numpy as np
import pandas as pd
from sklearn.decomposition import PCA
from sklearn.model_selection import GridSearchCV, PredefinedSplit

from benchmarks.harness import Case, benchmark, sklearn_peers
from milk.measures import rmse
from milk.measures.nfoldcrossvalidation import foldgenerator
from milk.supervised.gridsearch import gridsearch
from milk.supervised.knn import kNN, knn_regressor

PEERS = sklearn_peers("neighbors.KNeighborsClassifier")
REGRESSORS = sklearn_peers("neighbors.KNeighborsRegressor")


def with_faiss(k, rows, labels, queries):
    classes, codes = np.unique(labels, return_inverse=True)
    index = faiss.IndexFlatL2(rows.shape[1])
    index.add(rows)
    cells = codes[index.search(queries, k)[1]] + len(classes) * np.arange(len(queries))[:, None]
    votes = np.bincount(cells.ravel(), minlength=len(queries) * len(classes))
    return classes[votes.reshape(len(queries), -1).argmax(axis=1)]


def halves(name, features, labels, k=5, form=np.asarray):
    """Tied votes and equally near rows are settled differently, so the accuracies are only close."""
    train, test = np.array_split(np.random.default_rng(0).permutation(len(labels)), 2)
    rows, queries, known, truth = form(features[train]), form(features[test]), labels[train], labels[test]
    peers = {
        name: lambda kind=kind: kind(k, n_jobs=-1).fit(rows, known).predict(queries) for name, kind in PEERS.items()
    }
    peers["scikit-learn, one job"] = lambda: PEERS["scikit-learn"](k).fit(rows, known).predict(queries)
    if features.shape[1] > 4 or len(rows) < 20_000:
        peers["faiss"] = lambda: with_faiss(k, rows, known, queries)
    return Case(
        name,
        lambda: kNN(k).train(rows, known).apply_many(queries),
        peers,
        lambda ours, theirs: np.sum(ours == truth) >= np.sum(theirs == truth) - np.sqrt(len(truth)),
    )


@benchmark("knn/tables", 2)
def on_tables(tables):
    for table in tables:
        for dtype in "float32", "float64":
            yield halves(f"{table.name} {dtype}", table.scaled.astype(dtype), table.labels)


def fitted_predictions(estimator, rows, known, queries):
    return estimator.fit(rows, known).predict(queries)


@benchmark("knn/regression", 2)
def regression(tables):
    """Each table's most varied column is predicted from the others. Equally near rows are settled differently."""
    for table in tables:
        column = np.argmax([len(np.unique(values)) for values in table.scaled.T])
        features, target = np.delete(table.scaled, column, axis=1), table.scaled[:, column]
        train, test = np.array_split(np.random.default_rng(0).permutation(len(target)), 2)
        rows, queries, known, truth = features[train], features[test], target[train], target[test]
        peers = {
            f"{name}, n_jobs={jobs}": partial(fitted_predictions, kind(5, n_jobs=jobs), rows, known, queries)
            for name, kind in REGRESSORS.items()
            for jobs in (1, -1)
        }
        yield Case(
            table.name,
            lambda: knn_regressor(5).train(rows, known).apply_many(queries),
            peers,
            lambda ours, theirs: rmse(truth, ours) <= 1.05 * rmse(truth, theirs),
        )


@benchmark("knn/few columns", 2)
def few_columns(tables):
    """Where the peers use a k-d tree."""
    for columns in 2, 3:
        for table in (table for table in tables if len(table) > 1000 and table.features.shape[1] >= columns):
            yield halves(f"{table.name}, {columns} components", PCA(columns).fit_transform(table.scaled), table.labels)
        cube = np.random.default_rng(0).random((400_000, columns))
        yield halves(f"400,000 × {columns}", cube, (cube.sum(axis=1) * 5).astype(int))


@benchmark("knn/awkward", 1)
def awkward(_):
    rng = np.random.default_rng(0)
    labels = rng.integers(100, size=20_000)
    clumps = rng.normal(size=(100, 20))[labels] + rng.normal(size=(20_000, 20))
    yield halves("Fortran order", clumps, labels, form=np.asfortranarray)
    yield halves("frame, string labels", clumps, labels.astype(str).astype(object), form=pd.DataFrame)
    yield halves("k=1", clumps, labels, k=1)
    yield halves("k=100", clumps, labels, k=100)
    yield halves("k=1000", clumps[:6000], labels[:6000], k=1000)
    yield halves("200 × 20,000", rng.normal(size=(200, 20_000)), labels[:200] % 2)
    yield halves("noise, 8 columns", rng.normal(size=(20_000, 8)), labels % 2)
    yield halves("noise, 200 columns", rng.normal(size=(10_000, 200)).astype(np.float32), labels[:10_000] % 2)
    yield halves("16 distinct rows", np.sign(clumps[:, :4]), (clumps[:, 0] > 0).astype(int))
    yield halves("one huge column", clumps * ([1e6] + 19 * [1]), (clumps[:, 0] > 0).astype(int))
    yield halves("30 rows", clumps[:30], labels[:30] % 2)


@benchmark("knn/one row", 10)
def one_row(tables):
    for table in tables:
        rows = table.scaled
        row = (rows[0] + rows[1] * 0.1) / 1.1
        ours, theirs = kNN(1).train(rows, table.labels), PEERS["scikit-learn"](1).fit(rows, table.labels)
        yield Case(
            table.name, lambda: ours.apply(row), {"scikit-learn": lambda: theirs.predict(row[None])[0]}, np.equal
        )


@benchmark("knn/grid over k", 2)
def grid(tables):
    ks = [1, 3, 5, 9, 15]
    for table in (table for table in tables if len(table) <= 6000):
        rows, labels = table.scaled, table.labels
        folds = PredefinedSplit(np.argmax([test for _, test in foldgenerator(labels, 5)], axis=0))
        searches = {
            f"{name}, n_jobs={jobs}": GridSearchCV(kind(), {"n_neighbors": ks}, cv=folds, n_jobs=jobs)
            for name, kind in PEERS.items()
            for jobs in (1, -1)
        }
        yield Case(
            table.name,
            lambda: gridsearch(kNN(), nfolds=5, params={"k": ks}, annotate=True).train(rows, labels).value,
            {name: lambda search=search: search.fit(rows, labels).best_score_ for name, search in searches.items()},
            lambda errors, accuracy: 1 - errors / len(labels) >= accuracy - 0.02,
        )
