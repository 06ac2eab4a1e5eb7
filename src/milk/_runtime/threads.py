"""The one thread pool.

The caller of `parallel_map` works through its own items, and idle threads join in. Maps may therefore nest:
an inner map costs nothing while every thread is busy, and spreads over the threads as the outer one finishes.
Callers choose their chunks without regard to the thread count, which keeps results the same to the bit.
"""

import contextlib
import functools
import os
import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError
from contextvars import Context, copy_context
from dataclasses import dataclass, field
from typing import Any

TASK_WORK = 2e6
"""The number of simple vectorised operations, about 100 µs of them, for which it is worth waking a thread."""

_IDLE_SECONDS = 0.5  # after which a worker ends
_max_threads: int | None = None
_temporary_limits: list[int] = []


def thread_count() -> int:
    """How many threads may work at once."""
    if _local.alone:
        return 1
    count = _max_threads or _usable_cores()
    return min([count, *_temporary_limits])


@functools.cache
def _usable_cores() -> int:
    """The cores that this process's affinity, and its container's quota, allow."""
    from joblib import cpu_count

    return int(cpu_count())


def set_thread_count(count: int | None) -> None:
    """Cap the threads. `None` means every usable core."""
    global _max_threads
    _max_threads = count


@contextlib.contextmanager
def one_thread() -> Iterator[None]:
    """Keep this thread's work to itself, as when someone else has already given each core a task."""
    before, _local.alone = _local.alone, True
    try:
        yield
    finally:
        _local.alone = before


@contextlib.contextmanager
def at_most_threads(count: int) -> Iterator[None]:
    """Cap the whole pool for a while."""
    _temporary_limits.append(count)
    try:
        yield
    finally:
        _temporary_limits.remove(count)


def parallel_map[Item, Result](
    function: Callable[[Item], Result], items: Iterable[Item], *, parallel: bool = True
) -> list[Result]:
    """`[function(item) for item in items]`, shared among the threads unless `parallel` is false.

    If items fail, the rest are abandoned, and one of their errors is raised.
    """
    items = list(items)
    if len(items) > 1 and parallel and thread_count() > 1:
        return _pool.run(_Job(function, items, _local.job))
    results = []
    for item in items:
        checkpoint()
        results.append(function(item))
    return results


def limited_map[Item, Result](function: Callable[[Item], Result], items: Iterable[Item], at_once: int) -> list[Result]:
    """`parallel_map` for items that need much memory. Only `at_once` run, and the other threads help inside them."""
    waiting, results = enumerate(list(items)), {}

    def deal_round_robin(_: int) -> None:
        for index, item in waiting:
            checkpoint()
            results[index] = function(item)

    parallel_map(deal_round_robin, range(at_once))
    return [results[index] for index in range(len(results))]


