"""Greedy k-means++ (Arthur and Vassilvitskii, 2007) on weighted rows, several rounds to each pass over them.

A round draws some candidates in proportion to each row's cost, its weight times its squared distance to the
nearest seed, and keeps the one that lowers the total most. Here the candidates of several rounds are drawn
at once, so that their distances come from one pass. When a candidate's turn comes, it is accepted with the
share of its cost that later seeds have left it. That is rejection sampling: the distribution is unchanged.
"""

from typing import NamedTuple

import numpy as np

from milk._numeric.distances.screening_loops import Screen, gather_panel
from milk._numeric.distances.tiles import product_tile, settled_distances
from milk._runtime.jit import inline, kernel
from milk._runtime.simd import LANES, fma, load, minimum, splat, store, total
from milk._runtime.team_loops import WAITED, claim_task, finish_task, post
from milk._runtime.types import Floats, Ints

SCREEN, _MEASURE = range(2)  # the team's kinds of round
_CHOSEN, _DRAWN, _PASSES = range(3)


class Pool(NamedTuple):
    """Some `rows`, which fill whole vectors, screened into `panels` that end in their norms.

    `closest` is each one's squared distance to the nearest seed, and `running` the total cost up to each panel.
    """

    rows: Ints
    weights: Floats
    panels: Floats
    closest: Floats
    running: Floats


class Contest(NamedTuple):
    """The `seeds` so far, and the `candidates` of this pass, by their places in the pool.

    The candidates' `coordinates` are screened, and `table[p, c]` has their squared distances to panel p. One that
    is nearer to a seed than its limit is rejected. `dice[pass]` has two numbers for each candidate.
    """

    seeds: Ints
    candidates: Ints
    coordinates: Floats
    limits: Floats
    table: Floats
    dice: Floats
    trials: int
    shares: int
    memory: Ints
    board: Ints


@kernel
def take_part(
    screen: Screen, points: Floats, pool: Pool, contest: Contest, tile: Floats, seat: float, quota: int
) -> bool:
    """Do up to `quota` of a team's tasks, and say whether it has more to do."""
    panels, columns, memory = pool.panels, points.shape[1], contest.memory
    for _ in range(quota):
        kind, task = claim_task(contest.board, seat)
        if task < 0:
            return task == WAITED
        for p in range(len(panels) * task // contest.shares, len(panels) * (task + 1) // contest.shares):
            if kind == SCREEN:
                store(panels, (p, columns, 0), gather_panel(screen, points, pool.rows[p * LANES :], tile, panels, p))
                store(pool.closest, p * LANES, splat(panels, 2.0**120))
            else:
                _measure(panels, p, contest, columns)
        if finish_task(contest.board):
            _choose_seeds(pool, contest)
            more = memory[_CHOSEN] < len(contest.seeds) and _draw_candidates(pool, contest)
            post(contest.board, _MEASURE, contest.shares if more else 0)
    return True


@inline
def _draw_candidates(pool: Pool, contest: Contest) -> bool:
    """Draw rows in proportion to their cost. Say whether any row has a cost."""
    weights, closest, running, memory, cost = pool.weights, pool.closest, pool.running, contest.memory, 0.0
    for p in range(len(running)):
        cost += total(load(weights, p * LANES) * load(closest, p * LANES))
        running[p] = cost
    # While there are few seeds, each changes the costs so much that candidates drawn before it are wasted.
    chosen, dice = memory[_CHOSEN], contest.dice[memory[_PASSES]]
    wanted = min(contest.trials * min(chosen + 1, len(contest.seeds) - chosen + 1), len(dice)) if chosen else 1
    memory[_DRAWN], memory[_PASSES] = wanted, memory[_PASSES] + 1
    for c in range(wanted if cost else 0):
        i = contest.candidates[c] = _row_at(pool, (1 - dice[c, 0]) * cost)
        contest.limits[c] = dice[c, 1] * closest[i]
        for f in range(contest.coordinates.shape[1]):
            contest.coordinates[c, f] = pool.panels[i // LANES, f, i % LANES]
    return cost > 0


@inline
def _row_at(pool: Pool, target: float) -> int:
    """The row at which the running total of the costs reaches a positive `target`."""
    p, high = 0, len(pool.running) - 1
    while p < high:
        middle = (p + high) // 2
        p, high = (middle + 1, high) if pool.running[middle] < target else (p, middle)
    row, target = 0, target - (pool.running[p - 1] if p else 0.0)
    for i in range(p * LANES, (p + 1) * LANES):
        if target > 0 and pool.weights[i] * pool.closest[i] > 0:
            row, target = i, target - pool.weights[i] * pool.closest[i]
    return row


@inline
def _measure(panels: Floats, p: int, contest: Contest, columns: int) -> None:
    table, drawn, norms = contest.table, contest.memory[_DRAWN], load(panels, (p, columns, 0))
    product_tile(panels, p, contest.coordinates, 0, drawn, table[p])
    for c in range(drawn):
        i = np.uint64(contest.candidates[c])
        both = norms + panels[i // np.uint64(LANES), columns, i % np.uint64(LANES)]
        store(table, (p, c, 0), settled_distances(load(table, (p, c, 0)), both, panels, p, contest.coordinates, c))


@inline
def _choose_seeds(pool: Pool, contest: Contest) -> None:
    """Of each `trials` candidates that are not rejected, make the best a seed."""
    table, closest, memory = contest.table, pool.closest, contest.memory
    tried, best, lowest = 0, 0, np.inf
    for c in range(memory[_DRAWN]):
        if memory[_CHOSEN] == len(contest.seeds) or closest[contest.candidates[c]] <= contest.limits[c]:
            continue
        tried, cost = tried + 1, _cost_with(table, c, pool.weights, closest)
        if cost < lowest:
            best, lowest = c, cost
        if tried == min(contest.trials, memory[_DRAWN]):
            for p in range(len(table)):
                store(closest, p * LANES, minimum(load(closest, p * LANES), load(table, (p, best, 0))))
            contest.seeds[memory[_CHOSEN]] = contest.candidates[best]
            memory[_CHOSEN], tried, lowest = memory[_CHOSEN] + 1, 0, np.inf


@inline
def _cost_with(table: Floats, c: int, weights: Floats, closest: Floats) -> float:
    costs = splat(table, 0)
    for p in range(len(table)):
        costs = fma(minimum(load(closest, p * LANES), load(table, (p, c, 0))), load(weights, p * LANES), costs)
    cost: float = total(costs)
    return cost
