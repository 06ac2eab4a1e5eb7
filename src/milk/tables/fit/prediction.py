"""A model's answers for a table, and writing them beside a table's own columns."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import polars as pl

from milk._runtime.types import Array, Floats
from milk.tables.read.sheet import unused_name


@dataclass
class Predictions:
    """For each row of a table, a label with the probability of each class, or a number with its range.

    `labels` holds the numbers too. What a model does not give is `None`.
    """

    cells: pl.DataFrame = field(repr=False)
    classes: Array | None
    labels: Array
    probabilities: Floats | None
    ranges: Floats | None = None
    notes: list[str] = field(default_factory=list)
    losses: list[str] = field(default_factory=list, repr=False)
    """The notes on cells that the model could make no use of, or may have misread."""
    reasons: dict[str, pl.Series] = field(default_factory=dict, repr=False)
    """If they were asked for: `reason_1`, `contribution_1` and so on."""

    def to_frame(self) -> pl.DataFrame:
        """The table's own columns, `prediction`, then `p_<class>` for each class, or `low` and `high`."""
        labels = self.labels if self.labels.dtype.kind in "biuf" else self.labels.tolist()
        answers = {"prediction": pl.Series(labels, nan_to_null=True)}
        if self.ranges is not None:
            answers |= {"low": pl.Series(self.ranges[:, 0]), "high": pl.Series(self.ranges[:, 1])}
        if self.classes is not None and self.probabilities is not None:
            for label, column in zip(self.classes.tolist(), self.probabilities.T, strict=True):
                answers[f"p_{label}"] = pl.Series(column.round(8), nan_to_null=True)
        return beside(self.cells, answers | self.reasons)


def beside(cells: pl.DataFrame, answers: Mapping[str, pl.Series]) -> pl.DataFrame:
    """A table with more columns. One of its own that had such a name, say from an earlier run, gets 'input_'."""
    renamed = {name: unused_name(f"input_{name}", cells.columns) for name in answers if name in cells}
    return cells.rename(renamed).hstack([column.alias(name) for name, column in answers.items()])
