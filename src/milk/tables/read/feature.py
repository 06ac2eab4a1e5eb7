"""What a model remembers of a column. Loading a model needs this module, so it imports nothing heavy."""

from collections.abc import Sequence
from dataclasses import field
from typing import Literal

import numpy as np

from milk._core.record import Record, record
from milk._core.soundness import require
from milk._runtime.types import Ints

type Kind = Literal["number", "category", "date", "text"]
type Part = Literal["", "hour", "weekday", "month"]


@record
class TableFeature(Record):
    """A column as training found it, which is all that is needed to read it in a new table.

    Attributes
    ----------
    name, kind : str
    levels : list of str
        A category's values, in the order of their codes.
    unit : str
        What was written beside its numbers.
    notation : str or None
        Its decimal mark, its order of day, month and year, or how its times are written; '' if its cells showed
        none. It is `None` in a model from milk 1.0, which reads only the spellings that it read then.
    missing : list of str or None
        The markers of a missing value, if they are not the usual ones.
    binary : bool
        Whether its numbers were all 0 or 1, so that `True` and `no` may stand for them.
    parts : tuple of str
        The columns that it gives to the learner: '' for its own values, and the hour, weekday or month of a date.
    closed : bool
        Whether each of a category's levels was common, so that no new one is to be expected.
    """

    name: str
    kind: Kind
    levels: list[str] = field(repr=False)
    unit: str = field(default="", repr=False)
    notation: str | None = field(default=None, repr=False)
    missing: list[str] | None = field(default=None, repr=False)
    binary: bool = field(default=False, repr=False)
    parts: tuple[Part, ...] = field(default=("",), repr=False)
    closed: bool = field(default=False, repr=False)

    def _check(self) -> None:
        require(self.parts == ("",) or (self.parts and self.kind == "date"), "only a date has parts, and one at least")


def sources(features: Sequence[TableFeature]) -> Ints:
    """For each column that the learner is given, the position of the feature that it comes from."""
    return np.repeat(np.arange(len(features)), [len(feature.parts) for feature in features])
