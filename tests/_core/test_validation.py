"""Folds in time, targets that are numbers, and the one cross-validation."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import milk
from milk._core.data import TrainingSet
from milk._core.folds import deal_folds
from milk.measures import rmse
from milk.supervised import gridsearch, svm, svm_simple
from milk.supervised.classifier import ctransforms
from milk.supervised.knn import kNN, knn_regressor
from milk.supervised.normalise import zscore_normalise


class Shrunk:
    """Someone's own regressor, of one column. It notes the rows that it trains on, and those that it predicts."""

    factor, splits = 1.0, None

    def train(self, features, labels):
        model = type(self)()
        model.slope = self.factor * (features[:, 0] @ labels) / (features[:, 0] @ features[:, 0])
        model.seen = features[:, 0]
        return model

    def apply_many(self, rows):
        if self.splits is not None:
            self.splits.append((self.seen, rows[:, 0]))
        return self.slope * rows[:, 0]


@given(st.integers(0, 10**6), st.integers(2, 80), st.integers(2, 10), st.sampled_from([2, 5, 1000]), st.integers(0, 9))
def test_forward_folds_train_only_on_earlier_rows_of_other_origins(seed, rows, count, moments, origin_count):
    rng = np.random.default_rng(seed)
    times = np.append(rng.integers(moments, size=rows), [0, 1])
    origins = rng.integers(origin_count, size=len(times)) if origin_count else None
    folds = deal_folds(rng.integers(2, size=len(times)), count, origins, times)
    assert folds.can_hold_out or origins is not None
    for fold in range(len(folds) if folds.can_hold_out else 0):
        train, test = folds.train(fold), folds.test(fold)
        assert times[train].max() < times[test].min()
        assert origins is None or not set(origins[train]) & set(origins[test])


def test_origins_that_span_all_time_still_give_every_fold():
    times, origins = np.divmod(np.arange(600), 30)
    folds = deal_folds(np.zeros(600, int), 4, origins, times)
    assert [len(folds.test(fold)) for fold in range(len(folds))] == [30] * 4
    assert len(folds.train(0)) == 160


def test_choosing_some_folds_leaves_their_rows_as_they_were():
    for times in None, np.arange(50):
        folds = deal_folds(np.arange(50) % 2, 5, None, times, seed=1)
        last = folds.only([4])
        assert (len(last), last.can_hold_out) == (1, True)
        assert_array_equal(last.train(0), folds.train(4))
        assert_array_equal(last.test(0), folds.test(4))


def test_times_may_be_numbers_dates_or_iso_text():
    days = ["2024-10-02", "2023-12-31", "2024-02-01"]
    for times in days, np.array(days, "datetime64[D]"), np.array(days, "datetime64[D]").tolist(), [9.5, -1, 3]:
        assert TrainingSet.read([0, 1, 2], [0, 1, 0], times=times).times.tolist() == [2, 0, 1]
    with pytest.raises(ValueError, match="times must hold numbers, dates"):
        TrainingSet.read([0, 1], [0, 1], times=["31/01/2024", "01/02/2024"])
    with pytest.raises(ValueError, match="times has a missing value in row 1"):
        TrainingSet.read([0, 1], [0, 1], times=[1, np.nan])


def test_held_out_is_what_cross_validation_counts():
    features, labels = milk.datasets.load("iris")
    predictions = milk.nfoldcrossvalidation(features, labels, learner=kNN(3), return_predictions=True)[2]
    assert_array_equal(milk.held_out(features, labels, kNN(3)), predictions)


def test_held_out_numbers_are_those_of_models_trained_apart(rng):
    features, target, origins = rng.normal(size=(60, 2)), rng.normal(size=60), np.arange(60) % 4
    weights = rng.integers(3, size=60)
    found = milk.held_out(features, target, knn_regressor(3), origins=origins, weights=weights)
    for test in origins == np.arange(4)[:, None]:
        model = knn_regressor(3).train(features[~test], target[~test], weights=weights[~test])
        assert_allclose(found[test], model.apply_many(features[test]))


