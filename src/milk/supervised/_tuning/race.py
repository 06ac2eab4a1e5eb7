"""Finding the setting with the least held-out loss, without finishing those that can no longer win."""

import math

import numpy as np

from milk._core.folds import fold_rounds
from milk._core.metrics import RowLosses
from milk._runtime.progress import progress_bar
from milk._runtime.types import Array, Floats, Ints
from milk.supervised._tuning.trials import Trial

_TIE = 1e-12  # totals that differ by this share are equal but for rounding
_LEAST_WORK = 160_000  # below which a round is not worth starting, in settings × folds × rows × (classes − 1)
_DROPPED = 0.3  # a round should run enough folds to drop about this share of the settings
_INCONCLUSIVE = 0.3  # if a screen leaves this share of a setting's rows undecided, screening may never drop it


class Race:
    """Keeps a lower bound on each setting's loss in each fold, and runs folds until one setting is left.

    Losses only add up, so a setting is dropped once its bounds exceed the total of one that has finished. That is
    decided between rounds, so the timing of threads cannot matter. Some trials have a *screen*: a cheaper run that
    leaves the closest rows undecided. The full trial is then run only for the leading settings, and for folds in which
    the screen left rows undecided.
    """

    def __init__(self, trial: Trial, row_losses: RowLosses, weights: Floats | None) -> None:
        self.trial, self.row_losses, self.truth = trial, row_losses, trial.data.target.values
        self.weights = np.ones(len(self.truth)) if weights is None else weights
        self.tests = [trial.folds.test(fold) for fold in range(len(trial.folds))]
        self.sizes = np.array([self.weights[rows].sum() for rows in self.tests])
        numbers = trial.needs == "numbers"
        self.unit = (float(np.abs(self.truth).max()) or 1.0) if numbers else None  # keeps squares within range
        self.fold_work = len(self.truth) * (1 if numbers else max(int(self.truth.max()), 1))
        self.running = np.arange(len(trial.variants))  # the unfinished settings that may yet win
        self.begun = 0  # how many folds have been screened
        shape = len(self.running), len(self.tests)
        self.losses, self.exact = np.zeros(shape), np.zeros(shape, bool)
        self.undecided = np.broadcast_to(self.sizes, shape).copy()  # the weight of the rows not yet in `losses`
        self.predictions: dict[int, Array] = {}  # by setting, in the folds that are exact

    def winner(self, prune: bool) -> tuple[int, Array]:
        """The first setting with the least loss, and its held-out predictions."""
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
                self._finish(self.running[self.losses[self.running].sum(axis=1).argmin()])
                self._drop_losers()
        best = self._best()[0]
        return best, self.predictions[best]

    def _next_folds(self) -> Ints:
        """The first fold alone. After it, as many as should be enough to drop `_DROPPED` of the settings."""
        if not self.begun:
            return np.arange(1)
        goal = min(self._best()[1], float(self._likely_totals().min()))
        loss = np.sort(self.losses[self.running, : self.begun].sum(axis=1))[::-1][int(_DROPPED * len(self.running))]
        end = max(self.begun * goal / loss if loss else math.inf, self.begun + self._fewest_folds())
        return np.arange(self.begun, math.ceil(min(end, len(self.sizes))))

    def _fewest_folds(self) -> float:
        """How many folds are worth a round."""
        return max(_LEAST_WORK / (self.fold_work * max(len(self.running), 1)), self.trial.fewest_folds)

    def _begin(self, folds: Ints) -> None:
        """Screen the next folds. Bad settings often have margins so small that only the full trial can judge them."""
        self._run(self.running, folds, screen=self.trial.screens)
        self.begun += len(folds)
        inconclusive = self.undecided[self.running][:, folds].sum(axis=1) > _INCONCLUSIVE * self.sizes[folds].sum()
        self._settle(self.running[inconclusive], folds[:1])
        self._finish_leader()

    def _settle(self, settings: Ints, folds: Ints) -> None:
        """Leave no row of these folds undecided for these settings."""
        unsettled = self.undecided[settings][:, folds] > 0
        self._run(settings[unsettled.any(axis=1)], folds[unsettled.any(axis=0)])

    def _finish(self, setting: int) -> None:
        self._run(np.array([setting]), np.flatnonzero(~self.exact[setting]))

    def _run(self, settings: Ints, folds: Ints, screen: bool = False) -> None:
        if not len(folds):
            return
        predictions = (self.trial.screen if screen else self.trial)(settings, folds)
        tests = [self.tests[fold] for fold in folds.tolist()]
        rows, starts = np.concatenate(tests), np.cumsum([0, *map(len, tests[:-1])])
        truth, found, weights, cells = (
            self.truth[rows],
            predictions[:, rows],
            self.weights[rows],
            np.ix_(settings, folds),
        )
        losses = self.row_losses(truth / self.unit, found / self.unit) if self.unit else self.row_losses(truth, found)
        self.undecided[cells] = np.add.reduceat(weights * (found < 0), starts, axis=1) if screen else 0
        self.losses[cells] = np.add.reduceat(weights * (losses * (found >= 0) if screen else losses), starts, axis=1)
        self.exact[cells] = not screen
        for place, setting in enumerate([] if screen else settings.tolist()):
            if setting not in self.predictions:
                self.predictions[setting] = predictions[place].copy()
            self.predictions[setting][rows] = found[place]

    def _likely_totals(self) -> Floats:
        """Each setting's total loss, going by the folds that have begun."""
        so_far: Floats = (self.losses + self.undecided / 2)[:, : self.begun].sum(axis=1)
        return so_far * len(self.sizes) / self.begun

    def _finish_leader(self) -> None:
        """Run the leader to the end, if it is ahead of all that have finished and its total may drop some others."""
        totals = self._likely_totals()
        leader = self.running[totals[self.running].argmin()]
        ahead = totals[leader] < totals[self.exact.all(axis=1)].min(initial=np.inf)
        if ahead and self.losses[self.running].sum(axis=1).max() >= totals[leader]:
            self._finish(leader)

    def _best(self) -> tuple[int, float]:
        """The first finished setting with the least loss, and its total, which is infinite if there is none."""
        totals = np.where(self.exact.all(axis=1), self.losses.sum(axis=1), np.inf)
        best = int(np.argmax(totals <= totals.min() * (1 + _TIE)))
        return best, float(totals[best])

    def _drop_losers(self) -> None:
        """Keep those unfinished that could still tie with the best from earlier in the grid, or beat it from later."""
        (best, total), bounds = self._best(), self.losses[self.running].sum(axis=1)
        can_win = np.where(self.running < best, bounds <= total * (1 + _TIE), bounds < total * (1 - _TIE))
        self.running = self.running.compress(can_win & ~self.exact[self.running].all(axis=1))
