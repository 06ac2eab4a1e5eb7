"""Lloyd's algorithm as rounds of tasks for a team of threads.

The rounds run PLACE, LABEL, SORT and SUM, and then AVERAGE, RELABEL and TRANSFER until no label changes. The result
does not depend on how the work is cut, or on which thread does which task.
"""

import math
from typing import NamedTuple

from milk._numeric.distances.screening_loops import Screen
from milk._runtime.jit import compiled, inline
from milk._runtime.simd import LANES
from milk._runtime.team_loops import WAITED, claim_task, finish_task, open_round
from milk._runtime.types import Floats, Ints
from milk.unsupervised._kmeans.means import Totals, fill_means, sum_rows, transfer_rows
from milk.unsupervised._kmeans.nearest_loops import Centroids, Workspace, balance_ties, label_rows, move_centroids
from milk.unsupervised._kmeans.yinyang import RowBlocks, find_group_drifts, sort_rows, update_blocks

# The kinds of round. The first four share out the clusters, and the next three the rows. The last two end the work.
PLACE = 0  # move the centroids to `Run.means`
AVERAGE = 1  # compute `Run.means` from the sums, and move the centroids there
SUM = 2  # sum each cluster's rows afresh
TRANSFER = 3  # update the sums by the rows that changed label
LABEL = 4  # the first search, of every centroid for every row
RELABEL = 5  # a later search, which uses the bounds
SORT = 6  # balance the first search's ties, and sort the rows into blocks
EMPTIED = 7  # a cluster has no rows, and the driver must reseed it
DONE = 8

# The entries of `Run.state`.
UPDATES = 0  # how often the centroids have moved
CHANGED = 1  # whether a label has changed since they last moved
WITHIN_TOL = 2  # whether they last moved by less than the tolerance
_FRESH = 3  # whether the means come from a SUM, with no TRANSFER since
_SEARCHES = 4  # how many searches are done
_SUMMED = 5  # how many shares of the rows the current SUM or TRANSFER has covered
STATE_SIZE = 6


class Plan(NamedTuple):
    """When to stop, and how to cut the work into tasks.

    tolerance: stop once the centroids move less than this in all, in screened units.
    shares: into how many parts a search cuts the rows.
    window: how many rows are sorted together.
    shares_per_sum: how many of the shares one SUM or TRANSFER round covers, so that Ctrl-C stays prompt.
    cluster_tasks: into how many parts the clusters are cut.
    """

    max_iter: int
    tolerance: float
    shares: int
    window: int
    shares_per_sum: int
    cluster_tasks: int


class Run(NamedTuple):
    """Everything about a run in progress.

    points: (rows, columns).
    labels: (rows,), positions in `centroids`.
    means: (k, columns), where the centroids go next.
    moves: (rows, 3). From each share's first row on, it lists that share's last changes of label.
    move_counts: (shares,), how many changes each share listed.
    ties: (rows,), from the first search. It shares its memory with `moves`, which only later searches use.
    state: (STATE_SIZE,).
    """

    plan: Plan
    screen: Screen
    points: Floats
    labels: Ints
    means: Floats
    centroids: Centroids
    blocks: RowBlocks
    totals: Totals
    moves: Ints
    move_counts: Ints
    ties: Ints
    state: Ints
    queue: Ints


@compiled
def run_tasks(run: Run, work: Workspace, position: float, quota: int) -> bool:
    """Do up to `quota` of the team's tasks, and return whether it has more to do."""
    for _ in range(quota):
        kind, task = claim_task(run.queue, position)
        if task < 0:
            return task == WAITED
        if kind < LABEL:
            _cluster_task(run, kind, task)
        else:
            _row_task(run, work, kind, task)
        if finish_task(run.queue):
            kind = _next_round(run, kind)
            open_round(run.queue, kind, _task_count(run, kind))
    return True


