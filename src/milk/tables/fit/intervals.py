"""95% intervals for scores on held-out rows, which may come in groups or in blocks of time.

`benchmarks/coverage.py` measures how often they hold the truth.
"""

from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Self

import numpy as np

from milk._runtime.types import Array, Floats, Ints

type Interval = list[float]

_DRAWS = 2000
_MOST_UNITS = 200  # more are pooled at random, which keeps them independent
_NORMAL_QUANTILE = 1.96
_MOST_WITHOUT_DRIFT = 2.0


@dataclass(eq=False)
class Sample:
    """How the tested rows depend on each other.

    Attributes
    ----------
    units : ndarray of int
        For each row, its group or block of time, numbered from 0 without gaps. Units are taken as independent.
    inflation : float
        What every variance is multiplied by. Folds share training rows, so their errors are correlated, and the
        variance is larger than on a fresh test set (Bates, Hastie and Tibshirani, 2024).
    """

    units: Ints
    inflation: float = 1.0

    @classmethod
    def of(cls, units: Array, inflation: float = 1.0) -> Self:
        """From units that are numbered in any way."""
        return cls(np.unique(units, return_inverse=True)[1], inflation)

    @cached_property
    def count(self) -> int:
        return int(self.units.max()) + 1

    def without_drift(self) -> Sample:
        """For a question that a change of level in later rows does not touch, and so needs less inflation."""
        return Sample(self.units, min(self.inflation, _MOST_WITHOUT_DRIFT))

    def margin(self, values: Floats) -> float:
        """Half the width of Student's interval for the mean of `values`, with a cluster-robust standard error."""
        if self.count < 2:  # one unit has no spread, so its rows must stand in
            return Sample(np.arange(len(values)), self.inflation).margin(values) if len(values) > 1 else 0.0
        totals = np.bincount(self.units, values - values.mean()) / len(values)
        largest = float(abs(totals).max()) or 1.0  # squares of losses may overflow
        variance = np.square(totals / largest).sum() * self.count / (self.count - 1)
        return largest * float(np.sqrt(self.inflation * variance)) * _student_quantile(self.count)

    def mean_interval(self, values: Floats) -> Interval:
        mean, margin = float(values.mean()), self.margin(values)
        return [mean - margin, mean + margin]

    def loss_interval(self, losses: Floats) -> Interval:
        """For the mean of losses, which are skewed and never negative: Student's interval for its logarithm."""
        mean = float(losses.mean())
        factor = float(np.exp(self.margin(losses) / mean)) if mean else 1.0
        return [mean / factor, mean * factor]

    def share_interval(self, hits: Array, strata: Ints | None = None, alike: float = 0.0) -> Interval:
        """For the share of rows that are hits or, given each row's stratum, for the mean of the strata's shares.

        This is the Bayesian bootstrap of units (Rubin, 1981) with Jeffreys' prior: half an imagined unit that is all
        hits, and half a one with none. `alike`, from 0 to 1, is how far a unit's rows must be expected to hit or miss
        together, and sets the size of those two. Every draw rises with every hit, so more hits never lower a bound.

        >>> [round(bound, 2) for bound in Sample(np.arange(100)).share_interval(np.arange(100) < 90)]
        [0.83, 0.95]
        """
        strata = np.zeros(len(hits), np.intp) if strata is None else np.unique(strata, return_inverse=True)[1]
        weights, priors = self._draws
        sizes, totals = self._totals(np.ones(len(hits)), strata), self._totals(hits, strata)
        share = float(np.mean(totals.sum(axis=0) / sizes.sum(axis=0)))
        unit_rows = np.square(np.bincount(self.units)).sum() / len(hits)
        imagined = priors * (1 + (unit_rows - 1) * max(alike, self.count**-2)) / sizes.shape[1]
        drawn_hits, drawn_rows = (np.einsum("du,us->ds", weights, each) for each in (totals, sizes))
        draws = (drawn_hits + imagined[:, :1]) / (drawn_rows + imagined.sum(axis=1, keepdims=True))
        bounds = _percentiles(draws.mean(axis=1), share)
        if self.count == len(hits):
            return bounds
        low, high = Sample(np.arange(len(hits)), self.inflation).share_interval(hits, strata)
        return [min(bounds[0], low), max(bounds[1], high)]  # a few units can agree by luck

    def score_interval(self, score: float, influences: Floats, worth: float) -> Interval:
        """For a score from 0 to 1, such as the AUC, given how much it would move if each row counted double.

        This is Jeffreys' interval for a share of as many rows as would give the same variance (Korn and Graubard,
        1998). A perfect score has no variance, and counts as a share of `worth` rows, or of the units if fewer.
        """
        from scipy.special import betaincinv

        worth = min(worth, self.count) / self.inflation
        variance, prior = (self.margin(influences * len(influences)) / _NORMAL_QUANTILE) ** 2, 0.25 / worth
        rows = (score * (1 - score) + prior) / (variance + prior / worth)
        low, high = betaincinv(rows * score + 0.5, rows * (1 - score) + 0.5, [0.025, 0.975])
        return [min(float(low), score), max(float(high), score)]

    def likeness(self, codes: Ints) -> float:
        """How much more often two rows of one unit have the same code than any two rows: from 0 to 1."""
        sizes, cells = np.bincount(self.units), np.unique(self.units * (codes.max() + 1) + codes, return_counts=True)[1]
        chance, pairs = float(np.square(np.bincount(codes) / len(codes)).sum()), (sizes * (sizes - 1)).sum()
        if not pairs or chance == 1:
            return 1.0
        return max(0.0, float((cells * (cells - 1)).sum() / pairs - chance) / (1 - chance))

    @cached_property
    def _pools(self) -> Ints:
        pools: Ints = np.random.default_rng(0).permutation(self.count)[self.units] % _MOST_UNITS
        return pools

    @property
    def _draws(self) -> tuple[Floats, Floats]:
        return _bootstrap_weights(min(self.count, _MOST_UNITS), self.inflation)

    def _totals(self, values: Array, strata: Ints) -> Floats:
        """Sums of `values`, as pools × strata."""
        pools, count = min(self.count, _MOST_UNITS), int(strata.max()) + 1
        return np.bincount(self._pools * count + strata, values, pools * count).reshape(pools, count).astype(float)


@lru_cache(maxsize=4)
def _bootstrap_weights(pools: int, inflation: float) -> tuple[Floats, Floats]:
    """Weights for the pools (draws × pools), whose mean is 1, and for the two imagined units (draws × 2).

    Their spread gives a mean the inflated variance, widened as Student's interval widens the normal one.
    """
    random = np.random.default_rng(0)
    widening = inflation * (_student_quantile(max(pools, 2)) / _NORMAL_QUANTILE) ** 2
    shape = max(((pools - 1) / widening - 1) / pools, 0.2)
    weights = random.gamma(shape, 1 / shape, (_DRAWS, pools))
    return weights, random.gamma(0.5 * shape * inflation, 1 / shape, (_DRAWS, 2))


def _student_quantile(count: int) -> float:
    from scipy.special import stdtrit

    return float(stdtrit(count - 1, 0.975))


def _percentiles(draws: Floats, estimate: float) -> Interval:
    low, high = np.quantile(draws, [0.025, 0.975])
    return [float(np.clip(low, 0, estimate)), float(np.clip(high, estimate, 1))]
