"""scikit-learn's estimators work as learners inside milk."""

import pickle
import subprocess
import sys
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import cluster, compose, config_context, decomposition, ensemble, linear_model, naive_bayes, neighbors, svm
from sklearn.base import BaseEstimator, TransformerMixin, clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.feature_selection import SelectFromModel
from sklearn.model_selection import GridSearchCV, GroupKFold, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import milk
from milk.ext.sklearn import (
    SVC,
    HistGradientBoostingRegressor,
    Regressor,
    as_learner,
)
from milk.measures.nfoldcrossvalidation import foldgenerator
from milk.supervised import gridsearch
from milk.supervised.blend import blend_learner
from milk.supervised.classifier import ctransforms
from milk.supervised.knn import kNN
from milk.supervised.multi import one_against_rest
from tests.ext.wine import FRAME, NAMES, RAW, X, Y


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


def test_an_estimator_that_must_predict_every_row_gets_no_folds_in_time():
    learner = as_learner(CalibratedClassifierCV(naive_bayes.GaussianNB(), ensemble=False))
    splits = learner.train(X, Y, times=np.arange(len(X))).estimator.cv
    assert sum(len(test) for _, test in splits) == len(X)
