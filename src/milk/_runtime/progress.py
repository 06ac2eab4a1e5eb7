"""Feedback on standard error during a wait: a progress bar, and a notice when code must be compiled."""

import contextlib
import sys
import threading
import time
from collections.abc import Callable, Iterator
from datetime import timedelta
from typing import Any

from numba.core import event

_DELAY = 1.0  # seconds before an unasked-for bar appears
_screen = threading.Lock()  # only the outermost bar is drawn


@contextlib.contextmanager
def progress_bar(description: str, total: int | None, show: bool | None = None) -> Iterator[Callable[[], None]]:
    """Yield a function to call, from any thread, after each of `total` steps.

    With `show=None` the bar appears only if a person is watching, and only once the run has taken a second.
    With `show=False` neither it nor any bar inside it appears.
    """
    if show is not None and not isinstance(show, bool):
        raise TypeError(f"progress must be True, False or None, not {show!r}.")
    steps: list[float] = []  # when each ended
    with contextlib.ExitStack() as stack:
        if _screen.acquire(blocking=False):
            stack.callback(_screen.release)
            if show or (show is None and person_is_watching()):
                finished = threading.Event()
                drawer = threading.Thread(target=_draw, args=(description, total, steps, finished, bool(show)))
                drawer.start()
                stack.callback(drawer.join)
                stack.callback(finished.set)
        yield lambda: steps.append(time.monotonic())


def person_is_watching() -> bool:
    """Whether standard error is a terminal, or this is a notebook."""
    return "ipykernel" in sys.modules or bool(sys.stderr and sys.stderr.isatty())


def _draw(description: str, total: int | None, steps: list[float], finished: threading.Event, asked: bool) -> None:
    start = time.monotonic()
    if not asked and finished.wait(_DELAY):
        return
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn

    columns = description, BarColumn(), TaskProgressColumn(), "{task.fields[clock]}"
    with Progress(*columns, console=Console(stderr=True), transient=not asked, redirect_stdout=False) as bar:
        task = bar.add_task(description, total=total, clock="")
        while not finished.wait(0.1):
            bar.update(task, completed=len(steps), clock=_clock(start, steps, total))
        bar.update(task, completed=len(steps), clock=_clock(start, steps, None))


def _clock(start: float, steps: list[float], total: int | None) -> str:
    """Estimate the time left from the pace since the start. Rich uses the last steps, which threads end in bursts."""
    spent = time.monotonic() - start
    text = f"{timedelta(seconds=round(spent))} so far"
    if total and steps and (left := (steps[-1] - start) * total / len(steps) - spent) > 0:
        return f"{text}, about {timedelta(seconds=round(left))} left"
    return text


class _CompileNotice(event.Listener):  # type: ignore[misc]
    given = False

    def on_start(self, compilation: Any) -> None:
        if not self.given and str(compilation.data["dispatcher"].py_func.__module__).startswith("milk."):
            self.given = True
            if person_is_watching():
                print("Compiling for this processor. Only the first run of milk has to wait.", file=sys.stderr)

    def on_end(self, compilation: Any) -> None:
        pass


_notice = _CompileNotice()
event.register("numba:compile", _notice)
