"""Summing kernel values into margins, one tile at a time, so that no Gram matrix is stored."""

from typing import NamedTuple

import numpy as np

from milk._numeric.distances.tiles import PRODUCT_ROWS, centre_rows
from milk._runtime.jit import compiled, inline
from milk._runtime.simd import accumulate, fma, lane, lanes, load, splat
from milk._runtime.types import Floats, Ints
from milk.supervised.svm._gram_loops import Formula, Operands, aligned_rows, base_tile, fill_row, value_tile

_RUN = 16  # terms summed in the working precision. A class's terms share a sign, so longer sums would lose digits.


class Terms(NamedTuple):
    """The terms of the margins. Problem p sums over the ascending rows `members[starts[p]:starts[p + 1]]`."""

    starts: Ints  # (problems + 1,)
    members: Ints
    coefs: Floats  # (folds, solutions, members)
    paths: Ints  # (kernels + 1,): the solutions from `paths[k]` to `paths[k + 1]` belong to kernel k
    folds: Ints  # (panels,): the fold whose coefficients each panel uses


@compiled
def add_terms(tile: Floats, first: int, terms: Terms, spans: Ints, k: int, fold: int, sums: Floats, at: int) -> None:
    """Add some terms of each of kernel k's solutions s to the vector that starts at `sums[p, s, at]`.

    tile: (rows, lanes), the kernel values of the rows from `first` on.
    spans: (2, problems). Problem p's terms are those from `spans[0, p]` to `spans[1, p]`.
    sums: (problems, solutions, panels × lanes).
    """
    members, coefs, lowest, highest = terms.members, terms.coefs, terms.paths[k], terms.paths[k + 1]
    for p in range(spans.shape[1]):
        for start in range(spans[0, p], spans[1, p], _RUN):
            for s in range(lowest, highest):
                total, own = splat(tile, 0), coefs[fold, s]
                for m in range(np.uintp(start), np.uintp(min(start + _RUN, spans[1, p]))):
                    total = fma(load(tile, (members[m] - first, 0)), own[m], total)
                accumulate(sums, (p, s, at), total)


@inline
def _chunk_rows(features: int, width: int) -> int:
    """How many rows fit in the second-level cache, together with their tile."""
    return PRODUCT_ROWS * (1 + 8192 // (features + width))


@inline
def _advance(starts: Ints, members: Ints, spans: Ints, first: int, last: int) -> None:
    """Move each problem's span on to its terms for the rows from `first` to `last`."""
    for p in range(spans.shape[1]):
        end = spans[0, p] = spans[1, p] if first else starts[p]
        while end < starts[p + 1] and members[end] < last:
            end += 1
        spans[1, p] = end


@compiled
def add_kernel_sums(operands: Operands, terms: Terms, start: int, stop: int, sums: Floats) -> None:
    """Add every term to `sums` (problems, solutions, panels × lanes), for the panels from `start` to `stop`."""
    rows, width, paths = operands.rows, lanes(operands.rows), terms.paths
    chunk, spans = _chunk_rows(rows.shape[1], width), np.empty((2, len(sums)), np.intp)
    bases = aligned_rows(min(chunk, len(rows)), width, rows.dtype)
    values = aligned_rows(len(bases), width, rows.dtype) if len(paths) > 2 else bases
    for first in range(0, len(rows), chunk):
        last = min(first + chunk, len(rows))
        _advance(terms.starts, terms.members, spans, first, last)
        for panel in range(start, stop):
            base_tile(operands, panel, first, last, bases)
            for k in range(len(paths) - 1):
                if paths[k] < paths[k + 1]:
                    value_tile(operands.formula, k, bases, last - first, values, np.intp(0), np.intp(0))
                    add_terms(values, first, terms, spans, k, terms.folds[panel], sums, panel * width)


@compiled
def row_margins(
    row: Floats,
    degree: int,
    a: Floats,
    b: float,
    panels: Floats,
    norms: Floats,
    centre: Floats,
    starts: Ints,
    members: Ints,
    coefs: Floats,
    biases: Floats,
) -> Floats:
    """The margins (problems, 1) of a single `row` (1, features), to the same bits as `add_kernel_sums` gives.

    Here it is the support vectors that fill the SIMD lanes. They are `panels` and `norms`, as in `Operands`, with
    `centre` (features,) subtracted. The other arguments are the fields of `Formula` and of `SupportVectors`. They are
    passed one by one, since a named tuple would add a microsecond to each call from Python.
    """
    centred, norm, values = np.empty((1, len(centre))), np.empty(1), np.empty((1, len(norms)))
    centre_rows(row, centre, centred, norm)
    fill_row(Operands(Formula(degree, a, b), panels, norms, centred, norm), 0, values, 0)
    margins, spans = np.empty((len(biases), 1)), np.empty((2, len(biases)), np.intp)
    chunk = _chunk_rows(len(centre), lanes(values))
    for p in range(len(biases)):
        margins[p, 0] = biases[p]
    for first in range(0, values.size, chunk):
        _advance(starts, members, spans, first, first + chunk)
        for p in range(len(biases)):
            for start in range(spans[0, p], spans[1, p], _RUN):
                total = splat(values, 0)
                for m in range(np.uintp(start), np.uintp(min(start + _RUN, spans[1, p]))):
                    total = fma(values[0, np.uintp(members[m])], coefs[m], total)
                margins[p, 0] += lane(total, 0)
    return margins
