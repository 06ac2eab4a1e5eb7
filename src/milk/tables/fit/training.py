"""Training on a whole table."""

from dataclasses import dataclass
from typing import Any, Self

from milk._core.data import TrainingSet
from milk._core.learner import Learner
from milk._core.randomness import RandomSource, draw_seed
from milk._runtime.progress import progress_bar
from milk._runtime.types import Floats, Ints
from milk.tables.fit.leaks import leak_notes, single_column_scores
from milk.tables.fit.learners import NamedLearner, read_learner
from milk.tables.fit.table_model import EncodedModel, TableModel
from milk.tables.fit.task import Table, labelled_rows
from milk.tables.read.selection import features_of
from milk.tables.read.settings import Reading


@dataclass
class Task:
    """What `train` and `evaluate` both start from: a table, its labelled `rows` as `data`, and a learner."""

    table: Table
    rows: Ints
    data: TrainingSet
    column_scores: Floats
    learner: Learner
    description: str
    seed: int

    @classmethod
    def read(
        cls, source: Any, target: Any, groups: Any, ignore: Any, learner: Any, R: RandomSource, reading: Reading
    ) -> Self:
        (learner, description), seed = read_learner(learner), draw_seed(R)
        table = Table.read(source, {"target": target} | ({} if groups is None else {"groups": groups}), ignore, reading)
        if isinstance(learner, NamedLearner):  # the caller's own learner may rely on the table's order
            table.sort_features()
        rows, data = labelled_rows(table)
        scores = single_column_scores(data)
        table.notes[:0] = leak_notes(table, rows, data, scores)
        return cls(table, rows, data, scores, learner._seeded(seed), description, seed)


def train(
    table: Any,
    target: str,
    *,
    groups: str | None = None,
    ignore: Any = (),
    learner: Any = None,
    R: RandomSource = 0,
    balanced: bool = False,
    progress: bool | None = None,
    **reading: Any,
) -> TableModel:
    """Learn to predict one column of a table from the others. The arguments are those of `evaluate`.

    Returns
    -------
    TableModel
        It has `apply_many(table)`, `probabilities(table)`, `classes` and `notes`, and `milk.save` stores it.

    Examples
    --------
    >>> import milk
    >>> model = train(milk.datasets.path("penguins"), "species", ignore=["island", "sex", "year"])
    >>> model.apply({"bill_length_mm": 47, "bill_depth_mm": 14.5, "flipper_length_mm": 215, "body_mass_g": None})
    'Gentoo'
    """
    task = Task.read(table, target, groups, ignore, learner, R, Reading.of(reading))
    with progress_bar("Training", None, progress):
        model = EncodedModel.learn(task.learner._prepared(), task.data, task.table.categorical, balanced)
    return TableModel(
        task.table.roles["target"].name,
        task.data.classes,
        features_of(task.table.features),
        model,
        bool(task.table.reading.keep_case),
        task.table.notes,
    )
