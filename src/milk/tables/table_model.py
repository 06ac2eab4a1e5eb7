"""The model of a table. Loading one needs this module, so it imports nothing heavy until it reads a table."""

from __future__ import annotations  # so that signatures can be inspected without the imports for type checking

from collections.abc import Mapping, Sequence, Sized
from dataclasses import field
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from milk._core.answers import Answers
from milk._core.raw import RawTable, Schema
from milk._core.record import Record, record
from milk._core.soundness import check_indices, require
from milk._runtime.errors import warn
from milk._runtime.types import Array, Floats
from milk.tables.explain.background import check_rows, guessed_rows
from milk.tables.explain.familiar import FamiliarValues
from milk.tables.explain.shapley import Explainer
from milk.tables.fit.encoded import EncodedModel
from milk.tables.fit.predictor import Predictor, schema_of
from milk.tables.fit.ranges import Ranges
from milk.tables.fit.training_facts import TrainingFacts
from milk.tables.read.feature import TableFeature, sources

if TYPE_CHECKING:
    import polars as pl

    from milk.tables.fit.prediction import Predictions
    from milk.tables.read.new_table import NewTable, Rows
    from milk.tables.read.one_row import RowReader
    from milk.tables.report.reports import Report

_LEVEL = 0.9
_NO_SUMMARY = {"version": "1.0.0"} | dict.fromkeys(["rows", "learner", "split", "split_reason", "held_out"])


