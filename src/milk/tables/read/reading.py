"""`read_table`, and the checks that need typed columns."""

import itertools
import re
from collections.abc import Mapping, Sequence
from typing import Any, Literal, overload

import numpy as np
import polars as pl

from milk._runtime.errors import warn
from milk._runtime.threads import parallel_map
from milk._runtime.types import Floats
from milk.tables.read.columns import Column, ColumnReader
from milk.tables.read.kinds import Kind
from milk.tables.read.numbers import all_whole
from milk.tables.read.settings import Reading
from milk.tables.read.sheet import Sheet
from milk.tables.read.sources import open_sheet
from milk.tables.wording import option, quoted

_DAY = 86_400e6  # microseconds
_FOOT = 4  # rows
_UNIT = re.compile(r"[^\d\s.,<>≤≥=~+-]")
_TOTAL = re.compile(r"\s*((grand|sub) ?)?(totals?|sum|summe|gesamt|mean|average)\W*", re.IGNORECASE)


@overload
def read_table(table: Any, *, return_notes: Literal[False] = False, **reading: Any) -> pl.DataFrame: ...
@overload
def read_table(table: Any, *, return_notes: Literal[True], **reading: Any) -> tuple[pl.DataFrame, list[str]]: ...
def read_table(table: Any, *, return_notes: bool = False, **reading: Any) -> Any:
    """Read a table as people save them, and give each column a kind: number, date or category.

    `evaluate`, `train`, `cluster` and a table model's methods read tables this way, and take the same keywords.

    Parameters
    ----------
    table : path or data frame
        CSV or TSV (gzipped or not), a workbook or Parquet; or a pandas, Polars or Arrow table.
    return_notes : bool
        Whether to also give sentences on all that was left out, merged or unreadable.
        If not, cells that could not be read give a warning.
    number, category : list of str
        Columns to read as that kind, whatever they look like.
    decimal : {'.', ','}, optional
        The decimal mark, for a file whose cells leave 1,234 or 1.234 in doubt.
    dates : {'day-first', 'month-first'}, optional
        The order, for a file whose cells leave 03/04/2020 in doubt.
    encoding, separator, sheet : str, optional
        By default, each is found from the file.
    skip_rows, keep_rows : list of int
        Rows to leave out, and rows that are data though they look like units or totals. They are numbered
        as in messages: a file's lines or a workbook's rows from 1, and a frame's rows from 0.
    keep_case : bool
        Whether categories that differ only in letter case, such as the genotypes Aa and aa, stay apart.

    Returns
    -------
    polars.DataFrame
        With null for what is missing.

    Examples
    --------
    >>> import milk
    >>> penguins = read_table(milk.datasets.path("penguins"))
    >>> penguins.shape, penguins["sex"].null_count(), penguins["body_mass_g"].dtype
    ((344, 8), 11, Int64)
    """
    options = Reading.of(reading)
    sheet = open_sheet(table, options)
    require_rows(sheet)
    declared = declared_kinds(sheet, options)
    columns = read_columns(sheet, {name: declared.get(name) for name in sheet.cells.columns}, options)
    frame = pl.DataFrame(
        parallel_map(lambda column: _typed(column, sheet, declared.get(column.name)), columns, parallel=sheet.is_long)
    )
    if return_notes:
        return frame, notes_on(sheet, columns)
    for column in columns:
        if len(column.unreadable):
            warn(column.notes[0])
    return frame


def require_rows(sheet: Sheet) -> None:
    if not len(sheet.cells):
        raise ValueError(f"{sheet.name} has {'a header but no rows' if sheet.cells.width else 'no columns'}.")


def declared_kinds(sheet: Sheet, reading: Reading) -> dict[str, Kind]:
    """The kinds that the caller, or the source itself, has laid down."""
    numbers = [sheet.find(name, "number") for name in reading.number]
    categories = [sheet.find(name, "category") for name in reading.category]
    if both := [name for name in numbers if name in categories]:
        raise ValueError(f"Column {quoted(both[0])} is given as both a number and a category. Choose one.")
    kinds: dict[str, Kind] = dict.fromkeys([*sheet.categorical, *categories], "category")
    return kinds | dict.fromkeys(numbers, "number")


def read_columns(sheet: Sheet, kinds: Mapping[str, Kind | None], reading: Reading) -> list[Column]:
    """Some of a sheet's columns, each of the given kind or, for `None`, of the kind that it looks like."""
    reader = ColumnReader(sheet, reading)
    columns = parallel_map(lambda name: reader.read(name, kinds[name]), kinds, parallel=sheet.is_long)
    if sheet.handmade and len(sheet.cells) > 2:
        _refuse_other_rows(sheet, columns, reading)
    for column in columns:
        if len(column.unreadable) > 2 and np.isnan(column.values).all():
            raise ValueError(f"{column.notes[0]} That leaves it no values at all.")
    return columns


def notes_on(sheet: Sheet, columns: Sequence[Column]) -> list[str]:
    return [*sheet.notes, *(note for column in columns for note in column.notes)]


def _refuse_other_rows(sheet: Sheet, columns: Sequence[Column], reading: Reading) -> None:
    """Refuse a row of units at the top, or one of totals near the foot, unless the caller says that it is data."""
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
    if any(column.kind != "category" and not np.isnan(column.values[0]) for column in columns):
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
    with np.errstate(over="ignore", invalid="ignore"):
        return bool(np.count_nonzero(values) > 5 and np.isclose(values[-1], np.nansum(values[:-1]), rtol=1e-4))


def _typed(column: Column, sheet: Sheet, declared: Kind | None) -> pl.Series:
    """A column in the type that suits it, and that reads back as the same kind."""
    values = pl.Series(column.name, column.values, nan_to_null=True)
    if column.kind == "category":
        if [level.lower() for level in column.levels[:3]] == ["false", "true"]:
            return values.cast(pl.Boolean)
        levels = pl.Series(column.name, column.levels, pl.Categorical if declared else pl.String)
        return levels.gather(values.cast(pl.UInt32))
    if column.kind == "date":
        moments = values.cast(pl.Int64).cast(pl.Datetime("us"))
        return moments.cast(pl.Date) if all_whole(column.values / _DAY) else moments
    if not all_whole(column.values):
        return values
    if max(np.fmax.reduce(column.values), -np.fmin.reduce(column.values)) < 2**53:
        return values.cast(pl.Int64)
    exact = sheet.cells[column.name].cast(pl.Int64, strict=False)  # long identifiers, which a float would round
    return exact if exact.null_count() == values.null_count() else values
