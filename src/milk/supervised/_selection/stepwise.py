"""Stepwise discriminant analysis.

Jennrich, "Stepwise discriminant analysis", in Statistical Methods for Digital Computers (1977). Let w and t be
a column's within-class and total sums of squares, after regression on p other columns. With n rows and k classes,

    F = (t / w - 1) · (n - k - p) / (k - 1)

tests whether it tells the classes apart any better than those p do. Jennrich sweeps both d×d scatter matrices
at each step. Only their diagonals and their chosen block are ever read, so only those are kept here.
"""

from collections.abc import Iterator

import numpy as np

from milk._core.data import TrainingSet
from milk._numeric.linalg.products import gram
from milk._runtime.threads import checkpoint, parallel_spans, serial_blas
from milk._runtime.types import Floats, Ints
from milk.supervised._selection.stepwise_loops import class_deviations, project_twice

_NOISE = 1e-12  # a sum of squares below this share of the one it came from is rounding error
_TIE = 1 - 1e-9  # the first of duplicated columns wins, however they were rounded


def discriminating_columns(
    data: TrainingSet, tolerance: float = 0.01, significance_in: float = 0.05, significance_out: float = 0.05
) -> Ints:
    """`sda` on checked data whose features are finite. There may be no such columns."""
    if len(data.classes) < 2:
        return np.empty(0, np.intp)
    with serial_blas():
        selection = Selection(data)
        for _ in selection.steps(tolerance, significance_in, significance_out):
            checkpoint()
    return np.array(selection.chosen, np.intp)


class Selection:
    """The columns chosen so far. Arrays with a leading axis of two hold the within-class part, then the total."""

    def __init__(self, data: TrainingSet) -> None:
        weights = np.ones(len(data)) if data.weights is None else data.weights / data.weights.max()
        self.classes = len(data.classes)
        self.rows = weights.sum() ** 2 / (weights @ weights)  # Kish's effective sample size
        self.scatter = _Scatter(data, weights)
        self.chosen: list[int] = []
        self.factors = np.empty((0, len(self.scatter.right)))
        self.inverses: Floats = np.empty((2, 0, 0))
        self.residuals = self.scatter.diagonals.copy()

    def steps(self, tolerance: float, significance_in: float, significance_out: float) -> Iterator[tuple[int, float]]:
        """Enter and remove columns until none qualifies, yielding each column moved and its F."""
        floor = max(tolerance, 1000 * _NOISE) * self.scatter.diagonals[0]
        significance_in = min(significance_in, significance_out)  # or a column would enter only to leave
        # Exact arithmetic cannot cycle; the limit is for an F that rounds to either side of its threshold.
        for _ in range(10 * min(self.scatter.right.shape)):
            if not (step := self._remove_worst(significance_out) or self._enter_best(significance_in, floor)):
                return
            yield step

    def _test(self, ratio: float, others: int) -> tuple[float, float]:
        """F and its p-value, for a column with this t / w given so many others."""
        from scipy.special import fdtrc

        freedom = self.rows - self.classes - others
        if freedom < 1 or ratio <= 1:
            return 0.0, np.inf
        statistic = float((ratio - 1) * freedom / (self.classes - 1))
        return statistic, float(fdtrc(self.classes - 1, freedom, statistic))

    def _enter_best(self, significance: float, floor: Floats) -> tuple[int, float] | None:
        within, total = self.residuals
        ratios = np.divide(total, within, out=np.zeros(len(total)), where=(within >= floor) & (within > 0))
        column = int((ratios >= ratios.max() * _TIE).argmax())
        statistic, p_value = self._test(ratios[column], len(self.chosen))
        if not p_value <= significance:
            return None
        count = len(self.chosen)
        cross = (self.scatter.right[:, column] * self.scatter.parts) @ self.factors.T
        contrasts = np.ones((2, count + 1))
        contrasts[:, :count] = -(self.inverses @ cross[:, :, None])[:, :, 0]
        contrasts /= np.sqrt(self.residuals[:, column, None])
        inverses = _outer(contrasts)
        inverses[:, :count, :count] += self.inverses
        self.inverses, self.factors = inverses, np.concatenate([self.factors, self.scatter.left(column)[None]])
        self.chosen.append(column)
        self.residuals -= self.scatter.explained(contrasts @ self.factors)
        self.residuals[:, column] = 0
        return column, statistic

    def _remove_worst(self, significance: float) -> tuple[int, float] | None:
        if len(self.chosen) < 3:  # each of the first two has passed a test at least as hard
            return None
        pivots = self.inverses.diagonal(axis1=1, axis2=2)
        ratios = pivots[0] / pivots[1]
        place = int(ratios.argmin())
        statistic, p_value = self._test(ratios[place], len(self.chosen) - 1)
        if p_value <= significance:
            return None
        column, kept = self.chosen.pop(place), np.arange(len(ratios)) != place
        contrasts = self.inverses[:, place] / np.sqrt(pivots[:, place, None])
        self.residuals += self.scatter.explained(contrasts @ self.factors)
        self.residuals[:, self.chosen] = 0
        self.residuals[:, column] = 1 / pivots[:, place]
        self.inverses = (self.inverses - _outer(contrasts))[:, kept].compress(kept, axis=2)
        self.factors = self.factors[kept]
        return column, statistic


class _Scatter:
    """Both scatter matrices, as products: row j of them is `(left(j) * parts) @ right`.

    `right` is the rows' deviations from their class means, above the class means' deviations from the grand
    mean. On a tall table, the first block is multiplied out, which makes it smaller.
    """

    def __init__(self, data: TrainingSet, weights: Floats) -> None:
        rows, columns = data.features.shape
        weights = np.maximum(weights, np.finfo(float).tiny)
        sizes = np.bincount(data.codes, weights)
        self.right = np.zeros((rows + len(sizes), columns))
        within, between = self.right[:rows], self.right[rows:]
        shares = weights / sizes[data.codes]
        class_deviations(data.features, data.codes, weights, shares, np.zeros(columns), within, between)
        between -= sizes / sizes.sum() @ between
        between *= np.sqrt(sizes)[:, None]

        self.tall = columns <= rows
        if self.tall:
            self.right = np.concatenate([gram(within.T), between])
        squares = self.right.diagonal() if self.tall else np.einsum("ij,ij->j", within, within)
        totals = squares + np.einsum("ij,ij->j", between, between)
        # A column that is constant within each class has an infinite F. The floor keeps it finite.
        self.diagonals = np.array([np.maximum(squares, _NOISE * totals), totals])
        self.parts = np.ones((2, len(self.right)))
        self.parts[0, -len(sizes) :] = 0

    def left(self, column: int) -> Floats:
        factor = self.right[:, column].copy()
        if self.tall:
            factor[: self.right.shape[1]] = 0
            factor[column] = 1
        return factor

    def explained(self, directions: Floats) -> Floats:
        """How much of each column's two sums of squares lies along two unit directions."""
        directions, projections = directions * self.parts, np.zeros(self.diagonals.shape)
        parallel_spans(
            lambda start, stop: project_twice(directions, self.right, start, *projections[:, start:stop]),
            self.right.shape[1],
            8 * int(np.count_nonzero(directions[1])),
            multiple=1024,
        )
        projections *= projections
        return projections


def _outer(vectors: Floats) -> Floats:
    return vectors[:, :, None] * vectors[:, None, :]
