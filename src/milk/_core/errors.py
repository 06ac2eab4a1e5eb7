"""Warnings, and how they are raised."""

import sys
import warnings
from types import FrameType


class ConvergenceWarning(UserWarning):
    """A solver reached its limit before it reached its tolerance."""


def warn(message: str, category: type[Warning] = UserWarning) -> None:
    """Warn, pointing at the first caller outside this package."""
    frame: FrameType | None = sys._getframe()
    level = 1
    while frame and frame.f_globals.get("__name__", "").partition(".")[0] == "milk":
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)
