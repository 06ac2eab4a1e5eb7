"""The subcommands. Each checks its outputs, makes one call to `milk.tables`, and writes what that gives."""

import contextlib
import json
from pathlib import Path
from typing import Annotated, Any

from typer import Exit, Option, Typer

import milk
from milk.cli.cluster import cluster
from milk.cli.options import Balanced, File, Groups, Ignore, Learner, Page, Seed, Target, reads_table
from milk.cli.predict import predict
from milk.cli.streams import check_outputs, show, tell, write_table
from milk.tables.wording import count

app = Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)


def _print_version(asked: bool) -> None:
    if asked:
        print(f"milk {milk.__version__}")
        raise Exit


@app.callback()
def root(
    version: Annotated[
        bool, Option("--version", callback=_print_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """From a table to a tuned classifier, and an accuracy you can trust. Try: milk demo"""


@app.command()
def demo(report: Page = Path("milk-report.html")) -> None:
    """Evaluate the bundled penguins, and write the report."""
    evaluate(milk.datasets.path("penguins"), "species", report=report)
    tell("Now try a table of your own: milk evaluate FILE --target COLUMN")


@app.command()
@reads_table()
def evaluate(
    file: File,
    target: Target,
    groups: Groups = None,
    ignore: Ignore = None,
    learner: Learner = "auto",
    balanced: Balanced = False,
    folds: Annotated[int, Option(min=2, metavar="N", help="How many folds to cross-validate in.")] = 10,
    seed: Seed = 0,
    report: Page = None,
    predictions: Annotated[Path | None, Option(metavar="OUT.csv", help="Write each row's held-out prediction.")] = None,
    as_json: Annotated[bool, Option("--json", help="Print the findings as JSON.")] = False,
    scheduler: Annotated[str | None, Option(metavar="ADDRESS", help="Run the folds on this Dask cluster.")] = None,
    **reading: Any,
) -> None:
    """Estimate how well a column can be predicted for new rows."""
    check_outputs([predictions], file, page=report)
    options = dict(groups=groups, ignore=ignore, learner=learner, nfolds=folds, R=seed, balanced=balanced, **reading)
    with contextlib.nullcontext() if scheduler is None else milk.ext.dask.executor(scheduler) as executor:
        found = milk.tables.evaluate(file, target, executor=executor, **options)
    _write_results(found, report, predictions)  # first, since standard output may have been closed
    if as_json:
        print(json.dumps(found.to_dict(), allow_nan=False))
    else:
        show(found)


@app.command()
@reads_table()
def train(
    file: File,
    target: Target,
    output: Annotated[Path, Option("--output", "-o", metavar="MODEL.milk", help="Where to save the model.")],
    groups: Groups = None,
    ignore: Ignore = None,
    learner: Learner = "auto",
    balanced: Balanced = False,
    seed: Seed = 0,
    **reading: Any,
) -> None:
    """Learn from every labelled row, and save the model."""
    check_outputs([], file, model=output)
    model = milk.tables.train(
        file, target, groups=groups, ignore=ignore, learner=learner, R=seed, balanced=balanced, **reading
    )
    milk.save(model, output)
    _tell_notes(model.notes)
    classes, columns = count(len(model.classes), "class"), count(len(model.features), "column")
    tell(f"Wrote {output}, which tells {classes} of {model.target} apart by {columns}.")


app.command()(predict)
app.command()(cluster)


@app.command()
def warmup() -> None:
    """Compile everything now, so that no later run waits. For containers and clusters."""
    from milk.cli.warmup import compile_everything

    tell(f"Compiled into {compile_everything()}. Later runs start at once.")


def _tell_notes(notes: list[str]) -> None:
    for note in notes:
        tell(f"note: {note}")


def _write_results(found: Any, page: Path | None, table: Path | None) -> None:
    if page is not None:
        found.to_html(page)
        tell(f"Wrote {page}.")
    if table is not None:
        write_table([found.to_frame()], table)
