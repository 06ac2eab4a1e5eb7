"""Gradient boosting (Friedman, 2001) on arrays: `find_rounds` on held-out rows, and then `fit`."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from milk._runtime.memory import require_memory
from milk._runtime.progress import progress_bar
from milk._runtime.threads import parallel_map, thread_count
from milk._runtime.types import Floats, Ints
from milk.supervised._boosting.binning import BinnedTable
from milk.supervised._boosting.boosted_trees import BoostedTrees
from milk.supervised._boosting.rounds import Booster
from milk.supervised._boosting.settings import SYMMETRIC, Problem, Settings

__all__ = ["SYMMETRIC", "HeldOut", "Problem", "Settings", "find_rounds", "fit"]

_STEP_WORK = 2e9  # between two updates of the progress bar: about a tenth of a second
_PATIENCE = 1.2  # the search goes on to this multiple of the best number of rounds,
_LEAST_LENGTH = 2.0  # and then for so many rounds × rate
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
    step = max(1, int(_STEP_WORK / booster.work))
    parts = [booster.grow(0)]  # which has the right shapes, even if no round follows
    with progress_bar("Boosting", -(-rounds // step)) as advance:
        for done in range(0, rounds, step):
            parts.append(booster.grow(min(step, rounds - done)))
            advance()
    splits, values = (np.concatenate(each) for each in zip(*parts, strict=True))
    loss, gains = problem.loss, booster.run.grower.importances
    baseline = loss.unit * booster.baseline + loss.centre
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
    search = _Search(problem, settings, folds, tables)
    first = best = last = search.grow(0)
    with progress_bar("Finding the number of rounds", None):
        while last.rounds < min(settings.most_rounds, _PATIENCE * best.rounds + _LEAST_LENGTH / settings.rate):
            stretch = math.ceil(max(0.5 / settings.rate, last.rounds / 8))
            last = search.grow(min(stretch, settings.most_rounds - last.rounds))
            if last.loss < best.loss - _LEAST_GAIN * min(best.loss, first.loss - best.loss):
                best = last
    scores = np.full((problem.table.rows, problem.loss.outputs), np.nan)
    scores[search.tested] = problem.loss.centre + problem.loss.unit * best.scores
    return best._replace(scores=scores)


class _Search:
    """A booster for each fold. They grow side by side, and are tested together."""

    def __init__(
        self,
        problem: Problem,
        settings: Settings,
        folds: Sequence[tuple[Ints, Ints]],
        tables: Sequence[BinnedTable] | None,
    ) -> None:
        self.loss, self.settings, self.rounds = problem.loss, settings, 0
        self.tests, threads = [test for _, test in folds], max(thread_count() // len(folds), 1)
        self.tested = np.concatenate(self.tests)
        self.weights = self.loss.weights[self.tested] / self.loss.weights[self.tested].sum()

        def start(fold: int) -> Booster:
            own = problem._replace(table=tables[fold]) if tables else problem
            return Booster(own, replace(settings, seed=settings.seed + fold + 1), folds[fold][0], threads)

        self.boosters = parallel_map(start, range(len(folds)))

    def grow(self, rounds: int) -> HeldOut:
        """Add so many rounds. The scores are those of the `tested` rows alone, in the loss's own units."""

        def grow_one(fold: int) -> Floats:
            self.boosters[fold].grow(*_hurried(rounds, self.settings))
            return self.boosters[fold].scores(self.tests[fold])

        scores = np.concatenate(parallel_map(grow_one, range(len(self.boosters))))
        self.rounds += rounds
        return HeldOut(self.rounds, float((self.loss.each(scores, self.tested) * self.weights).sum()), scores)


def _hurried(rounds: int, settings: Settings) -> tuple[int, float]:
    """Fewer rounds at a higher rate to stand in for so many, since the best product of the two hardly varies."""
    fewer = max(math.ceil(rounds * settings.rate / max(settings.top_rate, settings.rate)), _SHORT_STRETCH)
    return (fewer, settings.rate * rounds / fewer) if fewer < rounds else (rounds, float(settings.rate))
