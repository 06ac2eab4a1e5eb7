"""Running independent tasks on our threads, or on an executor that the caller gives."""

import contextlib
import threading
from collections.abc import Callable, Iterable
from concurrent.futures import Executor, Future
from typing import Any, TypeVar

from milk._core.threads import parallel_map

Item = TypeVar("Item")
Result = TypeVar("Result")


def map_tasks(
    task: Callable[[Item], Result],
    items: Iterable[Item],
    executor: Executor | None,
    *,
    threadable: bool = True,
    advance: Callable[[], None] = lambda: None,
) -> list[Result]:
    """`[task(item) for item in items]`, calling `advance` after each. An executor may pickle the task and items.

    Unless it is `threadable`, no copy of the task runs on two threads at once.
    """

    def run_here(item: Item) -> Result:
        result = task(item)
        advance()
        return result

    if executor is None:
        return parallel_map(run_here, items, parallel=threadable)
    if isinstance(executor, type) or not callable(getattr(executor, "submit", None)):
        raise TypeError(f"executor must be a concurrent.futures.Executor or None, not {executor!r}.")
    shipped = task if threadable else _OneAtATime(task)
    with contextlib.ExitStack() as cleanup:
        futures: list[Future[Result]] = []
        for item in items:
            futures.append(executor.submit(shipped, item))
            futures[-1].add_done_callback(lambda _: advance())
            cleanup.callback(futures[-1].cancel)
        return [future.result() for future in futures]


class _OneAtATime:
    """A function behind a lock. A pickled copy shares no state with it, and so gets a lock of its own."""

    def __init__(self, function: Callable[[Any], Any]) -> None:
        self.function, self.lock = function, threading.Lock()

    def __call__(self, item: Any) -> Any:
        with self.lock:
            return self.function(item)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.function,)
