"""What happens in one of `evaluate`'s folds. It needs no table library, so an executor's workers load none."""

from dataclasses import dataclass, replace
from typing import NamedTuple

from milk._core.answers import Answers
from milk._core.data import TrainingSet
from milk._core.folds import Folds
from milk._core.learner import Learner
from milk._core.metrics import log_losses, squared_errors
from milk._runtime.types import Array, Floats
from milk.tables.explain.scrambling import ScramblePlan, Scrambles
from milk.tables.fit.procedure import Procedure, classes_of


class FoldResult(NamedTuple):
    answers: Answers
    threshold: float | None
    scrambles: Scrambles | None
    member_losses: dict[str, Floats]
    """For a blend: each member's loss on the training rows that it held out, and NaN on the others."""


@dataclass(frozen=True)
class FoldTest:
    """Trains without one fold, and predicts it. It pickles, so that it can run in another process."""

    procedure: Procedure
    plan: ScramblePlan | None = None
    """How to measure the columns' importance, if that is wanted."""

    def __call__(self, learner: Learner, data: TrainingSet, folds: Folds, fold: int) -> FoldResult:
        train, test, classes = folds.train(fold), folds.test(fold), classes_of(data)
        predictor, inner = self.procedure.fit(learner, data.take(train))
        members, truth = inner.members if inner else {}, data.target.take(train).values

        def predict(cells: Floats) -> Floats:
            return predictor.expectations(replace(data.features, cells=cells), classes)

        return FoldResult(
            predictor.answers(data.features.take(test), classes),
            predictor.threshold(classes),
            self.plan.run(predict, data, train, test, 1 / len(folds)) if self.plan else None,
            {name: _losses(truth, answers) for name, answers in members.items()},
        )


def _losses(truth: Array, answers: Answers) -> Floats:
    if answers.probabilities is None:
        return squared_errors(truth, answers.values)
    return log_losses(truth, answers.probabilities)
