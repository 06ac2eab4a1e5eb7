"""The bases of all models."""

from collections.abc import Callable, Sequence
from dataclasses import field
from typing import Any, ClassVar

import numpy as np

from milk._core.inputs import Allowed, Names, Rows, as_matrix, match_columns
from milk._core.labels import positions
from milk._core.record import Record, record
from milk._core.soundness import require
from milk._runtime.memory import require_memory
from milk._runtime.types import Array, Floats, Ints


@record
class Model(Record):
    """What training gives. It never changes, and shares no memory with the caller's arrays.

    `apply` and `apply_many` check their input. The underscored methods take rows that `_read` has checked, and
    are how wrappers ask for labels or margins, whatever it is that `apply` gives.
    """

    column_names: Names = field(default=None, kw_only=True, repr=False)

    def apply(self, row: Any) -> Any:
        """The output for one example. The entries of a pandas row are matched by name."""
        outputs = self._outputs(self._read_row(row))
        return outputs.item(0) if isinstance(outputs, np.ndarray) and outputs.ndim == 1 else outputs[0]

    def apply_many(self, rows: Any) -> Any:
        """The output for each example, as an array. A frame's columns are matched by name."""
        try:
            table = self._read_table(rows)
        except (TypeError, ValueError) as error:
            if len(getattr(rows, "shape", ())) < 2:
                _suggest("apply_many takes several examples. For one, use apply.", error, lambda: self._read([rows]))
            raise
        return self._outputs(table)

    def _read_row(self, row: Any) -> Rows:
        named = self.column_names and hasattr(row, "iloc") and row.ndim == 1
        try:
            return self._read_table(row.to_frame().T) if named else self._read([row])
        except (TypeError, ValueError) as error:
            _suggest("apply takes one example. For several, use apply_many.", error, lambda: self._read_table(row))
            raise

    def _read_table(self, rows: Any) -> Rows:
        return self._read(match_columns(rows, self.column_names, "features"))

    def _read(self, rows: Any) -> Rows:
        """Check `rows`, and put them in the form that this model works on."""
        raise NotImplementedError

    def _outputs(self, rows: Rows) -> Any:
        """What `apply_many` gives."""
        raise NotImplementedError

    def _classes(self) -> Array:
        """The sorted labels to which `_codes` refers."""
        raise self._not_a_classifier()

    def _codes(self, rows: Rows) -> Ints:
        """Each row's predicted class."""
        raise self._not_a_classifier()

    def _margins(self, rows: Rows) -> Floats:
        """For two classes: how strongly each row leans to the larger label (above zero) or the smaller."""
        return 2.0 * self._codes(rows) - 1

    def _has_probabilities(self) -> bool:
        return False

    def _probabilities(self, rows: Rows) -> Floats:
        """Rows × classes, if `_has_probabilities`."""
        raise TypeError(f"{type(self).__name__} gives no probabilities.")

    def _values(self, rows: Rows) -> Floats:
        """For a regressor: each row's predicted number, as float64."""
        raise TypeError(f"{type(self).__name__} does not predict numbers: end with a regressor.")

    def _codes_among(self, classes: Array, rows: Any) -> Ints:
        """Read `rows`, and give their predictions as positions in `classes`, which may hold more than ours."""
        return positions(self._classes(), classes)[self._codes(self._read(rows))]

    def _first_readers(self) -> Sequence[Model]:
        """The models inside this one that take the same columns. One of them may be the one to match a frame's."""
        return ()

    def _name_columns(self, names: Names) -> None:
        self.column_names = names
        for model in self._first_readers() if names else ():
            model._name_columns(names)

    def _public(self) -> Any:
        """The object that the caller of `train` gets."""
        return self

    def _not_a_classifier(self) -> TypeError:
        return TypeError(f"{type(self).__name__} transforms features and gives no labels: end with a classifier.")


@record
class MatrixModel(Model):
    """A model of rows of `width` numbers."""

    _allow: ClassVar[Allowed] = "finite"

    width: int = field(kw_only=True, repr=False)

    def _check(self) -> None:
        super()._check()
        require(self.width > 0, "width must be positive")
        require(
            self.column_names is None or len(self.column_names) == self.width, "there must be a name for each column"
        )

    def _read(self, rows: Any) -> Rows:
        return as_matrix(rows, "features", allow=self._allow, columns=self.width)


@record
class Classifier(Model):
    """A model that predicts one of `classes`. Subclasses define `_codes`."""

    classes: Array

    def _check(self) -> None:
        super()._check()
        require(self.classes.ndim == 1 and len(self.classes), "classes must be a flat array, and not empty")

    def _outputs(self, rows: Rows) -> Any:
        return self.classes[self._codes(rows)]

    def _classes(self) -> Array:
        return self.classes


@record
class ProbabilisticClassifier(Classifier):
    """A classifier that predicts its most probable class. Subclasses define `_probabilities`."""

    def probabilities(self, rows: Any) -> Floats:
        """For each row, the probability of each of `classes`."""
        table = self._read_table(rows)
        self._require_room(table)
        return self._probabilities(table)

    def _require_room(self, rows: Rows) -> None:
        require_memory(8 * len(rows) * len(self.classes), "A number for each row and class", "Take fewer rows at once.")

    def _has_probabilities(self) -> bool:
        return True

    def _codes(self, rows: Rows) -> Ints:
        codes: Ints = self._probabilities(rows).argmax(axis=1)
        return codes

    def _margins(self, rows: Rows) -> Floats:
        probabilities = self._probabilities(rows)
        return probabilities[:, 1] - probabilities[:, 0]


@record
class Regressor(Model):
    """A model that predicts a number. Subclasses define `_values`."""

    def _outputs(self, rows: Rows) -> Any:
        return self._values(rows)

    def _not_a_classifier(self) -> TypeError:
        return TypeError(f"{type(self).__name__} predicts numbers and gives no labels, but a classifier is needed.")


def check_binary(*models: Model) -> None:
    """For `_check`: require one or more models of two classes, which take the same rows."""
    require({len(model._classes()) for model in models} == {2}, "a binary model must have two classes")
    require(len({np.shape(model._read([])) for model in models}) == 1, "the models must take rows of one length")


def _suggest(advice: str, error: Exception, read_otherwise: Callable[[], Rows]) -> None:
    """Raise `error` with `advice`, if the input that it refuses holds examples when it is read the other way."""
    try:
        examples = read_otherwise()
    except TypeError, ValueError:
        return
    if len(examples):
        raise type(error)(f"{error} {advice}") from None
