"""Held-out predictions for the variants of a learner, as a grid search needs them."""

import itertools
from collections.abc import Sequence
from concurrent.futures import Executor
from functools import partial
from typing import Any, Protocol, runtime_checkable

import numpy as np

from milk._core.answers import Answers, probabilities_among, unanswered
from milk._core.data import TrainingSet
from milk._core.folds import Folds
from milk._core.inputs import take
from milk._core.learner import Learner
from milk._core.metrics import Needs
from milk._core.model import Model
from milk._core.validation import fit_fold
from milk._runtime.executors import map_tasks
from milk._runtime.threads import parallel_map
from milk._runtime.types import Array, Ints


class Trial:
    """Predicts folds with variants that were trained without them. This one trains each variant on its own.

    A subclass shares work among the variants, by overriding `batches` and `predict`, or `__call__` altogether.
    """

    fewest_folds = 1
    """How many folds repay the cost of a call."""
    screens = False
    """Whether `screen` is cheaper than a call."""

    def __init__(self, variants: Sequence[Any], data: TrainingSet, folds: Folds, needs: Needs) -> None:
        self.variants, self.data, self.folds, self.needs = variants, data, folds, needs

    def __call__(self, chosen: Ints, wanted: Ints) -> Array:
        """The `chosen` variants × all rows (× classes, for scores). Rows outside the `wanted` folds stay unanswered."""
        predictions = self.unanswered(len(chosen))

        def run(task: tuple[Ints, int]) -> None:
            batch, fold = task
            predictions[batch[:, None], self.folds.test(fold)] = self.predict(chosen[batch], fold)

        threadable = all(self.variants[number]._threadable() for number in chosen)
        parallel_map(run, itertools.product(self.batches(chosen), wanted.tolist()), parallel=threadable)
        return predictions

    def screen(self, chosen: Ints, wanted: Ints) -> Array:
        """Rough labels. They agree with a call's on which rows are right, or else are -1."""
        return self(chosen, wanted)

    def batches(self, chosen: Ints) -> list[Ints]:
        """Positions in `chosen`, in groups that `predict` takes together."""
        return list(np.arange(len(chosen))[:, None])

    def predict(self, variants: Ints, fold: int) -> Array:
        """For one batch: its variants × the rows that the fold tests."""
        training = self.data.take(self.folds.train(fold))
        return np.array([self.predict_with(fit_fold(self.variants[number], training), fold) for number in variants])

    def predict_with(self, model: Model, fold: int) -> Array:
        """One model's predictions for the rows that a fold tests."""
        rows = take(self.data.features, self.folds.test(fold))
        if self.needs in ("labels", "numbers"):
            return Answers.of_model(model, rows, self.data.target).values
        if model._has_probabilities():
            return probabilities_among(model, rows, self.data.classes)
        if self.needs == "scores" and len(self.data.classes) == 2:
            return np.outer(model._margins(model._read(rows)), [-1, 1])
        raise TypeError(f"measure needs probabilities, but {type(model._public()).__name__} gives none.")

    def unanswered(self, variants: int) -> Array:
        classes = (len(self.data.classes),) if self.needs in ("scores", "probabilities") else ()
        return unanswered((variants, len(self.data), *classes), codes=self.needs == "labels")


@runtime_checkable
class SharesWork(Protocol):
    """A learner whose variants can be tried more cheaply together than one by one."""

    @classmethod
    def _trial(cls, variants: Sequence[Any], data: TrainingSet, folds: Folds, needs: Needs) -> Trial: ...


def trial_of(variants: Sequence[Learner], data: TrainingSet, folds: Folds, needs: Needs) -> Trial:
    """The trial that the variants' class offers, if they have the same one."""
    first = variants[0]
    shares = isinstance(first, SharesWork) and all(type(variant) is type(first) for variant in variants)
    return (first._trial if shares else Trial)(variants, data, folds, needs)  # type: ignore[attr-defined]


class ExecutorTrial(Trial):
    """Has a task for each fold, inside which the variants still share their work."""

    def __init__(self, executor: Executor, *arguments: Any) -> None:
        super().__init__(*arguments)
        self.executor = executor

    def __call__(self, chosen: Ints, wanted: Ints) -> Array:
        variants, predictions = [self.variants[number] for number in chosen], self.unanswered(len(chosen))
        task = partial(predict_one_fold, variants, self.data, self.folds, self.needs)
        parts = map_tasks(task, wanted.tolist(), self.executor, threadable=all(each._threadable() for each in variants))
        for fold, part in zip(wanted, parts, strict=True):
            predictions[:, self.folds.test(fold)] = part
        return predictions


def predict_one_fold(variants: Sequence[Learner], data: TrainingSet, folds: Folds, needs: Needs, fold: int) -> Array:
    """All the variants × the rows that one fold tests."""
    return trial_of(variants, data, folds, needs)(np.arange(len(variants)), np.array([fold]))[:, folds.test(fold)]
