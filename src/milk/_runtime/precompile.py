"""Compiling on every core.

Numba compiles one function at a time in each process. So while this process does the real work, worker processes run
small examples of what it will need later. Their only effect is to fill the cache. If they fail, or cannot be started,
this process compiles those functions itself.
"""

import contextlib
import os
import pickle
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

from numba.core import event

from milk._runtime.cache import cache_folder
from milk._runtime.memory import available_memory
from milk._runtime.threads import one_thread, thread_count

type Example = Callable[[], object]
"""A quick call that reaches some compiled functions. It must be picklable."""

_WORKER_BYTES = 2**30  # of free memory for each worker, which uses about a third of it
_WORKER = (
    "import pickle, sys; given = sys.stdin.buffer.read(); "
    "from milk._runtime.precompile import run_examples; run_examples(pickle.loads(given))"
)
_outermost = threading.Lock()


@contextlib.contextmanager
def precompiling(examples: Sequence[Example]) -> Iterator[None]:
    """If the block has to compile anything, run `examples` in worker processes until it ends.

    List them in the order in which the block needs their code. The workers start from the last, so that they and this
    process meet in the middle. With a full cache this costs nothing, and inside another such block it does nothing.
    """
    with contextlib.ExitStack() as stack:
        if thread_count() > 1 and _outermost.acquire(blocking=False):
            stack.callback(_outermost.release)
            workers = _Workers(examples[::-1], min(thread_count() - 1, len(examples)))
            stack.callback(workers.stop)
            stack.enter_context(event.install_listener("numba:compile", workers))
        yield


def run_examples(examples: Sequence[Example]) -> None:
    """What a worker does. An example that fails leaves its functions to the process that needs them."""
    with one_thread():
        for example in examples:
            with contextlib.suppress(Exception):
                example()


class _Workers(event.Listener):  # type: ignore[misc]
    """Starts up to `count` processes when one of milk's functions is first found missing from the cache."""

    def __init__(self, examples: Sequence[Example], count: int) -> None:
        self.examples, self.count, self.started = examples, count, False
        self.processes: list[subprocess.Popen[bytes]] = []

    def on_start(self, compilation: Any) -> None:
        if self.started or not str(compilation.data["dispatcher"].py_func.__module__).startswith("milk."):
            return
        self.started = True
        if cache_folder() and Path(sys.executable or "").name.lower().startswith("python"):  # not a host application
            count = int(min(self.count, available_memory() // _WORKER_BYTES))
            with contextlib.suppress(OSError):
                for first in range(count):
                    self._start(pickle.dumps(self.examples[first::count]))

    def on_end(self, compilation: Any) -> None:
        pass

    def stop(self) -> None:
        """Entries are written whole or not at all, so a worker may be killed at any moment."""
        self.started = True
        for process in self.processes:
            process.kill()
        for process in self.processes:
            process.wait()

    def _start(self, examples: bytes) -> None:
        """The worker imports from this process's path alone: -P keeps it from adding the current folder."""
        environment = os.environ | {"PYTHONPATH": os.pathsep.join(map(str, sys.path)), "OPENBLAS_NUM_THREADS": "1"}
        command, nowhere = [sys.executable, "-P", "-c", _WORKER], subprocess.DEVNULL
        process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=nowhere, stderr=nowhere, env=environment)
        self.processes.append(process)
        assert process.stdin
        with process.stdin:
            process.stdin.write(examples)
