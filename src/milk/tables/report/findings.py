"""The findings that classes and numbers have in common."""

from typing import Any, ClassVar

import numpy as np
import polars as pl

from milk._runtime.types import Array
from milk.tables.report.evidence import Evidence


class Findings:
    """Figures and sentences drawn from the evidence. `Report` documents them."""

    task: ClassVar[str]
    _figures: ClassVar[tuple[str, ...]]
    """The attributes that `to_dict` takes as they are."""

    beats_baseline: bool
    verdict: str
    shuffled: float | None
    predictions: Array

    def __init__(self, evidence: Evidence) -> None:
        self._evidence, self._table = evidence, evidence.table
        self.rows, self.tested, self.columns = evidence.labelled, len(evidence.rows), evidence.table.kinds
        self.split, self.split_reason = evidence.method.split, evidence.method.sentence
        self.nfolds, self.comparison = evidence.method.nfolds, evidence.comparison.standings
        self.importances, self.effects = evidence.explanation.importances, evidence.explanation.effects
        self.importance_intervals = evidence.explanation.intervals

    @property
    def notes(self) -> list[str]:
        return ([] if self.beats_baseline else [self.verdict]) + self._cautions() + self._table.notes

    def to_dict(self) -> dict[str, Any]:
        """The findings as plain data, ready for JSON."""
        names = ["task", "verdict", "beats_baseline", "rows", "tested", "split", "split_reason", "nfolds"]
        return {
            **{name: getattr(self, name) for name in [*names, *self._figures, "shuffled"]},
            **self._evidence.explanation.to_dict(),
            "comparison": [{"learner": name, **each._asdict()} for name, each in self.comparison.items()],
            "columns": self.columns,
            "notes": self.notes,
        }

    def to_frame(self) -> pl.DataFrame:
        """The table's own columns, the held-out `prediction` and, for classes, `p_<class>` for each."""
        raise NotImplementedError

    def _cautions(self) -> list[str]:
        """Notes that the figures themselves call for."""
        return []

    def _for_every_row(self, values: Array, blank: Any) -> Array:
        """The values of the tested rows, spread over the whole table."""
        count = len(self._table.sheet.cells)
        if count == len(values):
            return values
        spread = np.full((count, *values.shape[1:]), blank)
        spread[self._evidence.rows] = values
        return spread
