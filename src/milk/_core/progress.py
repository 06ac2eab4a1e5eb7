"""A progress bar on standard error, for runs long enough to want one."""

import contextlib
import sys
import threading
from collections.abc import Callable, Iterator

_PATIENCE = 1.0  # seconds before an unasked-for bar appears
_screen = threading.Lock()  # only the outermost bar is drawn


@contextlib.contextmanager
def progress_bar(description: str, total: int | None, show: bool | None = None) -> Iterator[Callable[[], None]]:
    """Yield a function to call, from any thread, after each of `total` steps.

    With `show=None` the bar appears only if a person is watching, and only once the run has taken a second.
    With `show=False` neither it nor any bar inside it appears.
    """
    if show is not None and not isinstance(show, bool):
        raise TypeError(f"progress must be True, False or None, not {show!r}.")
    steps: list[None] = []
    with contextlib.ExitStack() as stack:
        if _screen.acquire(blocking=False):
            stack.callback(_screen.release)
            if show or (show is None and person_is_watching()):
                finished = threading.Event()
                painter = threading.Thread(target=_paint, args=(description, total, steps, finished, bool(show)))
                painter.start()
                stack.callback(painter.join)
                stack.callback(finished.set)
        yield lambda: steps.append(None)


def person_is_watching() -> bool:
    """Whether standard error is a terminal, or this is a notebook."""
    return "ipykernel" in sys.modules or bool(sys.stderr and sys.stderr.isatty())


def _paint(description: str, total: int | None, steps: list[None], finished: threading.Event, asked: bool) -> None:
    if not asked and finished.wait(_PATIENCE):
        return
    from rich.console import Console
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=not asked, redirect_stdout=False) as bar:
        task = bar.add_task(description, total=total)
        while not finished.wait(0.1):
            bar.update(task, completed=len(steps))
        bar.update(task, completed=len(steps))
