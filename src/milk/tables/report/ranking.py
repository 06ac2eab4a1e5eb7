"""How well probabilities rank the rows of one class above the rest, and how much each row moves those scores."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from milk._runtime.types import Bools, Floats, Ints

_TOP = 0.1


class Estimate(NamedTuple):
    """A score from 0 to 1 and, for each row, how much it would move if that row counted double."""

    score: float
    influences: Floats


class Ranking:
    """The rows, tallied by distinct probability from the highest down. Some must be positive, and some not."""

    def __init__(self, probabilities: Floats, positive: Bools) -> None:
        self.positive = positive
        self.ranks: Ints = np.unique(-probabilities, return_inverse=True)[1]
        self.rows, self.hits = np.bincount(self.ranks), np.bincount(self.ranks, positive)
        self.total = int(positive.sum())

    def auc(self) -> Estimate:
        """The influences are DeLong's (1988): each row's share of the other side that it is ranked rightly against."""
        misses, others = self.rows - self.hits, len(self.positive) - self.total
        negatives_below = 1 - (misses.cumsum() - misses / 2) / others
        positives_above = (self.hits.cumsum() - self.hits / 2) / self.total
        auc = float((self.hits * negatives_below).sum() / self.total)
        return self._estimate(auc, (negatives_below - auc) / self.total, (positives_above - auc) / others)

    def average_precision(self) -> Estimate:
        reached = self.rows.cumsum()
        precisions = self.hits.cumsum() / reached
        mean = float((self.hits * precisions).sum() / self.total)
        # A row also counts in the precision at every positive that is ranked no higher.
        raised, lowered = ((self.hits * each / reached)[::-1].cumsum()[::-1] for each in (1 - precisions, precisions))
        return self._estimate(mean, (precisions - mean + raised) / self.total, -lowered / self.total)

    def found_in_top_tenth(self) -> Estimate:
        """The share of the positives among the most probable tenth of the rows. Rows tied at its edge count in part."""
        room = _TOP * len(self.positive)
        inside = np.clip((room - (self.rows.cumsum() - self.rows)) / self.rows, 0, 1)
        found = float((self.hits * inside).sum() / self.total)
        # One more row inside pushes out a row at the edge, which is positive about as often as its neighbours.
        near_edge = np.clip((1.5 * room - (self.rows.cumsum() - self.rows)) / self.rows, 0, 1)
        near_edge -= np.clip((0.5 * room - (self.rows.cumsum() - self.rows)) / self.rows, 0, 1)
        pushed = (self.hits * near_edge).sum() / room * (inside - _TOP)
        return self._estimate(found, (inside - found - pushed) / self.total, -pushed / self.total)

    def _estimate(self, score: float, of_positives: Floats, of_negatives: Floats) -> Estimate:
        return Estimate(score, np.where(self.positive, of_positives[self.ranks], of_negatives[self.ranks]))


def mean_scores(rankings: Iterable[Ranking]) -> tuple[Estimate, Estimate]:
    """The mean AUC and the mean average precision. It holds one ranking at a time, since there may be a thousand."""
    scores, influences = [], np.zeros((2, 1))
    for ranking in rankings:
        auc, precision = ranking.auc(), ranking.average_precision()
        scores.append([auc.score, precision.score])
        influences = influences + np.array([auc.influences, precision.influences])
    means, influences = np.mean(scores, axis=0).clip(0, 1).tolist(), influences / len(scores)
    return Estimate(means[0], influences[0]), Estimate(means[1], influences[1])
