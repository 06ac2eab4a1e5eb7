"""Running independent tasks on our threads, or on an executor that the caller gives.

An executor decides how much runs at once, so each of its tasks keeps to one thread.
"""

import contextlib
import threading
from collections.abc import Callable, Iterable
from concurrent.futures import Executor, Future
from contextvars import ContextVar
from typing import Any

from milk._runtime.errors import Warnings, held_warnings, warn
from milk._runtime.threads import limited_map, one_thread, parallel_map, serial_blas

_in_worker = ContextVar("in_worker", default=False)


def check_executor(executor: Any) -> None:
    """Refuse all but `None` and something to which tasks can be submitted."""
    if executor is not None and (isinstance(executor, type) or not callable(getattr(executor, "submit", None))):
        raise TypeError(f"executor must be a concurrent.futures.Executor or None, not {executor!r}.")
    if not isinstance(executor, Executor) and hasattr(executor, "get_executor"):
        raise TypeError("executor is a Dask client. Pass milk.ext.dask.executor(client) instead.")


def map_tasks[Item, Result](
    task: Callable[[Item], Result],
    items: Iterable[Item],
    executor: Executor | None,
    *,
    threadable: bool = True,
    at_once: int | None = None,
    advance: Callable[[], None] = lambda: None,
) -> list[Result]:
    """`[task(item) for item in items]`, calling `advance` after each. An executor may pickle the task and items.

    Put the data in `task`, and keep the items small. Unless it is `threadable`, no copy of the task runs on two
    threads at once. `at_once` limits how many items run together on our own threads.
    """

    def run_here(item: Item) -> Result:
        result = task(item)
        advance()
        return result

    if executor is not None:
        return WorkerTask(task, threadable).map(items, executor, advance)
    if threadable and at_once:
        return limited_map(run_here, items, at_once)
    return parallel_map(run_here, items, parallel=threadable)


class WorkerTask[Item, Result]:
    """A function as an executor's worker runs it. It never changes, so an executor need send it only once."""

    def __init__(self, function: Callable[[Item], Result], threadable: bool = True) -> None:
        self.function, self.threadable = function, threadable
        self.lock = contextlib.nullcontext() if threadable else threading.Lock()

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.function, self.threadable)  # a copy shares no state, so it gets its own lock

    def __call__(self, item: Item) -> tuple[Result, Warnings]:
        token = _in_worker.set(True)
        try:
            with self.lock, one_thread(), serial_blas(), held_warnings() as held:
                return self.function(item), held
        finally:
            _in_worker.reset(token)

    def map(
        self, items: Iterable[Item], executor: Executor, advance: Callable[[], None] = lambda: None
    ) -> list[Result]:
        """The results in order. Our warnings come back too, and an error cancels the tasks that have not begun."""
        check_executor(executor)
        if _in_worker.get():  # a worker that waited for other workers could wait for ever
            return list(map(self.function, items))
        with contextlib.ExitStack() as cleanup:
            futures: list[Future[tuple[Result, Warnings]]] = []
            for item in items:
                futures.append(executor.submit(self, item))
                futures[-1].add_done_callback(lambda _: advance())
                cleanup.callback(futures[-1].cancel)
            outcomes = [future.result() for future in futures]
        for warning in dict.fromkeys(warning for _, held in outcomes for warning in held):
            warn(*warning)
        return [result for result, _ in outcomes]
