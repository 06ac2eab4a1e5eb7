"""Each feature's importance and effect, pooled from what the folds measured by scrambling."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from milk._runtime.types import Floats, Ints
from milk.tables.explain.scrambling import ScramblePlan, Scrambles
from milk.tables.fit.intervals import Sample

_MOST_BINS = 12
_LEADING = 0.1  # the part of its family's figure below which a feature may not matter at all
_FEWEST_CELLS = 20  # that the probes must have in a bin for its answer to be shown


class Effect(NamedTuple):
    """The mean answers (values × outputs) when a column is set to each of some `values`. NaN is the missing value."""

    values: Floats
    answers: Floats
    spread: float
    """The standard deviation of the answers over the rows' own values."""


class _ProbeSample:
    """Two probes are dependent if they share a unit, whether as a row or as a donor."""

    def __init__(self, row_units: Ints, donor_units: Ints) -> None:
        self._by_row, self._by_either = Sample.of(row_units), Sample.of(np.concatenate([row_units, donor_units]))
        self._apart = Sample(np.arange(len(row_units)))

    def margin(self, deviations: Floats) -> float:
        """Half the interval for a mean over pairs. Each probe counts in two units, so its own variance is taken off."""
        twice, once = 2 * self._by_either.margin(np.tile(deviations, 2)), self._apart.margin(deviations)
        return max(max(twice**2 - once**2, 0) ** 0.5, self._by_row.margin(deviations))


class PooledScrambles:
    """The probes of all the folds, side by side. Where a fold did not measure a family, it counts as having no effect.

    Attributes
    ----------
    parts : ndarray
        For each feature: the model's reliance on it, as a share of the most in its family.
    """

    def __init__(self, plan: ScramblePlan, folds: Sequence[Scrambles]) -> None:
        self.plan, self.folds = plan, folds
        self.rows, self.donors, self.weights, self.losses, self.answers = (
            np.concatenate([getattr(fold, name) for fold in folds])
            for name in ("rows", "donors", "weights", "losses", "answers")
        )
        self.weights /= self.weights.mean()
        reliance, most = np.sum([fold.reliance for fold in folds], axis=0), np.zeros(len(plan.families))
        np.maximum.at(most, plan.families, reliance)
        most = most[plan.families]
        self.parts: Floats = np.divide(reliance, most, out=np.ones(len(most)), where=most > 0)

    def importances(self, units: Ints) -> Floats:
        """Features × 3: the added loss, and the ends of its 95% interval. NaN for what no fold measured.

        `units` numbers the rows' groups or blocks of time. The feature on which the model relies most gets its family's
        figure, and the others get parts of it. Only the family was tested, so a small part's interval reaches zero.
        """
        sample, figures = _ProbeSample(units[self.rows], units[self.donors]), np.full((len(self.parts), 3), np.nan)
        for family in np.unique(np.concatenate([fold.families for fold in self.folds])):
            added = self._of_family(family, [fold.added_losses for fold in self.folds])
            mean = np.mean(self.weights * added)
            margin = sample.margin(self.weights * (added - mean))
            figures[family] = mean, mean - margin, mean + margin
        by_feature, minor = figures[self.plan.families] * self.parts[:, None], self.parts < _LEADING
        by_feature[minor, 1] = np.minimum(by_feature[minor, 1], 0)
        return self.plan.loss.increase(float(np.mean(self.weights * self.losses)), by_feature)

    def effect(self, feature: int, column: Floats, categorical: bool) -> Effect:
        """The partial dependence on a feature, given one of its columns for all rows. It takes no more predictions.

        Each probe moved its cell from one bin of values to another. The answer at each bin is fitted to the probes'
        shifts by least squares, which is exact for a model that is a sum of steps.
        """
        own, donated = column[self.rows], column[self.donors]
        bins, values = (_level_bins if categorical else _number_bins)(np.concatenate([own, donated]))
        before, after = np.split(np.eye(bins.max() + 1)[bins], 2)
        shifts = self._of_family(self.plan.families[feature], [fold.shifts for fold in self.folds])
        moves = after - before
        gram, targets = (np.einsum("p,pa,pb->ab", self.weights, moves, each) for each in (moves, shifts))
        levels, shares = np.linalg.lstsq(gram, targets, rcond=1e-9)[0], np.average(before, 0, self.weights)
        levels -= shares @ levels
        answers = self.plan.loss.unscaled(levels + np.average(self.answers, 0, self.weights))
        shown = np.bincount(bins)[: len(values)] >= _FEWEST_CELLS
        shown |= shown.sum() < 2
        return Effect(values[shown], answers[: len(values)][shown], float(np.sqrt((shares @ levels**2).sum())))

    def _of_family(self, family: int, measured: Sequence[Floats]) -> Floats:
        return np.concatenate(
            [each[fold.families == family].sum(axis=0) for fold, each in zip(self.folds, measured, strict=True)]
        )


def _number_bins(cells: Floats) -> tuple[Ints, Floats]:
    """Each cell's bin, and each bin's median. The bins hold about equally many, and the last holds any missing."""
    ordered = np.sort(cells[~np.isnan(cells)])
    if len(edges := np.unique(ordered)) > _MOST_BINS:
        edges = np.unique(ordered[np.arange(1, _MOST_BINS + 1) * len(ordered) // _MOST_BINS - 1])
    ends = ordered.searchsorted(edges, "right")
    medians = ordered[(np.append(0, ends)[:-1] + ends) // 2]
    return edges.searchsorted(cells), np.append(medians, [np.nan] * (len(ordered) < len(cells)))


def _level_bins(cells: Floats) -> tuple[Ints, Floats]:
    """Each cell's bin, and the commonest levels, which have a bin each. One more bin holds all the others."""
    levels, inverse, counts = np.unique(cells, return_inverse=True, return_counts=True)
    commonest = np.argsort(np.where(levels < 0, 0, -counts), kind="stable")[: min(_MOST_BINS, (levels != -1).sum())]
    bins = np.full(len(levels), len(commonest))
    bins[commonest] = np.arange(len(commonest))
    return bins[inverse], levels[commonest]
