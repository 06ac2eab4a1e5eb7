"""What the training rows were like, column by column, and warnings for new rows that are unlike them.

A warning needs a difference that is both large and far beyond chance. So a few odd cells draw none, and nor do rows
from the same source, however few or many they are.
"""

import itertools
from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from milk._core.record import Record, derived, record
from milk._core.soundness import check_array, require
from milk._runtime.threads import parallel_map
from milk._runtime.types import Floats, Ints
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
            if len(column) and (difference := self._difference(column, kind, _Profile(*profile.tolist()))):
                found.append(f"Column {quoted(feature.name)} {difference}. The predictions may be unreliable.")
        return found

    def is_far(self, features: Sequence[TableFeature], row: Floats) -> bool:
        """A quick test of whether one row's cells could draw a warning."""
        own = row if len(row) == len(features) else row[_first_columns(features)]
        return bool(np.count_nonzero((own < self._bounds[0]) | (own > self._bounds[1])))

    @derived
    def _bounds(self) -> tuple[Floats, Floats]:
        columns = _Profile(*self.profiles.T)
        with np.errstate(over="ignore", invalid="ignore"):
            return np.subtract(columns.low, columns.far), np.add(columns.high, columns.far)

    def _difference(self, column: Floats, kind: str, before: _Profile) -> str | None:
        values = column[~np.isnan(column)]
        if self._is_unusual(blank := 1 - len(values) / len(column), len(column), before.blank):
            return f"is blank in {_share(blank)} of the rows, against {before.blank:.0%} in training"
        if not len(values) or kind == "text":
            return None
        if kind == "category":
            if self._is_unusual(new := float(np.mean(values < 0)), len(values), before.odd):
                return f"has categories that training never saw in {_share(new)} of its {count(len(values), 'cell')}"
            return None
        return self._other_dates(values, before) if kind == "date" else self._other_numbers(values, before)

    def _other_dates(self, values: Floats, before: _Profile) -> str | None:
        for side, end, past in (
            ("after", before.high, values - before.high),
            ("before", before.low, before.low - values),
        ):
            share = float(np.mean(past > 0))
            if self._is_unusual(share, len(values), before.odd) or np.mean(past > before.far) > 0.5:
                return f"has {_share(share)} of its dates {side} all those in training, {side} {spelled_date(end)}"
        return None

    @np.errstate(over="ignore")
    def _other_numbers(self, values: Floats, before: _Profile) -> str | None:
        # Rows that repeat a value may be one subject's, so it is the different values that count as evidence.
        sizes = abs(values[values != 0])
        if len(sizes) and not 1 / _OTHER_SCALE < (usual := _median(sizes)) / before.usual < _OTHER_SCALE:
            share = float(np.mean((sizes < before.small) | (sizes > before.large)))
            if before.usual > 0 and self._is_unusual(share, len(np.unique(sizes)), 0.1):
                now, then = spelled_number(usual), spelled_number(before.usual)
                return (
                    f"seems to be on another scale: its values are typically {now} in size, but were {then} in training"
                )
        beyond = np.maximum(values - before.high, before.low - values)
        margin = (before.high - before.low) / 4 / np.sqrt(len(np.unique(values)))
        share = float(np.mean(beyond > margin))
        if self._is_unusual(share, len(values), before.odd) or np.mean(beyond > before.far) > 0.5:
            low, high, middle = map(spelled_number, (before.low, before.high, _median(values[beyond > margin])))
            return f"has {_share(share)} of its values outside the training range of {low} to {high}, such as {middle}"
        return None

    def _is_unusual(self, share: float, rows: int, expected: float) -> bool:
        """Whether this `share` of some new rows is far above the training rows', and significantly so by a G-test."""
        if not (share >= expected + _EXCESS or share == 1 > expected):
            return False
        counts = np.array([[share, 1 - share], [expected, 1 - expected]]) * [[rows], [self.rows]]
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
