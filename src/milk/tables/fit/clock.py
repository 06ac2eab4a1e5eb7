"""Finding the date that says when the rows arose, if the target follows it."""

from collections.abc import Sequence

import numpy as np

from milk._runtime.types import Array, Floats, Ints
from milk.tables.fit.drift import drift_score
from milk.tables.read.columns import Column
from milk.tables.read.identifiers import words_of

_PROPERTIES = ("birth", "dob", "born", "bday", "geburt", "naissance", "nacimiento", "nascita", "nascimento", "geboorte")
_PROPERTIES += ("built", "founded", "manufactur", "expir")
_EVENTS = {"date", "day", "time", "timestamp", "datetime", "week", "month", "period", "quarter", "ds", "when"}
_GENERATION = 20 * 365.25 * 86_400e6  # microseconds
_LEAST_DATES = 6
_LEAST_ROWS = 30
_MANY_GROUPS = 100


def find_clock(dates: Sequence[Column], rows: Ints, cells: Floats, target: Array, origins: Ints | None) -> Column | None:
    """Of the date columns, the one that the target follows most, if any. `cells` and `target` are those of `rows`."""
    scores = {
        index: _score(column.values[rows], cells, target, origins)
        for index, column in enumerate(dates)
        if _could_be_clock(column.name, column.values[rows])
    }
    best = max(scores, key=scores.__getitem__, default=None)
    return dates[best] if best is not None and scores[best] else None


def _could_be_clock(name: str, values: Floats) -> bool:
    """A date of birth is a property of its row. So is any other that spans a generation, out of order, under its own name."""
    known, words = values[~np.isnan(values)], words_of(name)
    if len(known) < max(0.8 * len(values), _LEAST_ROWS) or len(np.unique(known)) < _LEAST_DATES:
        return False
    if any(word.startswith(_PROPERTIES) or word.endswith("birth") for word in words):
        return False
    steps = np.diff(known)
    in_order = max((steps >= 0).mean(), (steps <= 0).mean()) > 0.9
    return bool(in_order or _EVENTS.issuperset(words) or np.ptp(known) < _GENERATION)


def _score(times: Floats, cells: Floats, target: Array, origins: Ints | None) -> float:
    """The rows of one group are alike anyway, so many groups give a row each, and few are compared with themselves."""
    rows = np.flatnonzero(~np.isnan(times))
    if origins is not None and origins.max() >= _MANY_GROUPS:
        rows = np.random.default_rng(0).permutation(rows)
        rows, origins = rows[np.unique(origins[rows], return_index=True)[1]], None
    return drift_score(rows, times, target, cells, origins)
