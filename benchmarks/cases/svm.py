"""Tuning, fitting and applying SVMs."""

from functools import partial

import joblib
import numpy as np
from sklearn import config_context
from sklearn.experimental import enable_halving_search_cv  # noqa: F401
from sklearn.metrics import pairwise
from sklearn.model_selection import GridSearchCV, HalvingGridSearchCV, cross_val_predict
from sklearn.multiclass import OneVsRestClassifier, OutputCodeClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler
from sklearn.svm import SVC

import milk
from benchmarks.harness import Case, benchmark, sklearn_peers
from benchmarks.tables import awkward
from milk.measures import waccuracy
from milk.measures.nfoldcrossvalidation import foldgenerator
from milk.supervised import gridsearch, svm_simple
from milk.supervised.classifier import ctransforms
from milk.supervised.multi import ecoc_learner, one_against_one, one_against_rest
from milk.supervised.normalise import interval_normalise
from milk.supervised.svm import dot_kernel, polynomial_kernel, precomputed_kernel, rbf_kernel, svm_raw, svm_to_binary

COSTS, SIGMAS = 2.0 ** np.arange(-2, 4), 2.0 ** np.arange(-4, 4)
SVCS = {name: partial(svc, cache_size=2000) for name, svc in sklearn_peers("svm.SVC").items()}


def tunable(tables):
    """Beyond this size, a peer's search takes many minutes."""
    return [table for table in tables if len(table) <= 2500]


def large(tables):
    return [table for table in tables if len(table) >= 3000]


def peer_folds(labels):
    """milk's folds, as scikit-learn takes them."""
    return [(train.nonzero()[0], test.nonzero()[0]) for train, test in foldgenerator(labels)]


def held_out_errors(features, labels, setting):
    """The errors that scikit-learn makes with one setting, in milk's folds."""
    return np.sum(cross_val_predict(SVC(**setting), features, labels, cv=peer_folds(labels), n_jobs=-1) != labels)