def spans(count: int, work_each: float, *, multiple: int = 1) -> list[tuple[int, int]]:
    """Cut `range(count)` into (start, stop) tasks, given the simple operations that one element costs.

    There are up to 64 tasks, or more if they would otherwise be too long for Ctrl-C to be prompt.
    """
    work = min(max(count * work_each / 64, TASK_WORK), 250 * TASK_WORK)
    size = -(-max(int(work / max(work_each, 1)), 1) // multiple) * multiple
    return [(start, min(start + size, count)) for start in range(0, count, size)]


def parallel_spans[Result](
    function: Callable[[int, int], Result], count: int, work_each: float, *, multiple: int = 1
) -> list[Result]:
    """Call `function(start, stop)` on each of `spans(...)`. A small job runs inline."""
    if 0 < count * work_each <= 2 * TASK_WORK:
        return [function(0, count)]
    return parallel_map(lambda span: function(*span), spans(count, work_each, multiple=multiple))


def checkpoint() -> None:
    """Stop here if the map that this thread works for has failed or was interrupted. Call it in long loops."""
    job = _local.job
    while job:
        if job.errors:
            raise CancelledError
        job = job.parent


@contextlib.contextmanager
def serial_blas() -> Iterator[None]:
    """Hold BLAS to one thread, so that it neither fights our threads nor changes its bits with their number."""
    with _pool.changed:
        if not _pool.blas_holders:
            _pool.blas_counts = [_set_blas_threads(library, 1) for library in _blas_libraries()]
        _pool.blas_holders += 1
    try:
        yield
    finally:
        with _pool.changed:
            _pool.blas_holders -= 1
            if not _pool.blas_holders:
                for library, count in zip(_blas_libraries(), _pool.blas_counts, strict=True):
                    _set_blas_threads(library, count)


def _set_blas_threads(library: Any, count: int) -> int:
    """Set a BLAS library's thread count, and return the count that it had.

    From version 3.8, threadpoolctl obeys only the first thread that asks, until that thread gives up control.
    """
    before: int = library.get_num_threads()
    release_control = getattr(library, "clear_controlling_thread", lambda force: None)
    release_control(force=True)
    library.set_num_threads(count)
    release_control(force=True)
    return before


@functools.cache
def _blas_libraries() -> Any:
    import scipy.linalg  # noqa: F401  SciPy has its own BLAS, which must be loaded to be found
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas").lib_controllers


@dataclass(eq=False)
class _Job:
    function: Callable[[Any], Any]
    items: list[Any]
    parent: _Job | None
    context: Context = field(default_factory=copy_context)  # the caller's, in which every item runs
    started: int = 0
    running: int = 0
    results: dict[int, Any] = field(default_factory=dict)
    errors: dict[int, BaseException] = field(default_factory=dict)

    def with_ancestors(self) -> Iterator[_Job]:
        yield self
        if self.parent:
            yield from self.parent.with_ancestors()


class _Local(threading.local):
    job: _Job | None = None
    alone = False


class _Pool:
    def __init__(self) -> None:
        self.changed = threading.Condition()
        self.open_jobs: list[_Job] = []
        self.workers = 0
        self.blas_holders = 0
        self.blas_counts: list[int] = []

    def run(self, job: _Job) -> list[Any]:
        with self.changed:
            try:
                self._open(job)
                while job.running or job in self.open_jobs:
                    # While others finish this job's items, help with the maps that those items started.
                    if not self._work(next((j for j in self.open_jobs if job in j.with_ancestors()), None)):
                        self.changed.wait()
            except BaseException as interruption:
                self._fail(job, -1, interruption)
                self.changed.wait_for(lambda: not job.running)
        if job.errors:
            raise min(job.errors.items(), key=lambda pair: (isinstance(pair[1], CancelledError), pair[0]))[1]
        return [job.results[index] for index in range(len(job.items))]

    def _open(self, job: _Job) -> None:
        self.open_jobs.append(job)
        self.changed.notify_all()
        while self.workers < min(thread_count() - 1, sum(len(job.items) for job in self.open_jobs)):
            threading.Thread(target=self._serve, name="milk-worker", daemon=True).start()
            self.workers += 1

    def _serve(self) -> None:
        with self.changed:
            while self.changed.wait_for(lambda: self.open_jobs, _IDLE_SECONDS) and self.workers < thread_count():
                self._work(self.open_jobs[0])
            self.workers -= 1

    def _work(self, job: _Job | None) -> bool:
        """Run the next item of `job`, if there is one. The lock is held on entry and on return."""
        if job is None:
            return False
        index, outer = job.started, _local.job
        job.started += 1
        if job.started == len(job.items):
            self.open_jobs.remove(job)
        job.running += 1
        try:
            with _released(self.changed):
                _local.job = job
                checkpoint()
                job.results[index] = job.context.copy().run(job.function, job.items[index])
        except BaseException as error:
            self._fail(job, index, error)
        finally:
            _local.job = outer
            job.running -= 1
            if not job.running:
                self.changed.notify_all()
        return True

    def _fail(self, job: _Job, index: int, error: BaseException) -> None:
        # Ctrl-C takes precedence over errors, and stops the enclosing maps too.
        interrupted = not isinstance(error, Exception)
        for failed in job.with_ancestors() if interrupted else [job]:
            failed.errors[-1 if interrupted else index] = error
            if failed in self.open_jobs:
                self.open_jobs.remove(failed)


@contextlib.contextmanager
def _released(lock: threading.Condition) -> Iterator[None]:
    lock.release()
    try:
        yield
    finally:
        lock.acquire()


def _reset_after_fork() -> None:
    global _pool, _local
    _pool, _local = _Pool(), _Local()
    _usable_cores.cache_clear()


_pool, _local = _Pool(), _Local()
if sys.platform != "win32":
    os.register_at_fork(after_in_child=_reset_after_fork)
