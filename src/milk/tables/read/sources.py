"""Wherever a table comes from, a file of any format or a frame of any library, it becomes a `Sheet`."""

import contextlib
import gzip
import io
import os
import zlib
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import polars as pl

from milk._core.inputs import check_length
from milk.tables.read import settings as options
from milk.tables.read.forks import refuse_after_fork
from milk.tables.read.settings import Reading, check_bytes, check_shape
from milk.tables.read.sheet import Sheet, literal_name

_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


def open_sheet(table: Any, reading: Reading, *, every_record: bool = False) -> Sheet:
    """The cells of a path or a frame.

    With `every_record`, a CSV line of separators alone is a row of missing values, as programs write one,
    unless no value follows it. Otherwise it is a spacer, as spreadsheets write one.
    """
    refuse_after_fork()
    path = Path(table).expanduser() if isinstance(table, str | os.PathLike) else None
    sheet = _from_frame(table) if path is None else _from_file(path, reading)
    sheet.path = path and path.absolute()
    if not sheet.handmade:
        reading.refuse("sheet", "encoding", "separator", because=f"{sheet.name} is neither a text file nor a workbook")
        reading.check_rows(sheet.name, sheet.unit, range(len(sheet.cells)))
    sheet.drop_rows(np.isin(sheet.places, reading.skip_rows))
    if sheet.handmade:
        sheet.drop_empty_rows(only_at_end=every_record and sheet.separator is not None)
    return sheet


class Source:
    """A path or a frame, as batches of rows."""

    def __init__(self, table: Any, reading: Reading, *, every_record: bool, names: list[str]) -> None:
        self._sheet = open_sheet(table, reading, every_record=every_record)
        self.notes = self._sheet.notes

    def __enter__(self) -> None:
        pass

    def __exit__(self, *_: object) -> None:
        pass

    def sheets(self) -> Iterable[Sheet]:
        return [self._sheet]


def _from_file(path: Path, reading: Reading) -> Sheet:
    content = _content(path)
    if content.startswith(b"PAR1"):
        return _from_parquet(path.name, content)
    if content.startswith(_WORKBOOKS):
        from milk.tables.read.workbooks import read_workbook

        return read_workbook(path.name, content, reading)
    from milk.tables.read.delimited import read_delimited

    return read_delimited(path.name, content, reading)


def _content(path: Path) -> bytes:
    """A file's bytes, unpacked, reading no further than the limit."""
    check_bytes(path.name, path.stat().st_size)
    with path.open("rb") as file:
        content = _read_to_limit(path.name, file)
    if not content.startswith(b"\x1f\x8b"):
        return content
    try:
        return _read_to_limit(path.name, gzip.GzipFile(fileobj=io.BytesIO(content)))
    except (EOFError, gzip.BadGzipFile, zlib.error) as error:
        raise ValueError(f"{path.name} is a truncated or damaged gzip file: {error}.") from error


def _read_to_limit(name: str, file: BinaryIO | gzip.GzipFile) -> bytes:
    content = file.read(options.MAX_BYTES + 1)
    check_bytes(name, len(content))
    return content


def _from_parquet(name: str, content: bytes) -> Sheet:
    try:
        scan = pl.scan_parquet(io.BytesIO(content))
        check_shape(name, scan.select(pl.len()).collect().item(), len(scan.collect_schema()))
        return _from_polars(name, scan.collect())
    except pl.exceptions.PolarsError as error:
        raise ValueError(f"{name} is a truncated or damaged Parquet file: {str(error).splitlines()[0]}") from error


def _from_frame(table: Any) -> Sheet:
    if isinstance(table, Mapping):
        columns = [_series(str(name), cells) for name, cells in table.items()]
        for column in columns:
            check_length(f"Column {column.name!r}", column, len(columns[0]))
        table = pl.DataFrame(columns)
    if isinstance(table, pl.DataFrame | pl.LazyFrame):
        return _from_polars("the table", table.lazy().collect())
    import narwhals

    try:
        frame = narwhals.from_native(table, eager_only=True)
    except TypeError:
        raise TypeError(f"table must be a path or a data frame, not {type(table).__name__}.") from None
    except narwhals.exceptions.DuplicateError as error:
        raise ValueError(f"The table has a duplicate column name. {error}") from error
    sheet = _from_polars("the table", pl.DataFrame([_from_narwhals(column) for column in frame.iter_columns()]))
    sheet.categorical = [
        str(name) for name, kind in frame.schema.items() if kind in (narwhals.Categorical, narwhals.Enum)
    ]
    return sheet


def _from_narwhals(column: Any) -> pl.Series:
    """Column by column, since converting a whole pandas frame needs PyArrow."""
    values = column.to_numpy()
    return _series(
        str(column.name), np.where(column.is_null().to_numpy(), None, values) if values.dtype == object else values
    )


def _series(name: str, values: Any) -> pl.Series:
    """An array or a list as a column: of its cells' type if they share one, else of text."""
    if isinstance(values, str) or not isinstance(values, Iterable):
        raise TypeError(f"Column {name!r} must be a list of cells, not {values!r}. For one row, use a model's apply.")
    if isinstance(values, np.ndarray) and values.dtype.kind in "biufMm":
        return pl.Series(name, values.astype(f"{values.dtype.kind}8[us]") if values.dtype.kind in "Mm" else values)
    cells = [cell.item() if isinstance(cell, np.generic) else cell for cell in values]
    kinds = set(map(type, cells)) - {type(None)}
    if len(kinds) == 1 or kinds == {int, float}:
        with contextlib.suppress(TypeError, OverflowError):
            if (typed := pl.Series(name, cells, pl.Float64 if float in kinds else None)).dtype != pl.Object:
                return typed
    return pl.Series(name, [None if cell is None else str(cell) for cell in cells], pl.String)


def _from_polars(name: str, frame: pl.DataFrame) -> Sheet:
    check_shape(name, *frame.shape)
    frame = pl.DataFrame([column.alias(literal_name(column.name)) for column in frame])
    categorical = [column for column, kind in frame.schema.items() if kind in (pl.Categorical, pl.Enum)]
    return Sheet(name, frame, np.arange(len(frame)), categorical=categorical, handmade=False)
