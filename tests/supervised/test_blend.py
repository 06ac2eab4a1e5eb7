import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import milk
from milk.supervised import gridsearch, tree_learner
from milk.supervised.blend import autolearner, blend_learner
from milk.supervised.knn import kNN
from milk.supervised.randomforest import rf_learner
from tests.learners import NearestMean

WINE, GRAPES = milk.datasets.load("wine")


def slanted(rng, rows):
    """A plane at an angle to every column, which suits the SVM."""
    features = rng.normal(size=(rows, 12))
    return features, features.sum(axis=1) > 0


def skewed(rng, rows):
    """Thresholds on columns whose outliers crush the other values together, which suit the forest."""
    logs = rng.normal(size=(rows, 4))
    return np.exp(8 * logs), (logs[:, 0] > 0) & (logs[:, 1] > -1)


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


@pytest.mark.parametrize(("make", "better"), [(slanted, 0), (skewed, 1)])
def test_the_better_model_gets_the_larger_share(rng, make, better):
    model, (rows, truth) = autolearner().train(*make(rng, 600)), make(rng, 3000)
    accuracies = [np.mean(each.apply_many(rows) == truth) for each in model.models]
    assert accuracies[better] > accuracies[1 - better] + 0.05
    assert model.shares[better] > 0.75
    assert np.mean(model.apply_many(rows) == truth) > accuracies[better] - 0.01
    assert_allclose(
        model.probabilities(rows), np.average([each.probabilities(rows) for each in model.models], 0, model.shares)
    )


def test_a_forest_that_only_recognises_origins_is_not_trusted(rng):
    features, labels = slanted(rng, 300)
    patients = np.repeat(np.arange(300), 4)
    scans = features[patients] + rng.normal(size=(1200, 12)) / 1000
    assert autolearner().train(scans, labels[patients]).shares[1] > 0.5
    assert autolearner().train(scans, labels[patients], origins=patients).shares[1] < 0.35


def test_weights_govern_the_blend(rng):
    (plane, sides), (crushed, steps) = slanted(rng, 500), skewed(rng, 500)
    features = np.block([[plane, np.zeros((500, 4))], [np.zeros((500, 12)), crushed]])
    shares = [
        autolearner().train(features, np.r_[sides, steps], weights=np.repeat(weights, 500)).shares[0]
        for weights in ([1, 0.01], [0.01, 1])
    ]
    assert shares[0] > 0.7 > 0.3 > shares[1]


def test_balanced_weights_recover_a_rare_class(rng):
    def table(rows):
        labels = np.arange(rows) % 30 == 0
        return rng.normal(size=(rows, 3)) + labels[:, None], labels

    training, (rows, truth) = table(900), table(6000)
    plain, balanced = (autolearner(class_weight=each).train(*training).apply_many(rows) for each in (None, "balanced"))
    assert plain[truth].mean() < 0.35
    assert milk.measures.waccuracy(truth, balanced) > 0.74


def test_it_is_deterministic_and_leaves_the_global_generator_alone():
    np.random.seed(1)
    first, second = (autolearner().train(WINE, GRAPES).probabilities(WINE) for _ in range(2))
    assert_array_equal(first, second)
    assert np.random.random() == np.random.RandomState(1).random()


def test_infinity_is_a_missing_value(rng):
    holes = rng.random(WINE.shape) < 0.05
    with_nan, with_infinity = (np.where(holes, filler, WINE) for filler in (np.nan, -np.inf))
    assert_array_equal(*(autolearner().train(each, GRAPES).probabilities(each) for each in (with_nan, with_infinity)))


@pytest.mark.parametrize("origins", [None, [0, 0], [0, 1]])
def test_two_rows_are_enough(origins):
    assert autolearner().train([0, 1], ["a", "b"], origins=origins).apply_many([0, 1]).tolist() == ["a", "b"]
