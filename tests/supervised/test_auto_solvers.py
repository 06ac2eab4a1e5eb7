"""The solvers behind the blend's members, against slow and obvious ones."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, sparse, special
from scipy.spatial.distance import cdist
from sklearn.linear_model import LogisticRegression, Ridge

from milk.supervised._kernel_ridge import local_ridge
from milk.supervised._kernel_ridge.covariance import LEAST_NOISE
from milk.supervised._kernel_ridge.family import KernelFamily
from milk.supervised._linear import sparse_fit


def covariances(kernel, rows, others):
    a, b = ((each * kernel.scales) @ (np.eye(rows.shape[1]) + kernel.mixing) for each in (rows, others))
    distances = cdist(a, b)
    return kernel.rough * np.exp(-distances) + kernel.smooth * np.exp(-kernel.falloff * distances**2)


def noisy_covariances(kernel, rows, weights):
    return covariances(kernel, rows, rows) + np.diag(
        kernel.noise / weights + LEAST_NOISE * (kernel.rough + kernel.smooth)
    )


@pytest.fixture
def process(rng):
    """A family of kernels, the parameters of one, and rows with their responses and weights."""
    rows, family = rng.normal(size=(70, 3)).astype(np.float32), KernelFamily(np.array([0, 1, 1]), 0.5, mixed=True)
    responses = np.sin(rows[:, :2] + rows[:, 1:])
    return family, rng.normal(size=19) / 4, rows, responses, rng.uniform(0.5, 2, 70)


def test_kernel_ridge_solves_its_equations(rng, process):
    family, parameters, rows, responses, weights = process
    kernel, queries, mean = family.kernel(parameters), rng.normal(size=(100, 3)), np.average(responses, 0, weights)
    dual = np.linalg.solve(noisy_covariances(kernel, rows, weights), responses - mean)
    found = local_ridge.LocalRidge.fit(kernel, rows, responses, weights).scores(queries)
    assert_allclose(found, covariances(kernel, queries, rows) @ dual + mean, atol=1e-4)


def test_regions_predict_almost_as_the_whole_does(rng, process, monkeypatch):
    kernel, rows = process[0].kernel(process[1]), rng.normal(size=(1500, 3)).astype(np.float32)
    training = rows[:1000], np.sin(rows[:1000, :1] + rows[:1000, 1:2]), np.ones(1000)
    whole = local_ridge.LocalRidge.fit(kernel, *training).scores(rows[1000:])
    monkeypatch.setattr(local_ridge, "_REGION", 400)
    divided = local_ridge.LocalRidge.fit(kernel, *training)
    assert len(divided.regions.below.above.rows) < 400
    assert np.std(divided.scores(rows[1000:]) - whole) < 0.05
    assert_allclose(divided.scores(rows[1000:1001]), divided.scores(rows[1000:])[:1], rtol=1e-12)


def test_the_error_is_that_of_leaving_one_out_and_the_gradient_is_its_own(process):
    family, parameters, rows, responses, weights = process

    def error(parameters):
        matrix, total = noisy_covariances(family.kernel(parameters), rows, weights), 0
        for row, others in enumerate(~np.eye(len(rows), dtype=bool)):
            predicted = matrix[row, others] @ np.linalg.solve(matrix[others][:, others], responses[others])
            total += weights[row] * np.square(predicted - responses[row]).mean()
        return total / len(rows)

    found, gradient = family._error(family.kernel(parameters), rows, responses, weights)
    assert found == pytest.approx(error(parameters), rel=1e-4)
    assert_allclose(gradient, optimize.approx_fprime(parameters, error, 1e-5), atol=1e-4)


@pytest.mark.parametrize("classes", [0, 2, 20])
def test_sparse_fits_agree_with_scikit_learn(rng, classes, monkeypatch):
    monkeypatch.setattr(sparse_fit, "_TOLERANCE", 1e-9)
    dense = np.c_[np.ones(200), rng.normal(size=(200, 15)) * (rng.random((200, 15)) < 0.3)].astype(np.float32)
    target, weights = np.arange(200) % (classes or 7), rng.integers(1, 4, size=(3, 200)) * 1.0
    columns = np.eye(classes)[int(classes == 2) :, target] if classes else target[None]
    fit = sparse_fit.SparseFit(sparse.csr_array(dense), columns, weights, logistic=bool(classes))
    fit.solve(2.0 * (np.arange(16) > 0))
    for scores, row_weights in zip(fit.scores, weights, strict=True):
        if classes:
            wanted = (
                LogisticRegression(C=0.5, tol=1e-7).fit(dense[:, 1:], target, row_weights).predict_proba(dense[:, 1:])
            )
            found = special.softmax(scores if classes > 2 else [0 * scores[0], scores[0]], axis=0).T
        else:
            wanted, found = Ridge(2.0).fit(dense[:, 1:], target, row_weights).predict(dense[:, 1:]), scores[0]
        assert_allclose(found, wanted, atol=2e-3)
