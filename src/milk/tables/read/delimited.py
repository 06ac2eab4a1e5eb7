"""CSV and its relatives: from bytes to a sheet of text."""

import csv
import itertools
import re
from collections.abc import Container, Iterator, Sequence
from typing import NamedTuple

import ftfy
import numpy as np
import polars as pl

from milk._runtime.types import Ints
from milk.tables.read.separators import sniff_separator
from milk.tables.read.settings import Reading, check_shape
from milk.tables.read.sheet import HEAD_ROWS, Sheet, find_header, title_notes, under_header
from milk.tables.wording import count, option, some

_LINE = re.compile(r".*\n|.+")
_END = "\uffff"  # a last line, which a quote that is never closed will swallow
_SEP_LINE = re.compile(r'"?sep=(.)"?[,; ]*\n', re.IGNORECASE)


class Record(NamedTuple):
    cells: list[str]
    line: int
    last_line: int


def read_delimited(name: str, content: bytes, reading: Reading) -> Sheet:
    """The table in the bytes of a text file."""
    reading.refuse("sheet", because=f"{name} is a text file, not a workbook")
    text, notes = _decoded(name, content, reading.encoding)
    text, skipped = text.removeprefix("\ufeff"), set(reading.skip_rows)
    if text.count("\0", 0, 1000) > 2:
        raise ValueError(
            f"{name} is not a text table, a workbook or Parquet. "
            "If it is packed other than by gzip, unpack it; if it is text, give its --encoding."
        )
    if "\r" in text:
        text = text.replace("\r\n", "\n").replace("\r", "\n")
    if reading.skip_rows or reading.keep_rows:
        reading.check_rows(name, "line", range(1, text.removesuffix("\n").count("\n") + 2))
    if text.startswith("```"):  # a Markdown fence, as when the table was copied from a web page
        text = text.rstrip().removesuffix("```")
        skipped.add(1)
    if declared := _SEP_LINE.match(text):
        skipped.add(1)
    separator = reading.separator or (declared[1] if declared else sniff_separator(text))

    head = _head(_records(name, text, separator, skipped))
    if not head:
        raise ValueError(f"{name} is empty: it has neither a header nor rows.")
    *titles, header = head[: find_header([record.cells for record in head]) + 1]
    lines = _line_count(text) - header.last_line
    check_shape(name, lines, len(header.cells))

    regular = None if max(skipped, default=0) > header.line else _regular_body(text, separator, header, lines)
    body, places = regular or _irregular_body(name, header, _records(name, text, separator, skipped))
    if not regular:
        notes += _swallowing_notes(body, places, separator)
    sheet = under_header(name, header.cells, header.line, body, places, "line")
    sheet.notes[:0] = notes + title_notes([title.cells for title in titles], f"line {header.line}")
    sheet.separator = separator
    return sheet


def _decoded(name: str, content: bytes, encoding: str | None) -> tuple[str, list[str]]:
    try:
        text, used = (content.decode(encoding), encoding) if encoding else ftfy.guess_bytes(content)
    except (LookupError, UnicodeError) as error:
        raise ValueError(f"{name} cannot be decoded ({error}). Give its true --encoding (encoding=).") from error
    if encoding or used.startswith("utf"):
        return text, []
    return text, [f"{name} is not Unicode, and was read as {used.removeprefix('sloppy-')}. --encoding names another."]


def _line_count(text: str) -> int:
    """Not counting empty lines at the end."""
    tail = text[-1000:]
    return text.count("\n") + 1 - (len(tail) - len(tail.rstrip("\n")))


def _records(name: str, text: str, separator: str, skipped: Container[int]) -> Iterator[Record]:
    """The records, but for blank lines, with the spaces around their cells removed."""
    lines = ("" if number in skipped else line[0] for number, line in enumerate(_LINE.finditer(text), 1))
    reader, line = csv.reader(itertools.chain(lines, [_END]), delimiter=separator, skipinitialspace=True), 1
    try:
        for cells in itertools.takewhile(lambda cells: cells != [_END], reader):
            if cells and cells[-1].endswith(_END):
                raise csv.Error("a quote is never closed")
            if cells:
                yield Record([cell.strip() for cell in cells], line, reader.line_num)
            line = reader.line_num + 1
    except csv.Error as error:
        raise ValueError(f"{name} cannot be read from line {line} on: {error}. Look for a stray quote.") from error


