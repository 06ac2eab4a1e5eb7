"""The adapters keep scikit-learn's contract, and agree with their namesakes."""

import pickle
import subprocess
import sys
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal, assert_equal
from sklearn import cluster, compose, config_context, decomposition, ensemble, linear_model, naive_bayes, neighbors, svm
from sklearn.base import BaseEstimator, TransformerMixin, clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.datasets import make_friedman1
from sklearn.exceptions import ConvergenceWarning, NotFittedError
from sklearn.feature_selection import SelectFromModel
from sklearn.metrics import log_loss
from sklearn.model_selection import GridSearchCV, GroupKFold, cross_val_predict, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.utils.estimator_checks import check_estimator
from threadpoolctl import threadpool_limits

import milk
import milk.ext.sklearn as adapters
from milk._runtime.threads import thread_count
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
    RandomForestRegressor,
    Regressor,
    as_learner,
)
from milk.measures.nfoldcrossvalidation import foldgenerator
from milk.supervised import gridsearch, svm_simple
from milk.supervised.blend import blend_learner
from milk.supervised.classifier import ctransforms
from milk.supervised.knn import kNN, knn_regressor
from milk.supervised.logistic import logistic_learner
from milk.supervised.multi import one_against_rest
from milk.supervised.perceptron import perceptron_learner
from milk.supervised.randomforest import rf_learner
from milk.supervised.ridge import ridge_regressor
from milk.supervised.svm import rbf_kernel
from milk.supervised.tree import information_gain
from tests.learners import NearestMean

RAW, Y = milk.datasets.load("wine")
X, NAMES = milk.zscore(RAW), np.array(["red", "rosé", "white"])[Y]
FRAME = pd.DataFrame(X, index=np.arange(len(X))[::-1], columns=list("abcdefghijklm"))

# A weight of 2 is not a repeated row where rows are drawn or a tolerance is loose, in scikit-learn either.
WEIGHTS_AS_REPEATS = {"check_sample_weight_equivalence_on_dense_data"}


@pytest.mark.parametrize(
    ("estimator", "excused"),
    [
        (Classifier(), WEIGHTS_AS_REPEATS),
        (SVC(probability=True), WEIGHTS_AS_REPEATS),
        (RandomForestClassifier(), WEIGHTS_AS_REPEATS),
        (KNeighborsClassifier(), set()),
        (KNeighborsRegressor(), set()),
        (RandomForestRegressor(10), WEIGHTS_AS_REPEATS),
        (HistGradientBoostingClassifier(), WEIGHTS_AS_REPEATS),
        (HistGradientBoostingRegressor(), set()),
        (Regressor(ridge_regressor(1.0)), set()),
        (Regressor(), WEIGHTS_AS_REPEATS),
        (KMeans(), set()),
        (Lasso(), set()),
    ],
    ids=lambda value: type(value).__name__,
)
def test_check_estimator(estimator, excused):
    with warnings.catch_warnings(action="ignore"):
        results = check_estimator(estimator, on_fail=None)
    failed = {each["check_name"]: each["exception"] for each in results if each["status"] == "failed"}
    assert len(results) > 40
    assert {name: error for name, error in failed.items() if name not in excused} == {}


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


@pytest.mark.parametrize(
    "estimator",
    [
        SVC(kernel="sigmoid"),
        SVC(kernel=np.dot),
        SVC(gamma="wide"),
        SVC(max_iter=0),
        SVC(tol=0),
        KNeighborsClassifier(p=1),
        KNeighborsClassifier(metric="cosine"),
        KNeighborsClassifier(weights=np.exp),
        KNeighborsClassifier(n_jobs=0),
        KNeighborsRegressor(metric_params={"w": 2}),
        RandomForestClassifier(criterion="squared_error"),
        RandomForestClassifier(min_samples_leaf=0),
        RandomForestClassifier(ccp_alpha=0.1),
        RandomForestClassifier(class_weight="balanced_subsample"),
        RandomForestClassifier(max_features="all"),
        RandomForestClassifier(max_samples=1.5),
        KMeans(init="far"),
        KMeans(n_clusters=500),
        RandomForestRegressor(criterion="absolute_error"),
        HistGradientBoostingClassifier(learning_rate=0),
        HistGradientBoostingClassifier(max_leaf_nodes=1),
        HistGradientBoostingClassifier(monotonic_cst={"a": 1}),
        HistGradientBoostingRegressor(loss="poisson"),
        HistGradientBoostingRegressor(max_bins=256),
        Lasso(alpha=-1),
        Lasso(positive=True),
    ],
    ids=lambda estimator: type(estimator).__name__,
)
def test_an_unsupported_value_is_an_error_that_names_its_parameter(estimator):
    with pytest.raises(ValueError, match=repr(estimator).split("(")[1].split("=")[0]):
        estimator.fit(X, Y)


