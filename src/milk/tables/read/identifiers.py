"""Telling the columns that name rows from those that describe them."""

import re

import numpy as np

from milk.tables.read.cells.numbers import all_whole
from milk.tables.read.columns import Column
from milk.tables.read.sheet import name_key

_WHO = "patient|subject|subj|participant|person|individual|donor|animal|mouse|rat|customer|user|sample|specimen"
_SUBJECT = re.compile(rf"(.* )?({_WHO}) ?(id|uid|uuid|no|nr|num|number|code|name)|{_WHO}|id")
_IDENTIFIER = re.compile(r"(.* )?(id|uid|uuid|identifier)|(row|case|record) ?(id|no|nr|number|names?)")
_COUNTER = re.compile(r"row|case|record|index|idx|#|no|nr|unnamed: 0|column 1|index level 0")
_OLDEST = 120  # years


def is_named_as_identifier(name: str) -> bool:
    """Whether a column's name says that its values are labels and not amounts, as 'patient' and 'area_id' do."""
    return bool(_SUBJECT.fullmatch(words := _words(name)) or _IDENTIFIER.fullmatch(words))


def words_of(name: str) -> list[str]:
    """The words of a column's name, in lower case, however they are parted."""
    return _words(name).split()


def _words(name: str) -> str:
    return name_key(re.sub(r"(?<=[a-z])(?=[A-Z])|[.-]", " ", name))


def why_useless(column: Column) -> str | None:
    """Why a column can teach nothing about new rows, if so."""
    values = column.values[~np.isnan(column.values)]
    if not len(values):
        return "it is empty"
    if column.kind in ("date", "text") or not all_whole(values):
        return None
    if column.kind == "number" and not is_named_as_identifier(column.name):
        return "it is an identifier that numbers the rows" if _numbers_the_rows(column.name, values) else None
    distinct, cells = len(column.levels) or len(np.unique(values)), len(values)
    least = 2 if is_named_as_identifier(column.name) else 8
    if distinct == cells >= least or (distinct > 20 and 4 * distinct > 3 * cells):
        return "it is an identifier, different in nearly every row"
    return None


def _numbers_the_rows(name: str, values: np.ndarray) -> bool:
    """Whether whole numbers are all different, and either fill their range or are named as a counter."""
    lowest, highest, cells = values.min(), values.max(), len(values)
    fills_range = cells >= 10 and cells - 1 <= highest - lowest < 1.25 * cells
    could_be_ages = lowest > 1 and highest < _OLDEST
    if _COUNTER.fullmatch(_words(name)):
        counts = fills_range or name != "NO" or bool((np.diff(values) > 0).all())  # NO is also a gas
    else:
        counts = fills_range and not could_be_ages
    return counts and cells > 2 and len(np.unique(values)) == cells
