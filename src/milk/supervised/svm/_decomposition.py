"""Solving one SVM problem of any size in bounded memory (Joachims, 1999).

Each round takes a working set of the rows that most violate the optimality conditions, solves for them by
SMO on their own small Gram matrix, and then corrects every residual in one threaded pass.
"""

import sys
from dataclasses import dataclass
from typing import Self

import numpy as np

from milk._numeric.distances.panels import lane_count, padded
from milk._runtime.threads import checkpoint, parallel_spans
from milk._runtime.types import Bools, Floats, Ints
from milk.supervised.svm._examples import Examples
from milk.supervised.svm._gram_loops import subtract_rows
from milk.supervised.svm._shrinking_loops import shrinking_smo
from milk.supervised.svm._smo_loops import COEF, LOWER, STEP_OVERHEAD, UPPER, bias, new_scan

WORKING_SET = 3072  # rows; a quarter of that where the kernel is costly, and its whole Gram matrix is computed
CACHE_BYTES = 2**28
ROWS_PER_CALL = 300_000_000  # rows scanned in one compiled call: about a tenth of a second


@dataclass
class Dual:
    """A partly solved problem: its `box` as in `_smo_loops`, and the residuals y − Kc."""

    examples: Examples
    box: Floats
    residuals: Floats
    allowed: int = sys.maxsize
    """The steps of SMO that `max_iter` still allows."""

    @classmethod
    def starting_at(cls, examples: Examples, signs: Floats, bounds: Floats, coefs: Floats) -> Self:
        """The problem whose boxes run from 0 to `signs * bounds`, at the feasible point `coefs`."""
        box = np.array([np.minimum(signs * bounds, 0), np.maximum(signs * bounds, 0), coefs])
        support = np.flatnonzero(coefs)
        return cls(examples, box, signs - examples.times(examples.take(support), coefs[support]))

    @property
    def coefs(self) -> Floats:
        coefs: Floats = self.box[COEF]
        return coefs

    def bias(self) -> float:
        return bias(*_scan_of(np.zeros(len(self.residuals), self.examples.dtype), self._candidates()))

    def optimise(self, eps: float, steps: int) -> int:
        """Narrow the gap to `eps` within `steps` steps of SMO. Return the steps left, which are zero if it failed."""
        cache = RowCache(self.examples)
        working: Ints = np.empty(0, np.intp)
        size = WORKING_SET // 4 if self.examples.costly else WORKING_SET
        while steps > 0 and self.allowed:
            checkpoint()
            rising, falling = candidates = self._candidates()
            top, bottom = rising.max(), falling.min()
            if not top - bottom > eps:
                break
            active = (rising >= bottom) | (falling <= top)
            if len(active) > size and active.mean() < 0.5:
                steps = self._optimise_only(active, max(eps, (top - bottom) / 100), steps)
                continue
            working = _working_set(rising, falling, working, size)
            target = eps if len(working) == len(rising) else max(eps, (top - bottom) / 10)
            changes, taken = self._solve_for(working, candidates[:, working], 0.9 * target, min(steps, self.allowed))
            cache.subtract(working[changes != 0], changes[changes != 0], self.residuals)
            steps, self.allowed = steps - max(taken, size), self.allowed - taken
        return max(steps, 0)

    def _candidates(self) -> Floats:
        """(2, rows): the residuals as in the `RISING` and `FALLING` rows of a `scan`."""
        movable = [self.coefs < self.box[UPPER], self.coefs > self.box[LOWER]]
        return np.where(movable, self.residuals, [[-np.inf], [np.inf]])

    def _optimise_only(self, active: Bools, eps: float, steps: int) -> int:
        """Shrinking: leave out the rows that rest at a bound, and correct their residuals once, afterwards."""
        rows, inactive = np.flatnonzero(active), np.flatnonzero(~active)
        shrunk = Dual(self.examples.take(rows), self.box.take(rows, axis=1), self.residuals[rows], self.allowed)
        steps, self.allowed = shrunk.optimise(eps, steps - 1), shrunk.allowed
        changes = shrunk.coefs - self.coefs[rows]
        moved = self.examples.take(rows[changes != 0])
        self.residuals[inactive] -= self.examples.take(inactive).times(moved, changes[changes != 0])
        self.coefs[rows], self.residuals[rows] = shrunk.coefs, shrunk.residuals
        return steps

    def _solve_for(self, rows: Ints, candidates: Floats, eps: float, steps: int) -> tuple[Floats, int]:
        """Run SMO on `rows` alone. Return the changes to their coefficients, and the steps taken."""
        grams, source, diagonals = self.examples.take(rows).kernel_values(lazily=True)
        box, (blocks, scan) = self.box.take(rows, axis=1), _scan_of(diagonals[0], candidates)
        most = ROWS_PER_CALL // (len(rows) + STEP_OVERHEAD) if len(rows) == len(self.residuals) else 10 * len(rows)
        taken = shrinking_smo(grams[0], source, blocks, box, scan, eps, min(steps, most))
        changes = box[COEF] - self.coefs[rows]
        self.coefs[rows] = box[COEF]
        return changes, taken


