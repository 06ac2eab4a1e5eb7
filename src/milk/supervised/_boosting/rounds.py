"""One booster, which grows its rounds in compiled code, and the memory that it works in."""

from functools import partial
from typing import Any

import numpy as np

from milk._runtime.memory import aligned_empty, require_memory
from milk._runtime.simd import PART
from milk._runtime.team import new_queue, work_together
from milk._runtime.team_loops import LINE
from milk._runtime.types import Array, Floats, Ints
from milk.supervised._boosting.binning import ROW_MULTIPLE, BinnedTable
from milk.supervised._boosting.boosted_trees import padded_outputs
from milk.supervised._boosting.boosted_trees_loops import COLUMN
from milk.supervised._boosting.loop_arguments import IN_CALL, SHIFTS, Rules, Run, State
from milk.supervised._boosting.loss_loops import Rows
from milk.supervised._boosting.round_loops import UPDATE, take_part
from milk.supervised._boosting.settings import Problem, Settings
from milk.supervised._boosting.tree_loops import Grower

_BLOCK_ROWS, _MOST_BLOCKS = 2048, 64
_SHARD_ROWS = 4096  # the fewest that repay a thread of their own
_IMPOSSIBLE = -1e9  # the score of a class that is only padding


class Booster:
    """Grows trees on the rows `train`, with up to so many threads, and keeps the scores of all rows up to date."""

    def __init__(self, problem: Problem, settings: Settings, train: Ints, threads: int) -> None:
        table, loss, random = problem.table, problem.loss, np.random.default_rng(settings.seed)
        self.outputs, self.trees_per_round, self.leaves = loss.outputs, loss.trees_per_round, 2**settings.depth
        self.baseline = loss.best_constant(train)
        groups, slots = len(table.layout.sizes), int(table.layout.sizes.sum())
        by_columns = groups >= threads and table.rows < 4 * _SHARD_ROWS
        blocks, shards = _cut_rows(table.bins.shape[1], 1 if by_columns else threads)
        rows = _new_rows(problem, train, self.baseline)
        grower = _new_grower(table, settings, len(shards) - 1, random)
        state = _new_state(rows, blocks, shards, self.leaves, random)
        rules, tasks = _rules(problem, settings, len(train), random), max(len(shards) - 1, groups)
        self.run = Run(rules, table.bins, table.layout, rows, grower, state, new_queue(tasks))
        self.threads = min(threads, tasks)
        self.work = 30.0 * (len(table.layout.cells) + self.leaves * slots) + 10.0 * rows.scores.size  # of one tree

    def grow(self, rounds: int, rate: float | None = None) -> tuple[Ints, Floats]:
        """Grow so many more rounds, perhaps at another rate, and return their trees' splits and values."""
        run = self.run._replace(rules=self.run.rules._replace(rate=rate)) if rate else self.run
        state, count = self.run.state, rounds * self.trees_per_round
        splits = np.zeros((count, self.leaves, 3), np.int32)
        values = np.empty((count, *state.values.shape), np.float32)
        if count:
            state.progress[IN_CALL], state.values[:] = 0, 0
            work = partial(take_part, run, splits, values)
            work_together(self.run.queue, (UPDATE, len(state.shards) - 1), self.threads, self.work / 10, lambda: work)
        return splits, values[:, :, : self.outputs]

    def scores(self, rows: Ints) -> Floats:
        """The scores (rows, outputs) of some rows, in the loss's own units."""
        return self.run.rows.scores[rows, : self.outputs].astype(np.float64)


def _rules(problem: Problem, settings: Settings, rows: int, random: np.random.Generator) -> Rules:
    return Rules(
        rate=float(settings.rate),
        l2=max(settings.l2 * problem.loss.penalty_share, 1e-6),
        min_leaf=float(settings.min_leaf),
        row_share=float(settings.row_share or settings.most_row_share * _thinning(rows, len(problem.table.bins))),
        longest_step=problem.loss.longest_step,
        mixed_depths=bool(settings.mixed_depths),
        classes=problem.loss.outputs,
        training_rows=rows,
        seed=int(random.integers(2**62)),
    )


def _thinning(rows: int, columns: int) -> float:
    """A split needs enough rows to stand out among the columns, and more than that add little."""
    return float(min(100 * max(columns, 20) / rows, 1) ** 0.2)


