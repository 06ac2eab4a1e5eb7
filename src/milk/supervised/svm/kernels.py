"""Kernels. Each is also a plain function of two examples, and any such function is a kernel."""

from collections.abc import Callable
from typing import Any

import numpy as np

from milk._core.inputs import Rows, as_floats, as_matrix, as_sequence, as_vector, own_copy
from milk._core.options import check_number
from milk._core.record import Record, record
from milk._core.soundness import check_array, check_indices
from milk._numeric.distances.panels import Points, exact_centre
from milk._runtime.threads import checkpoint, parallel_spans
from milk._runtime.types import Floats
from milk.supervised.svm._examples import Examples, ObjectExamples, VectorExamples, check_finite
from milk.supervised.svm._gram_loops import Formula, look_up

_SINGLE_ROUNDING = 2.0**-23


@record
class Kernel(Record):
    """A measure of how alike two examples are."""

    def __post_init__(self) -> None:
        self._check()

    def __call__(self, a: Any, b: Any) -> float:
        examples = self._examples(self._read([a, b]))
        return float(examples.own_grams[0, 0, 1])

    def _check(self) -> None:
        """Refuse bad parameters."""

    def _check_rows(self, rows: Rows) -> None:
        """Refuse saved examples that are not in the form that `_read` gives."""

    def _read(self, features: Any, like: Rows = None) -> Rows:
        """Check features, for training or for comparison with the examples `like`."""
        raise NotImplementedError

    def _examples(self, rows: Rows) -> Examples:
        """`rows`, ready for the solver, in double precision."""
        return ObjectExamples(self._fill, rows)

    def _working_examples(self, rows: Rows, bound: float, eps: float) -> tuple[Examples, Floats]:
        """`rows` in the precision that coefficients up to `bound` need, and the error to expect in their values."""
        if eps >= 1e-4 and _SINGLE_ROUNDING * bound * len(rows) ** 0.5 < 10 * eps:
            return self._single_examples(rows)
        return self._examples(rows), np.zeros(len(rows))

    def _single_examples(self, rows: Rows) -> tuple[Examples, Floats]:
        """`rows` in single precision if this kernel allows it, and the error to expect in each row's values."""
        return self._examples(rows), np.zeros(len(rows))

    def _shares_bases(self, other: Kernel) -> bool:
        """Whether the two can share their distances, as one `Formula`. A kernel that can has a `sigma`."""
        return False

    def _fill(self, rows: Rows, others: Rows, values: Floats) -> None:
        """Put the finite value for `rows[i]` and `others[j]` in `values[i, j]`. It may have further columns."""
        raise NotImplementedError


@record
class VectorKernel(Kernel):
    """A kernel on rows of numbers, which runs compiled."""

    def _check_rows(self, rows: Rows) -> None:
        check_array("svs", rows, None, None)

    def _formula(self) -> Formula:
        raise NotImplementedError

    def _centre(self, rows: Floats) -> Floats:
        return np.zeros(rows.shape[1])

    def _read(self, features: Any, like: Rows = None) -> Rows:
        matrix = as_matrix(features, "features", columns=None if like is None else like.shape[1])
        return matrix.astype(np.float64, copy=False)

    def _examples(self, rows: Rows) -> Examples:
        centre = self._centre(rows)
        return VectorExamples(self._formula(), centre, Points.around(centre, rows, np.float64))


