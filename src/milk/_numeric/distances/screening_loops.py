"""Screening in float32 and settling in float64: how k-means and kNN are both fast and exact.

A search gathers rows into a panel, centred and scaled, and scores them against others as `|x|² + |c|² - 2 x·c`.
A score is within `score_slack · score + norm_slack · |x|²` of the true squared distance (Higham, 2002, section
3.1, with |c| ≤ |x| + |x - c|). Wherever that leaves the order in doubt, `exact_distance` decides.
"""

from typing import NamedTuple

import numpy as np

from milk._numeric.distances.tiles import chosen_products
from milk._runtime.jit import inline, reordering_kernel
from milk._runtime.simd import (
    LANES,
    PART,
    Vector,
    convert,
    fma,
    lane_bits,
    load,
    load_part,
    maximum,
    splat,
    store,
    total,
    transpose_halves,
)
from milk._runtime.types import Floats, Ints

STRETCH = 512  # columns that are summed apart from the rest, so that rounding errors grow more slowly
FAR = np.float32(np.inf)
_OUT_OF_RANGE = np.float32(2.0**118)
_UNDERFLOW = np.float32(2.0**-115)


class Screen(NamedTuple):
    """The distance is the length of `(x - y) · weights`. A screened row is `(x - centre) · scales`."""

    weights: Floats
    centre: Floats
    scales: Floats
    score_slack: float
    norm_slack: float


@inline
def exact_distance(weights: Floats, points: Floats, i: int, others: Floats, j: int) -> float:
    """The squared distance from `points[i]` to `others[j]`, by differences in float64."""
    squares = splat(weights, 0)
    for f in range(0, len(weights), PART):
        left = len(weights) - f
        x, y = convert(load_part(points, (i, f), left), weights), convert(load_part(others, (j, f), left), weights)
        differences = (x - y) * load_part(weights, f, left)
        squares = fma(differences, differences, squares)
    distance: float = total(squares)
    return distance


@inline
def at_least(screen: Screen, norms: Vector, scores: Vector) -> Vector:
    """Lower bounds on the squared distances behind some scores, given their rows' squared norms."""
    return maximum(scores * (1 - screen.score_slack) - fma(norms, screen.norm_slack, _UNDERFLOW), 0)


@inline
def at_most(screen: Screen, norms: Vector, scores: Vector) -> Vector:
    """Upper bounds likewise."""
    return fma(scores, 1 + screen.score_slack, fma(norms, screen.norm_slack, _UNDERFLOW))


@inline
def in_range(norms: Vector) -> bool:
    """Whether rows of these squared norms can be screened. They cannot if they are huge, or hold NaN."""
    return bool(lane_bits(norms < _OUT_OF_RANGE) == (1 << LANES) - 1)


@inline
def gather_panel(screen: Screen, points: Floats, rows: Ints, tile: Floats, panels: Floats, p: int) -> Vector:
    """Screen a vector's worth of `rows` into panel `p`, by way of a tile. Give their squared norms."""
    norms = splat(panels, 0)
    for f in range(0, points.shape[1], PART):
        left = points.shape[1] - f
        centre, scales = load_part(screen.centre, f, left), load_part(screen.scales, f, left)
        for lane in range(PART):
            for half in range(0, LANES, PART):
                part = (load_part(points, (rows[half + lane], f), left) - centre) * scales
                store(tile, (lane, half), convert(part, tile))
        transpose_halves(tile)
        squares = splat(panels, 0)
        for offset in range(min(left, PART)):
            column = load(tile, (offset, 0))
            store(panels, (p, f + offset, 0), column)
            squares = fma(column, column, squares)
        norms += squares
    return norms


@inline
def screened_products(
    panels: Floats, p: int, rows: Floats, chosen: tuple[int, ...], used: Ints | None, ahead: int
) -> tuple[Vector, ...]:
    """Dot products of panel `p` with the `chosen` rows, a `STRETCH` at a time, in the `used` columns or else all."""
    s = _stretch_products(panels, p, rows, chosen, used, 0, ahead)
    for start in range(STRETCH, rows.shape[1], STRETCH):
        t = _stretch_products(panels, p, rows, chosen, used, start, ahead)
        s = s[0] + t[0], s[1] + t[1], s[2] + t[2], s[3] + t[3], s[4] + t[4], s[5] + t[5]
    return s


@inline
def _stretch_products(
    panels: Floats, p: int, rows: Floats, chosen: tuple[int, ...], used: Ints | None, start: int, ahead: int
) -> tuple[Vector, ...]:
    if used is None:  # a column that is known not to be negative needs no wrapping
        return chosen_products(
            panels, p, rows, chosen, range(max(start, 0), min(start + STRETCH, rows.shape[1])), ahead
        )
    return chosen_products(panels, p, rows, chosen, used[start : start + STRETCH], ahead)


@reordering_kernel
def screen_rows(screen: Screen, points: Floats, order: Ints, rows: Floats, norms: Floats) -> None:
    """Screen `points[order]` into `rows` and squared `norms`."""
    centre, scales = screen.centre, screen.scales
    for j in range(len(order)):
        i, norm = order[j], 0.0
        for f in range(len(centre)):
            coordinate = (np.float64(points[i, f]) - centre[f]) * scales[f]
            rows[j, f] = coordinate
            norm += coordinate * coordinate
        norms[j] = norm
