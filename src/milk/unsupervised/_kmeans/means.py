"""The clusters' means, kept up to date from the rows that change cluster."""

from typing import NamedTuple

from milk._numeric.distances.screening_loops import exact_distance
from milk._runtime.jit import inline, kernel
from milk._runtime.simd import PART, convert, fma, lane_bits, load, load_part, lowest_bit, prefetch, splat, store
from milk._runtime.types import Floats, Ints

_AHEAD = 8  # moves by which a row is fetched early


class Totals(NamedTuple):
    """Each cluster's row count, and the sum of its rows' offsets from its anchor, padded to whole vectors.

    The anchor is the first row to join. Data far from the origin thus keep their digits, and the mean of
    equal rows is that very row.
    """

    counts: Ints
    anchors: Floats
    sums: Floats


@kernel
def sum_rows(points: Floats, labels: Ints, start: int, stop: int, totals: Totals, low: int, high: int) -> None:
    """Add rows `start` to `stop` to their clusters, which begin afresh at row 0, in clusters `low` to `high` only.

    Threads can so share the clusters among themselves, and each sum is still taken in the order of the rows.
    """
    for j in range(low, low if start else high):
        totals.counts[j] = 0
    for first in range(start, stop, PART):
        own = convert(load_part(labels, first, stop - first), totals.sums)
        ours = lane_bits((own >= low) & (own < high)) & ((1 << min(stop - first, PART)) - 1)
        while ours:
            i, ours = first + lowest_bit(ours), ours & (ours - 1)
            _add(points, i, totals, labels[i], 1.0)


@kernel
def transfer_rows(points: Floats, moves: Ints, totals: Totals, low: int, high: int) -> None:
    """For each (row, old, new), take the row out of one cluster and into the other, in clusters `low` to `high`."""
    for move in range(len(moves)):
        soon = moves[min(move + _AHEAD, len(moves) - 1)]
        for f in range(0, min(points.shape[1], 4 * PART), PART):
            prefetch(points, (soon[0], f))
        i, old, new = moves[move, 0], moves[move, 1], moves[move, 2]
        if low <= old < high:
            _add(points, i, totals, old, -1.0)
        if low <= new < high:
            _add(points, i, totals, new, 1.0)


@inline
def _add(points: Floats, i: int, totals: Totals, j: int, sign: float) -> None:
    for f in range(0, points.shape[1], PART):
        part = convert(load_part(points, (i, f), points.shape[1] - f), totals.sums)
        if totals.counts[j]:
            store(totals.sums, (j, f), fma(part - load(totals.anchors, (j, f)), sign, load(totals.sums, (j, f))))
        else:
            store(totals.anchors, (j, f), part)
            store(totals.sums, (j, f), splat(totals.sums, 0))
    totals.counts[j] += int(sign)


@kernel
def fill_means(totals: Totals, means: Floats, low: int, high: int) -> None:
    """Write the means of clusters `low` to `high`. An empty one gets no sensible value."""
    for j in range(low, high):
        count = totals.counts[j]
        for f in range(means.shape[1]):
            means[j, f] = totals.anchors[j, f] + totals.sums[j, f] / count


@kernel
def fill_costs(weights: Floats, points: Floats, labels: Ints, centroids: Floats, costs: Floats) -> None:
    """Write each row's squared distance to its centroid."""
    for i in range(len(points)):
        costs[i] = exact_distance(weights, points, i, centroids, labels[i])
