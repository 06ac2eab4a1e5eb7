"""The options that several commands share."""

import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

File = Annotated[
    Path,
    Argument(metavar="FILE", help="CSV or TSV (gzipped or not), a workbook, Parquet or ARFF; - for standard input."),
]
Target = Annotated[str, Option("--target", "-t", metavar="COL", help="The column to predict.")]
Ignore = Annotated[list[str] | None, Option(metavar="COL", help="A column to leave out. May be repeated.")]
Json = Annotated[bool, Option("--json", help="Print the findings as JSON.")]
Seed = Annotated[int, Option(min=0, metavar="N", help="The same seed gives the same result.")]
Page = Annotated[Path | None, Option("--report", metavar="OUT.html", help="Write a full report as one HTML file.")]

_LEARNING: dict[str, tuple[Any, str | None, str]] = {
    "groups": (list[str], "COL", "A column, such as the patient, that no split may part. May be repeated."),
    "time": (str, "COL", "Predict later rows from earlier ones, by this column of dates or numbers."),
    "shuffle": (bool, None, "Take the rows as independent, whatever subjects, dates or copies they have."),
    "learner": (list[str], "NAME", "auto, boost, linear, svm, forest, knn or tree. evaluate compares several."),
    "positive": (str, "CLASS", "The class to be found. By default, the rarer of two."),
    "balanced": (bool, None, "Answer as if every class were equally common."),
    "recall": (float, "SHARE", "Set the threshold to find this share of the positives."),
    "precision": (float, "SHARE", "Set the threshold so that this share of the positive answers is right."),
    "cost": (float, "RATIO", "Set the threshold for when a missed positive costs this many false alarms."),
}

_READING: dict[str, tuple[Any, str | None, str]] = {
    "number": (list[str], "COL", "Read this column as numbers. May be repeated."),
    "category": (list[str], "COL", "Read this column as categories. May be repeated."),
    "keep_case": (bool, None, "Keep apart words that differ only in letter case."),
    "decimal": (str, ".|,", "The decimal mark, if 1,234 is in doubt."),
    "dates": (str, "ORDER", "day-first, month-first or year-first, if 03/04/20 is in doubt."),
    "missing": (list[str], "TEXT", "A marker of missing values, in place of NA, ? and the like. May be repeated."),
    "encoding": (str, "NAME", "The code page, if letters look wrong."),
    "separator": (str, "CHAR", "What separates the fields, or 'tab'."),
    "header": (bool, None, "Whether the first row names the columns. Without one, they are 1, 2, ..."),
    "sheet": (str, "NAME", "Which sheet of a workbook."),
    "skip_rows": (list[int], "N", "Leave out this line of the file. May be repeated."),
    "keep_rows": (list[int], "N", "This line is data, though it looks like units or totals."),
}


def reads_table[Command: Callable[..., None]](*without: str, learns: bool = False) -> Callable[[Command], Command]:
    """Give a command the options of `read_table`, less those named, in place of its `**reading`.

    One that `learns` also gets those that `evaluate` and `train` share.
    """
    options = (_LEARNING if learns else {}) | _READING

    def decorate(command: Command) -> Command:
        signature = inspect.signature(command)
        own = list(signature.parameters.values())[:-1]
        shared = [_parameter(name, *details) for name, details in options.items() if name not in without]
        command.__signature__ = signature.replace(parameters=own + shared)  # type: ignore[attr-defined]
        return command

    return decorate


def _parameter(name: str, kind: Any, metavar: str | None, text: str) -> inspect.Parameter:
    flag = "--header/--no-header" if name == "header" else f"--{name.replace('_', '-')}"
    option = Option(flag, metavar=metavar, help=text)
    annotation = Annotated[kind | None, option]
    return inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation)
