import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import milk
from milk.supervised.perceptron import perceptron_learner


@given(st.integers(0, 999), st.sampled_from([1e-300, 1, 1e300]), st.sampled_from([0, 1e6]))
def test_classes_with_a_gap_are_parted_in_any_units(seed, scale, offset):
    rng = np.random.default_rng(seed)
    features = rng.normal(size=(100, 3))
    margins = features @ [1, -2, 0.5] + 1
    features, labels = (features[abs(margins) > 0.5] + offset) * scale, margins[abs(margins) > 0.5] > 0
    assert_array_equal(perceptron_learner().train(features, labels).apply_many(features), labels)


def test_overlapping_classes_warn_and_give_the_average_plane(rng):
    labels = np.arange(60) % 2
    features = rng.normal(size=(60, 2)) + labels[:, None]
    features = (features - features.mean(axis=0)) / features.std(axis=0)
    planes = [np.zeros(3)]
    for i in np.tile(np.random.default_rng(0).permutation(60), 5):
        row = (2 * labels[i] - 1) * np.append(features[i], 1)
        planes.append(planes[-1] + 0.3 * row * (row @ planes[-1] <= 0))
    with pytest.warns(milk.ConvergenceWarning, match="max_iters"):
        model = perceptron_learner(eta=0.3, max_iters=5).train(features, labels)
    assert_allclose([*model.coefficients, model.intercept], np.mean(planes[1:], axis=0))


@pytest.mark.parametrize("option", ["eta", "max_iters"])
def test_options_must_be_positive(option):
    with pytest.raises(ValueError, match=option):
        perceptron_learner(**{option: 0})
