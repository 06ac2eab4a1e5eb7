"""Measures of numbers and of probabilities, against scikit-learn's."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from sklearn import metrics

import milk
from milk import measures


@given(seed=st.integers(0, 10**6), classes=st.integers(2, 4), weighted=st.booleans())
def test_they_agree_with_scikit_learn(seed, classes, weighted):
    rng = np.random.default_rng(seed)
    weights, labels = rng.integers(1, 4, 30) if weighted else None, rng.permutation(30) % classes
    probabilities = rng.dirichlet(np.ones(classes), 8)[rng.integers(8, size=30)]  # with ties
    scores, numbers = probabilities[:, 1] if classes == 2 else probabilities, rng.normal(size=(2, 30))
    for ours, theirs, arguments in [
        (measures.rmse, metrics.root_mean_squared_error, numbers),
        (measures.mae, metrics.mean_absolute_error, numbers),
        (measures.r2, metrics.r2_score, numbers),
        (measures.log_loss, metrics.log_loss, (labels, probabilities)),
        (measures.log_loss, metrics.log_loss, (labels, scores)),
        (measures.average_precision, metrics.average_precision_score, (labels, scores)),
    ]:
        assert ours(*arguments, weights=weights) == pytest.approx(theirs(*arguments, sample_weight=weights))
    guesses = probabilities.argmax(axis=1)
    for normalize in None, "true", "pred", "all":
        options = {"sample_weight": weights, "normalize": normalize}
        assert_allclose(*(module.confusion_matrix(labels, guesses, **options) for module in (measures, metrics)))
    assert_allclose(*(module.accuracy_score(labels, guesses, sample_weight=weights) for module in (measures, metrics)))


def test_extreme_scales_and_a_constant_truth():
    assert measures.rmse([0, 0], [3e200, 3e200]) == 3e200
    assert measures.r2([1e-200, 3e-200], [2e-200, 2e-200]) == pytest.approx(0)
    assert [measures.r2([0.1] * 3, guess) for guess in ([0.1] * 3, [0, 1, 2])] == [1, 0]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: measures.rmse([1, 2], [1]), "y_pred has length 1"),
        (lambda: measures.mae([], []), "empty"),
        (lambda: measures.r2([1, 2], [1, np.nan]), "y_pred has NaN in row 1"),
        (lambda: measures.log_loss([0, 1], [0.5, 1.5]), "must hold probabilities"),
        (lambda: measures.log_loss([0, 1], [[0.5, 0.1], [0.5, 0.5]]), "row 0"),
        (lambda: measures.log_loss([0, 1, 2], [0.5, 0.5, 0.5]), "for 2 classes, but there are 3"),
        (lambda: measures.average_precision([0, 0], [0.1, 0.2], labels=[0, 1]), "no row of the positive class"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()


@pytest.mark.parametrize("name", ["rmse", "mae", "r2", "log_loss", "average_precision"])
def test_weights_also_go_by_scikit_learns_name(name):
    measure, columns, weights = getattr(milk.measures, name), ([0, 1, 1], [0.6, 0.9, 0.5]), [1, 2, 5]
    assert measure(*columns, sample_weight=weights) == measure(*columns, weights=weights) != measure(*columns)
