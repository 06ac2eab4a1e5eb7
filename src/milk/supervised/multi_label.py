"""Rows that each have any number of labels."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np

from milk._core.data import TrainingSet
from milk._core.inputs import Rows
from milk._core.labels import MAX_CLASSES, encode_sets
from milk._core.learner import Wrapper
from milk._core.model import Model, check_binary
from milk._core.record import record
from milk._core.soundness import require
from milk._core.targets import Classes
from milk._runtime.threads import parallel_map
from milk._runtime.types import Array, Bools

__all__ = ["one_by_one"]


class _LabelSets(Classes):
    """Each combination of labels, as a tuple, is one class."""

    @classmethod
    def read(cls, labels: Any) -> Self:
        members, names = encode_sets(labels)
        return super().read([tuple(names[has].tolist()) for has in members])

    def check(self) -> None:
        """There may be any number of combinations."""


@record
class one_by_one(Wrapper):
    """Train `base` once for each label, on whether a row has it. `apply` gives a sorted list, which may be empty.

    >>> from milk.supervised.logistic import logistic_learner
    >>> features, labels = [[0, 0], [0, 1], [1, 0], [1, 1]], [[], ["tall"], ["red"], ["red", "tall"]]
    >>> model = one_by_one(logistic_learner()).train(features, labels)
    >>> model.apply([1, 1]), model.apply([0, 0])
    (['red', 'tall'], [])
    """

    _target = _LabelSets

    def _require_single_labels(self) -> None:
        raise TypeError(
            "one_by_one gives a list of labels for each row, but a single label is needed here. Put any tuning or "
            "wrapper inside it, as in one_by_one(gridsearch(...)), and cross-validate its base on one label at a time."
        )

    def _fit(self, data: TrainingSet) -> MultiLabelModel:
        members, names = encode_sets(data.classes)
        universal = members.sum(axis=0) == len(members)
        if universal.all():
            raise ValueError("labels is the same in every row, so there is nothing to learn.")
        if len(names) > MAX_CLASSES:
            raise ValueError(f"labels has {len(names)} different labels, but the most allowed is {MAX_CLASSES}.")

        def fit(has: Bools) -> Model:
            codes = has[data.codes].astype(np.intp)
            model: Model = self.base._fit(replace(data, target=Classes(codes, np.arange(2))))
            return model

        models = parallel_map(fit, members.T[~universal], parallel=self._threadable())
        return MultiLabelModel(names, universal, tuple(models))


@record
class MultiLabelModel(Model):
    """One of `models` for each of `classes`, save the `universal` ones that every training row had."""

    classes: Array
    universal: Bools
    models: tuple[Model, ...]

    def _check(self) -> None:
        check_binary(*self.models)
        fits = self.classes.shape == self.universal.shape == (len(self.models) + self.universal.sum(),)
        require(fits, "there must be a model for each class that is not universal")

    def _first_readers(self) -> Sequence[Model]:
        return self.models

    def _read(self, rows: Any) -> Rows:
        return self.models[0]._read(rows)

    def _outputs(self, rows: Rows) -> Any:
        members = np.ones((len(self.classes), len(rows)), bool)
        members[~self.universal] = [model._codes(model._read(rows)) for model in self.models]
        return np.fromiter((self.classes[has].tolist() for has in members.T), object, len(rows))