def search_with_precomputed_kernels(features, labels, folds):
    """The same search as an expert would write it: each kernel matrix serves all the costs and several folds."""

    def errors(sigma, some_folds):
        gram, counts = pairwise.rbf_kernel(features, gamma=1 / sigma), np.zeros(len(COSTS))
        with config_context(assume_finite=True, skip_parameter_validation=True):
            for train, test in some_folds:
                inner, outer = gram[np.ix_(train, train)], gram[np.ix_(test, train)]
                models = (SVC(C=cost, kernel="precomputed").fit(inner, labels[train]) for cost in COSTS)
                counts += [np.sum(model.predict(outer) != labels[test]) for model in models]
        return counts

    parts = -(-joblib.cpu_count() // len(SIGMAS))
    tasks = (joblib.delayed(errors)(sigma, folds[part::parts]) for sigma in SIGMAS for part in range(parts))
    totals = np.reshape(joblib.Parallel(n_jobs=-1)(tasks), (len(SIGMAS), parts, len(COSTS))).sum(axis=1)
    row, column = np.unravel_index(totals.argmin(), totals.shape)
    setting = {"C": COSTS[column], "gamma": 1 / SIGMAS[row]}
    SVC(**setting).fit(features, labels)
    return setting


def peer_searches(features, labels):
    """Each chooses a setting, refits it on all the rows, and returns it."""
    folds, grid = peer_folds(labels), {"C": COSTS, "gamma": 1 / SIGMAS}
    searches = {name: GridSearchCV(svc(), grid, cv=folds, n_jobs=-1) for name, svc in SVCS.items()}
    if len(labels) >= 2 * len(folds) * len(set(labels)):  # the fewest rows that halving accepts
        searches["successive halving"] = HalvingGridSearchCV(SVC(), grid, cv=folds, n_jobs=-1, random_state=0)
    peers = {name: lambda each=each: each.fit(features, labels).best_params_ for name, each in searches.items()}
    peers["precomputed kernels"] = lambda: search_with_precomputed_kernels(features, labels, folds)
    GridSearchCV(SVC(), {"C": COSTS}, n_jobs=-1).fit(features[::5], labels[::5] == labels[0])  # starts the workers
    return peers


def width(features):
    """scikit-learn's default, as a sigma."""
    return features.shape[1] * features.var()


def same_labels(ours, theirs):
    return np.mean(ours == theirs) > 0.99


@benchmark("svm/grid", target=60)
def grid(tables):
    params = {"C": COSTS, "kernel": [rbf_kernel(sigma) for sigma in SIGMAS]}
    search = gridsearch(one_against_one(svm_to_binary(svm_raw())), params=params, annotate=True)
    for table in tunable(tables):
        features = table.scaled
        yield Case(
            table.name,
            lambda: search.train(features, table.labels).value,
            peer_searches(features, table.labels),
            # Tied votes are broken differently.
            lambda ours, theirs: ours <= held_out_errors(features, table.labels, theirs) + len(table) // 200,
        )


@benchmark("svm/other grids", target=20)
def other_grids(tables):
    """Twelve settings, with other kernels, strategies, steps and measures. Each gives its best accuracy."""
    costs, sigmas, scaler = [0.25, 1, 4, 16], [1, 4, 16], MinMaxScaler((-1, 1))
    rbf, gammas = {"C": costs, "kernel": [rbf_kernel(s) for s in sigmas]}, [1 / s for s in sigmas]
    plain, inner = {"C": costs, "gamma": gammas}, {"estimator__C": costs, "estimator__gamma": gammas}
    small_costs, degrees, pairs = [0.001, 0.01, 0.1, 1], [1, 2, 3], svm_simple(1, None)
    powers = {"C": small_costs, "kernel": [polynomial_kernel(degree) for degree in degrees]}
    contests = {
        "polynomial": (pairs, powers, SVC(kernel="poly", gamma=1, coef0=1), {"C": small_costs, "degree": degrees}),
        "1-vs-rest": (one_against_rest(svm_raw()), rbf, OneVsRestClassifier(SVC()), inner),
        "ECOC": (ecoc_learner(svm_raw()), rbf, OutputCodeClassifier(SVC(), code_size=3, random_state=0), inner),
        "pipeline": (
            ctransforms(interval_normalise(), pairs),
            rbf,
            make_pipeline(scaler, SVC()),
            {f"svc__{name}": values for name, values in plain.items()},
        ),
        "balanced accuracy": (pairs, rbf, SVC(), plain),
    }
    for table in (table for table in tables if len(table) <= 1000):
        rows, labels = table.scaled, table.labels
        for kind, (learner, params, estimator, grid) in contests.items():
            balanced = kind == "balanced accuracy"
            ours = gridsearch(learner, waccuracy if balanced else milk.accuracy_score, params=params, annotate=True)
            scoring = "balanced_accuracy" if balanced else "accuracy"
            theirs = GridSearchCV(estimator, grid, scoring=scoring, cv=peer_folds(labels), n_jobs=-1)
            yield Case(
                f"{table.name} {kind}",
                lambda: ours.train(rows, labels).value,
                {"scikit-learn": lambda: theirs.fit(rows, labels).best_score_},
                lambda ours, theirs: ours >= theirs - 0.02,
            )


@benchmark("svm/default", target=20)
def default(tables):
    for table in tunable(tables):

        def agree(ours, setting):
            theirs = held_out_errors(table.scaled, table.labels, setting)
            return ours <= theirs + 2 * (theirs + 1) ** 0.5  # theirs is the luckiest of 48

        yield Case(
            table.name,
            lambda: milk.defaultclassifier().train(table.features, table.labels).value,
            peer_searches(table.scaled, table.labels),
            agree,
        )


@benchmark("svm/fit", target=2)
def fit(tables):
    for table in large(tables):
        features, sigma = table.scaled, width(table.scaled)
        yield Case(
            table.name,
            lambda: svm_simple(4, rbf_kernel(sigma)).train(features, table.labels),
            {name: lambda svc=svc: svc(C=4, gamma=1 / sigma).fit(features, table.labels) for name, svc in SVCS.items()},
            lambda ours, theirs: same_labels(ours.apply_many(features[::10]), theirs.predict(features[::10])),
        )


@benchmark("svm/apply_many", target=2)
def apply_many(tables):
    for table in large(tables):
        features, sigma = table.scaled, width(table.scaled)
        ours = svm_simple(4, rbf_kernel(sigma)).train(features, table.labels)
        theirs = {name: svc(C=4, gamma=1 / sigma).fit(features, table.labels) for name, svc in SVCS.items()}
        peers = {name: lambda model=model: model.predict(features) for name, model in theirs.items()}
        yield Case(table.name, lambda: ours.apply_many(features), peers, same_labels)


@benchmark("svm/apply", target=10)
def apply(tables):
    """One row through the whole default model, against the bare `SVC` with the options that it chose."""
    for table in tables:
        ours = milk.defaultclassifier().train(table.features, table.labels)
        chosen, row = dict(ours.arguments), table.features[0]
        features = table.scaled[:, chosen["columns"]]
        theirs = SVC(C=chosen["C"], gamma=1 / chosen["kernel"].sigma).fit(features, table.labels)
        yield Case(
            table.name, lambda: ours.apply(row), {"scikit-learn": lambda: theirs.predict(features[:1])[0]}, np.equal
        )


@benchmark("svm/kinds", target=1)
def kinds(tables):
    """Training and applying with the other kernels and strategies."""
    for table in (table for table in tables if 300 <= len(table) <= 5000):
        rows, labels, sigma = table.scaled, table.labels, width(table.scaled)
        rbf, gram = {"gamma": 1 / sigma}, np.exp(-milk.pdist(rows) / sigma)
        contests = {
            "linear": (svm_simple(1, dot_kernel()), {"kernel": "linear"}, None),
            "cubic": (
                svm_simple(0.01, polynomial_kernel(3)),
                {"kernel": "poly", "C": 0.01, "gamma": 1, "coef0": 1},
                None,
            ),
            "1-vs-rest": (one_against_rest(svm_raw(rbf_kernel(sigma))), rbf, OneVsRestClassifier),
        }
        for kind, (learner, options, wrap) in contests.items():
            models = {name: wrap(svc(**options)) if wrap else svc(**options) for name, svc in SVCS.items()}
            if wrap:
                models |= {f"{name}, all cores": wrap(svc(**options), n_jobs=-1) for name, svc in SVCS.items()}
            yield fit_and_apply(f"{table.name} {kind}", learner, models, rows, labels)
        yield Case(
            f"{table.name} precomputed",
            lambda: (
                svm_simple(1, precomputed_kernel(gram)).train(range(len(rows)), labels).apply_many(range(len(rows)))
            ),
            {"scikit-learn": lambda: SVC(kernel="precomputed").fit(gram, labels).predict(gram)},
            same_labels,
        )


@benchmark("svm/awkward", target=1)
def awkward_inputs(_):
    for table, form in (pair for pair in awkward() if len(pair[0]) < 100_000):
        sigma = float(width(table.features))
        models = {name: svc(gamma=1 / sigma) for name, svc in SVCS.items()}
        yield fit_and_apply(table.name, svm_simple(1, rbf_kernel(sigma)), models, form(table.features), table.labels)


def fit_and_apply(name, learner, models, rows, labels):
    """Tied votes are broken differently, so the accuracies are only close."""
    return Case(
        name,
        lambda: learner.train(rows, labels).apply_many(rows),
        {name: lambda model=model: model.fit(rows, labels).predict(rows) for name, model in models.items()},
        lambda ours, theirs: np.mean(ours == labels) >= np.mean(theirs == labels) - 0.02,
    )
