"""The clusters' means, kept up to date from the rows that change cluster."""

from typing import NamedTuple

import numpy as np

from milk._kernels.jit import borrowing_kernel, inline
from milk._kernels.screening import exact_distance
from milk._kernels.types import Floats, Ints


class Totals(NamedTuple):
    """Each cluster's row count, and the sum of its rows' offsets from its anchor.

    The anchor is the first row to join. Data far from the origin thus keep their digits, and the mean of
    equal rows is that very row.
    """

    counts: Ints
    anchors: Floats
    sums: Floats


@borrowing_kernel
def transfer_rows(points: Floats, rows: Ints, old: Ints, new: Ints, totals: Totals, start: int, stop: int) -> None:
    """Move `rows` from their `old` clusters (-1 for none) to the `new`, in clusters `start` to `stop` only.

    Threads can so share the clusters among themselves, and each sum is still taken in the order of the rows.
    """
    for i in rows:
        if start <= old[i] < stop:
            _add(points, i, totals, old[i], -1)
        if start <= new[i] < stop:
            _add(points, i, totals, new[i], 1)


@inline
def _add(points: Floats, i: int, totals: Totals, j: int, sign: int) -> None:
    point, anchor, sums = points[i], totals.anchors[j], totals.sums[j]
    if totals.counts[j]:
        for f in range(len(point)):
            sums[f] += sign * (np.float64(point[f]) - anchor[f])
    else:
        for f in range(len(point)):
            anchor[f], sums[f] = point[f], 0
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
