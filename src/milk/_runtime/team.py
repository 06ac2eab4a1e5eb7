"""Putting the pool's threads to work as one of `_runtime.team_loops`'s teams."""

import time
from collections.abc import Callable

import numpy as np

from milk._runtime.team_loops import CLAIMS, LINE, TICKET, following, read_ticket
from milk._runtime.threads import TASK_WORK, checkpoint, parallel_map, thread_count
from milk._runtime.types import Ints

LONGEST_TASK = 250 * TASK_WORK
_SHORTEST_TASK = TASK_WORK / 30  # that is worth handing to another member


def share_count(work: float, most: int) -> int:
    """Into how many tasks to cut a round of so much `work`: enough for the threads, and for Ctrl-C to be prompt."""
    shares = min(work / _SHORTEST_TASK, 4 * thread_count()) if work > TASK_WORK / 4 else 1
    return min(int(max(shares, work / LONGEST_TASK + 1)), most)


def new_board(tasks: int) -> Ints:
    """A board for rounds of up to so many tasks."""
    return np.zeros((CLAIMS + tasks, LINE), np.int64)


def work_together(
    board: Ints, first: tuple[int, int], shares: int, work: float, member: Callable[[], Callable[[float, int], bool]]
) -> int:
    """Post the `first` round, as (kind, tasks), and work until one has no tasks. Give that one's kind.

    The largest rounds cost `work`, in so many `shares`. Each thread calls `member` for its own function, which
    takes a seat and a quota of tasks, and says whether the team has more to do.
    """
    board[TICKET, 0] = following(int(board[TICKET, 0]), *first)
    members, quota = min(thread_count(), shares) if shares > 1 else 1, int(4 * LONGEST_TASK * shares / work) + 1

    def sit(seat: int) -> None:
        take_part = member()
        while take_part(seat / members, quota):
            time.sleep(0)  # if it gave up waiting, the member that it waited for may need this very core
            checkpoint()

    parallel_map(sit, range(members))
    kind: int = read_ticket(int(board[TICKET, 0]))[0]
    return kind
