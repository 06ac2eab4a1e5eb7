"""Where the command's words and tables go."""

from __future__ import annotations  # so that signatures can be inspected without the imports for type checking

import contextlib
import shutil
import sys
import tempfile
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from milk._runtime.files import check_output, is_stream, whole_file
from milk.tables.wording import encodable, printable

if TYPE_CHECKING:
    import polars as pl

_NOT_WRITTEN = (".xlsx", ".xls", ".ods", ".arff", ".json", ".feather", ".gz", ".zip")


def tell(message: str) -> None:
    """A line on standard error."""
    print(printable(message), file=sys.stderr)


def show(result: Any) -> None:
    """A result's screen, on standard output. In a pipe, lines are left long enough to search."""
    from rich.console import Console

    console = Console()
    if console.is_terminal:
        console.print(result, width=min(console.width, 110))
    else:
        print(encodable(result.to_text(width=1000)))


def check_outputs(
    tables: list[Path | None], *inputs: Path, model: Path | None = None, page: Path | None = None
) -> None:
    """Before the work starts, refuse an output that cannot be written, or that would replace a file of another kind."""
    outputs = [(path, "table") for path in tables] + [(model, "model"), (page, "report")]
    kinds = [(path, kind) for path, kind in outputs if path is not None and (kind, str(path)) != ("table", "-")]
    if len({path.resolve() for path, _ in kinds}) < len(kinds):
        raise ValueError(f"Two outputs are both {kinds[0][0]}. Give each its own name.")
    for path, kind in kinds:
        check_output(path, *("/dev/stdin" if str(source) == "-" else source for source in inputs))
        if not is_stream(path) and path.is_file() and path.stat().st_size and _kind_of(path) != kind:
            raise ValueError(
                f"The output {path} holds something other than a {kind}. Choose another name, or delete it."
            )
        if kind == "table" and path.suffix.lower() in _NOT_WRITTEN:
            raise ValueError(
                f"milk writes tables as CSV or Parquet, not as {path.suffix}. End {path} in .csv or .parquet."
            )


def _kind_of(path: Path) -> str:
    with path.open("rb") as file:
        start = file.read(40)
    if path.suffix.lower() == ".milk" or start[30:] == b"model.json":
        return "model"
    if path.suffix.lower() in (".html", ".htm") or start.lower().startswith(b"<!doctype html"):
        return "report"
    return "workbook" if start.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")) else "table"


def write_table(frames: Iterable[pl.DataFrame], path: Path | None) -> None:
    """Batches of rows, to a file or else to standard output. If an error or a signal stops them, nothing is written."""
    from milk.tables.output import write_csv, write_parquet

    path = None if str(path) == "-" else path
    write = write_parquet if path is not None and path.suffix.lower() in (".parquet", ".pq") else write_csv
    if path is not None and not is_stream(path):
        with whole_file(path) as file:
            write(frames, file)
        tell(f"Wrote {path}.")
        return
    with tempfile.TemporaryFile() as draft:
        write(frames, draft)
        draft.seek(0)
        if path is None and sys.stdout.isatty():
            sys.stdout.writelines(printable(line[:-1].decode()) + "\n" for line in draft)
            return
        with contextlib.nullcontext(sys.stdout.buffer) if path is None else whole_file(path) as stream:
            shutil.copyfileobj(draft, stream)
            stream.flush()
