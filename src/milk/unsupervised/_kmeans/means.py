"""The clusters' means, kept up to date from the rows that change cluster.

points: (rows, columns), the data.
labels: (rows,).
low, high: only the clusters from `low` up to `high` are touched. Threads share out the clusters rather than the rows,
    so each sum is taken in the order of the rows, whatever the number of threads.
"""

from typing import NamedTuple

from milk._numeric.distances.screening_loops import exact_distance
from milk._runtime.jit import compiled, inline
from milk._runtime.simd import PART, convert, fma, lane_bits, load, load_part, lowest_bit, prefetch, splat, store
from milk._runtime.types import Floats, Ints

_AHEAD = 8  # how many moves in advance a row is prefetched


class Totals(NamedTuple):
    """Running sums for each cluster.

    counts: (k,), how many rows it has.
    origins: (k, padded columns), the first row that joined it.
    sums: (k, padded columns), the sum of its rows' offsets from that origin. Offsets keep the digits of data that lie
        far from zero, and make the mean of equal rows exact.
    """

    counts: Ints
    origins: Floats
    sums: Floats


@compiled
def sum_rows(points: Floats, labels: Ints, start: int, stop: int, totals: Totals, low: int, high: int) -> None:
    """Add rows `start` to `stop` to their clusters. If `start` is 0, empty the clusters first."""
    for j in range(low, low if start else high):
        totals.counts[j] = 0
    for first in range(start, stop, PART):
        own = convert(load_part(labels, first, stop - first), totals.sums)
        ours = lane_bits((own >= low) & (own < high)) & ((1 << min(stop - first, PART)) - 1)
        while ours:
            i, ours = first + lowest_bit(ours), ours & (ours - 1)
            _add(points, i, totals, labels[i], 1.0)


@compiled
def transfer_rows(points: Floats, moves: Ints, totals: Totals, low: int, high: int) -> None:
    """For each (row, old label, new label) in `moves`, take the row out of one cluster and add it to the other."""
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
            store(totals.sums, (j, f), fma(part - load(totals.origins, (j, f)), sign, load(totals.sums, (j, f))))
        else:
            store(totals.origins, (j, f), part)
            store(totals.sums, (j, f), splat(totals.sums, 0))
    totals.counts[j] += int(sign)


@compiled
def fill_means(totals: Totals, means: Floats, low: int, high: int) -> None:
    """Fill `means` (k, columns). The mean of an empty cluster is meaningless."""
    for j in range(low, high):
        count = totals.counts[j]
        for f in range(means.shape[1]):
            means[j, f] = totals.origins[j, f] + totals.sums[j, f] / count


@compiled
def fill_costs(weights: Floats, points: Floats, labels: Ints, centroids: Floats, costs: Floats) -> None:
    """Fill `costs` (rows,) with each row's squared distance to its row of `centroids` (k, columns)."""
    for i in range(len(points)):
        costs[i] = exact_distance(weights, points, i, centroids, labels[i])