@record
class rbf_kernel(VectorKernel):
    """The Gaussian kernel, beta·exp(−‖x−y‖²/sigma). scikit-learn's `gamma` is 1/sigma.

    >>> round(rbf_kernel(2.0)([0, 0], [1, 1]), 4)
    0.3679
    """

    sigma: float
    beta: float = 1

    def _check(self) -> None:
        check_number("sigma", self.sigma, above=0, least=1e-300)
        check_number("beta", self.beta, above=0)

    def _formula(self) -> Formula:
        return Formula(0, np.array([-1 / self.sigma], float), float(self.beta))

    def _shares_bases(self, other: Kernel) -> bool:
        return type(other) is rbf_kernel and other.beta == self.beta and 1e-4 < other.sigma / self.sigma < 1e4

    def _centre(self, rows: Floats) -> Floats:
        return exact_centre(rows) if len(rows) else super()._centre(rows)

    def _single_examples(self, rows: Rows) -> tuple[Examples, Floats]:
        sample = rows[:: len(rows) // 32 + 1]
        centre = (sample / len(sample)).sum(axis=0)
        points = Points.around(centre, rows, np.float32)
        if float(points.norms.max()) < 1e5 * self.sigma and 1e-20 < self.sigma < 1e20 and 1e-3 < self.beta < 1e3:
            scaled = points.norms[: len(rows)] / self.sigma  # rounding grows with the norms, in units of sigma
            return VectorExamples(self._formula(), centre, points), _SINGLE_ROUNDING * self.beta * (1 + scaled)
        return super()._single_examples(rows)


@record
class polynomial_kernel(VectorKernel):
    """The polynomial kernel, (x·y + c)^d.

    >>> polynomial_kernel(2)([1, 2], [3, 4])
    144.0
    """

    d: float
    c: float = 1

    def _check(self) -> None:
        if check_number("d", self.d, least=1, most=1000) % 1:
            raise ValueError(f"d must be a whole number, not {self.d}.")
        check_number("c", self.c)

    def _formula(self) -> Formula:
        return Formula(int(self.d), np.array([self.c], float), 1.0)


@record
class dot_kernel(VectorKernel):
    """The linear kernel, x·y."""

    def _formula(self) -> Formula:
        return Formula(1, np.zeros(1), 1.0)


@record
class precomputed_kernel(Kernel):
    """Looks its values up in a square matrix. The features are row numbers of that matrix.

    >>> precomputed_kernel([[2, 1], [1, 3]])(0, 1)
    1.0
    """

    kmatrix: Any

    def __post_init__(self) -> None:
        self.kmatrix = own_copy(as_matrix(self.kmatrix, "kmatrix"), "kmatrix", np.float64)
        super().__post_init__()

    def _check(self) -> None:
        if self.kmatrix.ndim != 2 or self.kmatrix.shape != self.kmatrix.shape[::-1]:
            raise ValueError(f"kmatrix must be square, but has shape {self.kmatrix.shape}.")

    def _check_rows(self, rows: Rows) -> None:
        check_array("kmatrix", self.kmatrix, None, None)
        check_indices("svs", rows, len(self.kmatrix))

    def _read(self, features: Any, like: Rows = None) -> Rows:
        numbers = as_floats(features, "features")
        numbers = as_vector(numbers.ravel() if numbers.shape[1:] == (1,) else numbers, "features (row numbers)")
        if (stray := (numbers < 0) | (numbers >= len(self.kmatrix)) | (numbers % 1 != 0)).any():
            raise ValueError(
                f"features must be row numbers of kmatrix, from 0 to {len(self.kmatrix) - 1}, "
                f"but row {stray.argmax()} has {numbers[stray][0]:g}."
            )
        return numbers.astype(np.intp)

    def _fill(self, rows: Rows, others: Rows, values: Floats) -> None:
        parallel_spans(
            lambda start, stop: look_up(self.kmatrix, rows[start:stop], others, values[start:stop]),
            len(rows),
            24 * len(others),
        )


@record
class FunctionKernel(Kernel):
    """The caller's function of two objects."""

    function: Callable[[Any, Any], float]

    def _read(self, features: Any, like: Rows = None) -> Rows:
        rows = as_sequence(features, "features")
        if isinstance(like, np.ndarray) and like.ndim > 1:  # trained on a table, so the function expects its rows
            rows = np.asarray(rows) if len(rows) else like[:0]
            if rows.shape[1:] != like.shape[1:]:
                raise ValueError(f"features must have rows of shape {like.shape[1:]}, not {rows.shape[1:]}.")
        return rows

    def _fill(self, rows: Rows, others: Rows, values: Floats) -> None:
        columns = list(others)
        for i, a in enumerate(rows):
            checkpoint()
            count = i + 1 if rows is others else len(columns)  # a kernel is symmetric
            found = [self.function(a, b) for b in columns[:count]]
            try:
                values[i, :count] = found
            except (TypeError, ValueError) as error:
                raise TypeError(f"kernel must give one number for two examples, but gave {found!r:.60}.") from error
            if rows is others:
                values[:i, i] = values[i, :i]
        check_finite(values)


def as_kernel(kernel: Any) -> Kernel:
    """One of our kernels, checked, or an adapter around the caller's function."""
    if kernel is None:
        raise ValueError("kernel is not set. Give one before training, such as svm_raw(kernel=rbf_kernel(1.0)).")
    if isinstance(kernel, type) or not callable(kernel):
        raise TypeError(f"kernel must be a function of two examples, such as rbf_kernel(1.0), not {kernel!r}.")
    if isinstance(kernel, Kernel) and type(kernel).__call__ is Kernel.__call__:
        kernel._check()
        return kernel
    return FunctionKernel(kernel)
