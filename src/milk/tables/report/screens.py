"""A report on one page of a terminal, with the verdict first."""

from rich.console import Group, RenderableType
from rich.table import Table

from milk.tables.report import headlines, terminal
from milk.tables.report.class_findings import ClassFindings
from milk.tables.report.number_findings import NumberFindings
from milk.tables.report.summaries import column_census
from milk.tables.wording import count, figure, percent, printable, some

_MOST_CLASSES = 6
_MOST_NOTES = 5
_MOST_LETTERS = 19  # of a label, so that two fit in a line of 80


def class_screen(found: ClassFindings) -> Group:
    sentences = {"Threshold": headlines.decision(found)}
    return _screen(found, headlines.of_classes(found), sentences, [_class_table(found)])


def number_screen(found: NumberFindings) -> Group:
    return _screen(found, headlines.of_numbers(found), {}, [""] if found.notes else [])


def _screen(
    found: ClassFindings | NumberFindings,
    figures: list[headlines.Headline],
    sentences: dict[str, str | None],
    details: list[RenderableType],
) -> Group:
    evidence = found._evidence
    useful = evidence.explanation.useful[:4] if found.beats_baseline else []
    lines = {
        **{each.name: _figure_line(each) for each in figures},
        **sentences,
        "Tested": found.split_reason,
        "Shuffled": headlines.shuffled(found),
        "Columns": column_census(evidence.table),
        "Most useful": ", ".join(useful) or "none stands out",
        "Members" if evidence.comparison.of_members else "Learners": _comparison_line(found),
    }
    title = f"Predicting {evidence.target} in {evidence.table.sheet.name}, {count(found.rows, 'row')}"
    return Group(
        terminal.text(found.verdict, "bold green" if found.beats_baseline else "bold red"),
        terminal.text(title, "dim"),
        "",
        terminal.grid((name, line) for name, line in lines.items() if line),
        *details,
        *terminal.notes([note for note in found.notes if note != found.verdict], _MOST_NOTES),
    )


def _figure_line(headline: headlines.Headline) -> str:
    asides = [
        f"95% interval {headline.interval}" * bool(headline.interval),
        f"baseline {headline.baseline}" * bool(headline.baseline),
    ]
    return headline.value + (f"  ({'; '.join(filter(None, asides))})" if any(asides) else "")


def _comparison_line(found: ClassFindings | NumberFindings) -> str | None:
    """Learners that the caller named come with their paired differences. The page has those of a blend's members."""
    comparison = found._evidence.comparison
    if len(comparison.standings) < 2:
        return None
    entries: list[str] = []
    for name, (score, difference, (low, high)) in comparison.standings.items():
        paired = f" (+{figure(difference, 2)}, interval {figure(low, 2)} to {figure(high, 2)})"
        entries.append(f"{name} {figure(score)}{paired if entries and not comparison.of_members else ''}")
    return f"By {comparison.loss}: {some(entries, most=7)}"


def _class_table(found: ClassFindings) -> Table:
    """Of many classes, those that were found least often. Each takes one line."""
    rows, scores = [], list(found.per_class.values())
    codes, many = range(len(scores)), len(scores) > _MOST_CLASSES
    for code in sorted(codes, key=lambda code: scores[code].recall or 0) if many else codes:
        taken, (size, recall, precision, auc) = found.confusion_matrix[code], scores[code]
        others = [other for other in (-taken).argsort(kind="stable") if other != code and taken[other]]
        mistakes = [f"{_short(found.classes[other])} ({taken[other]:,})" for other in others[:2]]
        if len(", ".join(mistakes)) > _MOST_LETTERS + 6:
            del mistakes[1:]
        figures = [f"{size:,}", percent(recall), percent(precision), "-" if auc is None else f"{auc:.3f}"]
        rows.append([_short(found.classes[code]) if many else found.classes[code], *figures, ", ".join(mistakes)])
    header = ["Hardest class" if many else "Class", "Rows", "Recall", "Precision", "AUC", "Most often taken for"]
    table = terminal.table(header, rows, _MOST_CLASSES)
    table.columns[-1].justify = "left"
    return table


def _short(label: object) -> str:
    name = printable(label)
    return name if len(name) <= _MOST_LETTERS else f"{name[: _MOST_LETTERS - 7]}...{name[-4:]}"
