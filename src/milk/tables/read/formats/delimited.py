"""CSV and its relatives: from bytes to sheets of text, a block of lines at a time."""

import csv
import io
import itertools
import re
from collections.abc import Collection, Iterator
from dataclasses import replace
from typing import IO, NamedTuple

import numpy as np
import polars as pl

from milk._runtime.types import Ints
from milk.tables.formulas import restored
from milk.tables.read.formats.decoding import detect_encoding, encoding_notes, line_blocks, undecodable
from milk.tables.read.formats.dialects import BLANKS, sniff_quote, sniff_separator, with_tabs_for_blanks
from milk.tables.read.header import HEAD_ROWS, Head, Header, find_header, with_row_names
from milk.tables.read.settings import MAX_ROW_BYTES, Reading, check_shape
from milk.tables.read.sheet import Mentions, Sheet
from milk.tables.wording import count, option

_END = "\uffff"  # a last line, which a quote that is never closed will swallow
_SEP_LINE = re.compile(r'"?sep=(.)"?[,; ]*\n', re.IGNORECASE)
_BOM = "\ufeff".encode()
_START = 2**15  # bytes
_HEAD_BLOCK = 2**18

csv.field_size_limit(max(csv.field_size_limit(), 4 * MAX_ROW_BYTES))


class Record(NamedTuple):
    cells: list[str]
    line: int
    last_line: int


