"""SMO with shrinking (Joachims, 1999), which sets aside rows that rest at a bound. See `_smo_loops` for the shapes."""

import numpy as np

from milk._runtime.jit import compiled, inline
from milk._runtime.simd import lane_bits, lanes, load, lowest_bit, never_inline
from milk._runtime.types import Floats, Ints
from milk.supervised.svm._gram_loops import GramSource, aligned_rows, row_slot
from milk.supervised.svm._smo_loops import COEF, FALLING, RISING, bias, correct_residuals, extremes, move, new_scan, smo

_WORTH_SHRINKING = 640  # with fewer rows, copying the active ones costs as much as it saves


@inline
def _active_rows(blocks: Ints, scan: Floats, slack: float, rows: Ints) -> int:
    """List and count the rows that are free, or on the wrong side of the bias, or within `slack` of it."""
    middle, count = bias(blocks, scan), 0
    for start in blocks:
        rising, falling = load(scan, (RISING, start)), load(scan, (FALLING, start))
        bits = lane_bits((rising > middle - slack) | (falling < middle + slack))
        while bits:
            rows[count], bits, count = start + lowest_bit(bits), bits & (bits - 1), count + 1
    return count


@compiled
def shrinking_smo(
    gram: Floats, source: GramSource, blocks: Ints, box: Floats, scan: Floats, eps: float, most: int
) -> int:
    """`smo`, for at most `most` steps.

    On a large problem it stops at intervals. If few rows are still active, it solves for them on a compact copy of
    their Gram matrix, and then corrects the residuals of the others.
    """
    never_inline()
    width = lanes(scan)
    size, steps = len(blocks) * width, 0
    if size < _WORTH_SHRINKING:
        return smo(gram, source, blocks, box, scan, eps, most)
    interval = size // 4
    rows, slots, starts = np.empty(size, np.intp), np.empty(size, np.intp), np.empty(size, np.intp)
    while True:
        allowed = min(interval, most - steps)
        taken = smo(gram, source, blocks, box, scan, eps, allowed)
        steps += taken
        if taken < allowed or steps == most:
            return steps
        top, bottom = extremes(blocks, scan)
        count, interval = _active_rows(blocks, scan, (top - bottom) / 8, rows), size // 4
        if not 1 < count < size // 2:
            continue
        sub_scan, sub_box = new_scan(scan[0, :count]), np.empty((3, count))
        sub_gram = aligned_rows(count, sub_scan.shape[1], gram.dtype)
        for m in range(count):
            slot, slots[m], starts[m] = row_slot(gram, source, rows[m]), m, m * width
            for other in range(sub_scan.shape[1]):
                sub_gram[m, other] = gram[np.uintp(slot), np.uintp(rows[other])] if other < count else 0
            for line in range(3):
                sub_box[line, m], sub_scan[line, m] = box[line, rows[m]], scan[line, rows[m]]
        sub_source, sub_blocks = GramSource(slots, source.operands), starts[: sub_scan.shape[1] // width]
        target, interval = max(0.9 * eps, (top - bottom) / 15), 10
        steps += smo(sub_gram, sub_source, sub_blocks, sub_box, sub_scan, target, most - steps)
        moved, falls = 0, np.empty(count)
        for m in range(count):
            slots[moved], falls[moved] = source.slots[rows[m]], move(box, scan, rows[m], sub_box[COEF, m])
            moved += falls[moved] != 0
        correct_residuals(gram, blocks, scan, slots[:moved], falls)
