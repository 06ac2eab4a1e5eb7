"""Where each bin lies in a histogram.

A histogram has a slot for each split that a node could make. A split takes a range of one column's bins, and its slot
holds the sum of the gradients in that range. The ranges of a numeric column grow inwards from both ends, and stop short
of a *pivot*: its most frequent bin, or else its median's. So they form two *runs*, along each of which the slots are
cumulative sums. Three things follow.

- The pivot is never counted. A row lists only its other cells, so a sparse table takes a fraction of the time.
- Missing values join the run from below. Copies of both runs, in which they join the run from above, try them on the
  other side. Each level of a category is a run by itself.
- Runs are dealt among the lanes of a SIMD vector, so one pass of vector additions sums all of them.

The columns are cut into *groups*, whose slots fit in the processor's first cache.
"""

import heapq
import itertools
from typing import NamedTuple

import numpy as np

from milk._runtime.simd import LANES, PART
from milk._runtime.threads import parallel_spans
from milk._runtime.types import Bools, Ints
from milk.supervised._boosting.histogram_loops import SPARE, Layout, count_bins, list_slots

__all__ = ["Layout", "lay_out"]

_GROUP_SLOTS = 4096
_MANY_CELLS = 2**23  # which are slow to fetch once for each group, so that larger groups are better
_MISPREDICTION = 14  # of a branch takes as long as counting so many cells


class _Run(NamedTuple):
    """Bins of one column, from `first` in steps of 1 or -1, modulo the column's number of bins."""

    length: int
    column: int
    first: int
    step: int


def lay_out(bins: Ints, rows: int, categorical: Bools) -> Layout:
    """The layout for `bins` (columns, padded rows), of which the first `rows` are real."""
    counts = np.zeros((len(bins), 256), np.intp)
    parallel_spans(lambda start, stop: count_bins(bins[start:stop], rows, counts[start:stop]), len(bins), 10 * rows)
    bin_counts, pivots = 256 - (counts[:, ::-1] > 0).argmax(axis=1), np.where(categorical, -1, _pivots(counts))
    facts = zip(bin_counts.tolist(), pivots.tolist(), counts[:, 0].tolist(), strict=True)
    runs = [_runs(column, *each) for column, each in enumerate(facts)]
    first_columns = _groups(np.array([max(sum(run.length for run in each), 16) for each in runs]), bins.size)
    grouped = [list(itertools.chain(*runs[start:stop])) for start, stop in itertools.pairwise(first_columns)]
    starts, sizes = zip(*map(_deal, grouped), strict=True)
    homes = np.full((len(bins), 256), -1, np.int32)
    parts = [_slots(*each, bin_counts, max(sizes) + SPARE, homes) for each in zip(grouped, starts, strict=True)]
    splits, continues, copies = zip(*parts, strict=True)
    return Layout(
        *_cells(bins, rows, homes, first_columns, np.array(sizes), pivots),
        sizes=np.array(sizes),
        continues=np.array(continues),
        copies=np.concatenate(copies),
        copy_starts=np.cumsum([0, *map(len, copies)]),
        splits=np.array(splits),
    )


def _pivots(counts: Ints) -> Ints:
    """From `counts` (columns, 256): each column's commonest bin if that has a quarter of the rows, or its median's."""
    present = counts[:, 1:]
    medians = (2 * present.cumsum(axis=1) >= present.sum(axis=1, keepdims=True)).argmax(axis=1)
    return 1 + np.where(4 * present.max(axis=1) > counts.sum(axis=1), present.argmax(axis=1), medians)


def _runs(column: int, size: int, pivot: int, missing: int) -> list[_Run]:
    """The runs of a column of so many bins. A category has no pivot."""
    if pivot < 0:
        return [_Run(1, column, level, 1) for level in range(size)]
    below, above = pivot - 1, max(size - 1 - pivot, 0)
    runs = [_Run(below, column, 1, 1), _Run(above, column, size - 1, -1)]
    if missing:
        runs += [_Run(below + 1, column, 0, 1), _Run(above + 1, column, 0, -1)]
    return [run for run in runs if run.length]


