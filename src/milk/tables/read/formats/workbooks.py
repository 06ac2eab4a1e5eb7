"""Excel and OpenDocument workbooks: from bytes to a sheet."""

import io
import logging
import re
import zipfile
import zlib
from collections.abc import Collection
from typing import Any, NamedTuple
from xml.etree import ElementTree

import fastexcel
import numpy as np
import polars as pl

from milk.tables.read.cells.numbers import COULD_BE_THOUSANDS
from milk.tables.read.formats.header import HEAD_ROWS, Head, find_header
from milk.tables.read.reading_options import MAX_CELLS, Reading, check_bytes, check_shape
from milk.tables.read.sheet import Sheet
from milk.tables.wording import option, quoted, some

_DIMENSION = re.compile(rb'<dimension ref="\w+:([A-Z]+)(\d+)"')
_FILLED_CELL = re.compile(rb'<c r="([A-Z]+)(\d+)"[^>]*(?<!/)>(?!</c>)')
_MERGED = re.compile(rb'<(?:\w+:)?mergeCell ref="([A-Z]+)(\d+):[A-Z]+(\d+)"')
_NEWER_ERROR = re.compile(rb"<v>#(?:SPILL|CALC|FIELD|BLOCKED|CONNECT|BUSY|UNKNOWN|PYTHON|GETTING_DATA)!?</v>")
_TIME = r"^(1899-12-3[01]|1900-0[12]-\d\d) "  # a time or a duration, as fastexcel spells it

logging.getLogger("fastexcel").addHandler(logging.NullHandler())  # or it remarks on each empty column


class Merge(NamedTuple):
    """Cells merged down a column, counted from 0. `end` is the row below the last."""

    column: int
    top: int
    end: int


def workbook_sheet(name: str, content: bytes, reading: Reading, wanted: Collection[str]) -> Sheet:
    """The table in the bytes of a workbook."""
    reading.refuse("encoding", "separator", because=f"{name} is a workbook, not a text file")
    try:
        content, merges = _prepared(name, content) if content.startswith(b"PK") else (content, {})
        book = fastexcel.read_excel(content)
        title = _choose_sheet(name, book, reading.sheet)
        texts, numbers = _cells(book, title, merges.get(title, []))
    except (fastexcel.FastExcelError, zipfile.BadZipFile, zlib.error, ElementTree.ParseError, KeyError) as error:
        cause = str(error).splitlines()[0]
        raise ValueError(f"{name} is not a workbook that can be read ({cause}). Unzip any other archive.") from error
    reading.check_rows(name, "row", range(1, len(texts) + 1))
    top = enumerate(texts.head(HEAD_ROWS).fill_null("").rows(), 1)
    stripped = {place: [cell.strip() for cell in row] for place, row in top if place not in reading.skip_rows}
    rows = {place: row for place, row in stripped.items() if any(row)}
    if not rows:
        raise ValueError(f"{name} is empty: the sheet {quoted(title)} has neither a header nor rows.")
    head = Head(name, list(rows.values()), list(rows), "row")
    header = find_header(head, reading.header, wanted)
    above = head.places[header.height - 1] if header.height else head.places[0] - 1
    body = pl.DataFrame([_column(text[above:], number[above:]) for text, number in zip(texts, numbers, strict=True)])
    sheet = header.sheet(head, body, above + 1 + np.arange(len(body)))
    if reading.sheet is None and len(book.sheet_names) > 1:
        sheet.notes.insert(0, f"Read the sheet {quoted(title)}, which holds the most. --sheet names another.")
    return sheet


def _prepared(name: str, content: bytes) -> tuple[bytes, dict[str, list[Merge]]]:
    """An .xlsx file without the errors that fastexcel does not know, and the merged cells of each sheet."""
    archive = zipfile.ZipFile(io.BytesIO(content))
    check_bytes(name, sum(member.file_size for member in archive.infolist()))
    merges, mended = {}, {}
    for title, member in _worksheet_members(archive).items():
        xml = archive.read(member)
        _check_extent(name, xml)
        found = _MERGED.findall(xml, max(xml.rfind(b"sheetData>"), 0))
        merges[title] = [Merge(_column_number(letters) - 1, int(top) - 1, int(end)) for letters, top, end in found]
        if _NEWER_ERROR.search(xml):
            mended[member] = _NEWER_ERROR.sub(b"<v>#N/A</v>", xml)
    if mended:
        with zipfile.ZipFile(copy := io.BytesIO(), "w") as output:
            for member in dict.fromkeys(archive.namelist()):
                output.writestr(member, mended.get(member) or archive.read(member))
        content = copy.getvalue()
    return content, merges


