"""What happens in one fold. It needs no table library, so an executor's workers load none."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from milk._core.data import TrainingSet
from milk._core.folds import Folds
from milk._core.inputs import in_chunks
from milk._core.labels import positions
from milk._core.learner import Learner
from milk._runtime.types import Bools, Floats, Ints
from milk.tables.fit.table_model import EncodedModel

_PROBES = 120  # rows a fold and a column,
_PROBE_CELLS = 2**18  # or down to a quarter as many, if they would hold more than this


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

    def __call__(self, learner: Learner, data: TrainingSet, folds: Folds, fold: int) -> FoldResult:
        held_out = folds.ids == fold
        training, cells = data.take(folds.train(fold)), data.features[held_out]
        if len(training.classes) == 1:
            codes = np.repeat(positions(training.classes, data.classes), len(cells))
            return FoldResult(codes, np.eye(len(data.classes))[codes], np.zeros(len(self.probed)))
        model = EncodedModel.learn(learner, training, self.categorical, self.balanced)
        codes, probabilities = model.answers(cells, data.classes)
        return FoldResult(codes, probabilities, self._accuracy_drops(model, data, held_out, codes))

    def _accuracy_drops(self, model: EncodedModel, data: TrainingSet, held_out: Bools, codes: Ints) -> Floats:
        """Permutation importance (Breiman, 2001): the accuracy lost when a column's values come from other rows."""
        random = np.random.default_rng([self.seed, int(held_out.argmax())])
        count = np.clip(_PROBE_CELLS // len(model.encoding.columns), _PROBES // 4, _PROBES)
        chosen = np.resize(random.permutation(len(codes)), count)
        rows, donors = np.flatnonzero(held_out)[chosen], random.integers(len(data), size=count)
        own, others = data.features[rows], data.features[donors]

        def spoilt(columns: Ints) -> Ints:
            cells = np.tile(own, (len(columns), 1, 1))
            cells[np.arange(len(columns)), :, columns] = others.T[columns]
            return model.codes(cells.reshape(-1, own.shape[1]), data.classes).reshape(len(columns), -1)

        at_once = _PROBE_CELLS // own.size + 1
        predicted = np.concatenate([spoilt(columns) for columns in in_chunks(self.probed, at_once)])
        losses = (codes[chosen] == data.codes[rows]).astype(float) - (predicted == data.codes[rows])
        weights = data.weighted("balanced" if self.balanced else None)
        drops: Floats = np.average(losses, axis=1, weights=None if weights is None else weights[rows])
        return drops
