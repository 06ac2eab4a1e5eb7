"""Dealing rows into cross-validation folds."""

from collections.abc import Sequence

import numpy as np

from milk._core.fold_loops import (
    SIZE_WEIGHT,
    gather_by_origin,
    number_by_appearance,
    place_greedily,
    swap_origins,
    take_turns,
)
from milk._runtime.types import Floats, Ints

_SWAP_WORK = 2e6  # origins² × classes, beyond which there are enough origins for greed alone to do well
_SWAP_ROUNDS = 20


def assign_folds(codes: Ints, nfolds: int, origins: Ints | None = None) -> Ints:
    """Each row's fold: stratified, deterministic, and never parting an origin.

    There are `nfolds` folds, or one for each row or origin if those are fewer. None is empty. Renaming the
    classes or the origins changes nothing.
    """
    if origins is not None:
        origins, count = _by_appearance(origins)
        if count <= nfolds:
            return origins
        if count < len(codes):
            return _place_origins(_by_appearance(codes)[0], origins, nfolds)[origins]
    sizes, folds = np.bincount(codes), np.empty(len(codes), np.intp)
    take_turns(codes, sizes, np.full(len(sizes), -1), folds, min(nfolds, len(codes)))
    return folds


def fold_rounds(nfolds: int, tenths: Sequence[int]) -> list[Ints]:
    """The folds in rounds that end after so many tenths of them, for searches that drop settings in between."""
    ends = sorted({-(-nfolds * tenth // 10) for tenth in tenths} - {nfolds})
    return np.split(np.arange(nfolds), ends)


def _by_appearance(codes: Ints) -> tuple[Ints, int]:
    renumbered = np.empty(len(codes), np.intp)
    return renumbered, number_by_appearance(codes, np.full(codes.max() + 1, -1), renumbered)


def _place_origins(codes: Ints, origins: Ints, nfolds: int) -> Ints:
    """Each origin's fold. Those that hold the largest shares of their classes, the hardest to fit, go first."""
    units = 1 / np.bincount(codes)
    order = np.argsort(-np.bincount(origins, units[codes]), kind="stable")
    sizes, places, gathered = np.bincount(origins)[order], np.empty_like(order), np.empty_like(codes)
    places[order] = np.cumsum(sizes) - sizes
    gather_by_origin(codes, origins, places, gathered)
    held, placed = np.zeros((len(units) + 1, nfolds)), np.empty_like(order)
    place_greedily(sizes, gathered, units, held, np.empty(nfolds), placed)
    homes = np.empty_like(order)
    homes[order] = placed
    if len(homes) ** 2 * len(units) <= _SWAP_WORK:
        _refine(homes, held, np.bincount(origins * len(units) + codes, minlength=len(homes) * len(units)), units)
    return homes


def _refine(homes: Ints, held: Floats, counts: Ints, units: Floats) -> None:
    """Swap origins until no swap helps. `counts` is the flattened table of origins by classes."""
    counts = counts.reshape(len(homes), -1)
    shares = np.column_stack([counts * units, counts.sum(axis=1) * (SIZE_WEIGHT / counts.sum())])
    for _ in range(_SWAP_ROUNDS):
        if not swap_origins(shares, held, homes):
            return
