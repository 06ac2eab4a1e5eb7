"""What the linear learners share."""

from functools import cached_property

import numpy as np

from milk._core.data import TrainingSet
from milk._core.inputs import Rows
from milk._core.model import Classifier, MatrixModel, check_binary
from milk._core.options import check_number
from milk._core.record import record
from milk._core.soundness import check_array
from milk._numeric.statistics import ColumnStatistics
from milk._runtime.threads import parallel_spans
from milk._runtime.types import Floats, Ints
from milk.supervised._linear.linear_model_loops import fill_linear


def linear_outputs(rows: Floats, coefficients: Floats, intercepts: Floats) -> Floats:
    """`rows @ coefficients.T + intercepts`. Unlike BLAS, it gives a row the same bits alone and among others."""
    outputs = np.empty((len(rows), len(intercepts)))

    def fill(start: int, stop: int) -> bool:
        return fill_linear(rows, coefficients, intercepts, start, stop, outputs)

    if not all(parallel_spans(fill, len(rows), 8 * coefficients.size + 32)):
        row = np.isfinite(outputs).all(axis=1).argmin()
        raise ValueError(f"features has values in row {row} so large that the model's output overflows.")
    return outputs


@record
class LinearClassifier(Classifier, MatrixModel):
    """Gives the larger of two labels where `coefficients @ row + intercept` is positive."""

    coefficients: Floats
    intercept: float

    def _check(self) -> None:
        super()._check()
        check_binary(self)
        check_array("coefficients", self.coefficients, self.width)
        check_number("intercept", self.intercept)

    @cached_property
    def _terms(self) -> tuple[Floats, Floats]:
        return self.coefficients[None], np.array([self.intercept], np.float64)

    def _margins(self, rows: Rows) -> Floats:
        return linear_outputs(rows, *self._terms)[:, 0]

    def _codes(self, rows: Rows) -> Ints:
        return (self._margins(rows) > 0).astype(np.intp)


class Standardised:
    """A binary problem in z-scores, on which solvers converge whatever the caller's units.

    `signed_weights` are the rows' shares of the `total` weight, negated for the smaller label.
    """

    def __init__(self, data: TrainingSet) -> None:
        self.statistics = ColumnStatistics.of(data.features, allow="anything")
        self.rows = self.statistics.to_zscores().apply(data.features)
        weights = np.ones(len(data)) if data.weights is None else data.weights
        shares = weights / weights.max()
        self.signed_weights = np.copysign(shares / shares.sum(), data.codes - 0.5)
        self.total = float(shares.sum()) * float(weights.max())

    def in_callers_units(self, theta: Floats) -> tuple[Floats, float]:
        """The coefficients and intercept that do to the features what `theta` does to `rows`."""
        with np.errstate(over="ignore"):
            coefficients = theta[:-1] / self.statistics.scale
        if np.isinf(coefficients).any():
            column = np.isinf(coefficients).argmax()
            raise ValueError(f"features is so small in column {column} that its coefficient overflows. Rescale it.")
        return coefficients, float(theta[-1] - (coefficients * self.statistics.mean).sum())
