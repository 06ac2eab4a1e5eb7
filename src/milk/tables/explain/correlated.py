"""Finding columns that can stand in for each other.

A model spreads its reliance over such columns. Scrambling one of 50 then costs it about 1/2500 of what scrambling
all of them does, which is lost in the noise. So they are scrambled together.
"""

import numpy as np

from milk._core.raw import RawTable
from milk._runtime.threads import serial_blas
from milk._runtime.types import Floats, Ints

_TIGHT = 0.9  # the mean rank correlation within a family of any size
_LOOSE = 0.4  # and within a large one,
_LARGE = 12  # of at least this many columns
_WIDE = 100  # columns, beyond which a loose family may be of any size
_CHANCE = 4.5  # standard errors, which a correlation must also exceed
_ROWS = 1000
_COLUMNS = 2000  # that are compared with each other at once


def correlated_families(table: RawTable, sources: Ints, random: np.random.Generator) -> Ints:
    """For each feature, its family, numbered from 0. `sources` gives the feature of each of the table's columns."""
    families = np.arange(sources.max() + 1)
    ordered = (np.array(table.schema.kinds) == "number") | (table.schema.sizes == 2)
    columns = np.flatnonzero(ordered & (np.bincount(sources)[sources] == 1))
    cells = table.cells[random.permutation(len(table))[:_ROWS]]
    for start in range(0, len(columns), _COLUMNS):
        some = columns[start : start + _COLUMNS]
        families[sources[some]] = sources[some[_first_of_family(cells[:, some])]]
    return np.unique(families, return_inverse=True)[1]


def _first_of_family(cells: Floats) -> Ints:
    """For each column, the first that is in its family. Families come from average-linkage clustering."""
    correlations, chance = abs(_rank_correlations(cells)), _CHANCE / np.sqrt(len(cells))
    pairs, loose = correlations[np.triu_indices_from(correlations, 1)], max(_LOOSE, chance)
    tight = loose if len(correlations) > _WIDE else max(_TIGHT, chance)
    if not (pairs >= (tight if len(correlations) < _LARGE else loose)).any():
        return np.arange(len(correlations))
    from scipy.cluster.hierarchy import fcluster, linkage

    tree = linkage(1 - pairs.clip(max=1), "average")
    small, large = (fcluster(tree, 1 - least, "distance") for least in (tight, loose))
    labels = np.where(np.bincount(large)[large] >= _LARGE, -large, small)
    _, firsts, inverse = np.unique(labels, return_index=True, return_inverse=True)
    return firsts[inverse]


def _rank_correlations(cells: Floats) -> Floats:
    """Spearman's, with a missing value at the middle rank."""
    ranks = np.zeros(cells.shape[::-1])
    for column, centred in zip(cells.T, ranks, strict=True):
        present = ~np.isnan(column)
        ordered = np.sort(values := column[present])
        centred[present] = ordered.searchsorted(values, "left") + ordered.searchsorted(values, "right") - len(values)
    ranks /= np.maximum(np.linalg.norm(ranks, axis=1, keepdims=True), 1)
    with serial_blas():
        return ranks @ ranks.T
