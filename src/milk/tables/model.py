"""The model of a table. Loading one needs this module, so it imports nothing heavy until it reads a table."""

from collections.abc import Mapping
from dataclasses import field
from typing import TYPE_CHECKING, Any, Literal, Self

import numpy as np

from milk._core.data import TrainingSet
from milk._core.errors import warn
from milk._core.labels import positions
from milk._core.learner import Learner
from milk._core.model import Model
from milk._core.record import Record, record
from milk._kernels.types import Array, Bools, Floats, Ints
from milk.tables.encoding import TableEncoding

if TYPE_CHECKING:
    from milk.tables.prediction import Predictions


@record
class TableFeature(Record):
    """A column as training found it."""

    name: str
    kind: Literal["number", "category", "date"]
    levels: list[str] = field(repr=False)
    unit: str = field(default="", repr=False)


@record
class EncodedModel(Record):
    """An encoding, and a classifier of what it gives. It may know only some of the `classes` asked about."""

    encoding: TableEncoding
    classifier: Model

    @classmethod
    def learn(cls, learner: Learner, data: TrainingSet, categorical: Bools, balanced: bool) -> Self:
        encoding = TableEncoding.learn(data.features, categorical)
        features = learner._read(encoding.apply(data.features))
        weights = data.weighted("balanced" if balanced else None)
        return cls(encoding, learner._fit(TrainingSet(features, data.codes, data.classes, weights, data.origins)))

    def codes(self, cells: Floats, classes: Array) -> Ints:
        return self.classifier._codes_among(classes, self.encoding.apply(cells))

    def probabilities(self, cells: Floats, classes: Array) -> Floats | None:
        """`None` if the classifier gives only labels."""
        if not hasattr(classifier := self.classifier._public(), "probabilities"):
            return None
        probabilities = np.zeros((len(cells), len(classes)))
        known = positions(self.classifier._classes(), classes)
        probabilities[:, known] = classifier.probabilities(self.encoding.apply(cells))
        return probabilities


@record
class TableModel(Record):
    """What `milk.train` gives: a classifier of tables, which finds its columns by name.

    Its methods take a path or a frame, and the keywords of `read_table`. Each column is read as the kind that
    it had in training. Unreadable cells and categories that training never saw give a warning.

    Attributes
    ----------
    target : str
    classes : ndarray
    features : list of TableFeature
        The `name` and `kind` of each column that it needs.
    notes : list of str
        What training had to say about its table.
    """

    target: str
    classes: Array
    features: list[TableFeature]
    model: EncodedModel = field(repr=False)
    keep_case: bool = field(repr=False)
    notes: list[str] = field(repr=False)

    def apply(self, row: Mapping[str, Any], **reading: Any) -> Any:
        """The label for one row, given as a mapping from column names to values."""
        if not hasattr(row, "items"):
            raise TypeError(f"row must map column names to values, not be a {type(row).__name__}.")
        return self.apply_many({name: [value] for name, value in row.items()}, **reading).item(0)

    def apply_many(self, table: Any, **reading: Any) -> Array:
        """The label for each row, in order."""
        return self._predict_aloud(table, reading).labels

    def probabilities(self, table: Any, **reading: Any) -> Floats:
        """For each row, the probability of each of `classes`."""
        probabilities = self._predict_aloud(table, reading).probabilities
        if probabilities is None:
            raise TypeError("This model's learner gives labels but no probabilities. Use apply_many.")
        return probabilities

    def predict(self, table: Any, **reading: Any) -> "Predictions":
        """Labels, probabilities and notes together, ready to be written beside the table's own columns."""
        from milk.tables.prediction import predict

        return predict(self, table, reading)

    def _predict_aloud(self, table: Any, reading: dict[str, Any]) -> "Predictions":
        predictions = self.predict(table, **reading)
        for note in predictions.losses:
            warn(note)
        return predictions

    def _check(self) -> None:
        used = self.model.encoding.columns
        if not len(used) or used.min() < 0 or used.max() >= len(self.features):
            raise ValueError("the encoding refers to columns that are not among the features")
        if len({feature.name for feature in self.features}) < len(self.features):
            raise ValueError("two features have the same name")
        if self.classes.ndim != 1 or (positions(self.model.classifier._classes(), self.classes) < 0).any():
            raise ValueError("the classifier has classes that the table model lacks")
