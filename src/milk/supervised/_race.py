"""Finding the setting with the fewest held-out errors, without finishing those that can no longer win."""

import numpy as np

from milk._core.folds import fold_rounds
from milk._core.learner import Trial
from milk._core.progress import progress_bar
from milk._kernels.types import Floats, Ints

_TIE = 1e-12  # sums of weights that differ by this share are equal but for rounding
_FEW_ROWS = 400  # summed over the pairs of classes, below which a round costs more to start than it can save


class Race:
    """Keeps a lower bound on each setting's errors in each fold, and raises the bounds until one setting is left.

    Errors only add up, so the answer is that of the full grid. Settings are dropped between fixed rounds, so the
    timing of threads cannot matter. If the trial has a `screen`, only the settings that survive it are run in full.
    """

    def __init__(self, trial: Trial, count: int, codes: Ints, folds: Ints, weights: Floats | None) -> None:
        self.trial, self.codes, self.folds, self.weights = trial, codes, folds, weights
        self.errors = np.zeros((count, folds.max() + 1))
        self.exact, self.begun = np.zeros(self.errors.shape, bool), np.zeros(folds.max() + 1, bool)

    def winner(self, prune: bool) -> tuple[int, float]:
        """The first setting with the fewest errors, and their count or weight."""
        running: Ints = np.arange(len(self.errors))
        stages = self._stages(prune)
        with progress_bar("Tuning", len(stages)) as advance:
            for trial, folds in stages:
                self._run(trial, running, folds)
                self.begun[folds] = True
                self._finish_leader(running)
                running = self._contenders(running)
                advance()
                if not len(running):
                    break
        best, total = self._best()
        return best, int(total) if self.weights is None else total

    def _stages(self, prune: bool) -> list[tuple[Trial, Ints]]:
        (count, nfolds), few_rows = self.errors.shape, len(self.codes) * self.codes.max() < _FEW_ROWS
        rounds = fold_rounds(nfolds, [] if not prune or count <= 2 else [1, 4] if few_rows else [1, 3, 5, 7, 8])
        (first, *later), screen = rounds, getattr(self.trial, "screen", None)
        if screen is None or few_rows or not later:
            return [(self.trial, folds) for folds in rounds]
        # The first round is exact: the worst settings often have margins so small that all of them are in doubt.
        rest = np.array_split(np.concatenate(later), min(len(later), 2))
        return [(self.trial, first), *((screen, folds) for folds in later), *((self.trial, folds) for folds in rest)]

    def _run(self, trial: Trial, settings: Ints, folds: Ints) -> None:
        wrong = trial(settings, folds) != self.codes
        for fold in folds.tolist():
            rows = self.folds == fold
            counted = wrong[:, rows] if self.weights is None else wrong[:, rows] * self.weights[rows]
            self.errors[settings, fold], self.exact[settings, fold] = counted.sum(axis=1), trial is self.trial

    def _finish_leader(self, running: Ints) -> None:
        """Run the leader to the end, if it is ahead of all who have finished and its total may stop some others."""
        so_far, finished = self.errors[:, self.begun].sum(axis=1), self.exact.all(axis=1)
        leader = running[so_far[running].argmin()]
        ahead = so_far[leader] < so_far[finished].min(initial=np.inf)
        if ahead and so_far[running].max() >= so_far[leader] / self.begun.mean():
            self._run(self.trial, np.array([leader]), np.flatnonzero(~self.exact[leader]))

    def _best(self) -> tuple[int, float]:
        """The first finished setting with the fewest errors, and its total, which is infinite if there is none."""
        totals = np.where(self.exact.all(axis=1), self.errors.sum(axis=1), np.inf)
        best = int(np.argmax(totals <= totals.min() * (1 + _TIE)))
        return best, float(totals[best])

    def _contenders(self, settings: Ints) -> Ints:
        """Those unfinished that could still tie with the best from earlier in the grid, or beat it from later."""
        (best, total), bounds = self._best(), self.errors[settings].sum(axis=1)
        hopeful = np.where(settings < best, bounds <= total * (1 + _TIE), bounds < total * (1 - _TIE))
        return settings.compress(hopeful & ~self.exact[settings].all(axis=1))
