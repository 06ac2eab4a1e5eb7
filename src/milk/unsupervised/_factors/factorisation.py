"""The factors of V ≈ WH, laid out for the passes in `factorisation_loops`, and the solvers that drive them."""

import math
from collections.abc import Callable, Iterator

import numpy as np
from numpy.typing import DTypeLike

from milk._core.inputs import own_copy
from milk._numeric.distances.panels import as_panels, lane_count, padded
from milk._numeric.linalg.products import product
from milk._runtime.memory import aligned_empty
from milk._runtime.threads import TASK_WORK, checkpoint, parallel_spans
from milk._runtime.types import Floats
from milk.unsupervised._factors.factorisation_loops import (
    add_sums,
    balance,
    divergence_pass,
    hals_pass,
    hals_sweeps,
    multiply_by_ratio,
    multiply_panels,
    relative_change,
    squares_pass,
)
from milk.unsupervised._factors.sparseness import sparse_sweep
from milk.unsupervised._pca.principal_axes import Standardised, principal_axes

_W_SWEEPS, _H_SWEEPS = 3, 6  # sweeps for each pass over V, which costs far more (Gillis and Glineur, 2012)
_PARTS = 16  # the tasks of a pass, unless they would then take too long for Ctrl-C
_LONGEST_PART = 2000 * TASK_WORK

type Start = Callable[[Floats], tuple[Floats, Floats]]
"""Given a matrix, returns the starting Wᵀ and H."""


