"""Online training of a self-organising map (Kohonen, 1982).

panels: (panels, features, lanes), the nodes, row by row of the grid (see `tiles.py`).
positions: (3, panels × lanes).
"""

import math

from milk._runtime.jit import compiled, inline
from milk._runtime.simd import Vector, fma, lane_bits, lanes, load, lowest_bit, maximum, smallest, store, where
from milk._runtime.types import Floats, Ints

ROW, COLUMN, PADDING = range(3)
"""The rows of `positions`: where each lane's node is on the grid, and 0, or infinity for a lane without a node."""

_STRIDE = 16  # features between checks of whether a panel can still hold the nearest node


@inline
def _distances(panels: Floats, positions: Floats, p: int, point: Floats, bound: float) -> Vector:
    """Squared distances from panel `p` to `point`, abandoned once all are above `bound`."""
    distances = load(positions, (PADDING, p * lanes(panels)))
    for first in range(0, len(point), _STRIDE):
        for f in range(first, min(first + _STRIDE, len(point))):
            difference = load(panels, (p, f, 0)) - point[f]
            distances = fma(difference, difference, distances)
        if not lane_bits(distances <= bound):
            break
    return distances


@inline
def _winner(panels: Floats, positions: Floats, point: Floats, guess: int) -> int:
    """The nearest node, or the first of them. The search starts at `guess`, since a near node cuts the rest short."""
    winner, bound, p = guess, math.inf, guess // lanes(panels)
    for _ in range(len(panels)):
        distances = _distances(panels, positions, p, point, bound)
        if lane_bits(distances <= bound):
            least = smallest(distances)
            node = p * lanes(panels) + lowest_bit(lane_bits(distances == least))
            winner, bound = node if least < bound else min(node, winner), least
        p = p + 1 if p + 1 < len(panels) else 0
    return winner


@inline
def _move_neighbours(
    panels: Floats, positions: Floats, p: int, winner: int, point: Floats, rate: float, radius: float
) -> None:
    """Move the nodes of panel `p` that are within `radius` steps of the winner."""
    down = load(positions, (ROW, p * lanes(panels))) - positions[ROW, winner]
    across = load(positions, (COLUMN, p * lanes(panels))) - positions[COLUMN, winner]
    steps = maximum(down, 0 - down) + maximum(across, 0 - across)
    if lane_bits(steps <= radius):
        shares = where(steps <= radius, rate / (1 + steps), 0)
        for f in range(len(point)):
            nodes = load(panels, (p, f, 0))
            store(panels, (p, f, 0), fma(point[f] - nodes, shares, nodes))


@compiled
def train_map(
    panels: Floats,
    positions: Floats,
    width: int,
    points: Floats,
    order: Ints,
    rates: Floats,
    radii: Floats,
    winners: Ints,
) -> None:
    """Train a map that is `width` nodes wide on `points[order]`, one point at a time.

    points: (points, features).
    order, rates, radii: (updates,).
    winners: (points,), the node that was last nearest to each point.
    """
    for step in range(len(order)):
        i = order[step]
        winner = winners[i] = _winner(panels, positions, points[i], winners[i])
        reach = int(radii[step]) * width
        first, last = max(winner - reach, 0) // lanes(panels), (winner + reach) // lanes(panels)
        for p in range(first, min(last + 1, len(panels))):
            _move_neighbours(panels, positions, p, winner, points[i], rates[step], radii[step])
