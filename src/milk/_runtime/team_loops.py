"""A lock-free task queue, by which threads share round after round of short tasks without returning to Python.

Waking a Python thread takes longer than many a round lasts. So the threads spin on one word of the queue, which holds
the current round: its number, its kind of task, and how many tasks it has. Each thread claims what tasks it can, and
the one that finishes the last opens the next round. A round with no tasks ends the work. A thread waits only for tasks
in progress, so others may start late, leave, or never start.
"""

from numba.extending import register_jitable

from milk._runtime.atomics import atomic_add, atomic_load, atomic_max, spin_pause
from milk._runtime.jit import compiled, inline
from milk._runtime.types import Ints

LINE = 8  # the queue is int64, with a row this long for each number, so that no two share a cache line
CURRENT, _FINISHED, CLAIMS = range(3)  # its rows; from CLAIMS on, each holds the last round that claimed one task
WAITED, ENDED = -1, -2  # returned in place of a task

_MAX_SPINS = 2**13  # a few hundred microseconds


@register_jitable  # type: ignore[untyped-decorator]
def next_round(current: int, kind: int, tasks: int) -> int:
    """The word that describes the round after `current`. Later rounds have larger words."""
    return ((current >> 28) + 1) << 28 | tasks << 4 | kind


@register_jitable  # type: ignore[untyped-decorator]
def read_round(current: int) -> tuple[int, int]:
    """A round's kind, and its number of tasks."""
    return current & 15, current >> 4 & (2**24 - 1)


@compiled
def claim_task(queue: Ints, position: float) -> tuple[int, int]:
    """Wait a short while for a task. Return its kind and its number, or else `WAITED` or `ENDED` for the number.

    queue: (CLAIMS + most tasks, LINE), from `new_queue`.
    position: where among the tasks this thread looks first, from 0 to 1, so that the same data stay in its cache.
    """
    seen = 0
    for _ in range(_MAX_SPINS):
        current = atomic_load(queue, CURRENT, 0)
        kind, tasks = read_round(current)
        if not tasks:
            return kind, ENDED
        for turn in range(tasks if current != seen else 0):
            task = (int(position * tasks) + turn) % tasks
            if atomic_load(queue, CLAIMS + task, 0) < current and atomic_max(queue, CLAIMS + task, current) < current:
                return kind, task
        seen = current
        spin_pause()
    return 0, WAITED


@inline
def finish_task(queue: Ints) -> bool:
    """Count a task as done. Return whether it was the round's last, in which case the caller must `open_round`."""
    tasks = read_round(queue[CURRENT, 0])[1]
    last: bool = atomic_add(queue, _FINISHED, 1) == tasks - 1
    if last:
        atomic_add(queue, _FINISHED, -tasks)
    return last


@inline
def open_round(queue: Ints, kind: int, tasks: int) -> None:
    """Open the next round. A thread that sees it also sees all that was written before."""
    atomic_max(queue, CURRENT, next_round(queue[CURRENT, 0], kind, tasks))
