import sys
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse.linalg import svds

import milk
from milk._runtime.threads import serial_blas
from milk.unsupervised import mds, mds_dists, pca, pdist, zscore
from tests.naive import decomposition as naive


@pytest.fixture(autouse=True)
def _quick_references():
    """BLAS's own threads crawl when tests share the cores."""
    with serial_blas():
        yield


def fading(rng, rows, columns):
    """Data whose variance falls from axis to axis, as that of real tables does."""
    rank = min(rows, columns, 60)
    signal = rng.normal(size=(rows, rank)) * 0.9 ** np.arange(rank) @ rng.normal(size=(rank, columns))
    return signal + rng.normal(5, 0.01, size=(rows, columns))


@pytest.mark.parametrize(
    ("rows", "columns", "count"),
    [
        (50, 4, 4),
        (9000, 30, 30),
        (400, 290, 290),
        (80, 40, 2),
        (500, 250, 3),
        (300, 700, 2),
        (20, 300, 19),
    ],
)
@pytest.mark.parametrize("offset", [0, 1000])
def test_every_route_agrees_with_the_svd(rng, on_threads, rows, columns, count, offset):
    X = fading(rng, rows, columns) + offset
    Y, V = on_threads(1, lambda: pca(X, zscore=False, n_components=count))
    scores, axes = naive.pca(X)
    assert_allclose(V, axes[:count], atol=1e-6)
    assert_allclose(Y, scores[:, :count], atol=1e-6)
    assert_array_equal(on_threads(3, lambda: pca(X, zscore=False, n_components=count))[0], Y)


@pytest.mark.parametrize("columns", [1, 15, 16, 17, 33, 128, 129])
@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_every_width_and_layout_of_a_tall_table(rng, columns, order, dtype):
    X = np.array(1000 + rng.normal(size=(1003, columns)) * np.arange(1, columns + 1), dtype, order=order)
    X[0], X[:, 3:4] = 5000, 0.1  # an outlier first, and a constant column
    Y, V = pca(X)
    Z, slack = zscore(X.astype(float)), 3000 * np.finfo(dtype).eps
    assert_allclose(Y, Z @ V.T, atol=slack * abs(Y).max())
    variances = np.linalg.eigvalsh(Z.T @ Z)[::-1]
    assert_allclose(Y.T.astype(float) @ Y, np.diag(variances), atol=slack * variances[0])


@pytest.mark.parametrize("shape", [(1150, 1120), (1120, 1150)])
def test_a_few_components_of_a_large_table_need_no_gram_matrix(rng, monkeypatch, shape):
    X = fading(rng, *shape)
    Z = zscore(X)
    monkeypatch.delattr("milk.unsupervised._pca.principal_axes.gram")
    Y, V = pca(X, n_components=2)
    assert_allclose(Y, Z @ V.T, atol=1e-6)
    assert_allclose(np.linalg.norm(Y, axis=0), sorted(svds(Z, 2, v0=np.ones(1120))[1])[::-1])


def test_components_of_pure_noise_are_exact_too(rng):
    X = rng.normal(size=(400, 250))
    assert_allclose(pca(X, zscore=False, n_components=3)[1], naive.pca(X)[1][:3], atol=1e-6)


@given(
    arrays(np.int8, array_shapes(min_dims=2, max_dims=2, max_side=12), elements=st.integers(-2, 2)),
    st.sampled_from([(np.float64, 1e-9), (np.float32, 2e-4)]),
    st.booleans(),
)
def test_components_are_orthonormal_whatever_the_rank(X, precision, scaled):
    dtype, slack = precision
    Y, V = pca(X.astype(dtype), scaled)
    Z = zscore(X) if scaled else X - X.mean(axis=0)
    assert (Y.dtype, V.dtype, len(V)) == (dtype, dtype, min(X.shape))
    assert_allclose(V @ V.T, np.eye(len(V)), atol=slack)
    assert_allclose(Y, Z @ V.T, atol=slack)
    assert_allclose(Y @ V, Z, atol=slack)
    assert (np.diff(Y.var(axis=0)) <= slack).all()
    assert (V.max(axis=1) >= -V.min(axis=1)).all()


@pytest.mark.parametrize("scaled", [True, False])
def test_wine_gives_uncorrelated_columns_by_falling_variance(scaled):
    Y, _ = milk.pca(milk.datasets.load("wine")[0], scaled)
    assert_allclose(np.corrcoef(Y.T), np.eye(13), atol=1e-8)
    assert (np.diff(Y.var(axis=0)) < 0).all()


