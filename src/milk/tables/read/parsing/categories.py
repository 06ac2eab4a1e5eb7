"""Reading a column of categories or of free text."""

import itertools
from collections import Counter
from collections.abc import Collection
from typing import NamedTuple

import numpy as np
import polars as pl

from milk._runtime.types import Floats
from milk.tables.read.cells.spelling import (
    NEW_LEVEL,
    LevelCodes,
    group_spellings,
    level_key,
    markers,
    na_is_a_code,
    tidy,
)
from milk.tables.read.feature import TableFeature
from milk.tables.read.parsing.shortcuts import Spellings, as_text
from milk.tables.read.reading_options import Reading
from milk.tables.read.sheet import Mentions, Sheet
from milk.tables.wording import option, quoted, some, some_of

MOST_MERGED = 100_000
"""Different cells. Beyond this they are names or free text, and merging their spellings is not worth the time."""


class Levels(NamedTuple):
    """Each cell's position among the `levels`, or NaN if it is missing."""

    values: Floats
    levels: list[str]
    notes: list[str]


def read_texts(spellings: Spellings, missing: Collection[str]) -> Levels:
    """Every different cell is a level, as it was written."""
    codes: dict[str, int] = {}
    texts = map(str.strip, spellings.texts)
    values = spellings.spread([np.nan if text in missing else codes.setdefault(text, len(codes)) for text in texts])
    return Levels(values, list(codes), [])


def read_levels(name: str, cells: Spellings, reading: Reading, guessed_encoding: bool) -> Levels:
    """Merge the spellings of each level under its commonest."""
    tidied = list(map(tidy, cells.texts))
    missing, name, notes = markers(reading.missing), quoted(name), []
    spellings = sorted(set(tidied) - missing)
    if "NA" in tidied and reading.missing is None and na_is_a_code(spellings):
        spellings.append("NA")
        notes.append(
            f"Took 'NA' in column {name} as a code like the others. If it is not, give {option('missing', 'NA')}."
        )
    groups = group_spellings(spellings, bool(reading.keep_case), guessed_encoding)
    if len(groups) < len(spellings):
        uses: Counter[str] = Counter()
        for text, rows in zip(tidied, cells.counts(), strict=True):
            uses[text] += rows
        groups = [sorted(texts, key=lambda text: -uses[text]) for texts in groups]
    codes = {text: code for code, texts in enumerate(groups) for text in texts}
    values = cells.spread([codes.get(text, np.nan) for text in tidied])
    if merges := [f"{' and '.join(map(quoted, others[:3]))} as {quoted(kept)}" for kept, *others in groups if others]:
        notes.append(f"Merged spellings in column {name}: read {some(merges)}.")
    levels = [texts[0] for texts in groups]
    if not reading.keep_case and (pair := _first_lookalikes(levels)):
        notes.append(f"Kept {pair} in column {name} apart, as codes. If they are one category, write them alike.")
    return Levels(values, levels, notes)


def _first_lookalikes(levels: list[str]) -> str | None:
    pairs = (pair for pair in itertools.pairwise(levels[:1000]) if level_key(pair[0]) == level_key(pair[1]))
    return next((" and ".join(map(quoted, pair)) for pair in pairs), None)


class CategoryReader:
    """Reads a trained feature's categories from new sheets, and keeps count of those that training never saw."""

    def __init__(self, feature: TableFeature, keep_case: bool) -> None:
        self.name, self.codes = feature.name, LevelCodes(feature, keep_case)
        self._feature, self._rows, self._new_rows = feature, 0, Mentions()
        self._new_levels: list[str] = []

    def values(self, cells: pl.Series, sheet: Sheet) -> Floats:
        spellings = Spellings.of(as_text(cells))
        codes = np.array([self.codes.code(cell) for cell in spellings.texts])
        values = spellings.spread(codes)
        self._rows += len(values)
        if new := spellings.first_of(codes == NEW_LEVEL):
            self._new_levels = list(dict.fromkeys(self._new_levels + new))[:6]
            self._new_rows.add(np.flatnonzero(values == NEW_LEVEL), sheet.place)
        return values

    @property
    def is_surprised(self) -> bool:
        """Whether the new levels deserve a warning. Rows from the same source also bring a few."""
        from_first_release = self._feature.notation is None
        return from_first_release or (self._feature.closed and self._new_rows.total >= self._rows / 100)

    def notes(self) -> list[str]:
        if not self._new_rows:
            return []
        return [
            f"Column {quoted(self.name)} has categories not seen in training: {some_of(self._new_levels)}. "
            f"The other columns decided {self._new_rows.as_rows('with them')}."
        ]
