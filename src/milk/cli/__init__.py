"""The `milk` command. Results go to standard output; progress, notes and errors to standard error."""

import atexit
import gc
import io
import signal
import sys
import warnings
from collections.abc import Sequence

from milk.cli.commands import app
from milk.cli.streams import tell

BAD_INPUT = 2


def main() -> None:
    """Set up the process, and run the command."""
    # Numba is made of a great many lasting objects. Searching them for garbage, above all on the way out,
    # would take a quarter of a short run.
    gc.freeze()
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
    for stop in signal.Signals:
        if stop.name in ("SIGTERM", "SIGHUP") and signal.getsignal(stop) != signal.SIG_IGN:  # as under nohup
            signal.signal(stop, lambda number, _: sys.exit(128 + number))  # unwinds, so no draft is left behind
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    run(sys.argv[1:])


def run(arguments: Sequence[str]) -> None:
    """Run a command, and exit. Bad input gives a message and no traceback."""
    with warnings.catch_warnings():
        warnings.showwarning = lambda message, *_, **__: tell(f"warning: {message}")
        try:
            app(arguments, prog_name="milk")
        except (ValueError, TypeError, OSError, MemoryError, ImportError) as error:
            tell(f"error: {_cause(error)}")
            sys.exit(BAD_INPUT)


def _cause(error: Exception) -> str:
    if isinstance(error, FileNotFoundError) and error.filename:
        return f"{error.filename} does not exist: no such file was found."
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}."
    return str(error)
