"""Where the command's words and tables go."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

from milk._runtime.files import check_output, whole_file
from milk.tables.wording import printable

if TYPE_CHECKING:
    import polars as pl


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
        print(result.to_text(width=1000))


def check_outputs(outputs: list[Path | None], *inputs: Path) -> None:
    """Before the work starts, refuse an output that cannot be written, or that would replace another file in use."""
    paths = [path for path in outputs if path is not None]
    if len({path.resolve() for path in paths}) < len(paths):
        raise ValueError(f"Two outputs are both {paths[0]}. Give each its own name.")
    for path in paths:
        check_output(path, *inputs)


def write_csv(frame: "pl.DataFrame", path: Path | None) -> None:
    """To a file, or else to standard output."""
    from milk.tables.output import csv_pieces

    if path is not None:
        with whole_file(path) as file:
            file.writelines(piece.encode() for piece in csv_pieces(frame))
        tell(f"Wrote {path}.")
    elif sys.stdout.isatty():
        for piece in csv_pieces(frame):
            print(*map(printable, piece.split("\n")[:-1]), sep="\n")
    else:
        sys.stdout.buffer.writelines(piece.encode() for piece in csv_pieces(frame))
        sys.stdout.buffer.flush()
