"""Many classes as several binary problems, and the protocol of learners that can take them all at once."""

from collections.abc import Callable, Sequence
from typing import Any, Protocol, Self, cast, runtime_checkable

import numpy as np

from milk._core.data import TrainingSet
from milk._core.folds import Folds
from milk._core.inputs import Rows
from milk._core.metrics import Needs
from milk._core.model import Model
from milk._core.record import Record, record
from milk._core.soundness import check_array, check_indices, check_runs, require
from milk._runtime.types import Array, Bools, Floats, Ints
from milk.supervised._multiclass.vote_loops import class_scores, class_strengths, decode_held_out
from milk.supervised._tuning.trials import Trial

_MARGINS_AT_ONCE = 2**20
_SCREEN_TOLERANCE = 0.04  # the error allowed in a screened margin: it halves the steps, and leaves few rows undecided


@record
class Problems(Record):
    """A code matrix without its zeros: in problem p, `members[starts[p]:starts[p + 1]]` take `sides` −1 or +1.

    The members are classes, or rows after `of_rows`. Within a problem they ascend.
    """

    starts: Ints
    members: Ints
    sides: Floats

    def _check(self) -> None:
        check_runs(self.starts, self.members)
        check_array("sides", self.sides, len(self.members))

    @classmethod
    def from_matrix(cls, matrix: Ints) -> Self:
        """From a matrix of problems × classes, with entries −1, 0 and +1."""
        problems, members = np.nonzero(matrix)
        starts = np.searchsorted(problems, np.arange(len(matrix) + 1))
        return cls(starts, members.copy(), matrix[problems, members].astype(float))

    @classmethod
    def pairs(cls, classes: int) -> Self:
        """Each class against each later one."""
        members = np.argwhere(np.arange(classes)[:, None] < np.arange(classes)).flatten()
        return cls(np.arange(0, len(members) + 1, 2), members, np.arange(len(members)) % 2 * 2.0 - 1)

    def __len__(self) -> int:
        return len(self.starts) - 1

    @property
    def matrix(self) -> tuple[Ints, Ints, Floats]:
        """The fields, in the order in which compiled functions take them."""
        return self.starts, self.members, self.sides

    def span(self, problem: int) -> slice:
        """Where one problem stands in `members` and `sides`."""
        return slice(self.starts[problem], self.starts[problem + 1])

    def of_rows(self, counts: Ints) -> Self:
        """The same problems over rows that are sorted by class, given each class's count."""
        lengths = counts[self.members]
        ends = np.concatenate([[0], np.cumsum(lengths)])
        shifts = (np.cumsum(counts) - counts)[self.members] - ends[:-1]
        return type(self)(ends[self.starts], np.arange(ends[-1]) + shifts.repeat(lengths), self.sides.repeat(lengths))

    def scores(self, margins: Floats, classes: int) -> Floats:
        """Rows × classes, from margins of problems × rows. The best class loses fewest; margins break ties.

        This one rule is voting for pairs, the largest margin for one against the rest, Hamming decoding for
        error-correcting codes, and the walk from root to leaf for a tree.
        """
        return class_scores(np.ascontiguousarray(margins, float), *self.matrix, classes, 0.0).T

    def strengths(self, margins: Floats, classes: int) -> Floats:
        """Like `scores`, but continuous in the margins, as probabilities need."""
        return class_strengths(np.ascontiguousarray(margins, float), *self.matrix, classes).T


