"""The learner protocol, and how other people's learners are fitted into it."""

import pickle
from functools import cached_property

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import milk
from milk._core.data import TrainingSet
from milk._core.folds import Folds
from milk._core.foreign import stacked
from milk._core.learner import as_learner
from milk._core.record import Record, record, same
from milk._core.validation import predict_fold
from milk.supervised._tuning.trials import trial_of
from milk.supervised.featureselection import featureselector, sda, sda_filter
from tests.learners import NearestMean, Rule

IRIS, SPECIES = milk.datasets.load("iris")
DATA = TrainingSet.read(IRIS, SPECIES)


def test_a_foreign_learner_gets_only_the_keywords_that_it_takes():
    rule = Rule(len)
    as_learner(rule).train(IRIS, SPECIES, weights=SPECIES + 1, origins=SPECIES)
    assert set(rule.calls[0]) == {"features", "labels", "weights", "origins"}
    assert as_learner(NearestMean()).train(IRIS, SPECIES, origins=SPECIES).apply(IRIS[0]) == 0
    with pytest.raises(ValueError, match="NearestMean cannot honour weights"):
        as_learner(NearestMean()).train(IRIS, SPECIES, weights=SPECIES + 1)


def test_a_foreign_learner_gets_its_own_copy_of_the_data():
    rule = Rule(len)
    as_learner(rule).train(IRIS, SPECIES)
    assert not np.shares_memory(rule.calls[0]["features"], IRIS)
    assert not np.shares_memory(rule.calls[0]["labels"], SPECIES)


def test_options_set_on_a_copy_never_reach_the_callers_learner():
    theirs = NearestMean()
    variant = as_learner(theirs)._prepared()
    variant.set_option("columns", 1)
    assert (theirs.columns, variant.learner.columns) == (None, 1)


@pytest.mark.parametrize(("output", "message"), [(0.5, "predicted 0.5"), ("0", "predicted '0'"), (None, "missing")])
def test_a_prediction_that_is_no_label_is_an_error(output, message):
    with pytest.raises(ValueError, match=message):
        predict_fold(as_learner(Rule(lambda _: output)), DATA, Folds(np.arange(150) // 5, 30), 0)


def test_only_our_own_code_is_threaded():
    class Subclass(sda_filter):
        def train(self, features, labels):
            return super().train(features, labels)

    assert featureselector(sda)._threadable()
    for learner in NearestMean(), featureselector(lambda *_: [0]), Subclass():
        assert not as_learner(learner)._threadable()


def test_options_are_checked_again_when_training_starts():
    learner = sda_filter()
    learner.tolerance = -1
    with pytest.raises(ValueError, match="tolerance"):
        learner.train(IRIS, SPECIES)


def test_a_fold_left_with_one_class_predicts_it():
    assert set(predict_fold(as_learner(NearestMean()), DATA, Folds(SPECIES % 2, 2), 0).values) == {1}


def test_a_trial_predicts_only_the_wanted_folds():
    variants, folds = [as_learner(NearestMean(columns)) for columns in (1, 4)], np.arange(150) % 3
    codes = trial_of(variants, DATA, Folds(folds, 3), "labels")(np.array([1]), np.array([2]))
    assert_array_equal(codes[0, folds == 2], predict_fold(variants[1], DATA, Folds(folds, 3), 2).values)
    assert (codes[0, folds != 2] == -1).all()


def test_subsets_remember_the_callers_classes():
    data = TrainingSet.read(IRIS[:6], list("abbccc"), weights=[1, 1, 1, 2, 2, 2])
    part = data.take(np.arange(1, 6))
    assert (part.classes.tolist(), part.codes.tolist()) == (["b", "c"], [0, 0, 1, 1, 1])
    assert_allclose(np.bincount(part.codes, part.weighted("balanced")), [4, 4])
    assert data.binary_problem(np.array([1, 0, -1])).weighted({"a": 5}).tolist() == [5, 2, 2, 2]
    with pytest.raises(ValueError, match="class_weight names 'z'"):
        data.weighted({"z": 1})


@pytest.mark.parametrize("outputs", [[1, 2], ["a", "bb"], [1, "a"], [(1, 2), (3, 4)], [[1], [2, 3]], [None]])
def test_stacking_keeps_outputs_as_they_are(outputs):
    assert stacked(outputs).tolist() == outputs


@record
class Square(Record):
    side: float

    @cached_property
    def area(self):
        return self.side**2


def test_a_record_is_its_fields():
    square = Square(3)
    assert (square.area, repr(square)) == (9, "Square(side=3)")
    assert vars(pickle.loads(pickle.dumps(square))) == {"side": 3}
    assert same(square, Square(3))
    assert not same(square, Square(4))
