"""The model of a table. Loading one needs this module, so it imports nothing heavy until it reads a table."""

from collections.abc import Callable, Mapping
from dataclasses import field, replace
from typing import TYPE_CHECKING, Any, Self, TypeVar

import numpy as np

from milk._core.data import TrainingSet
from milk._core.labels import positions
from milk._core.learner import Learner, only_ours
from milk._core.model import Model
from milk._core.record import Record, derived, record
from milk._runtime.errors import warn
from milk._runtime.memory import require_memory
from milk._runtime.threads import parallel_map
from milk._runtime.types import Array, Bools, Floats, Ints
from milk.tables.fit.encoding import TableEncoding
from milk.tables.read.feature import TableFeature, sources

if TYPE_CHECKING:
    import polars as pl

    from milk.tables.fit.prediction import Predictions
    from milk.tables.read.new_table import Rows
    from milk.tables.read.one_row import RowReader

Result = TypeVar("Result")

_BLOCK = 2**19  # encoded cells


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
        return cls(encoding, learner._fit(replace(data, features=features, weights=weights)))

    def codes(self, cells: Floats, classes: Array) -> Ints:
        """Each row's prediction, as a position in `classes`."""
        return np.concatenate(self._in_blocks(lambda _, rows: self.classifier._codes_among(classes, rows), cells))

    def answers(self, cells: Floats, classes: Array) -> tuple[Ints, Floats | None]:
        """`codes` and, unless the classifier gives only labels, the probability of each of `classes`."""
        if not hasattr(classifier := self.classifier._public(), "probabilities"):
            return self.codes(cells, classes), None
        require_memory(8 * len(cells) * len(classes), "The probabilities", "Predict fewer rows at a time.")
        probabilities, known = np.zeros((len(cells), len(classes))), positions(self.classifier._classes(), classes)

        def fill(block: slice, rows: Floats) -> None:
            probabilities[block, known] = classifier.probabilities(rows)

        self._in_blocks(fill, cells)
        # Ours always predict their most probable class, and so need not be asked twice.
        codes = probabilities.argmax(axis=1) if self._ours else self.codes(cells, classes)
        return codes, probabilities

    def _in_blocks(self, function: Callable[[slice, Floats], Result], cells: Floats) -> list[Result]:
        """Encode a block of rows at a time, since indicators can make a table thirty times as large."""
        height = _BLOCK // len(self.encoding.columns) + 1
        blocks = [slice(start, start + height) for start in range(0, len(cells) or 1, height)]
        return parallel_map(lambda rows: function(rows, self.encoding.apply(cells[rows])), blocks, parallel=self._ours)

    @derived
    def _ours(self) -> bool:
        return only_ours(self.classifier)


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
        if not reading and (read := self._row_reader.read(row)):
            return self.classes.item(self.model.codes(read[0], self.classes)[0])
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
        from milk.tables.read.new_table import NewTable

        new = NewTable(self.features, self.keep_case, table, reading)
        predictions = self._predictions(new.whole())
        drift = self._warnings(new.sample)
        predictions.notes, predictions.losses = new.notes + drift, new.losses + drift
        return predictions

    def _predictions(self, rows: "Rows") -> "Predictions":
        from milk.tables.fit.prediction import Predictions

        codes, probabilities = self.model.answers(rows.cells, self.classes)
        return Predictions(rows.sheet.cells, self.classes, self.classes[codes], probabilities)

    def _frame(self, rows: "Rows") -> "pl.DataFrame":
        """What `milk predict` writes for a batch of rows."""
        return self._predictions(rows).to_frame()

    def _warnings(self, sample: "Rows") -> list[str]:
        """Sentences on how a sample of new rows differs from the training rows."""
        return []

    @derived
    def _row_reader(self) -> "RowReader":
        from milk.tables.read.one_row import RowReader

        return RowReader(self.features, self.keep_case)

    def _predict_aloud(self, table: Any, reading: dict[str, Any]) -> "Predictions":
        predictions = self.predict(table, **reading)
        for note in predictions.losses:
            warn(note)
        return predictions

    def _check(self) -> None:
        used = self.model.encoding.columns
        if not len(used) or used.min() < 0 or used.max() >= len(sources(self.features)):
            raise ValueError("the encoding refers to columns that are not among the features")
        if len({feature.name for feature in self.features}) < len(self.features):
            raise ValueError("two features have the same name")
        if self.classes.ndim != 1 or (positions(self.model.classifier._classes(), self.classes) < 0).any():
            raise ValueError("the classifier has classes that the table model lacks")
