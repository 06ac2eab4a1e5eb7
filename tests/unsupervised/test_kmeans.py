import random
import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

import milk
from milk._runtime import team
from milk.unsupervised._kmeans import lloyd
from milk.unsupervised._kmeans.space import Space
from milk.unsupervised.kmeans import assign_centroids, kmeans, repeated_kmeans, residual_sum_squares, select_best_kmeans
from tests.naive import kmeans as naive
from tests.naive.kmeans import assert_fixed_point, blobs, same_partition

unconverged = pytest.mark.filterwarnings("ignore::milk.ConvergenceWarning")
few_rows = pytest.mark.filterwarnings("ignore:.*distinct row")
both_types = pytest.mark.parametrize("dtype", [np.float32, np.float64])


@unconverged
@both_types
@pytest.mark.parametrize("steps", [0, 1, 4, 1000])
@pytest.mark.parametrize(
    ("rows", "columns", "k"), [(50, 1, 1), (700, 2, 9), (900, 3, 130), (400, 33, 33), (150, 200, 5), (70, 1100, 4)]
)
def test_it_takes_lloyds_own_steps(rng, dtype, steps, rows, columns, k):
    points = rng.normal(size=(rows, columns)).astype(dtype)
    labels, centroids = kmeans(points, k, centroids=points[:k], max_iter=steps)
    expected_labels, expected = naive.lloyd(points, points[:k], steps)
    assert (labels.dtype, centroids.dtype) == (np.intp, dtype)
    np.testing.assert_array_equal(labels, expected_labels)
    np.testing.assert_allclose(centroids, expected, atol=10 * np.finfo(dtype).eps)


def test_answers_do_not_depend_on_how_the_work_is_cut(rng, monkeypatch):
    points = rng.normal(size=(3000, 4))
    expected = kmeans(points, 150, R=0)
    monkeypatch.setattr(lloyd, "may_copy", lambda _: False)  # no panels are kept, and groups are few and large
    for module in lloyd, team:
        monkeypatch.setattr(module, "LONGEST_TASK", 50_000)
    np.testing.assert_equal(kmeans(points, 150, R=0), expected)


@unconverged
@pytest.mark.parametrize("lattice", [True, False])
def test_the_same_bits_at_any_thread_count(rng, on_threads, lattice):
    points, k = (np.indices((40, 40)).reshape(2, -1).T, 4) if lattice else (rng.normal(size=(30_000, 70)), 40)
    one, *others = (on_threads(count, lambda: kmeans(points, k, R=1, max_iter=8)) for count in (1, 2, 5))
    np.testing.assert_equal(others, [one, one])


def test_a_team_does_without_members_that_come_late_and_stops_when_one_is_interrupted(rng, on_threads, monkeypatch):
    points = rng.normal(size=(8000, 4))
    expected = on_threads(3, lambda: kmeans(points, 40, R=0))
    monkeypatch.setattr(team, "LONGEST_TASK", 50_000)  # members return to Python every few tasks
    with monkeypatch.context() as patch:
        patch.setattr(team, "parallel_map", lambda run, threads: [run(thread) for thread in reversed(threads)])
        np.testing.assert_equal(on_threads(3, lambda: kmeans(points, 40, R=0)), expected)

    def interrupt():
        raise KeyboardInterrupt

    space = Space.read(points)
    with pytest.raises(KeyboardInterrupt):
        on_threads(3, lambda: lloyd.lloyd(space.screen, points, points[:40], 1000, interrupt))


@unconverged
def test_the_cost_never_rises(rng):
    points = rng.lognormal(size=(500, 3))
    costs = [residual_sum_squares(points, *kmeans(points, 12, R=0, max_iter=steps)) for steps in range(12)]
    assert costs == sorted(costs, reverse=True)
    assert costs[-1] < costs[0]


@pytest.mark.parametrize("offset", [0, 1e9])
@pytest.mark.parametrize("apart", [0, 1e7])
def test_it_is_exact_where_float32_sees_nothing(rng, offset, apart):
    points = rng.normal(size=(600, 3)) + offset + apart * rng.integers(2, size=(600, 1))
    assert_fixed_point(points, *kmeans(points, 40, R=0))


