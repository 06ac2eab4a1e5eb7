"""Greedy k-means++ (Arthur and Vassilvitskii, 2007) on weighted rows, several rounds to each pass over them.

A round draws some candidates in proportion to each row's cost, its weight times its squared distance to the
nearest seed, and keeps the one that lowers the total most. Here the candidates of several rounds are drawn
at once, so that their distances come from one pass. When a candidate's turn comes, it is accepted with the
share of its cost that later seeds have left it. That is rejection sampling: the distribution is unchanged.
"""

import numpy as np

from milk._kernels.distances import product_tile, settled_distances
from milk._kernels.jit import borrowing_kernel, inline
from milk._kernels.simd import fma, lanes, load, minimum, splat, store, total
from milk._kernels.types import Floats, Ints


@borrowing_kernel
def draw_candidates(weights: Floats, closest: Floats, dice: Floats, running: Floats, candidates: Ints) -> bool:
    """Draw one row for each of the `dice`, in proportion to its cost. Say whether any row has a cost."""
    width, cost = lanes(closest), 0.0
    for p in range(len(running)):
        cost += total(load(weights, p * width) * load(closest, p * width))
        running[p] = cost
    for c in range(len(candidates) if cost else 0):
        target, p, high = (1 - dice[c]) * cost, 0, len(running) - 1
        while p < high:
            middle = (p + high) // 2
            p, high = (middle + 1, high) if running[middle] < target else (p, middle)
        target -= running[p - 1] if p else 0.0
        for i in range(p * width, (p + 1) * width):
            if target > 0 and weights[i] * closest[i] > 0:
                candidates[c], target = i, target - weights[i] * closest[i]
    return cost > 0


@borrowing_kernel
def fill_candidate_distances(
    panels: Floats, norms: Floats, candidates: Ints, rows: Floats, start: int, stop: int, table: Floats
) -> None:
    """Fill `table[p, c]` with the squared distances from candidate c to panel p, for p from `start` to `stop`."""
    width = lanes(panels)
    for p in range(start, stop):
        panel_norms = load(norms, p * width)
        product_tile(panels, p, rows, 0, len(candidates), table[p])
        for c in range(len(candidates)):
            both = panel_norms + norms[candidates[c]]
            distances = settled_distances(load(table, (p, c, 0)), both, panels, p, rows, c)
            store(table, (p, c, 0), distances)


@borrowing_kernel
def choose_seeds(
    table: Floats, weights: Floats, closest: Floats, candidates: Ints, limits: Floats, trials: int, seeds: Ints
) -> int:
    """Play rounds of `trials` candidates, passing over those now nearer to a seed than their `limits`.

    Fill `seeds` from its start, and give how many were chosen.
    """
    chosen, tried, best, lowest = 0, 0, 0, np.inf
    for c in range(len(candidates)):
        if chosen == len(seeds) or closest[candidates[c]] <= limits[c]:
            continue
        tried, cost = tried + 1, _cost_with(table, c, weights, closest)
        if cost < lowest:
            best, lowest = c, cost
        if tried == trials:
            for p in range(len(table)):
                store(closest, p * lanes(table), minimum(load(closest, p * lanes(table)), load(table, (p, best, 0))))
            seeds[chosen] = candidates[best]
            chosen, tried, lowest = chosen + 1, 0, np.inf
    return chosen


@inline
def _cost_with(table: Floats, c: int, weights: Floats, closest: Floats) -> float:
    width, costs = lanes(table), splat(table, 0)
    for p in range(len(table)):
        costs = fma(minimum(load(closest, p * width), load(table, (p, c, 0))), load(weights, p * width), costs)
    cost: float = total(costs)
    return cost
