"""What `train` and `evaluate` both start from: a table's labelled rows, how to hold them out, and what to aim for."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from milk._core.data import TrainingSet
from milk._core.targets import Classes, Numbers
from milk._runtime.types import Array, Ints
from milk.tables.fit.decisions import Aim
from milk.tables.fit.leaks import leak_notes
from milk.tables.fit.procedure import Procedure
from milk.tables.fit.split import Split, SplitChooser
from milk.tables.fit.table import Table
from milk.tables.read.cells.spelling import level_key
from milk.tables.read.columns import Column
from milk.tables.read.reading_options import listed
from milk.tables.wording import option, quoted, some


@dataclass
class Task:
    """A table, and its labelled `rows` as `data`. `positive` is a position in the classes."""

    table: Table
    target: Column
    rows: Ints
    data: TrainingSet
    split: Split
    positive: int | None
    procedure: Procedure

    @classmethod
    def of(cls, table: Table, groups: Any, time: Any, shuffle: bool, positive: Any, aim: Aim, seed: int) -> Self:
        """The table gains notes, and loses the features that turn out to be groups."""
        column, classes = table.target, table.classes
        assert column is not None
        rows = labelled_rows(table, column)
        if len(rows) < 2:
            raise ValueError(
                f"Only one row of {table.sheet.name} has a {quoted(column.name)}. Learning needs two or more."
            )
        target = (
            Numbers(column.values[rows]) if classes is None else Classes(column.values[rows].astype(np.intp), classes)
        )
        code = _positive_code(column, target, positive, aim)
        split = SplitChooser(table, rows, target.values).choose(listed(groups), time, bool(shuffle))
        features = table.raw()
        features = features if len(rows) == len(features) else features.take(rows)
        data = TrainingSet(features, target, origins=split.origins, times=split.times)
        table.notes[:0] = leak_notes(table.features, data, split.time)
        table.notes += _regression_hint(table, column)
        months = np.array([at for at, each in enumerate(table.features) if each.part == "month"], np.intp)
        label = np.empty(0) if classes is None or code is None else classes[code : code + 1]
        return cls(table, column, rows, data, split, code, Procedure(aim, label, months, seed))


def labelled_rows(table: Table, target: Column) -> Ints:
    """The rows that have a target. The others get a note."""
    if (unlabelled := np.isnan(target.values)).any():
        table.notes.insert(0, f"Left out {table.sheet.list_rows(np.flatnonzero(unlabelled), 'without a label')}.")
    return np.flatnonzero(~unlabelled)


def rarer_of_two(counts: Array) -> int | None:
    """The positive class by default. If the two are as common, it is the later one, such as 'yes' or 1."""
    return int(counts[1] <= counts[0]) if len(counts) == 2 else None


def _positive_code(column: Column, target: Classes | Numbers, positive: Any, aim: Aim) -> int | None:
    options = aim.options + ([] if positive is None else [option("positive", positive)])
    if isinstance(target, Numbers):
        if options:
            raise ValueError(
                f"{options[0]} cannot apply: the target {quoted(column.name)} is a number. "
                f"Leave it out or, if each value is a class, give {option('category', column.name)}."
            )
        return None
    if positive is not None:
        return _find_class(column, target.classes.tolist(), positive)
    if len(target.classes) > 2 and aim and not aim.balanced:
        raise ValueError(
            f"{options[0]} needs a positive class, and {quoted(column.name)} has {len(target.classes):,} classes. "
            f"Name one, as in {option('positive', target.classes.item(0))}."
        )
    return rarer_of_two(np.bincount(target.codes))


def _find_class(column: Column, labels: list[Any], positive: Any) -> int:
    """By its label, or by any spelling that the table's own cells could have."""
    if positive in labels:
        return labels.index(positive)
    for spellings in list(map(str, labels)), column.levels:
        for keep_case in True, False:
            keys = [level_key(spelling, keep_case) for spelling in spellings]
            if (key := level_key(str(positive), keep_case)) in keys:
                return keys.index(key)
    raise ValueError(
        f"{option('positive', positive)} is not a class of {quoted(column.name)}, "
        f"whose classes are {some([*map(quoted, labels)], most=8)}."
    )


def _regression_hint(table: Table, target: Column) -> list[str]:
    declared = target.name in [*map(table.sheet.match, table.reading.category), *table.sheet.categorical]
    if table.classes is None or len(table.classes) < 3 or table.classes.dtype.kind not in "iuf" or declared:
        return []
    return [
        f"Took the {len(table.classes):,} different numbers in {quoted(target.name)} as classes. "
        f"To predict it as a quantity, by regression, give {option('number', target.name)}."
    ]
