"""Warnings, and how they are raised."""

import contextlib
import sys
import warnings
from collections.abc import Iterator
from contextvars import ContextVar
from types import FrameType

type Warnings = list[tuple[str, type[Warning]]]

_held: ContextVar[Warnings | None] = ContextVar("held_warnings", default=None)


class ConvergenceWarning(UserWarning):
    """A solver reached its limit before it reached its tolerance."""


def warn(message: str, category: type[Warning] = UserWarning) -> None:
    """Warn, pointing at the first caller outside this package and its context managers."""
    if (held := _held.get()) is not None:
        held.append((message, category))
        return
    frame: FrameType | None = sys._getframe()
    level = 1
    while frame and frame.f_globals.get("__name__", "").partition(".")[0] in ("milk", "contextlib"):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)


@contextlib.contextmanager
def held_warnings() -> Iterator[Warnings]:
    """Collect this thread's calls of `warn`, so that they can be made again where the caller will see them."""
    held: Warnings = []
    token = _held.set(held)
    try:
        yield held
    finally:
        _held.reset(token)