@pytest.mark.parametrize(("dtype", "power"), [(float, 1000), (float, -1000), ("f4", 120), ("f4", -100), ("f4", 50)])
@pytest.mark.parametrize("distance", ["euclidean", "seuclidean", "mahalanobis"])
def test_units_do_not_matter(rng, dtype, power, distance):
    points = rng.normal(size=(200, 2)).astype(dtype)
    labels, centroids = kmeans(points, 5, distance, centroids=points[:5])
    scaled = np.ldexp(points, power)
    scaled_labels, scaled_centroids = kmeans(scaled, 5, distance, centroids=scaled[:5])
    np.testing.assert_array_equal(scaled_labels, labels)
    np.testing.assert_allclose(np.ldexp(scaled_centroids, -power), centroids, rtol=1e-6)


def test_an_outlier_leaves_no_trace_in_a_cluster_that_it_passed_through():
    points = np.array([[1e300], [1], [2], [10], [11]])
    assert sorted(kmeans(points, 3, centroids=[1, 10, 11])[1].ravel()) == [1.5, 10.5, 1e300]


@few_rows
@given(
    arrays(
        float,
        st.tuples(st.integers(1, 40), st.integers(1, 3)),
        elements=st.sampled_from([0, 0.1, 1, -1, 3, 1e9, 1e9 + 1, 1e-9, -1e30]),
    ),
    st.integers(1, 40),
    st.sampled_from([np.float32, np.float64]),
)
def test_any_table_gives_occupied_nearest_centroids(points, k, dtype):
    points, k = points.astype(dtype), min(k, len(points))
    labels, centroids = kmeans(points, k, R=0)
    distances = naive.squared_distances(points, centroids)
    assert len(set(labels)) == len(centroids) == min(k, len(np.unique(points, axis=0)))
    np.testing.assert_allclose(distances[np.arange(len(points)), labels], distances.min(axis=1), rtol=1e-14)


@few_rows
@given(
    arrays(float, (6, 2), elements=st.sampled_from([0, 1, 5e-324, 1e-300, -1e-300, 1e300, -1e300, 1.7e308])),
    st.sampled_from(["euclidean", "seuclidean", "mahalanobis"]),
)
def test_hostile_values_give_finite_centroids(points, distance):
    labels, centroids = kmeans(points, 3, distance, R=0)
    assert np.isfinite(centroids).all()
    assert set(labels) == set(range(len(centroids)))


@pytest.mark.parametrize("distance", ["euclidean", "seuclidean", "mahalanobis"])
@pytest.mark.parametrize("unit", [1, 0.1])
def test_fewer_distinct_rows_than_k(distance, unit):
    points = np.array([2, 2, 2, 7, 7]) * unit
    with pytest.warns(UserWarning, match="only 2 distinct rows"):
        labels, centroids = kmeans(points, 3, distance, R=0)
    assert len(centroids) == 2
    np.testing.assert_allclose(centroids[labels, 0], points)


@pytest.mark.parametrize("start", [[0, 1, 99], [5, 5, 5], [-1e300, 0, 1e300]])
def test_emptied_clusters_are_reseeded(start):
    points = np.array([[0.0], [1], [10], [11]])
    labels, centroids = kmeans(points, 3, centroids=start)
    assert len(centroids) == 3
    assert_fixed_point(points, labels, centroids)


def test_rows_that_start_tied_cost_no_more_than_in_scikit_learn():
    """From one start the two differ by 1% by chance. If the first centroid won ties, the mean would be 1.027."""
    from sklearn.cluster import KMeans

    levels = 4, 4, 4, 3, 3, 3
    points = np.hstack([np.eye(n)[codes] for n, codes in zip(levels, np.indices(levels).reshape(6, -1), strict=True)])
    points, ratios = 2 * points - 1, []
    for seed in range(16):
        start = points[np.random.default_rng(seed).choice(len(points), 100, replace=False)]
        labels, centroids = kmeans(points, 100, centroids=start)
        np.testing.assert_allclose(centroids, naive.means(points, labels), atol=1e-12)
        ratios.append(residual_sum_squares(points, labels, centroids) / KMeans(100, init=start).fit(points).inertia_)
    assert np.mean(ratios) < 1.01


