import numpy as np
import pytest
from sklearn.datasets import make_blobs

from milk.unsupervised.kmeans import repeated_kmeans, residual_sum_squares, select_best_kmeans
from tests.naive.kmeans import assert_fixed_point, blobs, same_partition


class TestSeveralRuns:
    @pytest.mark.parametrize("distance", ["euclidean", "seuclidean"])
    def test_each_further_run_can_only_lower_the_cost(self, rng, distance):
        points = rng.random((300, 2)) * [1, 5]
        unit = points.std(axis=0) if distance == "seuclidean" else 1
        runs = [repeated_kmeans(points, 15, repeats, distance, R=0) for repeats in range(1, 12)]
        costs = [residual_sum_squares(points / unit, labels, centroids / unit) for labels, centroids in runs]
        assert costs == sorted(costs, reverse=True)
        assert costs[-1] < costs[0]
        assert_fixed_point(points, *runs[-1], np.eye(2) / unit**2)
        np.testing.assert_equal(repeated_kmeans(points, 15, distance=distance, iterations=11, R=0), runs[-1])

    @pytest.mark.parametrize("method", ["AIC", "BIC"])
    @pytest.mark.parametrize(("k", "size", "columns"), [(1, 200, 2), (3, 60, 1), (4, 50, 2), (6, 300, 5), (3, 40, 30)])
    def test_the_true_k_of_separate_blobs_is_found(self, rng, method, k, size, columns):
        points, truth = blobs(rng, k, size, columns)
        assert same_partition(select_best_kmeans(points, range(1, 11), method=method, R=0)[0], truth)

    def test_constant_columns_do_not_sway_the_choice(self, rng):
        points, truth = blobs(rng, 3, 60, 2)
        assert same_partition(select_best_kmeans(np.pad(points, [(0, 0), (0, 20)]), range(1, 9), R=0)[0], truth)

    def test_the_choice_is_made_in_the_distances_units(self, rng):
        truth = np.arange(400) % 4
        points = rng.normal(20 * np.c_[truth % 2, truth // 2]) * [1, 1e6]
        labels = select_best_kmeans(points, range(1, 9), 2, distance="seuclidean", R=0, return_centroids=False)
        assert same_partition(labels, truth)

    def test_another_model_suits_blobs_of_unequal_width(self, rng):
        points = np.r_[rng.normal(0, 0.1, (300, 2)), rng.normal(100, 5, (300, 2))]
        assert len(select_best_kmeans(points, range(1, 7), method="BIC", model="diagonal_covariance", R=0)[1]) == 2

    def test_equal_rows_make_one_cluster(self):
        assert select_best_kmeans(np.ones((9, 2)), [1, 2, 3])[1].tolist() == [[1, 1]]


@pytest.mark.parametrize(("keyword", "message"), [("centroids", "use kmeans"), ("seed", "^k-means .* 'seed'")])
def test_several_runs_name_a_keyword_that_they_do_not_take(keyword, message):
    with pytest.raises(TypeError, match=message):
        repeated_kmeans([0, 1], 1, 2, **{keyword: [0]})


@pytest.mark.parametrize("distance", ["seuclidean", "mahalanobis"])
@pytest.mark.parametrize("columns", [2, 6])
def test_the_true_k_is_found_though_the_distance_stretches_the_blobs(distance, columns):
    points = make_blobs(400, columns, centers=4, cluster_std=0.4, random_state=1)[0]
    assert len(select_best_kmeans(points, range(1, 9), 3, "BIC", R=0, distance=distance)[1]) == 4