def _head(records: Iterator[Record]) -> list[Record]:
    """The first records that hold anything: fewer of them if they are very wide."""
    head: list[Record] = []
    for record in records:
        if any(record.cells):
            head.append(record)
        if len(head) >= (HEAD_ROWS if len(record.cells) < 1000 else HEAD_ROWS // 10):
            break
    return head


def _regular_body(text: str, separator: str, header: Record, lines: int) -> tuple[pl.DataFrame, Ints] | None:
    """The rows by way of Polars, which is far faster, if each line below the header is one whole record."""
    quotes, top = '"' in text, header.last_line
    if lines < 1 or (quotes and f'{separator} "' in text):
        return None
    schema = dict.fromkeys(map(str, range(len(header.cells))), pl.String)
    try:
        body = pl.read_csv(text.encode(), has_header=False, separator=separator, skip_lines=top, schema=schema)[:lines]
    except (pl.exceptions.PolarsError, UnicodeError):
        return None
    if len(body) < lines or not any(body.row(-1)):  # some record spans lines
        return None
    # Polars pads short rows in silence. They end in a null, and leave the file short of separators.
    if body[:, -1].has_nulls():
        above = sum(line[0].count(separator) for line in itertools.islice(_LINE.finditer(text), top))
        if text.count(separator) - above - (quotes and _occurrences(separator, body)) != lines * (body.width - 1):
            return None
    return body, top + 1 + np.arange(lines)


def _occurrences(character: str, body: pl.DataFrame) -> int:
    return int(body.select(pl.all().str.count_matches(character, literal=True).sum()).to_numpy().sum())


def _irregular_body(name: str, header: Record, records: Iterator[Record]) -> tuple[pl.DataFrame, Ints]:
    """The rows, one record at a time, refusing any that does not fit the header."""
    schema = dict.fromkeys(map(str, range(len(header.cells))), pl.String)
    rows = (record for record in records if any(record.cells) or len(record.cells) >= len(schema))
    below = (record for record in rows if record.line > header.line)
    parts, places = [pl.DataFrame(schema=schema)], []
    while batch := list(itertools.islice(below, 10_000)):
        parts.append(pl.DataFrame([_fitted(name, record, header.cells) for record in batch], schema, orient="row"))
        places += [record.line for record in batch]
    return pl.concat(parts, rechunk=True), np.array(places, np.intp)


def _swallowing_notes(body: pl.DataFrame, places: Ints, separator: str) -> list[str]:
    """Two stray quotes, such as ditto marks, make one cell of all between them: a row's separators for each line."""
    breaks, separators = (pl.all().str.count_matches(each, literal=True) for each in ("\n", separator))
    suspect = pl.any_horizontal((breaks > 0) & (separators >= breaks * max(body.width - 1, 1)))
    lines = [f"line {place}" for place in places[body.select(suspect.fill_null(False)).to_series().to_numpy()]]
    if not lines:
        return []
    return [f"Read what look like several rows as one quoted cell, from {some(lines)}. Look for a stray quote."]


def _fitted(name: str, record: Record, header: Sequence[str]) -> list[str | None]:
    """One cell for each column. A separator more or less at the end of a line is no fault."""
    cells = record.cells
    if any(cells[len(header) :]) or any(header[len(cells) :]):
        raise ValueError(
            f"{name} is ragged: line {record.line} has {count(len(cells), 'field')}, but the header has {len(header)}. "
            f"Mend the line, leave it out with {option('skip_rows', record.line)}, or give the true --separator."
        )
    return [cell or None for cell in cells[: len(header)]] + [None] * (len(header) - len(cells))
