"""What the members of a blend share while they train: the rows, their folds, and the forms of the target."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from milk._core.data import TrainingSet
from milk._core.folds import Folds
from milk._core.record import derived
from milk._core.targets import Numbers
from milk._runtime.types import Floats, Ints
from milk.supervised._auto.links import ClassLink, NumberLink
from milk.supervised._encoding.factors import fit_levels
from milk.supervised._encoding.levels import FactorLevels
from milk.supervised._encoding.target_means import unit_weights

_FOLDS = 5
_ENOUGH_TESTED = 4000  # rows. Once that many are tested, no further fold is run
_MOST_TESTED = 50_000
_WILD = 5.0  # times as far from the median as the next value
_SKEWED, _VERY_SKEWED = 0.7, 2.0


@dataclass(frozen=True, eq=False)
class Response:
    """One form of the target, as rows × outputs, with the link that leads back from a model's scores.

    Two classes are one indicator, and more are one each. Numbers, or their roots or logs, are standardised.
    """

    columns: Floats
    link: ClassLink | NumberLink

    @property
    def skewness(self) -> float:
        return float(np.mean(self.columns**3))


@dataclass(frozen=True, eq=False)
class Problem:
    """A training set whose features are a `RawTable`, made ready for the members."""

    data: TrainingSet
    weights: Floats
    splits: list[tuple[Ints, Ints]]
    """Each fold's training rows and test rows."""
    held_out: bool
    """False if no rows could be held out, so that the splits break the promise of `origins` or test what they train."""
    levels: FactorLevels
    seed: int
    plain: Response
    mild: Response
    """`plain`, or for a skewed number that is never negative its root, or its log if the root is very skewed too."""
    log: Response

    @classmethod
    def of(cls, data: TrainingSet, seed: int, *, numbers: bool, blended: bool) -> Self:
        """Only members that are `blended` get other forms of the target, or take numbers as codes."""
        weights, folds = unit_weights(data), data.folds(max(_FOLDS, len(data) // _MOST_TESTED), seed)
        splits = _splits(folds if folds.can_hold_out else TrainingSet(data.features, data.target).folds(_FOLDS, seed))
        if numbers:
            plain, mild, log = _number_responses(without_wild_values(data.values), weights, blended)
        else:
            indicators = data.codes[:, None] == np.arange(len(data.classes) == 2, len(data.classes))
            plain = mild = log = Response(indicators.astype(np.float32), ClassLink())
        return cls(data, weights, splits, folds.can_hold_out, fit_levels(data, numbers=blended), seed, plain, mild, log)

    @property
    def classes(self) -> int:
        """How many there are, or 0 for numbers."""
        return 0 if isinstance(self.data.target, Numbers) else len(self.data.classes)

    @derived
    def tested(self) -> Ints:
        """The test rows of each fold in turn, which is the order of every member's held-out scores."""
        return np.concatenate([test for _, test in self.splits])

    @derived
    def evidence(self) -> Floats:
        """Weights for `tested` that sum to the number of independent rows, of which an origin is one."""
        weights, origins = self.weights[self.tested], self.data.origins
        units = weights if origins is None else np.bincount(origins[self.tested], weights)
        evidence: Floats = weights * (units.sum() / np.square(units).sum())
        return evidence


def _splits(folds: Folds) -> list[tuple[Ints, Ints]]:
    """As many folds as it takes to test enough rows, from the last, which in time has the most to train on."""
    splits: list[tuple[Ints, Ints]] = []
    for fold in reversed(range(len(folds))):
        if sum(len(test) for _, test in splits) < _ENOUGH_TESTED:
            train, test = folds.train(fold), folds.test(fold)
            splits.append((train if len(train) else test, test))
    return splits


def without_wild_values(values: Floats) -> Floats:
    """`values`, with the few that lie beyond a wide gap, as a typing error does, moved to the nearest sound one.

    Under a squared loss one such value would outweigh all the others. A long tail has no such gap, and stays.
    """
    ordered = np.sort(values)
    limits = []
    for side in ordered, ordered[::-1]:
        far = abs(side / 2 - side[len(side) // 2] / 2)[: len(side) // 2]
        count = min(len(side) // 100 + 1, int(np.count_nonzero(far)) // 4)
        gaps = np.flatnonzero(far[:count] / _WILD > far[1 : count + 1])
        limits.append(side[gaps[-1] + 1 if len(gaps) else 0])
    return values.clip(limits[0], limits[1])


def _number_responses(values: Floats, weights: Floats, blended: bool) -> tuple[Response, Response, Response]:
    plain = _standardised(values, weights)
    if not blended or values.min() < 0 or plain.skewness < _SKEWED:
        return plain, plain, plain
    small = max(float(np.quantile(values[values > 0], 0.25)), float((values / len(values)).sum()) / 1000)
    shift = max(small - 4 * float(values.min()), 0.0)
    root, log = (
        _standardised(np.sqrt(values), weights, root=True),
        _standardised(np.log(values + shift), weights, shift),
    )
    return plain, root if root.skewness < _VERY_SKEWED else log, log


def _standardised(values: Floats, weights: Floats, shift: float | None = None, *, root: bool = False) -> Response:
    scaled = values / (size := float(abs(values).max()) or 1.0)  # whose sums cannot overflow
    centre = float(np.average(scaled, weights=weights)) if np.ptp(scaled) else float(scaled[0])
    unit = float(np.sqrt(np.average((scaled - centre) ** 2, weights=weights)))
    columns = ((scaled - centre) / (unit or 1)).clip(-1e6, 1e6).astype(np.float32)[:, None]
    return Response(columns, NumberLink(centre * size, unit * size, shift, float(values.max()), root))
