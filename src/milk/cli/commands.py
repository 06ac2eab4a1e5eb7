"""The subcommands. Each checks its outputs, makes one call to `milk.tables`, and writes what that gives."""

import contextlib
import json
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Exit, Option, Typer

import milk
from milk.cli.cluster import cluster
from milk.cli.info import info
from milk.cli.predict import predict
from milk.cli.shared_options import File, Ignore, Json, Page, Seed, Target, reads_table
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
    """From a table to a tuned model, and an estimate you can trust. Try: milk demo"""


@app.command()
def demo(report: Page = Path("milk-report.html")) -> None:
    """Evaluate the bundled penguins, and write the report."""
    evaluate(milk.datasets.path("penguins"), "species", report=report)
    tell("Now try a table of your own: milk evaluate FILE --target COLUMN")


@app.command()
@reads_table(learns=True)
def evaluate(
    file: File,
    target: Target,
    ignore: Ignore = None,
    folds: Annotated[
        int | None, Option(min=2, metavar="N", help="How many. By default, fewer in a long table.")
    ] = None,
    seed: Seed = 0,
    report: Page = None,
    predictions: Annotated[Path | None, Option(metavar="OUT.csv", help="Write each row's held-out prediction.")] = None,
    as_json: Json = False,
    scheduler: Annotated[str | None, Option(metavar="ADDRESS", help="Run the folds on this Dask cluster.")] = None,
    **options: Any,
) -> None:
    """Estimate how well a column can be predicted for new rows."""
    check_outputs([predictions], file, page=report)
    options |= {"ignore": ignore, "nfolds": folds, "R": seed, "every_row": predictions is not None}
    with contextlib.nullcontext() if scheduler is None else milk.ext.dask.executor(scheduler) as executor:
        found = milk.tables.evaluate(file, target, executor=executor, **options)
    _present(found, report, predictions, as_json)


@app.command()
@reads_table(learns=True)
def train(
    file: File,
    target: Target,
    output: Annotated[Path, Option("--output", "-o", metavar="MODEL.milk", help="Where to save the model.")],
    ignore: Ignore = None,
    seed: Seed = 0,
    **options: Any,
) -> None:
    """Learn from every labelled row, and save the model."""
    check_outputs([], file, model=output)
    model = milk.tables.train(file, target, ignore=ignore, R=seed, **options)
    milk.save(model, output)
    for note in model.notes:
        tell(f"note: {note}")
    job = f"predicts {model.target}"
    if model.classes is not None:
        job = f"tells {count(len(model.classes), 'class')} of {model.target} apart"
    tell(f"Wrote {output}, which {job} by {count(len(model.features), 'column')}.")


@app.command()
@reads_table("number", "category", "keep_case")
def score(
    model: Annotated[Path, Argument(metavar="MODEL.milk", help="What `milk train` saved.")],
    file: File,
    report: Page = None,
    as_json: Json = False,
    **reading: Any,
) -> None:
    """Report how well a saved model predicts a labelled table that it has not seen."""
    check_outputs([], model, file, page=report)
    if not isinstance(loaded := milk.load(model), milk.tables.TableModel):
        raise ValueError(f"{model} holds no model of a table's target. Make one with `milk train`.")
    _present(loaded.score(file, **reading), report, None, as_json)


app.command()(predict)
app.command()(info)
app.command()(cluster)


@app.command()
def warmup() -> None:
    """Compile everything now, so that no later run waits. For containers and clusters."""
    from milk.cli.warmup import compile_everything

    tell(f"Compiled into {compile_everything()}. Later runs start at once.")


def _present(found: milk.tables.Report, page: Path | None, table: Path | None, as_json: bool) -> None:
    """The files come first, since standard output may have been closed."""
    if page is not None:
        found.to_html(page)
        tell(f"Wrote {page}.")
    if table is not None:
        write_table([found.to_frame()], table)
    if as_json:
        print(json.dumps(found.to_dict(), allow_nan=False))
    else:
        show(found)
