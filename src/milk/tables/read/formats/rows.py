"""Cutting lines of CSV into rows of cells: by Polars where they are regular, and otherwise by the `csv` module."""

import csv
import io
import itertools
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import polars as pl

from milk._runtime.types import Ints
from milk.tables.read.formats.decoding import undecodable
from milk.tables.read.reading_options import MAX_ROW_BYTES
from milk.tables.wording import count, option

_END = "\uffff"  # a last line, which a quote that is never closed will swallow

csv.field_size_limit(max(csv.field_size_limit(), 4 * MAX_ROW_BYTES))


class Record(NamedTuple):
    cells: list[str] | None
    """`None` if the lines ended inside a quoted cell."""
    line: int
    last_line: int


class Body(NamedTuple):
    """The rows in a block of lines, the line on which each starts, and the line after the last whole row."""

    cells: pl.DataFrame
    places: Ints
    end: int


@dataclass
class Dialect:
    name: str
    """Of the file."""
    separator: str
    quote: str
    skipped: Collection[int]

    def records(self, lines: Iterator[bytes], first: int) -> Iterator[Record]:
        """The records, but for blank lines, with the spaces around their cells removed."""
        ended = (line if line.endswith(b"\n") else line + b"\n" for line in lines)
        texts = ("" if number in self.skipped else line.decode() for number, line in enumerate(ended, first))
        marked, line = itertools.chain(texts, [_END]), first
        reader = csv.reader(marked, delimiter=self.separator, quotechar=self.quote, skipinitialspace=True)
        try:
            for cells in itertools.takewhile(lambda cells: cells != [_END], reader):
                if cells:
                    whole = None if cells[-1].endswith(_END) else [cell.strip() for cell in cells]
                    yield Record(whole, line, first + reader.line_num - 1)
                line = first + reader.line_num
        except UnicodeError as error:
            raise undecodable(f"Line {first + reader.line_num} of {self.name}", error) from error
        except csv.Error as error:
            raise self.stray_quote(line, str(error)) from error

    def stray_quote(self, line: int, fault: str = "a quote is never closed") -> ValueError:
        return ValueError(f"{self.name} cannot be read from line {line} on: {fault}. Look for a stray quote.")


@dataclass
class RowParser:
    """Reads blocks of whole lines that all belong under one header."""

    dialect: Dialect
    top: list[str]
    """The header as it was written, or else the first row. A row may lack only the fields that are empty here."""
    is_mostly_ragged: bool

    def body(self, block: bytes, first: int) -> Body:
        """`first` is the number of the block's first line."""
        return self._regular(block, first) or self._irregular(block, first)

    def _regular(self, block: bytes, first: int) -> Body | None:
        """The rows by way of Polars, which is far faster, unless it might read them otherwise than `_irregular`."""
        separator, has_quotes = self.dialect.separator, self.dialect.quote.encode() in block
        if has_quotes:
            skips = any(first <= line < first + line_count(block) for line in self.dialect.skipped)
            block = b"" if skips else self._properly_quoted(block)  # a skipped line's quotes must not count
        if not block or (cells := self._by_polars(block, has_quotes)) is None:
            return None
        lines = line_count(block)
        heights = np.ones(lines, np.intp) if len(cells) == lines else 1 + _occurrences("\n", cells)
        if heights.sum() != lines:
            return None
        tail = block[-1000:]
        cells = cells[: len(cells) - max(len(tail) - len(tail.rstrip(b"\n")) - 1, 0)]  # less blank lines at the end
        # Polars pads short rows in silence. They end in a null, and leave the block short of separators.
        if cells[:, -1].has_nulls():
            quoted = _occurrences(separator, cells).sum() if has_quotes else 0
            if _count(block, separator) - quoted != len(cells) * (cells.width - 1):
                return None
        return Body(cells, (first + np.cumsum(heights) - heights)[: len(cells)], first + lines)

    def _by_polars(self, block: bytes, has_quotes: bool) -> pl.DataFrame | None:
        looks_packed = block[:1] in b"x(\x1f"  # Polars would try to unpack it
        try:
            return pl.read_csv(
                b"\n" + block if looks_packed else block,
                has_header=False,
                separator=self.dialect.separator,
                quote_char=self.dialect.quote if has_quotes else None,
                skip_lines=int(looks_packed),
                schema=self._schema(),
            )
        except pl.exceptions.PolarsError, UnicodeError:
            return None

    def _properly_quoted(self, block: bytes) -> bytes:
        """The block without a last row that is cut short, if all its quotes enclose whole cells. Otherwise nothing."""
        codes, borders = np.frombuffer(block, np.uint8), np.zeros(256, bool)
        borders[list(f"{self.dialect.separator}{self.dialect.quote}\n".encode())] = True
        quotes = np.flatnonzero(codes == ord(self.dialect.quote))
        before, after = codes.take(quotes[::2] - 1, mode="clip"), codes.take(quotes[1::2] + 1, mode="clip")
        if not (borders[before].all() and borders[after].all()):
            return b""
        end = len(block)
        while (inside := int(quotes.searchsorted(end))) % 2:
            end = block.rfind(b"\n", 0, quotes[inside - 1]) + 1
        return block[:end]

    def _irregular(self, block: bytes, first: int) -> Body:
        """The rows, one record at a time, refusing any that does not fit the header."""
        schema, end = self._schema(), first + line_count(block)
        records = self.dialect.records(io.BytesIO(block), first)
        parts, places = [pl.DataFrame(schema=schema)], list[int]()
        while batch := list(itertools.islice(records, 10_000)):
            end = end if batch[-1].cells else batch[-1].line
            rows = {line: cells for cells, line, _ in batch if cells and (any(cells) or len(cells) >= len(schema))}
            parts.append(pl.DataFrame([self._fitted(*row) for row in rows.items()], schema, orient="row"))
            places += rows
        return Body(pl.concat(parts, rechunk=True), np.array(places, np.intp), end)

    def _fitted(self, line: int, cells: list[str]) -> list[str | None]:
        """One cell for each column. A separator more or less at the end of a line is no fault."""
        width = len(self.top)
        if any(cells[width:]) or any(self.top[len(cells) :]):
            cure = (
                "So are most lines. Mend the first, or give the true --separator."
                if self.is_mostly_ragged
                else f"Mend the line, or leave it out with {option('skip_rows', line)}."
            )
            fields = count(len(cells), "field")
            raise ValueError(
                f"{self.dialect.name} is ragged: line {line} has {fields}, but the header has {width}. {cure}"
            )
        return [cell or None for cell in cells[:width]] + [None] * (width - len(cells))

    def _schema(self) -> dict[str, type[pl.String]]:
        return dict.fromkeys(map(str, range(len(self.top))), pl.String)


def line_count(block: bytes) -> int:
    return _count(block, "\n") + (bool(block) and not block.endswith(b"\n"))


def _count(block: bytes, character: str) -> int:
    """Several times as fast as `bytes.count`."""
    codes = np.frombuffer(block, np.uint8)
    return sum(int(np.count_nonzero(codes[at : at + 2**18] == ord(character))) for at in range(0, len(codes), 2**18))


def _occurrences(character: str, cells: pl.DataFrame) -> Ints:
    """In each row."""
    counts = pl.sum_horizontal(pl.all().str.count_matches(character, literal=True))
    return cells.select(counts).to_series().to_numpy().astype(np.intp)
