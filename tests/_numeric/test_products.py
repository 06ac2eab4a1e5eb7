import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from milk._numeric.linalg.products import cross, gram, times
from milk._runtime.threads import serial_blas


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("shape", [(1, 1), (601, 40), (60, 9001)])
def test_gram_is_symmetric_and_the_same_on_any_threads(rng, on_threads, shape, order):
    rows = np.asarray(rng.normal(size=shape), order=order)
    products = on_threads(1, lambda: gram(rows))
    assert_allclose(products, rows @ rows.T, atol=1e-10)
    assert_array_equal(on_threads(3, lambda: gram(rows)), products.T)


@pytest.mark.parametrize(("rows", "others", "columns"), [(3, 0, 2), (601, 300, 40), (300, 20, 3001)])
def test_cross_is_the_same_on_any_threads(rng, on_threads, rows, others, columns):
    left, right = rng.normal(size=(rows, columns)), rng.normal(size=(others, columns))
    products = on_threads(1, lambda: cross(left, right))
    assert_allclose(products, left @ right.T, atol=1e-10)
    assert_array_equal(on_threads(3, lambda: cross(left, right)), products)


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("shape", [(1, 1), (9001, 60), (60, 9001)])
def test_times_is_the_same_on_any_threads(rng, on_threads, shape, order):
    matrix, vector = np.asarray(rng.normal(size=shape), order=order), rng.normal(size=shape[1])
    with serial_blas():
        product = on_threads(1, lambda: times(matrix, vector))
        assert_array_equal(on_threads(3, lambda: times(matrix, vector)), product)
    assert_allclose(product, matrix @ vector, atol=1e-10)
