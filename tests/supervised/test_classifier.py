import pytest
from numpy.testing import assert_allclose

import milk
from milk.supervised import svm_simple
from milk.supervised.classifier import ctransforms
from milk.supervised.normalise import interval_normalise, zscore_normalise
from milk.supervised.svm import dot_kernel, svm_raw
from tests.learners import NearestMean

WINE, CULTIVARS = milk.datasets.load("wine")


def test_each_step_learns_from_the_one_before():
    model = ctransforms(zscore_normalise(), NearestMean()).train(WINE, CULTIVARS)
    by_hand = NearestMean().train(milk.zscore(WINE), CULTIVARS)
    assert_allclose(model[0].apply_many(WINE), milk.zscore(WINE))
    assert_allclose(model.models[1].means[0], by_hand.means[0])
    assert model.apply_many(WINE).tolist() == [by_hand.apply(row) for row in milk.zscore(WINE)]


@pytest.mark.parametrize("name", [(1, "C"), (-1, "C"), "C"])
def test_options_reach_their_step(name):
    pipeline = ctransforms(interval_normalise(), svm_simple(1, dot_kernel()))
    pipeline.set_option(name, 7)
    assert pipeline.transforms[1].base.base.C == 7


@pytest.mark.parametrize(("name", "message"), [((2, "C"), "no step 2"), ("C", "More than one step"), ("k", "No step")])
def test_options_that_name_no_one_step_are_refused(name, message):
    with pytest.raises(ValueError, match=message):
        ctransforms(svm_raw(), svm_raw()).set_option(name, 1)


def test_a_pipeline_without_a_classifier_cannot_be_scored():
    with pytest.raises((TypeError, ValueError), match="end with a classifier"):
        milk.nfoldcrossvalidation(WINE, CULTIVARS, learner=ctransforms(zscore_normalise()))
