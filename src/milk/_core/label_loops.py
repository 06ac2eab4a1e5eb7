"""Grouping equal rows by hashing their bits, in one pass and without sorting."""

from milk._runtime.jit import compiled, inline
from milk._runtime.types import Ints

FIRST, SIZE, _PARENT, _HASH = range(4)  # what is kept of each group

_GOLDEN = 0x9E3779B97F4A7C15 - 2**64  # Fibonacci hashing: the product's high bits spread near keys far apart
_MIXER = 0x2545F4914F6CDD1D


@inline
def _hash(words: Ints, i: int, parent: int) -> int:
    mixed = parent
    for w in range(words.shape[1]):
        mixed = mixed * _MIXER + words[i, w]
    return mixed * _GOLDEN


@inline
def _same_row(words: Ints, i: int, j: int) -> bool:
    differences = 0
    for w in range(words.shape[1]):
        differences |= words[i, w] ^ words[j, w]
    return differences == 0


@compiled
def place_rows(
    words: Ints, codes: Ints, start: int, stop: int, groups: Ints, count: int, slots: Ints, bits: int
) -> tuple[int, int]:
    """Put rows in groups until there is no room for another. Return the next row, and the count of groups.

    There are 2^`bits` of `slots`, each of which holds a group or -1.
    """
    mask, short = len(slots) - 1, words.shape[1] == 1  # one word and a parent cannot share a hash with another
    for i in range(start, stop):
        parent = codes[i]
        hashed = (parent * _MIXER + words[i, 0]) * _GOLDEN if short else _hash(words, i, parent)
        slot = hashed >> (64 - bits) & mask
        g = slots[slot]
        while g >= 0:
            alike = groups[g, _HASH] == hashed and groups[g, _PARENT] == parent
            if alike and (short or _same_row(words, i, groups[g, FIRST])):
                break
            slot = (slot + 1) & mask
            g = slots[slot]
        if g < 0:
            if count == len(groups):
                return i, count
            g = slots[slot] = count
            groups[g, FIRST], groups[g, SIZE], groups[g, _PARENT], groups[g, _HASH] = i, 0, parent, hashed
            count += 1
        groups[g, SIZE] += 1
        codes[i] = g
    return stop, count


@compiled
def rehash(groups: Ints, slots: Ints, bits: int) -> None:
    """Put `groups` in empty slots."""
    for g in range(len(groups)):
        slot = groups[g, _HASH] >> (64 - bits) & (len(slots) - 1)
        while slots[slot] >= 0:
            slot = (slot + 1) & (len(slots) - 1)
        slots[slot] = g
