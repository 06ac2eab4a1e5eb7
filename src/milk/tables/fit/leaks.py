"""Signs that an estimate will flatter: a column that gives the label away, copied rows, unheeded groups."""

import numpy as np

from milk._core.data import TrainingSet
from milk._runtime.types import Floats, Ints
from milk.tables.fit.task import Table
from milk.tables.read.columns import Column
from milk.tables.read.identifiers import is_named_as_identifier
from milk.tables.read.numbers import all_whole
from milk.tables.wording import argument, quoted, some

_GIVEAWAY = 0.9
_SAMPLE = 3000
_LEAST_PAIRS = 15
_MOST_SEARCHED = 300  # columns, since each is compared with all the others


def single_column_scores(data: TrainingSet) -> Floats:
    """How well each column alone gives the label: 0 by chance, 1 always.

    This is Cohen's kappa between the labels of rows that are neighbours in the column's order, and of
    different groups. Where most neighbours are tied, as in a category, only those count.
    """
    rows = np.random.default_rng(0).permutation(len(data))[:_SAMPLE]
    codes, origins = data.codes[rows], rows if data.origins is None else data.origins[rows]
    columns = np.nan_to_num(data.features[rows].T, nan=np.inf)
    order = np.argsort(columns, axis=1, kind="stable")

    def neighbours_agree(values: Floats | Ints) -> np.ndarray:
        return np.equal(values[:, 1:], values[:, :-1])

    pairs = ~neighbours_agree(origins[order])
    ties = pairs & neighbours_agree(np.take_along_axis(columns, order, axis=1))
    pairs = np.where((2 * ties.sum(axis=1) > pairs.sum(axis=1))[:, None], ties, pairs)
    agreement = (pairs & neighbours_agree(codes[order])).sum(axis=1) / np.maximum(pairs.sum(axis=1), _LEAST_PAIRS)
    chance = ((np.bincount(data.codes) / len(data)) ** 2).sum()
    scores: Floats = (agreement - chance) / (1 - chance)
    return scores


def leak_notes(table: Table, rows: Ints, data: TrainingSet, scores: Floats) -> list[str]:
    """Sentences on whatever may leak the label into the held-out rows."""
    notes = []
    if telling := [table.features[index].name for index in np.argsort(-scores) if scores[index] >= _GIVEAWAY]:
        notes.append(
            f"Possible leak: {'column' if len(telling) == 1 else 'each of'} {some([*map(quoted, telling)])} alone "
            f"all but gives the label. If it is not known before the label is, use --ignore {argument(telling[0])}."
        )
    if len(copies := _copies(data)):
        listing = table.sheet.list_rows(rows[copies], "with an earlier duplicate")
        if len(copies) <= 1.5 * len(_copies(_scrambled(data))):
            notes.append(f"Found {listing}. With so few possible rows, chance alone gives about as many.")
        else:
            opening = "Possible leak: found" if 100 * len(copies) >= len(data) else "Found"
            notes.append(f"{opening} {listing}. Copies flatter the accuracy: remove them unless they are coincidences.")
    if data.origins is None and (group := _likely_group(table, rows, data)):
        notes.append(
            f"Possible leak: column {quoted(group.name)} looks like a group, such as a patient with several rows. "
            f"If so, the accuracy is too high for new groups: use --groups {argument(group.name)}."
        )
    return notes


def _copies(data: TrainingSet) -> Ints:
    """The rows that repeat an earlier one, label and all, unless groups keep the two together."""
    rows = np.column_stack([np.nan_to_num(data.features, nan=np.inf), data.codes])
    whole_rows = np.ascontiguousarray(rows).view(f"V{8 * rows.shape[1]}").ravel()
    _, firsts, kinds = np.unique(whole_rows, return_index=True, return_inverse=True)
    origins = np.arange(len(data)) if data.origins is None else data.origins
    return np.flatnonzero(origins != origins[firsts[kinds]])


def _scrambled(data: TrainingSet) -> TrainingSet:
    """Each column shuffled on its own, so that any rows which are still alike are alike by chance."""
    return data.with_features(np.random.default_rng(0).permuted(data.features, axis=0))


def _likely_group(table: Table, rows: Ints, data: TrainingSet) -> Column | None:
    """A repeated identifier: named as one, or with the label or several other columns fixed within its values."""
    named = [column for column in table.identifiers + table.features if is_named_as_identifier(column.name)]
    for column in named:
        if _repeats(column.values[rows], least_groups=4) is not None:
            return column
    cells = np.column_stack([data.features[:, :_MOST_SEARCHED], data.codes])
    for column in table.identifiers + table.features[:_MOST_SEARCHED]:
        if (pairs := _repeats(column.values[rows], least_groups=12)) is not None:
            earlier, later = cells[pairs[0]], cells[pairs[1]]
            varied = (earlier != np.roll(earlier, len(earlier) // 2, axis=0)).mean(axis=0) > 0.2
            fixed = (
                varied & ((earlier == later) | np.isnan(earlier + later)).all(axis=0) & ~np.isnan(earlier).any(axis=0)
            )
            if len(earlier) >= _LEAST_PAIRS and (fixed[-1] or fixed.sum() > 2):
                return column
    return None


def _repeats(values: Floats, least_groups: int) -> Ints | None:
    """Up to 300 pairs of rows that share a value, if the values are whole, many recur, and none is half of all."""
    if not all_whole(values):
        return None
    shuffled = np.random.default_rng(0).permutation(len(values))  # neighbours in a sorted file agree anyway
    order = shuffled[np.argsort(values[shuffled], kind="stable")]
    tied = np.flatnonzero(values[order[1:]] == values[order[:-1]])
    repeats = np.unique(values[order[tied]], return_counts=True)[1]
    if len(repeats) < least_groups or 10 * len(tied) < len(values) or 2 * repeats.max() > len(values):
        return None
    tied = tied[:: len(tied) // 300 + 1]
    return np.array([order[tied], order[tied + 1]])
