"""From a data frame to a sheet."""

import contextlib
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import polars as pl

from milk._core.inputs import check_length
from milk.tables.read.sheet import Sheet, literal_name


def frame_sheet(table: Any) -> Sheet:
    """The cells of a pandas, Polars or Arrow table, or of a mapping from names to columns."""
    if isinstance(table, Mapping):
        columns = [_series(str(name), cells) for name, cells in table.items()]
        for column in columns:
            check_length(f"Column {column.name!r}", column, len(columns[0]))
        table = pl.DataFrame(columns)
    if isinstance(table, pl.DataFrame | pl.LazyFrame):
        return polars_sheet("the table", table.lazy().collect())
    import narwhals

    try:
        frame = narwhals.from_native(table, eager_only=True)
    except TypeError:
        raise TypeError(f"table must be a path or a data frame, not {type(table).__name__}.") from None
    except narwhals.exceptions.DuplicateError as error:
        raise ValueError(f"The table has a duplicate column name. {error}") from error
    sheet = polars_sheet("the table", pl.DataFrame([_from_narwhals(column) for column in frame.iter_columns()]))
    sheet.categorical = [
        str(name) for name, kind in frame.schema.items() if kind in (narwhals.Categorical, narwhals.Enum)
    ]
    return sheet


def _from_narwhals(column: Any) -> pl.Series:
    """Column by column, since converting a whole pandas frame needs PyArrow."""
    name, gaps = str(column.name), column.is_null().to_numpy()
    if column.dtype.is_integer() and gaps.any():  # NumPy would make them floats, and lose digits
        return pl.Series(name, column.fill_null(0).to_numpy()).scatter(np.flatnonzero(gaps), None)
    values = column.to_numpy()
    return _series(name, np.where(gaps, None, values) if values.dtype == object else values)


def _series(name: str, values: Any) -> pl.Series:
    """An array or a list as a column: of its cells' type if they share one, else of text."""
    if isinstance(values, str) or not isinstance(values, Iterable):
        raise TypeError(f"Column {name!r} must be a list of cells, not {values!r}. For one row, use a model's apply.")
    if isinstance(values, np.ndarray) and values.dtype.kind in "biufMm":
        return pl.Series(name, values.astype(f"{values.dtype.kind}8[us]") if values.dtype.kind in "Mm" else values)
    cells = [cell.item() if isinstance(cell, np.generic) else cell for cell in values]
    kinds = set(map(type, cells)) - {type(None)}
    if len(kinds) == 1 or kinds == {int, float}:
        with contextlib.suppress(TypeError, OverflowError):
            if (typed := pl.Series(name, cells, pl.Float64 if float in kinds else None)).dtype != pl.Object:
                return typed
    return pl.Series(name, [None if cell is None else str(cell) for cell in cells], pl.String)


def polars_sheet(name: str, frame: pl.DataFrame) -> Sheet:
    frame = pl.DataFrame([column.alias(literal_name(column.name)) for column in frame])
    categorical = [column for column, kind in frame.schema.items() if kind in (pl.Categorical, pl.Enum)]
    return Sheet(name, frame, np.arange(len(frame)), categorical=categorical, handmade=False)
