"""The columns of a caller's frame, or of rows that mix numbers and strings."""

import itertools
import sys
from collections import defaultdict
from dataclasses import dataclass
from numbers import Number
from typing import Any, Self

import numpy as np

from milk._core.record import derived
from milk._runtime.types import Array, Floats, Ints


@dataclass(eq=False)
class InputColumn:
    """One column of the caller's, as floats or as objects."""

    cells: Array
    declared: bool = False
    """Whether the frame's own type for it is categorical."""

    @classmethod
    def of(cls, strings: list[str]) -> Self:
        return cls(np.array([string or None for string in strings], object))

    @derived
    def distinct(self) -> tuple[Ints, list[Any]]:
        """Each cell's position among the different values, or -1 if it is missing; and those values."""
        if self.cells.dtype.kind in "biuf":
            numbers, places = np.unique(self.cells, return_inverse=True)  # NaN sorts last
            count = len(numbers) - int(np.isnan(numbers[-1:]).sum())
            return np.where(places < count, places, -1), numbers[:count].tolist()
        index: dict[Any, int] = defaultdict(itertools.count().__next__)
        try:
            places = np.fromiter(map(index.__getitem__, self.cells.tolist()), np.intp, len(self.cells))
        except TypeError as error:
            raise TypeError(f"features must hold numbers or strings ({error}).") from None
        present = np.array([not _is_missing(value) for value in index], bool)
        plain = [
            value.item() if isinstance(value, np.generic) else value for value in itertools.compress(index, present)
        ]
        values = [value if isinstance(value, str | int | float) else str(value) for value in plain]
        return np.where(present, np.cumsum(present) - 1, -1)[places], values

    def is_categorical(self) -> bool:
        if self.declared or self.cells.dtype.kind in "biuf":
            return self.declared
        return not all(_is_missing(cell) or isinstance(cell, Number | np.bool_) for cell in self.cells)

    def counted(self) -> tuple[list[Any], int]:
        """The different values, and how many cells have one."""
        return self.distinct[1], int(np.count_nonzero(self.distinct[0] >= 0))

    def levels(self) -> Array:
        """Sorted, so that neither the order of the rows nor the kind of frame matters."""
        return np.array(sorted(set(self.distinct[1]), key=lambda level: (isinstance(level, str), level)), object)

    def looked_up(self, codes: dict[Any, int]) -> Floats:
        places, values = self.distinct
        return np.array([*(codes.get(value, -1) for value in values), np.nan])[places]


def _is_missing(cell: Any) -> bool:
    return cell is None or type(cell).__name__ == "NAType" or bool(cell != cell)


def mixed_columns(table: Any) -> list[InputColumn] | None:
    """The columns of a frame or of a table of objects, or `None` if it is plainly all numbers."""
    if isinstance(table, np.ndarray | list | tuple):
        if isinstance(table, np.ndarray) and table.dtype.kind not in "OUST":
            return None
        cells = np.asarray(table, object)
        if cells.ndim not in (1, 2) or not cells.size or not any(isinstance(cell, str) for cell in cells.flat):
            return None
        return [InputColumn(column) for column in cells.reshape(len(cells), -1).T]
    if not {"pandas", "polars", "pyarrow"} & sys.modules.keys():
        return None
    import narwhals

    frame = narwhals.from_native(table, eager_only=True, pass_through=True)
    if not isinstance(frame, narwhals.DataFrame) or all(kind.is_numeric() for kind in frame.schema.values()):
        return None
    return [_frame_column(column) for column in frame.iter_columns()]


def _frame_column(column: Any) -> InputColumn:
    """Dates and durations become numbers of seconds."""
    import narwhals

    if column.dtype == narwhals.Date:
        column = column.cast(narwhals.Datetime)
    if column.dtype == narwhals.Datetime:
        column = column.dt.timestamp("ms") / 1000
    cells = column.to_numpy()
    if cells.dtype.kind == "m":
        cells = cells / np.timedelta64(1, "s")
    return InputColumn(cells, column.dtype in (narwhals.Categorical, narwhals.Enum))
