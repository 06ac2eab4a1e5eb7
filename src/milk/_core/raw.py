"""Tables whose categories and text reach a learner as what they are."""

import itertools
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from numbers import Number
from typing import Any, ClassVar, Literal, Self

import numpy as np

from milk._core.frames import InputColumn, mixed_columns
from milk._core.inputs import Allowed, as_floats, as_matrix, check_values, column_names
from milk._core.model import Model
from milk._core.record import Record, record
from milk._core.soundness import require
from milk._runtime.types import Array, Bools, Floats, Ints

type ColumnKind = Literal["number", "category", "text"]

_TEXT_SAMPLE = 500
_UNSPACED = 0x0E00  # from this code point on lie the scripts that put no space between words, such as Thai and Chinese


@dataclass(frozen=True, eq=False)
class RawTable:
    """Rows × columns of floats, with NaN for what is missing.

    A category's cell is the position of its level in the schema, or -1 for a new level. A level may have no row, since
    a fold keeps the whole table's schema. A text's cell is a position in `texts`.
    """

    schema: Schema
    cells: Floats
    texts: Sequence[str] = ()

    @classmethod
    def read(
        cls,
        features: Any,
        *,
        categorical: Any = None,
        text: bool = True,
        allow: Allowed = "nan",
        keep_order: bool = False,
    ) -> RawTable:
        """Read training rows. Columns of strings are categories or, if `text` allows, free text.

        `categorical` names further columns, by position, by name or as a mask. With `keep_order`, numbers in Fortran
        order, as a frame holds them, are not copied.
        """
        if isinstance(features, RawTable):
            return features if text else features.with_text_as_categories()
        columns = mixed_columns(features)
        if columns is None:
            matrix = as_matrix(features, "features", allow="anything", keep_order=keep_order)
        else:
            matrix = np.empty((0, len(columns)))
        chosen = _chosen_columns(categorical, column_names(features), matrix.shape[1])
        kinds: list[ColumnKind] = ["number"] * len(chosen)
        levels: list[Array] = [np.empty(0)] * len(chosen)
        for index in range(len(chosen)) if columns else np.flatnonzero(chosen):
            column = columns[index] if columns else InputColumn(matrix[:, index])
            if chosen[index] or column.is_categorical():
                free = text and not chosen[index] and not column.declared and is_free_text(*column.counted())
                kinds[index], levels[index] = ("text", levels[index]) if free else ("category", column.levels())
        table = Schema(kinds, levels, any(column.timed for column in columns or ()))._converted(matrix, columns, allow)
        if not table.cells.size:
            raise ValueError(f"features is empty: it has no {'columns' if len(table) else 'rows'}.")
        return table

    def __len__(self) -> int:
        return len(self.cells)

    def __getitem__(self, rows: slice) -> Self:
        return replace(self, cells=self.cells[rows])

    def take(self, rows: Ints, axis: int = 0) -> Self:
        return replace(self, cells=self.cells.take(rows, axis=0))

    def strings(self, column: int) -> list[str]:
        """The cells of a text column, with '' for what is missing."""
        return [self.texts[int(cell)] if cell >= 0 else "" for cell in self.cells[:, column].tolist()]

    def with_text_as_categories(self) -> RawTable:
        """For a learner that does not read words: each different text is a level."""
        if not len(columns := self.schema.columns("text")):
            return self
        kinds, levels = list(self.schema.kinds), list(self.schema.levels)
        for index in columns:
            kinds[index], levels[index] = "category", InputColumn.of(self.strings(index)).levels()
        return replace(self.schema, kinds=kinds, levels=levels).read(self)