def test_an_offset_costs_no_digits():
    Y, _ = pca(np.tile([[2, 0], [-2, 0], [0, 1], [0, -1]], (10, 1)) + 1e9, zscore=False)
    assert_allclose(Y.var(axis=0) / Y.var(axis=0).sum(), [0.8, 0.2])


@pytest.mark.parametrize(("shape", "count"), [((60, 6), 6), ((60, 6), 4), ((7, 60), 6)])
def test_axes_whose_squares_are_lost_in_rounding_are_still_found(rng, shape, count):
    X = rng.normal(size=(shape[0], 6)) * [1e10, 1e9, 8, 4, 2, 1] @ np.linalg.qr(rng.normal(size=(shape[1], 6))).Q.T
    assert_allclose(pca(X, zscore=False, n_components=count)[0], naive.pca(X)[0][:, :count], rtol=1e-4, atol=1e-3)


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize("count", [5, 20])
def test_weak_scores_of_a_wide_table_have_the_sign_of_their_axes(rng, dtype, count):
    X = (rng.normal(size=(20, 12)) * 0.1 ** np.arange(12) @ rng.normal(size=(12, 90))).astype(dtype)
    Y, V = pca(X, zscore=False, n_components=count)
    slack = 10 * np.finfo(dtype).eps ** (2 / 3) * np.linalg.norm(X)  # what squaring may cost
    assert_allclose(Y, (X - X.mean(axis=0)) @ V.T, atol=slack)


def test_components_beyond_the_rank_need_no_full_decomposition(rng, monkeypatch):
    X = rng.normal(size=(1400, 2)) @ rng.normal(size=(2, 1300))
    monkeypatch.delattr("milk.unsupervised._pca.principal_axes.gram")
    Y, V = pca(X, zscore=False, n_components=4)
    assert_allclose(V @ V.T, np.eye(4), atol=1e-12)
    assert_allclose(Y @ V, X - X.mean(axis=0), atol=1e-9)


@pytest.mark.parametrize("unit", [1e300, 1e-300])
def test_the_unit_does_not_matter(rng, unit):
    X = rng.normal(size=(20, 3))
    assert_allclose(pca(X * unit, zscore=False)[0] / unit, pca(X, zscore=False)[0])
    assert_allclose(pca(X * unit)[0], pca(X)[0])
    assert_allclose(mds(X * unit, 2) / unit, mds(X, 2))
    assert_allclose(mds_dists(pdist(X) ** 0.5 * unit, 2, distance="euclidean") / unit, mds(X, 2))
    assert_allclose(mds_dists(pdist(X) * unit, 2) / unit**0.5, mds(X, 2))


def test_frames_and_read_only_arrays_are_read_and_left_alone(rng):
    X = rng.normal(size=(30, 4)) * [1, 0, 2, 3]
    expected = pca(X.copy())[0]
    X.flags.writeable = False
    for form in X, pd.DataFrame(X), np.asfortranarray(X), X.tolist():
        assert_allclose(pca(form)[0], expected, atol=1e-12)


@pytest.mark.parametrize("rows", [5, 60, 400])
def test_mds_recovers_distances(rng, rows):
    X = rng.normal(size=(rows, 3))
    placed = mds(X, 3)
    assert_allclose(pdist(placed), pdist(X), atol=1e-9)
    assert_allclose(mds_dists(pdist(X), 3), placed, atol=1e-7)
    assert_allclose(mds_dists(pdist(X, distance="euclidean"), 3, distance="euclidean"), placed, atol=1e-7)
    assert_allclose(mds(X, 2, zscore=True), mds(zscore(X), 2), atol=1e-9)
    assert mds_dists(pdist(X).astype(np.float32), 2).dtype == np.float32


@pytest.mark.parametrize("cell", [(0, 149), (149, 0), (140, 130), (16, 15), (3, 128)])
@pytest.mark.parametrize(("value", "message"), [(np.nan, "NaN"), (np.inf, "infinity"), (99, "symmetric"), (-1, "")])
def test_one_bad_distance_is_found_wherever_it_is(rng, cell, value, message):
    distances = pdist(rng.random((150, 3)))
    distances[cell] = value
    with pytest.raises(ValueError, match=f"{message}.*row {cell[0]}, column {cell[1]}"):
        mds_dists(distances, 2)


