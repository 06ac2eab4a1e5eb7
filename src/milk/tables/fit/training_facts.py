"""What a model remembers of its training, besides how to predict."""

from typing import Any, Self

from milk._core.record import Record, record
from milk._core.soundness import check_array, require
from milk._runtime.types import Array, Floats
from milk.tables.fit.decisions import Aim
from milk.tables.fit.seen_rows import SeenRows
from milk.tables.read.feature import TableFeature


@record
class TrainingFacts(Record):
    """
    Attributes
    ----------
    target : TableFeature
        How to read the target in a new table.
    baseline : ndarray or None
        The base rates, or the mean.
    positive : int or None
        A position in the classes.
    groups, time : list of str, str or None
        The columns that decided the split.
    summary : dict
        Plain data for people: the `version`, `rows`, `learner`, `split`, `split_reason` and `held_out` scores.
    seen : SeenRows or None
        What `score` recognises the training rows by.
    """

    target: TableFeature
    baseline: Floats | None
    positive: int | None
    aim: Aim
    groups: list[str]
    time: str | None
    summary: dict[str, Any]
    seen: SeenRows | None = None

    @classmethod
    def unknown(cls, target: str, classes: Array) -> Self:
        """For a model from milk 1.0, which kept none."""
        feature = TableFeature(target, "category", [str(label) for label in classes.tolist()], notation="")
        return cls(feature, None, 1 if len(classes) == 2 else None, Aim(), [], None, {})

    def check(self, classes: Array | None) -> None:
        """For the `_check` of a model of these classes, or of numbers."""
        count = 0 if classes is None else len(classes)
        require(self.positive is None or 0 <= self.positive < count, "positive must be one of the classes")
        require(len(self.target.levels) == count, "the target must have a level for each class")
        if self.baseline is not None:
            check_array("baseline", self.baseline, count or 1)
