"""Points laid out as the panels that `tiles.py` describes."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import DTypeLike

from milk._numeric.distances.tiles import centre_rows, transpose_rows
from milk._runtime.memory import aligned_empty
from milk._runtime.simd import VECTOR_BYTES
from milk._runtime.threads import parallel_spans
from milk._runtime.types import Floats, Ints


def lane_count(dtype: DTypeLike) -> int:
    """How many numbers of this type a vector holds."""
    return VECTOR_BYTES // np.dtype(dtype).itemsize


def padded(count: int, dtype: DTypeLike) -> int:
    """`count`, rounded up to whole vectors."""
    return count + -count % lane_count(dtype)


def exact_centre(points: Floats) -> Floats:
    """A centre that can be subtracted from `points` without any rounding.

    A column is shifted only if its range is small beside its distance from zero. Those are the columns in which
    centring saves digits, and in which the subtraction is exact (Sterbenz's lemma).
    """
    low, high = points.min(axis=0).astype(np.float64), points.max(axis=0).astype(np.float64)
    return np.where(high / 2 - low / 2 <= np.minimum(abs(low), abs(high)) / 4, low, 0.0)


def as_panels(rows: Floats) -> Floats:
    """`rows` as an array of shape (panels, features, lanes). Lanes past the last row are zero."""
    lanes = lane_count(rows.dtype)
    panels = aligned_empty((-(-len(rows) // lanes), rows.shape[1], lanes), rows.dtype)
    parallel_spans(
        lambda start, stop: transpose_rows(rows[start * lanes : stop * lanes], panels[start:stop]),
        len(panels),
        16 * lanes * rows.shape[1],
    )
    return panels


@dataclass(frozen=True, eq=False)
class Points:
    """Centred points as `rows` and as `panels`, and their squared `norms`, padded with zeros to whole vectors."""

    rows: Floats
    norms: Floats

    @classmethod
    def around(cls, centre: Floats, points: Floats, dtype: DTypeLike) -> Self:
        """`points - centre` as `dtype`. Sets of points that will be compared must use the same centre."""
        rows, norms = np.empty(points.shape, dtype), np.zeros(padded(len(points), dtype), dtype)
        parallel_spans(
            lambda start, stop: centre_rows(points[start:stop], centre, rows[start:stop], norms[start:stop]),
            len(points),
            16 * points.shape[1],
        )
        return cls(rows, norms)

    @cached_property
    def panels(self) -> Floats:
        return as_panels(self.rows)

    def take(self, indices: Ints) -> Self:
        """Some of the points."""
        norms = np.zeros(padded(len(indices), self.norms.dtype), self.norms.dtype)
        norms[: len(indices)] = self.norms[indices]
        return type(self)(self.rows.take(indices, axis=0), norms)

    def __len__(self) -> int:
        return len(self.rows)