class Factors:
    """The data `V`, divided by `unit`, and its factors `W` and `H`, laid out as `factorisation_loops.py` describes.

    H's update costs more for each entry than W's, so a matrix that is wider than it is tall is transposed.
    """

    def __init__(self, matrix: Floats, unit: float, start: Start, dtype: DTypeLike) -> None:
        self.unit, self.transposed = unit, len(matrix) < matrix.shape[1]
        scaled = _scaled(matrix.T if self.transposed else matrix, unit, dtype)
        self.rows, self.columns = scaled.shape
        self.total = float(np.vdot(scaled, scaled))
        W, H = start(scaled)
        self.V, self.W = as_panels(scaled), as_panels(W.T.astype(dtype, order="C"))
        self.H = np.zeros((len(H), padded(self.columns, dtype)), dtype)
        self.H[:, : self.columns] = H
        self.panel_work = 2 * self.W[0].size * (self.columns + 2 * len(H))

    def result(self, dtype: DTypeLike) -> tuple[Floats, Floats]:
        """W and H for the caller's `matrix`. Each column of W is as long as its row of H."""
        balance(self.W, _stacked(self.H))
        tall, wide = self.W.transpose(0, 2, 1).reshape(-1, len(self.H))[: self.rows], self.H[:, : self.columns]
        W, H = (wide.T, tall.T) if self.transposed else (tall, wide)
        root = math.sqrt(self.unit)
        return (W * root).astype(dtype, order="C", copy=False), (H * root).astype(dtype, order="C", copy=False)

    def summed(self, run: Callable[[slice, Floats, Floats], None], passes: int = 1) -> tuple[Floats, Floats]:
        """Call `run(panels, cross, gram)` on each of a few slices of the panels, and add up their sums."""

        def part(start: int, stop: int) -> tuple[Floats, Floats]:
            sums = np.zeros(self.H.shape, self.H.dtype), np.zeros((len(self.H), len(self.H)), self.H.dtype)
            run(slice(start, stop), *sums)
            return sums

        work = passes * self.panel_work
        size = min(len(self.V) // _PARTS, int(_LONGEST_PART / work)) + 1
        (cross, gram), *rest = parallel_spans(part, len(self.V), work, multiple=size)
        for more_cross, more_gram in rest:
            cross += more_cross
            gram += more_gram
        return cross, gram

    def error(self, H: Floats, cross: Floats, gram: Floats) -> float:
        """‖V − WH‖ / ‖V‖, from WᵀV and WᵀW."""
        excess = float(np.vdot(H, product(gram, H) - 2 * cross))
        return math.sqrt(max(1 + excess / self.total, 0)) if self.total else 0.0


def _scaled(matrix: Floats, unit: float, dtype: DTypeLike) -> Floats:
    if unit == 1 and matrix.dtype == dtype and matrix.flags.c_contiguous:
        return matrix
    scaled = own_copy(matrix, "V", dtype)
    return scaled if unit == 1 else np.divide(scaled, unit, out=scaled)


def _stacked(rows: Floats) -> Floats:
    """A view of H, or of a matrix like it, as panels."""
    return rows.reshape(len(rows), -1, lane_count(rows.dtype)).swapaxes(0, 1)


def _sweep_H(H: Floats, cross: Floats, gram: Floats) -> None:
    panels, cross = _stacked(H), _stacked(cross)

    def sweep(start: int, stop: int) -> None:
        hals_sweeps(panels[start:stop], cross[start:stop], gram, _H_SWEEPS)

    parallel_spans(sweep, len(panels), 2 * _H_SWEEPS * len(H) * panels[0].size)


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


def hals_errors(factors: Factors) -> Iterator[float]:
    """Improve `factors` by HALS with extrapolation (Ang and Gillis, 2019), yielding the relative error each iteration.

    W is fitted to an H that is extrapolated along its last step. The momentum grows while the error falls. A step that
    would raise the error is undone, and the momentum is cut.
    """
    H, W = factors.H.copy(), aligned_empty(factors.W.shape, np.float64)
    error, momentum, most_momentum = math.inf, 0.5, 1.0

    def fit_W(panels: slice, cross: Floats, gram: Floats) -> None:
        hals_pass(factors.V[panels], rows, H_gram, factors.W[panels], W[panels], _W_SWEEPS, cross, gram)

    while True:
        rows, H_gram = H[:, : factors.columns].copy(), product(H, H.T)
        cross, gram = factors.summed(fit_W)
        _sweep_H(H, cross, gram)
        if (trial := factors.error(H, cross, gram)) < error:
            error, factors.W, W = trial, W, factors.W
            factors.H, H = H, np.maximum(H + momentum * (H - factors.H), 0)
            momentum, most_momentum = min(1.1 * momentum, most_momentum), min(1.01 * most_momentum, 1)
        else:
            H, momentum, most_momentum = factors.H.copy(), momentum / 1.5, momentum
        yield error


def sparse_errors(factors: Factors, W_l1: float, H_l1: float) -> Iterator[float]:
    """Improve `factors`, yielding the relative error after each iteration.

    A factor's `l1` is the ratio of L1 to L2 norm that its components must keep, or 0 if they are free.
    """
    V, W, H = factors.V, factors.W, factors.H
    W_l1, H_l1 = (H_l1, W_l1) if factors.transposed else (W_l1, H_l1)
    H_panels, products = _stacked(H), aligned_empty(W.shape, np.float64)

    def fit_W(panels: slice, cross: Floats, gram: Floats) -> None:
        if W_l1:
            add_sums(V[panels], W[panels], cross, gram)
        else:
            hals_pass(V[panels], rows, H_gram, W[panels], W[panels], _W_SWEEPS, cross, gram)

    def multiply(start: int, stop: int) -> None:
        multiply_panels(rows, V[start:stop], products[start:stop])

    while True:
        rows, H_gram = H[:, : factors.columns].copy(), product(H, H.T)
        if W_l1:  # the constraint couples W's rows, so V must be read twice
            parallel_spans(multiply, len(V), factors.panel_work / 2)
            _sweep_sparse(W, products, H_gram, factors.rows, W_l1)
        cross, gram = factors.summed(fit_W)
        if H_l1:
            _sweep_sparse(H_panels, _stacked(cross), gram, factors.columns, H_l1)
        else:
            _sweep_H(H, cross, gram)
        yield factors.error(H, cross, gram)
        balance(W, H_panels)  # otherwise a component that shrank in one factor would grow without bound in the other


def _sweep_sparse(panels: Floats, cross: Floats, gram: Floats, size: int, l1: float) -> None:
    step = int(_LONGEST_PART / (16 * panels.size)) + 1
    for first in range(0, len(gram), step):
        checkpoint()
        sparse_sweep(panels, cross, gram, first, min(first + step, len(gram)), size, l1)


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
            cross, sums = factors.summed(lower_divergence, passes=3)
            multiply_by_ratio(H, cross, sums[:, :1].repeat(H.shape[1], axis=1), floor)
        else:
            H_gram = product(H, H.T)
            cross, gram = factors.summed(lower_squares)
            multiply_by_ratio(H, cross, product(gram, H), floor)
        yield max(relative_change(before, H) - 2 * eps, 0)
