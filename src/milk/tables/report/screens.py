"""Results for a terminal. Users' text reaches Rich only as `Text`, so it is never taken for markup."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from rich.console import Group
from rich.table import Table

from milk.tables.report import terminal
from milk.tables.report.summaries import column_census
from milk.tables.wording import count, percent, some

if TYPE_CHECKING:
    from milk.tables.report.findings import Report


def evaluation(report: "Report") -> Group:
    table = report._table
    grouped = f", keeping each {table.roles['groups'].name} together" if "groups" in table.roles else ""
    telling = [name for name, drop in report.importances.items() if report.beats_baseline and drop >= 0.005][:3]
    figures = {
        "Accuracy": _with_interval(report.accuracy, report.interval),
        "Balanced accuracy": _with_interval(report.balanced_accuracy, report.balanced_interval),
        "Baseline": f"{report.baseline:.1%}",
        "Tested on": f"{count(report.rows, 'row')}, in {report.nfolds} folds{grouped}",
        "Columns": column_census(table),
        "Most useful": ", ".join(telling) or "none stands out",
    }
    return Group(
        terminal.text(f"Predicting {table.roles['target'].name} in {table.sheet.name}", "bold"),
        terminal.text(report.verdict, "bold green" if report.beats_baseline else "bold red"),
        "",
        terminal.grid(figures.items()),
        _class_table(report),
        *terminal.notes([note for note in report.notes if note != report.verdict]),
    )


def _class_table(report: "Report") -> Table:
    header = ["Class", "Rows", "Recall", "Precision", "AUC", "Mistaken for"]
    rows = []
    for code, (label, scores) in enumerate(report.per_class.items()):
        taken = report.confusion_matrix[code]
        others = [other for other in (-taken).argsort(kind="stable") if other != code and taken[other]]
        mistakes = some([f"{report.classes[other]} ({taken[other]})" for other in others], most=2)
        auc = "-" if scores.auc is None else f"{scores.auc:.3f}"
        rows.append([label, f"{scores.rows:,}", percent(scores.recall), percent(scores.precision), auc, mistakes])
    table = terminal.table(header, rows)
    table.columns[-1].justify = "left"
    return table


def _with_interval(share: float, interval: Sequence[float]) -> str:
    return f"{share:.1%}  (95% interval {interval[0]:.1%} to {interval[1]:.1%})"
