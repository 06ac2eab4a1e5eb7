"""Reading the commonest spellings of numbers and dates with Polars, which is far faster than one cell at a time.

Each function leaves as NaN the cells that it is not sure of. For the others, it agrees with `cell_readings`.
"""

from collections.abc import Mapping

import numpy as np
import polars as pl

from milk._runtime.types import Floats
from milk.tables.read.dates import EPOCH, microseconds, read_date
from milk.tables.read.numbers import CURRENCIES

_ISO_DATES = ("%Y-%m-%d", "%Y-%m-%d %H:%M:%S%.f", "%Y-%m-%dT%H:%M:%S%.f")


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
    values, rows = np.full(len(cells), np.nan), np.flatnonzero(cells.str.contains(r"^\d{4}-").fill_null(False))
    for spelling in _ISO_DATES:
        if len(rows):
            values[rows] = typed_values(cells.gather(rows).str.to_datetime(spelling, strict=False, time_unit="us"))
            rows = rows[np.isnan(values[rows])]
    return values


def days_and_times(cells: pl.Series) -> tuple[pl.Series, Floats]:
    """Take the time of day off cells like '31/01/2024 9:30'. Each part has few spellings, though the whole has many."""
    days, clocks = cells.str.extract_groups(r"^(\d+[-/.]\d\d?[-/.]\d+)[ T](\d\d?:.*)$").struct.unnest()
    readings = {clock: read_date(f"{EPOCH:%Y-%m-%d} {clock.strip()}") for clock in clocks.drop_nulls().unique()}
    times = looked_up(clocks, {clock: microseconds(found["day-first"]) for clock, found in readings.items() if found})
    return cells.zip_with(pl.Series(np.isnan(times)), days), np.nan_to_num(times)


def looked_up(cells: pl.Series, values: Mapping[str, float]) -> Floats:
    """Each cell's entry in `values`, or NaN."""
    positions = cells.cast(pl.Enum(list(values)), strict=False).to_physical()
    return pl.Series(list(values.values()), dtype=pl.Float64).gather(positions).to_numpy()
