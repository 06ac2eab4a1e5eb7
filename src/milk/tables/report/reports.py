"""The report: findings, joined to their views."""

from typing import Any

from milk.tables.report import charts
from milk.tables.report.class_findings import ClassFindings
from milk.tables.report.display import Displayed
from milk.tables.report.evidence import Evidence
from milk.tables.report.findings import Findings
from milk.tables.report.number_findings import NumberFindings


class Report(Findings, Displayed):
    """How well a table's target can be predicted. Print it, show it in a notebook, or call `to_html`.

    Every figure is from held-out rows, and every interval is a 95% one, as `[low, high]`.

    Attributes
    ----------
    task : {'classification', 'regression'}
    beats_baseline : bool
        Whether the model knows more than the base rates or the mean, beyond luck, by a paired test of losses.
    verdict : str
        That, in a sentence.
    split : {'random', 'groups', 'time'}
        How rows were held out. `split_reason` says why, in a sentence.
    rows, tested : int
        How many rows have a target, and how many of those were tested.
    predictions : ndarray
        For each row of the table. One that was not tested has `None`, or NaN among numbers.
    shuffled : float or None
        The accuracy or RMSE on shuffled rows, if they were tested forward in time and this is clearly better.
    importances, importance_intervals : dict
        The loss that scrambling a column adds, largest first.
    effects : dict
        How the prediction moves with each leading column.
    comparison : dict
        For each learner given, or each member of the blend, the best first: its loss as `score`, its paired
        `difference` from the best, and the `interval` of that.
    columns : dict
        Each column's kind: 'number', 'category', 'date', 'text' or 'ignored'.
    notes : list of str
        Likely leaks, and all that was left out, merged or unreadable.
    rmse, interval, mae, mae_interval, r2, r2_interval
        For numbers.
    accuracy, interval, balanced_accuracy, balanced_interval
        For classes: the share of rows that were right, and the mean of each class's share.
    baseline : float
        The RMSE of always answering the mean, or the accuracy of always answering the commonest class.
    auc, auc_interval, average_precision, average_precision_interval, log_loss
        With more than two classes, the first four are of the mean over classes. `None` without probabilities.
    positive, threshold
        The positive class, and the probability above which it is answered: the median of the folds' thresholds.
    lift, lift_interval
        How many times as common the positive class is in the tenth of the rows that is ranked highest.
    decision : tuple
        How many positives were `found` and `missed`, the `false_alarms` and, if one was given, their `cost`.
    classes : list
    probabilities : ndarray
        Rows × `classes`.
    confusion_matrix : ndarray
        `[i, j]` counts the rows of `classes[i]` that were taken for `classes[j]`.
    per_class : dict
        Each class's `rows`, `recall`, `precision` and `auc`.
    """


class ClassificationReport(ClassFindings, Report):
    def _screen(self) -> Any:
        from milk.tables.report.screens import class_screen

        return class_screen(self)

    def _page(self) -> tuple[str, dict[str, Any]]:
        return "classification.html", charts.class_page(self)


class RegressionReport(NumberFindings, Report):
    def _screen(self) -> Any:
        from milk.tables.report.screens import number_screen

        return number_screen(self)

    def _page(self) -> tuple[str, dict[str, Any]]:
        return "regression.html", charts.number_page(self)


def report_on(evidence: Evidence) -> Report:
    return RegressionReport(evidence) if evidence.classes is None else ClassificationReport(evidence)
