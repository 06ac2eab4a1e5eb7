"""The median of a large matrix, by all threads and without a copy of it."""

import math

import numpy as np

from milk._runtime.threads import parallel_map, spans
from milk._runtime.types import Floats

_SAMPLE = 2**14


def median(matrix: Floats, above: float = -math.inf) -> float:
    """The median of the entries that are greater than `above`, or NaN if none is. All must be finite.

    A random sample brackets it (Floyd and Rivest, 1975), so that only the few entries between need be ordered.
    """
    entries = matrix.reshape(-1)
    sample = entries[np.random.default_rng(0).integers(len(entries), size=_SAMPLE if len(entries) > 8 * _SAMPLE else 0)]
    sample = np.sort(sample[sample > above])
    middle, margin = len(sample) // 2, 2 * math.isqrt(len(sample))  # four standard deviations
    while True:
        bracket = (sample[middle - margin], sample[middle + margin]) if margin < middle else (above, math.inf)
        if (found := _median_within(entries, above, *bracket)) is not None:
            return found
        margin *= 4


def _median_within(entries: Floats, above: float, low: float, high: float) -> float | None:
    """`None` if it is not from `low` to `high`. Entries that tie with those two are only counted."""

    def tally(span: tuple[int, int]) -> tuple[list[int], Floats]:
        part = entries[slice(*span)]
        masks = part <= above, part < low, part <= low, part <= high
        return list(map(np.count_nonzero, masks)), part.compress(~masks[2] & (part < high))

    counts, parts = zip(*parallel_map(tally, spans(len(entries), 32)), strict=True)
    (skipped, below_low, up_to_low, up_to_high), between = np.sum(counts, axis=0), np.concatenate(parts)
    if skipped == len(entries):
        return math.nan
    ranks = (len(entries) + skipped - 1) // 2, (len(entries) + skipped) // 2
    if ranks[0] < below_low or ranks[1] >= up_to_high:
        return None

    def ranked(place: int) -> float:
        return float(low if place < 0 else high if place >= len(between) else np.partition(between, place)[place])

    lower, upper = (ranked(rank - up_to_low) for rank in ranks)
    return lower if lower == upper else lower / 2 + upper / 2