@unconverged
def test_a_row_that_starts_tied_joins_the_smaller_cluster():
    assert kmeans([-1, 0, 1, 2], 2, centroids=[0, 2], max_iter=1)[1].ravel().tolist() == [-0.5, 1.5]
    assert kmeans([-1, 0, 1, 2], 2, centroids=[0, 2], max_iter=0)[0].tolist() == [0, 0, 0, 1]


def test_running_out_of_updates_warns():
    with pytest.warns(milk.ConvergenceWarning, match="max_iter=1 "):
        labels, centroids = kmeans([0, 1, 2, 9, 10], 2, centroids=[0, 1], max_iter=1)
    assert (labels.tolist(), centroids.ravel().tolist()) == ([0, 0, 0, 1, 1], [0, 5.5])
    kmeans([0, 1, 2, 9, 10], 2, centroids=[0, 1], max_iter=2)


class TestDistances:
    @pytest.fixture
    def points(self, rng):
        return rng.normal(size=(300, 3)) @ rng.normal(size=(3, 3)) * [1, 1e3, 1e-3] + [5, 0, 7]

    def test_seuclidean_is_kmeans_of_zscores_in_the_callers_units(self, points):
        points = np.c_[points, np.full(len(points), 4.0)]
        labels, centroids = kmeans(points, 6, "seuclidean", centroids=points[:6])
        zscores = milk.zscore(points)
        np.testing.assert_array_equal(labels, naive.lloyd(zscores, zscores[:6], 1000)[0])
        np.testing.assert_allclose(centroids, naive.means(points, labels))

    @pytest.mark.parametrize("given", ["nothing", "covmat", "icov"])
    def test_mahalanobis(self, points, given):
        covariance = np.cov((points if given == "nothing" else points[:10]).T)
        options = {"nothing": {}, "covmat": {"covmat": covariance}, "icov": {"icov": np.linalg.inv(covariance)}}[given]
        labels, centroids = kmeans(points, 6, "mahalanobis", centroids=points[:6], **options)
        expected_labels, expected = naive.lloyd(points, points[:6], 1000, np.linalg.inv(covariance))
        np.testing.assert_array_equal(labels, expected_labels)
        np.testing.assert_allclose(centroids, expected)

    @both_types
    @pytest.mark.parametrize("given", [False, True])
    def test_a_singular_covariance_ignores_what_is_redundant(self, rng, given, dtype):
        points = rng.normal(size=(300, 2))
        wide = np.c_[points, points @ [0.3, -2.1], np.full(len(points), 0.1)].astype(dtype)
        labels, centroids = kmeans(wide, 6, "mahalanobis", centroids=wide[:6], covmat=np.cov(wide.T) if given else None)
        np.testing.assert_array_equal(labels, kmeans(points, 6, "mahalanobis", centroids=points[:6])[0])
        np.testing.assert_allclose(centroids, naive.means(wide, labels), atol=1e-6)

    def test_a_singular_inverse_ignores_a_column(self, points):
        labels, _ = kmeans(points, 4, "mahalanobis", icov=np.diag([1, 0, 0]), centroids=points[:4])
        np.testing.assert_array_equal(labels, kmeans(points[:, 0], 4, centroids=points[:4, 0])[0])


class TestSeeding:
    @pytest.mark.parametrize("size", [10, 500])
    def test_it_finds_separate_blobs(self, rng, size):
        points, truth = blobs(rng, 20, size, 4)
        assert all(same_partition(kmeans(points, 20, R=seed)[0], truth) for seed in range(5))

    def test_a_few_remote_rows_among_many_get_their_seed(self, rng):
        points = rng.normal(size=(50_000, 2))
        points[[17, 30_000]] += 1e4
        assert all(kmeans(points, 3, R=seed, max_iter=0)[1].max() > 9e3 for seed in range(5))

    @pytest.mark.parametrize("rows", [1500, 12_000])
    def test_seeds_cost_about_what_scikit_learns_do(self, rng, rows):
        from sklearn.cluster import kmeans_plusplus

        points = rng.lognormal(size=(rows, 4))
        ours = [kmeans(points, 30, R=seed, max_iter=0)[1] for seed in range(6)]
        theirs = [kmeans_plusplus(points, 30, random_state=seed)[0] for seed in range(6)]
        costs = [sum(residual_sum_squares(points, assign_centroids(points, c), c) for c in s) for s in (ours, theirs)]
        assert costs[0] < 1.03 * costs[1]

    @pytest.mark.parametrize("source", [int, random.Random, np.random.RandomState, np.random.default_rng])
    @pytest.mark.parametrize(
        "run",
        [
            lambda points, R: kmeans(points, 9, R=R),
            lambda points, R: repeated_kmeans(points, 9, 2, R=R),
            lambda points, R: select_best_kmeans(points, [8, 9], R=R),
        ],
    )
    def test_R_is_honoured(self, rng, source, run):
        points = rng.random((200, 2))
        first, again, other = (run(points, source(seed))[0] for seed in (0, 0, 1))
        assert (first == again).all()
        assert (first != other).any()


