"""The factors of V ≈ WH, laid out for the passes in `_kernels.nnmf`, and the solvers that drive those passes."""

import math
from collections.abc import Callable, Iterator
from typing import TypeAlias

import numpy as np
from numpy.typing import DTypeLike

from milk._core.axes import Standardised, principal_axes
from milk._core.distances import as_panels, padded
from milk._core.memory import aligned_empty
from milk._core.threads import parallel_spans
from milk._kernels.nnmf import divergence_pass, hals_pass, hals_sweeps, multiply_by_ratio, relative_change, squares_pass
from milk._kernels.types import Floats

_W_SWEEPS, _H_SWEEPS = 3, 6  # a sweep is cheap beside a pass over V (Gillis and Glineur, 2012)

Start: TypeAlias = Callable[[Floats], tuple[Floats, Floats]]
"""Given a matrix, its first W and H, each with a row for each component."""


class Factors:
    """`matrix / unit` as panels `V`, and its factors: `W` as panels, and `H` with its rows padded to whole vectors.

    H's update is serial, so a wide matrix is transposed.
    """

    def __init__(self, matrix: Floats, unit: float, start: Start, dtype: DTypeLike) -> None:
        self.transposed = len(matrix) < matrix.shape[1]
        scaled = np.ascontiguousarray(matrix.T if self.transposed else matrix, dtype)
        scaled = scaled if unit == 1 else scaled / unit
        self.rows, self.columns = scaled.shape
        self.total = float(np.vdot(scaled, scaled))
        W, H = start(scaled)
        self.V, self.W = as_panels(scaled), as_panels(W.T.astype(dtype, order="C"))
        self.H = np.zeros((len(H), padded(self.columns, dtype)), dtype)
        self.H[:, : self.columns] = H

    def result(self) -> tuple[Floats, Floats]:
        """Factors of the caller's `matrix / unit`, each with a row for each component."""
        W, H = self.W.transpose(1, 0, 2).reshape(len(self.H), -1)[:, : self.rows], self.H[:, : self.columns]
        return (H, W) if self.transposed else (W, H)

    def summed(self, run: Callable[[slice, Floats, Floats], None], passes: int = 1) -> tuple[Floats, Floats]:
        """Call `run(panels, cross, gram)` on all the panels, in few enough parts that adding up their sums is cheap."""

        def part(start: int, stop: int) -> tuple[Floats, Floats]:
            sums = np.zeros(self.H.shape, self.H.dtype), np.zeros((len(self.H), len(self.H)), self.H.dtype)
            run(slice(start, stop), *sums)
            return sums

        work = passes * self.W[0].size * (self.columns + 2 * len(self.H))
        (cross, gram), *rest = parallel_spans(part, len(self.V), work, multiple=-(-len(self.V) // 16))
        for more_cross, more_gram in rest:
            cross += more_cross
            gram += more_gram
        return cross, gram


def random_start(matrix: Floats, rank: int, rng: np.random.Generator) -> tuple[Floats, Floats]:
    """Random factors whose product has the mean of `matrix`."""
    scale = 2 * math.sqrt(matrix.mean() / rank)
    return scale * rng.random((rank, len(matrix))), scale * rng.random((rank, matrix.shape[1]))


def singular_start(matrix: Floats, rank: int, rng: np.random.Generator) -> tuple[Floats, Floats]:
    """The larger non-negative part of each singular pair (Boutsidis and Gallopoulos, 2008), and a little noise."""
    scores = np.empty((min(rank, *matrix.shape), len(matrix)))
    axes = principal_axes(Standardised(matrix), scores.T)
    parts = [(np.maximum(sign * scores, 0), np.maximum(sign * axes, 0)) for sign in (1, -1)]
    positive, negative = (np.vecdot(W, W) * np.vecdot(H, H) for W, H in parts)
    W, H = (noise / 100 for noise in random_start(matrix, rank, rng))
    for k, side in enumerate(positive < negative):
        W[k], H[k] = parts[int(side)][0][k], H[k] + parts[int(side)][1][k]
    return W, H


def error_of(total: float, H: Floats, cross: Floats, gram: Floats) -> float:
    """‖V − WH‖ / ‖V‖, from ‖V‖², H, WᵀV and WᵀW."""
    return math.sqrt(max(1 + float(np.vdot(H, np.dot(gram, H) - 2 * cross)) / total, 0)) if total else 0.0


def hals_errors(factors: Factors) -> Iterator[float]:
    """Improve `factors` by HALS, yielding the relative error after each iteration.

    Each W is fitted to an H that runs on ahead of the last. The momentum grows while that pays, and a step that
    would raise the error is taken back (Ang and Gillis, 2019).
    """
    H, W = factors.H.copy(), aligned_empty(factors.W.shape, np.float64)
    error, momentum, ceiling = math.inf, 0.5, 1.0

    def fit_W(panels: slice, cross: Floats, gram: Floats) -> None:
        hals_pass(factors.V[panels], rows, H_gram, factors.W[panels], W[panels], _W_SWEEPS, cross, gram)

    while True:
        rows, H_gram = H[:, : factors.columns].copy(), np.dot(H, H.T)
        cross, gram = factors.summed(fit_W)
        hals_sweeps(H[None], cross[None], gram, _H_SWEEPS)
        if (trial := error_of(factors.total, H, cross, gram)) < error:
            error, factors.W, W = trial, W, factors.W
            factors.H, H = H, np.maximum(H + momentum * (H - factors.H), 0)
            momentum, ceiling = min(1.1 * momentum, ceiling), min(1.01 * ceiling, 1)
        else:
            H, momentum, ceiling = factors.H.copy(), momentum / 1.5, momentum
        yield error


def multiplicative_changes(factors: Factors, divergence: bool) -> Iterator[float]:
    """Improve `factors` by Lee and Seung's updates, yielding how far H's update factors were from 1."""
    V, W, H = factors.V, factors.W, factors.H
    eps = float(np.finfo(V.dtype).eps)
    floor = eps**2
    for factor in W, H:
        np.maximum(factor, floor, out=factor)

    def lower_squares(panels: slice, cross: Floats, gram: Floats) -> None:
        squares_pass(V[panels], rows, H_gram, W[panels], floor, cross, gram)

    def lower_divergence(panels: slice, cross: Floats, sums: Floats) -> None:
        divergence_pass(V[panels], rows, columns, W[panels], floor, cross, sums)

    while True:
        before, rows = H.copy(), H[:, : factors.columns].copy()
        if divergence:
            columns = rows.T.copy()
            cross, sums = factors.summed(lower_divergence, passes=4)
            multiply_by_ratio(H, cross, sums[:, :1].repeat(H.shape[1], axis=1), floor)
        else:
            H_gram = np.dot(before, H.T)
            cross, gram = factors.summed(lower_squares)
            multiply_by_ratio(H, cross, np.dot(gram, H), floor)
        yield max(relative_change(before, H) - 2 * eps, 0)
