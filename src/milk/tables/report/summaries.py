"""Columns and cells in a few words."""

from collections import Counter

import numpy as np

from milk._runtime.types import Floats, Ints
from milk.tables.fit.table import Table
from milk.tables.read.cells.numbers import CLOCKS
from milk.tables.read.columns import Column
from milk.tables.wording import count, quoted, some, spelled_date, spelled_number


def spelled(column: Column, value: float) -> str:
    """One of a column's values."""
    if np.isnan(value):
        return "–"
    if column.kind in ("category", "text"):
        return column.levels[int(value)]
    if column.notation in CLOCKS and 0 <= value < 1e7:
        hours, (minutes, seconds) = int(value // 3600), divmod(int(value % 3600), 60)
        if column.notation == "m:s" and not hours:
            return f"{minutes}:{seconds:02}"
        return f"{hours}:{minutes:02}" + (f":{seconds:02}" if seconds or column.notation == "m:s" else "")
    return spelled_date(value) if column.kind == "date" else spelled_number(value)


def typical(column: Column, rows: Ints) -> str:
    """Among some rows, the median, or the commonest level and its share."""
    values = _present(column.values[rows])
    if not len(values):
        return "–"
    if column.kind not in ("category", "text"):
        return spelled(column, _median(values))
    counts = np.bincount(values.astype(np.intp))
    return f"{column.levels[int(counts.argmax())]} ({counts.max() / len(values):.0%})"


def outline(column: Column) -> str:
    """The range and the median, or the commonest levels."""
    values = _present(column.values)
    if not len(values):
        return "–"
    if column.kind == "text":
        return f"free text, such as {quoted(column.levels[int(values[0])])}"
    if column.kind != "category":
        low, middle, high = (spelled(column, float(value)) for value in (values.min(), _median(values), values.max()))
        return f"{low} to {high}, median {middle}"
    commonest = np.argsort(-np.bincount(values.astype(np.intp)), kind="stable")
    return f"{count(len(commonest), 'level')}: {some([column.levels[code] for code in commonest[:4]], len(commonest))}"


def column_census(table: Table) -> str:
    """Such as '5 numbers, 2 categories, 1 ignored', not counting the target and the groups."""
    kinds = Counter(column.kind for column in table.features if not column.part)
    ignored = sum(why not in ("the target", "the groups") for why in table.left_out.values())
    return ", ".join([count(number, kind) for kind, number in kinds.most_common()] + [f"{ignored} ignored"][:ignored])


def _median(values: Floats) -> float:
    return float(np.partition(values, middle := (len(values) - 1) // 2)[middle])


def _present(values: Floats) -> Floats:
    return values[~np.isnan(values)]