class TestAssigning:
    @both_types
    def test_ties_go_to_the_first_centroid(self, rng, dtype):
        points, centroids = rng.integers(6, size=(500, 3)).astype(dtype), rng.integers(6, size=(90, 3))
        expected = naive.squared_distances(points, centroids).argmin(axis=1)
        np.testing.assert_array_equal(assign_centroids(points, centroids), expected)

    def test_centroids_keep_their_precision(self):
        assert assign_centroids(np.float32([1]), [-1e-12, 2]).tolist() == [1]
        assert assign_centroids([1e9 + 2], [1e9, 1e9 + 3, -1e300]).tolist() == [1]

    def test_histograms_count_every_centroid(self):
        assert assign_centroids([0, 1, 9], [0, 10, 99], histogram=True).tolist() == [2, 1, 0]
        assert assign_centroids([], [0, 10], histogram=True, normalise=True).tolist() == [0, 0]
        assert assign_centroids([], [[0, 10]]).shape == (0,)


def test_the_return_switches(rng):
    points = rng.random((30, 2))
    labels, centroids = milk.kmeans(points, 3, R=0)
    np.testing.assert_array_equal(kmeans(points, 3, R=0, return_centroids=False), labels)
    np.testing.assert_array_equal(kmeans(points, 3, R=0, return_assignments=False), centroids)


def test_the_callers_arrays_are_left_alone(rng):
    points, start = rng.random((30, 2)), rng.random((3, 2))
    before = points.copy(), start.copy()
    _, centroids = kmeans(points, 3, centroids=start)
    np.testing.assert_equal((points, start), before)
    assert not np.shares_memory(centroids, start)


@unconverged
@pytest.mark.parametrize("distance", ["euclidean", "seuclidean"])
def test_a_memory_map_is_not_copied(rng, tmp_path, on_threads, distance):
    np.save(tmp_path / "rows.npy", rng.random((100_000, 100), np.float32))
    points = np.load(tmp_path / "rows.npy", mmap_mode="r")
    kmeans(points[:9000], 100, distance, max_iter=1)  # compiles
    tracemalloc.start()
    on_threads(2, lambda: kmeans(points, 100, distance, max_iter=2))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < points.nbytes / 4


@pytest.mark.parametrize("run", [kmeans, lambda *args, **options: repeated_kmeans(*args, 2, **options)])
def test_progress_is_shown_only_if_asked_for(rng, capsys, run):
    run(rng.random((30, 2)), 3)
    assert capsys.readouterr() == ("", "")
    run(rng.random((30, 2)), 3, progress=True)
    assert "k-means" in capsys.readouterr().err


