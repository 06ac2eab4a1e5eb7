import multiprocessing
import threading
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import milk
from milk import nfoldcrossvalidation
from milk.measures.nfoldcrossvalidation import foldgenerator, getfold
from milk.supervised.classifier import ctransforms
from milk.supervised.featureselection import rank_corr, select_n_best
from milk.supervised.randomforest import rf_learner
from tests.learners import NearestMean, Rule

IRIS, SPECIES = milk.datasets.load("iris")
NAMES = np.array(["setosa", "versicolor", "virginica"])


def validate(labels=SPECIES, **options):
    return nfoldcrossvalidation(IRIS, labels, **{"learner": NearestMean(), "return_predictions": True, **options})


def test_it_is_the_obvious_loop_over_foldgenerator():
    labels, expected = NAMES[SPECIES], np.empty(150, NAMES.dtype)
    for train, test in foldgenerator(labels):
        expected[test] = list(map(NearestMean().train(IRIS[train], labels[train]).apply, IRIS[test]))
    cmatrix, names, predictions = validate(labels)
    assert names == NAMES.tolist()
    assert_array_equal(predictions, expected, strict=True)
    assert cmatrix.dtype.kind == "i"
    assert cmatrix.tolist() == [[sum((labels == a) & (expected == b)) for b in names] for a in names]


def test_rows_of_the_matrix_are_the_truth():
    cmatrix, _ = nfoldcrossvalidation(IRIS, SPECIES, classifier=Rule(lambda _: 2))
    assert cmatrix.tolist() == [[0, 0, 50]] * 3


def test_parts_add_up_to_the_whole():
    labels = [("iris", name) for name in NAMES[SPECIES].tolist()]
    whole, _, predictions = validate(labels)
    part, _, some = validate(labels, folds=[7, 2])
    ran = getfold(labels, 2)[1] | getfold(labels, 7)[1]
    assert some.tolist() == [label if keep else None for label, keep in zip(predictions, ran, strict=True)]
    assert_array_equal(validate(labels, folds=[0, 1, 3, 4, 5, 6, 8, 9], initial_measure=part)[0], whole)
    assert part.sum() == 30


def test_features_may_be_any_objects():
    words = ["a", "bb"] * 10
    assert nfoldcrossvalidation(words, [1, 2] * 10, learner=Rule(len))[0].tolist() == [[10, 0], [0, 10]]


def test_origins_reach_the_learner_and_are_never_parted():
    rows, patients = np.arange(60), np.arange(60) // 10
    learner = Rule(lambda _: 0)
    nfoldcrossvalidation(rows, rows % 2, learner=learner, origins=[f"patient {p}" for p in patients])
    assert len(learner.calls) == 6
    for call in learner.calls:
        assert_array_equal(call["origins"], patients[call["features"]])
        assert np.unique(call["origins"], return_counts=True)[1].tolist() == [10] * 5


def test_noise_scores_chance_even_when_columns_are_selected(rng):
    learner = ctransforms(select_n_best(10, rank_corr), NearestMean())
    cmatrix, _ = nfoldcrossvalidation(rng.normal(size=(60, 2000)), np.arange(60) % 2, learner=learner)
    assert cmatrix.trace() < 40


def test_patients_score_chance_only_when_they_are_origins(rng):
    patients = np.repeat(np.arange(60), 4)
    scans, labels = rng.normal(size=(60, 5))[patients] + rng.normal(size=(240, 5)) / 100, patients % 2
    assert nfoldcrossvalidation(scans, labels, 4)[0].trace() > 0.95 * 240
    assert nfoldcrossvalidation(scans, labels, 4, origins=patients)[0].trace() < 0.67 * 240


def test_seeds_are_settled_fold_by_fold_before_any_runs(on_threads):
    def run(threads, **options):
        np.random.seed(0)
        return on_threads(threads, lambda: validate(np.arange(150) % 2, learner=rf_learner(1), **options))[2]

    whole, fold = run(1), getfold(np.arange(150) % 2, 7)[1]
    assert_array_equal(run(2), whole)
    assert_array_equal(run(2, folds=[7])[fold], whole[fold])


def test_a_small_class_warns_and_costs_no_folds():
    labels = ["common"] * 29 + ["rare"]
    with pytest.warns(UserWarning, match="too few rows to reach all 10 folds: 'rare'") as caught:
        assert len(list(foldgenerator(labels))) == 10
    assert caught[0].filename == __file__
    with pytest.warns(UserWarning, match="rare"):
        cmatrix, _ = nfoldcrossvalidation(IRIS[:30], labels, learner=NearestMean())
    assert cmatrix[1].tolist() == [1, 0]


def test_masks_partition_the_rows():
    trains, tests = map(np.array, zip(*foldgenerator(SPECIES, 5), strict=True))
    assert_array_equal(trains, ~tests)
    assert tests.sum(axis=0).tolist() == [1] * 150
    assert_array_equal(getfold(SPECIES, 3, 5)[1], tests[3])


class Jealous(NearestMean):
    """Fails if two threads train it at once."""

    busy = threading.Lock()

    def train(self, features, labels):
        assert self.busy.acquire(blocking=False)
        time.sleep(0.002)
        self.busy.release()
        return super().train(features, labels)


def test_a_foreign_learner_is_never_on_two_threads(on_threads):
    expected = validate()[2]
    assert_array_equal(on_threads(4, lambda: validate(learner=Jealous()))[2], expected)
    with ThreadPoolExecutor(4) as executor:
        assert_array_equal(validate(learner=Jealous(), executor=executor)[2], expected)


def test_folds_run_in_other_processes():
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as executor:
        assert_array_equal(validate(executor=executor)[2], validate()[2])


def test_an_error_comes_back_from_an_executor():
    with ThreadPoolExecutor(2) as executor, pytest.raises(ValueError, match="predicted 9"):
        validate(learner=Rule(lambda _: 9), executor=executor)


def test_the_bar_shows_only_when_wanted(capsys):
    validate()
    assert capsys.readouterr() == ("", "")
    validate(progress=True)
    out, err = capsys.readouterr()
    assert not out
    assert "100%" in err


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"nfolds": 1}, "nfolds must be at least 2"),
        ({"nfolds": 2.5}, "nfolds must be a whole number"),
        ({"nfolds": 151}, "only 150 rows"),
        ({"nfolds": 4, "origins": SPECIES}, "only 3 origins"),
        ({"origins": [0] * 150}, "two different origins"),
        ({"origins": [0, 1]}, "origins has length 2"),
        ({"folds": [10]}, "at most 9"),
        ({"folds": [1, 1]}, "none twice"),
        ({"folds": []}, "at least one fold"),
        ({"folds": 5}, "Their number is nfolds"),
        ({"labels": np.arange(150) / 7}, "continuous"),
    ],
)
def test_bad_folds(options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        validate(**options)
    with pytest.raises((ValueError, TypeError), match=message):
        foldgenerator(**{"labels": SPECIES, **options})


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"labels": SPECIES[1:]}, "labels has length 149"),
        ({"labels": [0] * 150}, "one class"),
        ({"classifier": NearestMean()}, "not both"),
        ({"learner": NearestMean}, "Call it first"),
        ({"learner": milk.supervised.featureselection.sda_filter()}, "gives no labels"),
        ({"initial_measure": np.eye(2)}, "3×3 matrix"),
        ({"executor": 4}, "executor must be"),
        ({"progress": "yes"}, "progress must be"),
    ],
)
def test_bad_input(options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        validate(**options)
