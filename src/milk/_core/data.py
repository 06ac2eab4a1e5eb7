"""Training data, checked once and then shared by every step and fold."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from milk._core.folds import Folds, deal_folds
from milk._core.inputs import Rows, as_weights, check_length, take
from milk._core.labels import encode
from milk._core.targets import Classes, ClassWeight, Numbers, Target
from milk._runtime.types import Array, Floats, Ints


@dataclass(frozen=True, eq=False)
class TrainingSet:
    """Examples, what is to be predicted of them, and how they belong together. Every weight is positive."""

    features: Rows
    target: Target
    weights: Floats | None = None
    origins: Ints | None = None
    """A code for where each row came from. No split parts the rows of one origin."""
    times: Ints | None = None
    """Each row's rank in time. No split trains on rows that are later than those it tests."""

    @classmethod
    def read(cls, features: Rows, labels: Any, weights: Any = None, origins: Any = None, times: Any = None) -> Self:
        """Check all but `features`, and leave out rows of weight zero. `labels` are classes, unless a `Target`."""
        if not len(features):
            raise ValueError("features is empty: it has no rows.")
        target = labels if isinstance(labels, Classes | Numbers) else Classes.read(labels)
        check_length("labels", target.values, len(features))
        data = cls(
            features,
            target,
            None if weights is None else as_weights(weights, len(features)),
            None if origins is None else read_origins(origins, len(features)),
            None if times is None else _read_times(times, len(features)),
        )
        if data.weights is not None and not data.weights.all():
            data = data.take(np.flatnonzero(data.weights))
        data.target.check()
        return data

    @classmethod
    def unlabelled(cls, features: Rows) -> Self:
        """Examples for a step that needs no labels."""
        return cls(features, Classes(np.zeros(len(features), np.intp), np.zeros(1, np.intp)))

    def __len__(self) -> int:
        return len(self.target.values)

    @property
    def codes(self) -> Ints:
        """For a classifier: each row's position in `classes`."""
        return self._class_target().codes

    @property
    def classes(self) -> Array:
        return self._class_target().classes

    @property
    def values(self) -> Floats:
        """For a regressor: each row's number."""
        if not isinstance(self.target, Numbers):
            raise TypeError("A regressor predicts numbers, but it is inside a learner that needs a classifier.")
        return self.target.values

    @property
    def labels(self) -> Array:
        """The target as the caller gave it."""
        return self.target.labels

    def _class_target(self) -> Classes:
        if not isinstance(self.target, Classes):
            raise TypeError("The target is numbers, but a part of this learner, or a step before it, needs classes.")
        return self.target

    def folds(self, count: int, seed: int | None = None) -> Folds:
        """Up to `count` folds that respect `origins` and `times`. Without a `seed`, rows are dealt in their order."""
        return deal_folds(self.target.strata, count, self.origins, self.times, seed)

    def can_tune_on(self, folds: Folds) -> bool:
        """Whether some fold tests what it has learnt. None does if, for instance, each class is a single origin."""
        if not isinstance(self.target, Classes) or (self.origins is None and self.times is None):
            return folds.can_hold_out
        for fold in range(len(folds)):
            learnt = np.bincount(self.codes[folds.train(fold)], minlength=len(self.classes)) > 0
            if learnt.sum() > 1 and learnt[self.codes[folds.test(fold)]].any():
                return True
        return False

    def take(self, rows: Ints) -> Self:
        """Some of the rows. Classes that none of them has are dropped."""
        return self.with_rows(take(self.features, rows), rows)

    def with_rows(self, features: Rows, rows: Ints) -> Self:
        """New examples, each with the target, weight, origin and time of one of our `rows`."""
        parts: list[Any] = [None if part is None else part[rows] for part in (self.weights, self.origins, self.times)]
        return type(self)(features, self.target.take(rows), *parts)

    def with_features(self, features: Rows) -> Self:
        """The same examples, described anew."""
        return replace(self, features=features)

    def binary_problem(self, sides: Ints) -> Self:
        """The rows whose class has a side, -1 or +1, relabelled 0 and 1."""
        row_sides = sides[self.codes]
        part = self.take(rows := np.flatnonzero(row_sides))
        codes = (row_sides[rows] > 0).astype(np.intp)
        return replace(part, target=Classes(codes, np.arange(2), part._class_target().source))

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
        factors = self._class_target().class_weights(class_weight, self.weights)
        return factors if self.weights is None else factors * self.weights


def read_origins(origins: Any, rows: int) -> Ints:
    """A code for each row's origin."""
    codes = encode(origins, "origins").codes
    check_length("origins", codes, rows)
    return codes


def _read_times(times: Any, rows: int) -> Ints:
    """Each row's rank. Text is read as dates, since its alphabetical order need not be that of time."""
    ranks, moments = encode(times, "times")
    check_length("times", ranks, rows)
    if moments.dtype.kind not in "US":
        return ranks
    try:
        return encode(moments.astype("datetime64[us]"), "times").codes[ranks]
    except ValueError as error:
        raise ValueError(f"times must hold numbers, dates, or text such as '2024-01-31' ({error}).") from None
