"""Column statistics, and the rescaling that they serve.

A block of rows small enough for the cache gets the corrected two-pass algorithm, and blocks are merged by
the pairwise formulas (both in Chan, Golub and LeVeque, 1983), so memory is read once. The statistics are
the rows of a `table`, which has a column for each of the data's. Only finite cells count.

Narrow rows would leave the vector units idle, so several are read as one *line*, whose lanes are then folded.
"""

import math

import numpy as np

from milk._runtime.jit import compiled, inline
from milk._runtime.simd import VECTOR_BYTES, prefetch
from milk._runtime.types import Floats

COUNT, LOW, HIGH, MEAN, RESIDUE, DEVIATION = range(6)
"""The rows of a table. The residue is what the mean lost in rounding; the deviation is the population's."""

_SUM, _SQUARES, _CENTRE, _UNIT = range(3, 7)  # the rows of the scratch lanes, after the first three above

STRIP = 512  # the most columns whose running sums stay in the first-level cache
_BLOCK = 2**16  # cells that stay in the second-level cache between the two passes
_PIECE = 1024  # cells that are rescaled at a time


@inline
def _rows_per_line(rows: int, columns: int) -> int:
    fold = max(min(STRIP // columns, rows // 16), 1)
    return fold - fold % 8 if fold > 8 else fold


@inline
def _safe_unit(low: float, high: float) -> float:
    """A power of two that brings these values to where their squares neither overflow nor vanish."""
    size = max(-low, high)
    return 2.0**-600 if size > 1e100 else 2.0**600 if size < 1e-100 else 1.0


@inline
def _add_ranges(cells: Floats, stride: int, width: int, lanes: Floats) -> None:
    for j in range(width):
        lanes[COUNT, j], lanes[LOW, j], lanes[HIGH, j], lanes[_SUM, j] = 0, math.inf, -math.inf, 0
    for start in range(0, len(cells), stride):
        line = cells[start : start + width]
        if stride > width:  # the processor does not foresee the jump from line to line
            for j in range(0, width, VECTOR_BYTES // cells.itemsize):
                prefetch(cells, start + 2 * stride + j)
        for j in range(len(line)):
            x = np.float64(line[j])
            finite, low, high = abs(x) < math.inf, lanes[LOW, j], lanes[HIGH, j]
            lanes[COUNT, j] += 1.0 if finite else 0.0
            lanes[_SUM, j] += x if finite else 0.0
            lanes[LOW, j] = min(low, x if finite else math.inf)
            lanes[HIGH, j] = max(high, x if finite else -math.inf)


@inline
def _choose_centres(width: int, columns: int, lanes: Floats) -> None:
    """Fold the ranges, and give every lane a unit and its column's rough mean in that unit."""
    for j in range(width - 1, columns - 1, -1):
        lanes[COUNT, j - columns] += lanes[COUNT, j]
        lanes[_SUM, j - columns] += lanes[_SUM, j]
        lanes[LOW, j - columns] = min(lanes[LOW, j - columns], lanes[LOW, j])
        lanes[HIGH, j - columns] = max(lanes[HIGH, j - columns], lanes[HIGH, j])
    for j in range(columns):
        low, high, mean = lanes[LOW, j], lanes[HIGH, j], lanes[_SUM, j] / lanes[COUNT, j]
        lanes[_UNIT, j] = _safe_unit(low, high)
        lanes[_CENTRE, j] = (mean if low < mean < high else low) * lanes[_UNIT, j]
        lanes[_SUM, j] = lanes[_SQUARES, j] = 0
    for j in range(columns, width):
        lanes[_UNIT, j], lanes[_CENTRE, j] = lanes[_UNIT, j - columns], lanes[_CENTRE, j - columns]
        lanes[_SUM, j] = lanes[_SQUARES, j] = 0


@inline
def _add_moments(cells: Floats, stride: int, width: int, columns: int, lanes: Floats) -> None:
    for start in range(0, len(cells), stride):
        line = cells[start : start + width]
        for j in range(len(line)):
            offset = line[j] * lanes[_UNIT, j] - lanes[_CENTRE, j]
            offset = offset if abs(offset) < math.inf else 0.0
            lanes[_SUM, j] += offset
            lanes[_SQUARES, j] += offset * offset
    for j in range(width - 1, columns - 1, -1):
        lanes[_SUM, j - columns] += lanes[_SUM, j]
        lanes[_SQUARES, j - columns] += lanes[_SQUARES, j]


@inline
def _set_mean(table: Floats, j: int, rough: float, correction: float, unit: float) -> None:
    mean = rough + correction
    table[MEAN, j], table[RESIDUE, j] = mean / unit, (rough - mean + correction) / unit


@compiled
def merge_tables(part: Floats, columns: int, table: Floats, first: int) -> None:
    """Add the statistics of further rows, in the first `columns` of `part`, to those of `table` from `first` on."""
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
def _summarise_block(cells: Floats, stride: int, width: int, columns: int, moments: bool, lanes: Floats) -> None:
    """Leave a table in `lanes`, for the lines of `width` cells that start every `stride`."""
    _add_ranges(cells, stride, width, lanes)
    _choose_centres(width, columns, lanes)
    if moments:
        _add_moments(cells, stride, width, columns, lanes)
    for j in range(columns):
        correction, unit = lanes[_SUM, j] / lanes[COUNT, j], lanes[_UNIT, j]
        variance = max(lanes[_SQUARES, j] / lanes[COUNT, j] - correction * correction, 0.0)
        _set_mean(lanes, j, lanes[_CENTRE, j], correction, unit)
        lanes[DEVIATION, j] = math.sqrt(variance) / unit


@compiled
def summarise(matrix: Floats, transposed: bool, first: int, last: int, moments: bool, table: Floats) -> None:
    """Add columns `first` to `last` to `table`. Without `moments`, only their counts and ranges mean anything."""
    rows, row_length = (matrix.shape[1], 1) if transposed else (matrix.shape[0], matrix.shape[1])
    fold, strip = _rows_per_line(rows, row_length), min(row_length, STRIP)
    step = _BLOCK // (fold * strip) * fold * row_length
    lanes = np.empty((_UNIT + 1, fold * strip + 8))  # the extra 8 keep its rows from competing for the cache
    cells = matrix.reshape(matrix.size)
    for column in range(first, last, strip):
        columns = min(strip, last - column)
        rest = matrix[column] if transposed else cells[column:]
        for start in range(0, len(rest), step):
            _summarise_block(rest[start : start + step], fold * row_length, fold * columns, columns, moments, lanes)
            merge_tables(lanes, columns, table, column)


@inline
def rescaled(x: float, origin: float, unit: float, new_unit: float, new_origin: float) -> float:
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
    columns = terms.shape[1]
    repeated = np.empty((len(terms), times * columns))
    for term in range(len(terms)):
        for j in range(times * columns):
            repeated[term, j] = terms[term, j] if j < columns else repeated[term, j - columns]
    return repeated


@compiled
def rescale(matrix: Floats, transposed: bool, start: int, stop: int, terms: Floats, out: Floats) -> bool:
    """Fill rows `start` to `stop` of `out`, which may be `matrix`. Say whether any result is infinite."""
    length = matrix.shape[1]
    fold = 1 if transposed else _rows_per_line(stop - start, length)
    terms = _repeated(terms, fold) if fold > 1 else terms
    cells, results, infinite = matrix.reshape(matrix.size), out.reshape(out.size), False
    in_place, spare = matrix.ctypes.data == out.ctypes.data, np.empty(_PIECE, matrix.dtype)
    for i in range(start, stop, fold):
        end = min(i + fold, stop) * length
        for first in range(i * length, end, _PIECE):
            line = cells[first : min(first + _PIECE, end)]
            if in_place:  # LLVM does not vectorise a loop over arrays that overlap
                for j in range(len(line)):
                    spare[j] = line[j]
                line = spare[: len(line)]
            infinite |= _rescale_line(line, terms, i if transposed else first - i * length, transposed, results[first:])
    return infinite
