"""Rows that repeat one another, and whether chance explains them."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from milk._runtime.types import Array, Bools, Floats, Ints
from milk.tables.fit.drift import standard_ranks

_UNLIKELY = 0.5  # chance copies of one row
_SAMPLE = 1000  # rows
_IN_STEP = 0.9  # rank correlation


@dataclass
class Copies:
    """For each row, the first that it equals, target and all.

    `firsts` counts every copy. `suspects` counts only those of rows that chance would seldom repeat, and none at
    all if chance would give half as many: in a table of few possible rows, new rows will repeat old ones too.
    """

    firsts: Ints
    suspects: Ints
    groups: Ints
    """The rows to keep together: the suspects, and rows that differ from them only in the target. Were those parted,
    a model would be tested on each answer after being taught the opposite one."""

    @classmethod
    def find(cls, features: list[Floats], target: Floats, has_text: Bools) -> Self:
        """`has_text` marks the rows with free text, which chance does not repeat."""
        rows, hashes = np.arange(len(target)), fingerprints(features)
        firsts = _first_equal(fingerprints([target], hashes))
        if (firsts == rows).all():
            return cls(rows, rows, rows)
        expected = (len(rows) - 1) * _chance_of_each_row([*features, target], rows[firsts == rows])
        expected[has_text] = 0
        unlikely = expected < _UNLIKELY
        suspects = np.where(unlikely, firsts, rows)
        by_chance = expected[unlikely].sum() / 2
        if len(repeated(suspects)) <= 2 * by_chance + 3 * np.sqrt(by_chance):
            return cls(firsts, rows, rows)
        return cls(firsts, suspects, np.where(np.isin(hashes, hashes[repeated(suspects)]), _first_equal(hashes), rows))


def repeated(firsts: Ints) -> Ints:
    """The rows that repeat an earlier one."""
    return np.flatnonzero(firsts != np.arange(len(firsts)))


def _first_equal(hashes: Array) -> Ints:
    _, firsts, kinds = np.unique(hashes, return_index=True, return_inverse=True)
    return firsts[kinds]


def fingerprints(columns: list[Floats], start: Array | None = None) -> Array:
    """A 64-bit hash of each row, which may `start` from its hash of other columns. Saved models hold some."""
    hashes = np.zeros(len(columns[0]), np.uint64) if start is None else start.copy()
    for column in columns:
        hashes ^= np.where(np.isnan(column), np.inf, column + 0.0).view(np.uint64)
        hashes ^= hashes >> np.uint64(32)
        hashes *= np.uint64(0x9E3779B97F4A7C15)
        hashes ^= hashes >> np.uint64(29)
    return hashes


def _chance_of_each_row(columns: list[Floats], distinct: Ints) -> Floats:
    """How likely another row is to equal each one, if the columns are independent.

    A column that rises or falls with an earlier one among the `distinct` rows, as width does with area, is skipped.
    """
    chances, some = np.ones(len(columns[0])), distinct[:_SAMPLE]
    counted = np.empty((0, len(some)))
    for column in columns:
        ranks = standard_ranks(column[some])
        if (abs(np.einsum("cr,r->c", counted, ranks)) > _IN_STEP * len(some)).any():
            continue
        counted = np.vstack([counted[-100:], ranks])
        _, levels, counts = np.unique(column, return_inverse=True, return_counts=True)
        chances *= counts[levels] / len(column)
        if chances.max() * len(column) ** 2 < 1e-3:  # no pair is expected
            break
    return chances
