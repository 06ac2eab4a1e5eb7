"""Lloyd's algorithm as rounds of tasks for a team of threads. No result depends on who does which, or on the cuts."""

import math
from typing import NamedTuple

from milk._numeric.distances.screening_loops import Screen
from milk._runtime.jit import inline, kernel
from milk._runtime.simd import LANES
from milk._runtime.team_loops import WAITED, claim_task, finish_task, post
from milk._runtime.types import Floats, Ints
from milk.unsupervised._kmeans.means import Totals, fill_means, sum_rows, transfer_rows
from milk.unsupervised._kmeans.nearest_loops import Centroids, Desk, label_rows, move_centroids
from milk.unsupervised._kmeans.yinyang import Blocks, follow_blocks, note_drifts, sort_rows

# The kinds of round. Those before LABEL share out the clusters, and the last two leave nothing for the team to do.
PLACE, AVERAGE, SUM, TRANSFER, LABEL, FOLLOW, SORT, EMPTIED, DONE = range(9)

# What a run remembers between rounds.
UPDATES, CHANGED, SETTLED, _FRESH, _SEARCHES, _SUMMED = range(6)
MEMORY = 6


class Plan(NamedTuple):
    """When to stop, and how to cut the work.

    Rows are searched in `shares` and sorted in runs of `window`. A round of sums covers `stretch` of the shares.
    """

    max_iter: int
    least_move: float
    shares: int
    window: int
    stretch: int
    cluster_tasks: int


class Run(NamedTuple):
    """A run in progress. `moves` has each share's last changes of label, as many as `move_counts` says."""

    plan: Plan
    screen: Screen
    points: Floats
    labels: Ints
    means: Floats
    centroids: Centroids
    blocks: Blocks
    totals: Totals
    moves: Ints
    move_counts: Ints
    memory: Ints
    board: Ints


@kernel
def take_part(run: Run, desk: Desk, seat: float, quota: int) -> bool:
    """Do up to `quota` tasks, and say whether the team has more to do."""
    plan, screen, points, labels, k = run.plan, run.screen, run.points, run.labels, len(run.means)
    for _ in range(quota):
        kind, task = claim_task(run.board, seat)
        if task < 0:
            return task == WAITED
        low, high, summed = k * task // plan.cluster_tasks, k * (task + 1) // plan.cluster_tasks, run.memory[_SUMMED]
        start, stop = _first_row(run, task), _first_row(run, task + 1)
        if kind == LABEL:
            label_rows(screen, points, run.centroids, desk, labels, start, stop)
        elif kind == SORT:
            sort_rows(
                labels, task * plan.window, min((task + 1) * plan.window, len(points)), desk.members[:k], run.blocks
            )
        elif kind == FOLLOW:
            first_time, moves = run.memory[_SEARCHES] == 1, run.moves[start:]
            run.move_counts[task] = follow_blocks(
                screen,
                points,
                run.centroids,
                run.blocks,
                desk,
                start // LANES,
                -(-stop // LANES),
                first_time,
                labels,
                moves,
            )
        elif kind == SUM:
            sum_rows(
                points, labels, _first_row(run, summed), _first_row(run, summed + plan.stretch), run.totals, low, high
            )
        elif kind == TRANSFER:
            for share in range(summed, min(summed + plan.stretch, plan.shares)):
                transfer_rows(
                    points, run.moves[_first_row(run, share) :][: run.move_counts[share]], run.totals, low, high
                )
        else:
            if kind == AVERAGE:
                fill_means(run.totals, run.means, low, high)
            move_centroids(screen, run.centroids, run.means, low, high)
        if finish_task(run.board):
            kind = _after(run, kind)
            post(run.board, kind, _task_count(run, kind))
    return True


@inline
def _task_count(run: Run, kind: int) -> int:
    if kind == SORT:
        return -(-len(run.points) // run.plan.window)
    return run.plan.cluster_tasks if kind < LABEL else run.plan.shares if kind < EMPTIED else 0


@inline
def _first_row(run: Run, share: int) -> int:
    return min(len(run.blocks.bounds) * share // run.plan.shares * LANES, len(run.points))


@inline
def _after(run: Run, kind: int) -> int:
    """The kind of round that comes next. Only one thread is at work."""
    memory = run.memory
    if kind < SUM:
        note_drifts(run.centroids, run.blocks.group_drifts)
        if kind == AVERAGE:
            memory[CHANGED], memory[SETTLED] = False, _length(run.centroids.drifts) < run.plan.least_move
        return FOLLOW if memory[_SEARCHES] else LABEL
    if LABEL <= kind <= FOLLOW:
        memory[_SEARCHES] += 1
        for count in run.move_counts:
            memory[CHANGED] |= kind == LABEL or count > 0
        return SORT if kind == LABEL else TRANSFER
    if kind == SORT:
        return SUM
    memory[_SUMMED] += run.plan.stretch
    if memory[_SUMMED] < run.plan.shares:
        return kind
    memory[_SUMMED] = 0
    return AVERAGE if kind == SUM and memory[_FRESH] else _after_step(run)


@inline
def _after_step(run: Run) -> int:
    memory, max_iter = run.memory, run.plan.max_iter
    for count in run.totals.counts:
        if not count:
            return EMPTIED
    if memory[UPDATES] == max_iter or memory[SETTLED] or (memory[_FRESH] and not memory[CHANGED]):
        return DONE
    memory[UPDATES] += memory[CHANGED]
    # Rows that joined a sum and left it again leave rounding errors, so the last means come from fresh sums.
    memory[_FRESH] = memory[UPDATES] == max_iter or not memory[CHANGED]
    return SUM if memory[_FRESH] else AVERAGE


@inline
def _length(vector: Floats) -> float:
    squares = 0.0
    for value in vector:
        squares += float(value) * float(value)
    return math.sqrt(squares)
