"""Screening in float32 and settling in float64: how k-means and kNN are both fast and exact.

A search compares `|x|² + |c|² - 2 x·c` on centred float32 copies of the rows. Such a score is within
`slack · (|x|² + score)` of the true squared distance (Higham, 2002, section 3.1, with |c| ≤ |x| + |x - c|).
Wherever that leaves the order in doubt, `exact_distance` decides.
"""

from typing import Any, NamedTuple, TypeAlias

import numpy as np

from milk._kernels.distances import transpose_rows
from milk._kernels.jit import borrowing_kernel, inline, reordering_kernel
from milk._kernels.simd import Vector, fma, lanes, load_part, narrow, splat, store, total
from milk._kernels.types import Floats, Ints

Single: TypeAlias = Any  # a float32 scalar

FAR = np.float32(np.inf)
_UNDERFLOW = np.float32(2.0**-100)  # added to a norm, so that the slack also covers what underflows


class Screen(NamedTuple):
    """The distance is the length of `(x - y) · weights`. A screened row is `(x - centre) · scales`."""

    weights: Floats
    centre: Floats
    scales: Floats
    slack: np.float32


@reordering_kernel
def exact_distance(weights: Floats, points: Floats, i: int, others: Floats, j: int) -> float:
    """The squared distance from `points[i]` to `others[j]`, by differences in float64."""
    distance = 0.0
    for f in range(len(weights)):
        difference = (np.float64(points[i, f]) - others[j, f]) * weights[f]
        distance += difference * difference
    return distance


@inline
def at_least(screen: Screen, norm: Single, score: Single) -> Single:
    """A lower bound on the squared distance behind a score, given the row's squared norm."""
    return max(score * (np.float32(1) - screen.slack) - screen.slack * (norm + _UNDERFLOW), np.float32(0))


@inline
def at_most(screen: Screen, norm: Single, score: Single) -> Single:
    """An upper bound on the squared distance behind a score, given the row's squared norm."""
    return score + screen.slack * (score + norm + _UNDERFLOW)


@inline
def screen_row(screen: Screen, points: Floats, i: int, rows: Floats, slot: int) -> Single:
    """Screen `points[i]` into `rows[slot]`, which is padded to whole vectors. Give its squared norm."""
    width, squares = lanes(rows), splat(rows, 0)
    for f in range(0, points.shape[1], width):
        left = points.shape[1] - f
        part = _screened(screen, points, i, f, width) if left >= width else _screened(screen, points, i, f, left)
        store(rows, (slot, f), part)
        squares = fma(part, part, squares)
    return total(squares)


@inline
def _screened(screen: Screen, points: Floats, i: int, f: int, count: int) -> Vector:
    centred = load_part(points, (i, f), count) - load_part(screen.centre, f, count)
    return narrow(centred * load_part(screen.scales, f, count))


@borrowing_kernel
def screen_panels(screen: Screen, points: Floats, order: Ints, scratch: Floats, panels: Floats, norms: Floats) -> None:
    """Lay out the screened `points[order]` as panels, by way of one panel's worth of `scratch` rows."""
    width = lanes(panels)
    for p in range(len(panels)):
        used = min(width, len(order) - p * width)
        store(norms, p * width, splat(norms, FAR))
        for lane in range(used):
            norms[p * width + lane] = screen_row(screen, points, order[p * width + lane], scratch, lane)
        transpose_rows(scratch[:used], panels[p : p + 1])


@borrowing_kernel
def largest_bits(values: Ints, sign_off: int) -> int:
    """The largest of some floats seen as integers, once their sign is masked off. NaN outranks infinity."""
    largest = 0
    for i in range(len(values)):
        largest = max(largest, values[i] & sign_off)
    return largest