def _cut_rows(rows: int, threads: int) -> tuple[Ints, Ints]:
    """The first row of each block, which does not depend on the threads, and the first block of each shard."""
    count = min(1 << max(rows // _BLOCK_ROWS, 1).bit_length() - 1, _MOST_BLOCKS)
    blocks = np.arange(count + 1) * (rows // ROW_MULTIPLE) // count * ROW_MULTIPLE
    shards = max(min(threads, count, rows // _SHARD_ROWS), 1)
    return blocks, np.arange(shards + 1) * count // shards


def _new_rows(problem: Problem, train: Ints, baseline: Floats) -> Rows:
    (table, loss), width = problem, padded_outputs(problem.loss.outputs)
    rows = table.bins.shape[1]
    require_memory(8 * rows * width, "A score for each row and class", "Use fewer rows or classes.")
    targets, weights, gradients, hessians = _zeros((4, rows), np.float32)
    targets[: table.rows], weights[train] = loss.targets, loss.weights[train]
    scores = _zeros((rows, width), np.float32)
    scores[:, loss.outputs :] = _IMPOSSIBLE
    scores[: table.rows, : loss.outputs] = baseline
    odds = _zeros((rows if width > 1 else 0, width), np.float32)
    own = _zeros((len(odds),), np.float32)
    codes, chosen = np.arange(width, dtype=np.float32), np.zeros(width, np.float32)
    chosen[: loss.outputs // 2] = 1
    smoothing = np.full(1, 0.5, np.float32)
    return Rows(
        loss.code, loss.quantile, smoothing, targets, weights, scores, gradients, hessians, own, odds, codes, chosen
    )


def _new_grower(table: BinnedTable, settings: Settings, shards: int, random: np.random.Generator) -> Grower:
    (columns, rows), (groups, slots), leaves = table.bins.shape, table.layout.continues.shape, 2**settings.depth
    nodes = max(leaves // 2, 2)
    pairs = nodes // 2 if shards > 1 else 1
    needed = 8 * groups * slots * (nodes + pairs * shards)
    require_memory(needed, f"A tree of depth {settings.depth}", "Lower the depth.")
    keys = random.integers(-(2**31), 2**31, (groups, 2, slots), np.int32)
    keys[:, 0] = random.integers(-(2**31), 2**31, columns, np.int32)[table.layout.splits[:, :, COLUMN]]
    return Grower(
        symmetric=bool(settings.symmetric),
        column_share=float(settings.column_share),
        jitter=float(settings.jitter),
        units=np.zeros(3),
        packed=aligned_empty((rows,), np.int64),
        order=np.empty((2, rows), np.uint32),
        bounds=_zeros((shards, max(leaves, LINE), 2), np.intp),
        totals=np.zeros(leaves, np.int64),
        growing=np.zeros(leaves, bool),
        # The spare rows of counts and gains keep one thread's prefetches out of the next thread's group.
        counts=aligned_empty((groups, pairs + 1, shards, slots), np.int64),
        histograms=aligned_empty((groups, nodes, 2, slots), np.int32),
        gains=_zeros((groups, 4, slots), np.float32),
        keys=keys | 1,
        best_gains=_zeros((groups, max(nodes, LINE)), np.float64),
        best_slots=_zeros((groups, max(nodes, LINE)), np.intp),
        importances=np.zeros(columns),
    )


def _new_state(rows: Rows, blocks: Ints, shards: Ints, leaves: int, random: np.random.Generator) -> State:
    count, width = rows.scores.shape
    return State(
        progress=_zeros((LINE,), np.int64),
        blocks=blocks,
        shards=shards,
        moments=_zeros((len(blocks) - 1, LINE), np.float64),
        scales=np.zeros(4, np.float32),
        uniform=random.random(count + SHIFTS, np.float32),
        sampled=_zeros((len(shards) - 1, LINE), np.int64),
        nodes=aligned_empty((count,), np.uint8),
        leaves=_zeros((count,), np.uint16),
        sums=_zeros((len(blocks) - 1, leaves, 2, max(width, PART)), np.float32),
        owners=np.arange(leaves),
        values=_zeros((leaves, width), np.float32),
    )


def _zeros(shape: tuple[int, ...], dtype: Any) -> Array:
    array = aligned_empty(shape, dtype)
    array.fill(0)
    return array
