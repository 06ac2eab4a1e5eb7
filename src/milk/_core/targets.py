"""What a learner predicts: classes or numbers."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from milk._core.inputs import as_floats, as_sequence
from milk._core.labels import check_classes, encode, looks_continuous
from milk._core.options import check_number
from milk._runtime.types import Array, Floats, Ints

type ClassWeight = str | Mapping[Any, float] | None

_STRATA = 10  # ranges of a number, over which folds are balanced


@dataclass(frozen=True, eq=False)
class Classes:
    """Each row's label is `classes[codes]`. The classes are sorted, and each has a row."""

    codes: Ints
    classes: Array
    source: Classes | None = None
    """The same rows under the caller's classes, which `class_weight` names, once some are dropped or merged."""

    @classmethod
    def read(cls, labels: Any) -> Self:
        return cls(*encode(labels))

    def check(self) -> None:
        """Refuse labels from which no classifier can be learnt."""
        check_classes(self.codes, self.classes)

    @property
    def values(self) -> Ints:
        """What a perfect model would answer, in the form of `Answers.values`."""
        return self.codes

    @property
    def labels(self) -> Array:
        return self.classes[self.codes]

    @property
    def strata(self) -> Ints:
        """The kinds of row that every fold should have its share of."""
        return self.codes

    def take(self, rows: Ints) -> Self:
        """Some of the rows. Classes that none of them has are dropped."""
        codes, source = self.codes[rows], self.source or self
        present = np.bincount(codes, minlength=len(self.classes)) > 0
        codes = codes if present.all() else (np.cumsum(present) - 1)[codes]
        return type(self)(codes, self.classes[present], Classes(source.codes[rows], source.classes))

    def class_weights(self, class_weight: str | Mapping[Any, float], weights: Floats | None) -> Floats:
        """The weight of each row's class. 'balanced' gives the classes equal totals."""
        source = self.source or self
        if isinstance(class_weight, Mapping):
            names = source.classes.tolist()
            if unknown := [label for label in class_weight if label not in names]:
                raise ValueError(f"class_weight names {unknown[0]!r}, which is not among the classes {names}.")
            return np.array([class_weight.get(label, 1) for label in names], float)[source.codes]
        totals = np.bincount(source.codes, weights)
        balancing: Floats = totals.sum() / np.count_nonzero(totals) / totals[source.codes]
        return balancing


@dataclass(frozen=True, eq=False)
class Numbers:
    """A finite float64 for each row."""

    values: Floats

    @classmethod
    def read(cls, labels: Any) -> Self:
        values = as_floats(labels, "The target").astype(np.float64)
        if values.ndim != 1 and values.shape[1:] != (1,):
            raise ValueError(f"The target must be flat, with one number a row, but has shape {values.shape}.")
        if not (finite := np.isfinite(values.ravel())).all():
            fault = "a missing value" if np.isnan(values.flat[row := int(finite.argmin())]) else "infinity"
            raise ValueError(f"The target has {fault} in row {row}. Drop that row, or fill it in.")
        return cls(values.ravel())

    def check(self) -> None:
        """Any numbers can be learnt, a constant included."""

    @property
    def labels(self) -> Floats:
        return self.values

    @property
    def strata(self) -> Ints:
        """Ranges that hold equally many rows."""
        edges = np.sort(self.values)[np.arange(1, _STRATA) * len(self.values) // _STRATA]
        return np.unique(edges).searchsorted(self.values)

    def take(self, rows: Ints) -> Self:
        return replace(self, values=self.values[rows])


type Target = Classes | Numbers


def guess_target(labels: Any) -> Target:
    """For a learner that does not say which it predicts: numbers if the labels look like measurements."""
    target = Classes.read(as_sequence(labels, "labels"))
    if target.classes.dtype.kind not in "iuf":
        return target
    sizes = np.bincount(target.codes)
    varied_fractions = (target.classes % 1).any() and (len(sizes) > 20 or len(sizes) == len(target.codes) > 2)
    return Numbers.read(target.labels) if varied_fractions or looks_continuous(sizes) else target


def check_class_weight(class_weight: Any) -> None:
    """Refuse all but `None`, 'balanced' and a mapping from labels to positive numbers."""
    if isinstance(class_weight, Mapping):
        for label, weight in class_weight.items():
            check_number(f"class_weight[{label!r}]", weight, above=0)
    elif class_weight is not None and not (isinstance(class_weight, str) and class_weight == "balanced"):
        raise ValueError(f"class_weight must be None, 'balanced' or a mapping, not {class_weight!r}.")
