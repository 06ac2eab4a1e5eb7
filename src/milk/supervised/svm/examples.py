"""Examples made ready for a kernel: all that the solver and the model ever ask of one."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from milk._core.inputs import Rows, take
from milk._core.record import derived
from milk._numeric.distances.panels import Points, lane_count, padded
from milk._runtime.memory import aligned_empty
from milk._runtime.threads import checkpoint, parallel_spans
from milk._runtime.types import Floats, Ints
from milk.supervised.svm.gram import (
    TILE_ROWS,
    Expansion,
    Formula,
    Terms,
    add_kernel_sums,
    add_terms,
    fill_grams,
    mirror_grams,
)
from milk.supervised.svm.smo import Source

_EXP_WORK = 16  # an exp costs about as much as this many features
_STRIP = 64  # objects whose kernel values are asked for together
_WIDE = 96  # from this many features on, a kernel value costs more to compute than to fetch


class Examples(ABC):
    """Matrices and sums have a column for each of these examples, padded to whole vectors.

    A grid may put the same examples under several kernels at once. All other uses have one.
    """

    dtype: np.dtype[Any]
    costly: bool
    """Whether kernel values are worth keeping."""

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def take(self, indices: Ints) -> Self:
        """Some of the examples."""

    @abstractmethod
    def alike(self, rows: Rows) -> Self:
        """Other examples, made ready to be compared with these."""

    @abstractmethod
    def grams(self, others: Self) -> Floats:
        """For each kernel, its values, with a row for each of `others`."""

    @abstractmethod
    def add_sums(self, others: Self, terms: Terms, sums: Floats) -> None:
        """Add Σ coefs[owner, s, m]·K(others[members[m]], ·) to `sums[problem, s]`."""

    def only(self, kernel: int) -> Self:
        """These examples under one of their kernels."""
        return self

    @derived
    def squares(self) -> Floats:
        """The Gram matrices of these examples with themselves."""
        return self.grams(self)

    def kernel_values(self, *, lazily: bool) -> tuple[Floats, Source, Floats]:
        """What SMO needs: the Gram matrices, their source and their diagonals. Lazy ones are for a single thread."""
        return self._known_values

    @derived
    def _known_values(self) -> tuple[Floats, Source, Floats]:
        nothing, formula = np.empty(0, self.dtype), (0, np.empty(0), 0.0)
        source = np.arange(len(self)), formula, (nothing[None, None], nothing), (nothing[None], nothing)
        return self.squares, source, self.squares.diagonal(0, 1, 2).copy()

    def margins(self, others: Self, expansion: Expansion, coefs: Floats, biases: Floats) -> Floats:
        """Problems × examples, for one set of coefficients and biases."""
        sums = np.empty((len(biases), 1, padded(len(self), self.dtype)))
        sums[:, 0] = biases[:, None]
        owners = np.zeros(sums.shape[2] // lane_count(self.dtype), np.intp)
        self.add_sums(others, (expansion, coefs[None, None], np.arange(2), owners), sums)
        return sums[:, 0, : len(self)]

    def times(self, others: Self, coefs: Floats) -> Floats:
        """Σ coefs[m]·K(others[m], ·), for each of these examples."""
        expansion = np.array([0, len(coefs)]), np.arange(len(coefs))
        product: Floats = self.margins(others, expansion, coefs, np.zeros(1))[0]
        return product


@dataclass(eq=False)
class VectorExamples(Examples):
    """Rows of numbers, under a kernel that the distance engine computes."""

    formula: Formula
    centre: Floats
    points: Points

    def __post_init__(self) -> None:
        self.dtype, self.costly = self.points.rows.dtype, len(self.centre) >= _WIDE

    def __len__(self) -> int:
        return len(self.points)

    def take(self, indices: Ints) -> Self:
        return type(self)(self.formula, self.centre, self.points.take(indices))

    def alike(self, rows: Rows) -> Self:
        return type(self)(self.formula, self.centre, Points.around(self.centre, rows, self.dtype))

    def under(self, formulas: list[Formula]) -> Self:
        """These examples under several kernels, whose formulas differ only in `a`."""
        degree, _, b = self.formula
        return type(self)((degree, np.concatenate([a for _, a, _ in formulas]), b), self.centre, self.points)

    def only(self, kernel: int) -> Self:
        degree, a, b = self.formula
        return self if len(a) == 1 else type(self)((degree, a[kernel : kernel + 1], b), self.centre, self.points)

    def grams(self, others: Self) -> Floats:
        across, down = (self.points.panels, self.points.norms), (others.points.rows, others.points.norms)
        grams = aligned_empty((len(self.formula[1]), len(others), len(self.points.norms)), self.dtype)
        half = others is self and 2 * len(self.centre) >= _WIDE * (len(grams) + 1)
        parallel_spans(
            lambda start, stop: fill_grams(self.formula, across, down, start, stop, half, grams),
            len(others),
            len(self) * self._work(len(grams)),
            multiple=TILE_ROWS,
        )
        if half:
            parallel_spans(
                lambda start, stop: mirror_grams(start, stop, grams), len(self), 8 * grams[:, 0].size, multiple=16
            )
        return grams if self.formula[0] == 0 else check_finite(grams)

    def add_sums(self, others: Self, terms: Terms, sums: Floats) -> None:
        across, down = (self.points.panels, self.points.norms), (others.points.rows, others.points.norms)
        parallel_spans(
            lambda start, stop: add_kernel_sums(self.formula, across, down, terms, start, stop, sums),
            len(across[0]),
            lane_count(self.dtype)
            * (len(others) * self._work(min(sums.shape[1], len(self.formula[1]))) + terms[1][0].size / 8),
        )

    def kernel_values(self, *, lazily: bool) -> tuple[Floats, Source, Floats]:
        if self.costly or not lazily:  # rows computed one by one would wait on memory
            return self._known_values
        points, (degree, a, b) = self.points, self.formula
        with np.errstate(over="ignore"):
            diagonal = check_finite(((points.norms[None, : len(self)] + a) ** degree * b).astype(self.dtype))
        slots = np.append(np.full(len(self), -1), 0)
        gram = aligned_empty((1, len(self), len(points.norms)), self.dtype)  # only the rows that are used take memory
        return gram, (slots, self.formula, (points.panels, points.norms), (points.rows, points.norms)), diagonal

    def _work(self, kernels: int) -> float:
        """Of one pair of rows. It is set low, since tasks under half a millisecond mostly queue for the GIL."""
        return (len(self.centre) + _EXP_WORK * kernels) * self.dtype.itemsize / 64


@dataclass(eq=False)
class ObjectExamples(Examples):
    """Any objects, under a function that fills a matrix with the kernel values between two lists of them."""

    fill: Callable[[Rows, Rows, Floats], None]
    rows: Rows

    dtype, costly = np.dtype(np.float64), True

    def __len__(self) -> int:
        return len(self.rows)

    def take(self, indices: Ints) -> Self:
        return self.alike(take(self.rows, indices))

    def alike(self, rows: Rows) -> Self:
        return type(self)(self.fill, rows)

    def grams(self, others: Self) -> Floats:
        gram = aligned_empty((1, len(others), padded(len(self), self.dtype)), self.dtype)
        gram[..., len(self) :] = 0
        self.fill(others.rows, self.rows, gram[0])
        return gram

    def add_sums(self, others: Self, terms: Terms, sums: Floats) -> None:
        lanes, ((starts, members), coefs, _, owners) = lane_count(self.dtype), terms
        spans = np.array([starts[:-1], starts[1:]])
        for first in range(0, len(self), _STRIP):
            checkpoint()
            strip = self.take(np.arange(first, min(first + _STRIP, len(self)))).grams(others)[0]
            count = strip.shape[1] // lanes  # each row of the strip is so many rows of a tile
            tile, places = strip.reshape(-1, lanes), members * count
            for v, owner in enumerate(owners[first // lanes :][:count].tolist()):
                add_terms(tile, -v, places, spans, coefs, owner, (0, sums.shape[1]), sums, first + v * lanes)


def check_finite(values: Floats) -> Floats:
    """Refuse kernel values, or margins made from them, that are NaN or infinite."""
    if values.size and not np.isfinite([values.min(), values.max()]).all():
        fault = "NaN" if np.isnan(values).any() else "infinity"
        raise ValueError(f"The kernel gave {fault}. Its values must be finite: check it, or scale the features down.")
    return values