def _groups(slots: Ints, cells: int) -> list[int]:
    """The first column of each group, and the number of columns. The groups have about equally many slots."""
    ends = slots.cumsum()
    count = -(-ends[-1] // (_GROUP_SLOTS if cells < _MANY_CELLS else 4 * _GROUP_SLOTS))
    count += count > 1 and count % 2  # which two threads can share evenly
    return [*np.unique(np.searchsorted(ends, np.arange(count) * ends[-1] / count, "right")).tolist(), len(slots)]


def _deal(runs: list[_Run]) -> tuple[list[int], int]:
    """Each run's first slot, and how many slots they take. Longest first, each goes to the emptiest lane."""
    free, starts = list(range(PART)), [0] * len(runs)
    for run in sorted(range(len(runs)), key=lambda run: -runs[run].length):
        starts[run] = heapq.heapreplace(free, free[0] + runs[run].length * PART)
    return starts, -(-(max(free) // PART * PART) // LANES) * LANES


def _slots(runs: list[_Run], starts: list[int], bin_counts: Ints, total: int, homes: Ints) -> tuple[Ints, Ints, Ints]:
    """One group's `splits`, `continues` and `copies`. In `homes` (columns, 256) it writes where each bin is counted."""
    table = np.array([(*run, start) for run, start in zip(runs, starts, strict=True)], np.intp).reshape(-1, 5)
    lengths = table[:, 0]
    _, column, first, step, start = np.repeat(table, lengths, axis=0).T
    position = np.arange(len(column)) - np.repeat(lengths.cumsum() - lengths, lengths)
    slot, bin_ = start + PART * position, (first + step * position) % bin_counts[column]
    splits, continues = np.zeros((total, 3), np.int32), np.zeros(total, np.int32)
    # A range that grows downwards reaches up to bin 255, or wraps round to bin 0 if it holds the missing values.
    low, count = np.where(step > 0, first, bin_), np.where(step > 0, position + 1, (256 + (first == 0) - bin_) % 256)
    splits[slot], continues[slot] = np.column_stack([column, low, count]), np.where(position > 0, -1, 0)
    homes[column, bin_] = slot
    copies = np.column_stack([slot, homes[column, bin_]])[homes[column, bin_] != slot]
    return splits, continues, copies


def _cells(
    bins: Ints, rows: int, homes: Ints, first_columns: list[int], sizes: Ints, pivots: Ints
) -> tuple[Ints, Ints]:
    """The layout's `cells` and `row_starts`."""
    lengths = np.zeros(len(sizes) * rows + 1, np.intp)
    for group, (start, stop) in enumerate(itertools.pairwise(first_columns)):
        listed = np.zeros(rows, np.uint16)
        for column in range(start, stop):
            listed += bins[column, :rows] != int(pivots[column])
        lengths[1 + group * rows : 1 + (group + 1) * rows] = _padded_lengths(np.bincount(listed))[listed]
    row_starts = np.cumsum(lengths, out=lengths)
    cells, bounds = np.empty(row_starts[-1], np.uint16), np.array(first_columns)

    def fill(start: int, stop: int) -> None:
        list_slots(bins, homes, bounds, sizes, row_starts, cells, start, stop)

    parallel_spans(fill, rows, 20 * len(bins))
    return cells, row_starts


def _padded_lengths(frequencies: Ints) -> Ints:
    """What each length of list is padded to, given how many lists have it.

    Most lists get one length, so that the processor can predict where they end. Longer ones grow by fours.
    """
    lengths = np.arange(len(frequencies))
    usual = lengths[:, None]
    options = usual - np.minimum(usual - lengths, 0) // 4 * 4
    best: Ints = options[((options + _MISPREDICTION * (lengths > usual)) @ frequencies).argmin()]
    return best
