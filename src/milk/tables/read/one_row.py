"""Reading a single row for a model, without the cost of making a table of it."""

import math
from collections.abc import Callable, Mapping, Sequence
from datetime import date, datetime
from typing import Any

import numpy as np

from milk._runtime.types import Floats
from milk.tables.read.cells.dates import date_part, microseconds
from milk.tables.read.cells.meanings import cell_readings, notations
from milk.tables.read.cells.spelling import NEW_LEVEL, LevelCodes, markers
from milk.tables.read.feature import TableFeature

_NUMBERS = frozenset([float, int, np.float64, np.float32, np.int64, np.int32])


class _Unusual(Exception):
    """A cell calls for a warning, a question or an error, which only the reader of tables gives."""


class RowReader:
    """Reads rows whose cells are written as in training, by the same rules as `NewTable`."""

    def __init__(self, features: Sequence[TableFeature], keep_case: bool) -> None:
        self._readers = [(feature.name, _cell_reader(feature, keep_case)) for feature in features]
        self._parts = [(index, each.parts) for index, each in enumerate(features) if each.parts != ("",)][::-1]
        self._texts = [index for index, feature in enumerate(features) if feature.kind == "text"]

    def read(self, row: Mapping[str, Any]) -> tuple[Floats, list[str]] | None:
        """A matrix of one row, and its texts; or `None` if the row must be read as a table."""
        try:
            values: list[Any] = [
                math.nan if (cell := row[name]) is None else read(cell) for name, read in self._readers
            ]
        except KeyError, _Unusual:
            return None
        texts: list[str] = []
        for index in self._texts:
            if isinstance(values[index], str):
                texts.append(values[index])
                values[index] = len(texts) - 1
        for index, parts in self._parts:
            values[index : index + 1] = [date_part(np.float64(values[index]), part) for part in parts]  # type: ignore[arg-type]
        return np.array([values], np.float64), texts


def _cell_reader(feature: TableFeature, keep_case: bool) -> Callable[[Any], Any]:
    missing, codes = markers(feature.missing), LevelCodes(feature, keep_case)
    takes_numbers = feature.kind == "number" and not (feature.unit or feature.missing)

    def category(cell: Any) -> float:
        code = (
            codes.code(str(cell).lower() if type(cell) is bool else str(cell)) if isinstance(cell, str | int) else None
        )
        if code == NEW_LEVEL:
            raise _Unusual
        return _blank(cell) if code is None else code

    def text(cell: Any) -> str | float:
        return _blank(cell) if not isinstance(cell, str) else math.nan if cell.strip() in missing else cell.strip()

    def quantity(cell: Any) -> Any:
        if takes_numbers and type(cell) in _NUMBERS and -1e38 < cell < 1e38:
            return cell
        if isinstance(cell, str):
            return math.nan if cell.strip() in missing else _written_value(cell.strip(), feature)
        if feature.kind == "date" and type(cell) in (date, datetime) and getattr(cell, "tzinfo", None) is None:
            return microseconds(cell if type(cell) is datetime else datetime(cell.year, cell.month, cell.day))
        return _blank(cell)

    return {"category": category, "text": text}.get(feature.kind, quantity)


def _written_value(text: str, feature: TableFeature) -> float:
    readings = cell_readings(text, feature)
    if feature.notation in readings:
        values = {readings[feature.notation]}
    else:
        values = set(readings.values()) if len(readings) == len(notations(feature)) else set()
    if len(values) != 1 or feature.unit not in text or feature.missing or math.isinf(value := values.pop()):
        raise _Unusual
    return value


def _blank(cell: Any) -> float:
    if isinstance(cell, float) and math.isnan(cell):
        return math.nan
    raise _Unusual
