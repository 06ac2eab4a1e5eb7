"""How well two clusterings agree."""

import math
from typing import Any

import numpy as np

from milk._core.labels import as_labels, count_pairs
from milk._runtime.types import Array, Ints

__all__ = ["rand_arand_jaccard"]


def rand_arand_jaccard(recovered: Any, labels: Any) -> tuple[float, float, float]:
    """Three indices of agreement, from the pairs of rows that each clustering puts together.

    Parameters
    ----------
    recovered, labels : sequence
        Each row's cluster in the two clusterings. What the clusters are called does not matter.

    Returns
    -------
    rand : float
        The share of pairs that both put together, or both put apart.
    adjusted_rand : float
        The same, rescaled so that chance gives 0 (Hubert and Arabie, 1985).
    jaccard : float
        Of the pairs that either puts together, the share that both do.

    Examples
    --------
    >>> rand_arand_jaccard([0, 0, 1, 1], ["b", "b", "a", "a"])
    (1.0, 1.0, 1.0)
    """
    names = "recovered", "labels"
    found, known, counts = count_pairs(as_labels(recovered, names[0]), as_labels(labels, names[1]), names)
    in_found, in_known = (_pairs_within(np.bincount(side.codes, counts)) for side in (found, known))
    in_both = _pairs_within(_cell_sizes(found.codes * len(known.classes) + known.codes, counts))
    if in_found == in_known == in_both:
        return 1.0, 1.0, 1.0
    pairs, disputed = math.comb(int(counts.sum()), 2), in_found + in_known - 2 * in_both
    by_chance = in_found * (pairs - in_known) + in_known * (pairs - in_found)  # disputed pairs, times `pairs`
    return (pairs - disputed) / pairs, (by_chance - disputed * pairs) / by_chance, in_both / (in_both + disputed)


def _cell_sizes(cells: Ints, counts: Ints) -> Array:
    """The sum of the counts of each cell of the contingency table. One with more cells than rows is never made."""
    if cells.max() < counts.sum():
        return np.bincount(cells, counts)
    return np.unique(cells.repeat(counts), return_counts=True)[1]


def _pairs_within(sizes: Array) -> int:
    """As a Python int, since products of these overflow 64 bits from about 80,000 rows on."""
    sizes = sizes.astype(np.int64)
    return int(sizes @ (sizes - 1)) // 2
