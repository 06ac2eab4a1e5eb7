"""Judging whether a table's first row names its columns, by comparing each of its cells with the cells below."""

import functools
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Literal

import numpy as np

from milk.tables.read.cells.dates import read_date
from milk.tables.read.cells.meanings import NO_QUANTITY
from milk.tables.read.cells.numbers import read_clock, read_limit, read_number

type Row = Sequence[str]

type Fit = Literal["value", "outlier", "misfit", "recurring", "lone", "unique"]
"""How a cell compares with its column.

Above numbers, dates or times, it is a like `value`, an `outlier` ten times as large as any, or a `misfit` of another
form. Above words, it is `recurring` among them, `lone` though they recur, or as `unique` as they are.
"""

_DIGIT = re.compile(r"\d")
_EDGE = 50  # columns at each end of a wide table


def verdict(row: Row, below: Sequence[Row]) -> Literal["names", "data", "unclear"]:
    """What the row holds.

    >>> rows = [["0.5", "3", "a"], ["1.5", "1", "a"], ["2.5", "1", "b"]]
    >>> verdict(["0.7", "2", "b"], rows), verdict(["400", "412", "kind"], rows), verdict(["ND", "2", "b"], rows)
    ('data', 'names', 'unclear')
    """
    if not any(map(is_number, row)) and has_misfit(row, below):
        return "names"
    fits = Counter(_fits(row, below))
    if not fits["value"] + fits["outlier"] or _is_scale(row, below):
        against = fits["lone"] + fits["unique"]
        return "data" if fits["recurring"] > against and not fits["misfit"] else "names"
    for_data, for_names = fits["value"] + fits["recurring"], fits["outlier"] + fits["misfit"] + fits["lone"]
    if for_data <= for_names or (fits["misfit"] and not fits["recurring"]):
        return "names"
    is_clear = for_data > 2 * for_names and not fits["misfit"] and fits["lone"] <= fits["recurring"]
    return "data" if is_clear else "unclear"


def has_misfit(row: Row, below: Sequence[Row]) -> bool:
    """Whether something else stands above a column of numbers, dates or times, as a name does."""
    return "misfit" in _fits(row, below)


def is_number(cell: str) -> bool:
    return _form(cell) == "number"


def _fits(row: Row, below: Sequence[Row]) -> Iterator[Fit]:
    below = [other for other in below if len(other) == len(row)]
    for index in sorted({*range(len(row))[:_EDGE], *range(len(row))[-_EDGE:]}):
        column = [other[index] for other in below if other[index].lower() not in NO_QUANTITY]
        if column and row[index].lower() not in NO_QUANTITY and (fit := _fit(row[index], column)):
            yield fit


def _fit(cell: str, column: Row) -> Fit | None:
    """`None` if the cell could as well be a name as not."""
    (usual, cells), *_ = Counter(map(functools.cache(_form), column)).most_common(1)
    if usual and 10 * cells > 9 * len(column):
        if _form(cell) != usual:
            return None if cell in column else "misfit"
        return "outlier" if 0 < 10 * np.abs(_numbers(column)).max(initial=0) < abs(sum(_numbers([cell]))) else "value"
    if cell in column:
        return "recurring"
    if _form(cell) or (cell.count(" ") >= 3 and 2 * len(set(column)) > len(column)):  # a sentence above sentences
        return None
    return "lone" if 4 * len(set(column)) <= len(column) else "unique"


def _form(cell: str) -> str:
    """'number' with any unit, 'date' or 'time'; or '' for anything else."""
    if not _DIGIT.search(cell):
        return ""
    if number := read_number(cell) or read_limit(cell):
        return f"number{number.unit}"
    return "date" if read_date(cell) else "" if read_clock(cell, "h:m") is None else "time"


def _numbers(cells: Row) -> list[float]:
    return [min(number.values.values()) for cell in cells if (number := read_number(cell))]


def _is_scale(row: Row, below: Sequence[Row]) -> bool:
    """Whether a row's numbers could name columns, as positions, years and wavelengths do."""
    numbers = _numbers(row)
    if len(numbers) < 2 or not _run_one_way(numbers):
        return False
    if all(number.is_integer() and 1800 < number < 2100 for number in numbers):
        return True
    steps = np.diff(numbers)
    if steps[0] > 0 and np.allclose(steps, steps[0]):
        return len(numbers) > 2 or numbers in ([0, 1], [1, 2])
    return len(numbers) > 6 and not _run_one_way(_numbers(below[0]))


def _run_one_way(numbers: list[float]) -> bool:
    return sorted(set(numbers)) in (numbers, numbers[::-1])
