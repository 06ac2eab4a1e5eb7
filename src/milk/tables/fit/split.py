"""How a table's rows are to be held out: at random, in whole groups, or forward in time."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np

from milk._runtime.types import Array, Floats, Ints
from milk.tables.fit.clock import find_clock
from milk.tables.fit.copies import Copies, repeated
from milk.tables.fit.subjects import is_subject, joined, unnamed_subject
from milk.tables.fit.table import Table
from milk.tables.read.columns import Column, ColumnReader
from milk.tables.read.reading import declared_kinds
from milk.tables.wording import argument, count, option, quoted

_ENOUGH_GROUPS = 5  # to be left after joining groups that the caller did not ask for
_FEW_COPIES = 0.005  # of the rows. They cannot move a score by more than that


@dataclass
class Split:
    """Each labelled row's group and rank in time, the columns that they come from, and the reasons."""

    origins: Ints | None = None
    times: Ints | None = None
    groups: list[str] = field(default_factory=list)
    time: str | None = None
    has_copies: bool = False
    reasons: list[str] = field(default_factory=list)

    @property
    def kind(self) -> Literal["random", "groups", "time"]:
        return "time" if self.times is not None else "random" if self.origins is None else "groups"

    def sentence(self, extent: str = "") -> str:
        """How rows were held out, and why. `extent` says how many, such as 'in 10 folds'."""
        kept = " and ".join(
            [f"each {quoted(name)}" for name in self.groups] + ["the copies of a row"] * self.has_copies
        )
        how = "Rows were held out" if kept else "Rows were held out at random"
        if self.time is not None:
            how = f"Later rows by {quoted(self.time)} were predicted from earlier ones"
        why = " and ".join(dict.fromkeys(self.reasons)) or "since nothing shows that they depend on each other"
        return ", ".join(filter(None, [f"{how} {extent}".strip(), kept and f"keeping {kept} together", why])) + "."


