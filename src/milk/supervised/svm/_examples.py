"""Training or test rows, prepared for a kernel. The solver and the model get every kernel value through these."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from milk._core.inputs import Rows, take
from milk._numeric.distances.panels import Points, lane_count, padded
from milk._runtime.memory import aligned_empty
from milk._runtime.threads import checkpoint, parallel_spans
from milk._runtime.types import Floats, Ints
from milk.supervised.svm._gram_loops import (
    TILE_ROWS,
    Formula,
    GramSource,
    KernelValues,
    Operands,
    fill_grams,
    mirror_grams,
)
from milk.supervised.svm._margin_loops import Terms, add_kernel_sums, add_terms

_EXP_WORK = 16  # an exp costs about as much as this many features
_STRIP = 64  # objects whose kernel values are asked for together
_WIDE = 96  # from this many features on, a kernel value costs more to compute than to fetch


class Examples(ABC):
    """Prepared rows. Kernel matrices and sums have a column for each of them, padded to whole SIMD vectors.

    A grid search may prepare the same rows for several kernels at once. All other uses have one kernel.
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
    def prepare(self, rows: Rows) -> Self:
        """Prepare other rows, so that they can be compared with these."""

    @abstractmethod
    def grams(self, others: Self) -> Floats:
        """The kernel values, as kernels × `others` × these examples."""

    @abstractmethod
    def add_sums(self, others: Self, terms: Terms, sums: Floats) -> None:
        """Add Σ coefs[fold, s, m]·K(others[members[m]], ·) to `sums[problem, s]`, for each solution s."""

    def only(self, kernel: int) -> Self:
        """These examples with just one of their kernels."""
        return self

    @cached_property
    def own_grams(self) -> Floats:
        """The Gram matrices of these examples with themselves."""
        return self.grams(self)

    def kernel_values(self, *, lazily: bool) -> KernelValues:
        """What SMO needs. If `lazily`, Gram rows may be computed on first use, and only one thread may use them."""
        return self._known_values

    @cached_property
    def _known_values(self) -> KernelValues:
        empty, grams = np.empty(0, self.dtype), self.own_grams
        unused = Operands(Formula(0, np.empty(0), 0.0), empty[None, None], empty, empty[None], empty)
        return KernelValues(grams, GramSource(np.arange(len(self)), unused), grams.diagonal(0, 1, 2).copy())

    def margins(self, others: Self, starts: Ints, members: Ints, coefs: Floats, biases: Floats) -> Floats:
        """Problems × examples, for one set of coefficients and biases."""
        sums = np.empty((len(biases), 1, padded(len(self), self.dtype)))
        sums[:, 0] = biases[:, None]
        folds = np.zeros(sums.shape[2] // lane_count(self.dtype), np.intp)
        self.add_sums(others, Terms(starts, members, coefs[None, None], np.arange(2), folds), sums)
        return sums[:, 0, : len(self)]

    def times(self, others: Self, coefs: Floats) -> Floats:
        """Σ coefs[m]·K(others[m], ·), for each of these examples."""
        product: Floats = self.margins(others, np.array([0, len(coefs)]), np.arange(len(coefs)), coefs, np.zeros(1))[0]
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

    def prepare(self, rows: Rows) -> Self:
        return type(self)(self.formula, self.centre, Points.around(self.centre, rows, self.dtype))

    def with_formulas(self, formulas: list[Formula]) -> Self:
        """These examples with several kernels, whose formulas differ only in `a`."""
        return replace(self, formula=self.formula._replace(a=np.concatenate([each.a for each in formulas])))

    def only(self, kernel: int) -> Self:
        degree, a, b = self.formula
        return self if len(a) == 1 else replace(self, formula=Formula(degree, a[kernel : kernel + 1], b))

    def grams(self, others: Self) -> Floats:
        operands = self._operands(others)
        grams = aligned_empty((len(self.formula.a), len(others), len(self.points.norms)), self.dtype)
        half = others is self and 2 * len(self.centre) >= _WIDE * (len(grams) + 1)
        parallel_spans(
            lambda start, stop: fill_grams(operands, start, stop, half, grams),
            len(others),
            len(self) * self._work(len(grams)),
            multiple=TILE_ROWS,
        )
        if half:
            parallel_spans(
                lambda start, stop: mirror_grams(start, stop, grams), len(self), 8 * grams[:, 0].size, multiple=16
            )
        return grams if self.formula.degree == 0 else check_finite(grams)

    def add_sums(self, others: Self, terms: Terms, sums: Floats) -> None:
        operands = self._operands(others)
        parallel_spans(
            lambda start, stop: add_kernel_sums(operands, terms, start, stop, sums),
            len(operands.panels),
            lane_count(self.dtype)
            * (len(others) * self._work(min(sums.shape[1], len(self.formula.a))) + terms.coefs[0].size / 8),
        )

    def kernel_values(self, *, lazily: bool) -> KernelValues:
        if self.costly or not lazily:  # wide rows computed one by one would wait for memory
            return self._known_values
        points, (degree, a, b) = self.points, self.formula
        with np.errstate(over="ignore"):
            diagonal = check_finite(((points.norms[None, : len(self)] + a) ** degree * b).astype(self.dtype))
        slots = np.append(np.full(len(self), -1), 0)
        gram = aligned_empty((1, len(self), len(points.norms)), self.dtype)  # only the rows that are used take memory
        return KernelValues(gram, GramSource(slots, self._operands(self)), diagonal)

    def _operands(self, others: Self) -> Operands:
        return Operands(self.formula, self.points.panels, self.points.norms, others.points.rows, others.points.norms)

    def _work(self, kernels: int) -> float:
        """The cost of one pair of rows. It is set low, since short tasks would mostly wait for the GIL."""
        return (len(self.centre) + _EXP_WORK * kernels) * self.dtype.itemsize / 64


@dataclass(eq=False)
class ObjectExamples(Examples):
    """Any objects, with a function that fills a matrix with the kernel values between two lists of them."""

    fill: Callable[[Rows, Rows, Floats], None]
    rows: Rows

    dtype, costly = np.dtype(np.float64), True

    def __len__(self) -> int:
        return len(self.rows)

    def take(self, indices: Ints) -> Self:
        return self.prepare(take(self.rows, indices))

    def prepare(self, rows: Rows) -> Self:
        return type(self)(self.fill, rows)

    def grams(self, others: Self) -> Floats:
        gram = aligned_empty((1, len(others), padded(len(self), self.dtype)), self.dtype)
        gram[..., len(self) :] = 0
        self.fill(others.rows, self.rows, gram[0])
        return gram

    def add_sums(self, others: Self, terms: Terms, sums: Floats) -> None:
        lanes, spans = lane_count(self.dtype), np.array([terms.starts[:-1], terms.starts[1:]])
        for first in range(0, len(self), _STRIP):
            checkpoint()
            strip = self.take(np.arange(first, min(first + _STRIP, len(self)))).grams(others)[0]
            count = strip.shape[1] // lanes  # each row of the strip becomes this many rows of a tile
            tile = strip.reshape(-1, lanes)
            in_tile = terms._replace(members=terms.members * count, paths=np.array([0, sums.shape[1]]))
            for v, fold in enumerate(terms.folds[first // lanes :][:count].tolist()):
                add_terms(tile, -v, in_tile, spans, 0, fold, sums, first + v * lanes)


def check_finite(values: Floats) -> Floats:
    """Refuse kernel values, or margins made from them, that are NaN or infinite."""
    if values.size and not np.isfinite([values.min(), values.max()]).all():
        fault = "NaN" if np.isnan(values).any() else "infinity"
        raise ValueError(f"The kernel gave {fault}. Its values must be finite: check it, or scale the features down.")
    return values
