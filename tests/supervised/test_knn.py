from dataclasses import replace

import numpy as np
import pytest
from sklearn.neighbors import KNeighborsRegressor

from milk._core.data import TrainingSet
from milk._core.folds import Folds
from milk._numeric.distances.neighbours import NeighbourIndex
from milk.supervised._tuning.trials import Trial
from milk.supervised.knn import kNN, knn_learner, knn_regressor
from tests.naive import knn as naive


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("k", [1, 2, 6, 300])
def test_it_votes_as_the_obvious_version_does(rng, k, weighted):
    points, queries = rng.integers(8, size=(2, 300, 3))
    labels, weights = rng.choice(list("abcd"), 300), rng.integers(1, 4, 300) if weighted else None
    model = kNN(k).train(points, labels, weights=weights)
    expected = naive.predict(points, labels, queries, k, weights)
    assert model.apply_many(queries).tolist() == expected
    assert model.classes[model.probabilities(queries).argmax(axis=1)].tolist() == expected


@pytest.mark.parametrize("labels", ["ab", "ba"])
def test_a_tied_vote_goes_to_the_class_with_the_nearest_member(labels):
    model = knn_learner(2).train([0, 3], list(labels))
    assert [model.apply([1]), model.apply([2])] == list(labels)
    np.testing.assert_allclose(model.probabilities([[1], [2]]), 0.5, rtol=1e-15)


def test_close_rows_far_from_the_origin_are_told_apart():
    assert kNN().train([1e9, 1e9 + 3], ["a", "b"]).apply([1e9 + 2]) == "b"


@pytest.mark.parametrize("unit", [1e-310, 1, 5e307])
def test_probabilities_are_shares_of_the_weight(unit):
    model = kNN(3).train([0, 1, 2, 9], [0, 1, 1, 2], weights=np.array([3, 1, 1, 1]) * unit)
    np.testing.assert_allclose(model.probabilities([[1]]), [[0.6, 0.4, 0]])


def test_a_row_of_weight_zero_is_no_neighbour():
    assert kNN().train([0, 1, 9], ["a", "b", "a"], weights=[0, 1, 1]).apply([0]) == "b"


def test_the_regressor_agrees_with_scikit_learn(rng):
    features, target, queries = rng.normal(size=(200, 4)), rng.normal(size=200), rng.normal(size=(50, 4))
    wanted = KNeighborsRegressor(7).fit(features, target).predict(queries)
    np.testing.assert_allclose(knn_regressor(7).train(features, target).apply_many(queries), wanted)


@pytest.mark.parametrize("needs", ["labels", "probabilities"])
def test_a_trial_searches_once_a_fold_and_agrees_with_training_one_by_one(rng, monkeypatch, needs):
    data = TrainingSet.read(rng.integers(9, size=(90, 2)) * 1.0, rng.integers(3, size=90), rng.integers(1, 4, 90))
    variants, folds = [kNN(k) for k in (4, 1, 9, 2)], Folds(np.arange(90) % 5, 5)
    questions = [(np.array([1, 3]), np.array([4, 0])), (np.arange(4), np.arange(5))]
    expected = [Trial(variants, data, folds, needs)(*question) for question in questions]
    searches, search = [], NeighbourIndex.search
    monkeypatch.setattr(NeighbourIndex, "search", lambda *args: searches.append(1) or search(*args))
    trial = kNN._trial(variants, data, folds, needs)
    np.testing.assert_equal([trial(*question) for question in questions], expected)
    assert len(searches) == 5


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: kNN(0), ValueError, "k must be at least 1"),
        (lambda: kNN(2.5), TypeError, "k must be a whole number"),
        (lambda: kNN(3).train([0, 1], [0, 1]), ValueError, "k is 3, but there are only 2 rows"),
        (lambda: kNN().train([0, np.nan], [0, 1]), ValueError, "features has NaN in row 1"),
        (lambda: kNN().train([0, 1], [0, 1]).apply([np.inf]), ValueError, "features has infinity"),
        (lambda: kNN().train([0, 1], [0, 1], weights=[1, -1]), ValueError, "weights must not be negative"),
    ],
)
def test_bad_input_is_refused_clearly(call, error, message):
    with pytest.raises(error, match=message):
        call()


@pytest.mark.parametrize(
    "damage", [{"k": 3}, {"k": 0}, {"codes": np.array([0, 2])}, {"votes": np.ones(1)}, {"width": 2}]
)
def test_a_damaged_model_is_refused_before_compiled_code_sees_it(damage):
    with pytest.raises(ValueError, match=next(iter(damage)).replace("width", "features")):
        replace(kNN().train([0, 1], [0, 1]), **damage)._check()
