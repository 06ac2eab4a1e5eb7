"""The trees that boosting leaves, and their predictions."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property, partial
from typing import Self

import numpy as np

from milk._core.record import Record, record
from milk._core.soundness import check_array, require
from milk._runtime.memory import aligned_empty
from milk._runtime.simd import PART
from milk._runtime.threads import TASK_WORK, parallel_map, thread_count
from milk._runtime.types import Floats, Ints
from milk.supervised._boosting.binning import MOST_BINS, index_edges, padded
from milk.supervised._boosting.binning_loops import assign_bins
from milk.supervised._boosting.boosted_trees_loops import COLUMN, add_trees, walk_trees

MOST_DEPTH = 16

_FEW_ROWS = 16  # that are quicker to follow down each tree
_CACHED_BYTES = 2**18  # of the bins and scores of the rows that go through all the trees together


@record
class BoostedTrees(Record):
    """Trees of depth D whose leaves add up to a row's scores.

    Attributes
    ----------
    edges : ndarray
        (columns, a power of two), the edges of each column's bins.
    splits, values : ndarray
        (trees, 2ᴰ, 3) and (trees, 2ᴰ, outputs), which `boosted_trees_loops` describes.
    baseline, unit : ndarray, float
        A row's scores are `baseline` (outputs), plus `unit` times the sum of its leaves' values.
    importances : ndarray
        Each column's share of the fall in training loss.
    """

    edges: Floats
    splits: Ints
    values: Floats
    baseline: Floats
    unit: float
    importances: Floats

    def _check(self) -> None:
        check_array("edges", self.edges, None, None, finite=False)
        check_array("splits", self.splits, None, None, 3, dtype=np.int32)
        (columns, edges), (trees, leaves, _) = self.edges.shape, self.splits.shape
        check_array("baseline", self.baseline, None)
        check_array("values", self.values, trees, leaves, len(self.baseline), dtype=np.float32)
        check_array("importances", self.importances, columns)
        require(edges.bit_count() == 1 and edges <= MOST_BINS + 1, "a column must have a power of two of edges")
        require((self.edges[:, -1] == np.inf).all(), "each column's last edge must be infinite")
        require(leaves.bit_count() == 1 and leaves <= 2**MOST_DEPTH, "a tree must have a power of two of leaves")
        require(columns and len(self.baseline) and np.isfinite(self.unit), "there must be columns, outputs and a unit")
        used = self.splits[:, :, COLUMN]
        require(((used >= 0) & (used < columns)).all(), "a split names a column that the model lacks")

    def first(self, count: int) -> Self:
        """The first `count` trees alone. The importances stay those of all."""
        return replace(self, splits=self.splits[:count], values=self.values[:count])

    def scores(self, features: Floats) -> Floats:
        """The scores (rows, outputs) of `features` (rows, columns)."""
        scores = np.empty((len(features), len(self.baseline)))
        if len(features) <= _FEW_ROWS:
            for row, own in zip(np.ascontiguousarray(features, np.float64), scores, strict=True):
                self.score_row(row, own)
            return scores
        width = self._padded_values.shape[2]
        cached = min(_CACHED_BYTES // (len(self.edges) + 4 * width) + 1, 2048)
        together = padded(min(cached, max(len(features) // thread_count() + 1, 512)))

        def predict(first: int) -> None:
            rows = features[first : first + together]
            scores[first : first + together] = self._sums(rows)[: len(rows), : scores.shape[1]]

        work = len(features) * (len(self.splits) * (20 + width) + 50 * len(self.edges))
        parallel_map(predict, range(0, len(features), together), parallel=work > 2 * TASK_WORK)
        scores *= self.unit
        scores += self.baseline
        return scores

    @cached_property
    def score_row(self) -> Callable[[Floats, Floats], bool]:
        """`walk_trees` for these trees: a function of one contiguous row, and of an array for its scores."""
        depth, trees, values = self.splits.shape[1].bit_length() - 1, self.splits.ravel(), self.values.ravel()
        return partial(walk_trees, self.edges, self._index, trees, values, depth, self.baseline, self.unit)

    def _sums(self, rows: Floats) -> Floats:
        count, values = padded(len(rows)), self._padded_values
        bins, sums = aligned_empty((len(self.edges), count), np.uint8), np.zeros((count, values.shape[2]), np.float32)
        assign_bins(np.ascontiguousarray(rows, np.float64), self.edges, self._index, bins, 0)
        add_trees(self.splits, values, bins, aligned_empty((count,), np.uint8), np.empty(count, np.uint16), sums)
        return sums

    @cached_property
    def _index(self) -> Floats:
        return index_edges(self.edges)

    @cached_property
    def _padded_values(self) -> Floats:
        extra = padded_outputs(len(self.baseline)) - len(self.baseline)
        return np.pad(self.values, [(0, 0), (0, 0), (0, extra)]) if extra else self.values


def padded_outputs(outputs: int) -> int:
    """How wide the loops want an array of so many outputs: one, or else whole vectors."""
    return 1 if outputs == 1 else -(-outputs // PART) * PART
