import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist

from milk import pdist
from milk.unsupervised import plike


@given(
    rows=st.integers(1, 70),
    others=st.integers(1, 70),
    columns=st.sampled_from([1, 2, 9, 60, 130]),
    offset=st.sampled_from([0, 3, -1e4, 1e12]),
    scale=st.sampled_from([1e-100, 1e-9, 1, 1e9, 1e100]),
)
def test_matches_direct_differences_at_any_offset_and_scale(rows, others, columns, offset, scale):
    rng = np.random.default_rng(rows)
    X, Y = ((rng.normal(size=(n, columns)) + offset * rng.integers(1, 3, (n, 1))) * scale for n in (rows, others))
    assert_allclose(pdist(X, Y), cdist(X, Y, "sqeuclidean"), rtol=1e-11)
    assert_allclose(pdist(X, distance="euclidean"), cdist(X, X), rtol=1e-11)


@pytest.mark.parametrize("columns", [3, 150])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_symmetric_with_a_zero_diagonal_and_the_same_on_any_threads(rng, on_threads, columns, dtype):
    X = rng.normal(size=(501, columns)).astype(dtype)
    X[400] = X[3]
    distances = on_threads(3, lambda: pdist(X))
    assert_array_equal(distances, distances.T)
    assert distances[3, 400] == 0
    assert_array_equal(distances, on_threads(1, lambda: pdist(X)))
    assert_allclose(distances, cdist(X, X, "sqeuclidean"), rtol=1e-11, strict=True)


def test_close_points_far_from_the_origin():
    assert pdist([[1e9]], [[1e9 + 1]]) == 1
    assert pdist([0, 1e9, 1e9 + 1])[1, 2] == 1


every_method = pytest.mark.parametrize("shape", [(2, 2), (9, 2), (9, 200)], ids=["differences", "panels", "BLAS"])


@every_method
@pytest.mark.parametrize("unit", [1e300, 1e-300, 5e-324, 0])
def test_distances_whose_squares_float64_cannot_hold(shape, unit):
    X = np.zeros(shape)
    X[1, :2] = 3 * unit, -4 * unit
    assert_allclose(pdist(X, distance="euclidean")[:2, :2], [[0, 5 * unit], [5 * unit, 0]])


@every_method
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(("value", "fault"), [(np.nan, "NaN"), (np.inf, "infinity")])
def test_a_value_that_is_not_finite_is_named(shape, dtype, value, fault):
    good, bad = np.ones(shape, dtype), np.ones(shape, dtype)
    bad[1, 0] = value
    for name, sides in ("X", [bad]), ("X", [bad, good]), ("Y", [good, bad]):
        with pytest.raises(ValueError, match=f"{name} has {fault} in row 1, column 0"):
            pdist(*sides)


@pytest.mark.parametrize("shape", [(600, 300, 130), (30, 20, 9000), (3, 900, 40)])
def test_large_inputs_of_mixed_precision_on_any_threads(rng, on_threads, shape):
    X = rng.normal(size=shape[::2]).astype(np.float32)
    Y = np.vstack([X[:2] + np.float64(1e-9), rng.normal(size=shape[1:])])
    assert_allclose(on_threads(3, lambda: pdist(X, Y)), cdist(X, Y, "sqeuclidean"), rtol=1e-11)
    assert_array_equal(on_threads(3, lambda: pdist(X, Y)), on_threads(1, lambda: pdist(X, Y)))


def test_one_huge_point_does_not_blur_the_rest():
    assert pdist([1e300, 1e-9, 3e-9], distance="euclidean")[1, 2] == 3e-9 - 1e-9


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        (([[1, 2]], [[1, 2, 3]]), ValueError, "Y must have 2 columns"),
        (([0, 1e300],), ValueError, "too large for float64"),
        (([1], None, "manhattan"), ValueError, "distance must be one of"),
        ((np.zeros(10**6),), MemoryError, "7.3 TiB"),
    ],
)
def test_bad_input(arguments, error, message):
    with pytest.raises(error, match=message):
        pdist(*arguments)


@pytest.mark.parametrize("points", [[0, 1], [0, 1, 3], [0, 1, 3, 7], [0, 0, 0, 2, 5], [0, 0, 1, 1, 4, 9]])
@pytest.mark.parametrize("unit", [1, 1e300, 1e-300])
def test_plike_defaults_to_the_median_positive_distance(points, unit):
    squared = pdist(points)
    assert_allclose(plike(np.multiply(points, unit)), np.exp(-squared / np.median(squared[squared > 0])))


def test_plike_of_equal_points_and_with_a_bandwidth():
    assert_array_equal(plike([4, 4]), np.ones((2, 2)))
    assert_allclose(plike([0, 3], 2)[0], [1, np.exp(-4.5)])
    with pytest.raises(ValueError, match="sigma2 must be greater than 0"):
        plike([0, 3], 0)


def test_one_huge_point_does_not_blur_plike():
    assert plike([0, 1, 2, 3, 4, 5, 1e200])[0, [3, 6]] == pytest.approx([np.exp(-1), 0])
    assert plike([0, 1, 1e200], sigma2=1)[0] == pytest.approx([1, np.exp(-1), 0])
