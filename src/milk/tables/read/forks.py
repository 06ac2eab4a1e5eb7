"""Polars hangs in the forked child of a process that has used it. This loads with milk, and so sees each fork."""

import os
import sys

_inherited_polars = False


def refuse_after_fork() -> None:
    """Raise an error where Polars might hang."""
    if _inherited_polars:
        raise RuntimeError("Polars hangs in a forked process, so tables cannot be used here. Start it with 'spawn'.")


def _note_fork() -> None:
    global _inherited_polars
    _inherited_polars = "polars" in sys.modules


if sys.platform != "win32":
    os.register_at_fork(after_in_child=_note_fork)
