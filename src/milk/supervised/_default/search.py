"""The default classifier's search for the columns, the kernel width and the cost that suit a table."""

import functools
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from milk._core.data import TrainingSet
from milk._core.folds import Folds, fold_rounds
from milk._runtime.threads import parallel_map
from milk._runtime.types import Floats, Ints
from milk.supervised._default.platt import PlattFit, calibrate, predictable_rows
from milk.supervised._multiclass.problems import MarginTrial, Problems, Receiver
from milk.supervised._selection.stepwise import discriminating_columns
from milk.supervised.svm import rbf_kernel, svm_raw

_ROUGH_EPS = 0.1  # moves a held-out margin by about 0.01, far less than the noise between folds
_SOFTNESS = 0.3  # a row whose class leads by this much still counts as about a quarter of an error
_NEIGHBOUR = 0.3  # the weight of each adjacent setting in a setting's score
_HOPELESS = 2.5  # standard errors behind the leader
_PAST_THE_PEAK = 1.0  # standard errors behind the next lower cost, beyond which higher costs are not tried
_FALSE_COLUMNS = 3  # in a wide table, how many may pass SDA's test by chance alone
_SAMPLES = (2000, 6000)  # rows on which the whole grid is searched, and then the winner's neighbours


@dataclass(frozen=True)
class Grid:
    """The powers of two for C, and for sigma in units of the median squared distance between rows."""

    costs: tuple[float, ...]
    widths: tuple[float, ...]
    nfolds: int = 10

    def around(self, cost: float, width: float) -> Self:
        """A setting and its neighbours, for use on more rows, which favour narrower kernels."""
        near = self.costs[max(self.costs.index(cost) - 1, 0) : self.costs.index(cost) + 2]
        return replace(
            self, costs=near, widths=(width - 1, width, width + 1) if self.widths[1:] else (width,), nfolds=5
        )


@dataclass(frozen=True, eq=False)
class Choice:
    """The winner of a search, and its calibration on the rows on which it was judged."""

    columns: Ints
    C: float
    sigma: float
    platt: PlattFit


def tune(data: TrainingSet, problems: Problems, grid: Grid) -> Choice:
    """Search on all the columns, and on those that SDA picks. A large table is searched on growing samples."""
    rows, *later = _samples(data)
    sample = data.take(rows)
    everything, selected = np.arange(data.features.shape[1]), np.sort(_select(sample))
    views = [everything, selected] if 0 < len(selected) < len(everything) else [everything]
    searches = parallel_map(lambda columns: _Search(sample, columns, problems, grid), views)
    _race(searches)
    # SDA has seen the labels, so the score of its columns is optimistic. They must win by half a standard error.
    lead = searches[0].lead(searches[-1].best_losses(), searches[0].best_losses())
    winner = searches[-1] if lead > 0.5 else searches[0]
    for rows in later:
        winner = _Search(data.take(rows), winner.columns, problems, grid.around(*winner.best_powers()), winner.unit)
        _race([winner])
    learner = winner.variants[winner.best()]
    platt = calibrate(winner.trial, winner.best(), winner.data, winner.folds, problems)
    return Choice(winner.columns, learner.C, learner.kernel.sigma, platt._replace(rows=rows[platt.rows]))


def _select(data: TrainingSet) -> Ints:
    """SDA's columns. Where they outnumber the rows, its usual 5% level would fill the selection with noise."""
    rows, columns = data.features.shape
    level = min(_FALSE_COLUMNS / columns, 0.05) if columns > rows else 0.05
    return discriminating_columns(data, significance_in=level, significance_out=level)


def _samples(data: TrainingSet) -> Iterator[Ints]:
    """Nested stratified samples, in which even the rarest class keeps up to ten rows."""
    if len(data) <= 1.25 * _SAMPLES[0]:
        yield np.arange(len(data))
        return
    order, counts = np.lexsort([np.random.default_rng(0).random(len(data)), data.codes]), np.bincount(data.codes)
    ranks = np.argsort(order) - (np.cumsum(counts) - counts)[data.codes]
    for size in _SAMPLES:
        yield np.flatnonzero(ranks < np.maximum(counts * size / len(data), 10)[data.codes])


