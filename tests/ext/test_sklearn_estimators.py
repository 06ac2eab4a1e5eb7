"""milk's estimators give the answers of their namesakes in scikit-learn."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal, assert_equal
from sklearn import cluster, ensemble, linear_model, naive_bayes, neighbors, svm
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.datasets import make_friedman1
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import log_loss
from threadpoolctl import threadpool_limits

import milk
import milk.ext.sklearn as adapters
from milk.ext.sklearn import (
    SVC,
    Classifier,
    HistGradientBoostingClassifier,
    HistGradientBoostingRegressor,
    KMeans,
    KNeighborsClassifier,
    KNeighborsRegressor,
    Lasso,
    RandomForestClassifier,
    Regressor,
)
from milk.supervised.randomforest import rf_learner
from milk.supervised.tree import information_gain
from tests.ext.wine import NAMES, RAW, X, Y


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize(
    "parameters",
    [
        {},
        {"C": 3, "gamma": "auto", "class_weight": {"red": 0.1}},
        {"kernel": "linear", "class_weight": "balanced"},
        {"kernel": "poly", "degree": 2, "gamma": 0.3, "coef0": 1},
        {"kernel": "precomputed"},
    ],
    ids=str,
)
def test_svc_finds_the_solution_of_scikit_learn(parameters, classes):
    rows, labels = X[classes > Y, :5] * 2, NAMES[classes > Y]
    train, test = rows[::2], rows[1::2]
    if parameters.get("kernel") == "precomputed":
        train, test = np.exp(-milk.pdist(train) / 20), np.exp(-milk.pdist(test, train) / 20)
    parameters = {**parameters, "tol": 1e-7, "decision_function_shape": "ovo"}
    ours, theirs = (kind(**parameters).fit(train, labels[::2]) for kind in (SVC, svm.SVC))
    assert_allclose(ours.decision_function(test), theirs.decision_function(test), atol=2e-3)
    for name in "classes_", "n_support_", "support_":
        assert_array_equal(getattr(ours, name), getattr(theirs, name))
    for name in ["support_vectors_", "dual_coef_", "intercept_"] + ["coef_"] * hasattr(theirs, "coef_"):
        assert_allclose(getattr(ours, name), getattr(theirs, name), atol=2e-3, err_msg=name)
    theirs.set_params(decision_function_shape="ovr", break_ties=True)
    assert_array_equal(ours.predict(test), theirs.predict(test))


@pytest.mark.parametrize("weights", ["uniform", "distance"])
def test_neighbours_are_those_of_scikit_learn(weights):
    kinds = KNeighborsClassifier, neighbors.KNeighborsClassifier
    ours, theirs = (kind(7, weights=weights).fit(X[::2], Y[::2] > 0) for kind in kinds)
    assert_allclose(ours.predict_proba(X), theirs.predict_proba(X), atol=1e-6)
    assert_array_equal(ours.predict(X), theirs.predict(X))
    assert_allclose(ours.kneighbors(X, 3), theirs.kneighbors(X, 3), atol=1e-6)


@pytest.mark.parametrize("tol", [0, 1e-4, 0.3])
def test_kmeans_from_the_same_start_stops_where_scikit_learn_does(tol):
    ours, theirs = (kind(6, init=X[:6], tol=tol).fit(X) for kind in (KMeans, cluster.KMeans))
    assert_array_equal(ours.labels_, theirs.labels_)
    assert_allclose(ours.transform(X), theirs.transform(X), atol=1e-6)
    assert_allclose([ours.inertia_, ours.score(X[:9])], [theirs.inertia_, theirs.score(X[:9])])


@pytest.mark.parametrize("init", ["k-means++", "random"])
def test_more_runs_of_kmeans_do_better(init):
    one, many = (
        np.array([KMeans(12, init=init, n_init=runs, random_state=seed).fit(X).inertia_ for seed in range(5)])
        for runs in (1, 30)
    )
    assert (many <= one).all()
    assert (many < one).sum() >= 4  # a first run may be the best of thirty


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("outputs", [0, slice(1), slice(2)], ids=str)
def test_lasso_finds_the_solution_of_scikit_learn(intercept, outputs):
    data = X[:, 2:] + 1, X[:, outputs] + 3, 1 + Y
    options = {"fit_intercept": intercept, "tol": 1e-11, "max_iter": 10_000}
    ours, theirs = (kind(0.05, **options).fit(*data) for kind in (Lasso, linear_model.Lasso))
    assert_allclose(ours.coef_, theirs.coef_, atol=1e-6, strict=True)
    assert_allclose(ours.predict(data[0]), theirs.predict(data[0]), atol=1e-6, strict=True)


def test_the_forest_is_that_of_rf_learner():
    options = {"max_depth": 3, "class_weight": "balanced"}
    leaves = RandomForestClassifier(2, criterion="entropy", min_samples_leaf=0.05, bootstrap=False, random_state=2)
    model = rf_learner(2, R=2, criterion=information_gain, min_leaf=9, bootstrap=False).train(X, Y)
    assert_allclose(np.exp(leaves.fit(X, Y).predict_log_proba(X)), model.probabilities(X))
    forest = RandomForestClassifier(
        9, max_features=0.5, min_samples_split=0.1, max_samples=89, oob_score=True, random_state=2, **options
    ).fit(X, NAMES)
    model = rf_learner(9, 0.5, 2, subsample=6, min_split=18, **options).train(X, NAMES)
    assert_array_equal(forest.predict_proba(X), model.probabilities(X))
    assert_equal((forest.oob_score_, forest.feature_importances_), (model.oob_accuracy, model.importances))


@pytest.mark.parametrize("category", [ConvergenceWarning, milk.ConvergenceWarning], ids=["scikit-learn", "milk"])
@pytest.mark.parametrize(
    "estimator", [SVC(max_iter=3), Lasso(1e-5, max_iter=1), KMeans(9, max_iter=1, random_state=0)], ids=repr
)
def test_max_iter_is_a_limit_that_warns(estimator, category):
    with pytest.warns(category, match="max_iter"):
        estimator.fit(X, Y)
    assert np.all(estimator.n_iter_ == estimator.max_iter)


def test_a_limit_that_is_not_reached_changes_nothing():
    free = SVC().fit(X, Y)
    assert_array_equal(SVC(max_iter=free.n_iter_.max() + 1).fit(X, Y).dual_coef_, free.dual_coef_)


@pytest.mark.parametrize("kernel", ["rbf", "poly"])
@pytest.mark.parametrize("unit", [1e160, 1e-170, 1e300])
def test_svc_scales_gamma_to_rows_of_any_size(kernel, unit):
    huge, plain = SVC(kernel=kernel).fit(X * unit, Y), SVC(kernel=kernel).fit(X, Y)
    assert_allclose(huge.decision_function(X * unit), plain.decision_function(X), atol=0.01)


@pytest.mark.parametrize("kernel", ["rbf", "precomputed"])
def test_svc_probabilities_are_close_to_calibration_by_scikit_learn(kernel):
    train, test = (
        (X[::2, :3], X[1::2, :3]) if kernel == "rbf" else (X[::2, :3] @ X[::2, :3].T, X[1::2, :3] @ X[::2, :3].T)
    )
    ours, theirs = SVC(kernel=kernel, probability=True), CalibratedClassifierCV(svm.SVC(kernel=kernel), ensemble=False)
    ours, theirs = (log_loss(Y[1::2], each.fit(train, Y[::2]).predict_proba(test)) for each in (ours, theirs))
    assert ours < 1.15 * theirs < 0.75 * np.log(3)
    assert not hasattr(SVC(), "predict_proba")


def test_support_counts_rows_of_weight_zero():
    fitted = SVC().fit(X, Y, sample_weight=np.arange(len(X)) % 3)
    assert_array_equal(X[fitted.support_], fitted.support_vectors_)


@pytest.mark.parametrize("weights", ["uniform", "distance"])
def test_neighbours_regress_as_in_scikit_learn(weights):
    kinds = KNeighborsRegressor, neighbors.KNeighborsRegressor
    assert_allclose(*(kind(7, weights=weights).fit(X[::2], RAW[::2, 0]).predict(X) for kind in kinds), atol=1e-5)


@pytest.mark.parametrize(
    ("name", "parameters"),
    [
        ("RandomForestRegressor", {"n_estimators": 30, "min_samples_leaf": 3, "max_features": 0.6, "oob_score": True}),
        ("HistGradientBoostingRegressor", {"max_iter": 40}),
        ("HistGradientBoostingRegressor", {"max_iter": 40, "max_leaf_nodes": 2}),
        ("HistGradientBoostingRegressor", {"max_iter": 250, "loss": "absolute_error", "max_depth": 3}),
        ("HistGradientBoostingClassifier", {"max_iter": 20, "max_depth": 3, "class_weight": "balanced"}),
    ],
    ids=str,
)
def test_ensembles_score_as_their_namesakes_do(name, parameters):
    rows, values = make_friedman1(2500, 6, noise=1, random_state=0)
    target = values > 16 if name.endswith("Classifier") else values
    with threadpool_limits(1):
        ours, theirs = (
            getattr(each, name)(**parameters, random_state=0).fit(rows[:900], target[:900])
            for each in (adapters, ensemble)
        )
        assert ours.score(rows[900:], target[900:]) == pytest.approx(theirs.score(rows[900:], target[900:]), abs=0.03)
    assert getattr(ours, "oob_score_", 0) == pytest.approx(getattr(theirs, "oob_score_", 0), abs=0.03)


def test_boosting_finds_a_quantile_and_stops_early(rng):
    rows, noise = rng.normal(size=(1000, 2)), rng.normal(size=1000)
    upper = HistGradientBoostingRegressor("quantile", quantile=0.9, max_depth=1).fit(rows, noise)
    assert (upper.n_iter_, np.mean(noise < upper.predict(rows))) == (100, pytest.approx(0.9, abs=0.02))
    assert HistGradientBoostingRegressor(early_stopping=True, random_state=0).fit(rows, noise).n_iter_ < 20


@pytest.mark.parametrize("library", [pd, pl], ids=["pandas", "polars"])
@pytest.mark.parametrize(
    "estimator",
    [HistGradientBoostingClassifier(categorical_features=["shop"]), HistGradientBoostingRegressor(), Regressor()],
    ids=lambda estimator: type(estimator).__name__,
)
def test_a_frames_categories_are_learnt_from(estimator, library, rng):
    colours, shops = rng.choice(["red", "green", "blue"], 400), rng.integers(4, size=400)
    frame, target = library.DataFrame({"colour": colours, "shop": shops}), 1 * ((colours == "green") | (shops == 2))
    fitted = clone(estimator).fit(frame, target)
    rows = library.DataFrame({"colour": ["green", "red", "red", "new"], "shop": [0, 0, 2, 2]})
    assert fitted.predict(rows).round().tolist() == [1, 0, 1, 1]
    assert fitted.feature_names_in_.tolist() == ["colour", "shop"]
    with pytest.raises(ValueError, match="same order"):
        fitted.predict(rows[["shop", "colour"]])


def test_probabilities_allow_for_pairs_of_classes_that_are_harder_to_tell_apart(rng):
    labels = np.arange(1200) % 4
    rows = rng.normal(size=(1200, 2)) + np.array([[0, 0], [0.5, 0], [6, 0], [0, 6]])[labels]
    best = log_loss(labels[600:], naive_bayes.GaussianNB().fit(rows[:600], labels[:600]).predict_proba(rows[600:]))
    for ours in SVC(probability=True), Classifier():
        assert log_loss(labels[600:], ours.fit(rows[:600], labels[:600]).predict_proba(rows[600:])) < 1.1 * best
