import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from milk.unsupervised import closest, pdist, putpoints, som
from tests.naive import decomposition as naive


@given(st.integers(1, 9), st.integers(1, 20), st.integers(1, 40), st.sampled_from([0, 1, 2.5, 4, 1e30]))
def test_putpoints_follows_the_rule(height, width, depth, radius):
    rng = np.random.default_rng(depth)
    grid, points = rng.normal(size=(height, width, depth)), rng.normal(size=(8, depth))
    expected = grid.copy()
    naive.putpoints(expected, [*points, *points], 0.3, radius)
    putpoints(grid, points, 0.3, radius, iterations=2, shuffle=False)
    assert_allclose(grid, expected, atol=1e-12)


def test_a_tie_goes_to_the_first_node_wherever_the_search_starts():
    grid = np.full((1, 100, 1), 50.0)
    grid[0, [5, 90], 0] = -6, 2
    # The point 0 first chooses node 90. On the second pass the nodes stand at -3 and 3.
    putpoints(grid, [[0], [5], [-3], [-1.5]], L=0.5, radius=0, iterations=2, shuffle=False)
    assert grid[0, [5, 90], 0].tolist() == [-1.875, 4]
    assert closest(np.ones((3, 40, 2)), [0, 0]) == (0, 0)


def test_putpoints_takes_any_float_grid_and_a_single_point():
    whole = np.zeros((2, 4, 2), np.float32)
    putpoints(whole[:, ::2], [4, 8], L=0.5, radius=0)
    putpoints(whole, np.empty((0, 2)))
    assert (whole[0, 0].tolist(), np.count_nonzero(whole)) == ([2, 4], 2)


def test_neighbours_are_near_and_the_data_is_covered(rng):
    data = rng.random((500, 2))
    grid = som(data, (8, 10), iterations=40, R=0)
    steps = np.concatenate([np.linalg.norm(np.diff(grid, axis=axis), axis=2).ravel() for axis in (0, 1)])
    assert steps.mean() < 0.14  # a perfect lattice has 0.11, and random nodes 0.52
    assert np.sqrt(pdist(data, grid.reshape(-1, 2)).min(axis=1)).mean() < 0.045  # a perfect lattice has 0.043


def test_the_seed_decides_and_the_data_is_left_alone(rng):
    data = rng.random((30, 3), np.float32)
    before, grid = data.copy(), som(data, (6, 7), 5, R=1)
    assert (grid.shape, grid.dtype) == ((6, 7, 3), np.float32)
    assert_array_equal(data, before)
    assert_array_equal(som(data, (6, 7), 5, R=1), grid)
    assert (som(data, (6, 7), 5, R=2) != grid).any()


@pytest.mark.parametrize("unit", [2.0**1000, 2.0**-1000])
def test_the_unit_does_not_matter(rng, unit):
    data = rng.normal(size=(30, 2))
    grid = som(data, (3, 3), 5, R=0)
    assert_array_equal(som(data * unit, (3, 3), 5, R=0) / unit, grid)
    assert closest(grid * unit, grid[2, 1] * unit) == (2, 1)


def test_one_row_fills_the_map():
    assert_array_equal(som([[1e9, 0.1]], (2, 2)), np.tile([1e9, 0.1], (2, 2, 1)))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: som(np.eye(3), (2, 2, 2)), "shape must be a pair"),
        (lambda: som(np.eye(3), 4), "shape must be a pair"),
        (lambda: som(np.eye(3), (2, [2, 2])), r"shape\[1\] must be a whole number"),
        (lambda: closest(np.zeros((2, 2, 2)), [1, [2, 3]]), "point has rows of different lengths"),
        (lambda: som(np.eye(3), (2, 0)), r"shape\[1\] must be at least 1"),
        (lambda: som(np.eye(3), (10**6, 10**6)), "Choose a smaller shape"),
        (lambda: som([[np.nan]], (2, 2)), "data has NaN"),
        (lambda: som(np.eye(3), (2, 2), L=2), "L must be at most 1"),
        (lambda: som(np.eye(3), (2, 2), radius=-1), "radius must be at least 0"),
        (lambda: som(np.eye(3), (2, 2), iterations=0), "iterations must be at least 1"),
        (lambda: putpoints(np.zeros((2, 2, 1), int), [[1]]), "array of floats"),
        (lambda: putpoints(np.broadcast_to(0.0, (2, 2, 1)), [[1]]), "read-only"),
        (lambda: putpoints(np.zeros((2, 2)), [[1]]), r"grid must have shape \(rows, columns, features\)"),
        (lambda: putpoints(np.zeros((2, 2, 3)), [[1, 2]]), "points must have 3 columns"),
        (lambda: putpoints(np.zeros((2, 2, 1), np.float32), [[1e300]]), "too large"),
        (lambda: closest(np.zeros((2, 2, 3)), [1, 2]), "point must have 3 features"),
        (lambda: closest(np.full((2, 2, 1), np.nan), [1]), "grid has NaN"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises((ValueError, TypeError, MemoryError), match=message):
        call()
