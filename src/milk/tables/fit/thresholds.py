"""Choosing the probability above which the positive class is answered, from held-out probabilities."""

import numpy as np

from milk._runtime.types import Bools, Floats


class Thresholds:
    """Every threshold that makes a difference, falling, with the hits and false alarms above each."""

    def __init__(self, probabilities: Floats, positive: Bools) -> None:
        negated, ranks = np.unique(-probabilities, return_inverse=True)
        # The first answers no row, and the last all of them, even one whose probability is 0.
        self.values: Floats = np.concatenate([[1.0], -(negated[1:] + negated[:-1]) / 2, [-negated[-1] / 2 - 1e-12]])
        self.hits = np.concatenate([[0], np.bincount(ranks, positive).cumsum()])
        self.alarms = np.concatenate([[0], np.bincount(ranks, ~positive).cumsum()])
        self._probabilities = probabilities

    def for_recall(self, recall: float) -> float:
        """The highest threshold at which a new positive is found with at least this chance.

        >>> Thresholds(np.array([0.9, 0.7, 0.5, 0.3, 0.1]), np.array([True, True, False, True, False])).for_recall(0.5)
        0.6
        """
        needed = min(np.ceil(recall * (self.hits[-1] + 1) - 1e-9), self.hits[-1])
        return float(self.values[np.argmax(self.hits >= needed)])

    def for_precision(self, precision: float) -> float:
        """The lowest threshold that reaches this precision, or else the one that comes nearest.

        One false alarm is added to each count, since the last of many thresholds to pass is apt to be a lucky one.
        """
        precisions = self.hits / (self.hits + self.alarms + 1)
        enough = (precisions >= min(precision, precisions.max())) & (np.diff(self.hits, prepend=-1) > 0)
        return float(self.values[np.flatnonzero(enough)[-1]])

    def for_cost(self, cost: float) -> float:
        """The threshold with the least cost, if a missed positive costs `cost` false alarms.

        For calibrated probabilities that is 1 / (1 + cost). The held-out rows overrule it only where they show a
        saving of more than two standard errors, since the very cheapest threshold among them is mostly noise.
        """
        ideal = 1 / (1 + cost)
        start = np.searchsorted(self.hits + self.alarms, np.count_nonzero(self._probabilities > ideal))
        hits, alarms = self.hits - self.hits[start], self.alarms - self.alarms[start]
        sure_savings = cost * hits - alarms - 2 * np.sqrt(cost**2 * abs(hits) + abs(alarms))
        return float(self.values[sure_savings.argmax()]) if sure_savings.max() > 0 else ideal