class TextTable:
    """A text file whose encoding, dialect and header have been found. Its rows can be read any number of times."""

    def __init__(self, name: str, file: IO[bytes], reading: Reading, wanted: Collection[str], block: int) -> None:
        reading.refuse("sheet", because=f"{name} is a text file, not a workbook")
        self.name, self.file, self.reading, self.block = name, file, reading, block
        self.encoding = reading.encoding or detect_encoding(file)
        self.guesses = [] if reading.encoding else encoding_notes(name, self.encoding)
        self.skipped, self.is_fenced, self.in_blanks = set(reading.skip_rows), False, False
        self.unclosed: int | None = None
        """The line of a record that was still inside quotes at the end of the last block."""
        self._find_dialect(next(self._blocks(_HEAD_BLOCK), b"")[:_START].decode(errors="replace"))
        self._find_header(self._head(), wanted)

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
        self.in_blanks, self.quote = separator == BLANKS, sniff_quote(start)
        self.separator = "\t" if self.in_blanks else separator
        self.is_padded = start.count(f"{self.separator} ") >= start.count(self.separator) / 2 > 0

    def _head(self) -> list[Record]:
        """The first records that hold anything: fewer of them if they are very wide."""
        head: list[Record] = []
        for record in self._records(itertools.chain.from_iterable(map(io.BytesIO, self._blocks(_HEAD_BLOCK))), 1):
            if any(record.cells):
                head.append(record)
            if len(head) >= (HEAD_ROWS if len(record.cells) < 1000 else HEAD_ROWS // 10):
                break
        if not head:
            raise (
                self._unclosed_quote()
                if self.unclosed
                else ValueError(f"{self.name} is empty: it has neither a header nor rows.")
            )
        return head

    def _find_header(self, records: list[Record], wanted: Collection[str]) -> None:
        rows = [record.cells for record in records]
        self.head = Head(self.name, rows, [record.line for record in records], "line")
        header = find_header(self.head, self.reading.header, wanted)
        check_shape(self.name, 0, len(header.names))
        if self._has_row_names(header, records[header.height :]):
            header = with_row_names(header)
        self.header = header._replace(names=restored(pl.Series(header.names)).to_list())
        self.first_line = records[header.height - 1].last_line + 1 if header.height else 1

    def _has_row_names(self, header: Header, below: list[Record]) -> bool:
        """Whether each row starts with a name of its own, for which the header has no field."""
        rows = [record.cells for record in below]
        if len(rows) < 2 or any(len(row) != len(header.names) + 1 for row in rows) or not any(row[-1] for row in rows):
            return False
        names = [row[0] for row in rows]
        numbered = names == [str(number) for number in range(1, len(rows) + 1)]
        could_be_halves = self.separator == "," and all(cell.isdigit() for row in rows for cell in row[:2])  # of 1,5
        return len(set(names)) == len(names) and (numbered or not could_be_halves)

    def sheets(self) -> Iterator[Sheet]:
        """At least one sheet. The last has all the notes."""
        line, carried, swallowed = 1, b"", Mentions()
        for block in self._blocks(self.block):
            self.unclosed, block = None, carried + block
            if line < self.first_line:
                block, line = _from_line(block, line, self.first_line)
            lines = block.count(b"\n") + (not block.endswith(b"\n") and bool(block))
            body, places = self._regular_body(block, line, lines) or self._irregular_body(block, line, swallowed)
            if self.quote == '"' and b"'" in block:
                body = pl.DataFrame([restored(column) for column in body])
            carried, line = _from_line(block, line, self.unclosed) if self.unclosed else (b"", line + lines)
            if len(carried) > MAX_ROW_BYTES:
                break
            yield self._sheet(body, places, swallowed)
        if carried:
            raise self._unclosed_quote()
        self.reading.check_rows(self.name, "line", range(1, line))

    def _sheet(self, body: pl.DataFrame, places: Ints, swallowed: Mentions) -> Sheet:
        sheet = self.header.sheet(self.head, body, places)
        notes = self.guesses + sheet.notes
        if swallowed:
            notes.append(
                f"Read what look like several rows as one quoted cell, from {swallowed}. Look for a stray quote."
            )
        return replace(sheet, notes=notes, separator=self.separator, guessed_encoding=bool(self.guesses))

    def _blocks(self, size: int) -> Iterator[bytes]:
        for index, block in enumerate(line_blocks(self.name, self.file, self.encoding, size)):
            block = block if index else block.removeprefix(_BOM)
            if self.is_fenced and block.rstrip().endswith(b"```"):
                block = block.rstrip()[:-3]
            yield with_tabs_for_blanks(block) if self.in_blanks else block

    def _records(self, lines: Iterator[bytes], first: int) -> Iterator[Record]:
        """The records, but for blank lines, with the spaces around their cells removed."""
        texts = ("" if number in self.skipped else line.decode() for number, line in enumerate(lines, first))
        ended, line = itertools.chain(texts, [_END]), first
        reader = csv.reader(ended, delimiter=self.separator, quotechar=self.quote, skipinitialspace=True)
        try:
            for cells in itertools.takewhile(lambda cells: cells != [_END], reader):
                if cells and cells[-1].endswith(_END):
                    self.unclosed = line
                elif cells:
                    yield Record([cell.strip() for cell in cells], line, first + reader.line_num - 1)
                line = first + reader.line_num
        except UnicodeError as error:
            raise undecodable(self.name, error) from error
        except csv.Error as error:
            raise ValueError(
                f"{self.name} cannot be read from line {line} on: {error}. Look for a stray quote."
            ) from error

    def _unclosed_quote(self) -> ValueError:
        return ValueError(
            f"{self.name} cannot be read from line {self.unclosed} on: a quote is never closed. Look for a stray quote."
        )

    def _regular_body(self, block: bytes, first: int, lines: int) -> tuple[pl.DataFrame, Ints] | None:
        """The rows by way of Polars, which is far faster, if each line is one whole record."""
        separator, has_quotes = self.separator.encode(), self.quote.encode() in block
        lines -= max(len(block[-1000:]) - len(block[-1000:].rstrip(b"\n")) - 1, 0)
        if lines < 1 or (has_quotes and separator + b" " + self.quote.encode() in block):
            return None
        is_like_packed = block[:1] in b"x(\x1f"  # Polars would try to unpack it
        try:
            body = pl.read_csv(
                b"\n" + block if is_like_packed else block,
                has_header=False,
                separator=self.separator,
                quote_char=self.quote if has_quotes else None,
                skip_lines=int(is_like_packed),
                schema=self._schema(),
            )[:lines]
        except (pl.exceptions.PolarsError, UnicodeError):
            return None
        if len(body) < lines or not any(body.row(-1)):  # some record spans lines
            return None
        # Polars pads short rows in silence. They end in a null, and leave the block short of separators.
        if body[:, -1].has_nulls():
            quoted = has_quotes and _occurrences(self.separator, body)
            if block.count(separator) - quoted != lines * (body.width - 1):
                return None
        return body.select(pl.all().str.strip_chars()) if self.is_padded else body, first + np.arange(lines)

    def _irregular_body(self, block: bytes, first: int, swallowed: Mentions) -> tuple[pl.DataFrame, Ints]:
        """The rows, one record at a time, refusing any that does not fit the header."""
        schema = self._schema()
        records = (
            each
            for each in self._records(io.BytesIO(block), first)
            if any(each.cells) or len(each.cells) >= len(schema)
        )
        parts, places = [pl.DataFrame(schema=schema)], []
        while batch := list(itertools.islice(records, 10_000)):
            parts.append(pl.DataFrame([self._fitted(record) for record in batch], schema, orient="row"))
            places += [record.line for record in batch]
            suspects = [each.line for each in batch if each.last_line > each.line and self._swallows_rows(each)]
            swallowed.add(np.array(suspects, np.intp), "line {}".format)
        return pl.concat(parts, rechunk=True), np.array(places, np.intp)

    def _schema(self) -> dict[str, type[pl.String]]:
        return dict.fromkeys(map(str, range(len(self.header.names))), pl.String)

    def _swallows_rows(self, record: Record) -> bool:
        """Two stray quotes, such as ditto marks, make one cell of all between them, with a row's separators a line."""
        least = max(len(self.header.names) - 1, 1)
        return any(cell.count(self.separator) >= least * cell.count("\n") > 0 for cell in record.cells)

    def _fitted(self, record: Record) -> list[str | None]:
        """One cell for each column. A separator more or less at the end of a line is no fault."""
        cells, width = record.cells, len(self.header.names)
        expected = self.header.written if any(self.header.written) else self.head.rows[self.header.height]
        if any(cells[width:]) or any(expected[len(cells) :]):
            raise ValueError(
                f"{self.name} is ragged: line {record.line} has {count(len(cells), 'field')}, but the "
                f"{'header' if expected is self.header.written else 'first row'} has {width}. "
                f"{self._cure(record)}"
            )
        return [cell or None for cell in cells[:width]] + [None] * (width - len(cells))

    def _cure(self, record: Record) -> str:
        """Leaving out one line is no cure if most lines are like it."""
        rows = self.head.rows[self.header.height :]
        if 2 * sum(len(row) == len(self.header.names) for row in rows) < len(rows) > 2:
            return "So are most lines. Mend the first, or give the true --separator."
        return f"Mend the line, or leave it out with {option('skip_rows', record.line)}."


def _from_line(block: bytes, first: int, wanted: int) -> tuple[bytes, int]:
    """The rest of a block whose first line has the number `first`, and the number of the line that it starts with."""
    file = io.BytesIO(block)
    passed = sum(1 for _ in itertools.islice(file, wanted - first))
    return block[file.tell() :], first + passed


def _occurrences(character: str, body: pl.DataFrame) -> int:
    return int(body.select(pl.all().str.count_matches(character, literal=True).sum()).to_numpy().sum())
