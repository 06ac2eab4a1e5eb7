"""The `milk` command. Results go to standard output; progress, notes and errors to standard error."""

import io
import sys
import warnings
from collections.abc import Sequence

from milk.cli.commands import app
from milk.cli.streams import tell

BAD_INPUT = 2


def main(arguments: Sequence[str] | None = None) -> None:
    """Run the command, and exit. Bad input gives a message and no traceback."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    with warnings.catch_warnings():
        warnings.showwarning = lambda message, *_, **__: tell(f"warning: {message}")
        try:
            app(arguments, prog_name="milk")
        except (ValueError, TypeError, OSError, MemoryError) as error:
            tell(f"error: {_cause(error)}")
            sys.exit(BAD_INPUT)


def _cause(error: Exception) -> str:
    if isinstance(error, FileNotFoundError) and error.filename:
        return f"{error.filename} does not exist: no such file was found."
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}."
    return str(error)
