import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from milk import zscore
from milk.unsupervised import center
from tests.naive.columns import zscores


@pytest.mark.parametrize(
    "column",
    [
        [0.1, 0.1, 0.1],
        [1e-20, 2e-20, 3e-20],
        [1e300, -1e300, 3e300],
        [1e-310, 2e-310, 4e-310],
        [1e16, 1e16 + 2],
        [1.7e308, 1.7e308, 1.6e308],
        [7.0],
    ],
)
def test_zscores_are_right_at_the_edges(column):
    assert_allclose(zscore(column), zscores(np.array(column)), rtol=1e-12, atol=1e-15)


def test_nan_is_skipped_and_kept_unless_refused():
    assert_array_equal(zscore([[2, np.nan], [np.nan, np.nan], [6, np.nan]]), [[-1, np.nan], [np.nan] * 2, [1, np.nan]])
    with pytest.raises(ValueError, match="NaN in row 0, column 1"):
        zscore([[2, np.nan], [3, 4]], axis=1, can_have_nans=False)


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("axis", [0, 1, -1])
@pytest.mark.parametrize("dtype", [np.int32, np.float32, np.float64])
def test_either_axis_in_any_layout(rng, dtype, axis, order):
    features = rng.integers(100, size=(70, 9)).astype(dtype, order=order)
    exact = features.astype(float)
    centred, mean = center(features, axis)
    assert_allclose(mean, exact.mean(axis))
    assert_allclose(centred, exact - exact.mean(axis, keepdims=True), atol=1e-5)
    assert_allclose(zscore(features, axis), centred / exact.std(axis, keepdims=True), atol=1e-6)
    assert centred.dtype == (np.float32 if dtype is np.float32 else np.float64)
    assert_array_equal(features, exact)


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_frames_are_left_as_they_were(frame):
    table = frame({"a": [1.0, 3.0], "b": [9.0, 5.0]})
    assert_array_equal(zscore(table), [[-1, 1], [1, -1]])
    assert_array_equal(table, [[1, 9], [3, 5]])


@pytest.mark.parametrize("view", [lambda x: x, lambda x: x.T, lambda x: x[::2, 1:], lambda x: x[:, 0]])
def test_inplace_changes_the_array_itself(rng, view):
    features = view(rng.normal(size=(8, 4)))
    expected = zscore(features)
    assert zscore(features, inplace=True) is features
    assert_array_equal(features, expected)


@pytest.mark.parametrize(
    ("features", "error", "message"),
    [
        (np.array([1, 2]), TypeError, "not an array of int64"),
        ([1.0, 2.0], TypeError, "not list"),
        (np.broadcast_to([1.0, 2.0], (2,)), ValueError, "read-only"),
        (np.array([1.0, 2.0, np.inf]), ValueError, "infinity in row 2"),
        (np.array([3e38, 3e38, -3e38], np.float32), ValueError, "too wide for float32"),
    ],
)
def test_a_refused_inplace_call_changes_nothing(features, error, message):
    before = np.copy(features)
    with pytest.raises(error, match=message):
        center(features, inplace=True)
    assert_array_equal(features, before)


@pytest.mark.parametrize(("features", "axis", "message"), [([], 0, "empty"), ([[1, 2]], 2, "axis"), (3, 0, "shape")])
def test_bad_shapes_and_axes(features, axis, message):
    with pytest.raises(ValueError, match=message):
        zscore(features, axis)
