"""A model's answers for a table, and writing them beside a table's own columns."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import polars as pl

from milk._runtime.types import Array, Floats
from milk.tables.read.sheet import unused_name


@dataclass
class Predictions:
    """For each row of a table, a label and, if the learner gives them, the probability of each class."""

    cells: pl.DataFrame = field(repr=False)
    classes: Array
    labels: Array
    probabilities: Floats | None
    notes: list[str] = field(default_factory=list)
    losses: list[str] = field(default_factory=list, repr=False)
    """The notes on cells that the model could make no use of, or may have misread."""

    def to_frame(self) -> pl.DataFrame:
        """The table's own columns, `prediction`, then `p_<class>` for each class."""
        answers = {"prediction": pl.Series(self.labels.tolist())}
        if self.probabilities is not None:
            for label, column in zip(self.classes.tolist(), self.probabilities.T, strict=True):
                answers[f"p_{label}"] = pl.Series(column.round(8), nan_to_null=True)
        return beside(self.cells, answers)


def beside(cells: pl.DataFrame, answers: Mapping[str, pl.Series]) -> pl.DataFrame:
    """A table with more columns. One of its own that had such a name, say from an earlier run, gets 'input_'."""
    renamed = {name: unused_name(f"input_{name}", cells.columns) for name in answers if name in cells}
    return cells.rename(renamed).hstack([column.alias(name) for name, column in answers.items()])
