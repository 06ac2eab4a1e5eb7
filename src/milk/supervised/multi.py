"""Many classes from a binary learner. A strategy is only a choice of binary problems."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from milk._core.data import TrainingSet
from milk._core.folds import Folds
from milk._core.inputs import Rows
from milk._core.learner import Wrapper
from milk._core.metrics import Needs
from milk._core.model import Classifier, Model, check_binary
from milk._core.record import record
from milk._runtime.threads import parallel_map
from milk._runtime.types import Floats, Ints
from milk.supervised._multiclass.problems import DecodedTrial, Problems, ProblemsModel, solver_of
from milk.supervised._tuning.trials import Trial
from milk.supervised.multi_label import one_by_one

__all__ = ["ecoc_learner", "multi_tree_learner", "one_against_one", "one_against_rest", "one_against_rest_multi"]

one_against_rest_multi = one_by_one


@record
class SeparateModels(ProblemsModel):
    """One binary model for each problem."""

    models: tuple[Model, ...]

    def _check(self) -> None:
        check_binary(*self.models)

    def _first_readers(self) -> Sequence[Model]:
        return self.models

    def _read(self, rows: Any) -> Rows:
        return self.models[0]._read(rows)

    def _problem_count(self) -> int:
        return len(self.models)

    def _problem_margins(self, rows: Rows) -> Floats:
        return np.array([model._margins(model._read(rows)) for model in self.models])


@record
class MultiClassModel(Classifier):
    """Predicts the class that loses the fewest of its binary problems. Margins break ties."""

    problems: Problems
    solution: ProblemsModel

    def _check(self) -> None:
        super()._check()
        self.solution._check_solves(self.problems, len(self.classes))

    def _first_readers(self) -> Sequence[Model]:
        return [self.solution]

    def _read(self, rows: Any) -> Rows:
        return self.solution._read(rows)

    def _codes(self, rows: Rows) -> Ints:
        problems, classes = self.problems, len(self.classes)
        return self.solution._decoded(rows, len(problems), lambda margins: problems.scores(margins, classes).argmax(1))

    def _margins(self, rows: Rows) -> Floats:
        margins: Floats = self.solution._problem_margins(rows)[0]
        return margins


@record
class _Strategy(Wrapper):
    @staticmethod
    def _many_problems(classes: int) -> Problems:
        raise NotImplementedError

    @classmethod
    def _problems(cls, classes: int) -> Problems:
        return Problems.pairs(2) if classes == 2 else cls._many_problems(classes)

    def _fit(self, data: TrainingSet) -> MultiClassModel:
        problems = self._problems(len(data.classes))
        if solver := solver_of(self.base):
            return MultiClassModel(data.classes, problems, solver._fit_problems(data, problems))

        def fit(problem: int) -> Model:
            sides, span = np.zeros(len(data.classes), np.intp), problems.span(problem)
            sides[problems.members[span]] = problems.sides[span]
            model: Model = self.base._fit(data.binary_problem(sides))
            return model

        models = parallel_map(fit, range(len(problems)), parallel=self._threadable())
        return MultiClassModel(data.classes, problems, SeparateModels(tuple(models)))

    @classmethod
    def _trial(cls, variants: Sequence[Self], data: TrainingSet, folds: Folds, needs: Needs) -> Trial:
        solvers = [solver for variant in variants if (solver := solver_of(variant.base))]
        if len(solvers) == len(variants) and DecodedTrial.serves(data, needs):
            return DecodedTrial(solvers, data, folds, needs, cls._problems(len(data.classes)))
        return Trial(variants, data, folds, needs)


@record
class one_against_one(_Strategy):
    """Train `base` on each pair of classes, and vote. Margins break a tied vote.

    >>> from milk.supervised.svm import dot_kernel, svm_raw
    >>> one_against_one(svm_raw(dot_kernel())).train([0, 1, 5, 6, 10, 11], list("aabbcc")).apply(5.5)
    'b'
    """

    @staticmethod
    def _many_problems(classes: int) -> Problems:
        return Problems.pairs(classes)


@record
class one_against_rest(_Strategy):
    """Train `base` on each class against all the others, and predict the class with the largest margin."""

    @staticmethod
    def _many_problems(classes: int) -> Problems:
        return Problems.from_matrix(2 * np.eye(classes, dtype=np.intp) - 1)


@record
class ecoc_learner(_Strategy):
    """Error-correcting output codes (Dietterich and Bakiri, 1995): train `base` on many two-way splits.

    Up to six classes, those are all the splits there are. For k beyond that, they are 10·log₂ k fixed random halvings.
    """

    @staticmethod
    def _many_problems(classes: int) -> Problems:
        if classes <= 6:
            return Problems.from_matrix(2 * (np.arange(1, 2 ** (classes - 1))[:, None] >> np.arange(classes) & 1) - 1)
        halves = np.tile(np.arange(classes) % 2 * 2 - 1, (round(10 * np.log2(classes)), 1))
        splits = np.random.default_rng(0).permuted(halves, axis=1)
        return Problems.from_matrix(np.unique(splits * splits[:, :1], axis=0))


@record
class multi_tree_learner(_Strategy):
    """Train `base` to halve the sorted classes, then each half, and so on: k − 1 problems for k classes."""

    @staticmethod
    def _many_problems(classes: int) -> Problems:
        matrix, groups = np.zeros((classes - 1, classes), np.intp), [np.arange(classes)]
        for split in matrix:
            left, right = np.array_split(groups.pop(), 2)
            split[left], split[right] = -1, 1
            groups += [half for half in (left, right) if len(half) > 1]
        return Problems.from_matrix(matrix)
