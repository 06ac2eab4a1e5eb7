"""Permutation importance (Breiman, 2001): what happens to held-out rows when a column's cells come from other rows.

This is the part that runs inside a fold, perhaps in another process. `importance.py` pools the folds' results.
"""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from milk._core.data import TrainingSet
from milk._core.labels import rows_by_code
from milk._core.targets import Classes
from milk._runtime.types import Array, Floats, Ints
from milk.tables.explain.correlated import correlated_families
from milk.tables.explain.outliers import usual_range
from milk.tables.explain.queries import Predict, blocks, outputs
from milk.tables.explain.scramble_losses import ClassLoss, NumberLoss

_MOST_MEASURED = 40  # families of columns in a fold
_PREDICTIONS = 32_000  # that all the folds make to measure them,
_FEWEST_PROBES, _MOST_PROBES = 1000, 2000  # within these limits on the rows for each
_SCRAMBLES_OF_A_ROW = 100  # in a short table, shared among the families,
_FEWEST_REPEATS, _MOST_REPEATS = 2, 10  # within these limits for each
_SCREENING_PROBES = 60  # in all the folds, to find the families that are worth measuring
_MOST_SCREENED = 128  # sets of columns in a round


class Scrambles(NamedTuple):
    """What one fold measured. A probe is a held-out row and a donor, from which its scrambled cells come."""

    rows: Ints
    donors: Ints
    weights: Floats
    """How many held-out rows each probe stands for."""
    losses: Floats
    """Each probe's loss before scrambling."""
    answers: Floats
    """Probes × outputs, before scrambling."""
    families: Ints
    """Those that were measured."""
    added_losses: Floats
    """Families × probes."""
    shifts: Floats
    """Families × probes × outputs: how the answers moved."""
    reliance: Floats
    """For each feature that has a family: the mean squared shift when it alone is scrambled."""


