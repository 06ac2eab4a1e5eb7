"""Cross-validating a table: every step that learns anything is redone inside each fold."""

from collections.abc import Callable
from concurrent.futures import Executor
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from milk._core.answers import Answers
from milk._core.data import TrainingSet
from milk._core.folds import Folds
from milk._core.learner import Learner
from milk._core.randomness import RandomSource, draw_seed
from milk._core.validation import run_folds
from milk._runtime.executors import check_executor
from milk._runtime.types import Floats
from milk.tables.explain.scrambling import ScramblePlan
from milk.tables.fit.decisions import Aim
from milk.tables.fit.learners import NamedLearner, describe, name_of, read_learner
from milk.tables.fit.outer_folds import LONG_TABLE, baseline_of, extent, outer_folds, sample_of, thin_class_notes
from milk.tables.fit.procedure import classes_of, enough_folds
from milk.tables.fit.table import Table
from milk.tables.fit.task import Task
from milk.tables.fold_results import FoldResult, FoldTest
from milk.tables.read.feature import sources
from milk.tables.read.reading_options import Reading
from milk.tables.read.selection import features_of
from milk.tables.report.evidence import Comparison, Evidence, Method
from milk.tables.report.explanation import Explanation
from milk.tables.report.reports import Report, report_on
from milk.tables.report.skill import compare, standings

_SHUFFLED_ROWS = 1000

Runner = Callable[[FoldTest, Learner, TrainingSet, Folds], list[FoldResult]]


