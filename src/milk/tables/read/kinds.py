"""Judging from a sample of its text whether a column holds numbers, dates or categories."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime
from typing import Literal, Self, TypeAlias

import numpy as np
import polars as pl

from milk.tables.read.categories import MISSING
from milk.tables.read.dates import read_date
from milk.tables.read.numbers import read_number

Kind: TypeAlias = Literal["number", "category", "date"]

Readings: TypeAlias = dict[str, float] | dict[str, datetime]
"""What a cell means under each convention, decimal mark or date order, that it allows. Empty if unreadable."""

_SAMPLE = 400
_NO_QUANTITY = frozenset(["-", "--", "–", "—", ".", "none", "missing", "unknown", "nil", *map(str.lower, MISSING)])


@dataclass
class Survey:
    """A column's kind, the unit written beside its numbers, and how many cells show each convention."""

    kind: Kind
    unit: str
    shown: Counter[str]
    numeric_share: float
    size: int

    @classmethod
    def of(cls, cells: pl.Series) -> Self:
        sample = _sample(cells.drop_nulls())
        if 4 * sample.total() < _SAMPLE < len(cells):  # mostly 'NA', which must not crowd out the values
            sample = _sample(cells.filter(~cells.str.strip_chars().str.to_lowercase().is_in(list(_NO_QUANTITY))))
        written = {text: number for text in sample if (number := read_number(text))}
        units = Counter(number.unit for text, number in written.items() for _ in range(sample[text]))
        unit = max(sorted(units), key=units.__getitem__, default="")
        numbers = {text: number.values for text, number in written.items() if number.unit in ("", unit)}
        dates = {text: readings for text in sample if text not in numbers and (readings := read_date(text))}
        kind: Kind = "number" if _prevail(numbers, sample) else "date" if _prevail(dates, sample) else "category"
        readable: dict[str, Readings] = {**numbers, **dates}
        shown = shown_conventions(readable[text] for text in sample.elements() if text in readable)
        return cls(kind, unit, shown, sum(map(sample.__getitem__, numbers)) / max(sample.total(), 1), sample.total())

    @property
    def habits(self) -> set[str]:
        """The conventions that are this column's rule, not a slip."""
        return {name for name, cells in self.shown.items() if self.kind != "category" and 10 * cells > self.size}


def is_no_quantity(text: str) -> bool:
    """Whether a cell, among numbers or dates, says only that there is none."""
    return text.lower() in _NO_QUANTITY


def is_ambiguous(readings: Readings) -> bool:
    return len(set(readings.values())) > 1


def shown_conventions(cells: Iterable[Readings]) -> Counter[str]:
    """For each convention, how many cells can be read under no other."""
    return Counter(name for readings in cells if len(readings) == 1 for name in readings)


def _sample(cells: pl.Series) -> Counter[str]:
    spread = np.random.default_rng(0).choice(len(cells), min(len(cells), _SAMPLE), replace=False)
    return Counter(text for cell in cells.gather(spread) if not is_no_quantity(text := cell.strip()))


def _prevail(readable: Iterable[str], sample: Counter[str]) -> bool:
    """Whether the other cells are slips, like '<0.5' among measurements, and not levels, like '5+' among 2, 3, 4."""
    spellings = list(readable)
    cells = sum(sample[text] for text in spellings)
    slips = sample.total() - cells
    if cells <= slips:  # as in an assay that is mostly '<LOD'
        return len(spellings) >= 10 and 5 * len(spellings) >= 4 * len(sample)
    if slips <= 1:
        return True
    return 2 * len(spellings) > len(sample) and (9 * slips <= cells or len(spellings) >= 10)
