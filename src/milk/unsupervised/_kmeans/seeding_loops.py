"""Greedy k-means++ (Arthur and Vassilvitskii, 2007) on weighted rows, with several seeds from each pass over them.

A row's cost is its weight times its squared distance to the nearest seed. For each seed, greedy k-means++ draws some
candidates in proportion to cost, and keeps the one that lowers the total cost most.

Here the candidates for several seeds are drawn at once, so that one pass gives all their distances. By a candidate's
turn, newer seeds may have lowered its cost, and it is accepted with probability new cost / old cost. This is
rejection sampling, which leaves the distribution unchanged.
"""

from typing import NamedTuple

import numpy as np

from milk._numeric.distances.screening_loops import Screen, gather_panel
from milk._numeric.distances.tiles import distances_from_products, product_tile
from milk._runtime.jit import compiled, inline
from milk._runtime.simd import LANES, fma, load, minimum, splat, store, total
from milk._runtime.team_loops import WAITED, claim_task, finish_task, open_round
from milk._runtime.types import Floats, Ints

SCREEN, _MEASURE = range(2)  # the kinds of round: screen the sample, and measure it against the candidates
_CHOSEN, _DRAWN, _PASSES = range(3)  # the entries of `Seeding.state`: counts of seeds, candidates and passes


class Sample(NamedTuple):
    """The rows from which the seeds are chosen, padded to whole vectors with rows of weight 0.

    rows, weights: (n,), row numbers in the data, and their weights.
    panels: (n / LANES, columns + 1, LANES), the screened rows, and then their squared norms.
    closest: (n,), each row's squared distance to the nearest seed.
    running: (n / LANES,), the cumulative cost up to the end of each panel.
    """

    rows: Ints
    weights: Floats
    panels: Floats
    closest: Floats
    running: Floats


class Seeding(NamedTuple):
    """The seeds so far, and the candidates of the current pass. Both are positions in the `Sample`.

    seeds: (k,).
    candidates: (m,).
    coordinates: (m, columns), the screened candidates.
    limits: (m,). A candidate is rejected if its squared distance to a seed is at most its limit.
    table: (panels, m, LANES), the squared distances from the candidates to the sample.
    uniforms: (passes, m, 2), random numbers that choose each candidate and its limit.
    trials: how many accepted candidates compete for each seed.
    shares: into how many tasks a pass is cut.
    """

    seeds: Ints
    candidates: Ints
    coordinates: Floats
    limits: Floats
    table: Floats
    uniforms: Floats
    trials: int
    shares: int
    state: Ints
    queue: Ints


@compiled
def run_tasks(
    screen: Screen, points: Floats, sample: Sample, seeding: Seeding, tile: Floats, position: float, quota: int
) -> bool:
    """Do up to `quota` of the team's tasks, and return whether it has more to do. `tile` (PART, LANES) is scratch."""
    panels, columns, state = sample.panels, points.shape[1], seeding.state
    for _ in range(quota):
        kind, task = claim_task(seeding.queue, position)
        if task < 0:
            return task == WAITED
        for p in range(len(panels) * task // seeding.shares, len(panels) * (task + 1) // seeding.shares):
            if kind == SCREEN:
                store(panels, (p, columns, 0), gather_panel(screen, points, sample.rows[p * LANES :], tile, panels, p))
                store(sample.closest, p * LANES, splat(panels, 2.0**120))
            else:
                _measure(panels, p, seeding, columns)
        if finish_task(seeding.queue):
            _choose_seeds(sample, seeding)
            more = state[_CHOSEN] < len(seeding.seeds) and _draw_candidates(sample, seeding)
            open_round(seeding.queue, _MEASURE, seeding.shares if more else 0)
    return True


@inline
def _draw_candidates(sample: Sample, seeding: Seeding) -> bool:
    """Draw candidates in proportion to their cost. Return whether any row has a cost."""
    weights, closest, running, state, cost = sample.weights, sample.closest, sample.running, seeding.state, 0.0
    for p in range(len(running)):
        cost += total(load(weights, p * LANES) * load(closest, p * LANES))
        running[p] = cost
    # While there are few seeds, each changes the costs so much that candidates drawn before it are wasted.
    chosen, uniforms = state[_CHOSEN], seeding.uniforms[state[_PASSES]]
    wanted = min(seeding.trials * min(chosen + 1, len(seeding.seeds) - chosen + 1), len(uniforms)) if chosen else 1
    state[_DRAWN], state[_PASSES] = wanted, state[_PASSES] + 1
    for c in range(wanted if cost else 0):
        i = seeding.candidates[c] = _row_at(sample, (1 - uniforms[c, 0]) * cost)
        seeding.limits[c] = uniforms[c, 1] * closest[i]
        for f in range(seeding.coordinates.shape[1]):
            seeding.coordinates[c, f] = sample.panels[i // LANES, f, i % LANES]
    return cost > 0


@inline
def _row_at(sample: Sample, target: float) -> int:
    """The row at which the running total of the costs reaches a positive `target`."""
    p, high = 0, len(sample.running) - 1
    while p < high:
        middle = (p + high) // 2
        p, high = (middle + 1, high) if sample.running[middle] < target else (p, middle)
    row, target = 0, target - (sample.running[p - 1] if p else 0.0)
    for i in range(p * LANES, (p + 1) * LANES):
        if target > 0 and sample.weights[i] * sample.closest[i] > 0:
            row, target = i, target - sample.weights[i] * sample.closest[i]
    return row


@inline
def _measure(panels: Floats, p: int, seeding: Seeding, columns: int) -> None:
    """Fill `seeding.table[p]`."""
    table, drawn, norms = seeding.table, seeding.state[_DRAWN], load(panels, (p, columns, 0))
    product_tile(panels, p, seeding.coordinates, 0, drawn, table[p])
    for c in range(drawn):
        i = np.uint64(seeding.candidates[c])
        both = norms + panels[i // np.uint64(LANES), columns, i % np.uint64(LANES)]
        store(
            table, (p, c, 0), distances_from_products(load(table, (p, c, 0)), both, panels, p, seeding.coordinates, c)
        )


@inline
def _choose_seeds(sample: Sample, seeding: Seeding) -> None:
    """From each run of `trials` accepted candidates, make the one that lowers the cost most a seed."""
    table, closest, state = seeding.table, sample.closest, seeding.state
    tried, best, lowest = 0, 0, np.inf
    for c in range(state[_DRAWN]):
        if state[_CHOSEN] == len(seeding.seeds) or closest[seeding.candidates[c]] <= seeding.limits[c]:
            continue
        tried, cost = tried + 1, _cost_with(table, c, sample.weights, closest)
        if cost < lowest:
            best, lowest = c, cost
        if tried == min(seeding.trials, state[_DRAWN]):
            for p in range(len(table)):
                store(closest, p * LANES, minimum(load(closest, p * LANES), load(table, (p, best, 0))))
            seeding.seeds[state[_CHOSEN]] = seeding.candidates[best]
            state[_CHOSEN], tried, lowest = state[_CHOSEN] + 1, 0, np.inf


@inline
def _cost_with(table: Floats, c: int, weights: Floats, closest: Floats) -> float:
    """The total cost if candidate `c` were a seed."""
    costs = splat(table, 0)
    for p in range(len(table)):
        costs = fma(minimum(load(closest, p * LANES), load(table, (p, c, 0))), load(weights, p * LANES), costs)
    cost: float = total(costs)
    return cost