class SplitChooser:
    """Chooses the split for a table's labelled `rows`. It takes group columns out of the features, and adds notes."""

    def __init__(self, table: Table, rows: Ints, target: Array) -> None:
        self.table, self.rows, self.target, self.split = table, rows, target, Split()
        self.reader = ColumnReader(table.sheet, table.reading)

    def choose(self, groups: Sequence[Any], time: Any, shuffle: bool) -> Split:
        """`groups` are always kept. `time` or `shuffle` overrules all that would otherwise be noticed."""
        if shuffle and time is not None:
            raise ValueError(f"--shuffle (shuffle=True) contradicts {option('time', time)}. Choose one.")
        self._keep_groups([self._name(name, "groups") for name in groups])
        if time is not None:
            self._follow(self._time_column(self._name(time, "time")), "as asked")
        elif shuffle:
            self.split.reasons.append("as asked")
        is_free = time is None and not shuffle
        columns = [
            each for each in self.table.features + self.table.unused_columns() if each.name not in self.split.groups
        ]
        self._notice_subjects(columns, is_free)
        if is_free:
            self._notice_time(columns)
        self._notice_copies(is_free and self.split.times is None)
        return self.split

    def _name(self, name: Any, role: str) -> str:
        found = self.table.sheet.find(name, role)
        if self.table.target and found == self.table.target.name:
            raise ValueError(f"Column {quoted(found)} cannot be both the target and the {role}.")
        return found

    def _keep_groups(self, names: Sequence[str]) -> None:
        declared, groupings = declared_kinds(self.table.sheet, self.table.reading), []
        for name in dict.fromkeys(names):
            if declared.get(name) == "number":
                raise ValueError(f"{option('number', name)} cannot apply: as the groups, that column is categories.")
            codes = self.reader.read(name, "category").values[self.rows]
            if (lacking := np.isnan(codes)).any():
                listing = self.table.sheet.list_rows(self.rows[lacking], f"without a {quoted(name)}")
                self.table.notes.append(f"Took the {listing} as one more group, since they may belong together.")
            groupings.append(np.where(lacking, -1, codes).astype(np.intp))
            self._record_group(name, "as asked")
        if groupings:
            self.split.origins = joined(groupings)
            if not self.split.origins.any():
                columns = " and ".join(map(quoted, self.split.groups))
                subject = f"Columns {columns} together put" if len(groupings) > 1 else f"Column {columns} puts"
                raise ValueError(f"{subject} every row in one group, so none can be held out.")

    def _record_group(self, name: str, reason: str) -> None:
        self.table.set_aside(name, "the groups")
        self.split.groups.append(name)
        self.split.reasons.append(reason)

    def _join(self, codes: Floats | Ints) -> bool:
        """Keep rows of the same code together too, unless that would leave too few groups. NaN is like no other."""
        grouping = np.where(np.isnan(codes), -1 - np.arange(len(codes)), np.unique(codes, return_inverse=True)[1])
        before = self.split.origins
        origins = joined([grouping] if before is None else [before, grouping])
        least = 3 if before is None else min(_ENOUGH_GROUPS, before.max() + 1)
        too_few = origins.max() + 1 < least or np.bincount(origins).max() > 0.8 * len(codes)
        if not too_few:
            self.split.origins = origins
        return not too_few

    def _notice_subjects(self, columns: Sequence[Column], may_act: bool) -> None:
        found = [(each, "names who was measured") for each in columns if is_subject(each, self.rows, self.target)]
        found.sort(key=lambda pair: -len(np.unique(pair[0].values)))
        if not found and self.split.origins is None and (suspect := unnamed_subject(columns, self.rows, self.target)):
            found, may_act = [(suspect[0], "marks rows that are alike and share their target")], may_act and suspect[1]
        for column, why in found:
            name = quoted(column.name)
            if may_act and self._join(column.values[self.rows]):
                self.table.notes.append(
                    f"Took column {name} as the groups, so the model is made and tested for new ones. "
                    "If it is for more rows of the same ones, give --shuffle (shuffle=True)."
                )
                self._record_group(column.name, f"since {name} {why}")
            else:
                self.table.notes.insert(
                    0,
                    f"Possible leak: column {name} looks like a group, such as a patient with several rows. "
                    f"If so, the scores are too good for new groups: use --groups {argument(column.name)}.",
                )

    def _notice_time(self, columns: Sequence[Column]) -> None:
        if clock := find_clock(columns, self.table.features, self.rows, self.target, self.split.origins):
            self._follow(clock, "since rows that are near in time are more alike than chance")
            self.table.notes.append(
                f"Took column {quoted(clock.name)} as the time, so the model is made and tested for later rows. "
                "If it is for rows from among the same dates, give --shuffle (shuffle=True)."
            )

    def _time_column(self, name: str) -> Column:
        column = self.reader.read(name, declared_kinds(self.table.sheet, self.table.reading).get(name))
        if column.kind not in ("date", "number"):
            raise ValueError(f"{option('time', name)} cannot apply: that column holds neither dates nor numbers.")
        values = column.values[self.rows]
        if not np.fmin.reduce(values) < np.fmax.reduce(values):
            raise ValueError(f"Column {quoted(name)} gives every row the same time, so none is later than another.")
        return column

    def _follow(self, column: Column, reason: str) -> None:
        values = column.values[self.rows]
        if (lacking := np.isnan(values)).any():
            listing = self.table.sheet.list_rows(self.rows[lacking], f"without a {quoted(column.name)}")
            self.table.notes.append(f"Took the {listing} as the earliest.")
        self.split.times = np.unique(np.where(lacking, -np.inf, values), return_inverse=True)[1]
        self.split.time = column.name
        self.split.reasons.insert(0, reason)

    def _notice_copies(self, may_act: bool) -> None:
        every_row = len(self.rows) == len(self.table.sheet.cells)
        columns = [each.values if every_row else each.values[self.rows] for each in self.table.features]
        texts = [values for each, values in zip(self.table.features, columns, strict=True) if each.kind == "text"]
        has_text = ~np.isnan(texts).reshape(-1, len(self.rows)).all(axis=0)
        copies = Copies.find(columns, self.target.astype(float), has_text)
        parted, suspects = (self._parted(firsts) for firsts in (copies.firsts, copies.suspects))
        if not len(parted):
            return
        listing = self.table.sheet.list_rows(self.rows[parted], "with an earlier duplicate")
        if not len(suspects):
            self.table.notes.append(f"Found {listing}. With so few possible rows, chance alone gives about as many.")
        elif len(suspects) < _FEW_COPIES * len(self.rows):
            self.table.notes.append(f"Found {listing}. They are too few to move the scores.")
        elif may_act and self._join(copies.groups):
            self.split.has_copies = True
            self.split.reasons.append(f"since chance cannot explain {count(len(suspects), 'duplicate')}")
            self.table.notes.append(f"Found {listing}. No split parts them, but each counts as a row of its own.")
        else:
            self.table.notes.insert(0, f"Possible leak: found {listing}. Remove them unless they are coincidences.")

    def _parted(self, firsts: Ints) -> Ints:
        """The rows that repeat an earlier one, from which a split could part them."""
        rows = repeated(firsts)
        for kept in self.split.origins, self.split.times:
            rows = rows if kept is None else rows[kept[rows] != kept[firsts[rows]]]
        return rows
