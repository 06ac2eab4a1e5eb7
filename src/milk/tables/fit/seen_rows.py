"""Telling whether the rows that a model is scored on were among those it was trained on."""

from typing import Self

import numpy as np

from milk._core.data import TrainingSet
from milk._core.record import Record, record
from milk._core.soundness import require
from milk._runtime.types import Ints
from milk.tables.fit.copies import fingerprints

_MOST_KEPT = 1000
_LEAST_EXCESS = 0.05  # of the new rows


@record
class SeenRows(Record):
    """The smallest hashes of the training rows, which are a random sample that any other table can be compared with.

    `repeats` is the share of training rows that equal another. About as many new rows will equal one by chance.
    """

    hashes: Ints
    repeats: float

    @classmethod
    def of(cls, data: TrainingSet) -> Self:
        hashes, counts = np.unique(_hashes(data), return_counts=True)
        return cls(hashes[:_MOST_KEPT].copy(), float(counts[counts > 1].sum() / len(data)))

    def notes(self, data: TrainingSet) -> list[str]:
        """A sentence, if more of these rows were trained on than chance explains."""
        hashes = _hashes(data)
        if len(self.hashes) == _MOST_KEPT:
            hashes = hashes[hashes <= self.hashes[-1]]
        if not len(hashes):
            return []
        share, luck = np.isin(hashes, self.hashes).mean(), 3 * np.sqrt(self.repeats * (1 - self.repeats) / len(hashes))
        if share <= self.repeats + luck + _LEAST_EXCESS:
            return []
        return [
            f"Possible leak: about {share:.0%} of these rows are the same as rows that the model was trained on, "
            "so the scores are too good for new rows. Score other rows, or use `milk evaluate`."
        ]

    def _check(self) -> None:
        require(self.hashes.ndim == 1 and 0 <= self.repeats <= 1, "hashes must be a list, and repeats a share")


def _hashes(data: TrainingSet) -> Ints:
    """Free text is left out, since its cells are positions in one table's own list of texts."""
    table = data.features
    columns = [cells for cells, kind in zip(table.cells.T, table.schema.kinds, strict=True) if kind != "text"]
    return fingerprints([*columns, data.target.values.astype(float)]).view(np.intp)
