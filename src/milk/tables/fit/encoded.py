"""Learners of matrices, made to take raw tables. Each gets the columns that suit it."""

from dataclasses import replace
from typing import Any

import numpy as np

from milk._core.answers import Answers
from milk._core.data import TrainingSet
from milk._core.inputs import Rows
from milk._core.learner import Learner
from milk._core.model import Model
from milk._core.raw import RawModel, RawTable
from milk._core.record import record
from milk._core.soundness import require
from milk._runtime.types import Array, Floats, Ints
from milk.supervised._encoding.smooth_columns import SmoothColumns
from milk.supervised._encoding.tree_columns import TreeColumns
from milk.tables.fit.encoding import TableEncoding


@record
class TableAdapter(RawModel):
    """A model of matrices, and the encoding that makes its matrix from a raw table."""

    encoding: SmoothColumns | TreeColumns
    model: Model
    rates: Floats | None = None
    """The classes' true shares, if `model` was trained as though they were equal."""

    def _check(self) -> None:
        super()._check()
        self.encoding.check(self.schema)
        if self.rates is not None:
            require(self.rates.shape == self._classes().shape and (self.rates > 0).all(), "each class must have a rate")

    def _classes(self) -> Array:
        return self.model._classes()

    def _has_probabilities(self) -> bool:
        return self.model._has_probabilities()

    def _probabilities(self, rows: Rows) -> Floats:
        probabilities = self.model._probabilities(self._matrix(rows))
        return probabilities if self.rates is None else _at_rates(probabilities, self.rates)

    def _codes_among(self, classes: Array, rows: Any) -> Ints:
        return self.model._codes_among(classes, self._matrix(self._read(rows)))

    def _values(self, rows: Rows) -> Floats:
        return self.model._values(self._matrix(rows))

    def _matrix(self, table: RawTable) -> Rows:
        return self.model._read(np.array(self.encoding.apply(table), np.float64))


@record
class EncodedModel(Model):
    """What milk 1.0 saved in place of a `TableAdapter`."""

    encoding: TableEncoding
    classifier: Model

    def _read(self, rows: Any) -> Rows:
        return self.classifier._read(self.encoding.apply(rows.cells))

    def _classes(self) -> Array:
        return self.classifier._classes()

    def _has_probabilities(self) -> bool:
        return self.classifier._has_probabilities()

    def _probabilities(self, rows: Rows) -> Floats:
        return self.classifier._probabilities(rows)

    def _codes_among(self, classes: Array, rows: Any) -> Ints:
        return self.classifier._codes_among(classes, self._read(rows))


def fit_table(learner: Learner, data: TrainingSet) -> tuple[Model, Answers | None]:
    """Train any prepared learner on a raw table. Held-out answers come too, if its training finds them anyway."""
    if learner._wants == "raw":
        return learner._fit_with_held_out(data.with_features(learner._read(data.features)))
    encoding, matrix = (SmoothColumns if learner._wants == "smooth" else TreeColumns).fit(data)
    model, held_out = learner._fit_with_held_out(data.with_features(learner._read(np.asarray(matrix, np.float64))))
    return TableAdapter(encoding, model, schema=data.features.schema), held_out


def with_true_rates(model: Model, held_out: Answers | None, data: TrainingSet) -> tuple[Model, Answers | None]:
    """Calibrate what `fit_table` gave for a learner of matrices that weighted every class equally."""
    assert isinstance(model, TableAdapter)
    rates = np.bincount(data.codes) / len(data)
    if held_out is None or held_out.probabilities is None:
        return replace(model, rates=rates), None
    return replace(model, rates=rates), Answers.of_probabilities(_at_rates(held_out.probabilities, rates))


def _at_rates(probabilities: Floats, rates: Floats) -> Floats:
    """Bayes' rule, from equal priors to these."""
    products = probabilities * rates
    shifted: Floats = products / products.sum(axis=1, keepdims=True)
    return shifted
