"""Training on a whole table."""

from dataclasses import replace
from typing import Any

import numpy as np

from milk._core.answers import Answers
from milk._core.data import TrainingSet
from milk._core.metrics import log_losses
from milk._core.randomness import RandomSource, draw_seed
from milk._runtime.progress import progress_bar
from milk._runtime.version import __version__
from milk.measures import mae, r2, rmse
from milk.measures.curves import auc
from milk.tables.explain.background import typical_rows
from milk.tables.explain.familiar import FamiliarValues
from milk.tables.fit.decisions import Aim
from milk.tables.fit.learners import NamedLearner, describe, read_learner
from milk.tables.fit.ranges import Ranges
from milk.tables.fit.seen_rows import SeenRows
from milk.tables.fit.table import Table
from milk.tables.fit.task import Task
from milk.tables.fit.training_facts import TrainingFacts
from milk.tables.read.reading_options import Reading
from milk.tables.read.selection import features_of
from milk.tables.table_model import TableModel
from milk.tables.wording import quoted, some

_ROWS_HELD_OUT = 2000  # enough to set a 90% range to within a point


def train(
    table: Any,
    target: str,
    *,
    groups: Any = None,
    time: str | None = None,
    shuffle: bool = False,
    ignore: Any = (),
    learner: Any = None,
    R: RandomSource = 0,
    positive: Any = None,
    balanced: bool = False,
    recall: float | None = None,
    precision: float | None = None,
    cost: float | None = None,
    progress: bool | None = None,
    **reading: Any,
) -> TableModel:
    """Learn to predict one column of a table from the others. The arguments are those of `evaluate`, with one learner.

    Returns
    -------
    TableModel
        It has `apply_many(table)`, `probabilities(table)` or `ranges(table)`, and `milk.save` stores it.

    Examples
    --------
    >>> import milk
    >>> model = train(milk.datasets.path("penguins"), "species", ignore=["island", "sex", "year"])
    >>> model.apply({"bill_length_mm": 47, "bill_depth_mm": 14.5, "flipper_length_mm": 215, "body_mass_g": None})
    'Gentoo'
    """
    given = _only_learner(learner)
    aim, seed = Aim.read(balanced, recall, precision, cost), draw_seed(R)
    chosen = read_learner(given, bool(aim))
    read = Table.read(table, ignore, Reading.of(reading), target, sort=isinstance(chosen, NamedLearner))
    task = Task.of(read, groups, time, shuffle, positive, aim, seed)
    data, classes, description = task.data, read.classes, describe(given, task.data, task.target.name)
    # The caller's own classifier is trained just once, and so has a held-out score only if it finds one itself.
    held_out_rows = _ROWS_HELD_OUT if classes is None or isinstance(chosen, NamedLearner) else 0
    with progress_bar("Training", None, progress):
        predictor, held_out = task.procedure.fit(chosen._seeded(seed)._prepared(), data, held_out_rows)
        ranges = Ranges.fit(data, held_out.values, seed) if held_out and classes is None else None
        background = typical_rows(
            lambda cells: predictor.expectations(replace(data.features, cells=cells), classes), data.features, seed
        )
    features = features_of(read.features)
    return TableModel(
        task.target.name,
        classes,
        features,
        predictor,
        bool(read.reading.keep_case),
        read.notes + _hidden_notes(task, predictor.hidden.tolist()),
        _facts(task, description, held_out),
        ranges,
        background,
        FamiliarValues.of(features, data.features.cells, predictor.hidden.tolist()),
    )


def _only_learner(learner: Any) -> Any:
    if not isinstance(learner, list | tuple):
        return learner
    if len(learner) > 1:
        raise ValueError(f"train takes one learner, not {len(learner)}. Compare them with evaluate, and give the best.")
    return learner[0] if learner else None


def _hidden_notes(task: Task, hidden: list[int]) -> list[str]:
    names = some([quoted(task.table.features[column].name) for column in hidden])
    return [f"Left out of the model, since they did not help to predict later rows: {names}."] if hidden else []


def _facts(task: Task, learner: str, held_out: Answers | None) -> TrainingFacts:
    data, split = task.data, task.split
    baseline = data.values.mean(keepdims=True) if task.table.classes is None else np.bincount(data.codes) / len(data)
    summary = {
        "version": __version__,
        "rows": len(task.data),
        "learner": learner,
        "split": task.split.kind,
        "split_reason": task.split.sentence(),
        "held_out": {} if held_out is None else _scores(task.data, held_out, task.positive),
    }
    target = features_of([task.target])[0]
    aim, seen = task.procedure.aim, SeenRows.of(data)
    return TrainingFacts(target, baseline, task.positive, aim, split.groups, split.time, summary, seen)


def _scores(data: TrainingSet, held_out: Answers, positive: int | None) -> dict[str, float]:
    """On the rows that training held out. They also chose its settings, so `evaluate` may find a little worse."""
    truth, answers = data.target.values[held_out.known], held_out.take(held_out.known)
    if truth.dtype.kind == "f":
        return {measure.__name__: float(measure(truth, answers.values)) for measure in (rmse, mae, r2)}
    scores = {"accuracy": float(np.mean(answers.values == truth))}
    if answers.probabilities is not None:
        scores["log_loss"] = float(log_losses(truth, answers.probabilities).mean())
        if positive is not None and 0 < np.count_nonzero(truth == positive) < len(truth):
            scores["auc"] = auc(answers.probabilities[:, positive], truth == positive)
    return scores
