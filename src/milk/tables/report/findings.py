"""What `evaluate` found."""

from typing import Any, NamedTuple

import numpy as np
import polars as pl

from milk._runtime.types import Array, Floats, Ints
from milk.measures import confusion_matrix, curves, waccuracy
from milk.tables.fit.prediction import Predictions
from milk.tables.fit.training import Task
from milk.tables.report.display import Displayed
from milk.tables.report.interval import accuracy_interval
from milk.tables.wording import quoted


class HeldOut(NamedTuple):
    """What the models that did not see them made of the labelled rows."""

    codes: Ints
    probabilities: Floats | None
    importances: dict[str, float]


class ClassScores(NamedTuple):
    """One class against the rest. `precision` is `None` if it was never predicted, `auc` without probabilities."""

    rows: int
    recall: float
    precision: float | None
    auc: float | None


class Report(Displayed):
    """How well a table's label can be predicted. Print it, show it in a notebook, or call `to_html`.

    Attributes
    ----------
    accuracy, balanced_accuracy : float
        The share of held-out rows that were right, and the mean of each class's share.
    interval, balanced_interval : [low, high]
        Their 95% intervals.
    baseline : float
        The accuracy of always answering the commonest class.
    beats_baseline : bool
        Whether the whole interval is above it. With `balanced=True`, the balanced one is compared with chance.
    verdict : str
        That, in a sentence.
    rows : int
        How many rows had a label, and were used.
    classes : list
    confusion_matrix : ndarray
        `[i, j]` counts the rows of `classes[i]` that were taken for `classes[j]`.
    per_class : dict
        Each class's `rows`, `recall`, `precision` and `auc`.
    predictions, probabilities : ndarray
        For each row of the table, held out: `None` and NaN for a row without a label.
    importances : dict
        The accuracy lost when a column is scrambled, largest first, for up to 40 columns.
    columns : dict
        Each column's kind: 'number', 'category', 'date' or 'ignored'.
    notes : list of str
        Likely leaks, and all that was left out, merged or unreadable.
    """

    def __init__(self, task: Task, held_out: HeldOut, nfolds: int, balanced: bool) -> None:
        self._task, self._held_out, self.nfolds, self.balanced = task, held_out, nfolds, balanced
        self._table, data = task.table, task.data
        correct = held_out.codes == data.codes
        self.rows, self.classes, self.columns = len(data), data.classes.tolist(), task.table.kinds
        self.confusion_matrix = confusion_matrix(data.codes, held_out.codes)
        self.accuracy, self.balanced_accuracy = float(correct.mean()), float(waccuracy(self.confusion_matrix))
        self.interval = accuracy_interval(correct, data.origins)
        self.balanced_interval = accuracy_interval(correct, data.origins, data.weighted("balanced"))
        self.baseline = float(np.bincount(data.codes).max() / len(data))
        self.per_class = {label: self._class_scores(code) for code, label in enumerate(self.classes)}
        self.importances = dict(sorted(held_out.importances.items(), key=lambda pair: -pair[1]))
        self.predictions = self._for_every_row(data.classes[held_out.codes], None)
        self.probabilities = (
            None if held_out.probabilities is None else self._for_every_row(held_out.probabilities, np.nan)
        )
        self.beats_baseline, self.verdict = self._judge()
        self.notes = ([] if self.beats_baseline else [self.verdict]) + task.table.notes

    def to_dict(self) -> dict[str, Any]:
        """The findings as plain data, ready for JSON."""
        names = ["rows", "classes", "accuracy", "interval", "balanced_accuracy", "baseline", "beats_baseline"]
        return {name: getattr(self, name) for name in names} | {
            "confusion_matrix": self.confusion_matrix.tolist(),
            "per_class": [{"class": label, **scores._asdict()} for label, scores in self.per_class.items()],
            "importances": self.importances,
            "columns": self.columns,
            "notes": self.notes,
        }

    def to_frame(self) -> pl.DataFrame:
        """The table's own columns, the held-out `prediction`, then `p_<class>` for each class."""
        task = self._task
        return Predictions(task.table.sheet.cells, task.data.classes, self.predictions, self.probabilities).to_frame()

    def _screen(self) -> Any:
        from milk.tables.report import screens

        return screens.evaluation(self)

    def _page(self) -> tuple[str, dict[str, Any]]:
        from milk.tables.report import charts

        return "evaluation.html", charts.evaluation(self)

    def _class_scores(self, code: int) -> ClassScores:
        matrix, probabilities = self.confusion_matrix, self._held_out.probabilities
        hits, rows, claimed = int(matrix[code, code]), int(matrix[code].sum()), int(matrix[:, code].sum())
        auc = (
            None if probabilities is None else float(curves.auc(probabilities[:, code], self._task.data.codes == code))
        )
        return ClassScores(rows, hits / rows, hits / claimed if claimed else None, auc)

    def _for_every_row(self, values: Array, blank: Any) -> Array:
        count = len(self._task.table.sheet.cells)
        if count == len(values):
            return values
        spread = np.full((count, *values.shape[1:]), blank)
        spread[self._task.rows] = values
        return spread

    def _judge(self) -> tuple[bool, str]:
        if self.balanced:
            score, low, bar = self.balanced_accuracy, self.balanced_interval[0], 1 / len(self.classes)
            figures = f"{score:.1%} balanced accuracy, against {bar:.1%} for always giving one answer"
        else:
            score, low, bar = self.accuracy, self.interval[0], self.baseline
            commonest = max(self.per_class, key=lambda label: self.per_class[label].rows)
            figures = f"{score:.1%} right, against {bar:.1%} for always answering {quoted(commonest)}"
        if low > bar:
            return True, f"The model beats the baseline: {figures}."
        doubt = " by more than luck could" if score > bar else ""
        return False, f"The model does not beat the baseline{doubt}: {figures}."
