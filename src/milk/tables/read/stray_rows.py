"""Finding the rows that people add to a table and that are not data: units at the top, and totals at the foot."""

import itertools
import re
from collections.abc import Sequence

import numpy as np

from milk._runtime.types import Floats
from milk.tables.read.columns import Column
from milk.tables.read.reading_options import Reading
from milk.tables.read.sheet import Sheet
from milk.tables.wording import option

_FOOT = 4  # rows
_LONG = 100_000
_UNIT = re.compile(r"[^\d\s.,<>≤≥=~+-]")
_TOTAL = re.compile(r"\s*((grand|sub) ?)?(totals?|sum|summe|gesamt|mean|average)\W*", re.IGNORECASE)


def refuse_stray_rows(sheet: Sheet, columns: Sequence[Column], reading: Reading) -> None:
    """Refuse a row of units at the top, or one of totals near the foot, unless the caller says that it is data."""
    if not sheet.handmade or len(sheet.cells) <= 2:
        return
    suspects = {0: "units"} if _is_units_row(sheet, columns) else {}
    suspects |= dict.fromkeys(_named_totals(sheet) + ([-1] if _ends_in_sums(columns) else []), "totals")
    for row, what in suspects.items():
        if (place := int(sheet.places[row])) not in reading.keep_rows:
            raise ValueError(
                f"In {sheet.name}, {sheet.place(row)} looks like a row of {what}, not of data. Leave it out with "
                f"{option('skip_rows', place)}, or keep it with {option('keep_rows', place)}."
                + (" If it is the header, leave out what stands above it." if what == "units" else "")
            )


def _is_units_row(sheet: Sheet, columns: Sequence[Column]) -> bool:
    """Whether the first row has words where the others have numbers, and no value that another row has too."""
    if any(column.kind in ("number", "date") and not np.isnan(column.values[0]) for column in columns):
        return False
    words = [str(sheet.cells[0, column.name]) for column in columns if 0 in column.unreadable[:1]]
    recurs = any(column.values[0] in column.values[1:] for column in columns if column.kind == "category")
    return any(map(_UNIT.search, words)) and not recurs


def _named_totals(sheet: Sheet) -> list[int]:
    """Those of the last rows, counted from the end, that alone are called a total. 'SD' may follow 'Mean'."""
    return [
        -row
        for cells in itertools.islice(sheet.cells, 5)
        for row, cell in enumerate(cells[2:].tail(_FOOT).reverse(), 1)
        if isinstance(cell, str) and _TOTAL.fullmatch(cell) and (cells == cell).sum() == 1
    ]


def _ends_in_sums(columns: Sequence[Column]) -> bool:
    """Whether the last row holds the sums of the others."""
    numbers = [column.values for column in columns[:50] if column.kind == "number" and abs(column.values[-1]) > 1]
    sums = sum(_ends_in_sum(values) for values in numbers)
    unnamed = any(column.kind == "category" and np.isnan(column.values[-1]) for column in columns)
    return 2 * sums > len(numbers) and (sums > 1 or unnamed)


def _ends_in_sum(values: Floats) -> bool:
    if len(values) > _LONG and (np.abs(values[:1000]) >= abs(values[-1])).any():  # so many would add up to more
        return False
    with np.errstate(over="ignore", invalid="ignore"):
        return bool(np.count_nonzero(values) > 5 and np.isclose(values[-1], np.nansum(values[:-1]), rtol=1e-4))