@pytest.mark.parametrize(
    ("step", "grid"),
    [
        (SVC(), {"C": [1e-3, 1]}),
        (KNeighborsClassifier(), {"n_neighbors": [110, 5]}),
        (RandomForestClassifier(random_state=0), {"n_estimators": [1, 30]}),
        (Classifier(svm_simple(1, rbf_kernel(13))), {"learner__C": [1e-3, 1]}),
    ],
    ids=lambda value: type(value).__name__,
)
@pytest.mark.parametrize("scaler", [milk.StandardScaler(), milk.MinMaxScaler((-2, 2))], ids=repr)
def test_pipelines_in_searches(scaler, step, grid):
    before, ((name, values),) = repr(step), grid.items()
    pipeline = make_pipeline(scaler, step)
    search = GridSearchCV(pipeline, {f"{pipeline.steps[1][0]}__{name}": values}, cv=3).fit(RAW, NAMES)
    assert (search.best_index_, repr(step)) == (1, before)
    assert search.best_score_ > 0.9


def test_a_classifier_has_the_outputs_of_its_learner():
    margins, plain = Classifier(svm_simple(1, rbf_kernel(13))), Classifier(NearestMean())
    assert cross_val_score(margins, X, Y > 0, cv=3, scoring="roc_auc").min() > 0.99
    assert cross_val_score(plain, FRAME, NAMES, cv=3).min() > 0.9
    assert not hasattr(clone(plain).fit(X, Y), "predict_proba")
    assert cross_val_predict(Classifier(kNN(3)), X, NAMES, cv=3, method="predict_proba").shape == (len(X), 3)
    assert CalibratedClassifierCV(SVC(), ensemble=False, cv=3).fit(X, NAMES).score(X, NAMES) > 0.95


@pytest.mark.parametrize(("n_jobs", "limit", "expected"), [(None, 8, 4), (2, 8, 2), (-2, 8, 3), (-1, 1, 1)])
def test_threads_keep_to_n_jobs_and_to_the_limit_that_joblib_sets(n_jobs, limit, expected, on_threads, monkeypatch):
    def counts():
        with RandomForestClassifier(n_jobs=n_jobs)._threads():
            during = thread_count()
        return during, thread_count()

    monkeypatch.setattr("numba.config.NUMBA_NUM_THREADS", limit)
    assert on_threads(4, counts) == (expected, 4)


@pytest.mark.parametrize("labels", [Y, NAMES, Y + 0.5, [(code, "a") for code in Y.tolist()]], ids=range(4))
def test_an_estimator_in_our_cross_validation(labels):
    folds = [tuple(map(np.flatnonzero, fold)) for fold in foldgenerator(labels, 4)]
    expected = cross_val_predict(naive_bayes.GaussianNB(), X, Y, cv=folds)
    _, names, found = milk.nfoldcrossvalidation(X, labels, 4, as_learner(naive_bayes.GaussianNB()), None, True)
    assert found.tolist() == [names[code] for code in expected]


def test_an_estimator_in_our_grid_search_and_wrappers():
    estimator = svm.SVC()
    steps = ctransforms(as_learner(decomposition.PCA(5)), one_against_rest(as_learner(estimator)))
    model = gridsearch(steps, nfolds=3, params={"gamma": [1e3, 0.1]}, annotate=True).train(X, NAMES, weights=1 + Y)
    assert (model.arguments, estimator.gamma, model.apply(X[0])) == ([("gamma", 0.1)], "scale", "red")
    assert len(model.apply_many(X[:0])) == 0
    blend = blend_learner(as_learner(naive_bayes.GaussianNB()), kNN(3)).train(X, NAMES)
    assert_allclose(blend.probabilities(X).sum(axis=1), 1)


def test_frames_weights_and_seeds_reach_the_estimator():
    columns = compose.make_column_transformer(("passthrough", ["a", "g"]))
    learner = as_learner(make_pipeline(columns, ensemble.ExtraTreesClassifier(3, min_weight_fraction_leaf=0.01)), R=0)
    model, again = (learner.train(FRAME, NAMES, weights=np.where(Y, 1e-9, 1)) for _ in range(2))
    assert_array_equal(model.probabilities(FRAME[FRAME.columns[::-1]]), again.probabilities(X))
    assert (model.apply_many(FRAME) == "red").all()
    assert model.apply(FRAME.iloc[0]) == model.apply(X[0]) == "red"


