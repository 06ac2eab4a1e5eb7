"""What the members of a blend share while they train: the rows, their folds, and the forms of the target."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from milk._core.data import TrainingSet
from milk._core.folds import Folds
from milk._core.targets import Numbers
from milk._runtime.types import Floats, Ints
from milk.supervised._auto.pool import base_rates
from milk.supervised._auto.responses import Response, Responses
from milk.supervised._encoding.factor_choice import fit_levels
from milk.supervised._encoding.levels import FactorLevels
from milk.supervised._encoding.target_means import unit_weights

_FOLDS = 5
_ENOUGH_TESTED = 4000  # rows. Once that many are tested, no further fold is run
_MOST_TESTED = 50_000
_MANY_CELLS = 10**7


class FoldRows(NamedTuple):
    train: Ints
    test: Ints


@dataclass(frozen=True, eq=False)
class SharedData:
    """A training set whose features are a `RawTable`, made ready for the members."""

    data: TrainingSet
    weights: Floats
    """With a mean of 1."""
    folds: list[FoldRows]
    held_out: bool
    """False if no rows could be held out, so that the folds break the promise of `origins` or test what they train."""
    levels: FactorLevels
    responses: Responses
    seed: int

    @classmethod
    def of(cls, data: TrainingSet, seed: int, *, blended: bool) -> Self:
        """Only members that are `blended` get other forms of the target, or take numbers as codes."""
        weights = unit_weights(data)
        if isinstance(data.target, Numbers):
            responses = Responses.of_numbers(data.values, weights, transform=blended)
        else:
            responses = Responses.of_classes(data.codes, len(data.classes))
        folds = data.folds(max(_FOLDS, len(data) // _MOST_TESTED), seed)
        if not (held_out := data.can_tune_on(folds)):
            folds = TrainingSet(data.features, data.target).folds(_FOLDS, seed)
        return cls(data, weights, _enough_folds(folds), held_out, fit_levels(data, numbers=blended), responses, seed)

    @property
    def classes(self) -> int:
        """How many there are, or 0 for numbers."""
        return 0 if isinstance(self.data.target, Numbers) else len(self.data.classes)

    @property
    def memory_is_short(self) -> bool:
        """Whether steps that encode the whole table should run one after another. Each still uses every thread."""
        return bool(self.data.features.cells.size > _MANY_CELLS)

    @cached_property
    def tested(self) -> Ints:
        """The test rows of each fold in turn, which is the order of every member's held-out scores."""
        return np.concatenate([fold.test for fold in self.folds])

    def truth(self, response: Response) -> Floats:
        """What the held-out scores should have been."""
        return response.columns[self.tested]

    @cached_property
    def kept_rates(self) -> Floats | None:
        """The classes' rates in all the rows, if held-out rows must not move a model away from them.

        That is so over time: the tested rows show one season's shift, which the refit will have learnt already.
        """
        return None if self.data.times is None else base_rates(self.responses.plain.columns, self.weights)

    @cached_property
    def evidence(self) -> Floats:
        """Weights for `tested` that sum to the number of independent rows, of which an origin is one."""
        weights, origins = self.weights[self.tested], self.data.origins
        units = weights if origins is None else np.bincount(origins[self.tested], weights)
        evidence: Floats = weights * (units.sum() / np.square(units).sum())
        return evidence


def _enough_folds(folds: Folds) -> list[FoldRows]:
    """As many as it takes to test enough rows, from the last, which in time has the most to train on."""
    chosen: list[FoldRows] = []
    for fold in reversed(range(len(folds))):
        train, test = folds.train(fold), folds.test(fold)
        chosen.append(FoldRows(train if len(train) else test, test))
        if sum(len(each.test) for each in chosen) >= _ENOUGH_TESTED:
            break
    return chosen
