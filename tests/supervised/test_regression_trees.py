import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import make_friedman1
from sklearn.ensemble import RandomForestRegressor
from sklearn.tree import DecisionTreeRegressor

from milk.measures import r2, rmse
from milk.supervised.randomforest import rf_regressor
from milk.supervised.tree import tree_regressor


def friedman(rows, seed=0):
    features, values = make_friedman1(rows, 6, noise=0.5, random_state=seed)
    return features.astype(np.float32).astype(float), values


@pytest.mark.parametrize("seed", range(6))
def test_a_tree_is_scikit_learns(seed):
    rng = np.random.default_rng(seed)
    (features, values), min_leaf = friedman(40_000 if seed == 5 else 300, seed), 1 + seed % 3 * 3
    features[:, 3] = features[:, 3].round(1)
    features[rng.random(len(values)) < 0.2 * (seed % 2), 0] = np.nan
    weights = rng.uniform(0.5, 2, len(values))
    model = tree_regressor(max_depth=4, min_leaf=min_leaf).train(features, values, weights=weights)
    oracle = DecisionTreeRegressor(max_depth=4, min_samples_split=4, min_samples_leaf=min_leaf)
    assert_allclose(model.apply_many(features), oracle.fit(features, values, weights).predict(features))


@pytest.mark.parametrize("learner", [tree_regressor(2), rf_regressor(2, R=0, bootstrap=False)])
@pytest.mark.parametrize("unit", [1, 1e-200, 1e300])
def test_full_trees_give_back_their_targets_whatever_the_range_of_columns_and_targets(learner, unit):
    features = np.random.default_rng(0).permutation(np.logspace(-100, 300, 700))
    values = np.random.default_rng(1).normal(size=700) * unit
    assert_array_equal(learner.train(features, values).apply_many(features[:, None]), values)


def test_one_wild_target_spoils_only_its_own_neighbourhood():
    (features, values), (rows, truth) = friedman(1000), friedman(300, 1)
    values[0] = 1e20
    errors = abs(rf_regressor(20, R=0).train(features, values).apply_many(rows) - truth)
    assert np.median(errors) < 1.5


def test_a_forest_is_as_accurate_as_scikit_learns_and_knows_how_accurate():
    (features, values), (rows, truth) = friedman(800), friedman(2000, 1)
    model = rf_regressor(60, R=0).train(features, values)
    oracle = RandomForestRegressor(60, random_state=0).fit(features, values)
    assert rmse(truth, model.apply_many(rows)) < 1.03 * rmse(truth, oracle.predict(rows))
    assert model.oob_r2 == pytest.approx(r2(truth, model.apply_many(rows)), abs=0.03)
    assert_allclose(model.importances, oracle.feature_importances_, atol=0.03)


def test_copies_of_an_origin_do_not_flatter_the_out_of_bag_score():
    rng, origins = np.random.default_rng(0), np.arange(400) // 5
    features, values = rng.normal(size=(80, 3))[origins], rng.normal(size=80)[origins]
    assert rf_regressor(30, R=0).train(features, values).oob_r2 > 0.9
    assert rf_regressor(30, R=0).train(features, values, origins=origins).oob_r2 < 0.1
    assert rf_regressor(2, R=0, bootstrap=False).train(features, values).oob_r2 is None


def test_a_forests_leaves_have_at_least_min_leaf_rows():
    features, values = friedman(200)
    model = rf_regressor(1, R=0, min_leaf=7, bootstrap=False).train(features, values)
    assert 7 <= np.unique(model.apply_many(features), return_counts=True)[1].min() < 9
