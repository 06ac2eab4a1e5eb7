"""The kernel `rough·exp(-r) + smooth·exp(-falloff·r²)` of the distance r, its derivatives, and sums of it."""

from milk._runtime.jit import compiled
from milk._runtime.simd import exp, fma, lanes, load, maximum, splat, sqrt, store, total, where
from milk._runtime.types import Floats

_LEAST_EXPONENT = -20.0  # smaller covariances would lead the Cholesky factor into slow subnormal numbers
_SAME_POINT = 1e-6


@compiled
def transform_rows(rows: Floats, scales: Floats, mixing: Floats, points: Floats, norms: Floats) -> None:
    """Fill `points` with the scaled rows plus their product with `mixing`, and `norms` with their squared lengths.

    rows, points : rows × columns
    mixing : columns × columns, or 0 × 0 for none
    """
    for i in range(len(rows)):
        for j in range(len(scales)):
            points[i, j] = rows[i, j] * scales[j]
        for k in range(len(mixing)):
            scaled = rows[i, k] * scales[k]
            for j in range(len(scales)):
                points[i, j] += scaled * mixing[k, j]
        norm = 0.0
        for j in range(len(scales)):
            norm += points[i, j] * points[i, j]
        norms[i] = norm


@compiled
def weighted_sums(covariances: Floats, dual: Floats, mean: Floats, out: Floats) -> None:
    """Fill `out` (rows × outputs) with `covariances @ dual.T + mean`. The two factors are padded to whole vectors."""
    for output in range(len(dual)):
        for i in range(len(covariances)):
            sums = splat(dual, 0)
            for j in range(0, dual.shape[1], lanes(dual)):
                sums = fma(load(covariances, (i, j)), load(dual, (output, j)), sums)
            out[i, output] = mean[output] + total(sums)


@compiled
def to_covariances(squares: Floats, count: int, rough: float, smooth: float, falloff: float) -> None:
    """Turn the first `count` columns of `squares` (rows × whole vectors) from squared distances into covariances."""
    for i in range(len(squares)):
        for j in range(0, count, lanes(squares)):
            square = load(squares, (i, j))
            laplace = exp(maximum(sqrt(square) * -1, _LEAST_EXPONENT))
            store(squares, (i, j), laplace * rough + exp(maximum(square * -falloff, _LEAST_EXPONENT)) * smooth)


@compiled
def chain_rule(
    squares: Floats, gradient: Floats, rough: float, smooth: float, falloff: float
) -> tuple[float, float, float]:
    """Carry a gradient with respect to the covariances back to the squared distances, in place.

    squares, gradient : rows × whole vectors, with a gradient of 0 in the padding

    Returns the gradient with respect to the logs of `rough`, `smooth` and `falloff`.
    """
    by_rough = by_smooth = by_falloff = splat(squares, 0)
    for i in range(len(squares)):
        for j in range(0, squares.shape[1], lanes(squares)):
            square, outer = load(squares, (i, j)), load(gradient, (i, j))
            distance = sqrt(square)
            laplace = outer * rough * exp(maximum(distance * -1, _LEAST_EXPONENT))
            gauss = outer * smooth * exp(maximum(square * -falloff, _LEAST_EXPONENT))
            by_rough, by_smooth, by_falloff = by_rough + laplace, by_smooth + gauss, by_falloff + gauss * square
            store(gradient, (i, j), where(square > _SAME_POINT, laplace * -0.5 / distance - gauss * falloff, 0))
    return total(by_rough), total(by_smooth), -falloff * total(by_falloff)
