"""Long runs of SMO, which set aside the rows that rest at a bound. `box` and `scan` are as in `smo`."""

import numpy as np

from milk._runtime.jit import inline, kernel
from milk._runtime.simd import lane_bits, lanes, load, lowest_bit, never_inline
from milk._runtime.types import Floats, Ints
from milk.supervised.svm.gram import aligned_rows
from milk.supervised.svm.smo import (
    COEF,
    FALLING,
    RISING,
    Source,
    bias,
    correct_residuals,
    extremes,
    move,
    new_scan,
    row_slot,
    smo,
)

_WORTH_SHRINKING = 640  # rows; below, copying the undecided ones costs what it saves


@inline
def _undecided(blocks: Ints, scan: Floats, slack: float, rows: Ints) -> int:
    """List and count the rows that are free, or on the wrong side of the bias, or within `slack` of it."""
    middle, count = bias(blocks, scan), 0
    for start in blocks:
        rising, falling = load(scan, (RISING, start)), load(scan, (FALLING, start))
        bits = lane_bits((rising > middle - slack) | (falling < middle + slack))
        while bits:
            rows[count], bits, count = start + lowest_bit(bits), bits & (bits - 1), count + 1
    return count


@kernel
def shrinking_smo(gram: Floats, source: Source, blocks: Ints, box: Floats, scan: Floats, eps: float, most: int) -> int:
    """`smo`, which in a long run on a large problem works on a copy of the undecided rows (Joachims, 1999)."""
    never_inline()
    width = lanes(scan)
    size, steps = len(blocks) * width, 0
    if size < _WORTH_SHRINKING:
        return smo(gram, source, blocks, box, scan, eps, most)
    patience = size // 4
    rows, slots, starts = np.empty(size, np.intp), np.empty(size, np.intp), np.empty(size, np.intp)
    while True:
        allowed = min(patience, most - steps)
        taken = smo(gram, source, blocks, box, scan, eps, allowed)
        steps += taken
        if taken < allowed or steps == most:
            return steps
        top, bottom = extremes(blocks, scan)
        count, patience = _undecided(blocks, scan, (top - bottom) / 8, rows), size // 4
        if not 1 < count < size // 2:
            continue
        own_scan, own_box = new_scan(scan[0, :count]), np.empty((3, count))
        own_gram = aligned_rows(count, own_scan.shape[1], gram.dtype)
        for m in range(count):
            slot, slots[m], starts[m] = row_slot(gram, source, rows[m]), m, m * width
            for other in range(own_scan.shape[1]):
                own_gram[m, other] = gram[np.uintp(slot), np.uintp(rows[other])] if other < count else 0
            for line in range(3):
                own_box[line, m], own_scan[line, m] = box[line, rows[m]], scan[line, rows[m]]
        own_source, own_blocks = (slots, source[1], source[2], source[3]), starts[: own_scan.shape[1] // width]
        target, patience = max(0.9 * eps, (top - bottom) / 15), 10
        steps += smo(own_gram, own_source, own_blocks, own_box, own_scan, target, most - steps)
        moved, falls = 0, np.empty(count)
        for m in range(count):
            slots[moved], falls[moved] = source[0][rows[m]], move(box, scan, rows[m], own_box[COEF, m])
            moved += falls[moved] != 0
        correct_residuals(gram, blocks, scan, slots[:moved], falls)