def evaluate(
    table: Any,
    target: str,
    *,
    groups: Any = None,
    time: str | None = None,
    shuffle: bool = False,
    ignore: Any = (),
    learner: Any = None,
    nfolds: int | None = None,
    every_row: bool = False,
    R: RandomSource = 0,
    positive: Any = None,
    balanced: bool = False,
    recall: float | None = None,
    precision: float | None = None,
    cost: float | None = None,
    executor: Executor | None = None,
    progress: bool | None = None,
    **reading: Any,
) -> Report:
    """Estimate how well one column of a table can be predicted from the others, for rows not yet seen.

    Parameters
    ----------
    table : path or data frame
    target : str
        The column of classes or numbers. Rows without one are left out.
    groups : str or list of str, optional
        Columns that say which rows belong together, such as a patient's. No split parts a group.
    time : str, optional
        A column of dates or numbers. Later rows are predicted from earlier ones.
    shuffle : bool
        Whether to take the rows as independent. Without this or `time`, subjects, dates and copies decide the split.
    ignore : list of str
        Columns to leave out. Identifiers are left out anyway.
    learner : {'auto', 'boost', 'linear', 'svm', 'forest', 'knn', 'tree'}, a learner, or a list of them, optional
        By default the blend. The report is on the first of a list, and compares them all on the same folds.
    nfolds : int, optional
        By default 10, or 5 for a table of over 2,500 rows. From 20,000 rows, only as many of those are run as needed.
    every_row : bool
        Whether to run all the folds however long the table is.
    R : int or random generator
        Seeds the folds, and every part of the learner that has no seed of its own.
    positive : label, optional
        The class to be found. By default, the rarer of two.
    balanced : bool
        Whether the answers should count each class equally, however few rows it has.
    recall, precision : float, optional
        Set the threshold to find this share of the positives, or so that this share of positive answers is right.
    cost : float, optional
        Set the threshold for when a missed positive costs this many false alarms.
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
    given = (list(learner) or [None]) if isinstance(learner, list | tuple) else [learner]
    aim, seed = Aim.read(balanced, recall, precision, cost), draw_seed(R)
    learners = [read_learner(each, bool(aim))._seeded(seed) for each in given]
    all_named = all(isinstance(each, NamedLearner) for each in learners)
    read = Table.read(table, ignore, Reading.of(reading), target, sort=all_named)
    task = Task.of(read, groups, time, shuffle, positive, aim, seed)
    descriptions = [describe(each, task.data, task.target.name) for each in given]
    folds = outer_folds(task.data, nfolds, seed, bool(every_row))
    read.notes += thin_class_notes(task.data, folds)

    run: Runner = partial(run_folds, executor=executor, progress=progress)
    evidence = _cross_validate(task, learners[0], descriptions[0], folds, run)
    if len(learners) > 1:
        answers = [evidence.answers, *(_answers(task, each, task.data, folds, run) for each in learners[1:])]
        evidence.comparison = compare(evidence.truth, dict(zip(_names(given), answers, strict=True)), evidence.sample)
    elif not evidence.comparison.standings:
        evidence.comparison = compare(evidence.truth, {name_of(given[0]): evidence.answers}, evidence.sample)
    if task.split.kind == "time" and all_named:  # the caller's own learner is never shown the future
        evidence.shuffled = _shuffled_errors(task, learners[0], run)
    return report_on(evidence)


def _cross_validate(task: Task, learner: Learner, description: str, folds: Folds, run: Runner) -> Evidence:
    data, seed = task.data, task.procedure.seed
    plan = ScramblePlan.of(data, sources(features_of(task.table.features)), seed)
    results = run(FoldTest(task.procedure, plan), learner, data, folds)
    answers, sample = _gathered(results, folds), sample_of(data, folds)
    units = sample.count + (np.arange(len(data)) if data.origins is None else data.origins)  # for untested rows
    units[folds.tested] = sample.units
    followed = task.positive if task.table.classes is not None and len(task.table.classes) == 2 else None
    scrambles = [each.scrambles for each in results if each.scrambles]
    thresholds = [each.threshold for each in results if each.threshold is not None]
    return Evidence(
        table=task.table,
        target=task.target.name,
        labelled=len(data),
        rows=task.rows[folds.tested],
        truth=data.target.values[folds.tested],
        classes=task.table.classes,
        answers=answers,
        baseline=baseline_of(data, folds),
        sample=sample,
        method=Method(task.split.kind, task.split.sentence(extent(folds)), description, len(folds), seed),
        explanation=Explanation(plan, scrambles, data, task.table.features, units, followed),
        positive=task.positive,
        aim=task.procedure.aim,
        threshold=float(np.median(thresholds)) if thresholds else None,
        comparison=_compare_members(data, folds, results),
    )


def _gathered(results: list[FoldResult], folds: Folds) -> Answers:
    """For the tested rows, in order."""
    tests = [folds.test(fold) for fold in range(len(folds))]
    return Answers.gather([each.answers for each in results], tests, len(folds.ids)).take(folds.tested)


def _answers(task: Task, learner: Learner, data: TrainingSet, folds: Folds, run: Runner) -> Answers:
    return _gathered(run(FoldTest(task.procedure), learner, data, folds), folds)


def _names(learners: list[Any]) -> list[str]:
    """Learners of the same kind are numbered."""
    names = list(map(name_of, learners))
    return [f"{name} {names[: at + 1].count(name)}" if names.count(name) > 1 else name for at, name in enumerate(names)]


def _compare_members(data: TrainingSet, folds: Folds, results: list[FoldResult]) -> Comparison:
    """A blend tries its members on the same inner folds, though it keeps only some. This pools every outer fold's."""
    tried = [(folds.train(fold), each.member_losses) for fold, each in enumerate(results) if each.member_losses]
    names = [name for name in tried[0][1] if all(name in losses for _, losses in tried)] if tried else []
    totals, counts = np.zeros((len(names), len(data))), np.zeros(len(data))
    for train, losses in tried if names else []:
        stacked = np.array([losses[name] for name in names])
        answered = ~np.isnan(stacked).any(axis=0)
        totals[:, train[answered]] += stacked[:, answered]
        counts[train[answered]] += 1
    if not len(rows := np.flatnonzero(counts)):
        return Comparison({})
    means, numbers = dict(zip(names, totals[:, rows] / counts[rows], strict=True)), classes_of(data) is None
    sample = sample_of(data, Folds(np.where(counts, 0, -1), 1))
    return Comparison(standings(means, sample, root=numbers), "RMSE" if numbers else "log loss", of_members=True)


def _shuffled_errors(task: Task, learner: Learner, run: Runner) -> Floats:
    """This is only a second opinion, so a long table gives just a sample of its rows."""
    data, seed = replace(task.data, times=None), task.procedure.seed
    if len(data) >= LONG_TABLE:
        data = data.take(np.sort(np.random.default_rng(seed).permutation(len(data))[: LONG_TABLE // 2]))
    folds = enough_folds(data.folds(5, seed), _SHUFFLED_ROWS)
    values, truth = _answers(task, learner, data, folds, run).values, data.target.values[folds.tested]
    return np.asarray(values - truth if task.table.classes is None else values != truth, float)
