"""Gradient boosting (Friedman, 2001) on arrays: `find_rounds` on held-out rows, and then `fit`."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from milk._runtime.memory import require_memory
from milk._runtime.progress import progress_bar
from milk._runtime.threads import parallel_map, thread_count
from milk._runtime.types import Floats, Ints
from milk.supervised._boosting.binning import BinnedTable
from milk.supervised._boosting.predictor import BoostedTrees
from milk.supervised._boosting.rounds import Booster
from milk.supervised._boosting.settings import GREEDY, SYMMETRIC, Problem, Settings

__all__ = ["GREEDY", "SYMMETRIC", "HeldOut", "Problem", "Settings", "find_rounds", "fit"]

_LEAST_GAIN = 1e-3  # that counts, as a share of the loss, or of its fall so far if that is less
_SHORT_STRETCH = 16  # so many rounds between two tests are never hurried


class HeldOut(NamedTuple):
    """The best number of rounds; the mean held-out loss there; and the scores (rows, outputs), NaN if never tested."""

    rounds: int
    loss: float
    scores: Floats


def fit(problem: Problem, settings: Settings, rounds: int) -> BoostedTrees:
    """Grow so many rounds on all the rows."""
    leaves = rounds * problem.loss.trees_per_round * 2**settings.depth
    size = 2 * leaves * (12 + 4 * problem.loss.outputs)  # a split and values, both before and after they are joined
    require_memory(size, f"A model of {rounds:,} such rounds", "Lower the rounds or the depth.")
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
        boosters[fold].grow(*_hurried(rounds, settings))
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


def _hurried(rounds: int, settings: Settings) -> tuple[int, float]:
    """Fewer rounds at a higher rate to stand in for so many, since the best product of the two hardly varies."""
    fewer = max(math.ceil(rounds * settings.rate / max(settings.top_rate, settings.rate)), _SHORT_STRETCH)
    return (fewer, settings.rate * rounds / fewer) if fewer < rounds else (rounds, float(settings.rate))
