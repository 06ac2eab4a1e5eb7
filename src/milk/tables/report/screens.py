"""Results for a terminal. Users' text reaches Rich only as `Text`, so it is never taken for markup."""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

from rich import box
from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text

from milk.tables.report.summaries import column_census
from milk.tables.wording import count, percent, printable, some

if TYPE_CHECKING:
    from milk.tables.report.clustering import Clustering
    from milk.tables.report.findings import Report

_MOST_ROWS = 12
_MOST_NOTES = 10
_MOST_ACROSS = 4  # columns whose profiles fit side by side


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
        _text(f"Predicting {table.roles['target'].name} in {table.sheet.name}", "bold"),
        _text(report.verdict, "bold green" if report.beats_baseline else "bold red"),
        "",
        _grid(figures.items()),
        _class_table(report),
        *notes([note for note in report.notes if note != report.verdict]),
    )


def clustering(found: "Clustering") -> Group:
    profiles = found._profiles(_MOST_ACROSS)
    rows = [
        [cluster, f"{size:,}", *(cells[cluster] for cells in profiles.values())]
        for cluster, size in enumerate(found.sizes)
    ]
    return Group(
        _text(f"{count(found.k, 'cluster')} in {found._table.sheet.name}", "bold"),
        _text(found.verdict),
        "",
        _grid([("Rows", f"{sum(found.sizes):,}"), ("Columns", column_census(found._table))]),
        _table(["Cluster", "Rows", *profiles], rows),
        *notes(found.notes),
    )


def notes(sentences: Sequence[str]) -> list[RenderableType]:
    """A bulleted list, or nothing."""
    listing = Table.grid(padding=(0, 1))
    listing.add_column()
    listing.add_column(overflow="fold")
    for note in sentences[:_MOST_NOTES]:
        listing.add_row("-", _text(note, "yellow" if note.startswith("Possible leak") else ""))
    if len(sentences) > _MOST_NOTES:
        listing.add_row("", f"and {len(sentences) - _MOST_NOTES:,} more, which the HTML report lists")
    return [_text("Notes", "bold"), listing] if sentences else []


def _class_table(report: "Report") -> Table:
    header = ["Class", "Rows", "Recall", "Precision", "AUC", "Mistaken for"]
    rows = []
    for code, (label, scores) in enumerate(report.per_class.items()):
        taken = report.confusion_matrix[code]
        others = [other for other in (-taken).argsort(kind="stable") if other != code and taken[other]]
        mistakes = some([f"{report.classes[other]} ({taken[other]})" for other in others], most=2)
        auc = "-" if scores.auc is None else f"{scores.auc:.3f}"
        rows.append([label, f"{scores.rows:,}", percent(scores.recall), percent(scores.precision), auc, mistakes])
    table = _table(header, rows)
    table.columns[-1].justify = "left"
    return table


def _table(header: Sequence[str], rows: Sequence[Sequence[Any]]) -> Table:
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True, caption_justify="left")
    for position, name in enumerate(header):
        table.add_column(_text(name), justify="right" if position else "left", overflow="fold")
    for row in rows[:_MOST_ROWS]:
        table.add_row(*map(_text, row))
    if len(rows) > _MOST_ROWS:
        table.caption = f" and {len(rows) - _MOST_ROWS} more, which the HTML report lists"
    return table


def _grid(pairs: Iterable[tuple[str, str]]) -> Table:
    grid = Table.grid(padding=(0, 2))
    for name, value in pairs:
        grid.add_row(_text(f" {name}", "dim"), _text(value))
    return grid


def _with_interval(share: float, interval: Sequence[float]) -> str:
    return f"{share:.1%}  (95% interval {interval[0]:.1%} to {interval[1]:.1%})"


def _text(value: Any, style: str = "") -> Text:
    return Text(printable(value), style)
