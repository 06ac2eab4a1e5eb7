"""What the training rows were like, column by column, and warnings for new rows that are unlike them.

A warning needs a difference that is both large and far beyond chance. So a few odd cells draw none, and nor do rows
from the same source, however few or many they are.
"""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from milk._core.record import Record, record
from milk._core.soundness import check_array, require
from milk._runtime.threads import parallel_map
from milk._runtime.types import Bools, Floats, Ints
from milk.tables.explain.outliers import usual_range
from milk.tables.read.feature import TableFeature, sources
from milk.tables.wording import count, quoted, spelled_date, spelled_number

_MOST_ROWS = 10_000  # that the training rows count as in a test, so that one new row is never significant
_EXCESS = 0.3  # the share of the new rows that must be odd, beyond the share in training
_G = 30  # the G statistic that a difference must reach: a chance of 1 in 20 million
_OTHER_SCALE = 8  # times the usual size
_FAR = {"number": 10, "date": 0.25}  # times the training range, beyond which even one row is out of place
_VARIED = 20  # different values that a column must have had for that


class _Profile(NamedTuple):
    """One column in training. What does not apply to its kind is NaN."""

    blank: float
    """The share of rows without a value."""
    odd: float = np.nan
    """The share of values that were wild or, in a category, the only one of their level (the Good-Turing estimate)."""
    low: float = np.nan
    high: float = np.nan
    """With `low`: the range of the values that were not wild."""
    far: float = np.nan
    """How far beyond that range one value is out of place by itself."""
    small: float = np.nan
    usual: float = np.nan
    large: float = np.nan
    """With `small` and `usual`: the 5th, 50th and 95th percentile of the sizes of the values that were not zero."""


@record
class FamiliarValues(Record):
    """A profile of each feature (features × the fields of `_Profile`), made from this many `rows`."""

    rows: int
    profiles: Floats

    @classmethod
    def of(cls, features: Sequence[TableFeature], cells: Floats, unused: Sequence[int] = ()) -> Self:
        """`unused` are the columns of cells that the model ignores. Of those, only dates are watched."""
        profiles = parallel_map(lambda pair: _profile(*pair), _own_columns(features, cells), parallel=len(cells) > 1e5)
        for feature in sources(features)[list(unused)].tolist():
            if features[feature].kind != "date":
                profiles[feature] = _Profile(np.nan)
        return cls(min(len(cells), _MOST_ROWS), np.array(profiles))

    def check(self, features: Sequence[TableFeature]) -> None:
        """For the `_check` of a model of these features."""
        require(len(self.profiles) == len(features), "there must be a profile for each feature")

    def _check(self) -> None:
        check_array("profiles", self.profiles, None, len(_Profile._fields), finite=False)
        shares = np.nan_to_num(self.profiles[:, :2])
        require(0 < self.rows <= _MOST_ROWS and ((shares >= 0) & (shares <= 1)).all(), "bad counts in the profiles")

    def warnings(self, features: Sequence[TableFeature], cells: Floats) -> list[str]:
        """A sentence for each feature whose new values are unlike those in training."""
        found, columns = [], _own_columns(features, cells)
        for feature, (column, kind), profile in zip(features, columns, self.profiles, strict=True):
            comparison = _Comparison(_Profile(*profile.tolist()), self.rows)
            if len(column) and (difference := comparison.difference(column, kind)):
                found.append(f"Column {quoted(feature.name)} {difference}. The predictions may be unreliable.")
        return found

    def is_far(self, features: Sequence[TableFeature], row: Floats) -> bool:
        """A quick test of whether one row's cells could draw a warning."""
        own = row if len(row) == len(features) else row[_first_columns(features)]
        return bool(np.count_nonzero((own < self._bounds[0]) | (own > self._bounds[1])))

    @cached_property
    def _bounds(self) -> tuple[Floats, Floats]:
        columns = _Profile(*self.profiles.T)
        with np.errstate(over="ignore", invalid="ignore"):
            return np.subtract(columns.low, columns.far), np.add(columns.high, columns.far)


