from functools import partial

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import kl_div

from milk import ConvergenceWarning
from milk.unsupervised import hals_nnmf, lee_seung, sparse_nnmf
from milk.unsupervised._factors.sparseness import project
from tests.naive import decomposition as naive

divergence_nnmf = partial(lee_seung, cost="i-div")
constrained_nnmf = partial(sparse_nnmf, sparsenessW=0.4, sparsenessH=0.3)
UNCONSTRAINED = [hals_nnmf, lee_seung, divergence_nnmf, sparse_nnmf]
SOLVERS = [*UNCONSTRAINED, constrained_nnmf]
small_counts = arrays(np.int8, array_shapes(min_dims=2, max_dims=2, min_side=2), elements=st.integers(0, 2))


def parts(rng, rows, columns, rank):
    return rng.random((rows, rank)) ** 3 @ rng.random((rank, columns)) ** 3


@pytest.mark.parametrize("solve", UNCONSTRAINED)
@pytest.mark.parametrize("unit", [1, 1e300, 1e-300, 0])
def test_a_row_of_zeros_is_fitted_exactly_in_any_unit(solve, unit):
    V = np.array([[1, 2], [0, 0], [2, 4]]) * unit
    assert_allclose(np.dot(*solve(V, 1, R=0)), V, atol=1e-12 * unit or 1e-30)


@pytest.mark.parametrize("cost", ["norm2", "i-div"])
@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_lee_seung_takes_the_published_steps(rng, cost, dtype):
    V = rng.random((700, 37), dtype)
    W, H = lee_seung(V, 5, cost, max_iter=3, tol=0, R=0)
    expected = np.dot(*naive.lee_seung_step(V, W, H, cost))
    assert (W.dtype, H.dtype) == (dtype, dtype)
    assert_allclose(np.dot(*lee_seung(V, 5, cost, max_iter=4, tol=0, R=0)), expected, rtol=100 * np.finfo(dtype).eps)


@pytest.mark.parametrize("solve", SOLVERS)
@pytest.mark.parametrize("shape", [(40, 15), (15, 40)])
def test_the_cost_never_rises(rng, solve, shape):
    V = rng.poisson(3, shape)
    cost = kl_div if solve is divergence_nnmf else lambda V, fitted: (V - fitted) ** 2
    costs = [cost(V, np.dot(*solve(V, 4, max_iter=steps, tol=0, R=0))).sum() for steps in range(1, 40)]
    assert (np.diff(costs) <= 1e-9).all()
    assert costs[-1] < 0.99 * costs[0]


@pytest.mark.parametrize("shape", [(300, 30), (30, 300)])
def test_hals_recovers_a_product(rng, shape):
    V = parts(rng, *shape, 5)
    assert np.linalg.norm(V - np.dot(*hals_nnmf(V, 5, R=0))) < 1e-4 * np.linalg.norm(V)


def test_hals_ends_where_no_entry_can_improve(rng):
    V = rng.random((60, 20))
    W, H = hals_nnmf(V, 4, tol=1e-12, R=0)
    for factor, gradient in (W, (W @ H - V) @ H.T), (H, W.T @ (W @ H - V)):
        assert_allclose(np.minimum(factor, gradient), 0, atol=1e-4)


@pytest.mark.parametrize("solve", SOLVERS)
@given(V=small_counts, r=st.integers(1, 9))
def test_factors_are_finite_and_non_negative_at_any_rank(solve, V, r):
    W, H = solve(V, r, max_iter=30, tol=0, R=0)
    assert (W.shape, H.shape) == ((len(V), r), (r, V.shape[1]))
    assert min(W.min(), H.min()) >= 0
    assert np.linalg.norm(V - W @ H) <= np.linalg.norm(V) + 1e-9


@given(small_counts, st.integers(1, 4), st.sampled_from([0, 0.3, 0.9, 1]), st.sampled_from([None, 0, 0.6, 1]))
def test_the_sparseness_is_as_asked(V, r, of_W, of_H):
    W, H = sparse_nnmf(V, r, of_W, of_H, max_iter=20, tol=0, R=0)
    assert_allclose([naive.sparseness(column) for column in W.T], of_W, atol=1e-7)
    assert of_H is None or np.allclose([naive.sparseness(row) for row in H], of_H, atol=1e-7)


def test_sparse_parts_are_recovered(rng):
    V = rng.random((80, 4)) ** 3 @ np.kron(np.eye(4), np.ones(4))
    assert_allclose(np.dot(*sparse_nnmf(V, 4, sparsenessH=2 / 3, R=0)), V, atol=1e-5)


def test_no_feasible_vector_is_nearer_than_the_projection(rng):
    targets, projections = rng.normal(size=(300, 6)), np.empty((300, 6))
    for target, projection in zip(targets, projections, strict=True):
        project(target, 1.6, projection)
    assert_allclose(projections.sum(axis=1), 1.6)
    assert_allclose(np.linalg.norm(projections, axis=1), 1)
    closeness = targets @ projections.T
    assert (closeness.diagonal() >= closeness.max(axis=1) - 1e-12).all()


@pytest.mark.parametrize("solve", SOLVERS)
def test_the_seed_decides_and_the_thread_count_does_not(rng, on_threads, solve):
    V = parts(rng, 3000, 120, 8)
    before = V.copy()
    first, second, other = (
        on_threads(threads, partial(solve, V, 8, max_iter=3, tol=0, R=R))[0] for threads, R in [(1, 0), (3, 0), (1, 1)]
    )
    assert_array_equal(first, second)
    assert (first != other).any()
    assert_array_equal(V, before)


@pytest.mark.parametrize("solve", SOLVERS)
def test_stopping_early_gives_a_warning(rng, solve):
    with pytest.warns(ConvergenceWarning, match="in 2 iterations. Raise max_iter"):
        assert solve(rng.random((20, 10), np.float32), 3, max_iter=2)[0].dtype == np.float32


@pytest.mark.parametrize(
    ("call", "message"),
    [
        *[(partial(solve, [[1, 2], [-3, 4]], 1), "negative, but has -3.0 in row 1, column 0") for solve in SOLVERS],
        (lambda: hals_nnmf([[1, np.nan]], 1), "V has NaN"),
        (lambda: hals_nnmf(np.eye(2), 0), "r must be at least 1"),
        (lambda: hals_nnmf(np.eye(2), 10**9), "a smaller r"),
        (lambda: hals_nnmf(np.eye(2), 1, max_iter=0), "max_iter must be at least 1"),
        (lambda: hals_nnmf(np.eye(2), 1, tol=-1), "tol must be at least 0"),
        (lambda: lee_seung(np.eye(2), 1, "kl"), "cost must be one of 'norm2', 'i-div'"),
        (lambda: sparse_nnmf(np.eye(2), 1, sparsenessW=1.5), "sparsenessW must be at most 1"),
        (lambda: sparse_nnmf(np.eye(2), 1, sparsenessH=-0.1), "sparsenessH must be at least 0"),
        (lambda: sparse_nnmf([[1, 2]], 1, sparsenessW=0.5), "no meaning"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises((ValueError, MemoryError), match=message):
        call()
