"""Running rounds of short tasks on a team of the pool's threads. `team_loops` is the compiled side."""

import time
from collections.abc import Callable

import numpy as np

from milk._runtime.team_loops import CLAIMS, CURRENT, LINE, next_round, read_round
from milk._runtime.threads import TASK_WORK, checkpoint, parallel_map, thread_count
from milk._runtime.types import Ints

LONGEST_TASK = 250 * TASK_WORK
_SHORTEST_TASK = TASK_WORK / 30  # the least work that is worth handing to another thread


def share_count(work: float, most: int) -> int:
    """Into how many tasks to cut a round of so much `work`: enough for the threads, and for Ctrl-C to be prompt."""
    shares = min(work / _SHORTEST_TASK, 4 * thread_count()) if work > TASK_WORK / 4 else 1
    return min(int(max(shares, work / LONGEST_TASK + 1)), most)


def new_queue(tasks: int) -> Ints:
    """A task queue for rounds of up to so many tasks."""
    return np.zeros((CLAIMS + tasks, LINE), np.int64)


def work_together(
    queue: Ints,
    first: tuple[int, int],
    shares: int,
    work: float,
    new_worker: Callable[[], Callable[[float, int], bool]],
) -> int:
    """Open the `first` round, given as (kind, tasks), and work until a round has no tasks. Return that round's kind.

    The largest rounds cost `work`, and have `shares` tasks. Each thread calls `new_worker` once, to get a function
    `run(position, quota)`. That does up to `quota` tasks, passing `position` to `claim_task`, and returns whether the
    team has more to do.
    """
    queue[CURRENT, 0] = next_round(int(queue[CURRENT, 0]), *first)
    threads, quota = min(thread_count(), shares) if shares > 1 else 1, int(4 * LONGEST_TASK * shares / work) + 1

    def take_part(thread: int) -> None:
        run = new_worker()
        while run(thread / threads, quota):
            time.sleep(0)  # if it gave up waiting, the thread that it waited for may need this very core
            checkpoint()

    parallel_map(take_part, range(threads))
    kind: int = read_round(int(queue[CURRENT, 0]))[0]
    return kind
