"""Gradient boosting (Friedman, 2001) on arrays: `find_rounds` on held-out rows, and then `fit`."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from milk._runtime.memory import aligned_empty, require_memory
from milk._runtime.progress import progress_bar
from milk._runtime.simd import PART
from milk._runtime.team import new_queue, work_together
from milk._runtime.team_loops import LINE
from milk._runtime.threads import parallel_map, thread_count
from milk._runtime.types import Array, Floats, Ints
from milk.supervised._boosting.binning import ROW_MULTIPLE, BinnedTable
from milk.supervised._boosting.booster_loops import IN_CALL, SHIFTS, UPDATE, Rules, Run, State, take_part
from milk.supervised._boosting.grower_loops import Grower
from milk.supervised._boosting.loss_loops import Rows
from milk.supervised._boosting.losses import Loss
from milk.supervised._boosting.predictor import BoostedTrees, padded_outputs
from milk.supervised._boosting.predictor_loops import COLUMN

_BLOCK_ROWS, _MOST_BLOCKS = 2048, 64
_SHARD_ROWS = 4096  # the fewest that repay a thread of their own
_LEAST_GAIN = 1e-3  # that counts, as a share of the loss, or of its fall so far if that is less
_IMPOSSIBLE = -1e9  # the score of a class that is only padding


@dataclass(frozen=True)
class Settings:
    """How trees are grown.

    symmetric: whether all the nodes of a level share one split, or each takes its own best.
    rate, depth: the learning rate, and the most splits on the way to a leaf.
    l2: the penalty on a leaf's value, which is added to its hessian. An average row has a weight of 1.
    min_leaf: the fewest rows in a child, each counted by its hessian as a share of the mean. 0 means no limit.
    row_share: the share of the rows that choose a tree's splits, drawn mostly by the size of their gradients. All the
        rows set the leaves' values. By default it is `most_row_share` for a small table, and less for a long one.
    column_share: the share of the columns that each split chooses from.
    most_rounds: where `find_rounds` gives up.
    """

    symmetric: bool = False
    rate: float = 0.05
    depth: int = 6
    l2: float = 3.0
    min_leaf: int = 8
    row_share: float | None = None
    most_row_share: float = 0.7
    column_share: float = 1.0
    most_rounds: int = 3000
    seed: int = 0


GREEDY = Settings(min_leaf=2, column_share=0.4)
SYMMETRIC = Settings(symmetric=True, rate=0.07, min_leaf=0, column_share=0.5)


class Problem(NamedTuple):
    """Rows to learn from. If there are `offsets` (rows, outputs), the trees add to those scores."""

    table: BinnedTable
    loss: Loss
    offsets: Floats | None = None


class HeldOut(NamedTuple):
    """The best number of rounds; the mean held-out loss there; and the scores (rows, outputs), NaN if never tested."""

    rounds: int
    loss: float
    scores: Floats


def fit(problem: Problem, settings: Settings, rounds: int) -> BoostedTrees:
    """Grow so many rounds on all the rows."""
    booster = Booster(problem, settings, np.arange(problem.table.rows), thread_count())
    step = max(1, int(2e9 / booster.work))
    parts = [booster.grow(0)]
    with progress_bar("Boosting", -(-rounds // step)) as advance:
        for done in range(0, rounds, step):
            parts.append(booster.grow(min(step, rounds - done)))
            advance()
    splits, values = (np.concatenate(each) for each in zip(*parts, strict=True))
    loss, gains = problem.loss, booster.run.grower.importances
    baseline = loss.unit * booster.baseline + (loss.centre if problem.offsets is None else 0)
    return BoostedTrees(problem.table.edges, splits, values, baseline, float(loss.unit), gains / (gains.sum() or 1))


def find_rounds(
    problem: Problem,
    settings: Settings,
    folds: Sequence[tuple[Ints, Ints]],
    tables: Sequence[BinnedTable] | None = None,
) -> HeldOut:
    """Boost on the training rows of each (train, test) in `folds`, until the loss on all test rows stops falling.

    If the columns were derived from the target, give each fold its own version of all the rows, in `tables`.
    """
    loss, threads = problem.loss, max(thread_count() // len(folds), 1)
    tests = [test for _, test in folds]

    def start(fold: int) -> Booster:
        own = problem._replace(table=tables[fold]) if tables else problem
        return Booster(own, replace(settings, seed=settings.seed + fold + 1), folds[fold][0], threads)

    def advance(rounds: int, fold: int) -> Floats:
        boosters[fold].grow(rounds)
        return boosters[fold].scores(tests[fold])

    def held_out(done: int, more: int) -> HeldOut:
        scores = np.concatenate(parallel_map(partial(advance, more), range(len(folds))))
        return HeldOut(done + more, float((loss.each(scores, tested) * weights).sum()), scores)

    boosters, tested = parallel_map(start, range(len(folds))), np.concatenate(tests)
    weights = loss.weights[tested] / loss.weights[tested].sum()
    first = best = last = held_out(0, 0)
    with progress_bar("Finding the number of rounds", None):
        while last.rounds < min(settings.most_rounds, 1.2 * best.rounds + 2 / settings.rate):
            more = math.ceil(max(0.5 / settings.rate, last.rounds / 8))
            last = held_out(last.rounds, min(more, settings.most_rounds - last.rounds))
            if last.loss < best.loss - _LEAST_GAIN * min(best.loss, first.loss - best.loss):
                best = last
    every = np.full((problem.table.rows, loss.outputs), np.nan)
    every[tested] = loss.centre + loss.unit * best.scores
    return best._replace(scores=every)


class Booster:
    """Grows trees on the rows `train`, with up to so many threads, and keeps the scores of all rows up to date."""

    def __init__(self, problem: Problem, settings: Settings, train: Ints, threads: int) -> None:
        table, loss, offsets = problem
        self.outputs, self.leaves = loss.outputs, 2**settings.depth
        self.trees_per_round = loss.trees_per_round
        self.baseline = loss.best_constant(train) if offsets is None else np.zeros(loss.outputs)
        random = np.random.default_rng(settings.seed)
        groups, slots = len(table.layout.groups) - 1, int(table.layout.groups[-1])
        by_columns = groups >= threads and table.rows < 4 * _SHARD_ROWS
        blocks, shards = _cut_rows(table.bins.shape[1], 1 if by_columns else threads)
        rows = _new_rows(problem, train, self.baseline)
        grower = _new_grower(table, settings, len(shards) - 1, random)
        state = _new_state(rows, blocks, shards, self.leaves, random)
        rules = Rules(
            rate=float(settings.rate),
            l2=max(settings.l2 * loss.penalty_share, 1e-6),
            min_leaf=float(settings.min_leaf),
            row_share=float(settings.row_share or settings.most_row_share * _thinning(len(train), len(table.bins))),
            longest_step=loss.longest_step,
            classes=loss.outputs,
            training_rows=len(train),
            seed=int(random.integers(2**62)),
        )
        rows.chosen[: loss.outputs // 2] = 1
        self.tasks = min(threads, max(len(shards) - 1, groups))
        self.work = 30.0 * (len(table.layout.cells) + self.leaves * slots) + 10.0 * rows.scores.size
        self.run = Run(rules, table.bins, table.layout, rows, grower, state, new_queue(max(len(shards) - 1, groups)))

    def grow(self, rounds: int) -> tuple[Ints, Floats]:
        """Grow so many more rounds, and return their trees' splits and values."""
        state, count = self.run.state, rounds * self.trees_per_round
        splits = np.zeros((count, self.leaves, 3), np.int32)
        values = np.empty((count, *state.values.shape), np.float32)
        if count:
            state.progress[IN_CALL], state.values[:] = 0, 0
            work = partial(take_part, self.run, splits, values)
            work_together(self.run.queue, (UPDATE, len(state.shards) - 1), self.tasks, self.work / 10, lambda: work)
        return splits, values[:, :, : self.outputs]

    def scores(self, rows: Ints) -> Floats:
        """The scores (rows, outputs) of some rows, in the loss's own units."""
        return self.run.rows.scores[rows, : self.outputs].astype(np.float64)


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
    (table, loss, offsets), width = problem, padded_outputs(problem.loss.outputs)
    rows = table.bins.shape[1]
    require_memory(8 * rows * width, "A score for each row and class", "Use fewer rows or classes.")
    targets, weights, gradients, hessians = _zeros((4, rows), np.float32)
    targets[: table.rows], weights[train] = loss.targets, loss.weights[train]
    scores = _zeros((rows, width), np.float32)
    scores[:, loss.outputs :] = _IMPOSSIBLE
    scores[: table.rows, : loss.outputs] = baseline if offsets is None else (offsets - loss.centre) / (loss.unit or 1)
    odds = _zeros((rows if width > 1 else 0, width), np.float32)
    own = _zeros((len(odds),), np.float32)
    codes, chosen = np.arange(width, dtype=np.float32), np.zeros(width, np.float32)
    smoothing = np.full(1, 0.5, np.float32)
    return Rows(
        loss.code, loss.quantile, smoothing, targets, weights, scores, gradients, hessians, own, odds, codes, chosen
    )


