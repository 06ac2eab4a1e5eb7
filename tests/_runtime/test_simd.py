import numba
import numpy as np
import pytest

from milk._numeric.distances.panels import lane_count
from milk._runtime import jit, simd
from milk._runtime.simd_logarithm import log

pytestmark = pytest.mark.parametrize("dtype", [np.float32, np.float64])


@numba.njit
def lanewise(a, b, out):
    x, y = simd.load(a, 0), simd.load(b, 0)
    simd.store(out, (0, 0), (x + y) * 2 - x / y)
    simd.store(out, (1, 0), simd.fma(x, 3, y))
    simd.store(out, (2, 0), simd.where((x < y) & (x > -1), simd.maximum(x, 0), simd.minimum(x, y)))
    simd.store(out, (3, 0), simd.sqrt(x * x) + simd.lane_numbers(a) + simd.splat(a, simd.lanes(a)))
    return simd.total(x), simd.largest(x), simd.smallest(x), simd.lowest_bit(simd.lane_bits(x == a[2]))


@numba.njit
def exponentiate(values):
    for start in range(0, len(values), simd.lanes(values)):
        simd.store(values, start, simd.exp(simd.load(values, start)))


def test_operations_match_numpy(dtype, rng):
    n = lane_count(dtype)
    a, b = rng.standard_normal((2, n)).astype(dtype)
    out = np.empty((4, n), dtype)
    reduced = lanewise(a, b, out)
    chosen = np.where((a < b) & (a > -1), np.maximum(a, 0), np.minimum(a, b))
    expected = [(a + b) * 2 - a / b, a * 3 + b, chosen, abs(a) + np.arange(n) + n]
    np.testing.assert_allclose(out, expected, atol=100 * np.finfo(dtype).eps)
    assert reduced == pytest.approx((a.sum(), a.max(), a.min(), 2), abs=1e-5)


def test_exp_is_accurate_and_underflows_to_zero(dtype):
    values = np.linspace(np.log(np.finfo(dtype).tiny) + 1, 50, 4096).astype(dtype)
    values[:3] = 0, -1e4, -np.inf
    expected = np.exp(values.astype(np.float64))
    exponentiate(values)
    np.testing.assert_allclose(values, expected, rtol=3 * np.finfo(dtype).eps)
    assert values[0] == 1


@numba.njit
def take_logs(values):
    for start in range(0, len(values), simd.lanes(values)):
        simd.store(values, start, log(simd.load(values, start)))


def test_log_is_accurate(dtype):
    values = np.concatenate([np.geomspace(1e-37, 1e38, 2048), np.linspace(0.5, 2, 2047), [1]]).astype(dtype)
    expected = np.log(values.astype(np.float64))
    take_logs(values)
    np.testing.assert_allclose(values, expected, rtol=3 * np.finfo(dtype).eps)


@numba.njit
def across_precisions(values, roots, sums):
    vector = simd.load(values, 0)
    simd.store(roots, 0, simd.rough_rsqrt(vector))
    simd.accumulate(sums, 0, vector)
    return simd.lane(vector, 1)


def test_rough_roots_and_wide_sums(dtype):
    values = np.geomspace(1e-12, 1e12, lane_count(dtype)).astype(dtype)
    roots, sums = np.empty_like(values), np.ones(len(values))
    assert across_precisions(values, roots, sums) == values[1]
    np.testing.assert_allclose(roots, values**-0.5, rtol=0.04)
    np.testing.assert_array_equal(sums, 1 + values.astype(np.float64))


def test_a_step_keeps_its_order_inside_a_reordering_kernel(dtype):
    @jit.inline
    def rounded(x):
        return (x + 2.0**52) - 2.0**52

    assert numba.njit(lambda x: rounded(x), fastmath=True)(dtype(1.25)) == 1
