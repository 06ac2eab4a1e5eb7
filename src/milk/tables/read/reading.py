"""`read_table`: from any source to a frame whose columns have kinds."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal, overload

import numpy as np
import polars as pl

from milk._runtime.errors import warn
from milk._runtime.threads import parallel_map
from milk.tables.read.cells.dates import DAY
from milk.tables.read.cells.numbers import all_whole
from milk.tables.read.columns import Column, ColumnReader
from milk.tables.read.feature import Kind
from milk.tables.read.reading_options import Reading
from milk.tables.read.sheet import Sheet
from milk.tables.read.sources import open_sheet
from milk.tables.read.stray_rows import refuse_stray_rows
from milk.tables.wording import quoted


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
    dates : {'day-first', 'month-first', 'year-first'}, optional
        The order, for a file whose cells leave 03/04/2020 in doubt.
    encoding, separator, sheet : str, optional
        By default, each is found from the file.
    skip_rows, keep_rows : list of int
        Rows to leave out, and rows that are data though they look like units or totals. They are numbered
        as in messages: a file's lines or a workbook's rows from 1, and a frame's rows from 0.
    keep_case : bool
        Whether words that differ only in letter case, such as Yes and yes, stay apart. Codes such as Aa always do.
    header : bool, optional
        Whether the first row holds the columns' names. By default this is found from the file. Without a header,
        the columns are named 1, 2 and so on.
    missing : list of str, optional
        The markers of a missing value, in place of the usual ones. A blank cell is always missing.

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


def read_columns(
    sheet: Sheet, kinds: Mapping[str, Kind | None], reading: Reading, target: Column | None = None
) -> list[Column]:
    """Some of a sheet's columns, each of the given kind or, for `None`, of the kind that it looks like.

    A `target` that was read already is put last, and helps to tell a row of units or totals from data.
    """
    reader = ColumnReader(sheet, reading)
    columns = parallel_map(lambda name: reader.read(name, kinds[name]), kinds, parallel=sheet.is_long)
    columns += [] if target is None else [target]
    refuse_stray_rows(sheet, columns, reading)
    return columns


def notes_on(sheet: Sheet, columns: Sequence[Column]) -> list[str]:
    return [*sheet.notes, *(note for column in columns for note in column.notes)]


def _typed(column: Column, sheet: Sheet, declared: Kind | None) -> pl.Series:
    """A column in the type that suits it, and that reads back as the same kind."""
    if column.kind in ("category", "text"):
        return _levels_of(column, sheet.cells[column.name], pl.Categorical if declared else pl.String)
    values = pl.Series(column.name, column.values, nan_to_null=True)
    if column.kind == "date":
        moments = values.cast(pl.Int64).cast(pl.Datetime("us"))
        return moments.cast(pl.Date) if all_whole(column.values / DAY) else moments
    if not all_whole(column.values):
        return values
    if max(np.fmax.reduce(column.values), -np.fmin.reduce(column.values)) < 2**53:
        return values.cast(pl.Int64)
    exact = (sheet.cells[column.name].cast(kind, strict=False) for kind in (pl.Int64, pl.UInt64))  # for long ids
    return next((each for each in exact if each.null_count() == values.null_count()), values)


def _levels_of(column: Column, cells: pl.Series, dtype: type[pl.DataType]) -> pl.Series:
    is_boolean = [level.lower() for level in column.levels[:3]] == ["false", "true"]
    if column.is_as_written and cells.dtype == dtype == pl.String and not is_boolean:
        return cells
    codes = pl.Series(column.name, column.values, nan_to_null=True)
    return (
        codes.cast(pl.Boolean)
        if is_boolean
        else pl.Series(column.name, column.levels, dtype).gather(codes.cast(pl.UInt32))
    )
