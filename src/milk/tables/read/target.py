"""Reading the column to predict, as classes or as numbers."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from milk._core.labels import MAX_CLASSES, check_classes, encode
from milk._runtime.types import Array
from milk.tables.read.cells.numbers import read_number
from milk.tables.read.cells.spelling import TRUTHS, level_key, markers, na_is_a_code
from milk.tables.read.columns import Column, ColumnReader, readable_cells
from milk.tables.read.parsing.shortcuts import as_text
from milk.tables.read.reading import declared_kinds
from milk.tables.read.reading_options import Reading
from milk.tables.read.selection import wild_notes
from milk.tables.read.sheet import Sheet
from milk.tables.wording import option, quoted


class Target(NamedTuple):
    """A column of numbers, with `classes` of `None`; or a column of positions in the sorted `classes`."""

    column: Column
    classes: Array | None


def read_target(sheet: Sheet, name: str, reading: Reading) -> Target:
    """Numbers if the caller says so, or if they are too varied to be classes. A row without a label is NaN."""
    reader, declared = ColumnReader(sheet, reading), declared_kinds(sheet, reading).get(name)
    column = None
    if declared == "number" or (declared is None and _is_varied(readable_cells(sheet, name), reading)):
        column = reader.read(name, declared)
    if column is None or column.kind != "number" or (declared is None and _are_class_numbers(column.values)):
        column = reader.read(name, "category")
    if np.isnan(column.values).all():
        raise ValueError(f"The target column {quoted(name)} is empty: no row of {sheet.name} has a label.")
    if column.kind == "number":
        column.notes += wild_notes(column, sheet)
        return Target(column, None)
    if reading.missing is None:
        _ask_about_markers(column, sheet)
    return _classes(column, _labels(column, sheet, bool(reading.keep_case)))


def _is_varied(cells: pl.Series, reading: Reading) -> bool:
    """Whether the values are too many to be classes, or some of them too rare, as in a rounded mass or age."""
    cells, sizes = cells.rename("cell").drop_nulls().value_counts()
    present = ~as_text(cells).str.strip_chars().is_in(list(markers(reading.missing)))
    counts = sizes.filter(present).to_numpy()
    singles = np.count_nonzero(counts == 1)
    uncounted = counts.max() if singles >= 5 else 0  # the commonest value, such as the zeros among claims
    mostly_single = len(counts) >= 5 and 2 * singles > counts.sum() - uncounted
    return bool(len(counts) > MAX_CLASSES or mostly_single or (len(counts) > 20 and counts.min() < 5))


def _are_class_numbers(values: Array) -> bool:
    """Whether the values are 0 or 1 to k, and recur."""
    numbers, counts = np.unique(values[~np.isnan(values)], return_counts=True)
    recur = len(numbers) <= MAX_CLASSES and 2 * np.count_nonzero(counts == 1) <= counts.sum()
    return bool(recur and np.isin(numbers, np.arange(len(numbers) + 1)).all())


def _ask_about_markers(column: Column, sheet: Sheet) -> None:
    """'NA' or 'null' is as likely to be a class as a missing label if it is common, or stands among abbreviations."""
    cells = as_text(sheet.cells.get_column(column.name)).str.strip_chars()
    rows = cells.is_in(["NA", "na", "NULL", "Null", "null"]).arg_true()
    others = [level for level in column.levels if level != "NA"]
    if not len(rows) or all(level.lower() in TRUTHS or read_number(level) for level in others):
        return
    marker = cells[rows[0]]
    are_capitals = all(re.fullmatch("[A-Z]{2,5}", level) for level in others)
    are_codes = are_capitals or na_is_a_code([level.upper() if level.islower() else level for level in others])
    if 5 * len(rows) > len(cells) or (are_codes and marker.upper() == "NA"):
        raise ValueError(
            f"{quoted(marker)} in the target column {quoted(column.name)}, {sheet.place(rows[0])}, is ambiguous. "
            f"Give {option('missing', '')} if it is a class, or {option('missing', marker)} if it means no label."
        )


def _labels(column: Column, sheet: Sheet, keep_case: bool) -> Sequence[Any]:
    """Each level as a label: in a frame's own type, or as the numbers or Booleans that a file spells."""
    cells, levels = sheet.cells.get_column(column.name), list(column.levels)
    plain_numbers = cells.dtype.is_numeric() and cells.dtype not in (pl.Decimal, pl.Int128)
    if cells.dtype == pl.Boolean or (plain_numbers and not sheet.handmade):
        return cells.gather(np.unique(column.values, return_index=True)[1][: len(levels)]).to_list()
    if not sheet.handmade:
        return levels
    if [level.lower() for level in levels] == ["false", "true"]:
        return [False, True]
    keys = pl.Series(levels if keep_case else [level_key(level) for level in levels])
    for number in pl.Int64, pl.Float64:
        numbers = keys.cast(number, strict=False)
        if as_text(numbers).equals(keys) and numbers.is_finite().all() and numbers.is_unique().all():
            return numbers.to_list()
    return levels


def _classes(column: Column, labels: Sequence[Any]) -> Target:
    """Renumber the levels in the sorted order of their labels."""
    codes, classes = encode(labels)
    values, labelled = column.values.copy(), ~np.isnan(column.values)
    values[labelled] = codes[values[labelled].astype(np.intp)]
    check_classes(values[labelled].astype(np.intp), classes, f"The target column {quoted(column.name)}")
    return Target(replace(column, values=values, levels=[column.levels[code] for code in np.argsort(codes)]), classes)
