"""Free text, in any script, as hashed terms weighted by TF-IDF."""

from __future__ import annotations  # so that signatures can be inspected without the imports for type checking

import unicodedata
from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Self

import numpy as np

from milk._core.raw import RawTable, Schema
from milk._core.record import Record, record
from milk._core.soundness import check_array, check_indices, require
from milk._runtime.threads import parallel_spans
from milk._runtime.types import Floats, Ints
from milk.supervised._encoding.scales import sample_rows
from milk.supervised._encoding.word_loops import BUCKETS, count_terms

if TYPE_CHECKING:
    from scipy.sparse import csr_array

_LONGEST = 5000  # characters of a text that are read
_SAMPLE = 30_000  # texts from which the terms are chosen
_MOST_TERMS = 2**16
_SPELLING_CHARACTERS = 20e6  # in a larger column only words are terms: there are enough of them, and memory is short
_CHUNK = 2000  # texts that are counted at once
_FIRST_IDEOGRAPH = 0x2E80
_HANGUL = range(0xAC00, 0xD7B0)  # which comes later, but is written with spaces


class _Spacing(dict[int, str]):
    """A table for `str.translate` that puts blanks between words.

    A symbol is a word, and so is each character of Chinese or Japanese, whose pairs then count as pairs of words.
    """

    def __missing__(self, code: int) -> str:
        character = chr(code)
        kind = unicodedata.category(character)
        is_ideograph = kind[0] == "L" and code >= _FIRST_IDEOGRAPH and code not in _HANGUL
        if kind[0] == "S" or character in "!?" or is_ideograph:
            self[code] = f" {character} "
        elif kind[0] in "LMN":  # letters, their marks, and digits
            self[code] = character
        else:
            self[code] = "" if character in "'’" or kind == "Cf" else " "
        return self[code]


_SPACING = _Spacing()


@record
class Vocabulary(Record):
    """The hashed terms that recur in a text `column`: words, pairs of words and, if `spelling`, runs of characters."""

    column: int
    spelling: bool
    terms: Ints
    idf: Floats

    @classmethod
    def fit(cls, column: int, texts: Sequence[str]) -> Self:
        sample = [texts[row] for row in sample_rows(len(texts), _SAMPLE)]
        spelling = sum(min(len(text), _LONGEST) for text in texts) <= _SPELLING_CHARACTERS
        frequencies = np.zeros(BUCKETS, np.intp)
        for start in range(0, len(sample), _CHUNK):
            frequencies += np.bincount(_counted(sample[start : start + _CHUNK], spelling)[1], minlength=BUCKETS)
        terms = np.flatnonzero(frequencies > 1)
        terms = np.sort(terms[np.argsort(-frequencies[terms], kind="stable")[:_MOST_TERMS]])
        return cls(column, spelling, terms, (1 + np.log(len(sample) / frequencies[terms])).astype(np.float32))

    def _check(self) -> None:
        check_indices("terms", self.terms, BUCKETS)
        check_array("idf", self.idf, len(self.terms), dtype=np.float32)

    def __len__(self) -> int:
        return len(self.terms)

    @cached_property
    def _positions(self) -> Ints:
        positions = np.full(BUCKETS, -1, np.int32)
        positions[self.terms] = np.arange(len(self))
        return positions

    def of_table(self, table: RawTable) -> csr_array:
        """The `weights` of the table's `column`."""
        return self.weights(table.strings(self.column))

    def weights(self, texts: Sequence[str]) -> csr_array:
        """Texts × terms. Each row has length 1, unless it has no known term."""
        from scipy import sparse

        parts = parallel_spans(lambda start, stop: self._weights(texts[start:stop]), len(texts), 2e4)
        return parts[0] if len(parts) == 1 else sparse.vstack(parts or [self._weights([])], format="csr")

    def _weights(self, texts: Sequence[str]) -> csr_array:
        from scipy import sparse

        starts, terms, counts = _counted(texts, self.spelling)
        positions = self._positions[terms]
        kept = np.flatnonzero(positions >= 0)
        starts, positions = kept.searchsorted(starts).astype(np.int32), positions[kept]
        weights = (1 + np.log(counts[kept])) * self.idf[positions]
        owners = np.arange(len(texts)).repeat(np.diff(starts))
        weights /= np.sqrt(np.bincount(owners, weights * weights))[owners]
        return sparse.csr_array((weights, positions, starts), shape=(len(texts), len(self)))


def fit_vocabularies(table: RawTable) -> list[Vocabulary]:
    """One for each text column."""
    return [Vocabulary.fit(column, table.strings(column)) for column in table.schema.columns("text").tolist()]


def check_vocabularies(vocabularies: list[Vocabulary], schema: Schema) -> None:
    """For the `_check` of a model whose tables have this schema."""
    require([each.column for each in vocabularies] == schema.columns("text").tolist(), "each text needs a vocabulary")


def _counted(texts: Sequence[str], spelling: bool) -> tuple[Ints, Ints, Floats]:
    """Where each text's entries start; and for each entry, a hashed term and how often the text has it."""
    spaced = [f" {unicodedata.normalize('NFKC', text[:_LONGEST]).casefold().translate(_SPACING)} " for text in texts]
    characters = np.frombuffer(bytearray("".join(spaced), "utf-32-le"), np.int32)
    offsets, starts = np.cumsum([0, *map(len, spaced)], dtype=np.intp), np.empty(len(texts) + 1, np.intp)
    terms, counts = np.empty(3 * len(characters), np.int32), np.empty(3 * len(characters), np.float32)
    count_terms(characters, offsets, spelling, np.empty(BUCKETS, np.int32), starts, terms, counts)
    return starts, terms[: starts[-1]], counts[: starts[-1]]
