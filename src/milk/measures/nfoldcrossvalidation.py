"""Cross-validation: every row is predicted by a model that never saw it, nor any row of its origin."""

import functools
from collections.abc import Iterable, Iterator
from concurrent.futures import Executor
from dataclasses import replace
from typing import Any

import numpy as np

from milk._core.answers import Answers
from milk._core.data import TrainingSet, read_origins
from milk._core.folds import Folds, ForwardFolds, fold_count
from milk._core.foreign import retried_as_numbers
from milk._core.inputs import as_weights, take
from milk._core.learner import Learner, as_learner
from milk._core.options import check_count
from milk._core.targets import Classes, Numbers
from milk._core.validation import cross_validate, fit_fold
from milk._runtime.errors import warn
from milk._runtime.types import Array, Bools, Floats
from milk.supervised import defaultlearner

__all__ = ["foldgenerator", "getfold", "held_out", "nfoldcrossvalidation"]


def held_out(
    features: Any,
    target: Any,
    learner: Any,
    *,
    nfolds: int | None = None,
    origins: Any = None,
    times: Any = None,
    weights: Any = None,
    executor: Executor | None = None,
    progress: bool | None = None,
) -> Array:
    """Predict each row with a model that was trained without it, and without any row of its origin.

    Parameters
    ----------
    features : sequence
        One example a row, in any form that the learner takes.
    target : sequence
        One label or number a row.
    learner : learner
        A classifier or a regressor. All of its work, tuning included, is redone in each fold.
    nfolds, origins, executor, progress
        As for `nfoldcrossvalidation`.
    times : sequence of numbers or dates, optional
        When each row arose. Each fold is then a span of time, predicted from the rows before it.
    weights : sequence of float, optional
        How much each row counts in training. A row of weight zero is predicted, and never trained on.

    Returns
    -------
    ndarray
        A label or a number for each row. With `times`, the earliest 40% of the rows are only trained on,
        and get `None` among labels, or NaN among numbers. If the same `origins` recur throughout, so do
        two thirds of the later rows, since a span can test only the origins that it does not train on.

    Examples
    --------
    >>> import milk
    >>> features, labels = milk.datasets.load("iris")
    >>> predictions = held_out(features, labels, milk.supervised.knn.kNN(5))
    >>> milk.accuracy_score(labels, predictions) > 0.95
    True
    """
    learner = as_learner(learner)
    data = _read(learner, features, target, origins, times)
    task = functools.partial(_predict_weighted, None if weights is None else as_weights(weights, len(data)))

    def predictions(data: TrainingSet) -> Array:
        folds = _checked_folds(data, nfolds)
        answers = cross_validate(learner, data, folds, executor, progress, task=task)
        _warn_of_thin_classes(data, folds)
        return answers.labels(data.target)

    return retried_as_numbers(predictions, data, learner._target)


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
    times: Any = None,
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
    times : sequence of numbers or dates, optional
        As for `held_out`: test forward in time.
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
    if learner._target is Numbers:
        raise TypeError("nfoldcrossvalidation counts classes, but the learner predicts numbers. Use milk.held_out.")
    data = _read(learner, features, labels, origins, times, Classes)
    count = len(data.classes)
    if np.shape(initial_measure) not in ((), (count, count)) or np.asarray(initial_measure).dtype.kind not in "iuf":
        raise ValueError(f"initial_measure must be a number or a {count}×{count} matrix, not {initial_measure!r:.60}.")
    dealt = _checked_folds(data, nfolds)
    _warn_of_thin_classes(data, dealt)
    answers = cross_validate(learner, data, dealt, executor, progress, _wanted_folds(folds, len(dealt)))
    cells = (data.codes * count + answers.values)[answers.known]
    results = np.bincount(cells, minlength=count**2).reshape(count, count) + initial_measure, data.classes.tolist()
    return (*results, answers.labels(data.target)) if return_predictions else results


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
    target = Classes.read(labels)
    if len(target.classes) > 1:
        target.check()
    origins = None if origins is None else read_origins(origins, len(target.codes))
    data = TrainingSet(None, target, origins=origins)
    dealt = _checked_folds(data, nfolds)
    _warn_of_thin_classes(data, dealt)
    return ((dealt.ids != fold, dealt.ids == fold) for fold in _wanted_folds(folds, len(dealt)))


def getfold(labels: Any, fold: int, nfolds: int | None = None, origins: Any = None) -> tuple[Bools, Bools]:
    """The masks `(train, test)` of one of `foldgenerator`'s folds, numbered from 0.

    >>> getfold(list("aabb"), 1, nfolds=2)[1]
    array([False,  True, False,  True])
    """
    return next(foldgenerator(labels, nfolds, origins, [fold]))


def _read(
    learner: Learner, features: Any, labels: Any, origins: Any, times: Any, kind: type[Classes] | None = None
) -> TrainingSet:
    learner._require_single_labels()
    target = kind.read(labels) if kind and labels is not None else labels
    reader = learner._copy()
    return reader._training_set(reader._read(features), target, None, origins, times)


def _predict_weighted(weights: Floats | None, learner: Learner, data: TrainingSet, folds: Folds, fold: int) -> Answers:
    training = folds.train(fold)
    if weights is not None and not len(training := training[weights[training] > 0]):
        raise ValueError(f"weights are zero in every row that fold {fold} would train on.")
    model = fit_fold(learner, replace(data, weights=weights).take(training))
    return Answers.of_model(model, take(data.features, folds.test(fold)), data.target)


def _checked_folds(data: TrainingSet, nfolds: Any) -> Folds:
    """The folds that the caller asks for."""
    folds = data.folds(fold_count(nfolds, len(data), data.origins))
    if not folds.can_hold_out:
        raise ValueError("No rows can be held out: every later row shares an origin with all the earlier ones.")
    return folds


def _warn_of_thin_classes(data: TrainingSet, folds: Folds) -> None:
    if isinstance(data.target, Classes) and (thin := data.classes[folds.thin_classes(data.codes)].tolist()):
        names = ", ".join(map(repr, thin[:5])) + (f" and {len(thin) - 5} more" if len(thin) > 5 else "")
        if isinstance(folds, ForwardFolds):
            fault = f"are missing from some of the {len(folds)} spans of time that are tested"
        else:
            fault = f"have too few {'rows' if data.origins is None else 'origins'} to reach all {len(folds)} folds"
        warn(f"Some classes {fault}: {names}. Their accuracy is uncertain; more examples of them would help.")


def _chosen_learner(learner: Any, classifier: Any) -> Learner:
    if learner is not None and classifier is not None:
        raise ValueError("Give learner or classifier, not both: they are two names for one argument.")
    if learner is None and classifier is None:
        return as_learner(defaultlearner())
    return as_learner(classifier if learner is None else learner)


def _wanted_folds(folds: Any, count: int) -> list[int]:
    if folds is None:
        return list(range(count))
    if not isinstance(folds, Iterable):
        raise TypeError(f"folds must be a list of the folds to run, not {folds!r}. Their number is nfolds.")
    wanted = [check_count(f"A fold, of {count} folds,", fold, least=0, most=count - 1) for fold in folds]
    if not wanted or len(set(wanted)) < len(wanted):
        raise ValueError(f"folds must name at least one fold, and none twice, but is {wanted}.")
    return wanted