@record
class ProblemsModel(Model):
    """A model of several binary problems."""

    def _problem_count(self) -> int:
        raise NotImplementedError

    def _check_solves(self, problems: Problems, classes: int) -> None:
        """For `_check`: require a solution to each of `problems`, whose members must be among so many classes."""
        require(self._problem_count() == len(problems), "there must be a solution to each problem")
        check_indices("members", problems.members, classes)

    def _problem_margins(self, rows: Rows) -> Floats:
        """Problems × rows; above zero for side +1."""
        raise NotImplementedError

    def _decoded(self, rows: Rows, problems: int, decode: Callable[[Floats], Array]) -> Array:
        """`decode` of the margins, which are made a few rows at a time: there may be thousands for each row."""
        step = max(_MARGINS_AT_ONCE // problems, 32)
        if len(rows) <= step:
            return decode(self._problem_margins(rows))
        parts = (rows[start : start + step] for start in range(0, len(rows), step))
        return np.concatenate([decode(self._problem_margins(part)) for part in parts])


type Receiver = Callable[[Ints, Ints, Floats], None]
"""Is handed, in any thread: positions among the chosen variants, rows, and margins of problems × (variant, row).

A row may come more than once, with the same margins.
"""


class MarginTrial(Protocol):
    """Like a `Trial`, but it hands held-out margins to a receiver piece by piece, since all of them may not fit."""

    @property
    def fewest_folds(self) -> int:
        """As for a `Trial`."""

    def __call__(self, chosen: Ints, wanted: Ints, receive: Receiver, tolerance: float = 0) -> None:
        """The margins may be off by as much as `tolerance`, if that saves time."""


class ProblemSolver(Protocol):
    """A binary learner that can take many problems at once."""

    def _fit_problems(self, data: TrainingSet, problems: Problems) -> ProblemsModel: ...

    @classmethod
    def _margin_trial(
        cls, variants: Sequence[Self], data: TrainingSet, folds: Folds, problems: Problems
    ) -> MarginTrial: ...


@runtime_checkable
class HoldsSolver(Protocol):
    """A learner whose margins may be those of a `ProblemSolver`: itself, or one inside it."""

    def _problem_solver(self) -> ProblemSolver | None: ...


def solver_of(learner: Any) -> ProblemSolver | None:
    """The solver that can stand in for `learner`, if there is one."""
    holds = issubclass(type(learner), HoldsSolver)  # which, unlike `isinstance`, remembers its answer
    return cast(HoldsSolver, learner)._problem_solver() if holds else None


def unseen_classes(data: TrainingSet, folds: Folds) -> Bools:
    """Rows × classes: whether the row's fold has no training row of the class. All are unseen if no fold tests it."""
    seen = [np.bincount(data.codes[folds.train(fold)], minlength=len(data.classes)) for fold in range(len(folds))]
    unseen: Bools = (np.array([*seen, 0 * seen[0]]) == 0)[folds.ids]
    return unseen


class DecodedTrial(Trial):
    """Turns the solvers' held-out margins into labels or, for two classes, gives them as scores."""

    def __init__(
        self, solvers: Sequence[ProblemSolver], data: TrainingSet, folds: Folds, needs: Needs, problems: Problems
    ) -> None:
        super().__init__(solvers, data, folds, needs)
        self.problems, self.unseen = problems, unseen_classes(data, folds)
        self.margin_trial = solvers[0]._margin_trial(solvers, data, folds, problems)
        self.fewest_folds, self.screens = self.margin_trial.fewest_folds, needs == "labels"

    @staticmethod
    def serves(data: TrainingSet, needs: Needs) -> bool:
        return needs == "labels" or (needs == "scores" and len(data.classes) == 2)

    def screen(self, chosen: Ints, wanted: Ints) -> Array:
        return self(chosen, wanted, _SCREEN_TOLERANCE)

    def __call__(self, chosen: Ints, wanted: Ints, tolerance: float = 0.0) -> Array:
        """With a `tolerance`, a row gets -1 if margins that are off by so much could make it either right or wrong."""
        predictions, matrix = self.unanswered(len(chosen)), self.problems.matrix

        def decode(variants: Ints, rows: Ints, margins: Floats) -> None:
            if self.needs == "labels":
                decode_held_out(margins, *matrix, self.data.codes, self.unseen, tolerance, variants, rows, predictions)
            else:
                predictions[variants[:, None], rows] = margins.reshape(len(variants), -1, 1) * [-1, 1]

        self.margin_trial(chosen, wanted, decode, tolerance)
        return predictions