def test_a_learner_unpickles_in_a_process_that_has_imported_nothing():
    script = "import pickle, sys; print(pickle.load(sys.stdin.buffer))"
    sent, source = pickle.dumps(as_learner(svm.SVC(C=2))), Path(milk.__file__).parents[1]
    assert subprocess.check_output([sys.executable, "-c", script], input=sent, cwd=source).split() == [
        b"as_learner(SVC(C=2))"
    ]


def test_bad_estimators_options_and_weights(tmp_path):
    with pytest.raises(TypeError, match="must be a scikit-learn estimator"):
        as_learner(svm.SVC)
    with pytest.raises(TypeError, match="a regressor or a transformer"):
        as_learner(cluster.DBSCAN())
    with pytest.raises(ValueError, match="no parameter 'k'"):
        as_learner(svm.SVC()).set_option("k", 1)
    with pytest.raises(ValueError, match="cannot honour weights"):
        as_learner(neighbors.KNeighborsClassifier()).train(X, Y, weights=1 + Y)
    with pytest.raises(TypeError, match="pickle"):
        milk.save(as_learner(svm.SVC()).train(X, Y), tmp_path / "model.milk")


def test_a_transformer_may_give_a_sparse_matrix():
    model = as_learner(OneHotEncoder()).train([[3], [5]], None)
    assert model.apply_many([[5], [3]]).tolist() == [[0, 1], [1, 0]]


@pytest.mark.parametrize(
    "name", [name for name in adapters.__all__ if name not in ("Classifier", "Regressor", "as_learner")]
)
def test_every_default_parameter_of_the_namesake_is_accepted(name):
    modules = cluster, ensemble, linear_model, neighbors, svm
    theirs = next(getattr(module, name) for module in modules if hasattr(module, name))().get_params()
    theirs.pop("min_weight_fraction_leaf", None)  # check_estimator would set it, and the forests do not support it
    estimator = getattr(adapters, name)(**{key: value for key, value in theirs.items() if value != "deprecated"})
    with pytest.raises(NotFittedError):
        estimator.predict(X)
    assert len(estimator.fit(X, Y).predict(X)) == len(X)


def test_options_for_speed_and_logging_change_nothing():
    for estimator, options in [
        (SVC(), {"cache_size": 1, "shrinking": False, "verbose": True}),
        (KNeighborsClassifier(), {"algorithm": "brute", "leaf_size": 2}),
        (KMeans(random_state=0), {"algorithm": "elkan", "copy_x": False, "verbose": 2}),
        (Lasso(0.1), {"precompute": True, "copy_X": False, "selection": "random"}),
    ]:
        assert_array_equal(clone(estimator).set_params(**options).fit(X, Y).predict(X), estimator.fit(X, Y).predict(X))


def test_fitted_attributes_say_that_there_was_no_fit():
    for estimator, name in (RandomForestClassifier(), "feature_importances_"), (SVC(), "support_vectors_"):
        with pytest.raises(NotFittedError):
            getattr(estimator, name)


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
    ("learner", "labels", "method"),
    [
        (perceptron_learner(), Y > 0, "decision_function"),
        (one_against_rest(logistic_learner(1.0)), Y, "decision_function"),
        (NearestMean(), Y, "decision_function"),
        (kNN(3), Y, "predict_proba"),
    ],
    ids=lambda value: type(value).__name__,
)
def test_any_classifier_can_be_stacked(learner, labels, method):
    stack = ensemble.StackingClassifier([("ours", Classifier(learner))], cv=3).fit(X, labels)
    assert (stack.stack_method_, stack.score(X, labels) > 0.95) == ([method], True)


def test_a_learner_in_the_wrong_adapter_is_refused():
    with pytest.raises(TypeError, match="Wrap it in Regressor"):
        Classifier(knn_regressor()).fit(X, Y)
    with pytest.raises(TypeError, match="Wrap it in Classifier"):
        Regressor(kNN()).fit(X, Y)


class Recorder(TransformerMixin, BaseEstimator):
    """It uses `y`, which none of its tags say."""

    def fit(self, X, y=None):
        self.y_ = y
        return self

    def transform(self, X):
        return X


