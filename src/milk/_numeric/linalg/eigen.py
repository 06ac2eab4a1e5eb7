"""The eigenvalues and eigenvectors of a symmetric matrix.

LAPACK is not used: a call to it can neither be interrupted, nor be shared among threads without changing its bits.
"""

from functools import partial

import numpy as np
from numpy.typing import DTypeLike

from milk._numeric.distances.panels import lane_count, padded
from milk._numeric.linalg.eigen_loops import (
    diagonalise,
    lay_out,
    reduce_rows,
    reflect_row,
    start_panel,
    undo_reflections,
    undo_sweeps,
    update_rows,
)
from milk._runtime.memory import aligned_empty
from milk._runtime.threads import checkpoint, parallel_map, parallel_spans
from milk._runtime.types import Floats, Ints

_SERIAL_ROWS = 1200  # that are reduced in one call, because their steps are too short to share
_MOST_ROTATIONS = 2**21  # between returns to Python


def eigenpairs(matrix: Floats, count: int, dtype: DTypeLike = np.float64) -> tuple[Floats, Floats]:
    """The `count` highest eigenvalues, falling, and their eigenvectors as rows. Only the lower half is read."""
    size, lanes = len(matrix), lane_count(dtype)
    work = aligned_empty((size + 1, padded(size + 1, np.float64)), np.float64)
    unit, negligible = lay_out(np.ascontiguousarray(matrix), work)
    band = _tridiagonal(work, negligible)
    record = _diagonalising_sweeps(band, count, negligible)
    places, vectors = (-band[0]).argsort(kind="stable")[:count], np.empty((count, size), dtype)
    turns = places.argsort()  # eigenvalues that were found together share a panel, which skips all later sweeps

    def fill(start: int, stop: int) -> None:
        panel = aligned_empty((size, lanes), dtype)
        for first in range(start, stop, lanes):
            ranks = turns[first : first + lanes]
            chosen = places[ranks]
            start_panel(chosen, panel)
            for sweeps, rotations in reversed(record):
                checkpoint()
                undo_sweeps(sweeps, rotations, chosen[0], panel)
            undo_reflections(work, panel, ranks, vectors)

    parallel_spans(fill, count, 64 * size * size / lanes, multiple=lanes)
    return band[0, places] * unit, vectors


def _tridiagonal(work: Floats, negligible: float) -> Floats:
    """The diagonal of the reduced matrix, and the entries beside it."""
    size, width = len(work) - 1, work.shape[1]
    band, image, pending = np.zeros((2, size)), np.zeros(width), np.zeros(width)

    def part_of_image(row: int, tasks: int, task: int) -> Floats:
        part = np.zeros(width)
        update_rows(work, row, task, tasks, pending, part)
        return part

    for row in reversed(range(_SERIAL_ROWS, size)):
        if reflect_row(work, row, image, pending, band, negligible):
            tasks = min(2 + row**2 // 2**21, 16)
            np.sum(parallel_map(partial(part_of_image, row, tasks), range(tasks)), axis=0, out=image)
    reduce_rows(work, min(size, _SERIAL_ROWS), image, pending, band, negligible)
    return band


def _diagonalising_sweeps(band: Floats, count: int, negligible: float) -> list[tuple[Ints, Floats]]:
    """The sweeps and their rotations, in as many pieces as they need."""
    size, record, finished = band.shape[1], [], False
    while not finished:
        checkpoint()
        sweeps, rotations = np.empty((4 * size, 3), np.intp), np.empty((min(2 * size * size, _MOST_ROTATIONS), 2))
        made, finished = diagonalise(band, count, negligible, sweeps, rotations)
        record.append((sweeps[:made], rotations))
    return record