@dataclass
class _Comparison:
    """One column's new cells against its profile, which was made from this many `rows`.

    Each method gives the difference that it finds, in words, or `None`.
    """

    before: _Profile
    rows: int

    def difference(self, column: Floats, kind: str) -> str | None:
        values = column[~np.isnan(column)]
        blank = 1 - len(values) / len(column)
        if _is_higher(blank, len(column), self.before.blank, self.rows):
            return f"is blank in {_share(blank)} of the rows, against {self.before.blank:.0%} in training"
        if not len(values) or kind == "text":
            return None
        if kind == "category":
            return self._new_levels(values)
        if kind == "date":
            return self._other_dates(values)
        return self._other_scale(values) or self._other_range(values)

    def _new_levels(self, codes: Floats) -> str | None:
        if not self._are_many(new := codes < 0, self.before.odd):
            return None
        return f"has categories that training never saw in {_share(new.mean())} of its {count(len(codes), 'cell')}"

    def _other_dates(self, dates: Floats) -> str | None:
        low, high = self.before.low, self.before.high
        for side, end, beyond in ("after", high, dates - high), ("before", low, low - dates):
            if self._are_many(beyond > 0, self.before.odd) or np.mean(beyond > self.before.far) > 0.5:
                found = "a date" if len(dates) == 1 else f"{_share(np.mean(beyond > 0))} of its dates"
                return f"has {found} {side} all those in training, {side} {spelled_date(end)}"
        return None

    def _other_scale(self, values: Floats) -> str | None:
        sizes, before = abs(values[values != 0]), self.before
        if not len(sizes):
            return None
        if (usual := _median(sizes)) >= before.usual * _OTHER_SCALE:
            past_median, in_tail = sizes > before.usual, sizes > before.large
        elif usual <= before.usual / _OTHER_SCALE:
            past_median, in_tail = sizes < before.usual, sizes < before.small
        else:
            return None
        # Rows that repeat a value may be one subject's, so each value counts as two rows at most.
        evidence = min(len(sizes), 2 * len(np.unique(sizes)))
        if not (self._are_many(in_tail, 0.05, evidence) or self._are_many(past_median, 0.5, evidence)):
            return None
        now, then = spelled_number(usual), spelled_number(before.usual)
        return f"seems to be on another scale: its values are typically {now} in size, but were {then} in training"

    @np.errstate(over="ignore")
    def _other_range(self, values: Floats) -> str | None:
        low, high = self.before.low, self.before.high
        beyond = np.maximum(values - high, low - values)
        outside = beyond > (high - low) / 4 / np.sqrt(len(np.unique(values)))  # one subject may lie a little outside
        if not (self._are_many(outside, self.before.odd) or np.mean(beyond > self.before.far) > 0.5):
            return None
        span, example = f"{spelled_number(low)} to {spelled_number(high)}", spelled_number(_median(values[outside]))
        if len(values) == 1:
            return f"has the value {example}, far outside the training range of {span}"
        return f"has {_share(outside.mean())} of its values outside the training range of {span}, such as {example}"

    def _are_many(self, odd: Bools, expected: float, evidence: int | None = None) -> bool:
        """Whether far more of the new values are `odd` than the `expected` share of the values in training."""
        return _is_higher(odd.mean(), evidence or len(odd), expected, self.rows * (1 - self.before.blank))


def _is_higher(share: float, rows: float, old_share: float, old_rows: float) -> bool:
    """Whether one share of rows is far above another, and significantly so by a G-test."""
    if not (share >= old_share + _EXCESS or share == 1 > old_share):
        return False
    counts = np.array([[share, 1 - share], [old_share, 1 - old_share]]) * [[rows], [old_rows]]
    independent = np.outer(counts.sum(axis=1), counts.sum(axis=0)) / counts.sum()
    seen = counts > 0
    return bool(2 * (counts[seen] * np.log(counts[seen] / independent[seen])).sum() > _G)


def _first_columns(features: Sequence[TableFeature]) -> Ints:
    return np.array([0, *itertools.accumulate(len(feature.parts) for feature in features[:-1])])


def _own_columns(features: Sequence[TableFeature], cells: Floats) -> list[tuple[Floats, str]]:
    """Each feature's first column and its kind. Of a date's month, as of a text, only the blanks are watched."""
    firsts = _first_columns(features)
    return [(cells[:, at], "text" if each.parts[0] else each.kind) for at, each in zip(firsts, features, strict=True)]


def _profile(column: Floats, kind: str) -> _Profile:
    values = column[~np.isnan(column)]
    blank = 1 - len(values) / len(column)
    if not len(values) or kind == "text":
        return _Profile(blank)
    distinct, counts = np.unique(values, return_counts=True)
    if kind == "category":
        return _Profile(blank, np.count_nonzero(counts == 1) / len(values))
    low, high = usual_range(values, reach=10)
    odd = float(np.mean((values < low) | (values > high)))
    far = _FAR[kind] * (float(distinct[-1]) - float(distinct[0])) if len(distinct) >= _VARIED else np.inf
    sizes = np.sort(abs(values[values != 0]))
    percentiles = sizes[np.array([1, 10, 19]) * len(sizes) // 20].tolist() if len(sizes) >= _VARIED else []
    return _Profile(blank, odd, low, high, far, *percentiles)


def _median(values: Floats) -> float:
    return float(np.sort(values)[len(values) // 2])


def _share(share: float) -> str:
    return "all" if share == 1 else f"{min(share, 0.99):.0%}"
