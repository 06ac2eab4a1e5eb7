"""Replacing each cell by the number of its bin, so that trees see a column's order and nothing else.

Bin 0 holds the missing cells. Any other cell is in bin 1 + (how many of its column's edges lie below it).
"""

from dataclasses import dataclass

import numpy as np

from milk._runtime.memory import aligned_empty
from milk._runtime.simd import PART
from milk._runtime.threads import parallel_spans
from milk._runtime.types import Bools, Floats, Ints
from milk.supervised._boosting.binning_loops import assign_bins, choose_edges
from milk.supervised._boosting.histograms import Layout, lay_out

MOST_BINS = 255
MOST_LEVELS = 250
ROW_MULTIPLE = 128  # arrays are padded to a multiple of this many rows, so that loops can work on whole vectors

_SAMPLE = 2**15  # the edges are chosen from about this many rows


@dataclass(frozen=True)
class BinnedTable:
    """A table that is ready for any number of boosters.

    rows: how many rows it has, without the padding.
    edges: (columns, a power of two), ascending and padded with infinity.
    bins: (columns, padded rows) of uint8.
    """

    rows: int
    edges: Floats
    bins: Ints
    layout: Layout


def bin_table(features: Floats, categorical: Bools | None = None, bins: int = 64) -> BinnedTable:
    """Cut each column of `features` (rows, columns) into at most `bins` bins of about equal counts.

    A column that the mask `categorical` marks holds codes below `MOST_LEVELS`, or -1 for a new level. Each code gets a
    bin, and a split parts one bin from all the others.
    """
    rows, columns = features.shape
    categorical = np.zeros(columns, bool) if categorical is None else categorical
    edges = _edges(features, categorical, bins)
    binned = aligned_empty((columns, padded(rows)), np.uint8)
    binned[:, rows:] = 0
    index = index_edges(edges)

    def assign(start: int, stop: int) -> None:
        assign_bins(np.ascontiguousarray(features[start:stop], np.float64), edges, index, binned, start)

    parallel_spans(assign, rows, 100 * columns, multiple=64)
    return BinnedTable(rows, edges, binned, lay_out(binned, rows, categorical))


def index_edges(edges: Floats) -> Floats:
    """The last of each SIMD vector of `edges` (columns, a power of two), padded with infinity to whole vectors."""
    lasts = edges[:, PART - 1 :: PART]
    index = np.full((len(edges), max(lasts.shape[1], PART)), np.inf)
    index[:, : lasts.shape[1]] = lasts
    return index


def default_bins(rows: int, *, fine: bool) -> int:
    """As many bins as cost little beside counting so many rows; or, if `fine`, as still add to the accuracy."""
    if fine:
        return 64 if rows < 2000 else 128 if rows < 10_000 else MOST_BINS
    return 64 if rows < 40_000 else 128


def padded(rows: int) -> int:
    """The length of an array that has an entry for each of so many rows."""
    return -(-rows // ROW_MULTIPLE) * ROW_MULTIPLE


def _edges(features: Floats, categorical: Bools, bins: int) -> Floats:
    rows, columns = features.shape
    sample = features if rows <= _SAMPLE else features[np.sort(np.random.default_rng(0).choice(rows, _SAMPLE, False))]
    edges = np.full((columns, MOST_BINS + 1), np.inf)

    def choose(start: int, stop: int) -> None:
        ordered = np.array(sample[:, start:stop].T, np.float64, order="C")
        ordered.sort()
        choose_edges(ordered, bins, edges[start:stop])

    parallel_spans(choose, columns, 200 * len(sample))
    for column in np.flatnonzero(categorical):
        levels = 1 + int(np.fmax.reduce(features[:, column], initial=0))
        edges[column] = np.inf
        edges[column, :levels] = np.arange(levels) - 0.5
    most = int((edges < np.inf).sum(axis=1).max())
    return edges[:, : 1 << most.bit_length()].copy()
