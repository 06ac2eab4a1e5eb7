"""Training data, checked once and then shared by every step and fold."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Self, TypeAlias

import numpy as np

from milk._core.inputs import Rows, as_weights, check_length, take
from milk._core.labels import check_classes, encode
from milk._core.options import check_number
from milk._runtime.types import Array, Floats, Ints

ClassWeight: TypeAlias = str | Mapping[Any, float] | None


@dataclass(frozen=True, eq=False)
class TrainingSet:
    """Examples and their labels. Every class has a row, and every weight is positive."""

    features: Rows
    codes: Ints
    classes: Array
    weights: Floats | None = None
    origins: Ints | None = None
    source: tuple[Ints, Array] | None = None
    """The caller's codes and classes, once these rows are a subset or have been relabelled."""

    @classmethod
    def read(cls, features: Rows, labels: Any, weights: Any = None, origins: Any = None) -> Self:
        """Check the labels, weights and origins of features already read. Rows of weight zero are left out."""
        data = cls.read_any_classes(features, labels, weights, origins)
        check_classes(data.codes, data.classes)
        return data

    @classmethod
    def read_any_classes(cls, features: Rows, labels: Any, weights: Any, origins: Any) -> Self:
        """`read`, however few or many the classes."""
        if not len(features):
            raise ValueError("features is empty: it has no rows.")
        if labels is None:
            raise ValueError("labels is None, but this learner needs a label for each row.")
        codes, classes = encode(labels)
        check_length("labels", codes, len(features))
        if origins is not None:
            origins = encode(origins, "origins")[0]
            check_length("origins", origins, len(features))
        data = cls(features, codes, classes, None if weights is None else as_weights(weights, len(codes)), origins)
        if data.weights is not None and not data.weights.all():
            data = data.take(np.flatnonzero(data.weights))
        return data

    @classmethod
    def unlabelled(cls, features: Rows) -> Self:
        """Examples for a step that needs no labels."""
        return cls(features, np.zeros(len(features), np.intp), np.zeros(1, np.intp))

    def __len__(self) -> int:
        return len(self.codes)

    @property
    def labels(self) -> Array:
        return self.classes[self.codes]

    def take(self, rows: Ints) -> Self:
        """Some of the rows. Classes that none of them has are dropped."""
        codes = self.codes[rows]
        present = np.bincount(codes, minlength=len(self.classes)) > 0
        source_codes, source_classes = self.source or (self.codes, self.classes)
        return type(self)(
            take(self.features, rows),
            codes if present.all() else (np.cumsum(present) - 1)[codes],
            self.classes[present],
            None if self.weights is None else self.weights[rows],
            None if self.origins is None else self.origins[rows],
            (source_codes[rows], source_classes),
        )

    def with_features(self, features: Rows) -> Self:
        """The same examples, described anew."""
        return replace(self, features=features)

    def binary_problem(self, sides: Ints) -> Self:
        """The rows whose class has a side, -1 or +1, relabelled 0 and 1."""
        row_sides = sides[self.codes]
        rows = np.flatnonzero(row_sides)
        return replace(self.take(rows), codes=(row_sides[rows] > 0).astype(np.intp), classes=np.arange(2))

    def require_two_classes(self, learner: object) -> None:
        """Refuse more classes than a binary learner can tell apart."""
        if len(self.classes) != 2:
            raise ValueError(
                f"{type(learner).__name__} is binary: it needs two classes, but labels has {len(self.classes)}. "
                "Wrap it in one_against_one(...) or one_against_rest(...)."
            )

    def weighted(self, class_weight: ClassWeight) -> Floats | None:
        """Each row's weight times that of its class, or `None` if there are neither."""
        if class_weight is None:
            return self.weights
        codes, classes = self.source or (self.codes, self.classes)
        if isinstance(class_weight, Mapping):
            names = classes.tolist()
            if unknown := [label for label in class_weight if label not in names]:
                raise ValueError(f"class_weight names {unknown[0]!r}, which is not among the classes {names}.")
            factors = np.array([class_weight.get(label, 1) for label in names], float)[codes]
        else:
            totals = np.bincount(codes, self.weights)
            factors = totals.sum() / np.count_nonzero(totals) / totals[codes]
        return factors if self.weights is None else factors * self.weights


def check_class_weight(class_weight: Any) -> None:
    """Refuse all but `None`, 'balanced' and a mapping from labels to positive numbers."""
    if isinstance(class_weight, Mapping):
        for label, weight in class_weight.items():
            check_number(f"class_weight[{label!r}]", weight, above=0)
    elif class_weight is not None and not (isinstance(class_weight, str) and class_weight == "balanced"):
        raise ValueError(f"class_weight must be None, 'balanced' or a mapping, not {class_weight!r}.")
