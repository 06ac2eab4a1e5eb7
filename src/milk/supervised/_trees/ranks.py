"""A table's columns, as ranks."""

import numpy as np

from milk._core.data import TrainingSet
from milk._core.input_loops import has_nonfinite
from milk._core.targets import Classes
from milk._runtime.threads import parallel_spans
from milk._runtime.types import Ints
from milk.supervised._trees.rank_loops import rank_few, rank_sorted, sortable
from milk.supervised._trees.structures import Ranked

_SHORT_RANKS = 2**16


def rank_columns(data: TrainingSet, *, exact: bool) -> tuple[Ranked, Ints]:
    """Rank every column. If `exact`, also return the rows sorted by each; if not, ranks have only 16 bits."""
    features = data.features.astype(np.float64, copy=False)
    rows, width = features.shape
    incomplete = np.flatnonzero(np.isnan(features).any(axis=0) if has_nonfinite(features.ravel(), True) else [])
    sources, nan_first = np.concatenate([np.arange(width), incomplete]), np.zeros(width, np.intp)
    nan_first[incomplete] = np.arange(width, len(sources))
    ranks: Ints = np.empty((len(sources), rows), np.uint32 if exact else np.uint16)
    orders = np.empty((len(sources) if exact else 0, rows), np.uint32)

    def rank(start: int, stop: int) -> None:
        values, done = np.empty((stop - start, rows), np.int64), np.empty(stop - start, bool)
        full = ranks[start:stop] if exact else np.empty(values.shape, np.uint32)
        sortable(features, sources[start:stop], width - start, values)
        rank_few(values, full, orders[start:stop], done)
        if not done.all():
            full[~done], order = _ranks_and_orders(values[~done])
            if exact:
                orders[start:stop][~done] = order
        if not exact:  # neighbouring values may have to share a rank
            ranks[start:stop] = full if rows <= _SHORT_RANKS else full // (full.max(1)[:, None] // _SHORT_RANKS + 1)

    parallel_spans(rank, len(sources), 100 * rows, multiple=1 if width < 64 else 8)
    codes = data.codes.astype(np.uint32) if isinstance(data.target, Classes) else np.zeros(rows, np.uint32)
    return Ranked(features, codes, ranks, nan_first, sources), orders


def _ranks_and_orders(values: Ints) -> tuple[Ints, Ints]:
    mask, ranks = (1 << values.shape[1].bit_length()) - 1, np.empty(values.shape, np.uint32)
    keys = values & ~mask
    keys |= np.arange(values.shape[1])
    keys.sort()
    while not rank_sorted(values, keys, mask, ranks):  # nearly in order, and so quick to merge
        keys = np.take_along_axis(keys, np.take_along_axis(values, keys, 1).argsort(kind="stable"), 1)
    return ranks, keys
