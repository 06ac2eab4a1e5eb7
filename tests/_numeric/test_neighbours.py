import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from milk._numeric.distances.kdtree import spatial_order
from milk._numeric.distances.neighbours import NeighbourIndex
from tests.naive import knn as naive


def assert_exact(points, queries, k):
    np.testing.assert_array_equal(NeighbourIndex(points, k).search(queries), naive.neighbours(points, queries, k))


@pytest.mark.parametrize("dtypes", ["ff", "fd", "df", "dd"])
@pytest.mark.parametrize(
    ("rows", "columns", "k"),
    [(1, 1, 1), (7, 2, 7), (2000, 2, 5), (1000, 5, 1), (1500, 17, 60), (500, 150, 3), (900, 3, 400)],
)
def test_the_search_is_exact(rng, dtypes, rows, columns, k):
    points, queries = rng.normal(size=(rows, columns)), rng.normal(size=(70, columns))
    assert_exact(points.astype(dtypes[0]), queries.astype(dtypes[1]), k)


@pytest.mark.parametrize("queries", [1, 33])
@pytest.mark.parametrize("columns", [16, 57, 1100])
def test_lone_queries_and_wide_rows(rng, columns, queries):
    assert_exact(rng.normal(size=(300, columns)), rng.normal(size=(queries, columns)), 4)


def test_sparse_queries_skip_no_column_that_counts(rng):
    points, queries = rng.normal(size=(2, 100, 1200)) * (rng.random((2, 100, 1200)) < 0.02)
    assert_exact(points, queries, 3)
    assert_exact(points, queries * 0, 3)


@pytest.mark.parametrize("k", [9, 70])
@pytest.mark.parametrize(("columns", "values"), [(1, 1), (2, 2), (3, 9), (8, 3)])
def test_of_rows_equally_far_the_earlier_is_first(rng, columns, values, k):
    points = rng.integers(values, size=(3000, columns)).astype(float)
    assert_exact(points, points[:50], k)


@pytest.mark.parametrize("columns", [2, 6])
@pytest.mark.parametrize("apart", [1e2, 1e4, 1e6, 1e9])
def test_it_is_exact_in_tight_clumps_far_apart(rng, columns, apart):
    points = rng.normal(size=(900, columns)) + apart * rng.normal(size=(3, columns)).repeat(300, axis=0)
    assert_exact(points[::2].copy(), points[1::2].copy(), 4)


@pytest.mark.parametrize(("dtype", "power"), [(float, 1000), (float, -1000), ("f4", 120), ("f4", -100)])
def test_units_do_not_matter(rng, dtype, power):
    points, queries = rng.normal(size=(2, 100, 3)).astype(dtype)
    found = NeighbourIndex(np.ldexp(points, power), 3).search(np.ldexp(queries, power))
    np.testing.assert_array_equal(found, naive.neighbours(points, queries, 3))


@pytest.mark.parametrize("unit", [1e-300, 1])
@pytest.mark.parametrize("far", [1e7, 1e300])
def test_a_query_far_outside_the_points_spoils_no_other(rng, unit, far):
    points = rng.normal(size=(100, 2))
    found = NeighbourIndex(points * unit, 1).search(np.r_[points * unit, np.full((50, 2), far)])
    np.testing.assert_array_equal(found[:100, 0], np.arange(100))
    assert ((found >= 0) & (found < 100)).all()


VALUES = st.sampled_from([0, 1, -1, 3, 0.5, 2**20, 2**20 + 1, -(2**20)])


@given(st.data(), st.integers(1, 6), st.integers(1, 60), st.sampled_from([1, 2.0**-60, 2.0**40]))
def test_any_table(data, columns, rows, unit):
    points, queries = (data.draw(arrays(float, (count, columns), elements=VALUES)) * unit for count in (rows, 5))
    assert_exact(points, queries, data.draw(st.integers(1, rows)))


def test_the_same_neighbours_at_any_thread_count(rng, on_threads):
    points, queries = rng.normal(size=(2, 10_000, 3))
    one, many = (on_threads(count, lambda: NeighbourIndex(points, 3).search(queries)) for count in (1, 4))
    np.testing.assert_array_equal(one, many)
    np.testing.assert_array_equal(one[::100], naive.neighbours(points, queries[::100], 3))


def test_a_spatial_order_of_one_column_sorts_its_runs(rng):
    points = rng.integers(3000, size=(10_008, 1)).astype(float)
    runs = points[spatial_order(points, np.ones(1), 12)].reshape(-1, 12)
    np.testing.assert_array_equal(np.sort(runs).ravel(), np.sort(points.ravel()))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(("offset", "unit"), [(0, 1), (1e6, 1), (0, 2.0**100)])
@pytest.mark.parametrize("k", [1, 5, 40])
def test_few_long_rows_with_copies_and_ties(rng, dtype, offset, unit, k):
    points, queries = (offset + unit * rng.integers(9, size=(2, 40, 2100))).astype(dtype)
    points[30:], queries[:3] = points[:10], points[8:11]
    distances = np.square(queries[:, None].astype(float) - points).sum(axis=2)
    assert NeighbourIndex(points, k).search(queries).tolist() == distances.argsort(kind="stable")[:, :k].tolist()