def test_no_split_inside_or_outside_a_grid_trains_on_the_future(rng, monkeypatch):
    monkeypatch.setattr(Shrunk, "splits", [])
    times = rng.permutation(100) + 1.0
    search = gridsearch(Shrunk(), nfolds=3, params={"factor": [0.5, 1.0]})
    found = milk.held_out(times[:, None], 2.5 * times, search, nfolds=3, times=times)
    assert len(Shrunk.splits) == 3 * (2 * 3 + 1)
    assert all(train.max() < test.min() for train, test in Shrunk.splits)
    assert_allclose(found, np.where(times > 40, 2.5 * times, np.nan))


@pytest.mark.parametrize("learner", [kNN(), svm_simple(1, svm.rbf_kernel(1))], ids=["knn", "svm"])
def test_shared_work_in_time_agrees_with_training_one_by_one(rng, learner):
    features, times = rng.normal(size=(150, 2)), rng.permutation(150)
    labels = np.where(times > 130, 2, features[:, 0] > 0)  # the last class appears only late
    name, values = ("k", [1, 5, 15]) if isinstance(learner, kNN) else ("C", [0.1, 1, 10])
    model = gridsearch(learner, nfolds=4, params={name: values}, annotate=True).train(features, labels, times=times)
    learner.set_option(*model.arguments[0])
    with pytest.warns(UserWarning, match="missing from some of the 4 spans"):
        found = milk.held_out(features, labels, learner, nfolds=4, times=times)
    assert model.value == (found != labels)[times >= 60].sum()
    assert set(found[times < 60]) == {None}


@pytest.mark.parametrize("learner", [milk.defaultclassifier(), milk.autolearner()], ids=["default", "auto"])
def test_the_tuned_classifiers_learn_in_time(rng, learner):
    features = rng.normal(size=(200, 3))
    model = learner.train(features[:150], features[:150, 0] > 0, times=np.arange(150))
    assert (model.apply_many(features[150:]) == (features[150:, 0] > 0)).mean() > 0.85


def test_a_regressor_is_tuned_inside_a_pipeline(rng):
    features = rng.normal(size=(200, 1))
    target = features[:, 0] + rng.normal(size=200)
    pipeline = ctransforms(zscore_normalise(), knn_regressor())
    for scale in 1, 1e200, 1e-200:
        model = gridsearch(pipeline, params={"k": [1, 20, 170]}, annotate=True).train(features, scale * target)
        pipeline.set_option("k", 20)
        assert model.arguments == [("k", 20)]
        assert model.value == pytest.approx(scale * rmse(target, milk.held_out(features, target, pipeline)))


def test_an_own_regressor_of_a_few_whole_numbers_is_known_by_its_predictions():
    features, target, learner = np.arange(1.0, 41)[:, None], np.arange(40) // 10, Shrunk()
    for measure in None, rmse:
        search = gridsearch(learner, measure, params={"factor": [2, 1]}, annotate=True)
        assert search.train(features, target).arguments == [("factor", 1)]
    guessed = milk.held_out(features, target, learner)
    assert_array_equal(milk.held_out(features, target, search), guessed)
    with pytest.raises(ValueError, match="predicts_numbers = True"):  # these might be a classifier's margins
        milk.held_out(features, target // 2, learner)
    learner.predicts_numbers = True
    assert_array_equal(milk.held_out(features, target, learner), guessed)
    assert rmse(target, guessed) < 1


def test_classes_and_numbers_are_not_mistaken_for_each_other():
    features, labels = milk.datasets.load("iris")
    with pytest.raises(TypeError, match=r"Use milk\.held_out"):
        milk.nfoldcrossvalidation(features, labels, learner=knn_regressor())
    with pytest.raises(TypeError, match="needs a classifier"):
        milk.supervised.multi.one_against_one(knn_regressor()).train(features, labels)
    with pytest.raises(TypeError, match="judges classes"):
        gridsearch(knn_regressor(), milk.accuracy_score, params={"k": [1, 2]}).train(features, labels)
    for bad, message in (np.inf, "infinity in row 1"), (None, "missing value in row 1"), ("a", "text in row 1"):
        with pytest.raises(ValueError, match=message):
            knn_regressor().train([0, 1], [0, bad])
