import numpy as np
import pytest
from sklearn.datasets import make_classification
from sklearn.ensemble import AdaBoostClassifier

import milk
from milk.supervised._trees.ensemble_loops import COLUMN
from milk.supervised.adaboost import boost_learner
from milk.supervised.tree import stump_learner, tree_learner
from tests.learners import NearestMean
from tests.naive import trees as naive


class UsersStump:
    def train(self, features, labels, weights):
        return stump_learner().train(features, labels, weights=weights)


@pytest.fixture(params=[2, 3])
def table(request):
    features, labels = make_classification(300, 6, n_informative=4, n_classes=request.param, random_state=0)
    return features.astype(np.float32), labels


@pytest.mark.parametrize("base", [stump_learner(), tree_learner(max_depth=2), UsersStump()])
def test_it_is_samme(table, base):
    model = boost_learner(base, 15).train(*table)
    assert len(model.models) == 15
    np.testing.assert_array_equal(model.apply_many(table[0]), naive.samme(base, *table, 15))


def test_weighted_stumps_match_scikit_learns(table, rng):
    weights = rng.exponential(size=300)
    ours = boost_learner(stump_learner(), 30).train(*table, weights=weights)
    theirs = AdaBoostClassifier(n_estimators=30).fit(*table, weights)
    np.testing.assert_allclose(ours.alphas, theirs.estimator_weights_)
    np.testing.assert_array_equal(ours.apply_many(table[0]), theirs.predict(table[0]))


def test_it_stops_at_a_perfect_model_or_a_useless_one():
    perfect = boost_learner(stump_learner()).train([1, 2, np.nan], list("aab"))
    assert (len(perfect.models), perfect.apply([np.nan])) == (1, "b")
    useless = boost_learner(stump_learner()).train([1, 1, 1, 1], list("abab"))
    assert (len(useless.models), useless.apply([1])) == (1, "a")


def test_weights_survive_many_rounds():
    features, labels = milk.datasets.load("wine")
    model = boost_learner(tree_learner(max_depth=2), 600).train(features, labels)
    assert np.isfinite(model.alphas).all()
    np.testing.assert_array_equal(model.apply_many(features), labels)


def test_a_random_base_draws_anew_each_round(table):
    model = boost_learner(stump_learner(subsample=1, R=0), 20).train(*table)
    assert len({each.links[0, COLUMN] for each in model.models}) > 2


def test_it_is_saved_and_loaded(table, tmp_path):
    model = boost_learner(stump_learner(), 5).train(*table)
    milk.save(model, tmp_path / "boost.milk")
    np.testing.assert_array_equal(milk.load(tmp_path / "boost.milk").apply_many(table[0]), model.apply_many(table[0]))


def test_bad_input_is_named(table):
    with pytest.raises(ValueError, match="NearestMean cannot honour weights"):
        boost_learner(NearestMean()).train(*table)
    with pytest.raises(ValueError, match="max_iters must be at least 1"):
        boost_learner(stump_learner(), 0)
    with pytest.raises(TypeError, match=r"Call it first: stump_learner\(\)"):
        boost_learner(stump_learner)
