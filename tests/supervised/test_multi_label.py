import numpy as np
import pytest

import milk
from milk.supervised import gridsearch
from milk.supervised.adaboost import boost_learner
from milk.supervised.classifier import ctransforms
from milk.supervised.grouped import voting_learner
from milk.supervised.logistic import logistic_learner
from milk.supervised.multi import one_against_one
from milk.supervised.multi_label import one_by_one
from milk.supervised.normalise import zscore_normalise
from tests.learners import NearestMean

CORNERS = np.array(np.unravel_index(np.arange(32), (2,) * 5)).T
TAGS = [[tag for tag, has in zip("abcde", corner, strict=True) if has] for corner in CORNERS]


@pytest.mark.parametrize("base", [logistic_learner(), NearestMean()])
@pytest.mark.parametrize("collection", [list, set, tuple])
def test_every_row_may_have_its_own_set(base, collection):
    model = one_by_one(base).train(CORNERS, list(map(collection, TAGS)))
    assert model.apply_many(CORNERS).tolist() == list(map(model.apply, CORNERS)) == TAGS
    assert model.classes.tolist() == list("abcde")


def test_it_can_end_a_pipeline():
    model = ctransforms(zscore_normalise(), one_by_one(logistic_learner())).train(CORNERS, TAGS)
    assert model.apply_many(CORNERS).tolist() == TAGS


def test_a_label_that_every_row_has_is_always_given():
    model = one_by_one(logistic_learner()).train(CORNERS, [["all", *tags] for tags in TAGS])
    assert (model.apply(CORNERS[0]), model.apply(CORNERS[1])) == (["all"], ["all", "e"])


@pytest.mark.parametrize(
    ("labels", "message"),
    [(["ab", "c"], "list of labels for each row"), ([[], []], "nothing to learn"), (None, "labels is None")],
)
def test_bad_labels(labels, message):
    with pytest.raises((ValueError, TypeError), match=message):
        one_by_one(logistic_learner()).train([0, 1], labels)


@pytest.mark.parametrize(
    "learner", [one_by_one(NearestMean()), ctransforms(zscore_normalise(), one_by_one(NearestMean()))]
)
def test_whatever_needs_a_single_label_refuses_it_before_any_work(learner):
    with pytest.raises(TypeError, match="a single label is needed"):
        milk.nfoldcrossvalidation(CORNERS, TAGS, learner=learner)
    for wrapper in gridsearch, one_against_one, boost_learner, voting_learner:
        with pytest.raises(TypeError, match=r"one_by_one\(gridsearch"):
            wrapper(learner)


def test_each_label_can_be_tuned():
    model = one_by_one(gridsearch(logistic_learner(), nfolds=2, params={"alpha": [0.1, 1]})).train(CORNERS, TAGS)
    assert model.apply_many(CORNERS).tolist() == TAGS


def test_too_many_labels_for_memory_are_refused(monkeypatch):
    monkeypatch.setattr("milk._runtime.memory.available_memory", lambda: 2**27)
    with pytest.raises(MemoryError, match="20,000 different labels needs 381"):
        one_by_one(logistic_learner()).train(range(20_000), [[tag] for tag in range(20_000)])