@inline
def _cluster_task(run: Run, kind: int, task: int) -> None:
    plan, k, first = run.plan, len(run.means), run.state[_SUMMED]
    low, high = k * task // plan.cluster_tasks, k * (task + 1) // plan.cluster_tasks
    last = min(first + plan.shares_per_sum, plan.shares)
    if kind == SUM:
        sum_rows(run.points, run.labels, _first_row(run, first), _first_row(run, last), run.totals, low, high)
    elif kind == TRANSFER:
        for share in range(first, last):
            moves = run.moves[_first_row(run, share) :][: run.move_counts[share]]
            transfer_rows(run.points, moves, run.totals, low, high)
    else:
        if kind == AVERAGE:
            fill_means(run.totals, run.means, low, high)
        move_centroids(run.screen, run.centroids, run.means, low, high)


@inline
def _row_task(run: Run, work: Workspace, kind: int, task: int) -> None:
    screen, points, centroids, labels = run.screen, run.points, run.centroids, run.labels
    start, stop = _first_row(run, task), _first_row(run, task + 1)
    if kind == LABEL:
        label_rows(screen, points, centroids, work, labels, start, stop, run.ties)
    elif kind == RELABEL:
        low, high, first_time = start // LANES, -(-stop // LANES), run.state[_SEARCHES] == 1
        run.move_counts[task] = update_blocks(
            screen, points, centroids, run.blocks, work, low, high, first_time, labels, run.moves[start:]
        )
    else:
        start, stop = task * run.plan.window, min((task + 1) * run.plan.window, len(points))
        scratch = work.members[: len(run.means)]
        if run.plan.max_iter:
            rows = slice(start, stop)
            balance_ties(screen.weights, points[rows], centroids, labels[rows], run.ties[rows], scratch)
        sort_rows(labels, start, stop, scratch, run.blocks)


@inline
def _task_count(run: Run, kind: int) -> int:
    if kind == SORT:
        return -(-len(run.points) // run.plan.window)
    return run.plan.cluster_tasks if kind < LABEL else run.plan.shares if kind < EMPTIED else 0


@inline
def _first_row(run: Run, share: int) -> int:
    return min(len(run.blocks.bounds) * share // run.plan.shares * LANES, len(run.points))


@inline
def _next_round(run: Run, kind: int) -> int:
    """The kind of round that follows one of this `kind`. It runs while the other threads wait."""
    state = run.state
    if kind < SUM:
        find_group_drifts(run.centroids, run.blocks.group_drifts)
        if kind == AVERAGE:
            state[CHANGED], state[WITHIN_TOL] = False, _length(run.centroids.drifts) < run.plan.tolerance
        return RELABEL if state[_SEARCHES] else LABEL
    if LABEL <= kind <= RELABEL:
        state[_SEARCHES] += 1
        for count in run.move_counts:
            state[CHANGED] |= kind == LABEL or count > 0
        return SORT if kind == LABEL else TRANSFER
    if kind == SORT:
        return SUM
    state[_SUMMED] += run.plan.shares_per_sum
    if state[_SUMMED] < run.plan.shares:
        return kind
    state[_SUMMED] = 0
    return AVERAGE if kind == SUM and state[_FRESH] else _after_assignment(run, kind == SUM)


@inline
def _after_assignment(run: Run, just_summed: bool) -> int:
    """The kind of round that follows once the labels and the sums agree."""
    state, max_iter = run.state, run.plan.max_iter
    for count in run.totals.counts:
        if not count:
            return EMPTIED
    if state[UPDATES] == max_iter or state[WITHIN_TOL] or (state[_FRESH] and not state[CHANGED]):
        return DONE
    state[UPDATES] += state[CHANGED]
    # Rows that joined a sum and left it again leave rounding errors, so the last means come from fresh sums.
    state[_FRESH] = just_summed or state[UPDATES] == max_iter or not state[CHANGED]
    return SUM if state[_FRESH] and not just_summed else AVERAGE


@inline
def _length(vector: Floats) -> float:
    squares = 0.0
    for value in vector:
        squares += float(value) * float(value)
    return math.sqrt(squares)
