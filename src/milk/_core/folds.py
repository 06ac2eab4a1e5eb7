"""Cross-validation folds: stratified, grouped by origin, or forward in time."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from milk._core.fold_loops import (
    SIZE_WEIGHT,
    deal_round_robin,
    gather_by_origin,
    number_by_appearance,
    place_greedily,
    swap_origins,
)
from milk._core.options import check_count
from milk._runtime.types import Bools, Floats, Ints

DEFAULT_FOLDS = 10

_SWAP_WORK = 2e6  # origins² × classes. Beyond this, greedy placement is even enough without swaps
_SWAP_ROUNDS = 20
_NEVER_TESTED = 0.4  # the earliest share of the rows, since a model of fewer says little about a model of all
_ORIGIN_PARTS = 3  # if origins recur throughout time, each span tests one of so many parts of them


@dataclass(frozen=True, eq=False)
class Folds:
    """The splits of some rows. Each fold tests its own rows, and trains on all the others."""

    ids: Ints
    """The fold that tests each row, or -1."""
    count: int

    def __len__(self) -> int:
        return self.count

    def test(self, fold: int) -> Ints:
        """The rows that a fold tests."""
        return np.flatnonzero(self.ids == fold)

    def train(self, fold: int) -> Ints:
        """The rows that a fold trains on."""
        return np.flatnonzero(self.ids != fold)

    @property
    def tested(self) -> Bools:
        """Which rows some fold tests."""
        return self.ids >= 0

    @property
    def can_hold_out(self) -> bool:
        """False if there is nothing to train on, as when every row has the same origin."""
        return self.count > 1 or bool(len(self.train(0)))

    def thin_classes(self, codes: Ints) -> Ints:
        """The classes that some fold does not test."""
        pairs = np.unique((codes * self.count + self.ids)[self.tested])
        return np.flatnonzero(np.bincount(pairs // self.count, minlength=codes.max() + 1) < self.count)

    def only(self, wanted: Sequence[int] | Ints) -> Self:
        """Some of the folds, numbered anew from 0. Each trains on the same rows as before."""
        numbers = np.full(self.count + 1, -1)
        numbers[np.asarray(wanted, np.intp)] = np.arange(len(wanted))
        return replace(self, ids=numbers[self.ids], count=len(wanted))

    def reordered(self, order: Ints) -> Self:
        """The same folds, for the rows in another order."""
        return replace(self, ids=self.ids[order])


@dataclass(frozen=True, eq=False)
class ForwardFolds(Folds):
    """Each fold tests a span of time, and trains on the earlier rows that share no origin with it."""

    times: Ints
    origins: Ints | None

    def train(self, fold: int) -> Ints:
        test = self.test(fold)
        earlier = np.flatnonzero(self.times < self.times[test].min())
        return earlier if self.origins is None else earlier[~np.isin(self.origins[earlier], self.origins[test])]

    def reordered(self, order: Ints) -> Self:
        origins = None if self.origins is None else self.origins[order]
        return replace(self, ids=self.ids[order], times=self.times[order], origins=origins)


def deal_folds(
    strata: Ints, count: int, origins: Ints | None = None, times: Ints | None = None, seed: int | None = None
) -> Folds:
    """`count` folds, or as many as there are rows, origins or times for. A `seed` shuffles the rows first."""
    if times is not None and times.min() < times.max():
        return _forward_folds(strata, count, origins, times)
    if seed is None:
        ids = assign_folds(strata, count, origins)
    else:
        order, ids = np.random.default_rng(seed).permutation(len(strata)), np.empty(len(strata), np.intp)
        ids[order] = assign_folds(strata[order], count, None if origins is None else origins[order])
    return Folds(ids, int(ids.max()) + 1)


def fold_count(nfolds: Any, rows: int, origins: Ints | None) -> int:
    """Check the caller's `nfolds`. By default it is 10, or fewer if there are fewer rows or origins."""
    most, units = (rows, "rows") if origins is None else (int(np.count_nonzero(np.bincount(origins))), "origins")
    if most < 2:
        raise ValueError(f"Cross-validation needs at least two different {units}, but got {most}.")
    if nfolds is None:
        return min(DEFAULT_FOLDS, most)
    if check_count("nfolds", nfolds, least=2) > most:
        raise ValueError(f"nfolds is {nfolds}, but there are only {most} {units}. Ask for fewer folds.")
    return int(nfolds)


def _forward_folds(strata: Ints, count: int, origins: Ints | None, times: Ints) -> Folds:
    """Spans with equally many rows. Rows of the same time are never parted."""
    ordered = np.sort(times)
    starts = ordered[(np.linspace(_NEVER_TESTED, 1, count, endpoint=False) * len(times)).astype(np.intp)]
    starts = np.unique(starts.clip(ordered[ordered > ordered[0]][0]))
    folds = ForwardFolds(starts.searchsorted(times, "right") - 1, len(starts), times, origins)
    if origins is None:
        return folds
    if any(2 * len(folds.train(fold)) < ordered.searchsorted(start) for fold, start in enumerate(starts)):
        # The same origins recur throughout, so each span tests only some of them, and trains on the others.
        parts = assign_folds(strata, _ORIGIN_PARTS, origins)
        folds = replace(folds, ids=np.where(parts == folds.ids % (parts.max() + 1), folds.ids, -1))
    usable = [fold for fold in range(len(folds)) if len(folds.test(fold)) and len(folds.train(fold))]
    return folds.only(usable) if usable else Folds(np.zeros(len(times), np.intp), 1)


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
    deal_round_robin(codes, sizes, np.full(len(sizes), -1), folds, min(nfolds, len(codes)))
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
    fold_shares, placed = np.zeros((len(units) + 1, nfolds)), np.empty_like(order)
    place_greedily(sizes, gathered, units, fold_shares, np.empty(nfolds), placed)
    origin_folds = np.empty_like(order)
    origin_folds[order] = placed
    if len(origin_folds) ** 2 * len(units) <= _SWAP_WORK:
        counts = np.bincount(origins * len(units) + codes, minlength=len(order) * len(units))
        _refine(origin_folds, fold_shares, counts.reshape(len(order), -1), units)
    return origin_folds


def _refine(origin_folds: Ints, fold_shares: Floats, counts: Ints, units: Floats) -> None:
    """Swap origins until no swap helps. `counts` is the table of origins by classes."""
    shares = np.column_stack([counts * units, counts.sum(axis=1) * (SIZE_WEIGHT / counts.sum())])
    for _ in range(_SWAP_ROUNDS):
        if not swap_origins(shares, fold_shares, origin_folds):
            return
