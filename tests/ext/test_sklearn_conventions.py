"""milk's estimators keep scikit-learn's conventions, and work inside its tools."""

import warnings

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn import cluster, ensemble, linear_model, neighbors, svm
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.exceptions import ConvergenceWarning, NotFittedError
from sklearn.model_selection import GridSearchCV, cross_val_predict, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import check_estimator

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
)
from milk.supervised import svm_simple
from milk.supervised.knn import kNN, knn_regressor
from milk.supervised.logistic import logistic_learner
from milk.supervised.multi import one_against_rest
from milk.supervised.perceptron import perceptron_learner
from milk.supervised.ridge import ridge_regressor
from milk.supervised.svm import rbf_kernel
from tests.ext.wine import FRAME, NAMES, RAW, X, Y
from tests.learners import NearestMean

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


def test_a_warning_points_at_the_callers_line():
    with pytest.warns(ConvergenceWarning) as caught:
        SVC(max_iter=1).fit(X, Y)
    assert {warning.filename for warning in caught} == {__file__}
