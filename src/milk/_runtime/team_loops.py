"""Threads that share round after round of short tasks, without returning to Python between them.

Waking a Python thread takes longer than many a round lasts. So the members of a team watch a board, on which
the current round's ticket stands. Each claims what tasks it can, and whoever finishes the last posts the next
ticket. One with no tasks ends the work. Nobody waits for anything but a task in progress, so members may
arrive late, leave, or never come.
"""

from numba.extending import register_jitable

from milk._runtime.atomics import atomic_add, atomic_load, atomic_max, relax
from milk._runtime.jit import inline, kernel
from milk._runtime.types import Ints

LINE = 8  # a board is int64, with a row this long for each number, so that no two share a cache line
TICKET, _FINISHED, CLAIMS = range(3)  # its rows: then comes, for each task, the last ticket that claimed it
WAITED, ENDED = -1, -2  # in place of a task

_PATIENCE = 2**13  # looks at the board: a few hundred microseconds


@register_jitable  # type: ignore[untyped-decorator]
def following(ticket: int, kind: int, tasks: int) -> int:
    """The ticket of the round after `ticket`'s."""
    return ((ticket >> 28) + 1) << 28 | tasks << 4 | kind


@register_jitable  # type: ignore[untyped-decorator]
def read_ticket(ticket: int) -> tuple[int, int]:
    """A round's kind, and its number of tasks."""
    return ticket & 15, ticket >> 4 & (2**24 - 1)


@kernel
def claim_task(board: Ints, seat: float) -> tuple[int, int]:
    """Wait a short while for a task, and give its kind and number, or else `WAITED` or `ENDED` for the number.

    A member looks first at its `seat`, from 0 to 1 along the tasks, so that the same data stay in its cache.
    """
    seen = 0
    for _ in range(_PATIENCE):
        ticket = atomic_load(board, TICKET, 0)
        kind, tasks = read_ticket(ticket)
        if not tasks:
            return kind, ENDED
        for turn in range(tasks if ticket != seen else 0):
            task = (int(seat * tasks) + turn) % tasks
            if atomic_load(board, CLAIMS + task, 0) < ticket and atomic_max(board, CLAIMS + task, ticket) < ticket:
                return kind, task
        seen = ticket
        relax()
    return 0, WAITED


@inline
def finish_task(board: Ints) -> bool:
    """Count a task as done. If it was the round's last, the caller must `post` the next round."""
    tasks = read_ticket(board[TICKET, 0])[1]
    last: bool = atomic_add(board, _FINISHED, 1) == tasks - 1
    if last:
        atomic_add(board, _FINISHED, -tasks)
    return last


@inline
def post(board: Ints, kind: int, tasks: int) -> None:
    """Open the next round. Whoever sees it also sees all that was written before."""
    atomic_max(board, TICKET, following(board[TICKET, 0], kind, tasks))
