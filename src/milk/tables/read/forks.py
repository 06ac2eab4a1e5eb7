"""Polars hangs in the forked child of a process in which its threads ran. This loads with milk, and sees each fork.

Importing Polars does not start them. So a fork server, which imports the main script and runs nothing, is safe.
"""

import contextlib
import os
import re
import sys
from pathlib import Path

_WORKER = re.compile(r"polars-\d|async-executor|tokio|rayon")

_had_workers = _is_unsafe = False


def refuse_after_fork() -> None:
    """Raise an error where Polars might hang."""
    if _is_unsafe:
        raise RuntimeError("Polars hangs in a forked process, so tables cannot be used here. Start it with 'spawn'.")


def _has_workers() -> bool:
    """Whether Polars has started its threads. Where their names cannot be seen, whether it could have."""
    if "polars" not in sys.modules:
        return False
    names = []
    for thread in Path("/proc/self/task").glob("*"):
        with contextlib.suppress(OSError):  # it has just ended
            names.append((thread / "comm").read_text(errors="replace"))
    return any(map(_WORKER.match, names)) if names else not _is_fork_server()


def _is_fork_server() -> bool:
    return any("multiprocessing.forkserver" in argument for argument in sys.orig_argv)


def _before_fork() -> None:
    global _had_workers
    _had_workers = _has_workers()


def _after_fork() -> None:
    global _is_unsafe
    _is_unsafe = _is_unsafe or _had_workers


if sys.platform != "win32":
    os.register_at_fork(before=_before_fork, after_in_child=_after_fork)