def _worksheet_members(archive: zipfile.ZipFile) -> dict[str, str]:
    """For each sheet's title, the member of an .xlsx file that holds its cells."""
    if "xl/workbook.xml" not in archive.namelist():
        return {}
    links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    members = {link.get("Id"): "xl/" + link.attrib["Target"].lstrip("/").removeprefix("xl/") for link in links}
    sheets = ElementTree.fromstring(archive.read("xl/workbook.xml")).findall(".//{*}sheets/{*}sheet")
    return {
        each.attrib["name"]: members[link]
        for each in sheets
        for key, link in each.items()
        if key.endswith("}id") and link
    }


def _check_extent(name: str, xml: bytes) -> None:
    """A sheet is loaded as a full grid, so one far-off value can make it vast. A far-off blank does not."""
    corner = _DIMENSION.search(xml, 0, 4096)
    if corner and _column_number(corner[1]) * int(corner[2]) > MAX_CELLS:
        rows = columns = 0
        for cell in _FILLED_CELL.finditer(xml):
            rows, columns = max(rows, int(cell[2])), max(columns, _column_number(cell[1]))
        check_shape(name, rows, columns)


def _column_number(letters: bytes) -> int:
    return int(sum((letter - 64) * 26**power for power, letter in enumerate(reversed(letters))))


def _choose_sheet(name: str, book: fastexcel.ExcelReader, asked: str | None) -> str:
    titles = book.sheet_names
    if asked is not None:
        if str(asked) not in titles:
            raise ValueError(f"sheet {asked!r} is not in {name}, whose sheets are {some([*map(quoted, titles)])}.")
        return str(asked)
    if len(titles) == 1:
        return titles[0]
    sheets = [book.load_sheet(title, header_row=None, n_rows=1, dtypes="string") for title in titles]
    sheets = [sheet for sheet in sheets if sheet.visible == "visible"] or sheets
    sizes = {sheet.name: sheet.total_height * max(sheet.width - 1, 0) for sheet in sheets}
    tables = [title for title, size in sizes.items() if 10 * size >= max(sizes.values())]
    if len(tables) > 1:
        raise ValueError(
            f"{name} has tables on several sheets: {some([*map(quoted, tables)])}. "
            f"Choose one, as in {option('sheet', tables[0])}."
        )
    return tables[0]


def _cells(book: fastexcel.ExcelReader, title: str, merges: list[Merge]) -> tuple[pl.DataFrame, list[pl.Series]]:
    """Every cell from the first row on as text, and the exact value of those that are numbers."""

    def load(kind: Any) -> fastexcel.ExcelSheet:
        return book.load_sheet(title, header_row=None, skip_rows=0, dtypes=kind)

    sheet = load("string")
    texts, floats, truths = (list(pl.DataFrame(each.to_polars())) for each in (sheet, load("float"), load("boolean")))
    numbers = [  # text such as '1.234' has a float too, but no truth value
        pl.select(pl.when(truth.is_not_null() & ~text.is_in(["true", "false"])).then(number)).to_series()
        for text, number, truth in zip(texts, floats, truths, strict=True)
    ]
    if any(text.str.contains(_TIME).any() for text in texts):
        texts = [_with_times(*pair) for pair in zip(texts, pl.DataFrame(load("duration").to_polars()), strict=True)]
    for at, column in enumerate(sheet.selected_columns):
        if own := [merge for merge in merges if merge.column == column.absolute_index]:
            rows = np.arange(len(texts[at]))
            for merge in own:
                rows[merge.top : merge.end] = merge.top
            texts[at], numbers[at] = texts[at].gather(rows), numbers[at].gather(rows)
    return pl.DataFrame(texts), numbers


def _with_times(texts: pl.Series, durations: pl.Series) -> pl.Series:
    """Spell times and durations as a CSV file would."""
    length = durations.dt.total_milliseconds()
    minutes = pl.lit(length % 3_600_000).cast(pl.Datetime("ms")).dt.to_string(":%M:%S%.f")
    clocks = pl.select(pl.lit(length // 3_600_000).cast(pl.String) + minutes).to_series()
    return texts.zip_with(~(texts.str.contains(_TIME) & clocks.is_not_null()).fill_null(False), clocks)


def _column(texts: pl.Series, numbers: pl.Series) -> pl.Series:
    """Numbers, if all the cells are. Otherwise text, in which each number has all its digits and only one reading."""
    if numbers.null_count() == texts.null_count():
        return numbers.alias(texts.name)
    exact = numbers.cast(pl.String).str.strip_suffix(".0")
    exact = exact.zip_with(~exact.str.contains(COULD_BE_THOUSANDS).fill_null(False), exact + "0")
    return texts.zip_with(numbers.is_null(), exact)
