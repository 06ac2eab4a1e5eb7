"""Compiled loops that compute column statistics, and that rescale columns.

Each block of rows that fits in the cache gets the corrected two-pass algorithm, and blocks are merged by the pairwise
formulas (both in Chan, Golub and LeVeque, 1983). So memory is read only once. Only finite cells count.

Short rows would leave most SIMD lanes idle, so several consecutive rows are read as one *line*. Each position in the
line has its own running statistics, and the positions of one column are merged at the end.

matrix: (rows, columns) or, if `transposed`, (columns, rows).
table: (6, columns), the statistics.
cells: a flat view of a block, whose lines are `width` cells long and start every `stride` cells.
running: (7, at least width), scratch for the running statistics.
terms: (4, columns), as in `Rescaling`.
"""

import math

import numpy as np

from milk._runtime.jit import compiled, inline
from milk._runtime.simd import VECTOR_BYTES, prefetch
from milk._runtime.types import Floats

COUNT, LOW, HIGH, MEAN, RESIDUE, DEVIATION = range(6)
"""The rows of a table. The residue is the mean's rounding error; the deviation is the population's."""

_SUM, _SQUARES, _CENTRE, _UNIT = range(3, 7)  # the rows of `running` after COUNT, LOW and HIGH

STRIP = 512  # the most columns whose running sums stay in the first-level cache
_BLOCK = 2**16  # cells that stay in the second-level cache between the two passes
_PIECE = 1024  # cells that are rescaled at a time


