"""Wherever a table comes from, a file of any format or a frame of any library, it becomes sheets of cells."""

import contextlib
import functools
import gzip
import io
import os
import sys
import tempfile
import zlib
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import IO, Any, cast

import numpy as np
import polars as pl

from milk._runtime.types import Bools
from milk.tables.read.forks import refuse_after_fork
from milk.tables.read.formats.dataframes import frame_sheet
from milk.tables.read.formats.delimited import TextTable
from milk.tables.read.formats.parquet import parquet_sheets
from milk.tables.read.formats.signatures import GZIP, START, format_of
from milk.tables.read.reading_options import Reading, check_bytes, check_shape
from milk.tables.read.sheet import Mentions, Sheet, is_blank, joined

_BLOCK = 2**23  # bytes of text that are parsed at a time
_BATCH_ROWS = 2**16


def open_sheet(table: Any, reading: Reading) -> Sheet:
    """All the cells of a path or a frame."""
    source = Source(table, reading)
    with source.opened(limited=True):
        sheet = source.without_empty_columns(joined(list(source.sheets())))
    return replace(sheet, notes=source.notes)


class Source:
    """A path, '-' for standard input, or a frame. While it is `opened`, its rows can be read any number of times.

    `wanted` has the names of a model's columns, if the rows are to be predicted. A CSV line of separators alone is
    then a row of missing values, as programs write one, unless no value follows it. Otherwise it is a spacer.
    """

    def __init__(self, table: Any, reading: Reading, wanted: Collection[str] = ()) -> None:
        refuse_after_fork()
        self.table, self.reading, self.wanted = table, reading, wanted
        self.is_input = isinstance(table, str | os.PathLike) and os.fspath(table) == "-"
        self.path = Path(table).expanduser() if isinstance(table, str | os.PathLike) and not self.is_input else None
        self.name = "standard input" if self.is_input else self.path.name if self.path else "the table"
        self.notes: list[str] = []
        """Complete once all the sheets have been read."""
        self._filled: set[str] = set()

    @contextlib.contextmanager
    def opened(self, *, limited: bool) -> Iterator[None]:
        """`limited` says that all the rows will be held at once, so that the limits on a table's size apply."""
        self.limited = limited
        try:
            with contextlib.ExitStack() as files:
                is_file = self.is_input or self.path is not None
                self._read = (
                    self._file_reader(self._unpacked(files)) if is_file else self._held(frame_sheet(self.table))
                )
                yield
        except (EOFError, gzip.BadGzipFile, zlib.error) as error:
            raise ValueError(f"{self.name} is a truncated or damaged gzip file: {error}.") from error

    def _unpacked(self, files: contextlib.ExitStack) -> IO[bytes]:
        """A file that can be rewound. What comes through a pipe is kept in a temporary one."""
        file: IO[bytes] = sys.stdin.buffer if self.path is None else files.enter_context(self.path.open("rb"))
        if self.path is None or not self.path.is_file():
            file = self._copied(file, files.enter_context(tempfile.TemporaryFile()), self.limited)  # noqa: SIM115
        elif self.limited:
            check_bytes(self.name, self.path.stat().st_size)
        is_packed = file.read(len(GZIP)) == GZIP
        file.seek(0)
        if not is_packed:
            return file
        file = cast(IO[bytes], gzip.GzipFile(fileobj=file, mode="rb"))
        return self._copied(file, io.BytesIO(), True) if self.limited else file

    def _copied(self, file: IO[bytes], copy: IO[bytes], limited: bool) -> IO[bytes]:
        while block := file.read(_BLOCK):
            copy.write(block)
            check_bytes(self.name, copy.tell() if limited else 0)
        copy.seek(0)
        return copy

    def _file_reader(self, file: IO[bytes]) -> Callable[[], Iterable[Sheet]]:
        name, reading, wanted = self.name, self.reading, self.wanted
        format = format_of(name, file.read(START))
        file.seek(0)
        if format == "text":
            return TextTable(name, file, reading, wanted, _BLOCK).sheets
        if format == "parquet":
            self._refuse_options_of_text()
            file = self._copied(file, io.BytesIO(), True) if isinstance(file, gzip.GzipFile) else file
            return functools.partial(parquet_sheets, name, file, reading, wanted, self.limited)
        content = self._copied(file, io.BytesIO(), True).read()
        if format == "arff":
            from milk.tables.read.formats.arff import arff_sheet

            return self._held(arff_sheet(name, content))
        from milk.tables.read.formats.workbooks import workbook_sheet

        return self._held(workbook_sheet(name, content, reading, wanted))

    def _held(self, sheet: Sheet) -> Callable[[], Iterable[Sheet]]:
        if not sheet.handmade:
            self._refuse_options_of_text()
            self.reading.check_rows(self.name, sheet.unit, range(len(sheet.cells)))
        return lambda: [sheet]

    def _refuse_options_of_text(self) -> None:
        because = f"{self.name} is neither a text file nor a workbook"
        self.reading.refuse("sheet", "encoding", "separator", "header", because=because)

    def sheets(self) -> Iterator[Sheet]:
        """One batch of rows or more, without those that are skipped or hold no data."""
        headers, empties, count = Mentions(), Mentions(), 0
        waiting: list[Sheet] = []  # empty rows, which count only if a value follows them
        for sheet in self._read():
            count += len(sheet.cells)
            check_shape(self.name, count if self.limited else 0, sheet.cells.width)
            self.notes, sheet = sheet.notes, replace(sheet, path=self.path and self.path.absolute())
            if self.reading.skip_rows:
                sheet = sheet.without(np.isin(sheet.places, self.reading.skip_rows))
            if sheet.handmade:
                self._filled |= {
                    name for name in sheet.unnamed if name in self._filled or not is_blank(sheet.cells[name]).all()
                }
                sheet = joined([*waiting, _dropped(sheet, sheet.repeated_headers(), headers)])
                empty = sheet.empty_rows()
                if self.wanted and sheet.separator:
                    end = int(np.flatnonzero(~empty).max(initial=-1)) + 1
                    sheet, waiting = sheet.rows(0, end), [sheet.rows(end, len(empty))] * (end < len(empty))
                else:
                    sheet = _dropped(sheet, empty, empties)
            yield from self._batches(sheet)
        for sheet in waiting:
            empties.add(np.arange(len(sheet.cells)), sheet.place)
        dropped = {"repeating the header": headers, "without any value": empties}
        self.notes = self.notes + [f"Left out {rows.as_rows(why)}." for why, rows in dropped.items() if rows]

    def _batches(self, sheet: Sheet) -> Iterator[Sheet]:
        """Short lines make a block of text a great many rows, each of which will need room for its answers."""
        step = _BATCH_ROWS if self.wanted and sheet.separator else len(sheet.cells) or 1
        return (sheet.rows(start, start + step) for start in range(0, len(sheet.cells) or 1, step))

    def without_empty_columns(self, sheet: Sheet) -> Sheet:
        """Leave out the columns that have neither a name nor, in all the sheets that were read, a value."""
        empty = set(sheet.unnamed) - self._filled
        kept = [column for column in sheet.cells if column.name not in empty or column.name in self.wanted]
        return replace(sheet, cells=pl.DataFrame(kept)) if empty else sheet


def _dropped(sheet: Sheet, unwanted: Bools, mentions: Mentions) -> Sheet:
    mentions.add(np.flatnonzero(unwanted), sheet.place)
    return sheet.without(unwanted)