ROWS = [[0, 1], [2, 3], [4, 6]]


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: kmeans(ROWS, 4), ValueError, "k is 4, but fmatrix has only 3 rows"),
        (lambda: kmeans(ROWS, 0), ValueError, "k must be at least 1"),
        (lambda: kmeans(ROWS, 1.5), TypeError, "k must be a whole number"),
        (lambda: kmeans([], 1), ValueError, "fmatrix is empty"),
        (lambda: kmeans([[0, 1], [np.nan, 2]], 1), ValueError, "fmatrix has NaN in row 1, column 0"),
        (lambda: kmeans(np.float32([1, -np.inf]), 1, "seuclidean"), ValueError, "fmatrix has infinity in row 1"),
        (lambda: kmeans([1, np.nan], 1, "mahalanobis"), ValueError, "fmatrix has NaN in row 1"),
        (lambda: kmeans([-1.7e308, 1.7e308], 1, "mahalanobis"), ValueError, "a range too wide"),
        (lambda: kmeans(ROWS, 2, "cosine"), ValueError, "distance must be one of"),
        (lambda: kmeans(ROWS, 2, max_iter=-1), ValueError, "max_iter"),
        (lambda: kmeans(ROWS, 2, centroids=ROWS), ValueError, "centroids has 3 rows, but k is 2"),
        (lambda: kmeans(ROWS, 2, centroids=np.eye(2, 3)), ValueError, "centroids must have 2 columns"),
        (lambda: kmeans(ROWS, 1, centroids=[[0, np.nan]]), ValueError, "centroids has NaN"),
        (lambda: kmeans(ROWS, 2, "mahalanobis", covmat=np.eye(3)), ValueError, "covmat must be 2×2"),
        (lambda: kmeans(ROWS, 2, "mahalanobis", icov=[[1, 1], [0, 1]]), ValueError, "icov must be symmetric"),
        (lambda: kmeans(ROWS, 2, "mahalanobis", icov=[[1, 2], [2, 1]]), ValueError, "icov has a negative eigenvalue"),
        (lambda: kmeans(ROWS, 2, "mahalanobis", icov=np.eye(2), covmat=np.eye(2)), ValueError, "not both"),
        (lambda: kmeans(ROWS, 2, icov=np.eye(2)), ValueError, "for distance='mahalanobis'"),
        (lambda: kmeans(ROWS, 2, return_assignments=False, return_centroids=False), ValueError, "nothing to return"),
        (lambda: repeated_kmeans(ROWS, 2), TypeError, "needs repeats"),
        (lambda: repeated_kmeans(ROWS, 2, 0), ValueError, "repeats must be at least 1"),
        (lambda: repeated_kmeans(ROWS, 2, 2, iterations=2), TypeError, "not both"),
        (lambda: repeated_kmeans(ROWS, 2, 2, n_init=2), TypeError, "n_init"),
        (lambda: select_best_kmeans(ROWS, []), ValueError, "ks is empty"),
        (lambda: select_best_kmeans(ROWS, 2), TypeError, "ks must be a sequence"),
        (lambda: select_best_kmeans(ROWS, [2, 9]), ValueError, "k is 9"),
        (lambda: select_best_kmeans(ROWS, [2], method="gap"), ValueError, "method must be one of"),
        (lambda: assign_centroids(ROWS, [[1, 2, 3]]), ValueError, "fmatrix must have 3 columns"),
        (lambda: residual_sum_squares(ROWS, [0, 1], ROWS), ValueError, "assignments has length 2"),
        (lambda: residual_sum_squares(ROWS, [0, -1, 1], ROWS), ValueError, "assignments has -1 in row 1"),
        (lambda: residual_sum_squares(ROWS, [0, 1, 3], ROWS), ValueError, "assignments has 3 in row 2"),
        (lambda: residual_sum_squares(ROWS, "abc", ROWS), TypeError, "assignments must be a sequence"),
        (lambda: residual_sum_squares([1e300, 0], [0, 0], [0]), ValueError, "too large for float64"),
    ],
)
def test_bad_input_is_refused_clearly(call, error, message):
    with pytest.raises(error, match=message):
        call()


def test_rows_that_the_distance_cannot_tell_apart_share_their_mean():
    with pytest.warns(UserWarning, match="only 2 distinct rows, as far as the distance can tell"):
        _, centroids = kmeans([[0, 0], [0, 4], [9, 2], [9, 8]], 3, "mahalanobis", R=0, icov=np.diag([1, 0]))
    assert sorted(centroids.round(9).tolist()) == [[0, 2], [9, 5]]


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("size", [1e3, 1e7, 1e12])
def test_rows_far_larger_than_the_centroids_are_assigned_exactly(rng, dtype, size):
    centroids, rows = rng.normal(size=(7, 5)), rng.normal(size=(200, 5)).astype(dtype)
    rows[150:] *= size
    wanted = (np.square(centroids).sum(axis=1) - 2 * rows @ centroids.T).argmin(axis=1)
    assert assign_centroids(rows, centroids).tolist() == wanted.tolist()
    rows[199, 4] = np.nan
    with pytest.raises(ValueError, match="fmatrix has NaN in row 199, column 4"):
        assign_centroids(rows, centroids)