class _Search:
    """A grid on one choice of columns, and each setting's held-out loss in each row so far (NaN if not run)."""

    def __init__(self, data: TrainingSet, columns: Ints, problems: Problems, grid: Grid, unit: float = 0) -> None:
        self.data, self.columns, self.problems, self.grid = data, columns, problems, grid
        view = data.with_features(data.features.take(columns, axis=1))
        self.unit = unit or _median_distance(view.features)
        kernels = [rbf_kernel(self.unit * 2.0**width) for width in grid.widths]
        self.variants = [svm_raw(kernel, 2.0**cost, _ROUGH_EPS) for kernel in kernels for cost in grid.costs]
        self.folds = data.folds(grid.nfolds)
        self.counted = predictable_rows(data, self.folds)
        self.weights = self.counted * (1.0 if data.weights is None else data.weights)
        self.losses = np.full((len(self.variants), len(data)), np.nan, np.float32)
        self.running = np.arange(len(self.variants))
        self.trial: MarginTrial = svm_raw._margin_trial(self.variants, view, self.folds, problems)
        independent = len(data) if data.origins is None else len(np.unique(data.origins))
        if len(columns) < data.features.shape[1] and independent < max(2 * data.features.shape[1], min(len(data), 200)):
            self.trial = _ReselectingTrial(self.variants, data, self.folds, problems)

    def run(self, folds: Ints) -> None:
        """Score the settings still running. The loss is a softened error, which varies smoothly over the grid."""

        def score(variants: Ints, rows: Ints, margins: Floats) -> None:
            strengths = self.problems.strengths(margins, len(self.data.classes)).reshape(len(variants), len(rows), -1)
            own = slice(None), np.arange(len(rows)), self.data.codes[rows]
            lead = strengths[own]
            strengths[own] = -np.inf
            lead -= strengths.max(axis=2, initial=-1e3)
            self.losses[self.running[variants, None], rows] = (
                self.weights[rows] * (1 - np.tanh(lead / _SOFTNESS / 2)) / 2
            )

        self.trial(self.running, folds, score)

    def best(self) -> int:
        """The running setting in the best region of the grid, or a middling one if nothing could be held out."""
        leader = self.losses[self.running[np.nansum(self.losses[self.running], axis=1).argmin()]]
        excess = np.nansum(self.losses - leader, axis=1, dtype=float) / np.isfinite(self.losses).sum(axis=1)
        smoothed = _blur(_blur(excess.reshape(len(self.grid.widths), -1)).T).T
        off_centre = np.add.outer(np.abs(self.grid.widths), np.abs(np.subtract(self.grid.costs, 4)))
        return int(self.running[(smoothed + 1e-9 * off_centre).ravel()[self.running].argmin()])

    def best_losses(self) -> Floats:
        losses: Floats = self.losses[self.best()]
        return losses

    def drop_hopeless(self, leader: Floats) -> None:
        """Stop the settings that are far behind the losses `leader`, or past their width's best cost. Keep our best."""
        losses = self.losses.reshape(len(self.grid.widths), len(self.grid.costs), -1)
        overfitted = np.zeros(losses.shape[:2], bool)
        declining = self.lead(losses[:, :-2], losses[:, 1:-1]) > _PAST_THE_PEAK
        overfitted[:, 2:] = np.logical_or.accumulate(declining, axis=1)
        can_win = (self.lead(leader, self.losses[self.running]) < _HOPELESS) & ~overfitted.ravel()[self.running]
        self.running = self.running[can_win | (self.running == self.best())]

    def lead(self, ours: Floats, theirs: Floats) -> Floats:
        """By how many standard errors our losses are below theirs, in the rows that both have. It errs towards zero."""
        differences = np.nan_to_num(theirs - ours)
        if (origins := self.data.origins) is not None:  # the rows of one origin are one piece of evidence
            differences = np.apply_along_axis(functools.partial(np.bincount, origins), -1, differences)
        lead: Floats = differences.sum(axis=-1) / np.sqrt((differences**2).sum(axis=-1) + 0.25)
        return lead

    def best_powers(self) -> tuple[float, float]:
        width, cost = divmod(self.best(), len(self.grid.costs))
        return self.grid.costs[cost], self.grid.widths[width]


@dataclass
class _ReselectingTrial:
    """Among many columns, or few origins, SDA can fit any labels. So it is run again on each fold's training rows."""

    variants: list[svm_raw]
    data: TrainingSet
    folds: Folds
    problems: Problems
    fewest_folds: int = 1
    columns: dict[int, Ints] = field(default_factory=dict)

    def __call__(self, chosen: Ints, wanted: Ints, receive: Receiver, tolerance: float = 0) -> None:
        def run(fold: int) -> None:
            trial = svm_raw._margin_trial(self.variants, self._view(fold), self.folds, self.problems)
            trial(chosen, np.array([fold]), receive, tolerance)

        parallel_map(run, wanted.tolist())

    def _view(self, fold: int) -> TrainingSet:
        if fold not in self.columns:
            self.columns[fold] = _select(self.data.take(self.folds.train(fold)))
        features = self.data.features.take(self.columns[fold], axis=1)
        return self.data.with_features(features if features.size else np.zeros((len(features), 1)))


def _median_distance(features: Floats) -> float:
    """The median positive squared distance in a fixed sample of pairs of rows, or 1 if there is none."""
    first, second = np.random.default_rng(0).integers(len(features), size=(2, 200 + 30_000 // (10 + features.shape[1])))
    distances = np.square(features[first] - features[second]).sum(axis=1)
    positive = distances[distances > 1e-200]
    return float(np.partition(positive, len(positive) // 2)[len(positive) // 2]) if len(positive) else 1.0


def _race(searches: list[_Search]) -> None:
    """Run the folds in rounds, and after each drop the settings that are hopelessly far behind."""
    rounds = fold_rounds(len(searches[0].folds), [1, 3, 6] if len(searches[0].data) > 400 else [3])
    for folds in rounds:
        parallel_map(functools.partial(_Search.run, folds=folds), searches)
        if folds is not rounds[-1]:
            leader = min((search.best_losses() for search in searches), key=np.nansum)
            for search in searches:
                search.drop_hopeless(leader)


def _blur(scores: Floats) -> Floats:
    """Add to each row a share of the rows beside it."""
    edged = np.concatenate([scores[:1], scores, scores[-1:]])
    return scores + _NEIGHBOUR * (edged[:-2] + edged[2:])