def test_mds_of_distances_that_no_points_have(rng):
    X = fading(rng, 300, 20)
    blocks = abs(X[:, None] - X).sum(axis=2)
    assert_allclose(abs(mds_dists(blocks, 3, distance="euclidean")), abs(naive.mds(blocks**2, 3)), atol=1e-5)


def test_mds_finds_equal_eigenvalues():
    cube = np.array(list(np.ndindex(7, 7, 7)))
    assert_allclose(pdist(mds_dists(pdist(cube), 3)), pdist(cube), atol=1e-8)
    assert_allclose((mds_dists(1 - np.eye(70), 2) ** 2).sum(axis=0), 0.5)


def test_dimensions_without_a_positive_eigenvalue_are_zero(rng):
    hub = [[0, 1, 1, 1], [1, 0, 2, 2], [1, 2, 0, 2], [1, 2, 2, 0]]
    flat = rng.normal(size=(300, 2)) @ rng.normal(size=(2, 5))
    for place in (
        lambda: mds_dists(hub, 4, distance="euclidean"),
        lambda: mds_dists(pdist(flat), 4),
        lambda: mds_dists(pdist(flat).astype(np.float32), 4),
        lambda: mds(flat, 4),
        lambda: mds(flat.T, 4),
        lambda: mds(flat[:, :2], 4),
    ):
        with pytest.warns(UserWarning, match="only 2 of the 4 dimensions"):
            assert place().any(axis=0).tolist() == [True, True, False, False]


@pytest.mark.parametrize("rows", [1, 200])
def test_one_point_is_at_the_origin(rows):
    for place, argument in (mds, np.ones((rows, 3))), (mds_dists, np.zeros((rows, rows))):
        with pytest.warns(UserWarning, match="only 0 of the 2"):
            assert_array_equal(place(argument, 2), np.zeros((rows, 2)))


def test_mds_builds_no_square_matrix(rng):
    X = rng.normal(size=(20_000, 5))
    mds(X[:10], 2)
    tracemalloc.start()
    mds(X, 2)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 4 * X.nbytes


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: pca([[1, 2], [3, np.nan]]), "X has NaN in row 1, column 1"),
        (lambda: pca(np.empty((0, 3))), "X is empty"),
        (lambda: pca(np.eye(3), n_components=4), "n_components must be at most 3"),
        (lambda: pca(np.eye(3), 2), "zscore must be True or False"),
        (lambda: pca([[8e307] * 9, [-8e307] * 9], zscore=False), "too large"),
        (lambda: mds([[np.inf]], 1), "features has infinity"),
        (lambda: mds(np.eye(3), 0), "ndims must be at least 1"),
        (lambda: mds_dists([[0, np.nan], [1, 0]], 1), "distances has NaN in row 0, column 1"),
        (lambda: mds_dists([[0, 1], [1, np.inf]], 1), "distances has infinity in row 1, column 1"),
        (lambda: mds_dists(np.zeros((2, 3)), 1), "must be square"),
        (lambda: mds_dists([[0, 1], [2, 0]], 1), "symmetric, but has 1.0 in row 0, column 1, and 2.0"),
        (lambda: mds_dists([[0, -1], [-1, 0]], 1), "negative"),
        (lambda: mds_dists(np.eye(2), 1), "zero diagonal"),
        (lambda: mds_dists([[0]], 1, distance="cosine"), "distance must be one of"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises((ValueError, TypeError), match=message):
        call()


@pytest.mark.parametrize("count", [4, 7])
@pytest.mark.parametrize("dependent", [False, True])
@pytest.mark.parametrize("most_columns", [128, 0])
def test_columns_in_very_different_units_keep_their_small_components(rng, monkeypatch, count, dependent, most_columns):
    monkeypatch.setattr(sys.modules["milk.unsupervised.pca"], "MOST_COLUMNS", most_columns)
    X = rng.normal(size=(500, 8)) @ rng.normal(size=(8, 8)) * [1, 1e9, 1e-3, 1e2, 0.1, 1e8, 1e-2, 10]
    if dependent:
        X[:, 6] = X[:, 3] + X[:, 7]
    (Y, V), (scores, axes) = pca(X, zscore=False, n_components=count), naive.pca(X)
    assert_allclose(V, axes[:count], atol=1e-4)
    assert_allclose(Y.std(axis=0), scores[:, :count].std(axis=0), rtol=1e-4)
