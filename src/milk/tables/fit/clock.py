"""Finding the column that says when the rows arose, if the target follows it."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from milk._runtime.types import Array, Floats, Ints
from milk.tables.fit.drift import drift_score
from milk.tables.read.cells.numbers import all_whole
from milk.tables.read.columns import Column
from milk.tables.read.identifiers import words_of

_PROPERTY = re.compile(".*birth|dob|born|bday|geb|naissance|nacimiento|nasc|built|founded|manufactur|expir")
_EVENTS = {"date", "day", "time", "timestamp", "datetime", "week", "month", "period", "quarter", "ds", "when"}
_STAMPS = {"date", "time", "timestamp", "datetime", "ts", "unix", "epoch", "at", "created", "month", "period"}
_COUNTER = re.compile("(date|day|time|timestamp|week|month|period|quarter|year|hour)( (index|no|number|step))?")
_GENERATION = 20 * 365.25 * 86_400e6  # microseconds
_LEAST_STAMP = 190_001  # January 1900, as digits
_LEAST_DATES = 6
_LEAST_COUNT = 60  # different values. Fewer may be the days of a month, or the visits of a study
_LEAST_ROWS = 30
_MANY_GROUPS = 100
_MOST_COLUMNS = 30


def find_clock(
    columns: Sequence[Column], features: Sequence[Column], rows: Ints, target: Array, origins: Ints | None
) -> Column | None:
    """Of the `columns` that could say when, the one that the target follows most, if any.

    `target` and `origins` are those of `rows`.
    """
    clocks = [each for each in columns if _could_be_clock(each, rows)] or _date_in_parts(columns, rows)
    if not clocks:
        return None
    names = {each.name for each in clocks}
    others = [each for each in features if each.kind != "date" and not each.part and each.name not in names]
    cells = [each.values[rows] for each in others[:_MOST_COLUMNS]]
    scores = [_score(each.values[rows], cells, target, origins) for each in clocks]
    return clocks[np.argmax(scores)] if max(scores) else None


def _could_be_clock(column: Column, rows: Ints) -> bool:
    """A date of birth is a property of its row, and so is any date of its own name that is scattered over decades."""
    words = words_of(column.name)
    if column.part or any(map(_PROPERTY.match, words)):
        return False
    if column.kind == "number" and (_STAMPS.intersection(words) or _COUNTER.fullmatch(" ".join(words))):
        return _is_filled(column.values[rows]) and _numbers_tell_time(words, _known(column.values[rows]))
    if column.kind != "date" or not _is_filled(column.values[rows]):
        return False
    dates = _known(column.values[rows])
    steps = np.diff(dates)
    mostly_in_order = max((steps >= 0).mean(), (steps <= 0).mean()) > 0.9
    return bool(mostly_in_order or _EVENTS.issuperset(words) or np.ptp(dates) < _GENERATION or _is_regular(dates))


def _numbers_tell_time(words: list[str], values: Floats) -> bool:
    """Whether they are stamps, such as 20240131 or seconds since 1970, or count off days. A duration does neither."""
    if _STAMPS.intersection(words) and values.min() >= max(_LEAST_STAMP, float(values.max()) / 2):
        return True
    if not _COUNTER.fullmatch(" ".join(words)):
        return False
    in_order = (np.diff(values) >= 0).all() or (np.diff(values) <= 0).all()
    return all_whole(values) and len(np.unique(values)) >= _LEAST_COUNT and bool(in_order or _is_regular(values))


def _date_in_parts(columns: Sequence[Column], rows: Ints) -> list[Column]:
    """If there are columns called year and month, and perhaps day: the first, with the others as its decimals."""
    parts = {" ".join(words_of(each.name)): each for each in columns if each.kind == "number"}
    if "year" not in parts or "month" not in parts:
        return []
    days = parts["day"].values if "day" in parts else 0
    dates = parts["year"].values + parts["month"].values / 100 + days / 10_000
    return [replace(parts["year"], values=dates)] if _is_filled(dates[rows]) else []


def _is_filled(values: Floats) -> bool:
    known = _known(values)
    return len(known) >= max(0.8 * len(values), _LEAST_ROWS) and len(np.unique(known)) >= _LEAST_DATES


def _is_regular(values: Floats) -> bool:
    """Whether the values are mostly evenly spaced, with equally many rows each, as those of a series are."""
    distinct, counts = np.unique_counts(values)
    gaps = np.diff(np.sort(distinct))
    evenly_spaced = np.isclose(gaps, np.median(gaps), rtol=0.15).mean() > 0.75
    return bool(evenly_spaced and np.mean(counts == np.median(counts)) > 0.8)


def _known(values: Floats) -> Floats:
    return values[~np.isnan(values)]


def _score(times: Floats, columns: list[Floats], target: Array, origins: Ints | None) -> float:
    """The rows of one group are alike anyway, so many groups give a row each, and few are compared with themselves."""
    rows = np.flatnonzero(~np.isnan(times))
    if origins is not None and origins.max() >= _MANY_GROUPS:
        rows = np.random.default_rng(0).permutation(rows)
        rows, origins = rows[np.unique(origins[rows], return_index=True)[1]], None
    return drift_score(rows, times, target, columns, origins)
