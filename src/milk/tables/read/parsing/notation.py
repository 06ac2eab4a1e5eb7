"""Settling how a column is written: whether 1.234 is over a thousand, and which month 03/04/20 is in."""

import itertools
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from datetime import timedelta
from functools import cached_property

import numpy as np
import polars as pl

from milk._runtime.types import Floats
from milk.tables.read.cells.dates import EPOCH
from milk.tables.read.feature import TableFeature
from milk.tables.read.parsing.kinds import Survey
from milk.tables.read.reading_options import Reading
from milk.tables.read.sheet import Sheet
from milk.tables.wording import option, quoted

_MOST_CONSULTED = 100  # columns


@dataclass
class Context:
    """What bears on a column's notation besides its own cells."""

    sheet: Sheet
    reading: Reading
    trained: Mapping[str, str | None] = field(default_factory=dict)
    """The notation of each of the model's columns, if the sheet is being read for one."""

    @cached_property
    def habits(self) -> set[str]:
        """The notations that the sheet's columns prove."""
        return self._habits_of(self.sheet.cells)

    @cached_property
    def trained_habits(self) -> set[str]:
        """Those that the model's columns prove. Another program may have added the rest, as `milk predict` does."""
        return self._habits_of(map(self.sheet.cells.get_column, self.trained))

    def _habits_of(self, columns: Iterable[pl.Series]) -> set[str]:
        texts = [cells for cells in columns if cells.dtype == pl.String]
        return set().union(*(Survey.of(cells).habits for cells in texts[:_MOST_CONSULTED]))


@dataclass
class Doubt:
    """A cell whose value depends on the notation."""

    cell: str
    place: str
    readings: dict[str, float]


class Evidence:
    """What a column's cells say about its notation. It can be added to, one sheet after another."""

    def __init__(self, feature: TableFeature, notations: tuple[str, ...]) -> None:
        self.feature, self.notations = feature, notations
        self.against = np.zeros(len(notations), np.intp)
        """For each notation, how many cells can be read only under another."""
        self.lowest, self.highest = np.full(len(notations), np.inf), np.full(len(notations), -np.inf)
        self.doubtful, self.doubts = 0, dict[tuple[int, int], Doubt]()
        """For each pair of notations, the first cell on which they disagree."""
        self.proof_is_large = self.looks_grouped = False

    def add(self, readings: Floats, describe: Callable[[int], tuple[str, str]]) -> None:
        """Count some cells, given notations × cells of their values, and a function that gives a cell and its place."""
        readable = ~np.isnan(readings)
        proofs = readable.any(axis=0) & ~readable.all(axis=0)
        self.against += (proofs & ~readable).sum(axis=1)
        self.proof_is_large |= bool((np.abs(readings[:, proofs]) >= 1000).any())
        self.lowest = np.fmin(self.lowest, np.fmin.reduce(readings, axis=1, initial=np.inf))
        self.highest = np.fmax(self.highest, np.fmax.reduce(readings, axis=1, initial=-np.inf))
        for one, other in itertools.combinations(range(len(readings)), 2):
            cells = np.flatnonzero(readable[one] & readable[other] & (readings[one] != readings[other]))
            self.doubtful += len(cells)
            if len(cells) and (one, other) not in self.doubts:
                values = dict(zip(self.notations, readings[:, cells[0]].tolist(), strict=True))
                self.doubts[one, other] = Doubt(*describe(int(cells[0])), values)

    def settle(self, context: Context) -> str:
        """The notation that the caller gave, else the one that the cells prove, else the one that the context suggests.

        It is '' if no cell depends on it. If one does and nothing settles it, an error asks.
        """
        asked = context.reading.dates if self.feature.kind == "date" else context.reading.decimal
        if asked in self.notations:
            return str(asked)
        if self.feature.notation is None and self.feature.kind == "number" and (mark := self._mark_in_1_0(context)):
            return mark
        possible = self._possible()
        if len(possible) == 1:
            return self.notations[possible[0]]
        doubt = next((self.doubts[pair] for pair in itertools.combinations(possible, 2) if pair in self.doubts), None)
        if doubt is None:
            return ""
        names = [self.notations[index] for index in possible]
        cells_disagree = self.against.min() > 0
        if not cells_disagree and (suggested := self._suggested(names, doubt, context)):
            return suggested
        raise ValueError(self._question(names, doubt))

    def _mark_in_1_0(self, context: Context) -> str | None:
        """The rule of milk 1.0, for the models that it trained. A point was decimal unless commas were common."""
        marks = {"," if habit == "choices" else habit for habit in context.habits}.intersection(self.notations)
        has_points = any("." in doubt.cell for doubt in self.doubts.values())
        if has_points and context.sheet.separator != ";" and "," not in marks:
            return "."
        return marks.pop() if len(marks) == 1 and not self.against.any() else None

    def _possible(self) -> list[int]:
        """The notations that the cells do not rule out. A few slips rule out none."""
        against = self.against.tolist()
        are_slips = not self.proof_is_large and 10 * sum(against) < self.doubtful  # one 1,5 among many like 1.234
        possible = [index for index, cells in enumerate(against) if are_slips or cells <= 9 * min(against)]
        if len(possible) > 1 and self.notations[possible[-1]] == "year-first" and not self._may_be_year_first(possible):
            possible.pop()
        return possible

    def _may_be_year_first(self, possible: list[int]) -> bool:
        """Nearly any 15/01/24 could be in 2015. But days taken for years spread over three decades, which shows."""
        *others, own = (self.highest - self.lowest)[possible]
        dashes = any("-" in doubt.cell[:3] for doubt in self.doubts.values())  # as year-first dates usually have
        return self.feature.notation == "year-first" or bool(
            own <= 2 * min(others) if dashes else 2 * own < min(others)
        )

    def _suggested(self, names: list[str], doubt: Doubt, context: Context) -> str | None:
        """The notation of training, unless the other columns show that this file is written in a new way."""
        trained = set(names).intersection(context.trained.values())
        habits = context.trained_habits if trained else context.habits
        shown = set() if "year-first" in names else habits.intersection(names)  # habits leave that open
        if self.feature.notation in names and shown <= trained:
            return self.feature.notation
        found, separator = shown or trained, context.sheet.separator
        if self.feature.kind == "date" or "." not in doubt.cell:
            return found.pop() if len(found) == 1 else None
        if self.looks_grouped:
            return "," if found == {","} else None
        if "," in shown and separator == ",":
            return None  # where commas part the cells, those inside cells are seldom decimal marks
        if found:
            return found.pop() if len(found) == 1 else None
        return None if separator == ";" or (separator != "," and "choices" in habits) else "."

    def _question(self, names: list[str], doubt: Doubt) -> str:
        kind = self.feature.kind
        keyword, spelled = ("dates", _spelled_date) if kind == "date" else ("decimal", "{:g}".format)
        values = {name: doubt.readings[name] for name in names if not np.isnan(doubt.readings[name])}
        meanings = [f"{option(keyword, name)} if it means {spelled(value)}" for name, value in values.items()]
        return (
            f"{quoted(doubt.cell)} in column {quoted(self.feature.name)}, {doubt.place}, is an ambiguous {kind}, and "
            f"no other cell settles it. Give {', or '.join(meanings)}."
        )


def _spelled_date(value: float) -> str:
    moment = EPOCH + timedelta(microseconds=value)
    return f"{moment.day} {moment:%B %Y}"
