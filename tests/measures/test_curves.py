import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from sklearn import metrics

from milk.measures.curves import auc, precision_recall, roc


@given(st.lists(st.tuples(st.integers(-5, 5), st.booleans()), max_size=40))
def test_curves_agree_with_scikit_learn_ties_included(pairs):
    values, labels = zip((0, True), (1, False), *pairs, strict=True)
    assert_allclose(roc(values, labels), metrics.roc_curve(labels, values, drop_intermediate=False)[:2])
    assert_allclose(precision_recall(values, labels), metrics.precision_recall_curve(labels, values)[:2])
    assert_allclose(auc(values, labels), metrics.roc_auc_score(labels, values))


def test_the_larger_label_is_positive():
    assert auc([0.2, 0.9], ["no", "yes"]) == auc([0.2, 0.9], [-1, 1]) == 1


@pytest.mark.parametrize(
    ("values", "labels", "message"),
    [
        ([1, 2], [1, 1], "two classes, not 1"),
        ([1, 2, 3], [0, 1, 2], "two classes, not 3"),
        ([1, np.nan], [0, 1], "values has NaN in row 1"),
        ([1], [0, 1], "values has length 1"),
    ],
)
def test_bad_input(values, labels, message):
    with pytest.raises(ValueError, match=message):
        roc(values, labels)
