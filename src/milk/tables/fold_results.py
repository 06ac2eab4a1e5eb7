"""What happens in one of `evaluate`'s folds. It needs no table library, so an executor's workers load none."""

from dataclasses import dataclass, replace
from typing import NamedTuple

from milk._core.answers import Answers
from milk._core.data import TrainingSet
from milk._core.folds import Folds
from milk._core.learner import Learner
from milk._runtime.types import Floats
from milk.tables.explain.scrambling import ScramblePlan, Scrambles
from milk.tables.fit.procedure import Procedure, classes_of


class FoldResult(NamedTuple):
    answers: Answers
    threshold: float | None
    scrambles: Scrambles | None
    inner: Answers | None
    """From the last fold only: the learner's own held-out answers for the training rows, and its members'."""


@dataclass(frozen=True)
class FoldTest:
    """Trains without one fold, and predicts it. It pickles, so that it can run in another process."""

    procedure: Procedure
    plan: ScramblePlan | None = None
    """How to measure the columns' importance, if that is wanted."""

    def __call__(self, learner: Learner, data: TrainingSet, folds: Folds, fold: int) -> FoldResult:
        train, test, classes = folds.train(fold), folds.test(fold), classes_of(data)
        predictor, inner = self.procedure.fit(learner, data.take(train))

        def predict(cells: Floats) -> Floats:
            return predictor.expectations(replace(data.features, cells=cells), classes)

        return FoldResult(
            predictor.answers(data.features.take(test), classes),
            predictor.threshold(classes),
            self.plan.run(predict, data, train, test, 1 / len(folds)) if self.plan else None,
            inner if fold == len(folds) - 1 else None,
        )
