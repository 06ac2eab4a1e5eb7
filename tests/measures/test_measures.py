import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_array_equal
from scipy import integrate, stats
from sklearn import metrics

import milk
from milk import accuracy_score, confusion_matrix
from milk.measures import accuracy, bayesian_significance, waccuracy, zero_one_loss

MEASURES = [accuracy_score, confusion_matrix, waccuracy, zero_one_loss]


def test_worked_examples():
    truth, predicted = np.array([0, 1, 2, 3]), np.array([0, 2, 1, 3])
    assert (accuracy_score(truth, predicted), accuracy_score(truth, predicted, normalize=False)) == (0.5, 2)
    assert confusion_matrix([2, 0, 2, 2, 0, 1], [0, 0, 2, 2, 0, 2]).tolist() == [[2, 0, 0], [0, 0, 1], [1, 0, 2]]
    truth, predicted = ["cat", "ant", "cat", "cat", "ant", "bird"], ["ant", "ant", "cat", "cat", "ant", "cat"]
    assert confusion_matrix(truth, predicted, ["bird", "cat", "ant"]).tolist() == [[0, 1, 0], [0, 2, 1], [0, 0, 2]]


@pytest.mark.parametrize("rows", [100, 150_000])
@pytest.mark.parametrize(
    "relabel",
    [
        lambda codes: codes * 10**12 - 5,
        lambda codes: codes / 2,
        lambda codes: np.array(list("abcdefg"))[codes],
        lambda codes: np.array(list("abcdefg"), object)[codes],
        lambda codes: [(code // 2, code) for code in codes.tolist()],
    ],
)
def test_any_kind_of_label_agrees_with_scikit_learn(rng, relabel, rows):
    codes = rng.integers(7, size=(2, rows))
    truth, predicted = map(relabel, codes)
    matrix = confusion_matrix(truth, predicted)
    assert_array_equal(matrix, metrics.confusion_matrix(*codes), strict=True)
    assert accuracy(truth, predicted) == accuracy(matrix) == metrics.accuracy_score(*codes)
    assert waccuracy(truth, predicted) == waccuracy(matrix) == pytest.approx(metrics.balanced_accuracy_score(*codes))
    assert zero_one_loss(truth, predicted) == rows - accuracy(matrix, normalize=False) == np.sum(codes[0] != codes[1])


def test_a_class_that_is_only_predicted_gets_a_row_and_a_column_but_no_recall():
    assert confusion_matrix(["b", "b", "c"], ["a", "b", "c"]).tolist() == [[0, 0, 0], [1, 1, 0], [0, 0, 1]]
    assert waccuracy(["b", "b", "c"], ["a", "b", "c"]) == 0.75


def test_labels_choose_rows_and_may_be_absent():
    assert confusion_matrix([0, 1, 2, 2], [0, 2, 1, 2], np.array([2, 9, 0])).tolist() == np.diag([1, 0, 1]).tolist()
    with pytest.raises(ValueError, match="labels leaves no row"):
        confusion_matrix([0, 1], [1, 0], [0])
    with pytest.raises(ValueError, match="labels names 1 more than once"):
        confusion_matrix([0, 1], [1, 0], [0, 1, 1])


def test_numbers_are_compared_exactly_whatever_their_type():
    assert accuracy(np.array([True, False]), np.array([1.0, 0.0])) == 1
    large, rounded = np.array([2**53 + 1, 1]), np.array([2**53, 1], np.uint64)
    assert accuracy(large, rounded) == accuracy(large, rounded.astype(float)) == 0.5


def test_series_and_columns_are_read_by_position():
    assert accuracy(pd.Series(["a", "b"], index=[1, 0]), pl.Series(["a", "b"])) == 1
    assert accuracy(np.array([[0], [1]]), np.array([0, 1])) == 1


@pytest.mark.parametrize("measure", MEASURES)
@pytest.mark.parametrize("container", [list, np.array])
@pytest.mark.parametrize(
    ("truth", "predicted", "message"),
    [
        ([1, 2], ["1", "2"], "mixed types"),
        ([1, 2], [1], "y_pred has length 1, but there are 2 rows"),
        ([], [], "y_true is empty"),
        ([1, 1, 2], [1, 1, np.nan], "y_pred has a missing value in row 2"),
        ([0, 1] * 20, np.linspace(0, 1, 40).tolist(), "y_pred looks continuous"),
    ],
)
def test_bad_input(measure, container, truth, predicted, message):
    with pytest.raises(ValueError, match=message):
        measure(container(truth), container(predicted))


@pytest.mark.parametrize("matrix", [[0, 1], [[1, 2, 3]], [[0, 0], [0, 0]], [[1, -1], [0, 1]]])
def test_a_lone_argument_must_be_a_confusion_matrix(matrix):
    with pytest.raises(ValueError, match="confusion matrix"):
        accuracy(matrix)


@pytest.mark.parametrize(("n", "c0", "c1"), [(1, 1, 0), (10, 5, 5), (30, 12, 20), (100, 100, 97), (400, 300, 280)])
def test_bayesian_significance_is_the_integral_of_the_posteriors(n, c0, c1):
    first, second = (stats.beta(right + 1, n - right + 1) for right in (c0, c1))
    rates = np.linspace(0, 1, 20_001)
    chance = integrate.simpson(first.pdf(rates) * second.cdf(rates), x=rates)
    assert bayesian_significance(n, c0, c1) == pytest.approx(min(chance, 1 - chance))


def test_bayesian_significance_refuses_impossible_counts():
    with pytest.raises(ValueError, match="c1 must be at most 10"):
        bayesian_significance(10, 3, 11)


@pytest.mark.parametrize("measure", [milk.accuracy_score, milk.measures.waccuracy, milk.measures.zero_one_loss])
def test_a_weight_counts_as_so_many_copies(measure, rng):
    (truth, predicted), copies = np.array(list("abc"))[rng.integers(3, size=(2, 50))], rng.integers(4, size=50)
    assert measure(truth, predicted, weights=copies) == pytest.approx(
        measure(truth.repeat(copies), predicted.repeat(copies))
    )
    for message, weights in ("negative", copies - 1), ("length 49", copies[1:]), ("too large", copies * 1e307):
        with pytest.raises(ValueError, match=message):
            measure(truth, predicted, weights=weights)
