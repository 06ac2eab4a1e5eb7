"""Finding the date that says when the rows arose, if the target follows it."""

import re
from collections.abc import Sequence

import numpy as np

from milk._runtime.types import Array, Floats, Ints
from milk.tables.fit.drift import drift_score
from milk.tables.read.columns import Column
from milk.tables.read.identifiers import words_of

_PROPERTY = re.compile(".*birth|dob|born|bday|geb|naissance|nacimiento|nasc|built|founded|manufactur|expir")
_EVENTS = {"date", "day", "time", "timestamp", "datetime", "week", "month", "period", "quarter", "ds", "when"}
_GENERATION = 20 * 365.25 * 86_400e6  # microseconds
_LEAST_DATES = 6
_LEAST_ROWS = 30
_MANY_GROUPS = 100
_MOST_COLUMNS = 30


def find_clock(
    dates: Sequence[Column], others: Sequence[Column], rows: Ints, target: Array, origins: Ints | None
) -> Column | None:
    """Of the date columns, the one that the target follows most, if any. `target` and `origins` are those of `rows`."""
    columns = [column.values[rows] for column in others[:_MOST_COLUMNS]]
    scores = {
        index: _score(column.values[rows], columns, target, origins)
        for index, column in enumerate(dates)
        if _could_be_clock(column.name, column.values[rows])
    }
    best = max(scores, key=scores.__getitem__, default=None)
    return dates[best] if best is not None and scores[best] else None


def _could_be_clock(name: str, values: Floats) -> bool:
    """A date of birth is a property of its row, and so is any date of its own name that spans decades out of order."""
    known, words = values[~np.isnan(values)], words_of(name)
    if len(known) < max(0.8 * len(values), _LEAST_ROWS) or len(np.unique(known)) < _LEAST_DATES:
        return False
    if any(map(_PROPERTY.match, words)):
        return False
    steps = np.diff(known)
    in_order = max((steps >= 0).mean(), (steps <= 0).mean()) > 0.9
    return bool(in_order or _EVENTS.issuperset(words) or np.ptp(known) < _GENERATION)


def _score(times: Floats, columns: list[Floats], target: Array, origins: Ints | None) -> float:
    """The rows of one group are alike anyway, so many groups give a row each, and few are compared with themselves."""
    rows = np.flatnonzero(~np.isnan(times))
    if origins is not None and origins.max() >= _MANY_GROUPS:
        rows = np.random.default_rng(0).permutation(rows)
        rows, origins = rows[np.unique(origins[rows], return_index=True)[1]], None
    return drift_score(rows, times, target, columns, origins)
