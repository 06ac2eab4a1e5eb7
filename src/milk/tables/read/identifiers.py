"""Telling the columns that name rows from those that describe them."""

import re

import numpy as np

from milk.tables.read.columns import Column
from milk.tables.read.numbers import all_whole
from milk.tables.read.sheet import name_key

_SUBJECT = "patient|subject|subj|participant|person|individual|donor|animal|mouse|customer|user|sample|specimen"
_IDENTIFIER = re.compile(
    rf"(.* )?(id|uid|uuid|identifier)|({_SUBJECT}) ?(id|no|nr|num|number|code|name)?"
    r"|(row|case|record) ?(id|no|nr|number|names?)?|index|idx|#|no|nr|unnamed: 0"
)


def is_named_as_identifier(name: str) -> bool:
    """Whether a column is called something like 'id', 'PatientID' or 'subject no.'."""
    words = re.sub(r"(?<=[a-z])(?=[A-Z])|[.-]", " ", name)
    return bool(_IDENTIFIER.fullmatch(name_key(words)))


def why_useless(column: Column) -> str | None:
    """Why a column can teach nothing about new rows, if so."""
    values = column.values[~np.isnan(column.values)]
    if not len(values):
        return "it is empty"
    if column.kind == "date" or not all_whole(values):
        return None
    distinct, cells = len(column.levels) or len(np.unique(values)), len(values)
    if is_named_as_identifier(column.name) and (distinct > 20 or 2 * distinct > cells):
        return "it is an identifier"
    if column.kind == "category" and (distinct == cells >= 8 or (distinct > 20 and 4 * distinct > 3 * cells)):
        return "it is an identifier or free text, different in nearly every row"
    if column.kind == "number" and distinct == cells >= 10 and values.max() < values.min() + 1.25 * cells:
        return "it is an identifier that numbers the rows"
    return None