def _scan_of(diagonal: Floats, candidates: Floats) -> tuple[Ints, Floats]:
    """The `blocks` and the `scan` of `_smo_loops`, for a problem that has every row."""
    scan = new_scan(diagonal)
    scan[:2, : len(diagonal)] = candidates
    return np.arange(0, len(diagonal), lane_count(scan.dtype)), scan


def _working_set(rising: Floats, falling: Floats, previous: Ints, size: int) -> Ints:
    """The next working set: the rows that most violate optimality, at both ends of the residuals.

    Free rows of the `previous` set are kept, since otherwise the solution would zigzag.
    """
    if len(rising) <= size:
        return np.arange(len(rising))
    kept = previous[rising[previous] == falling[previous]][-size // 2 :]
    fresh, each = np.zeros(len(rising), bool), (size - len(kept)) // 2
    for priority in -rising, falling.copy():
        priority[kept] = np.inf
        worst = np.argpartition(priority, each)[:each]
        fresh[worst[priority[worst] < np.inf]] = True
    return np.concatenate([kept, np.flatnonzero(fresh)])


class RowCache:
    """The most recently used rows of a Gram matrix, up to `CACHE_BYTES`, for kernels that are costly."""

    def __init__(self, examples: Examples) -> None:
        width = padded(len(examples), examples.dtype)
        capacity = min(CACHE_BYTES // (width * examples.dtype.itemsize), len(examples)) if examples.costly else 0
        self.examples, self.table = examples, np.empty((capacity, width), examples.dtype)
        self.slots, self.row_in_slot = np.full(len(examples), -1), np.full(capacity, -1)
        self.last_used, self.clock = np.zeros(capacity, np.intp), 0

    def subtract(self, rows: Ints, factors: Floats, totals: Floats) -> None:
        """Subtract Σ factors[m]·K(rows[m], ·) from `totals`."""
        if len(rows) > len(self.table):
            totals -= self.examples.times(self.examples.take(rows), factors)
            return
        slots = self._fetch(rows)
        parallel_spans(
            lambda start, stop: subtract_rows(self.table, slots, factors, start, stop, totals),
            len(totals),
            4 * len(rows),
            multiple=1024,
        )

    def _fetch(self, rows: Ints) -> Ints:
        self.clock += 1
        slots = self.slots[rows]
        self.last_used[slots[slots >= 0]] = self.clock
        missing = rows[slots < 0]
        freed = np.argsort(self.last_used, kind="stable")[: len(missing)]
        evicted = self.row_in_slot[freed]
        self.slots[evicted[evicted >= 0]] = -1
        self.slots[missing], self.row_in_slot[freed], self.last_used[freed] = freed, missing, self.clock
        self.table[freed] = self.examples.grams(self.examples.take(missing))[0]
        return self.slots[rows]