@record
class TableModel(Record):
    """What `milk.train` gives: a classifier or a regressor of tables, which finds its columns by name.

    Its methods take a path or a frame, and the keywords of `read_table`. Each column is read as it was in training.
    Unreadable cells, and columns that are unlike those of training, give a warning.

    Attributes
    ----------
    target : str
    task : {'classification', 'regression'}
    classes : ndarray or None
    positive, threshold
        The positive class, and the probability above which it is answered. Without one, both are `None`.
    features : list of TableFeature
        The `name` and `kind` of each column that it needs.
    notes : list of str
        What training had to say about its table.
    summary : dict
        How it was trained: the `version`, `rows`, `learner`, `split`, `split_reason` and `held_out` scores.
    """

    target: str
    classes: Array | None
    features: list[TableFeature]
    model: Predictor | EncodedModel = field(repr=False)
    keep_case: bool = field(repr=False)
    notes: list[str] = field(repr=False)
    facts: TrainingFacts | None = field(default=None, repr=False)
    conformal: Ranges | None = field(default=None, repr=False)
    background: Floats | None = field(default=None, repr=False)
    familiar: FamiliarValues | None = field(default=None, repr=False)

    @property
    def task(self) -> str:
        return "regression" if self.classes is None else "classification"

    @property
    def positive(self) -> Any:
        return None if self.classes is None or self._facts.positive is None else self.classes.item(self._facts.positive)

    @property
    def threshold(self) -> float | None:
        return self._predictor.threshold(self.classes)

    @property
    def summary(self) -> dict[str, Any]:
        return self._facts.summary

    def apply(self, row: Mapping[str, Any], **reading: Any) -> Any:
        """The label or the number for one row, given as a mapping from column names to values."""
        if not hasattr(row, "items"):
            raise TypeError(f"row must map column names to values, not be a {type(row).__name__}.")
        return self._labels(self._answers(self._read_row(row, reading))).item(0)

    def apply_many(self, table: Any, **reading: Any) -> Array:
        """The label or the number for each row, in order."""
        return self._labels(self._answers(self._read(table, reading)))

    def probabilities(self, table: Any, **reading: Any) -> Floats:
        """For each row, the probability of each of `classes`. One row, as `apply` takes it, gives a flat array."""
        if self.classes is None:
            raise TypeError("This model predicts a number, so it has no probabilities. Use ranges.")
        one = _is_one_row(table)
        probabilities = self._answers((self._read_row if one else self._read)(table, reading)).probabilities
        if probabilities is None:
            raise TypeError("This model's learner gives labels but no probabilities. Use apply_many.")
        return probabilities[0] if one else probabilities

    def ranges(self, table: Any, level: float = _LEVEL, **reading: Any) -> Floats:
        """For each row, a low and a high that hold its true value with probability `level`. One row gives a pair."""
        if self.conformal is None:
            raise TypeError("This model predicts classes, so it has no ranges. Use probabilities.")
        one = _is_one_row(table)
        cells = (self._read_row if one else self._read)(table, reading)
        ranges = self.conformal.around(self._answers(cells).values, cells, level)
        return ranges[0] if one else ranges

    def explain(self, table: Any, **reading: Any) -> pl.DataFrame:
        """Why each row gets its answer: a frame with `base`, and each feature's contribution (its Shapley value).

        A row sums to its prediction, or to the probability of the positive class or, among more than two classes, of
        the predicted one. `base` is the mean answer for typical training rows.
        """
        from milk.tables.explain.reasons import all_contributions

        cells = (self._read_row if _is_one_row(table) else self._read)(table, reading)
        return all_contributions([each.name for each in self.features], *self._contributions(cells))

    def info(self) -> dict[str, Any]:
        """What `milk info` shows, as plain data: the target, `summary`, and each of the `columns` with its kind."""
        facts: dict[str, Any] = {"task": self.task, "target": self.target}
        if self.classes is not None:
            facts |= {"classes": self.classes.tolist(), "positive": self.positive, "threshold": self.threshold}
        return facts | (self.summary or _NO_SUMMARY) | {"columns": {each.name: each.kind for each in self.features}}

    def predict(self, table: Any, level: float | None = None, explain: bool = False, **reading: Any) -> Predictions:
        """Labels and probabilities, or numbers and ranges, with notes, to be written beside the table's columns.

        `explain` adds each row's three largest contributions.
        """
        new = self._open(table, reading)
        predictions = self._predictions(new.whole(), level, explain)
        drift = self._warnings(new.sample)
        predictions.notes, predictions.losses = new.notes + drift, new.losses + drift
        return predictions

    def score(self, table: Any, **reading: Any) -> Report:
        """A report on a table that has the target, and whose rows the model has not seen."""
        from milk.tables.report.reports import report_on
        from milk.tables.report.scoring import evidence_of, labelled_table

        new = self._open(table, reading)
        rows = new.whole()
        labelled, cells = labelled_table(new, rows, self._facts.target, self.classes), self._raw(rows.cells, rows.texts)
        labelled.notes[:0] = self._warnings(new.sample)
        evidence = evidence_of(labelled, cells, self._predictor, self._facts, self.classes)
        if self.conformal:
            evidence.ranges = self.conformal.around(evidence.answers.values, cells.take(evidence.rows), _LEVEL)
        return report_on(evidence)

    def _frame(self, rows: Rows, level: float | None = None, explain: bool = False) -> pl.DataFrame:
        """What `milk predict` writes for a batch of rows."""
        return self._predictions(rows, level, explain).to_frame()

    def _warnings(self, sample: Rows) -> list[str]:
        """Sentences on how a sample of new rows differs from the training rows."""
        return self.familiar.warnings(self.features, sample.cells) if self.familiar else []

    def _predictions(self, rows: Rows, level: float | None, explain: bool) -> Predictions:
        from milk.tables.explain.reasons import leading_reasons
        from milk.tables.fit.prediction import Predictions

        if level is not None and self.conformal is None:
            raise ValueError("--level (level=) cannot apply: this model predicts classes, not a number. Leave it out.")
        answers = self._answers(cells := self._raw(rows.cells, rows.texts))
        level = _LEVEL if level is None else level
        ranges = self.conformal.around(answers.values, cells, level) if self.conformal else None
        predictions = Predictions(rows.sheet.cells, self.classes, self._labels(answers), answers.probabilities, ranges)
        if explain:
            predictions.reasons = leading_reasons([each.name for each in self.features], self._contributions(cells)[1])
        return predictions

    def _contributions(self, table: RawTable) -> tuple[Floats, Floats]:
        """Each row's base, and rows × features of what is added to it."""
        if self.classes is not None and len(self.classes) > 2:
            chosen = self._answers(table).values
        else:
            chosen = np.full(len(table), self._facts.positive or 0)

        def predict(cells: Floats) -> Floats:
            return self._predictor.expectations(self._raw(cells, table.texts), self.classes)

        explainer = Explainer(predict, self._background, sources(self.features), self._schema.columns("number"))
        return explainer.contributions(table.cells, chosen)

    def _open(self, table: Any, reading: Mapping[str, Any]) -> NewTable:
        from milk.tables.read.new_table import NewTable

        return NewTable(self.features, self.keep_case, table, reading)

    def _read(self, table: Any, reading: Mapping[str, Any]) -> RawTable:
        new = self._open(table, reading)
        rows = new.whole()
        for note in new.losses + self._warnings(new.sample):
            warn(note)
        return self._raw(rows.cells, rows.texts)

    def _read_row(self, row: Mapping[str, Any], reading: Mapping[str, Any]) -> RawTable:
        """A row of plain values is read without a table library, which is many times quicker."""
        read = None if reading else self._row_reader.read(row)
        if read and not (self.familiar and self.familiar.is_far(self.features, read[0][0])):
            return self._raw(*read)
        return self._read({name: [value] for name, value in row.items()}, reading)

    def _raw(self, cells: Floats, texts: Sequence[str]) -> RawTable:
        return RawTable(self._schema, cells, texts)

    def _answers(self, cells: RawTable) -> Answers:
        return self._predictor.answers(cells, self.classes)

    def _labels(self, answers: Answers) -> Array:
        return answers.values if self.classes is None else self.classes[answers.values]

    @cached_property
    def _schema(self) -> Schema:
        return schema_of([(each.kind, len(each.levels)) for each in self.features for _ in each.parts])

    @cached_property
    def _predictor(self) -> Predictor:
        return self.model if isinstance(self.model, Predictor) else Predictor(self.model, np.empty(0, np.intp))

    @cached_property
    def _facts(self) -> TrainingFacts:
        return self.facts or TrainingFacts.unknown(self.target, np.asarray(self.classes))

    @cached_property
    def _background(self) -> Floats:
        if isinstance(self.model, EncodedModel):
            return guessed_rows(self.model.encoding, len(self.features))
        return np.asarray(self.background)

    @cached_property
    def _row_reader(self) -> RowReader:
        from milk.tables.read.one_row import RowReader

        return RowReader(self.features, self.keep_case)

    def _check(self) -> None:
        width, names = len(sources(self.features)), {feature.name for feature in self.features}
        require(len(names) == len(self.features) > 0, "there must be features, and no two with the same name")
        require((self.classes is None) == (self.conformal is not None), "a model has either classes or ranges")
        require(self.facts or self.classes is not None, "a model of numbers must have facts")
        if isinstance(self.model, EncodedModel):
            check_indices("the encoding's columns", self.model.encoding.columns, width)
        self._predictor.check(self._schema, self.classes)
        if isinstance(self.model, Predictor):
            check_rows(self._background, self._schema)
        self._facts.check(self.classes)
        if self.conformal:
            self.conformal.check(width)
        if self.familiar:
            self.familiar.check(self.features)


def _is_one_row(table: Any) -> bool:
    """Whether this maps names to single values, and not to columns."""
    if not isinstance(table, Mapping):
        return hasattr(table, "items") and getattr(table, "ndim", None) == 1  # a pandas row
    return not any(isinstance(value, Sized) and not isinstance(value, str) for value in table.values())
