"""The folds that `evaluate` runs, the baseline in them, and how their rows depend on each other."""

import numpy as np

from milk._core.data import TrainingSet
from milk._core.folds import Folds, fold_count
from milk._core.targets import Classes
from milk._runtime.types import Floats, Ints
from milk.tables.fit.intervals import Sample
from milk.tables.fit.procedure import enough_folds
from milk.tables.wording import count, quoted, some

_SHORT_TABLE, LONG_TABLE = 2500, 20_000  # rows
_ENOUGH_ROWS, _ENOUGH_GROUPS, _ENOUGH_OF_A_CLASS = 4000, 50, 200  # to test in a long table
_TIME_BLOCKS = 10
_OVERLAP = 0.25  # the variance that sharing training rows adds, if every row is tested
_DRIFT = 4.0  # what time adds: later rows are a few new blocks, and neighbouring blocks are not quite independent


def outer_folds(data: TrainingSet, nfolds: int | None, seed: int, every_row: bool) -> Folds:
    """By default a long table runs only some of its five folds, since a part of it is enough for a narrow interval."""
    wanted = fold_count(nfolds, len(data), data.origins)
    if nfolds is None and (len(data) > _SHORT_TABLE or data.times is not None):
        wanted = min(wanted, 5)
    folds = data.folds(wanted, seed)
    if not folds.can_hold_out:
        raise ValueError("No rows can be held out: every later row shares its group with all the earlier ones.")
    if nfolds is not None or every_row or len(data) < LONG_TABLE:
        return folds
    shares = [_ENOUGH_ROWS / len(data)]
    if data.origins is not None:
        shares.append(_ENOUGH_GROUPS / (data.origins.max() + 1))
    if isinstance(data.target, Classes):
        shares.append(_ENOUGH_OF_A_CLASS / (len(data) - np.bincount(data.codes).max()))
    return enough_folds(folds, 0.99 * max(shares) * len(data))


def extent(folds: Folds) -> str:
    """How much was tested, to be part of a sentence."""
    tested = int(folds.tested.sum())
    whole = f"in {len(folds)} folds" if len(folds) > 1 else "in one part"
    return whole if tested == len(folds.ids) else f"{whole} of {count(tested, 'row')}{' in all' * (len(folds) > 1)}"


def sample_of(data: TrainingSet, folds: Folds) -> Sample:
    """The units of the tested rows, and how much wider than on a fresh test set their intervals must be."""
    rows = np.flatnonzero(folds.tested)
    if data.times is not None:
        return Sample.of(time_blocks(data.times[rows]), 1 + _DRIFT)
    units = rows if data.origins is None else data.origins[rows]
    return Sample.of(units, 1 + _OVERLAP * (len(folds) > 1) * len(rows) / len(data))


def time_blocks(times: Ints | Floats) -> Ints:
    """Spans with about equally many rows. Rows of the same time are never parted."""
    starts = np.sort(times)[np.arange(1, _TIME_BLOCKS) * len(times) // _TIME_BLOCKS]
    return starts.searchsorted(times, "right")


def baseline_of(data: TrainingSet, folds: Folds) -> Floats:
    """For each tested row, the base rates or the mean: of the earlier rows in time, and otherwise of all the rows.

    A fold's own training rows would be too easy to beat: leaving out a group of one class makes that class rarer.
    """
    if data.times is None:
        constant = _constant(data, np.arange(len(data)))
        return np.broadcast_to(constant, (int(folds.tested.sum()), *constant.shape))
    return np.array([_constant(data, folds.train(fold)) for fold in range(len(folds))])[folds.ids[folds.tested]]


def thin_class_notes(data: TrainingSet, folds: Folds) -> list[str]:
    if not isinstance(data.target, Classes) or not (thin := data.classes[folds.thin_classes(data.codes)].tolist()):
        return []
    reach = f"all {len(folds)} folds" if len(folds) > 1 else "the held-out part"
    lack = "do not" if data.times is not None else f"have too few {'rows' if data.origins is None else 'groups'} to"
    return [f"Some classes {lack} reach {reach}, so their figures are rough: {some([*map(quoted, thin)])}."]


def _constant(data: TrainingSet, rows: Ints) -> Floats:
    if not isinstance(data.target, Classes):
        return np.asarray(data.values[rows].mean())
    counts = np.bincount(data.codes[rows], minlength=len(data.classes)).clip(0.5)  # a class may be still to come
    rates: Floats = counts / counts.sum()
    return rates
