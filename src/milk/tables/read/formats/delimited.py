"""CSV and its relatives: from bytes to sheets of text, a block of lines at a time."""

import io
import itertools
import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from typing import IO

import numpy as np
import polars as pl

from milk._runtime.types import Ints
from milk.tables.formulas import restored
from milk.tables.read.formats.decoding import detect_encoding, encoding_notes, line_blocks
from milk.tables.read.formats.dialects import BLANKS, sniff_quote, sniff_separator, with_tabs_for_blanks
from milk.tables.read.formats.header import HEAD_ROWS, Head, Header, find_header, with_row_names
from milk.tables.read.formats.rows import Body, Dialect, RowParser, line_count
from milk.tables.read.reading_options import MAX_ROW_BYTES, Reading, check_shape
from milk.tables.read.sheet import Mentions, Sheet

_SEP_LINE = re.compile(r'"?sep=(.)"?[,; ]*\n', re.IGNORECASE)
_BOM = "\ufeff".encode()
_START = 2**15  # bytes
_HEAD_BLOCK = 2**18


class TextTable:
    """A text file whose encoding, dialect and header have been found. Its rows can be read any number of times."""

    def __init__(self, name: str, file: IO[bytes], reading: Reading, wanted: Collection[str], block: int) -> None:
        reading.refuse("sheet", because=f"{name} is a text file, not a workbook")
        self.name, self.file, self.reading, self.block = name, file, reading, block
        self.encoding = reading.encoding or detect_encoding(file)
        self.guesses = [] if reading.encoding else encoding_notes(name, self.encoding)
        self.skipped, self.is_fenced, self.in_blanks = set(reading.skip_rows), False, False
        self._find_dialect(next(self._blocks(_HEAD_BLOCK), b"")[:_START].decode(errors="replace"))
        self.head = self._head()
        self._find_header(wanted)

    def _find_dialect(self, start: str) -> None:
        if start.count("\0", 0, 1000) > 2:
            raise ValueError(
                f"{self.name} is not a text table, a workbook or Parquet. If it is text, give its --encoding."
            )
        self.is_fenced = start.startswith("```")  # in Markdown, as when the table was copied from a web page
        if (declared := _SEP_LINE.match(start)) or self.is_fenced:
            self.skipped.add(1)
        start = "\n".join(line for number, line in enumerate(start.split("\n"), 1) if number not in self.skipped)
        separator = self.reading.separator or (declared[1] if declared else sniff_separator(start))
        self.in_blanks = separator == BLANKS
        self.dialect = Dialect(self.name, "\t" if self.in_blanks else separator, sniff_quote(start), self.skipped)
        self.starts_quoted = start.startswith('"')
        self.is_padded = start.count(f"{separator} ") > 0.9 * start.count(separator)

    def _head(self) -> Head:
        """The first records that hold anything: fewer of them if they are very wide."""
        rows, places, self.ends = list[list[str]](), [], [0]
        lines = itertools.chain.from_iterable(map(io.BytesIO, self._blocks(_HEAD_BLOCK)))
        for cells, line, last_line in self.dialect.records(lines, 1):
            if cells is None:
                raise self.dialect.stray_quote(line)
            if any(cells):
                rows.append(cells)
                places.append(line)
                self.ends.append(last_line)
            if len(rows) >= (HEAD_ROWS if len(cells) < 1000 else HEAD_ROWS // 10):
                break
        if not rows:
            raise ValueError(f"{self.name} is empty: it has neither a header nor rows.")
        return Head(self.name, rows, places, "line")

    def _find_header(self, wanted: Collection[str]) -> None:
        header = find_header(self.head, self.reading.header, wanted)
        check_shape(self.name, 0, len(header.names))
        below = self.head.rows[header.height :]
        if self._has_row_names(header, below):
            header = with_row_names(header)
        self.header = header._replace(names=restored(pl.Series(header.names)).to_list())
        fitting = sum(len(row) == len(header.names) for row in below)
        top = header.written if any(header.written) else list(below[0])
        self.parser = RowParser(self.dialect, top, is_mostly_ragged=2 * fitting < len(below) > 2)

    def _has_row_names(self, header: Header, rows: Sequence[Sequence[str]]) -> bool:
        """Whether each row starts with a name of its own, for which the header has no field."""
        if len(rows) < 2 or any(len(row) != len(header.names) + 1 for row in rows) or not any(row[-1] for row in rows):
            return False
        names = [row[0] for row in rows]
        if names == [str(number) for number in range(1, len(rows) + 1)]:
            return True
        digits = [all(cell.lstrip("-").isdigit() for cell in column) for column in zip(*rows, strict=True)]
        could_be_halves = self.dialect.separator == "," and (True, True) in itertools.pairwise(digits)  # of 1,5
        return len(set(names)) == len(names) and (self.starts_quoted or not could_be_halves)

    def sheets(self) -> Iterator[Sheet]:
        """At least one sheet. The last has all the notes."""
        line, start, carried, swallowed = 1, self.ends[self.header.height] + 1, b"", Mentions()
        for block in self._blocks(self.block):
            block, line = _from_line(carried + block, line, max(line, start))
            body = self.parser.body(block, line)
            swallowed.add(body.places[_swallowing_rows(body, self.dialect.separator)], "line {}".format)
            is_whole = body.end == line + line_count(block)
            carried, line = (b"", body.end) if is_whole else _from_line(block, line, body.end)
            if len(carried) > MAX_ROW_BYTES:
                break
            yield self._sheet(body, b"'" in block, swallowed)
        if carried:
            raise self.dialect.stray_quote(line)
        self.reading.check_rows(self.name, "line", range(1, line))

    def _sheet(self, body: Body, has_apostrophes: bool, swallowed: Mentions) -> Sheet:
        cells = body.cells.select(pl.all().str.strip_chars()) if self.is_padded else body.cells
        if has_apostrophes and self.dialect.quote == '"':
            cells = pl.DataFrame([restored(column) for column in cells])
        sheet = self.header.sheet(self.head, cells, body.places)
        notes = self.guesses + sheet.notes
        if swallowed:
            notes.append(
                f"Read what look like several rows as one quoted cell, from {swallowed}. Look for a stray quote."
            )
        return replace(sheet, notes=notes, separator=self.dialect.separator, guessed_encoding=bool(self.guesses))

    def _blocks(self, size: int) -> Iterator[bytes]:
        for block in line_blocks(self.name, self.file, self.encoding, size):
            if _BOM[:1] in block:  # each of several files that were put end to end may have one
                block = block.removeprefix(_BOM).replace(b"\n" + _BOM, b"\n")
            if self.is_fenced and block.rstrip().endswith(b"```"):
                block = block.rstrip()[:-3]
            yield with_tabs_for_blanks(block) if self.in_blanks else block


def _from_line(block: bytes, first: int, wanted: int) -> tuple[bytes, int]:
    """The rest of a block whose first line has the number `first`, and the number of the line that it starts with."""
    file = io.BytesIO(block)
    passed = sum(1 for _ in itertools.islice(file, wanted - first))
    return block[file.tell() :], first + passed


def _swallowing_rows(body: Body, separator: str) -> Ints:
    """Two stray quotes, such as ditto marks, make one cell of all between them, with a row's separators a line."""
    tall = np.flatnonzero(np.diff(body.places, append=body.end) > 1)
    if not len(tall):
        return tall
    breaks, separators = (pl.all().str.count_matches(each, literal=True) for each in ("\n", separator))
    suspect = pl.any_horizontal((breaks > 0) & (separators >= breaks * max(body.cells.width - 1, 1)))
    return tall.compress(body.cells[tall].select(suspect.fill_null(False)).to_series().to_numpy())
