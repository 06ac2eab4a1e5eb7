import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose

import milk
from milk.supervised import gridsearch, tree_learner
from milk.supervised.blend import blend_learner
from milk.supervised.boosting import gb_learner
from milk.supervised.knn import kNN, knn_regressor
from milk.supervised.randomforest import rf_learner
from milk.supervised.ridge import ridge_regressor
from tests.learners import NearestMean

WINE, GRAPES = milk.datasets.load("wine")


def test_a_blend_is_the_mean_of_its_members():
    members = kNN(5), tree_learner(max_depth=2), rf_learner(7, R=0)
    mean = np.mean([member.train(WINE, GRAPES).probabilities(WINE) for member in members], axis=0)
    assert_allclose(blend_learner(*members).train(WINE, GRAPES).probabilities(WINE), mean)


def test_a_members_options_can_be_tuned():
    blend = blend_learner(tree_learner(), tree_learner(max_depth=1))
    model = gridsearch(blend, params={(0, "max_depth"): [1, 4]}, nfolds=3, annotate=True).train(WINE, GRAPES)
    assert model.arguments == [((0, "max_depth"), 4)]
    with pytest.raises(ValueError, match="More than one learner of blend_learner has the option 'max_depth'"):
        blend.set_option("max_depth", 3)


def test_bad_members_are_named():
    with pytest.raises(ValueError, match="at least one learner"):
        blend_learner()
    with pytest.raises(TypeError, match=r"NearestMean.* has none"):
        blend_learner(tree_learner(), NearestMean()).train(WINE, GRAPES)


class Median:
    """Someone's own regressor, which does not say that it is one."""

    def train(self, features, values):
        self.median = np.median(values)
        return self

    def apply(self, row):
        return self.median


def test_a_blend_of_regressors_is_the_mean_of_their_predictions():
    members, rows, values = (Median(), knn_regressor(3), ridge_regressor(1.0)), WINE[:, 1:], WINE[:, 0].round()
    mean = np.mean([[model.apply(row) for row in rows] for model in (each.train(rows, values) for each in members)], 0)
    assert_allclose(blend_learner(*members).train(rows, values).apply_many(rows), mean)
    with pytest.raises(TypeError, match="classifiers or regressors, not both"):
        blend_learner(kNN(), ridge_regressor())


def test_members_get_a_frame_or_a_table_with_its_own_columns(rng):
    codes = rng.integers(20, size=300)
    frame, member = pl.DataFrame({"code": codes}), gb_learner(3, 1.0, 1, categorical=["code"])
    assert milk.accuracy_score(codes % 2, milk.held_out(frame, codes % 2, blend_learner(member, member), nfolds=2)) == 1
    table = {"code": [f"c{code}" for code in codes], "odd": codes % 2}
    model = milk.train(table, "odd", learner=blend_learner(gb_learner(3, 1.0, 1)), shuffle=True)
    assert milk.accuracy_score(codes % 2, model.apply_many(table)) == 1
