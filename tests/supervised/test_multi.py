import itertools

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from milk.supervised.multi import ecoc_learner, multi_tree_learner, one_against_one, one_against_rest
from milk.supervised.svm import dot_kernel, rbf_kernel, svm_raw, svm_to_binary
from tests.learners import NearestMean

STRATEGIES = [one_against_one, one_against_rest, ecoc_learner, multi_tree_learner]
SVM = svm_raw(rbf_kernel(2), 5, 1e-7)


class Hidden:
    """One of our learners, in which a strategy cannot see the offer to solve all the problems at once."""

    def __init__(self, learner):
        self.train = lambda features, labels: learner.train(features, labels)


def blobs(rng, classes, spread):
    labels = np.arange(20 * classes) % classes
    return 3 * np.c_[labels % 4, labels // 4] + spread * rng.normal(size=(len(labels), 2)), labels


@pytest.mark.parametrize("strategy", STRATEGIES)
@pytest.mark.parametrize("classes", [2, 3, 6, 11])
def test_separate_blobs_are_learnt(rng, strategy, classes):
    features, labels = blobs(rng, classes, 0.3)
    assert_array_equal(strategy(svm_to_binary(SVM)).train(features, labels).apply_many(features), labels)


@pytest.mark.parametrize("strategy", STRATEGIES)
def test_solving_together_gives_what_solving_apart_does(rng, strategy):
    (features, labels), queries = blobs(rng, 7, 1.5), blobs(rng, 7, 2)[0]
    together, apart = (strategy(base).train(features, labels) for base in (SVM, Hidden(SVM)))
    assert_array_equal(together.apply_many(queries), apart.apply_many(queries))


def test_the_largest_margin_decides_one_against_rest(rng):
    (features, labels), queries = blobs(rng, 5, 1.5), blobs(rng, 5, 3)[0]
    margins = [SVM.train(features, labels == label).apply_many(queries) for label in range(5)]
    assert_array_equal(one_against_rest(SVM).train(features, labels).apply_many(queries), np.argmax(margins, axis=0))


def test_a_tied_vote_does_not_depend_on_the_names():
    features, winners = [[0, 2], [3, 0], [1, 3], [5, 3]], set()
    for a, b, c in itertools.permutations("xyz"):
        winners.add([a, b, c].index(one_against_one(svm_raw(dot_kernel())).train(features, [a, a, b, c]).apply([4, 1])))
    assert len(winners) == 1


def test_a_users_learner_can_be_the_base(rng):
    features, labels = blobs(rng, 5, 0.3)
    assert_array_equal(one_against_one(NearestMean()).train(features, labels).apply_many(features), labels)


@pytest.mark.parametrize("strategy", STRATEGIES)
@pytest.mark.parametrize("classes", [3, 7, 8, 100])
def test_perfect_margins_decode_to_one_class_alone(strategy, classes):
    problems = strategy._problems(classes)
    margins = np.zeros((len(problems), classes))
    margins[np.arange(len(problems)).repeat(np.diff(problems.starts)), problems.members] = problems.sides
    scores = problems.scores(margins, classes)
    assert_array_equal(scores == scores.max(axis=1, keepdims=True), np.eye(classes))
