"""Online training of a self-organising map (Kohonen, 1982), whose nodes are laid out as distance panels."""

import math

from milk._runtime.jit import compiled, inline
from milk._runtime.simd import Vector, fma, lane_bits, lanes, load, lowest_bit, maximum, smallest, store, where
from milk._runtime.types import Floats, Ints

ROW, COLUMN, HANDICAP = range(3)
"""The rows of `places`, which has a column for each lane. Lanes that hold no node have an infinite handicap."""

_STRIDE = 16  # features between looks at whether a panel can still win


@inline
def _distances(panels: Floats, places: Floats, p: int, point: Floats, bound: float) -> Vector:
    """Squared distances from panel `p` to `point`, abandoned once all are above `bound`."""
    distances = load(places, (HANDICAP, p * lanes(panels)))
    for first in range(0, len(point), _STRIDE):
        for f in range(first, min(first + _STRIDE, len(point))):
            difference = load(panels, (p, f, 0)) - point[f]
            distances = fma(difference, difference, distances)
        if not lane_bits(distances <= bound):
            break
    return distances


@inline
def _winner(panels: Floats, places: Floats, point: Floats, guess: int) -> int:
    """The first of the nearest nodes. The search starts at `guess`, since a good one cuts the rest short."""
    winner, bound, p = guess, math.inf, guess // lanes(panels)
    for _ in range(len(panels)):
        distances = _distances(panels, places, p, point, bound)
        if lane_bits(distances <= bound):
            least = smallest(distances)
            node = p * lanes(panels) + lowest_bit(lane_bits(distances == least))
            winner, bound = node if least < bound else min(node, winner), least
        p = p + 1 if p + 1 < len(panels) else 0
    return winner


@inline
def _pull(panels: Floats, places: Floats, p: int, winner: int, point: Floats, rate: float, radius: float) -> None:
    """Move the nodes of panel `p` that are within `radius` steps of the winner."""
    down = load(places, (ROW, p * lanes(panels))) - places[ROW, winner]
    across = load(places, (COLUMN, p * lanes(panels))) - places[COLUMN, winner]
    steps = maximum(down, 0 - down) + maximum(across, 0 - across)
    if lane_bits(steps <= radius):
        shares = where(steps <= radius, rate / (1 + steps), 0)
        for f in range(len(point)):
            nodes = load(panels, (p, f, 0))
            store(panels, (p, f, 0), fma(point[f] - nodes, shares, nodes))


@compiled
def present_points(
    panels: Floats, places: Floats, width: int, points: Floats, order: Ints, rates: Floats, radii: Floats, winners: Ints
) -> None:
    """Train a map `width` nodes wide on `points[order]`. `winners` remembers the node that each point last chose."""
    for step in range(len(order)):
        i = order[step]
        winner = winners[i] = _winner(panels, places, points[i], winners[i])
        reach = int(radii[step]) * width
        first, last = max(winner - reach, 0) // lanes(panels), (winner + reach) // lanes(panels)
        for p in range(first, min(last + 1, len(panels))):
            _pull(panels, places, p, winner, points[i], rates[step], radii[step])
