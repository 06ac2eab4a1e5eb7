"""The solvers behind the blend's members, against slow and obvious ones."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, sparse, special
from scipy.spatial.distance import cdist
from sklearn.linear_model import LogisticRegression, Ridge

from milk.supervised._auto.pool import Pool
from milk.supervised._kernel_ridge.covariance import LEAST_NOISE
from milk.supervised._kernel_ridge.examples import Examples
from milk.supervised._kernel_ridge.kernel_space import KernelSpace
from milk.supervised._kernel_ridge.leave_out import leave_out_error
from milk.supervised._kernel_ridge.local_ridge import LocalRidge
from milk.supervised._linear import sparse_fit


def covariances(kernel, rows, others):
    a, b = ((each * kernel.scales) @ (np.eye(rows.shape[1]) + kernel.mixing) for each in (rows, others))
    distances = cdist(a, b)
    return kernel.rough * np.exp(-distances) + kernel.smooth * np.exp(-kernel.falloff * distances**2)


def noisy_covariances(kernel, rows, weights):
    noise = kernel.noise / weights + LEAST_NOISE * (kernel.rough + kernel.smooth)
    return covariances(kernel, rows, rows) + np.diag(noise)


@pytest.fixture
def process(rng):
    """A space of kernels, the parameters of one, and rows with their responses and weights."""
    rows, space = rng.normal(size=(70, 3)).astype(np.float32), KernelSpace(np.array([0, 1, 1]), 0.5, mixed=True)
    responses = np.sin(rows[:, :2] + rows[:, 1:])
    return space, rng.normal(size=19) / 4, rows, responses, rng.uniform(0.5, 2, 70)


def test_kernel_ridge_solves_its_equations(rng, process):
    space, parameters, rows, responses, weights = process
    kernel, queries, mean = space.kernel(parameters), rng.normal(size=(100, 3)), np.average(responses, 0, weights)
    dual = np.linalg.solve(noisy_covariances(kernel, rows, weights), responses - mean)
    found = LocalRidge.fit(kernel, Examples(rows, responses, weights), 100).scores(queries)
    assert_allclose(found, covariances(kernel, queries, rows) @ dual + mean, atol=1e-4)


def test_regions_predict_almost_as_the_whole_does(rng, process):
    kernel, rows = process[0].kernel(process[1]), rng.normal(size=(1500, 3)).astype(np.float32)
    training = Examples(rows[:1000], np.sin(rows[:1000, :1] + rows[:1000, 1:2]), np.ones(1000))
    whole = LocalRidge.fit(kernel, training, region_rows=1000).scores(rows[1000:])
    divided = LocalRidge.fit(kernel, training, region_rows=400)
    assert len(divided.regions.below.above.rows) < 400
    assert np.std(divided.scores(rows[1000:]) - whole) < 0.05
    assert_allclose(divided.scores(rows[1000:1001]), divided.scores(rows[1000:])[:1], rtol=1e-12)


@pytest.mark.parametrize("groups", [None, np.arange(70) % 9], ids=["rows", "groups"])
def test_the_error_is_that_of_leaving_each_out_and_the_gradient_is_its_own(process, groups):
    space, parameters, rows, responses, weights = process
    owners = np.arange(len(rows)) if groups is None else groups

    def error(parameters):
        matrix, total = noisy_covariances(space.kernel(parameters), rows, weights), 0
        for row, others in enumerate(owners[:, None] != owners):
            predicted = matrix[row, others] @ np.linalg.solve(matrix[others][:, others], responses[others])
            total += weights[row] * np.square(predicted - responses[row]).mean()
        return total / len(rows)

    found, gradient = leave_out_error(space.kernel(parameters), Examples(rows, responses, weights, groups))
    assert found == pytest.approx(error(parameters), rel=1e-4)
    assert_allclose(space.gradient(gradient), optimize.approx_fprime(parameters, error, 1e-5), atol=1e-4)


@pytest.mark.parametrize("classes", [0, 2, 20])
def test_sparse_fits_agree_with_scikit_learn(rng, classes, monkeypatch):
    monkeypatch.setattr(sparse_fit, "_TOLERANCE", 1e-9)
    monkeypatch.setattr(sparse_fit, "_MOST_STEPS", 100)
    dense = np.c_[np.ones(200), rng.normal(size=(200, 15)) * (rng.random((200, 15)) < 0.3)].astype(np.float32)
    target, weights = np.arange(200) % (classes or 7), rng.integers(1, 4, size=(3, 200)) * 1.0
    columns = np.eye(classes)[int(classes == 2) :, target] if classes else target[None]
    fit = sparse_fit.SparseFit(sparse.csr_array(dense), columns, weights, logistic=bool(classes))
    fit.solve(2.0 * (np.arange(16) > 0))
    for scores, row_weights in zip(fit.scores, weights, strict=True):
        if classes:
            peer = LogisticRegression(alpha=2.0, tol=1e-7).fit(dense[:, 1:], target, row_weights)
            wanted = peer.predict_proba(dense[:, 1:])
            found = special.softmax(scores if classes > 2 else [0 * scores[0], scores[0]], axis=0).T
        else:
            wanted, found = Ridge(2.0).fit(dense[:, 1:], target, row_weights).predict(dense[:, 1:]), scores[0]
        assert_allclose(found, wanted, atol=2e-3)


def test_a_pool_of_numbers_finds_the_weights_of_terms_that_are_nearly_alike(rng):
    terms = rng.normal(size=(1, 4000, 1)) + rng.normal(size=(7, 4000, 1)) / 30
    truth = 0.8 * terms[0] + 0.2 * terms[3] + rng.normal(size=(4000, 1)) / 100
    assert_allclose(Pool.of_numbers(terms, truth, np.ones(4000)).weights, [0.8, 0, 0, 0.2, 0, 0, 0], atol=0.02)


@pytest.mark.parametrize("outputs", [1, 3])
def test_a_pool_of_logits_recovers_their_weights_and_offsets(rng, outputs):
    terms = rng.normal(size=(3, 20_000, outputs))
    logits = 0.7 * terms[0] + 0.4 * terms[2] + np.arange(outputs) - 1
    truth = special.expit(logits) if outputs == 1 else special.softmax(logits, axis=1)
    pool = Pool.of_logits(terms, truth, np.ones(20_000))
    assert_allclose(pool.weights, [0.7, 0, 0.4], atol=0.01)
    assert_allclose(pool.offsets - pool.offsets[1:2].sum(), np.arange(outputs) - 1, atol=0.02)


def test_a_few_noisy_rows_leave_the_weights_nearly_equal(rng):
    signal = rng.normal(size=(30, 1))
    terms, truth = signal + rng.normal(size=(4, 30, 1)) / 5, signal + rng.normal(size=(30, 1))
    assert np.ptp(Pool.of_numbers(terms, truth, np.ones(30)).weights) < 0.15