@inline
def _rows_per_line(rows: int, columns: int) -> int:
    rows_in_line = max(min(STRIP // columns, rows // 16), 1)
    return rows_in_line - rows_in_line % 8 if rows_in_line > 8 else rows_in_line


@inline
def _safe_unit(low: float, high: float) -> float:
    """A power of two by which to multiply these values, so that their squares neither overflow nor vanish."""
    size = max(-low, high)
    return 2.0**-600 if size > 1e100 else 2.0**600 if size < 1e-100 else 1.0


@inline
def _add_ranges(cells: Floats, stride: int, width: int, running: Floats) -> None:
    """The first pass: the count, sum, least and greatest value at each position."""
    for j in range(width):
        running[COUNT, j], running[LOW, j], running[HIGH, j], running[_SUM, j] = 0, math.inf, -math.inf, 0
    for start in range(0, len(cells), stride):
        line = cells[start : start + width]
        if stride > width:  # the processor's own prefetching misses the jump from line to line
            for j in range(0, width, VECTOR_BYTES // cells.itemsize):
                prefetch(cells, start + 2 * stride + j)
        for j in range(len(line)):
            x = np.float64(line[j])
            finite, low, high = abs(x) < math.inf, running[LOW, j], running[HIGH, j]
            running[COUNT, j] += 1.0 if finite else 0.0
            running[_SUM, j] += x if finite else 0.0
            running[LOW, j] = min(low, x if finite else math.inf)
            running[HIGH, j] = max(high, x if finite else -math.inf)


@inline
def _merge_ranges(width: int, columns: int, running: Floats) -> None:
    """Merge the first pass's results by column. Give each position its column's safe unit and rough mean."""
    for j in range(width - 1, columns - 1, -1):
        running[COUNT, j - columns] += running[COUNT, j]
        running[_SUM, j - columns] += running[_SUM, j]
        running[LOW, j - columns] = min(running[LOW, j - columns], running[LOW, j])
        running[HIGH, j - columns] = max(running[HIGH, j - columns], running[HIGH, j])
    for j in range(columns):
        low, high, mean = running[LOW, j], running[HIGH, j], running[_SUM, j] / running[COUNT, j]
        running[_UNIT, j] = _safe_unit(low, high)
        running[_CENTRE, j] = (mean if low < mean < high else low) * running[_UNIT, j]
        running[_SUM, j] = running[_SQUARES, j] = 0
    for j in range(columns, width):
        running[_UNIT, j], running[_CENTRE, j] = running[_UNIT, j - columns], running[_CENTRE, j - columns]
        running[_SUM, j] = running[_SQUARES, j] = 0


@inline
def _add_moments(cells: Floats, stride: int, width: int, columns: int, running: Floats) -> None:
    """The second pass: the sums of the offsets from the rough mean and of their squares, merged by column."""
    for start in range(0, len(cells), stride):
        line = cells[start : start + width]
        for j in range(len(line)):
            offset = line[j] * running[_UNIT, j] - running[_CENTRE, j]
            offset = offset if abs(offset) < math.inf else 0.0
            running[_SUM, j] += offset
            running[_SQUARES, j] += offset * offset
    for j in range(width - 1, columns - 1, -1):
        running[_SUM, j - columns] += running[_SUM, j]
        running[_SQUARES, j - columns] += running[_SQUARES, j]


@inline
def _set_mean(table: Floats, j: int, rough: float, correction: float, unit: float) -> None:
    mean = rough + correction
    table[MEAN, j], table[RESIDUE, j] = mean / unit, (rough - mean + correction) / unit


@compiled
def merge_tables(part: Floats, columns: int, table: Floats, first: int) -> None:
    """Merge the first `columns` of `part`, a table for further rows, into the columns of `table` from `first` on."""
    for k in range(columns):
        j = first + k
        if not table[COUNT, j]:
            for statistic in range(len(table)):
                table[statistic, j] = part[statistic, k] if part[COUNT, k] or statistic == COUNT else math.nan
        elif part[COUNT, k]:
            count = table[COUNT, j] + part[COUNT, k]
            old_share, share = table[COUNT, j] / count, part[COUNT, k] / count
            low, high = min(table[LOW, j], part[LOW, k]), max(table[HIGH, j], part[HIGH, k])
            unit = _safe_unit(low, high)
            mean, residue = table[MEAN, j] * unit, table[RESIDUE, j] * unit
            gap = (part[MEAN, k] * unit - mean) + (part[RESIDUE, k] * unit - residue)
            within = old_share * (table[DEVIATION, j] * unit) ** 2 + share * (part[DEVIATION, k] * unit) ** 2
            table[COUNT, j], table[LOW, j], table[HIGH, j] = count, low, high
            table[DEVIATION, j] = math.sqrt(within + old_share * share * gap * gap) / unit
            _set_mean(table, j, mean, residue + share * gap, unit)


@compiled
def _summarise_block(cells: Floats, stride: int, width: int, columns: int, moments: bool, running: Floats) -> None:
    """Leave the block's statistics in `running`, laid out as a `table`."""
    _add_ranges(cells, stride, width, running)
    _merge_ranges(width, columns, running)
    if moments:
        _add_moments(cells, stride, width, columns, running)
    for j in range(columns):
        correction, unit = running[_SUM, j] / running[COUNT, j], running[_UNIT, j]
        variance = max(running[_SQUARES, j] / running[COUNT, j] - correction * correction, 0.0)
        _set_mean(running, j, running[_CENTRE, j], correction, unit)
        running[DEVIATION, j] = math.sqrt(variance) / unit


@compiled
def summarise(matrix: Floats, transposed: bool, first: int, last: int, moments: bool, table: Floats) -> None:
    """Fill columns `first` to `last` of `table`, which starts at zero. Without `moments`, only counts and ranges."""
    rows, row_length = (matrix.shape[1], 1) if transposed else (matrix.shape[0], matrix.shape[1])
    rows_in_line, strip = _rows_per_line(rows, row_length), min(row_length, STRIP)
    step = _BLOCK // (rows_in_line * strip) * rows_in_line * row_length
    running = np.empty((_UNIT + 1, rows_in_line * strip + 8))  # the 8 avoid conflicts in the cache
    cells = matrix.reshape(matrix.size)
    for column in range(first, last, strip):
        columns = min(strip, last - column)
        rest = matrix[column] if transposed else cells[column:]
        for start in range(0, len(rest), step):
            _summarise_block(
                rest[start : start + step], rows_in_line * row_length, rows_in_line * columns, columns, moments, running
            )
            merge_tables(running, columns, table, column)


@inline
def rescaled(x: float, origin: float, unit: float, new_unit: float, new_origin: float) -> float:
    """One value, rescaled. An overflow stays infinite."""
    quotient = (x - origin) / unit
    return quotient if abs(quotient) == math.inf else quotient * new_unit + new_origin  # never infinity × 0


@inline
def _rescale_line(line: Floats, terms: Floats, k: int, one_column: bool, out: Floats) -> bool:
    """Rescale a line by the terms of column `k`, or by those of successive columns from `k` on."""
    infinite = False
    if one_column:
        origin, unit, new_unit, new_origin = terms[0, k], terms[1, k], terms[2, k], terms[3, k]
        for j in range(len(line)):
            out[j] = rescaled(line[j], origin, unit, new_unit, new_origin)
            infinite |= abs(out[j]) == math.inf
    else:
        origins, units, new_units, new_origins = terms[0, k:], terms[1, k:], terms[2, k:], terms[3, k:]
        for j in range(len(line)):
            out[j] = rescaled(line[j], origins[j], units[j], new_units[j], new_origins[j])
            infinite |= abs(out[j]) == math.inf
    return infinite


@inline
def _repeated(terms: Floats, times: int) -> Floats:
    """`terms`, repeated side by side for a line of so many rows."""
    columns = terms.shape[1]
    repeated = np.empty((len(terms), times * columns))
    for term in range(len(terms)):
        for j in range(times * columns):
            repeated[term, j] = terms[term, j] if j < columns else repeated[term, j - columns]
    return repeated


@compiled
def rescale(matrix: Floats, transposed: bool, start: int, stop: int, terms: Floats, out: Floats) -> bool:
    """Fill rows `start` to `stop` of `out`, which may be `matrix` itself. Return whether any result is infinite."""
    length = matrix.shape[1]
    rows_in_line = 1 if transposed else _rows_per_line(stop - start, length)
    terms = _repeated(terms, rows_in_line) if rows_in_line > 1 else terms
    cells, results, infinite = matrix.reshape(matrix.size), out.reshape(out.size), False
    in_place, buffer = matrix.ctypes.data == out.ctypes.data, np.empty(_PIECE, matrix.dtype)
    for i in range(start, stop, rows_in_line):
        end = min(i + rows_in_line, stop) * length
        for first in range(i * length, end, _PIECE):
            line = cells[first : min(first + _PIECE, end)]
            if in_place:  # LLVM does not vectorise a loop over arrays that overlap
                for j in range(len(line)):
                    buffer[j] = line[j]
                line = buffer[: len(line)]
            infinite |= _rescale_line(line, terms, i if transposed else first - i * length, transposed, results[first:])
    return infinite