@dataclass(frozen=True, eq=False)
class ScramblePlan:
    """What all the folds share.

    Attributes
    ----------
    sources : ndarray
        The feature that each column of cells comes from. A date and its hour, weekday and month are one feature.
    families : ndarray
        Each feature's family of correlated features.
    """

    sources: Ints
    families: Ints
    loss: ClassLoss | NumberLoss
    seed: int

    @classmethod
    def of(cls, data: TrainingSet, sources: Ints, seed: int) -> Self:
        families = correlated_families(data.features, sources, np.random.default_rng(seed))
        if isinstance(data.target, Classes):
            return cls(
                sources, families, ClassLoss(np.bincount(data.codes, minlength=len(data.classes)) / len(data)), seed
            )
        return cls(sources, families, NumberLoss(*usual_range(data.values, reach=10)), seed)

    def run(self, predict: Predict, data: TrainingSet, train: Ints, test: Ints, share: float) -> Scrambles:
        """Scramble the `test` rows for a model that learnt from `train`, with this `share` of all the folds' work."""
        random, truths = np.random.default_rng([self.seed, int(test[0])]), data.target.values
        count = self._probe_count(len(test), share)
        drawn, weights = _draw(self.loss.rarity(truths[test]), count, random)
        rows, donors = test[drawn], np.resize(random.permutation(np.union1d(train, test)), count)

        probes = _Probes(predict, data.features.cells[rows], data.features.cells[donors], self.loss)
        families, reliance = self._screen(probes.first(int(_SCREENING_PROBES * share) + 1))
        answers, followed, columns = probes.answers(), self.loss.followed, self._columns_by(self.families)[families]
        losses = self.loss(truths[rows], answers)
        added_losses, shifts = np.empty((len(families), count)), np.empty((len(families), count, len(followed)))
        for block in blocks(len(families), max(probes.own.size, answers.size)):
            scrambled = probes.scrambled_answers(columns[block])
            added_losses[block] = self.loss(truths[rows], scrambled) - losses
            shifts[block] = scrambled[..., followed] - answers[:, followed]
        return Scrambles(rows, donors, weights, losses, answers[:, followed], families, added_losses, shifts, reliance)

    def _probe_count(self, rows: int, share: float) -> int:
        families = self.families.max() + 1
        wanted = np.clip(_PREDICTIONS // families, _FEWEST_PROBES, _MOST_PROBES)
        repeats = np.clip(_SCRAMBLES_OF_A_ROW // families, _FEWEST_REPEATS, _MOST_REPEATS)
        return int(min(wanted * share + 1, repeats * rows))

    def _screen(self, probes: _Probes) -> tuple[Ints, Floats]:
        """The families that move the answers most, and the reliance on each of their members.

        No label is looked at, so that choosing a family does not bias the loss that is then measured for it.
        """
        sizes, reliance = np.bincount(self.families), np.zeros(len(self.families))
        families = np.arange(len(sizes))
        if len(families) > _MOST_MEASURED:
            moves = probes.sensitivities(self._columns_by(self.families))
            families = np.sort(np.argsort(-moves, kind="stable")[:_MOST_MEASURED])
        if len(members := np.flatnonzero(np.isin(self.families, families[sizes[families] > 1]))):
            reliance[members] = probes.sensitivities(self._columns_by(np.arange(len(reliance)))[members])
        return families, reliance

    def _columns_by(self, sets: Ints) -> Array:
        """Given the set that each feature is in: for each set, the positions of its columns."""
        return np.fromiter(rows_by_code(sets[self.sources]), object)


def _draw(rarity: Floats, count: int, random: np.random.Generator) -> tuple[Ints, Floats]:
    """Which rows to probe, in a random order, and their weights. Half are drawn evenly, and half by their `rarity`.

    So a class of one row in a thousand, which accounts for most of the loss, is not missed.
    """
    order = random.permutation(len(rarity))
    chances = (1 / len(rarity) + (rarity + 1e-12) / (rarity + 1e-12).sum()) / 2
    steps = (random.permutation(count) + random.random()) / count
    drawn = order[np.cumsum(chances[order])[:-1].searchsorted(steps)]
    return drawn, 1 / (count * chances[drawn])


class _Probes(NamedTuple):
    """Some rows' own cells and their donors', and a model to ask about mixtures of the two."""

    predict: Predict
    own: Floats
    donated: Floats
    loss: ClassLoss | NumberLoss

    def first(self, count: int) -> Self:
        return self._replace(own=self.own[:count], donated=self.donated[:count])

    def answers(self) -> Floats:
        """Probes × outputs, for the rows as they are."""
        return self.loss.scaled(outputs(self.predict, self.own))

    def scrambled_answers(self, sets: Array) -> Floats:
        """Sets × probes × outputs, with each set of columns scrambled."""
        cells = np.tile(self.own, (len(sets), 1, 1))
        for copy, columns in zip(cells, sets, strict=True):
            copy[:, columns] = self.donated[:, columns]
        return self.loss.scaled(outputs(self.predict, cells))

    def sensitivities(self, sets: Array) -> Floats:
        """For each set of columns, the mean squared shift of the answers when it is scrambled.

        Many sets are scrambled in batches that share the result, and the best third go on to smaller batches.
        """
        answers, found, left = self.answers(), np.zeros(len(sets)), np.arange(len(sets))
        while True:
            batches = np.array_split(left, min(len(left), _MOST_SCREENED))
            merged = np.fromiter((np.concatenate(sets[batch]) for batch in batches), object)
            for block in blocks(len(batches), max(self.own.size, answers.size)):
                moves = np.square(self.scrambled_answers(merged[block]) - answers).sum(axis=2).mean(axis=1)
                for batch, move in zip(batches[block], moves, strict=True):
                    found[batch] = move / len(batch)
            if len(left) <= _MOST_SCREENED:
                return found
            left = left[np.argsort(-found[left], kind="stable")[: max(len(left) // 3, _MOST_SCREENED)]]
            left = np.random.default_rng(len(left)).permutation(left)
