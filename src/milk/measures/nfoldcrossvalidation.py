"""Cross-validation: every row is predicted by a model that never saw it, nor any row of its origin."""

import functools
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor
from dataclasses import dataclass
from typing import Any, Self, TypeAlias, TypeVar

import numpy as np

from milk._core.data import TrainingSet
from milk._core.folds import assign_folds
from milk._core.inputs import check_length
from milk._core.labels import check_classes, encode
from milk._core.learner import Learner, as_learner, predict_fold
from milk._core.options import check_count
from milk._runtime.errors import warn
from milk._runtime.executors import map_tasks
from milk._runtime.progress import progress_bar
from milk._runtime.types import Array, Bools, Ints
from milk.supervised import defaultlearner

__all__ = ["foldgenerator", "getfold", "nfoldcrossvalidation"]

DEFAULT_FOLDS = 10
_MANY_ROWS = 5000  # above which one fold may hold several hundred MiB of kernel values, and has work for many threads
_LARGE_FOLDS_AT_ONCE = 3

Result = TypeVar("Result")
FoldTask: TypeAlias = Callable[[Learner, TrainingSet, Bools], Result]
"""What to do with one fold, given a prepared learner, all the data, and the mask of the held-out rows."""


def nfoldcrossvalidation(
    features: Any,
    labels: Any,
    nfolds: int | None = None,
    learner: Any = None,
    origins: Any = None,
    return_predictions: bool = False,
    folds: Iterable[int] | None = None,
    initial_measure: Any = 0,
    classifier: Any = None,
    *,
    executor: Executor | None = None,
    progress: bool | None = None,
) -> tuple[Any, ...]:
    """Estimate how well a learner does on rows that it has not seen, by stratified, deterministic folds.

    Parameters
    ----------
    features : sequence
        One example a row, in any form that the learner takes.
    labels : sequence
        One label a row.
    nfolds : int, optional
        By default 10, or one for each origin or row if those are fewer.
    learner : learner, optional
        By default, `defaultlearner()`. All of its work, tuning included, is redone in each fold.
    origins : sequence, optional
        Where each row came from, such as a patient. No fold, here or inside the learner, parts an origin.
    return_predictions : bool
        Whether to give the predictions too.
    folds : sequence of int, optional
        Run only these folds, numbered from 0.
    initial_measure : int or ndarray
        Added to the matrix, so that runs can be accumulated.
    classifier : learner, optional
        The old name of `learner`.
    executor : concurrent.futures.Executor, optional
        Where to run the folds, instead of on milk's threads.
    progress : bool, optional
        Whether to show a progress bar. By default, only on long runs that a person is watching.

    Returns
    -------
    cmatrix : ndarray of int
        `cmatrix[i, j]` counts the rows of class `names[i]` that were taken for `names[j]`.
    names : list
        The classes, sorted.
    predictions : ndarray
        If asked for: each row's held-out prediction, or `None` if its fold was not run.

    Examples
    --------
    >>> import milk
    >>> cmatrix, names = nfoldcrossvalidation(*milk.datasets.load("wine"))
    >>> names, bool(cmatrix.trace() / cmatrix.sum() > 0.95)
    ([0, 1, 2], True)
    """
    learner = _chosen_learner(learner, classifier)
    learner._require_single_labels()
    reader = learner._copy()
    data = reader._training_set(reader._read(features), labels, None, origins)
    count = len(data.classes)
    if np.shape(initial_measure) not in ((), (count, count)) or np.asarray(initial_measure).dtype.kind not in "iuf":
        raise ValueError(f"initial_measure must be a number or a {count}×{count} matrix, not {initial_measure!r:.60}.")
    plan = FoldPlan.deal(data.codes, data.classes, data.origins, nfolds, folds)

    predicted = np.full(len(data), -1)
    for fold, codes in zip(plan.wanted, plan.run(predict_fold, learner, data, executor, progress), strict=True):
        predicted[plan.held_out(fold)] = codes
    ran = predicted >= 0
    cmatrix = np.bincount((data.codes * count + predicted)[ran], minlength=count**2).reshape(count, count)
    results = cmatrix + initial_measure, data.classes.tolist()
    if not return_predictions:
        return results
    predictions = data.classes[predicted]
    return *results, predictions if ran.all() else np.where(ran, predictions.astype(object), np.array(None))


def foldgenerator(
    labels: Any, nfolds: int | None = None, origins: Any = None, folds: Iterable[int] | None = None
) -> Iterator[tuple[Bools, Bools]]:
    """Yield the boolean masks `(train, test)` of each fold that `nfoldcrossvalidation` would run.

    Each class is spread as evenly as it can be without parting an origin, which may hold several labels.

    >>> for train, test in foldgenerator(list("aaabbb"), nfolds=3):
    ...     print(test.nonzero()[0])
    [0 3]
    [1 4]
    [2 5]
    """
    plan = FoldPlan.read(labels, origins, nfolds, folds)
    return ((~test, test) for test in map(plan.held_out, plan.wanted))


