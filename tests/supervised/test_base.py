import numpy as np
import pytest

import milk
from milk.supervised.base import base_adaptor, supervised_model
from tests.learners import NearestMean


class Doubled(supervised_model):
    def __init__(self, model):
        self.model = model

    def apply(self, row):
        return self.model.apply(2 * np.asarray(row))


class doubling(base_adaptor):
    def train(self, features, labels):
        return Doubled(self.base.train(2 * features, labels))


def test_the_bases_make_a_learner():
    features, labels = milk.datasets.load("iris")
    learner = doubling(NearestMean())
    learner.set_option("columns", 2)
    model = learner.train(features, [(label, "x") for label in labels])
    assert model.apply_many(features).tolist() == list(map(model.apply, features))
    assert len(model.apply_many([])) == 0
    ours, plain = (milk.nfoldcrossvalidation(features, labels, learner=each)[0] for each in (learner, NearestMean(2)))
    assert ours.tolist() == plain.tolist()


def test_what_is_missing_is_named():
    with pytest.raises(ValueError, match="NearestMean has no option 'colour'"):
        doubling(NearestMean()).set_option("colour", "red")
    with pytest.raises(NotImplementedError, match="must define apply"):
        supervised_model().apply_many([1])