@record
class Schema(Record):
    """Each column's kind and, for a category, its levels. A model keeps it, to read new rows in the same way."""

    kinds: list[ColumnKind]
    levels: list[Array] = field(repr=False)
    has_times: bool = field(default=False, repr=False)
    """Whether some of the numbers came as dates or durations."""

    @classmethod
    def coded(cls, kinds: Sequence[ColumnKind], sizes: Iterable[int]) -> Self:
        """For columns whose categories are codes already, given how many levels each has."""
        return cls(list(kinds), [np.arange(size, dtype=np.int32) for size in sizes])

    def _check(self) -> None:
        require(len(self.kinds) == len(self.levels) > 0, "there must be a kind and levels for each column")
        require(all(levels.ndim == 1 for levels in self.levels), "levels must be flat")
        require(all(isinstance(level, str | Number) for each in self.levels for level in each.tolist()), "bad level")

    def columns(self, kind: ColumnKind) -> Ints:
        """The positions of the columns of one kind."""
        return np.array([index for index, each in enumerate(self.kinds) if each == kind], np.intp)

    @cached_property
    def sizes(self) -> Ints:
        """How many levels each column has: 0 unless it is a category."""
        return np.array([len(levels) for levels in self.levels], np.intp)

    @cached_property
    def _codes(self) -> dict[int, dict[Any, int]]:
        """For each column that is not numbers, its levels' codes."""
        others = (index for index, kind in enumerate(self.kinds) if kind != "number")
        return {index: dict(zip(self.levels[index].tolist(), itertools.count(), strict=False)) for index in others}

    def read(self, rows: Any, allow: Allowed = "nan") -> RawTable:
        """New rows: a frame, an array, a list of rows, or a `RawTable` that was read as the training rows were."""
        if isinstance(rows, RawTable):
            return rows if rows.schema is self else self._adopted(rows)
        if (columns := mixed_columns(rows) if self._codes or self.has_times else None) is None:
            return self._converted(as_matrix(rows, "features", allow="anything", columns=len(self.kinds)), None, allow)
        if len(columns) != len(self.kinds):
            raise ValueError(f"features must have {len(self.kinds)} columns (features) per row, not {len(columns)}.")
        return self._converted(np.empty(0), columns, allow)

    def _adopted(self, table: RawTable) -> RawTable:
        """A table whose codes are ours, except that some of our categories may be text there."""
        cells, theirs = table.cells, table.schema.kinds
        require(len(theirs) == len(self.kinds), "The table does not have the model's columns.")
        for index in [] if theirs == self.kinds else np.flatnonzero(np.array(theirs) != np.array(self.kinds)).tolist():
            require(theirs[index] == "text", "The table's columns are not of the model's kinds.")
            cells = cells.astype(np.float64, copy=cells is table.cells)
            cells[:, index] = InputColumn.of(table.strings(index)).looked_up(self._codes[index])
        return RawTable(self, cells, table.texts)

    def _converted(self, matrix: Floats, columns: list[InputColumn] | None, allow: Allowed) -> RawTable:
        """From `columns` if there are any, else from a `matrix`, which is not copied unless it has categories."""
        texts: list[str] = []
        if columns is None:
            cells = matrix.copy() if self._codes else matrix
        else:
            cells = np.empty((len(columns[0].cells), len(columns)))
            for index in self.columns("number"):
                cells[:, index] = as_floats(columns[index].cells, f"Column {index} of features")
        for index, codes in self._codes.items():
            column = columns[index] if columns else InputColumn(matrix[:, index])
            if self.kinds[index] == "text":
                codes = dict(zip(column.distinct[1], itertools.count(len(texts)), strict=False))
                texts += map(str, codes)
            cells[:, index] = column.looked_up(codes)
        check_values(cells, "features", allow)
        return RawTable(self, cells, texts)


@record
class RawModel(Model):
    """A model of a `RawTable`."""

    _allow: ClassVar[Allowed] = "nan"

    schema: Schema = field(kw_only=True, repr=False)

    def _check(self) -> None:
        super()._check()
        named = self.column_names is None or len(self.column_names) == len(self.schema.kinds)
        require(named, "there must be a name for each column")

    def _read(self, rows: Any) -> RawTable:
        return self.schema.read(rows, self._allow)


def is_free_text(levels: Sequence[Any], rows: int) -> bool:
    """Whether a column, given its different values and how many cells it has, is prose and not names or codes."""
    if len(levels) < 10 or (len(levels) < 200 and 4 * len(levels) < rows):
        return False
    sample = [level for level in levels[:: len(levels) // _TEXT_SAMPLE + 1] if isinstance(level, str)]
    return sum(map(_word_count, sample)) >= 2.5 * max(len(sample), 1)


def _word_count(text: str) -> float:
    """Roughly: in a script without spaces, two letters count as a word."""
    words = sum(any(map(str.isalpha, word)) for word in text.split()[:20])
    return max(words, sum(ord(letter) >= _UNSPACED and letter.isalpha() for letter in text[:40]) / 2)


def _chosen_columns(categorical: Any, names: Sequence[str] | None, width: int) -> Bools:
    chosen = np.zeros(width, bool)
    if categorical is None:
        return chosen
    entries = np.atleast_1d(np.asarray(categorical, object)).tolist()
    if len(entries) == width and all(isinstance(entry, bool | np.bool_) for entry in entries):
        return np.array(entries, bool)
    for entry in entries:
        position = names.index(entry) if names and entry in names else entry
        if isinstance(position, bool) or not isinstance(position, int | np.integer) or not -width <= position < width:
            raise ValueError(f"categorical names {entry!r}, which is not one of the {width} columns of features.")
        chosen[position] = True
    return chosen