def test_labels_and_weights_reach_estimators_that_only_pass_them_on():
    inner, weights = linear_model.LogisticRegression(), np.where(Y, 0.01, 5)
    wanted, pipeline = clone(inner).fit(X, NAMES, sample_weight=weights).coef_, make_pipeline(clone(inner))

    def fitted(estimator):
        return as_learner(estimator).train(X, NAMES, weights=weights).estimator

    assert_array_equal(fitted(GridSearchCV(inner, {"max_iter": [100]}, cv=2)).best_estimator_.coef_, wanted)
    with warnings.catch_warnings(action="ignore"):  # that a pipeline's score takes no weights
        assert_array_equal(fitted(GridSearchCV(pipeline, {}, cv=2)).best_estimator_[0].coef_, wanted)
    assert_array_equal(fitted(SelectFromModel(inner)).estimator_.coef_, wanted)
    steps = ctransforms(as_learner(SelectFromModel(inner))).train(X, NAMES, weights=weights)
    assert_array_equal(steps[0].estimator.estimator_.coef_, wanted)
    assert_array_equal(fitted(Recorder()).y_, NAMES)
    assert as_learner(Recorder()).train(X).estimator.y_ is None


@pytest.mark.parametrize("scaler", [StandardScaler, milk.StandardScaler], ids=["scikit-learn", "milk"])
def test_a_weighted_pipeline_under_metadata_routing(scaler):
    weights = np.where(Y, 0.01, 5)
    wanted = SVC().fit(X, Y, sample_weight=weights).decision_function(X)
    with config_context(enable_metadata_routing=True):
        first = scaler().set_fit_request(sample_weight=False) if scaler is StandardScaler else scaler()
        requested = make_pipeline(first, SVC().set_fit_request(sample_weight=True))
        pipelines = [requested, make_pipeline(scaler(), SVC()), make_pipeline(first, SVC())]
        fitted = [as_learner(each).train(RAW, Y, weights=weights).estimator for each in pipelines]
        for each in *fitted, requested.fit(RAW, Y, sample_weight=weights):
            assert_allclose(each.decision_function(RAW), wanted, atol=0.01)


def test_a_regressor_of_scikit_learn_in_our_search_and_cross_validation():
    learner, values = as_learner(linear_model.Ridge()), RAW[:, 4].round()
    model = gridsearch(learner, params={"alpha": [1e6, 0.01]}).train(X, values, weights=1 + Y)
    assert model.apply(X[0]) == pytest.approx(linear_model.Ridge(0.01).fit(X, values, 1 + Y).predict(X[:1])[0])
    assert_allclose(milk.held_out(X, values, learner), values, atol=1)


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


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_a_frame_with_text_reaches_an_estimator_through_any_wrapper(frame):
    table, target = frame({"colour": ["red", "blue"] * 15, "size": np.arange(30.0)}), np.arange(30) % 2 * 5.0
    encoder = compose.make_column_transformer((OneHotEncoder(), ["colour"]))
    learner = as_learner(make_pipeline(encoder, linear_model.LinearRegression()))
    assert_allclose(milk.held_out(table, target, learner), target, atol=1e-9)
    assert_allclose(Regressor(learner).fit(table, target).predict(table), target, atol=1e-9)
    rows, boosting = table.to_numpy(), HistGradientBoostingRegressor(min_samples_leaf=2)
    assert_allclose(boosting.fit(rows, target).predict(rows), target, atol=0.01)


@pytest.mark.parametrize("cv", [3, GroupKFold(3)])
def test_an_estimators_own_folds_respect_origins_and_times(cv):
    search = GridSearchCV(naive_bayes.GaussianNB(), {"var_smoothing": [1e-9, 1e-3]}, cv=cv)
    learner, numbers = as_learner(make_pipeline(StandardScaler(), search)), np.arange(len(X))
    grouped = learner.train(X, Y, origins=numbers % 9).estimator[-1].cv
    assert [set(train % 9) & set(test % 9) for train, test in grouped] == [set()] * 3
    forward = learner.train(X, Y, times=numbers % 9).estimator[-1].cv
    assert [(train % 9).max() < (test % 9).min() for train, test in forward] == [True] * 3
    assert search.cv is cv


def test_a_warning_points_at_the_callers_line():
    with pytest.warns(ConvergenceWarning) as caught:
        SVC(max_iter=1).fit(X, Y)
    assert {warning.filename for warning in caught} == {__file__}


def test_an_estimator_that_must_predict_every_row_gets_no_folds_in_time():
    learner = as_learner(CalibratedClassifierCV(naive_bayes.GaussianNB(), ensemble=False))
    splits = learner.train(X, Y, times=np.arange(len(X))).estimator.cv
    assert sum(len(test) for _, test in splits) == len(X)
