"""What a report is drawn from: a model's answers for rows that it had not seen."""

from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from milk._core.answers import Answers
from milk._runtime.types import Array, Floats, Ints
from milk.tables.fit.decisions import Aim
from milk.tables.fit.intervals import Interval, Sample
from milk.tables.fit.table import Table
from milk.tables.report.explanation import Explanation


class Method(NamedTuple):
    """How the rows were held out and the model was made. `nfolds` and `seed` are `None` for a saved model."""

    split: Literal["random", "groups", "time"]
    sentence: str
    learner: str
    nfolds: int | None = None
    seed: int | None = None


class Standing(NamedTuple):
    """A learner's loss, and by how much it exceeds the best learner's on the same rows, with a 95% interval."""

    score: float
    difference: float
    interval: Interval


class Comparison(NamedTuple):
    """`standings` are by name, the best first. `loss` names their score. `of_members` is true for a blend's members."""

    standings: dict[str, Standing]
    loss: str = ""
    of_members: bool = False


@dataclass
class Evidence:
    """`rows` are the tested rows of the table, and the other arrays have an entry for each of them."""

    table: Table
    target: str
    labelled: int
    rows: Ints
    truth: Array
    """Positions in `classes`, or numbers if there are none."""
    classes: Array | None
    answers: Answers
    baseline: Floats
    """What is known without any column: the base rates (rows × classes), or the mean."""
    sample: Sample
    method: Method
    explanation: Explanation
    positive: int | None = None
    aim: Aim = field(default_factory=Aim)
    threshold: float | None = None
    comparison: Comparison = field(default_factory=lambda: Comparison({}))
    shuffled: Floats | None = None
    """Where rows were tested forward in time: the errors, 0 or 1 for classes, of rows that were shuffled instead."""
    ranges: Floats | None = None
    """For a saved regressor: each row's 90% range."""
