"""`milk predict`, which works through a table of any length a batch of rows at a time."""

from __future__ import annotations  # so that signatures can be inspected without the imports for type checking

import inspect
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

import milk
from milk.cli.shared_options import File, reads_table
from milk.cli.streams import check_outputs, tell, write_table

if TYPE_CHECKING:
    import polars as pl


@reads_table("number", "category", "keep_case")
def predict(
    model: Annotated[Path, Argument(metavar="MODEL.milk", help="What `milk train` or `milk cluster --save` saved.")],
    file: File,
    output: Annotated[
        Path | None, Option("--output", "-o", metavar="OUT", help="A .csv or .parquet file, if not standard output.")
    ] = None,
    level: Annotated[
        float | None, Option(metavar="SHARE", help="For numbers, the share of rows that `low` to `high` should hold.")
    ] = None,
    explain: Annotated[bool, Option("--explain", help="Add the three columns that weighed most in each row.")] = False,
    **reading: Any,
) -> None:
    """Add a model's predictions to the rows of a table."""
    from milk.tables.read.new_table import NewTable

    check_outputs([output], model, file)
    loaded = milk.load(model)
    if not hasattr(loaded, "_frame"):
        raise ValueError(f"{model} holds a model of arrays, which knows no column names. Make one with `milk train`.")
    options = ({} if level is None else {"level": level}) | ({"explain": True} if explain else {})
    if refused := [name for name in options if name not in inspect.signature(loaded._frame).parameters]:
        raise ValueError(f"--{refused[0]} cannot apply to the kind of model in {model}. Leave it out.")
    table = NewTable(loaded.features, loaded.keep_case, file, reading)

    def frames() -> Iterator[pl.DataFrame]:
        for rows in table.batches():
            yield loaded._frame(rows, **options)
        for note in table.notes:
            tell(f"{'warning' if note in table.losses else 'note'}: {note}")
        for warning in loaded._warnings(table.sample):
            tell(f"warning: {warning}")

    write_table(frames(), output)
