"""Excel and OpenDocument workbooks: from bytes to a sheet."""

import io
import logging
import re
import zipfile
from typing import Any

import fastexcel
import numpy as np
import polars as pl

from milk.tables.read.numbers import COULD_BE_THOUSANDS
from milk.tables.read.settings import Reading, check_bytes, check_shape
from milk.tables.read.sheet import HEAD_ROWS, Sheet, find_header, title_notes, under_header
from milk.tables.wording import option, quoted, some

_DIMENSION = re.compile(rb'<dimension ref="\w+:([A-Z]+)(\d+)"')

logging.getLogger("fastexcel").addHandler(logging.NullHandler())  # or it remarks on each empty column


def read_workbook(name: str, content: bytes, reading: Reading) -> Sheet:
    """The table in the bytes of a workbook."""
    reading.refuse("encoding", "separator", because=f"{name} is a workbook, not a text file")
    try:
        if content.startswith(b"PK"):
            _check_size(name, zipfile.ZipFile(io.BytesIO(content)))
        book = fastexcel.read_excel(content)
        title = _choose_sheet(name, book, reading.sheet)
        sheet = _read_sheet(name, book, title, reading)
    except (fastexcel.FastExcelError, zipfile.BadZipFile) as error:
        cause = str(error).splitlines()[0]
        raise ValueError(f"{name} is not a workbook that can be read ({cause}). Unzip any other archive.") from error
    if reading.sheet is None and len(book.sheet_names) > 1:
        sheet.notes.insert(0, f"Read the sheet {quoted(title)}, which holds the most. --sheet names another.")
    return sheet


def _check_size(name: str, archive: zipfile.ZipFile) -> None:
    """Refuse before unpacking. A sheet is loaded as a full grid, so one far-off cell can make it vast."""
    check_bytes(name, sum(member.file_size for member in archive.infolist()))
    for member in archive.namelist():
        if member.startswith("xl/worksheets/") and (corner := _DIMENSION.search(archive.open(member).read(4096))):
            columns = sum((letter - 64) * 26**power for power, letter in enumerate(reversed(corner[1])))
            check_shape(name, int(corner[2]), columns)


def _choose_sheet(name: str, book: fastexcel.ExcelReader, asked: str | None) -> str:
    titles = book.sheet_names
    if asked is not None:
        if str(asked) not in titles:
            raise ValueError(f"sheet {asked!r} is not in {name}, whose sheets are {some([*map(quoted, titles)])}.")
        return str(asked)
    if len(titles) == 1:
        return titles[0]
    sheets = [book.load_sheet(title, header_row=None, n_rows=1) for title in titles]
    sizes = [sheet.total_height * max(sheet.width - 1, 0) for sheet in sheets]
    tables = [title for title, size in zip(titles, sizes, strict=True) if 10 * size >= max(sizes)]
    if len(tables) > 1:
        raise ValueError(
            f"{name} has tables on several sheets: {some([*map(quoted, tables)])}. "
            f"Choose one, as in {option('sheet', tables[0])}."
        )
    return tables[0]


def _read_sheet(name: str, book: fastexcel.ExcelReader, title: str, reading: Reading) -> Sheet:
    def load(**options: Any) -> pl.DataFrame:
        return pl.DataFrame(book.load_sheet(title, header_row=None, schema_sample_rows=None, **options).to_polars())

    top = enumerate(load(skip_rows=0, n_rows=HEAD_ROWS, dtypes="string").fill_null("").rows(), 1)
    stripped = {place: [cell.strip() for cell in row] for place, row in top if place not in reading.skip_rows}
    head = {place: row for place, row in stripped.items() if any(row)}
    if not head:
        raise ValueError(f"{name} is empty: the sheet {quoted(title)} has neither a header nor rows.")
    *titles, at = list(head)[: find_header(list(head.values())) + 1]

    body = load(skip_rows=at)
    reading.check_rows(name, "row", range(1, at + len(body) + 1))
    if pl.String in body.dtypes:
        numbers = load(skip_rows=at, dtypes="float")
        body = pl.DataFrame([_unrounded(text, exact) for text, exact in zip(body, numbers, strict=True)])
    if any(column.dtype == pl.String and column.str.contains(COULD_BE_THOUSANDS).any() for column in body):
        truths = load(skip_rows=at, dtypes="boolean")  # a number has a truth value, and text has none
        body = pl.DataFrame([_unmistakable(text, each.is_not_null()) for text, each in zip(body, truths, strict=True)])
    sheet = under_header(name, head[at], at, body, at + 1 + np.arange(len(body)), "row")
    sheet.notes[:0] = title_notes([head[place] for place in titles], f"row {at}")
    return sheet


def _unrounded(column: pl.Series, numbers: pl.Series) -> pl.Series:
    """Restore the digits that fastexcel drops from numbers which share a column with text."""
    if column.dtype != pl.String:
        return column
    rounded = (column.cast(pl.Float64, strict=False) != numbers).fill_null(False)
    return column.zip_with(~rounded, numbers.cast(pl.String))


def _unmistakable(column: pl.Series, is_number: pl.Series) -> pl.Series:
    """Write the number 1.234 as 1.2340, so that decimal commas in the text around it cannot make it 1234."""
    if column.dtype != pl.String:
        return column
    return column.zip_with(~(is_number & column.str.contains(COULD_BE_THOUSANDS)).fill_null(False), column + "0")
