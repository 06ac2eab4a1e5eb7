"""Finding the rows of a matrix that are not linear combinations of earlier ones."""

import numpy as np

from milk._runtime.threads import parallel_map, serial_blas
from milk._runtime.types import Floats, Ints

_BLOCK = 64  # vectors that are projected together
_STRETCH = 2048  # coordinates of long vectors that are worked on in the cache


def independent_rows(vectors: Floats, threshold: float) -> Ints:
    """The rows that have more than `threshold` of their length outside the span of those before them."""
    rounding = 16 * float(np.finfo(vectors.dtype).eps)
    with serial_blas():
        return _first_independent(_shortened(vectors), max(threshold, rounding))


def _shortened(vectors: Floats) -> Floats:
    """A few long vectors in fewer coordinates, at the same angles: each stretch is replaced by its QR factor R."""
    if vectors.shape[1] <= _STRETCH or 8 * len(vectors) > _STRETCH:
        return vectors
    peaks, starts = _peaks(vectors), range(0, vectors.shape[1], _STRETCH)
    factors = parallel_map(lambda start: np.linalg.qr((vectors[:, start : start + _STRETCH] / peaks).T, "r"), starts)
    return _shortened(np.concatenate(factors).T)


def _first_independent(vectors: Floats, threshold: float) -> Ints:
    """Gram-Schmidt. Projecting twice keeps the basis orthogonal to working precision."""
    basis, chosen = np.empty((min(vectors.shape), vectors.shape[1])), list[int]()
    for start in range(0, len(vectors), _BLOCK):
        settled = len(chosen)
        block = _outside(basis[:settled], _unit_rows(vectors[start : start + _BLOCK]))
        for row in np.flatnonzero(np.linalg.norm(block, axis=1) > threshold):
            rest = _outside(basis[settled : len(chosen)], block[row])
            if (length := np.linalg.norm(rest)) > threshold:
                basis[len(chosen)] = _outside(basis[:settled], rest / length) if length < 0.01 else rest / length
                chosen.append(start + int(row))
                if len(chosen) == len(basis):
                    return np.array(chosen, np.intp)
    return np.array(chosen, np.intp)


def _peaks(vectors: Floats) -> Floats:
    """What to divide each row by, so that its squares neither overflow nor vanish."""
    peaks = np.maximum(vectors.max(axis=1), -vectors.min(axis=1), dtype=np.float64)
    return np.where(peaks > 0, peaks, 1)[:, None]


def _unit_rows(vectors: Floats) -> Floats:
    scaled = vectors / _peaks(vectors)
    units: Floats = scaled / np.maximum(np.linalg.norm(scaled, axis=1, keepdims=True), 1)
    return units


def _outside(basis: Floats, vectors: Floats) -> Floats:
    for _ in range(2):
        vectors = vectors - vectors @ basis.T @ basis
    return vectors