def _new_grower(table: BinnedTable, settings: Settings, shards: int, random: np.random.Generator) -> Grower:
    (columns, rows), layout, leaves = table.bins.shape, table.layout, 2**settings.depth
    slots, groups, nodes = len(layout.splits), len(layout.groups) - 1, max(leaves // 2, 2)
    pairs = nodes // 2 if shards > 1 else 1
    require_memory(8 * slots * (nodes + pairs * shards), f"A tree of depth {settings.depth}", "Lower the depth.")
    return Grower(
        symmetric=bool(settings.symmetric),
        column_share=float(settings.column_share),
        units=np.zeros(3),
        packed=aligned_empty((rows,), np.int64),
        order=np.empty((2, rows), np.uint32),
        bounds=_zeros((shards, max(leaves, LINE), 2), np.intp),
        totals=np.zeros(leaves, np.int64),
        growing=np.zeros(leaves, bool),
        counts=aligned_empty((pairs, shards, slots), np.int64),
        histograms=aligned_empty((nodes, slots), np.int64),
        gains=_zeros((slots,), np.float32),
        best_gains=np.zeros((groups, nodes)),
        best_slots=np.zeros((groups, nodes), np.intp),
        keys=(random.integers(-(2**31), 2**31, columns, np.int32) | 1)[layout.splits[:, COLUMN]],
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
