import numpy as np
import pytest
from scipy.stats import multivariate_normal

from milk.unsupervised.gaussianmixture import AIC, BIC, MODELS, log_likelihood
from tests.naive.kmeans import means

pytestmark = pytest.mark.parametrize("model", MODELS)


@pytest.fixture
def clustering(rng):
    labels = rng.choice(3, 200, p=[0.6, 0.3, 0.1])
    points = rng.normal(size=(200, 2)) @ [[1, 0.5], [0, 2]] * (1 + labels[:, None]) + 3 * labels[:, None]
    return points, labels, means(points, labels)


def test_it_is_the_likelihood_of_the_weighted_mixture(clustering, model):
    points, labels, centroids = clustering
    density = 0
    for j, centroid in enumerate(centroids):
        full = np.cov(points[labels == j].T, bias=True)
        one = np.mean((points - centroids[labels]) ** 2)
        covariance = dict(zip(MODELS, [one, full.diagonal(), full], strict=True))[model]
        density += np.mean(labels == j) * multivariate_normal(centroid, covariance).pdf(points)
    assert log_likelihood(*clustering, model) == pytest.approx(np.log(density).sum(), rel=1e-10)


def test_a_cluster_of_fewer_rows_than_columns_is_fitted_as_if_its_rows_came_twice(rng, model):
    points, labels = rng.normal(size=(8, 6)), np.arange(8) % 2
    twice = log_likelihood(np.tile(points, (2, 1)), np.tile(labels, 2), means(points, labels), model)
    assert log_likelihood(points, labels, means(points, labels), model) == pytest.approx(twice / 2)


def test_the_criteria_count_means_weights_and_variances(clustering, model):
    parameters = 6 + 2 + dict(zip(MODELS, [1, 6, 9], strict=True))[model]
    deviance = -2 * log_likelihood(*clustering, model)
    assert AIC(*clustering, model) == pytest.approx(deviance + 2 * parameters)
    assert BIC(*clustering, model) == pytest.approx(deviance + np.log(200) * parameters)


@pytest.mark.parametrize("unit", [1e-300, 1e-3, 1e300])
def test_a_change_of_unit_adds_a_constant(clustering, model, unit):
    points, labels, centroids = clustering
    expected = log_likelihood(*clustering, model) - points.size * np.log(unit)
    assert log_likelihood(points * unit, labels, centroids * unit, model) == pytest.approx(expected)


def test_a_centroid_without_rows_is_no_component(clustering, model):
    points, labels, centroids = clustering
    assert AIC(points, labels + 1, np.r_[[[0, 0]], centroids], model) == AIC(*clustering, model)


@pytest.mark.parametrize("unit", [1e-300, 1, 1e9, 1e300])
@pytest.mark.parametrize("rows", [[[1, 1]] * 3, [[0, 5], [0, 5], [3, 5]], [[0, 1], [1, 2], [9, 9]]])
def test_clusters_without_spread_stay_finite(model, rows, unit):
    points, labels = np.array(rows, float) * unit, np.array([0, 0, 1])
    assert np.isfinite(BIC(points, labels, means(points, labels), model))


def test_an_unknown_model_is_refused(clustering, model):
    with pytest.raises(ValueError, match="model must be one of"):
        AIC(*clustering, model.upper())
