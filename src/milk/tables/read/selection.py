"""From a table's columns to those that a learner is given, and to what its model must remember of them."""

import itertools
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple, get_args

import numpy as np

from milk._runtime.threads import parallel_map, parallel_spans
from milk._runtime.types import Floats, Ints
from milk.tables.read.cells.dates import CYCLES, date_part
from milk.tables.read.cells.numbers import all_whole
from milk.tables.read.columns import Column, ColumnReader
from milk.tables.read.feature import Part, TableFeature
from milk.tables.read.identifiers import is_named_as_identifier, why_useless
from milk.tables.read.reading_options import Reading
from milk.tables.read.sheet import Sheet, unused_name
from milk.tables.wording import count, option, quoted, some

_WILD = 1e4  # times as far from the median as any other cell
_COMMON = 5  # rows of a level
_MOST_OF_A_CYCLE = 0.85  # over less, a part of a date would only repeat its trend
_BLOCK = 4096  # rows


class Usable(NamedTuple):
    columns: list[Column]
    left_out: dict[str, str]
    """Why, for the name of each other column."""
    notes: list[str]


def usable_columns(columns: Sequence[Column], sheet: Sheet, reading: Reading) -> Usable:
    """Leave out identifiers and empty columns, unless the caller named their kind. Ids that recur become categories."""
    insisted = {sheet.match(name) for name in [*reading.number, *reading.category]}
    reasons = parallel_map(why_useless, columns, parallel=sheet.is_long)
    usable, reader = Usable([], {}, []), ColumnReader(sheet, reading)
    for column, why in zip(columns, reasons, strict=True):
        if column.name not in insisted and why:
            cure = "" if np.isnan(column.values).all() else f" {option(column.kind, column.name)} keeps it."
            usable.left_out[column.name] = why
            usable.notes.append(f"Ignored column {quoted(column.name)}: {why}.{cure}")
        elif column.name not in insisted and _is_numbered_id(column):
            usable.columns.append(reader.read(column.name, "category"))
        else:
            usable.columns.append(column)
            usable.notes.extend(wild_notes(column, sheet))
    return usable


def _is_numbered_id(column: Column) -> bool:
    return column.kind == "number" and is_named_as_identifier(column.name) and all_whole(column.values)


def wild_rows(values: Floats) -> Ints:
    """The rows whose values lie far beyond all the others, as a fill value of 1e20 does. A long tail has no gap."""
    sample, none = np.unique(values[:: len(values) // 1000 + 1]), np.empty(0, np.intp)
    if len(sample := sample[~np.isnan(sample)]) < 5:
        return none
    middle = sample[len(sample) // 2]
    with np.errstate(over="ignore"):
        spread = np.sort(np.abs(sample - middle))[len(sample) * 3 // 4]
        reach = _WILD * spread
        if np.fmax.reduce(values) - middle <= reach and middle - np.fmin.reduce(values) <= reach:
            return none
        distances = np.abs(values - middle)
        ordered = np.unique(distances[distances >= spread])
        gaps = np.flatnonzero(ordered[1:] > _WILD * ordered[:-1])
    return np.flatnonzero(distances > ordered[gaps[0]]) if len(gaps) else none


def wild_notes(column: Column, sheet: Sheet) -> list[str]:
    if column.kind != "number" or not len(rows := wild_rows(column.values)):
        return []
    cells = sheet.cells.get_column(column.name)
    shown = some([f"{cells[row]} in {sheet.place(row)}" for row in rows[:5].tolist()], len(rows))
    return [
        f"Column {quoted(column.name)} has {count(len(rows), 'cell')} far beyond all the others: {shown}. "
        f"If that stands for a missing value, give {option('missing', str(cells[int(rows[0])]).strip())}, "
        "and repeat that option for the file's other markers."
    ]


def with_calendar(columns: Sequence[Column]) -> list[Column]:
    """After each date, its hour, weekday and month: those that vary, and whose cycle the dates all but span."""
    names, extended = [column.name for column in columns], []
    for column in columns:
        extended.append(column)
        if column.kind != "date":
            continue
        span = np.fmax.reduce(column.values) - np.fmin.reduce(column.values)
        for part in get_args(Part.__value__)[1:]:
            values = date_part(column.values, part)
            if span > _MOST_OF_A_CYCLE * CYCLES[part] and np.fmax.reduce(values) > np.fmin.reduce(values):
                name = unused_name(f"{column.name} ({part})", names)
                extended.append(replace(column, name=name, kind="number", values=values, notes=[], part=part))
    return extended


def features_of(columns: Sequence[Column]) -> list[TableFeature]:
    """What a model of these columns must keep: one feature for each column of the table that they come from."""
    features = []
    for name, group in itertools.groupby(columns, key=lambda column: column.source):
        first, *_ = members = list(group)
        kind = "date" if first.part else first.kind
        levels = list(first.levels) if kind == "category" else []
        parts = tuple(column.part for column in members)
        binary = kind == "number" and _is_binary(first.values)
        closed = kind == "category" and _has_no_rare_level(first.values)
        features.append(
            TableFeature(name, kind, levels, first.unit, first.notation, first.missing, binary, parts, closed)
        )
    return features


def _has_no_rare_level(codes: Floats) -> bool:
    counts = np.bincount(codes[~np.isnan(codes)].astype(np.intp))
    return bool((counts[counts > 0] >= _COMMON).all())


def _is_binary(values: Floats) -> bool:
    return all(((part == 0) | (part == 1) | np.isnan(part)).all() for part in (values[:100], values))


def stack(columns: Sequence[Column]) -> tuple[Floats, list[str]]:
    """Rows × columns of values, and the one list of texts that the cells of all the text columns point into."""
    vectors, texts = [], list[str]()
    for column in columns:
        vectors.append(column.values + len(texts) if column.kind == "text" else column.values)
        texts += column.levels if column.kind == "text" else ()
    cells = np.empty((len(vectors[0]), len(vectors)))

    def fill(start: int, stop: int) -> None:
        for top in range(start, stop, _BLOCK):  # a block stays in the cache while each column is written into it
            rows = slice(top, min(top + _BLOCK, stop))
            np.stack([vector[rows] for vector in vectors], axis=1, out=cells[rows])

    parallel_spans(fill, len(cells), 4 * len(vectors))
    return cells, texts
