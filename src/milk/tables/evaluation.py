"""Cross-validating a table: every step that learns anything is redone inside each fold."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from milk._core.data import TrainingSet
from milk._core.labels import positions
from milk._core.learner import Learner
from milk._core.randomness import RandomSource
from milk._kernels.types import Bools, Floats, Ints
from milk.measures.nfoldcrossvalidation import DEFAULT_FOLDS, FoldPlan
from milk.tables.model import EncodedModel
from milk.tables.options import Reading
from milk.tables.report import HeldOut, Report
from milk.tables.training import Task
from milk.tables.wording import quoted, some

_MOST_PROBED = 40  # columns whose importance is measured
_PROBES = 120  # rows a fold and a column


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
    task = Task.read(table, target, groups, ignore, learner, R, Reading(**reading))
    plan = _shuffled_folds(task, None if nfolds == DEFAULT_FOLDS else nfolds)
    probed = np.sort(np.argsort(-task.column_scores, kind="stable")[:_MOST_PROBED])
    test = _FoldTest(task.table.categorical, bool(balanced), probed, task.seed)
    results = plan.run(test, task.learner, task.data, progress=progress)

    in_order = np.argsort(np.argsort(plan.folds, kind="stable"))
    given = [result.probabilities for result in results if result.probabilities is not None]
    drops = np.average([result.drops for result in results], axis=0, weights=np.bincount(plan.folds))
    held_out = HeldOut(
        np.concatenate([result.codes for result in results])[in_order],
        np.concatenate(given)[in_order] if len(given) == len(results) else None,
        {task.table.features[column].name: float(drop) for column, drop in zip(probed, drops, strict=True)},
    )
    return Report(task, held_out, plan.count, bool(balanced))


def _shuffled_folds(task: Task, nfolds: int | None) -> FoldPlan:
    """Stratified folds, dealt in a seeded order so that a sorted file is split like any other."""
    data = task.data
    order = np.random.default_rng(task.seed).permutation(len(data))
    plan = FoldPlan.deal(data.codes[order], None, None if data.origins is None else data.origins[order], nfolds)
    if thin := data.classes[plan.thin_classes(data.codes[order])].tolist():
        task.table.notes.append(
            f"Too rare to reach all {plan.count} folds, so their figures are rough: {some([*map(quoted, thin)])}."
        )
    return FoldPlan(plan.folds[np.argsort(order)], plan.count, plan.wanted)


class _FoldResult(NamedTuple):
    codes: Ints
    probabilities: Floats | None
    drops: Floats


@dataclass(frozen=True)
class _FoldTest:
    """Trains without one fold, and predicts it. It pickles, so that it can run in another process."""

    categorical: Bools
    balanced: bool
    probed: Ints
    seed: int

    def __call__(self, learner: Learner, data: TrainingSet, held_out: Bools) -> _FoldResult:
        training, cells = data.take(np.flatnonzero(~held_out)), data.features[held_out]
        if len(training.classes) == 1:
            codes = np.repeat(positions(training.classes, data.classes), len(cells))
            return _FoldResult(codes, np.eye(len(data.classes))[codes], np.zeros(len(self.probed)))
        model = EncodedModel.learn(learner, training, self.categorical, self.balanced)
        codes = model.codes(cells, data.classes)
        drops = self._accuracy_drops(model, data, held_out, codes)
        return _FoldResult(codes, model.probabilities(cells, data.classes), drops)

    def _accuracy_drops(self, model: EncodedModel, data: TrainingSet, held_out: Bools, codes: Ints) -> Floats:
        """Permutation importance (Breiman, 2001): the accuracy lost when a column's values come from other rows."""
        random = np.random.default_rng([self.seed, int(held_out.argmax())])
        chosen = np.resize(random.permutation(len(codes)), _PROBES)
        rows, donors = np.flatnonzero(held_out)[chosen], random.integers(len(data), size=_PROBES)
        weights = data.weighted("balanced" if self.balanced else None)

        def accuracy(predicted: Ints) -> float:
            return float(np.average(predicted == data.codes[rows], weights=None if weights is None else weights[rows]))

        def spoilt(column: int) -> Ints:
            cells = data.features[rows]
            cells[:, column] = data.features[donors, column]
            return model.codes(cells, data.classes)

        intact = accuracy(codes[chosen])
        return np.array([intact - accuracy(spoilt(column)) for column in self.probed])
