"""Hashing the words, pairs of words and runs of characters in texts."""

from milk._runtime.jit import compiled, inline
from milk._runtime.types import Array, Ints

BUCKETS = 2**20
_BLANK = 32
_PRIME = 1_000_003


@inline
def _count(code: int, start: int, end: int, places: Ints, terms: Ints, counts: Array) -> int:
    """Count one term in the text whose entries are `start` to `end`, and give their new end."""
    bucket = (code * 0x2545F4914F6CDD1D >> 40) & (BUCKETS - 1)
    place = places[bucket]
    if start <= place < end and terms[place] == bucket:
        counts[place] += 1
        return end
    places[bucket], terms[end], counts[end] = end, bucket, 1
    return end + 1


@compiled
def count_terms(
    characters: Array, offsets: Ints, spelling: bool, places: Ints, starts: Ints, terms: Ints, counts: Array
) -> None:
    """Count the hashed terms of each text, as the three arrays of a sparse matrix: `starts`, `terms` and `counts`.

    characters : the code points of all the texts, each of which starts and ends with a blank
    offsets, starts : texts + 1
    spelling : whether runs of three and four characters within a word are terms too
    places : BUCKETS of scratch, with any contents
    terms, counts : room for three entries a character
    """
    end = starts[0] = 0
    for text in range(len(offsets) - 1):
        start, word, previous, length = end, 0, 0, 0
        for i in range(offsets[text] + 1, offsets[text + 1]):
            if characters[i] != _BLANK:
                word, length = word * _PRIME + characters[i], length + 1
            elif length:
                end = _count(word, start, end, places, terms, counts)
                if previous:
                    end = _count(previous * 0x5851F42D4C957F2D + word, start, end, places, terms, counts)
                for last in range(i - length + 1, i + 1 if spelling and length > 2 else 0):
                    run = ((_PRIME + characters[last]) * _PRIME + characters[last - 1]) * _PRIME + characters[last - 2]
                    end = _count(run, start, end, places, terms, counts)
                    if characters[last - 2] != _BLANK:
                        end = _count(run * _PRIME + characters[last - 3], start, end, places, terms, counts)
                word, previous, length = 0, word, 0
        starts[text + 1] = end
