import numpy as np
import pytest
from numpy.testing import assert_allclose

from milk._numeric.linalg.eigen import eigenpairs, leading_eigenpairs, orthonormalise
from milk._runtime.threads import serial_blas


@pytest.fixture(autouse=True)
def _one_blas_thread():
    with serial_blas():
        yield


def with_spectrum(rng, values):
    axes = np.linalg.qr(rng.normal(size=(len(values), len(values)))).Q
    return axes * values @ axes.T


def graded(rng, scales):
    return with_spectrum(rng, 1 + rng.random(len(scales))) * np.outer(scales, scales)


MATRICES = {
    "noise": lambda rng, n: with_spectrum(rng, rng.normal(size=n)),
    "negative": lambda rng, n: with_spectrum(rng, -rng.random(n)),
    "repeated": lambda rng, n: with_spectrum(rng, np.arange(n) % 3),
    "fading": lambda rng, n: with_spectrum(rng, 0.3 ** np.arange(n)),
    "large first": lambda rng, n: graded(rng, 0.1 ** np.arange(n)),
    "large last": lambda rng, n: graded(rng, 0.1 ** np.arange(n)[::-1]),
    "tiny": lambda rng, n: with_spectrum(rng, 1e-300 * rng.normal(size=n)),
    "huge": lambda rng, n: with_spectrum(rng, 1e300 * rng.normal(size=n)),
    "zeros": lambda rng, n: np.zeros((n, n)),
    "ones": lambda rng, n: np.ones((n, n)),
    "diagonal": lambda rng, n: np.diag(rng.normal(size=n)),
    "Wilkinson's": lambda rng, n: np.diag(abs(np.arange(n) - n // 2)) + np.eye(n, k=1) + np.eye(n, k=-1),
}


def assert_leading(matrix, values, vectors, slack):
    expected = np.linalg.eigvalsh(matrix)[::-1]
    norm = abs(expected).max()
    assert_allclose(values, expected[: len(values)], rtol=0, atol=slack * norm)
    assert_allclose(vectors @ matrix, values[:, None] * vectors, rtol=0, atol=slack * norm)
    assert_allclose(vectors @ vectors.T, np.eye(len(values)), rtol=0, atol=slack)


@pytest.mark.parametrize("kind", MATRICES)
def test_eigenpairs_are_right_to_rounding(rng, kind):
    for size in 1, 2, 17, 100:
        matrix = MATRICES[kind](rng, size)
        for count in size, min(size, 3):
            values, vectors = eigenpairs(np.tril(matrix), count)
            assert vectors.shape == (count, size)
            assert_leading(matrix, values, vectors, 50 * np.finfo(float).eps)


@pytest.mark.parametrize("values", [0.97 ** np.arange(500), np.arange(500) < 2, np.arange(500) % 3 - 1.5])
def test_a_few_eigenpairs_need_only_products(rng, values):
    matrix = with_spectrum(rng, values)
    assert_leading(matrix, *leading_eigenpairs(lambda rows: rows @ matrix, pytest.fail, 500, 3), 1e-8)


def test_dependent_rows_are_made_orthonormal(rng):
    given = rng.normal(size=(30, 8)) @ rng.normal(size=(8, 40))
    rows = given.copy()
    orthonormalise(rows, 0)
    assert_allclose(rows @ rows.T, np.eye(30), atol=1e-13)
    assert_allclose(given @ rows[:8].T @ rows[:8], given, atol=1e-12)
