import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import milk
from milk._numeric.statistics import ColumnStatistics, Rescaling
from milk.supervised.normalise import interval_normalise, zscore_normalise
from tests.naive.columns import moments

SHAPES = [(1, 1), (5, 3), (65, 1), (700, 7), (90_001, 3), (300, 63), (300, 64), (3, 1500), (1100, 1030)]


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("shape", SHAPES)
def test_statistics_and_rescaling_match_numpy(rng, shape, dtype, order):
    matrix = rng.normal(5, 2, shape).astype(dtype, order=order)
    matrix[1:][rng.random(shape)[1:] < 0.1] = np.nan
    exact = matrix.astype(float)
    statistics = ColumnStatistics.of(matrix)
    assert_array_equal(statistics.count, np.isfinite(matrix).sum(axis=0))
    assert_array_equal([statistics.low, statistics.high], [np.nanmin(exact, 0), np.nanmax(exact, 0)])
    assert_allclose([statistics.mean, statistics.deviation], [np.nanmean(exact, 0), np.nanstd(exact, 0)], 1e-12)

    terms = rng.uniform(1, 2, (4, shape[1]))
    expected = ((exact - terms[0]) / terms[1] * terms[2] + terms[3]).astype(dtype)
    assert_array_equal(Rescaling(terms).apply(matrix), expected, strict=True)
    assert_array_equal(Rescaling(terms).apply(matrix, inplace=True), expected)


@pytest.mark.parametrize(("offset", "spread"), [(0, 1), (1e15, 1), (0, 1e307), (1e308, 1e300), (0, 1e-300)])
def test_moments_are_right_at_any_offset_and_scale_whole_or_merged(rng, offset, spread):
    matrix = offset + spread * rng.uniform(-1, 1, (200, 1))
    mean, deviation = map(float, moments(matrix[:, 0]))
    merged = ColumnStatistics.of(matrix[:7]).merged(ColumnStatistics.of(matrix[7:]))
    for statistics in ColumnStatistics.of(matrix), merged:
        assert_allclose(statistics.mean, mean, rtol=0, atol=1e-15 * spread)
        assert_allclose(statistics.deviation, deviation, rtol=1e-14)


def test_a_long_constant_column_is_exactly_constant():
    statistics = ColumnStatistics.of(np.full((300_000, 2), 0.1))
    assert_array_equal([statistics.mean, statistics.residue, statistics.deviation], [[0.1] * 2, [0] * 2, [0] * 2])


def test_blank_stretches_count_for_nothing():
    blank, full = ColumnStatistics.of(np.full((2, 1), np.nan)), ColumnStatistics.of(np.array([[1.0], [3.0]]))
    assert_array_equal(blank.table[:, 0], [0] + [np.nan] * 5)
    assert_array_equal(blank.merged(full).table, full.table)
    assert_array_equal(full.merged(blank).table, full.table)


def test_same_bits_at_any_thread_count(rng, on_threads):
    matrix = rng.normal(size=(200_000, 9))
    assert_array_equal(*(on_threads(count, lambda: ColumnStatistics.of(matrix).table) for count in (1, 3)))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("size", [1e-20, 0.3, -7, 1000])
def test_rounding_errors_are_not_variation_to_any_user_of_the_statistics(rng, dtype, size):
    rows = rng.normal(size=(200, 4)).astype(dtype)
    rows[:, 2] = size
    noisy = rows.copy()
    noisy[::2, 2] = np.nextafter(rows[0, 2], dtype(np.inf))
    for use in (
        milk.zscore,
        milk.MinMaxScaler().fit_transform,
        lambda X: zscore_normalise().train(X).apply_many(X),
        lambda X: interval_normalise().train(X).apply_many(X),
        lambda X: milk.pca(X)[0],
        lambda X: milk.kmeans(X, 4, "seuclidean", centroids=X[:4])[0],
        lambda X: milk.kmeans(X, 4, "mahalanobis", centroids=X[:4])[0],
    ):
        assert_allclose(use(noisy), use(rows), atol=3 * np.finfo(dtype).eps ** 0.5)


@pytest.mark.parametrize(
    "column", [[1e-20, 2e-20], [0, 5e-324], [1, 1 + 1e-14], [1e15, 1e15 + 1], np.float32([1e7, 1e7 + 1])]
)
def test_small_but_real_differences_are_variation(column):
    assert not ColumnStatistics.of(np.reshape(column, (2, 1))).constant
