"""The one cross-validation: training without each fold, and predicting it."""

import functools
from collections.abc import Callable, Sequence
from concurrent.futures import Executor
from typing import Any

import numpy as np

from milk._core.answers import Answers
from milk._core.data import TrainingSet
from milk._core.folds import Folds
from milk._core.inputs import Rows, take
from milk._core.learner import Learner
from milk._core.model import Model, ProbabilisticClassifier
from milk._core.record import record
from milk._core.targets import Classes
from milk._runtime.executors import map_tasks
from milk._runtime.progress import progress_bar
from milk._runtime.types import Floats

_MANY_ROWS = 5000  # above which one fold may hold several hundred MiB of kernel values, and has work for many threads
_LARGE_FOLDS_AT_ONCE = 3
_HUGE_ROWS = 200_000  # above which one fold may hold several GiB

type FoldTask[Result] = Callable[[Learner, TrainingSet, Folds, int], Result]
"""What to do with one fold, given a prepared learner, all the data, the folds and its number."""


@record
class OneClassModel(ProbabilisticClassifier):
    """Stands in for the model of a fold whose training rows all have the same class."""

    def _read(self, rows: Any) -> Rows:
        return rows

    def _probabilities(self, rows: Rows) -> Floats:
        return np.ones((len(rows), 1))


def fit_fold(learner: Learner, training: TrainingSet) -> Model:
    """Train on a part of the data, which may be left with a single class."""
    if isinstance(training.target, Classes) and len(training.classes) == 1:
        return OneClassModel(training.classes)
    return learner._fit(training)


def predict_fold(learner: Learner, data: TrainingSet, folds: Folds, fold: int, probabilities: bool = False) -> Answers:
    """The answers for the rows that a fold tests."""
    model = fit_fold(learner, data.take(folds.train(fold)))
    return Answers.of_model(model, take(data.features, folds.test(fold)), data.target, probabilities=probabilities)


def run_folds[Result](
    task: FoldTask[Result],
    learner: Learner,
    data: TrainingSet,
    folds: Folds,
    executor: Executor | None = None,
    progress: bool | None = None,
    wanted: Sequence[int] | None = None,
) -> list[Result]:
    """What `task` gives for each fold, or for those `wanted`. It must pickle if the executor needs that."""
    # Seeds are settled here, for every fold, so that a fold's is the same whichever others run, and wherever.
    learners = [learner._prepared() for _ in range(len(folds))]
    wanted = wanted or range(len(folds))
    with progress_bar("Cross-validating", len(wanted), progress) as advance:
        return map_tasks(
            functools.partial(_run_fold, task, data, folds),
            [(fold, learners[fold]) for fold in wanted],
            executor,
            threadable=learners[0]._threadable(),
            at_once=_folds_at_once(len(data)),
            advance=advance,
        )


def cross_validate(
    learner: Learner,
    data: TrainingSet,
    folds: Folds,
    executor: Executor | None = None,
    progress: bool | None = None,
    wanted: Sequence[int] | None = None,
    *,
    task: FoldTask[Answers] = predict_fold,
) -> Answers:
    """Each row's answer from the model that was trained without its fold."""
    parts = run_folds(task, learner, data, folds, executor, progress, wanted)
    return Answers.gather(parts, [folds.test(fold) for fold in wanted or range(len(folds))], len(data))


def _folds_at_once(rows: int) -> int | None:
    """How many folds may be in memory together, if there is a limit."""
    if rows > _HUGE_ROWS:
        return 1
    return _LARGE_FOLDS_AT_ONCE if rows > _MANY_ROWS else None


def _run_fold[Result](task: FoldTask[Result], data: TrainingSet, folds: Folds, item: tuple[int, Learner]) -> Result:
    fold, learner = item
    return task(learner, data, folds, fold)
