"""The lasso, logistic regression and the perceptron."""

import warnings

import celer
import numpy as np
from sklearn.linear_model import Lasso, Perceptron, lasso_path
from sklearn.metrics import log_loss
from sklearn.preprocessing import scale

from benchmarks.harness import Case, benchmark, sklearn_peers
from benchmarks.tables import awkward
from milk.supervised.lasso import lasso_learner, lasso_walk
from milk.supervised.logistic import logistic_learner
from milk.supervised.perceptron import perceptron_learner


def quietly(function, *arguments, **keywords):
    """Peers warn when they reach their limits. `agree` judges their answers."""
    with warnings.catch_warnings(action="ignore"):
        return function(*arguments, **keywords)


def halved(labels):
    """Two classes, made of every other one."""
    classes, codes = np.unique(labels, return_inverse=True)
    return classes[codes % 2]


def path_case(name, matrix, outputs, form=np.asfortranarray):
    """`matrix` has a sample a row. The peers get it in the Fortran order that they want; we get it in any `form`."""
    design, given, outputs = np.asfortranarray(matrix), form(matrix).T, outputs.astype(matrix.dtype)
    lams = (abs(outputs @ matrix).max() / len(outputs) * 0.9 ** np.arange(64)).astype(matrix.dtype)

    def objectives(betas):
        return np.square(outputs - betas.astype(float) @ matrix.T).mean(axis=1) / 2 + lams * abs(betas).sum(axis=1)

    return Case(
        name,
        lambda: lasso_walk(given, outputs, tol=1e-6),
        {
            "scikit-learn": lambda: quietly(lasso_path, design, outputs, alphas=lams, tol=1e-6)[1].T,
            "celer": lambda: quietly(celer.celer_path, design, outputs, "lasso", alphas=lams, tol=1e-6)[1].T,
        },
        lambda ours, theirs: (objectives(ours) <= objectives(theirs) * 1.0001).all(),
    )


@benchmark("lasso/path", target=3)
def paths(tables):
    """Tall: the label from the columns. Wide: the first row as a sparse mixture of the others."""
    for table in tables:
        yield path_case(f"{table.name} tall", scale(table.features), scale(table.labels.astype(float)))
        if table.features.shape[1] >= 30:
            rows = scale(table.scaled[:5000], axis=1)
            yield path_case(f"{table.name} wide", rows[1:].T, rows[0])


def logistic_case(name, features, labels):
    def ours():
        model = logistic_learner(alpha=1).train(features, labels)
        return model.apply_many(features), model.coefficients

    def theirs(kind):
        model = quietly(kind(C=1).fit, features, labels)
        return model.predict_proba(features)[:, 1], model.coef_[0]

    def objective(probabilities, coefficients):
        return log_loss(labels, probabilities.astype(float), normalize=False) + coefficients @ coefficients / 2

    peers = sklearn_peers("linear_model.LogisticRegression")
    return Case(
        name,
        ours,
        {peer: lambda kind=kind: theirs(kind) for peer, kind in peers.items()},
        lambda ours, theirs: objective(*ours) <= objective(*theirs) * 1.0001,
    )


@benchmark("logistic/fit", target=1)
def logistic_fits(tables):
    return (logistic_case(table.name, scale(table.features), halved(table.labels)) for table in tables)


@benchmark("perceptron/fit", target=1)
def perceptron_fits(tables):
    """Each is allowed 128 passes."""
    for table in tables:
        features, labels = scale(table.features), halved(table.labels)
        yield Case(
            table.name,
            lambda: quietly(perceptron_learner().train, features, labels).apply_many(features),
            {"scikit-learn": lambda: Perceptron(max_iter=128, tol=None).fit(features, labels).predict(features)},
            lambda ours, theirs: np.mean(ours == labels) >= np.mean(theirs == labels) - 0.02,
        )


@benchmark("linear/awkward", target=1)
def awkward_inputs(_):
    for table, form in awkward():
        features, codes = scale(table.features), np.unique(table.labels, return_inverse=True)[1]
        yield logistic_case(f"{table.name} logistic", form(features), halved(table.labels))
        yield path_case(f"{table.name} lasso", features, scale(codes.astype(float)), form)


@benchmark("linear/one-row", target=10)
def one_row(tables):
    for table in tables:
        features, labels = scale(table.features), halved(table.labels)
        row, peers = features[0], sklearn_peers("linear_model.LogisticRegression")
        model, peer = logistic_learner(alpha=1).train(features, labels), peers["scikit-learn"](tol=1e-8, max_iter=1000)
        quietly(peer.fit, features, labels)
        yield Case(
            f"{table.name} logistic",
            lambda: model.apply(row),
            {"scikit-learn": lambda: peer.predict_proba(row[None])[0, 1]},
            lambda ours, theirs: abs(ours - theirs) < 0.01,
        )
        model, peer = lasso_learner(0.01).train(features.T, labels), quietly(Lasso(0.01).fit, features, labels)
        yield Case(
            f"{table.name} lasso",
            lambda: model.apply(row),
            {"scikit-learn": lambda: peer.predict(row[None])[0]},
            lambda ours, theirs: abs(ours - theirs) < 0.01,
        )
