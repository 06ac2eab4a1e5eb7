"""The losses by which scrambled rows are judged, for classes and for numbers. The two have the same methods."""

from typing import NamedTuple

import numpy as np

from milk._runtime.types import Array, Floats, Ints

_MOST_CLASSES = 6  # whose probabilities are followed
_SMOOTHING = 0.01


class ClassLoss(NamedTuple):
    """Log loss, with the base rates mixed into the probabilities so that one that is zero has a finite cost."""

    base_rates: Floats

    def __call__(self, codes: Array, probabilities: Floats) -> Floats:
        given = probabilities[..., np.arange(len(codes)), codes]
        return -np.log((1 - _SMOOTHING) * given + _SMOOTHING * self.base_rates[codes])

    @property
    def followed(self) -> Ints:
        """The outputs whose shifts are kept: the commonest classes."""
        return np.sort(np.argsort(-self.base_rates, kind="stable")[:_MOST_CLASSES])

    def rarity(self, codes: Array) -> Floats:
        """How unusual each row's target is."""
        return 1 - self.base_rates[codes]

    def scaled(self, probabilities: Floats) -> Floats:
        return probabilities

    def unscaled(self, probabilities: Floats) -> Floats:
        return probabilities.clip(0, 1)

    def increase(self, before: float, added: Floats) -> Floats:
        """An added loss, as it is reported."""
        return added


class NumberLoss(NamedTuple):
    """Squared error, on a scale where the target's usual range is 0 to 1. A wild target counts as the end of it."""

    low: float
    high: float

    def __call__(self, values: Array, predictions: Floats) -> Floats:
        errors: Floats = predictions[..., 0] - self.scaled(values).clip(0, 1)
        return errors * errors

    @property
    def followed(self) -> Ints:
        return np.zeros(1, np.intp)

    @property
    def _span(self) -> float:
        return (self.high - self.low) or 1.0

    def rarity(self, values: Array) -> Floats:
        scaled = self.scaled(values).clip(0, 1)
        distances: Floats = abs(scaled - scaled.mean())
        return distances

    def scaled(self, values: Floats) -> Floats:
        return ((values - self.low) / self._span).clip(-1, 2)

    def unscaled(self, values: Floats) -> Floats:
        return self.low + values * self._span

    def increase(self, before: float, added: Floats) -> Floats:
        """An added loss, as it is reported: the rise in RMSE, in the target's units."""
        rise: Floats = np.sqrt(np.maximum(before + added, 0)) - np.sqrt(before)
        return self._span * rise
