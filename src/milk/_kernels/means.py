"""The clusters' means, kept up to date from the rows that change cluster."""

from typing import NamedTuple

from milk._kernels.jit import borrowing_kernel, inline
from milk._kernels.screening import exact_distance
from milk._kernels.simd import PART, convert, fma, lane_bits, load, load_part, lowest_bit, splat, store
from milk._kernels.types import Floats, Ints


class Totals(NamedTuple):
    """Each cluster's row count, and the sum of its rows' offsets from its anchor, padded to whole vectors.

    The anchor is the first row to join. Data far from the origin thus keep their digits, and the mean of
    equal rows is that very row.
    """

    counts: Ints
    anchors: Floats
    sums: Floats


@borrowing_kernel
def list_moves(known: Floats, labels: Ints, moves: Ints) -> int:
    """Bring the `known` labels up to date, listing each change as (row, old, new). Give their count."""
    count = 0
    for first in range(0, len(labels), PART):
        left = len(labels) - first
        same = load_part(known, first, left) == convert(load_part(labels, first, left), known)
        changed = lane_bits(same) ^ ((1 << PART) - 1)
        while changed:
            i, changed = first + lowest_bit(changed), changed & (changed - 1)
            moves[count, 0], moves[count, 1], moves[count, 2] = i, known[i], labels[i]
            known[i], count = labels[i], count + 1
    return count


@borrowing_kernel
def transfer_rows(points: Floats, moves: Ints, totals: Totals, start: int, stop: int) -> None:
    """Take rows out of their old clusters (-1 for none) and into their new, in clusters `start` to `stop` only.

    Threads can so share the clusters among themselves, and each sum is still taken in the order of the rows.
    """
    for move in range(len(moves)):
        i, old, new = moves[move, 0], moves[move, 1], moves[move, 2]
        if start <= old < stop:
            _add(points, i, totals, old, -1)
        if start <= new < stop:
            _add(points, i, totals, new, 1)


@inline
def _add(points: Floats, i: int, totals: Totals, j: int, sign: int) -> None:
    for f in range(0, points.shape[1], PART):
        part = convert(load_part(points, (i, f), points.shape[1] - f), totals.sums)
        if totals.counts[j]:
            store(totals.sums, (j, f), fma(part - load(totals.anchors, (j, f)), sign, load(totals.sums, (j, f))))
        else:
            store(totals.anchors, (j, f), part)
            store(totals.sums, (j, f), splat(totals.sums, 0))
    totals.counts[j] += sign


@borrowing_kernel
def fill_means(totals: Totals, means: Floats) -> None:
    """Write the mean of each cluster. An empty one gets no sensible value."""
    for j in range(len(means)):
        count = totals.counts[j]
        for f in range(means.shape[1]):
            means[j, f] = totals.anchors[j, f] + totals.sums[j, f] / count


@borrowing_kernel
def fill_costs(weights: Floats, points: Floats, labels: Ints, centroids: Floats, costs: Floats) -> None:
    """Write each row's squared distance to its centroid."""
    for i in range(len(points)):
        costs[i] = exact_distance(weights, points, i, centroids, labels[i])
