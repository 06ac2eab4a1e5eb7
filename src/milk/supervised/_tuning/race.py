"""Finding the setting with the fewest held-out errors, without finishing those that can no longer win."""

import math

import numpy as np

from milk._core.folds import fold_rounds
from milk._core.learner import Trial
from milk._runtime.progress import progress_bar
from milk._runtime.types import Floats, Ints
from milk.supervised._multiclass.votes import count_errors

_TIE = 1e-12  # sums of weights that differ by this share are equal but for rounding
_LEAST_WORK = 160_000  # that repays starting a round: settings × folds × the rows of all pairs of classes
_STOPPED = 0.3  # the share of the settings that a round should be long enough to stop
_VAGUE = 0.3  # the share of a setting's rows in doubt, beyond which the screen may never stop it


class Race:
    """Keeps bounds on each setting's errors in each fold, and narrows them until one setting is left.

    Errors only add up, so the answer is that of the full grid. Settings are dropped between rounds, so the timing of
    threads cannot matter. If the trial has a `screen`, it is run in full only for leaders, and where there is doubt.
    """

    def __init__(self, trial: Trial, count: int, codes: Ints, folds: Ints, weights: Floats | None) -> None:
        self.trial, self.screen, self.weighted = trial, getattr(trial, "screen", trial), weights is not None
        self.rows = codes, folds, np.ones(len(codes)) if weights is None else weights
        self.sizes, self.fold_work = np.bincount(folds, weights).astype(float), len(codes) * max(int(codes.max()), 1)
        self.running, self.begun = np.arange(count), 0  # the settings that may yet win, and a count of folds
        self.errors = np.zeros((count, len(self.sizes)))
        self.doubts = np.tile(self.sizes, (count, 1))  # how many more errors there may be
        self.exact = np.zeros(self.errors.shape, bool)

    def winner(self, prune: bool) -> tuple[int, float]:
        """The first setting with the fewest errors, and their count or weight."""
        nfolds, prune = len(self.sizes), prune and len(self.running) > 2
        with progress_bar("Tuning", nfolds + 1 if prune else None) as advance:
            while prune and len(self.running) and self.begun < nfolds:
                folds = self._next_folds()
                self._begin(folds)
                self._drop_losers()
                for _ in folds:
                    advance()
            for folds in fold_rounds(nfolds, [5] if prune and self._fewest_folds() < nfolds / 3 else []):
                self._settle(self.running, folds)
                self._drop_losers()
            while len(self.running):
                self._finish(self.running[self.errors[self.running].sum(axis=1).argmin()])
                self._drop_losers()
        best, total = self._best()
        return best, total if self.weighted else int(total)

    def _next_folds(self) -> Ints:
        """The first alone. Then, at the pace so far, enough of them to stop a fair share of the settings."""
        if not self.begun:
            return np.arange(1)
        goal = min(self._best()[1], float(self._likely_totals().min()))
        errors = np.sort(self.errors[self.running, : self.begun].sum(axis=1))[::-1][int(_STOPPED * len(self.running))]
        end = max(self.begun * goal / errors if errors else math.inf, self.begun + self._fewest_folds())
        return np.arange(self.begun, math.ceil(min(end, len(self.sizes))))

    def _fewest_folds(self) -> float:
        """That are worth a round."""
        return max(_LEAST_WORK / (self.fold_work * max(len(self.running), 1)), getattr(self.trial, "fewest_folds", 1))

    def _begin(self, folds: Ints) -> None:
        """Screen the next folds. Bad settings often have margins so small that only the full trial can judge them."""
        self._run(self.screen, self.running, folds)
        self.begun += len(folds)
        vague = self.doubts[self.running][:, folds].sum(axis=1) > _VAGUE * self.sizes[folds].sum()
        self._settle(self.running[vague], folds[:1])
        self._finish_leader()

    def _settle(self, settings: Ints, folds: Ints) -> None:
        """Leave no doubt about these settings in these folds."""
        doubtful = self.doubts[settings][:, folds] > 0
        self._run(self.trial, settings[doubtful.any(axis=1)], folds[doubtful.any(axis=0)])

    def _finish(self, setting: int) -> None:
        self._run(self.trial, np.array([setting]), np.flatnonzero(~self.exact[setting]))

    def _run(self, trial: Trial, settings: Ints, folds: Ints) -> None:
        if len(folds):
            count_errors(trial(settings, folds), self.rows, settings, folds, self.errors, self.doubts)
            self.exact[settings[:, None], folds] = trial is self.trial

    def _likely_totals(self) -> Floats:
        """Going by the folds that have begun."""
        totals: Floats = (self.errors + self.doubts / 2)[:, : self.begun].sum(axis=1) * len(self.sizes) / self.begun
        return totals

    def _finish_leader(self) -> None:
        """Run the leader to the end, if it is ahead of all who have finished and its total may stop some others."""
        totals = self._likely_totals()
        leader = self.running[totals[self.running].argmin()]
        ahead = totals[leader] < totals[self.exact.all(axis=1)].min(initial=np.inf)
        if ahead and self.errors[self.running].sum(axis=1).max() >= totals[leader]:
            self._finish(leader)

    def _best(self) -> tuple[int, float]:
        """The first finished setting with the fewest errors, and its total, which is infinite if there is none."""
        totals = np.where(self.exact.all(axis=1), self.errors.sum(axis=1), np.inf)
        best = int(np.argmax(totals <= totals.min() * (1 + _TIE)))
        return best, float(totals[best])

    def _drop_losers(self) -> None:
        """Keep those unfinished that could still tie with the best from earlier in the grid, or beat it from later."""
        (best, total), bounds = self._best(), self.errors[self.running].sum(axis=1)
        hopeful = np.where(self.running < best, bounds <= total * (1 + _TIE), bounds < total * (1 - _TIE))
        self.running = self.running.compress(hopeful & ~self.exact[self.running].all(axis=1))
