"""What happens in one fold. It needs no table library, so an executor's workers load none."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from milk._core.data import TrainingSet
from milk._core.labels import positions
from milk._core.learner import Learner
from milk._kernels.types import Bools, Floats, Ints
from milk.tables.model import EncodedModel

_PROBES = 120  # rows a fold and a column


class FoldResult(NamedTuple):
    codes: Ints
    probabilities: Floats | None
    drops: Floats


@dataclass(frozen=True)
class FoldTest:
    """Trains without one fold, and predicts it. It pickles, so that it can run in another process."""

    categorical: Bools
    balanced: bool
    probed: Ints
    seed: int

    def __call__(self, learner: Learner, data: TrainingSet, held_out: Bools) -> FoldResult:
        training, cells = data.take(np.flatnonzero(~held_out)), data.features[held_out]
        if len(training.classes) == 1:
            codes = np.repeat(positions(training.classes, data.classes), len(cells))
            return FoldResult(codes, np.eye(len(data.classes))[codes], np.zeros(len(self.probed)))
        model = EncodedModel.learn(learner, training, self.categorical, self.balanced)
        codes = model.codes(cells, data.classes)
        drops = self._accuracy_drops(model, data, held_out, codes)
        return FoldResult(codes, model.probabilities(cells, data.classes), drops)

    def _accuracy_drops(self, model: EncodedModel, data: TrainingSet, held_out: Bools, codes: Ints) -> Floats:
        """Permutation importance (Breiman, 2001): the accuracy lost when a column's values come from other rows."""
        random = np.random.default_rng([self.seed, int(held_out.argmax())])
        chosen = np.resize(random.permutation(len(codes)), _PROBES)
        rows, donors = np.flatnonzero(held_out)[chosen], random.integers(len(data), size=_PROBES)
        weights = data.weighted("balanced" if self.balanced else None)

        def accuracy(predicted: Ints) -> float:
            return float(np.average(predicted == data.codes[rows], weights=None if weights is None else weights[rows]))

        own, others = (model.encoding.apply(data.features[each]) for each in (rows, donors))

        def spoilt(column: int) -> Ints:
            return model.classifier._codes_among(data.classes, np.where(model.encoding.columns == column, others, own))

        intact = accuracy(codes[chosen])
        return np.array([intact - accuracy(spoilt(column)) for column in self.probed])