def getfold(labels: Any, fold: int, nfolds: int | None = None, origins: Any = None) -> tuple[Bools, Bools]:
    """The masks `(train, test)` of one of `foldgenerator`'s folds, numbered from 0.

    >>> getfold(list("aabb"), 1, nfolds=2)[1]
    array([False,  True, False,  True])
    """
    return next(foldgenerator(labels, nfolds, origins, [fold]))


@dataclass(frozen=True, eq=False)
class FoldPlan:
    """Each row's fold, how many folds there are, and which of them are `wanted`."""

    folds: Ints
    count: int
    wanted: list[int]

    @classmethod
    def read(cls, labels: Any, origins: Any, nfolds: Any, wanted: Any) -> Self:
        """`deal`, from the caller's labels and origins."""
        codes, classes = encode(labels)
        if len(classes) > 1:
            check_classes(codes, classes)
        if origins is not None:
            origins = encode(origins, "origins")[0]
            check_length("origins", origins, len(codes))
        return cls.deal(codes, classes, origins, nfolds, wanted)

    @classmethod
    def deal(
        cls, codes: Ints, classes: Array | None, origins: Ints | None, nfolds: Any = None, wanted: Any = None
    ) -> Self:
        """Check the caller's `nfolds` and choice of folds, and deal the rows. Warns of `classes` that miss a fold."""
        count = _fold_count(nfolds, len(codes), origins)
        plan = cls(assign_folds(codes, count, origins), count, _wanted_folds(wanted, count))
        if classes is not None and (thin := classes[plan.thin_classes(codes)].tolist()):
            names = ", ".join(map(repr, thin[:5])) + (f" and {len(thin) - 5} more" if len(thin) > 5 else "")
            warn(
                f"Some classes have too few {'rows' if origins is None else 'origins'} to reach all {count} folds: "
                f"{names}. Their accuracy is uncertain; more examples of them would help."
            )
        return plan

    def held_out(self, fold: int) -> Bools:
        mask: Bools = self.folds == fold
        return mask

    def run(
        self,
        task: FoldTask[Result],
        learner: Learner,
        data: TrainingSet,
        executor: Executor | None = None,
        progress: bool | None = None,
    ) -> list[Result]:
        """What `task` gives for each wanted fold. It must pickle if the executor needs that."""
        # Seeds are settled here, for every fold, so that a fold's is the same whichever others run, and wherever.
        learners = [learner._prepared() for _ in range(self.count)]
        with progress_bar("Cross-validating", len(self.wanted), progress) as advance:
            return map_tasks(
                functools.partial(_run_fold, task, data, self),
                [(fold, learners[fold]) for fold in self.wanted],
                executor,
                threadable=learners[0]._threadable(),
                at_once=_LARGE_FOLDS_AT_ONCE if len(data) > _MANY_ROWS else None,
                advance=advance,
            )

    def thin_classes(self, codes: Ints) -> Ints:
        """The classes that miss some fold."""
        large = np.bincount(codes) >= self.count  # the others share a last row, or `seen` could dwarf the data
        places = np.where(large, np.cumsum(large) - 1, -1)
        seen = np.zeros((places.max() + 2, self.count), bool)
        seen[places[codes], self.folds] = True
        return np.flatnonzero(~(large & (seen.sum(axis=1)[places] == self.count)))


def _run_fold(task: FoldTask[Result], data: TrainingSet, plan: FoldPlan, item: tuple[int, Learner]) -> Result:
    fold, learner = item
    return task(learner, data, plan.held_out(fold))


def _chosen_learner(learner: Any, classifier: Any) -> Learner:
    if learner is not None and classifier is not None:
        raise ValueError("Give learner or classifier, not both: they are two names for one argument.")
    if learner is None and classifier is None:
        return as_learner(defaultlearner())
    return as_learner(classifier if learner is None else learner)


def _fold_count(nfolds: Any, rows: int, origins: Ints | None) -> int:
    most, units = (rows, "rows") if origins is None else (int(np.count_nonzero(np.bincount(origins))), "origins")
    if most < 2:
        raise ValueError(f"Cross-validation needs at least two different {units}, but got {most}.")
    if nfolds is None:
        return min(DEFAULT_FOLDS, most)
    if check_count("nfolds", nfolds, least=2) > most:
        raise ValueError(f"nfolds is {nfolds}, but there are only {most} {units}. Ask for fewer folds.")
    return int(nfolds)


def _wanted_folds(folds: Any, count: int) -> list[int]:
    if folds is None:
        return list(range(count))
    if not isinstance(folds, Iterable):
        raise TypeError(f"folds must be a list of the folds to run, not {folds!r}. Their number is nfolds.")
    wanted = [check_count(f"A fold, of {count} folds,", fold, least=0, most=count - 1) for fold in folds]
    if not wanted or len(set(wanted)) < len(wanted):
        raise ValueError(f"folds must name at least one fold, and none twice, but is {wanted}.")
    return wanted
