"""Filter and refine: how k-means and kNN search in float32, yet give the answers of float64.

A *screened* row is centred, scaled and rounded to float32. The *score* of two screened rows x and c is their
approximate squared distance, `|x|² + |c|² - 2 x·c`. Its error is at most `score_error · score + norm_error · |x|²`
(Higham, 2002, section 3.1, with |c| ≤ |x| + |x - c|). Where two scores are too close for that bound to order them,
`exact_distance` decides.
"""

from typing import NamedTuple

import numpy as np

from milk._numeric.distances.tiles import chosen_products
from milk._runtime.jit import compiled_fastmath, inline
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

SUM_CHUNK = 512  # columns that are summed apart from the rest, so that rounding errors grow more slowly
INFINITY = np.float32(np.inf)
_OUT_OF_RANGE = np.float32(2.0**118)
_UNDERFLOW = np.float32(2.0**-115)


class Screen(NamedTuple):
    """A weighted Euclidean distance, and its approximation in float32. The arrays have an entry for each column.

    The distance is the length of `(x - y) · weights`. A screened row is `(x - centre) · scales`.
    """

    weights: Floats
    centre: Floats
    scales: Floats
    score_error: float
    norm_error: float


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
def lower_bounds(screen: Screen, norms: Vector, scores: Vector) -> Vector:
    """Lower bounds on the true squared distances, given their scores and the rows' squared norms."""
    return maximum(scores * (1 - screen.score_error) - fma(norms, screen.norm_error, _UNDERFLOW), 0)


@inline
def upper_bounds(screen: Screen, norms: Vector, scores: Vector) -> Vector:
    """Upper bounds on the true squared distances, given their scores and the rows' squared norms."""
    return fma(scores, 1 + screen.score_error, fma(norms, screen.norm_error, _UNDERFLOW))


@inline
def in_range(norms: Vector) -> bool:
    """Whether rows of these squared norms can be screened. They cannot if they are huge, or hold NaN."""
    return bool(lane_bits(norms < _OUT_OF_RANGE) == (1 << LANES) - 1)


@inline
def gather_panel(screen: Screen, points: Floats, rows: Ints, tile: Floats, panels: Floats, p: int) -> Vector:
    """Screen `points[rows[:LANES]]` into panel `p`, and return their squared norms.

    points: (rows, columns).
    tile: (PART, LANES), scratch for transposing.
    panels: (panels, at least columns, LANES).
    """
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
    """`chosen_products` over the `used` columns, or over all if that is `None`, summed `SUM_CHUNK` at a time."""
    s = _chunk_products(panels, p, rows, chosen, used, 0, ahead)
    for start in range(SUM_CHUNK, rows.shape[1], SUM_CHUNK):
        t = _chunk_products(panels, p, rows, chosen, used, start, ahead)
        s = s[0] + t[0], s[1] + t[1], s[2] + t[2], s[3] + t[3], s[4] + t[4], s[5] + t[5]
    return s


@inline
def _chunk_products(
    panels: Floats, p: int, rows: Floats, chosen: tuple[int, ...], used: Ints | None, start: int, ahead: int
) -> tuple[Vector, ...]:
    if used is None:
        return chosen_products(panels, p, rows, chosen, range(start, min(start + SUM_CHUNK, rows.shape[1])), ahead)
    return chosen_products(panels, p, rows, chosen, used[start : start + SUM_CHUNK], ahead)


@compiled_fastmath
def screen_rows(screen: Screen, points: Floats, order: Ints, rows: Floats, norms: Floats) -> None:
    """Screen `points[order]` into `rows` (len(order), columns), and put their squared lengths in `norms`."""
    centre, scales = screen.centre, screen.scales
    for j in range(len(order)):
        i, norm = order[j], 0.0
        for f in range(len(centre)):
            coordinate = (np.float64(points[i, f]) - centre[f]) * scales[f]
            rows[j, f] = coordinate
            norm += coordinate * coordinate
        norms[j] = norm
