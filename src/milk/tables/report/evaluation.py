"""Cross-validating a table: every step that learns anything is redone inside each fold."""

from concurrent.futures import Executor
from typing import Any

import numpy as np

from milk._core.folds import DEFAULT_FOLDS, Folds, fold_count
from milk._core.randomness import RandomSource
from milk._core.validation import run_folds
from milk._runtime.executors import check_executor
from milk.tables.fit.fold_results import FoldTest
from milk.tables.fit.training import Task
from milk.tables.read.settings import Reading
from milk.tables.report.findings import HeldOut, Report
from milk.tables.wording import quoted, some

_MOST_PROBED = 40  # columns whose importance is measured


def evaluate(
    table: Any,
    target: str,
    *,
    groups: str | None = None,
    ignore: Any = (),
    learner: Any = None,
    nfolds: int = DEFAULT_FOLDS,
    R: RandomSource = 0,
    balanced: bool = False,
    executor: Executor | None = None,
    progress: bool | None = None,
    **reading: Any,
) -> Report:
    """Estimate how well one column of a table can be predicted from the others, for rows not yet seen.

    Parameters
    ----------
    table : path or data frame
    target : str
        The column of labels. Rows without one are left out.
    groups : str, optional
        A column that says which rows belong together, such as a patient's. No split parts a group.
    ignore : list of str
        Columns to leave out. Identifiers are left out anyway.
    learner : learner or {'auto', 'svm', 'forest', 'knn', 'tree'}, optional
        By default `autolearner()`. It gets numbers as z-scores, and categories as indicators.
    nfolds : int
        If left at 10, there are fewer when there are fewer groups or rows.
    R : int or random generator
        Seeds the folds, and every part of the learner that has no seed of its own.
    balanced : bool
        Whether each class counts equally in training, however few rows it has.
    executor : concurrent.futures.Executor, optional
        Where to run the folds, instead of on milk's threads. The result is the same.
    progress : bool, optional
        Whether to show a progress bar. By default, only on long runs that a person is watching.
    **reading
        The keywords of `read_table`.

    Returns
    -------
    Report

    Examples
    --------
    >>> import milk
    >>> report = evaluate(milk.datasets.path("penguins"), "species", learner="forest")
    >>> report.classes, report.accuracy > 0.95, round(report.baseline, 2)
    (['Adelie', 'Chinstrap', 'Gentoo'], True, 0.44)
    """
    check_executor(executor)
    task = Task.read(table, target, groups, ignore, learner, R, Reading.of(reading))
    plan = _shuffled_folds(task, None if nfolds == DEFAULT_FOLDS else nfolds)
    probed = np.sort(np.argsort(-task.column_scores, kind="stable")[:_MOST_PROBED])
    test = FoldTest(task.table.categorical, bool(balanced), probed, task.seed)
    results = run_folds(test, task.learner, task.data, plan, executor, progress)

    in_order = np.argsort(np.argsort(plan.ids, kind="stable"))
    given = [result.probabilities for result in results if result.probabilities is not None]
    drops = np.average([result.drops for result in results], axis=0, weights=np.bincount(plan.ids))
    held_out = HeldOut(
        np.concatenate([result.codes for result in results])[in_order],
        np.concatenate(given)[in_order] if len(given) == len(results) else None,
        {task.table.features[column].name: float(drop) for column, drop in zip(probed, drops, strict=True)},
    )
    return Report(task, held_out, plan.count, bool(balanced))


def _shuffled_folds(task: Task, nfolds: int | None) -> Folds:
    """Stratified folds, dealt in a seeded order so that a sorted file is split like any other."""
    data = task.data
    plan = data.folds(fold_count(nfolds, len(data), data.origins), task.seed)
    if thin := data.classes[plan.thin_classes(data.codes)].tolist():
        task.table.notes.append(
            f"Some classes have too few {'rows' if data.origins is None else 'groups'} to reach all {plan.count} "
            f"folds, so their figures are rough: {some([*map(quoted, thin)])}."
        )
    return plan
