"""A trained model with all that stands between it and a table's cells. It needs no table library."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from milk._core.answers import Answers
from milk._core.labels import positions
from milk._core.learner import only_ours
from milk._core.model import Model
from milk._core.raw import ColumnKind, RawTable, Schema
from milk._core.record import Record, record
from milk._core.soundness import check_indices
from milk._runtime.memory import require_memory
from milk._runtime.threads import parallel_map
from milk._runtime.types import Array, Floats, Ints
from milk.tables.fit.decisions import BalancedRule, ThresholdRule
from milk.tables.read.feature import Kind

_BLOCK = 2**18  # cells. An encoding may make thirty times as many of them


@record
class Predictor(Record):
    """A model of raw tables, the columns that it must not see, and the rule that picks its classes."""

    model: Model
    hidden: Ints
    rule: ThresholdRule | BalancedRule | None = None

    def answers(self, table: RawTable, classes: Array | None) -> Answers:
        """In terms of `classes`, of which the model may know only some, or as numbers if there are none."""
        if classes is not None:
            require_memory(8 * len(table) * len(classes), "The probabilities", "Predict fewer rows at a time.")
        height = _BLOCK // table.cells.shape[1] + 1
        if len(table) <= height:
            return self._block_answers(table, classes)
        blocks = [table[start : start + height] for start in range(0, len(table), height)]
        parts = parallel_map(lambda block: self._block_answers(block, classes), blocks, parallel=self._ours)
        return Answers.gather(parts, [np.arange(len(table))], len(table))

    def expectations(self, table: RawTable, classes: Array | None) -> Floats:
        """Numbers, or rows × classes of probabilities. A model without any gives its answer a probability of 1."""
        answers = self.answers(table, classes)
        return answers.values if classes is None else probabilities_of(answers, len(classes))

    def threshold(self, classes: Array | None) -> float | None:
        """The probability above which the positive class is answered, if that is how answers are decided."""
        if isinstance(self.rule, ThresholdRule):
            return self.rule.threshold
        return 0.5 if classes is not None and len(classes) == 2 and self.model._has_probabilities() else None

    def check(self, schema: Schema, classes: Array | None) -> None:
        """For the `_check` of a model whose tables have this schema."""
        check_indices("hidden", self.hidden, len(schema.kinds))
        try:
            self.model._read(RawTable(schema, np.zeros((0, len(schema.kinds)))))
        except ValueError, IndexError:
            raise ValueError("the model refers to columns that are not among the features") from None
        if classes is not None and (classes.ndim != 1 or (positions(self.model._classes(), classes) < 0).any()):
            raise ValueError("the classifier has classes that the table model lacks")
        if self.rule:
            self.rule.check(len(self.model._classes()) if classes is not None else 0)

    def _block_answers(self, table: RawTable, classes: Array | None) -> Answers:
        model, table = self.model, without(table, self.hidden)
        if classes is None:
            return Answers(model._values(model._read(table)) if len(table) else np.empty(0))
        known = positions(model._classes(), classes)
        if not model._has_probabilities():
            return Answers(model._codes_among(classes, table))
        own, probabilities = model._probabilities(model._read(table)), np.zeros((len(table), len(classes)))
        probabilities[:, known] = own
        if self.rule:
            return Answers(known[self.rule.codes(own)], probabilities)
        # Ours always predict their most probable class, and so need not be asked twice.
        return Answers(known[own.argmax(axis=1)] if self._ours else model._codes_among(classes, table), probabilities)

    @cached_property
    def _ours(self) -> bool:
        return only_ours(self.model)


def without(table: RawTable, columns: Ints) -> RawTable:
    """The table with some columns of numbers made constant."""
    if not len(columns):
        return table
    cells = table.cells.copy()
    cells[:, columns] = 0
    return replace(table, cells=cells)


def probabilities_of(answers: Answers, classes: int) -> Floats:
    """The probabilities or, if there are none, 1 for the class that was answered."""
    if answers.probabilities is not None:
        return answers.probabilities
    return np.equal.outer(answers.values, np.arange(classes)).astype(float)


def schema_of(columns: Sequence[tuple[Kind, int]]) -> Schema:
    """From each column's kind and its number of levels. To a learner, a date is a number."""
    kinds: list[ColumnKind] = ["number" if kind == "date" else kind for kind, _ in columns]
    return Schema.coded(kinds, [levels if kind == "category" else 0 for kind, levels in columns])
