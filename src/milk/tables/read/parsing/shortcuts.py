"""Reading the commonest spellings of numbers and dates with Polars, which is far faster than one cell at a time.

Each function leaves as NaN the cells that it is not sure of. For the others, it agrees with `cell_readings`.
"""

import itertools
import re
from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
import polars as pl

from milk._runtime.types import Bools, Floats, Ints
from milk.tables.read.cells.dates import EPOCH, microseconds, read_date
from milk.tables.read.cells.numbers import CURRENCIES

_ISO_DATES = ("%Y-%m-%d", "%Y-%m-%d %H:%M:%S%.f", "%Y-%m-%dT%H:%M:%S%.f")
_ONLY_A_POINT = re.compile(r"[-+]?(\d*\.(\d{0,2}|\d{4,})|(0|\d{4,})?\.\d+)([eE].*)?")
_PLAIN_DIGITS = re.compile(r"[-+.\deE]+")
_SAMPLE = 100  # cells


class Spellings(NamedTuple):
    """A column's different cells, and each row's position among them. That of a null is one past the last."""

    texts: list[str]
    positions: Ints

    @classmethod
    def of(cls, cells: pl.Series) -> Self:
        """The sample of a column with few spellings usually has them all, which saves a pass."""
        size = max(_SAMPLE, len(cells) // 100)
        texts = sample_of(cells, size).drop_nulls().unique(maintain_order=True)
        coded = cells.cast(pl.Enum(texts), strict=False) if 10 * len(texts) < size else None
        if coded is None or coded.null_count() > cells.null_count():
            texts = cells.drop_nulls().unique(maintain_order=True)
            coded = cells.cast(pl.Enum(texts))
        return cls(texts.to_list(), coded.to_physical().cast(pl.Int64).fill_null(len(texts)).to_numpy())

    def first_of(self, chosen: Sequence[bool] | Bools) -> list[str]:
        """The first six of some spellings, in order of appearance."""
        if not np.any(chosen):
            return []
        found, firsts = np.unique(self.positions[np.append(chosen, False)[self.positions]], return_index=True)
        return [self.texts[position].strip() for position in found[np.argsort(firsts)[:6]]]

    def counts(self) -> list[int]:
        return list(np.bincount(self.positions, minlength=len(self.texts) + 1)[:-1].tolist())

    def spread(self, values: Sequence[float] | Floats) -> Floats:
        """For each row, the value of its spelling, or NaN."""
        return np.append(values, np.nan).take(self.positions)


def sample_of(cells: pl.Series, size: int = _SAMPLE) -> pl.Series:
    """A few cells from all over a long column, in order, or the first few of a short one."""
    if len(cells) <= 20 * size:
        return cells.head(size)
    return cells.gather(np.sort(np.random.default_rng(0).integers(len(cells), size=size)))


class PlainNumbers(NamedTuple):
    """The cells that a program could have written, and whose value does not depend on the decimal mark."""

    values: Floats
    is_all: bool
    """Whether the other cells are all null."""
    proves_point: bool

    @classmethod
    def of(cls, cells: pl.Series) -> Self:
        """If the column shows often enough that its points are decimal, all such cells. Otherwise the integers."""
        sample = sample_of(cells).drop_nulls().to_list()
        proofs = filter(_ONLY_A_POINT.fullmatch, sample)
        proves_point = any(itertools.islice(proofs, len(sample) // 10, None))  # more than a tenth
        if sample and len(cells) > 20 * _SAMPLE and not any(map(_PLAIN_DIGITS.fullmatch, sample)):
            return cls(np.broadcast_to(np.nan, len(cells)), False, False)
        numbers = cells.cast(pl.Float64 if proves_point else pl.Int64, strict=False)
        return cls(numbers.cast(pl.Float64).to_numpy(), numbers.null_count() == cells.null_count(), proves_point)


def typed_values(cells: pl.Series) -> Floats:
    """Cells that are not text, as floats: dates in microseconds, and times and durations in seconds."""
    if cells.dtype in (pl.Date, pl.Datetime):
        cells = cells.dt.epoch("us")
    elif cells.dtype.is_temporal():
        cells = cells.cast(pl.Duration("us")).dt.total_microseconds() / 1e6
    return cells.cast(pl.Float64).to_numpy()


def as_text(cells: pl.Series) -> pl.Series:
    if cells.dtype.is_float():
        return cells.cast(pl.String).str.strip_suffix(".0")
    return cells.dt.to_string() if cells.dtype == pl.Duration else cells.cast(pl.String)


def numbers_with_mark(cells: pl.Series, unit: str, mark: str) -> Floats:
    """The cells that are digits, perhaps in groups of three, with this decimal mark and perhaps this unit.

    >>> numbers_with_mark(pl.Series(["$1,234.5", "1.234,5 $", "0.5", "1,234", "5 kg"]), "$", ".").tolist()
    [1234.5, nan, 0.5, 1234.0, nan]
    """
    text, groups = cells.str.strip_chars(), ",."[mark == ","]
    if unit:
        bare = text.str.strip_suffix(unit)
        if unit in CURRENCIES:
            bare = bare.zip_with(bare != text, text.str.strip_prefix(unit))
        text = bare.str.strip_chars(" ")
    valid = text.str.contains(rf"^-?([0-9]+|[1-9][0-9]{{0,2}}([{groups}][0-9]{{3}})+)([{mark}][0-9]+)?$")
    if not valid.any():
        return np.full(len(cells), np.nan)
    plain = text.str.replace_all(groups, "", literal=True).str.replace(",", ".", literal=True)
    return np.where(valid.fill_null(False).to_numpy(), plain.cast(pl.Float64, strict=False).to_numpy(), np.nan)


def iso_dates(cells: pl.Series) -> Floats:
    """The cells that are in the commonest of the ISO forms."""

    def read(some: pl.Series, spelling: str) -> Floats:
        values = typed_values(some.str.to_datetime(spelling, strict=False, time_unit="us"))
        return np.where(some.str.find("-", literal=True).to_numpy() == 4, values, np.nan)  # the year is in full

    sample = sample_of(cells)
    found, spelling = max((np.count_nonzero(~np.isnan(read(sample, each))), each) for each in _ISO_DATES)
    return read(cells, spelling) if found else np.full(len(cells), np.nan)


def days_and_times(cells: pl.Series) -> tuple[pl.Series, Floats]:
    """Take the time of day off cells like '31/01/2024 9:30'. Each part has few spellings, though the whole has many."""
    days, clocks = cells.str.extract_groups(r"^(\d+[-/.]\d\d?[-/.]\d+)[ T](\d\d?:.*)$").struct.unnest()
    spellings = Spellings.of(clocks)
    readings = [read_date(f"{EPOCH:%Y-%m-%d} {clock.strip()}") for clock in spellings.texts]
    times = spellings.spread([microseconds(found["day-first"]) if found else np.nan for found in readings])
    return cells.zip_with(pl.Series(np.isnan(times)), days), np.nan_to_num(times)
