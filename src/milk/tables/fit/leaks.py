"""A column that all but gives the target away, and so was probably not known before it."""

from collections.abc import Sequence

import numpy as np

from milk._core.data import TrainingSet
from milk._core.targets import Numbers
from milk._runtime.types import Array, Bools, Floats
from milk.tables.fit.drift import standard_ranks
from milk.tables.read.columns import Column
from milk.tables.wording import argument, quoted, some

_GIVEAWAY = 0.9
_SAMPLE = 3000
_LEAST_PAIRS = 15


def leak_notes(columns: Sequence[Column], data: TrainingSet, time: str | None) -> list[str]:
    """A sentence on the columns of `data` that alone predict the target, if any do. A split in `time` excuses dates."""
    scores = _single_column_scores(data)
    suspects = [columns[index] for index in np.argsort(-scores, kind="stable") if scores[index] >= _GIVEAWAY]
    if time is not None:
        suspects = [each for each in suspects if each.kind != "date" and each.source != time]
    if not (names := list(dict.fromkeys(each.source for each in suspects))):
        return []
    return [
        f"Possible leak: {'column' if len(names) == 1 else 'each of'} {some([*map(quoted, names)])} alone all but "
        f"gives the target. If it is not known before the target is, use --ignore {argument(names[0])}."
    ]


def _single_column_scores(data: TrainingSet) -> Floats:
    """How well each column alone gives the target: 0 by chance, 1 always.

    This compares the targets of rows that are neighbours in the column's order, and of different groups. For classes
    it is Cohen's kappa. Where most neighbours are tied, as in a category, only those count.
    """
    rows = np.random.default_rng(0).permutation(len(data))[:_SAMPLE]
    origins = rows if data.origins is None else data.origins[rows]
    columns = np.nan_to_num(data.features.cells[rows].T, nan=np.inf)
    order = np.argsort(columns, axis=1, kind="stable")
    pairs = ~_neighbours_agree(origins[order])
    ties = pairs & _neighbours_agree(np.take_along_axis(columns, order, axis=1))
    pairs = np.where((2 * ties.sum(axis=1) > pairs.sum(axis=1))[:, None], ties, pairs)
    targets: Array = data.target.values[rows]
    if isinstance(data.target, Numbers):
        ranks = standard_ranks(targets)
        gaps, by_chance = abs(np.diff(ranks[order])), abs(np.diff(ranks)).sum() / len(rows)
    else:
        gaps, by_chance = 1.0 - _neighbours_agree(targets[order]), 1 - np.square(np.bincount(targets) / len(rows)).sum()
    if not by_chance:
        return np.zeros(len(columns))
    scores: Floats = (pairs * (1 - gaps / by_chance)).sum(axis=1) / np.maximum(pairs.sum(axis=1), _LEAST_PAIRS)
    return scores


def _neighbours_agree(values: Array) -> Bools:
    return np.equal(values[:, 1:], values[:, :-1])
