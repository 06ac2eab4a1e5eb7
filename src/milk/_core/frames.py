"""The columns of a caller's frame, or of rows that mix numbers and strings."""

import datetime
import itertools
import sys
from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property
from numbers import Number
from typing import Any, Self

import numpy as np

from milk._runtime.types import Array, Floats, Ints

_TIMES = (datetime.date, datetime.timedelta, np.datetime64, np.timedelta64)


@dataclass(eq=False)
class InputColumn:
    """One column of the caller's, as floats or as objects."""

    cells: Array
    declared: bool = False
    """Whether the frame's own type for it is categorical."""
    timed: bool = False
    """Whether the cells were dates or durations, and are now seconds."""

    @classmethod
    def read(cls, cells: Array, declared: bool = False) -> Self:
        """Dates and durations become numbers of seconds."""
        if cells.dtype.kind in "Mm":
            return cls(_seconds(cells), timed=True)
        present = (cell for cell in cells if not _is_missing(cell))
        if declared or cells.dtype != object or not isinstance(next(present, None), _TIMES):
            return cls(cells, declared)
        if not all(isinstance(cell, _TIMES) for cell in present):
            return cls(cells)
        return cls(
            np.array([np.nan if _is_missing(cell) else _seconds(_numpy_time(cell)) for cell in cells]), timed=True
        )

    @classmethod
    def of(cls, strings: list[str]) -> Self:
        return cls(np.array([string or None for string in strings], object))

    @cached_property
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


def _seconds(times: Any) -> Any:
    """The length of NumPy's durations, or how long after 1970 its dates are."""
    return (times - np.datetime64(0, "s") if times.dtype.kind == "M" else times) / np.timedelta64(1, "s")


def _numpy_time(cell: Any) -> Any:
    if isinstance(cell, datetime.timedelta | np.timedelta64):
        return np.timedelta64(cell)
    if getattr(cell, "tzinfo", None):
        cell = cell.astimezone(datetime.UTC).replace(tzinfo=None)
    return np.datetime64(cell)


def mixed_columns(table: Any) -> list[InputColumn] | None:
    """The columns of a frame or of a table of objects, or `None` if it is plainly all numbers."""
    if isinstance(table, np.ndarray | list | tuple):
        if isinstance(table, np.ndarray) and table.dtype.kind not in "OUST":
            return None
        cells = np.asarray(table, object)
        if cells.ndim not in (1, 2) or not any(issubclass(kind, (str, *_TIMES)) for kind in set(map(type, cells.flat))):
            return None
        return [InputColumn.read(column) for column in cells.reshape(len(cells), -1).T]
    if not {"pandas", "polars", "pyarrow"} & sys.modules.keys():
        return None
    import narwhals

    frame = narwhals.from_native(table, eager_only=True, pass_through=True)
    if not isinstance(frame, narwhals.DataFrame) or all(kind.is_numeric() for kind in frame.schema.values()):
        return None
    categorical = narwhals.Categorical, narwhals.Enum
    columns = (
        each.dt.convert_time_zone("UTC").dt.replace_time_zone(None) if getattr(each.dtype, "time_zone", None) else each
        for each in frame.iter_columns()
    )
    return [InputColumn.read(column.to_numpy(), column.dtype in categorical) for column in columns]
