"""Linear and kernel ridge regression."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, Self

import numpy as np

from milk._core.answers import Answers
from milk._core.data import TrainingSet
from milk._core.learner import Learner
from milk._core.model import MatrixModel, Regressor
from milk._core.options import check_number
from milk._core.randomness import RandomSource
from milk._core.record import record
from milk._core.soundness import check_array
from milk._core.targets import Numbers
from milk._numeric.linalg.products import cross, gram, safe_unit
from milk._runtime.threads import parallel_map, serial_blas
from milk._runtime.types import Floats
from milk.supervised._auto.candidate import Family
from milk.supervised._auto.kernel_member import kernel_ridge
from milk.supervised._auto.pooling_learner import PoolingLearner

_FOLDS = 5
_ALPHAS = 50  # that cross-validation tries, spread over the eigenvalues
_GRADED = 1e-10  # a singular value below this share of the largest has few sound digits


@record
class RidgeModel(MatrixModel, Regressor):
    """Predicts `rows @ coefficients + intercept`. `alpha` is the penalty with which it was fitted."""

    coefficients: Floats
    intercept: float
    alpha: float

    def _check(self) -> None:
        super()._check()
        check_array("coefficients", self.coefficients, self.width)
        check_number("intercept", self.intercept)

    def _values(self, rows: Floats) -> Floats:
        values: Floats = np.einsum("rc,c->r", rows, self.coefficients) + self.intercept
        return values


@record
class ridge_regressor(Learner):
    """Least squares with a penalty of `alpha` times the squared coefficients. The intercept is not penalised.

    The columns are used as they are, so scale them first if their units differ. The model has `coefficients`,
    `intercept` and `alpha`.

    Parameters
    ----------
    alpha : float, optional
        The penalty, which may be 0. By default, cross-validation chooses it.

    Examples
    --------
    >>> model = ridge_regressor().train([[0, 1], [1, 0], [2, 2], [3, 1], [4, 4], [5, 0]], [1, 3, 5, 7, 9, 11])
    >>> round(model.apply([10, 3]), 2)
    21.0
    """

    _target = Numbers

    alpha: float | None = None

    def _check(self) -> None:
        if self.alpha is not None:
            check_number("alpha", self.alpha, least=0)

    def _fit(self, data: TrainingSet) -> RidgeModel:
        return self._fit_with_held_out(data)[0]

    def _fit_with_held_out(self, data: TrainingSet) -> tuple[RidgeModel, Answers | None]:
        unit, size = _safe_unit_of(data.features), _safe_unit_of(data.values)
        rows, values = np.divide(data.features, unit, dtype=float), data.values / size
        weights = np.ones(len(data)) if data.weights is None else data.weights
        with serial_blas():
            path, held_out = _RidgePath.of(rows, values, weights), None
            if self.alpha is None:
                alpha, held_out = _cross_validate(data, rows, values, weights, path.alphas())
            else:
                alpha = self.alpha / unit / unit
            coefficients, intercepts = path.solutions(np.array([alpha]))
        model = RidgeModel(
            coefficients=coefficients[:, 0] * size / unit,
            intercept=float(intercepts[0] * size),
            alpha=float(alpha) * unit * unit,
            width=rows.shape[1],
        )
        return model, None if held_out is None else Answers(held_out * size)


@record
class kernel_regressor(PoolingLearner):
    """Kernel ridge regression, with the kernel, each column's scale and the ridge learnt from the data.

    It takes arrays, and frames with categories and text. NaN and infinity are missing values. The model keeps the
    training rows. A long table is divided into overlapping regions, so time grows in step with the rows. The options
    are those of `defaultregressor`.

    Examples
    --------
    >>> x = np.linspace(0, 6, 100)
    >>> round(kernel_regressor().train(x, np.sin(x)).apply([np.pi / 2]), 1)
    1.0
    """

    _target = Numbers

    _: KW_ONLY
    categorical: Any = None
    R: RandomSource = 0

    def _families(self, data: TrainingSet) -> Sequence[Family]:
        return [kernel_ridge]


@dataclass(frozen=True, eq=False)
class _RidgePath:
    """The solutions for every penalty at once: `axes @ (projections / (eigenvalues + alpha))`."""

    centre: Floats
    mean: float
    axes: Floats
    eigenvalues: Floats
    projections: Floats

    @classmethod
    def of(cls, rows: Floats, values: Floats, weights: Floats) -> Self:
        centre, mean = weights @ rows / weights.sum(), float(np.average(values, weights=weights))
        centred: Floats = rows - centre
        targets: Floats = np.sqrt(weights) * (values - mean)
        centred *= np.sqrt(weights)[:, None]
        if is_tall := len(rows) > rows.shape[1]:
            centred[:, np.ptp(rows, axis=0) == 0] = 0  # and not the rounding error of its mean
            centred, targets = _square_problem(centred, targets)
        left, singular, right = np.linalg.svd(centred, full_matrices=False)
        kept = singular > 1e-14 * singular.max(initial=0)
        if is_tall and not (singular > _GRADED * singular.max(initial=0)).all():
            left, singular, right = _graded_svd(centred)
            kept = singular > 0
        return cls(centre, mean, right[kept].T, singular[kept] ** 2, (singular * (targets @ left))[kept])

    def alphas(self) -> Floats:
        """From a penalty that leaves nothing, down to one that changes nothing."""
        eigenvalues = self.eigenvalues if len(self.eigenvalues) else np.ones(1)
        return np.geomspace(1e3 * eigenvalues.max(), 1e-6 * eigenvalues.min(), _ALPHAS)

    def solutions(self, alphas: Floats) -> tuple[Floats, Floats]:
        """The coefficients (columns × alphas) and the intercepts."""
        coefficients = self.axes @ (self.projections[:, None] / (self.eigenvalues[:, None] + alphas))
        return coefficients, self.mean - self.centre @ coefficients


def _safe_unit_of(values: Floats) -> float:
    return safe_unit(float(max(values.max(), -values.min())))


def _square_problem(rows: Floats, targets: Floats) -> tuple[Floats, Floats]:
    """At most one row for each column, with the same squared errors but for a constant.

    They come from the columns' correlations, so that a column in small units loses no digits beside a large one.
    """
    products = gram(rows.T)
    lengths = np.sqrt(products.diagonal()) + 1e-150
    eigenvalues, axes = np.linalg.eigh(products / lengths / lengths[:, None])
    kept = eigenvalues > 1e-13 * eigenvalues.max()
    roots, axes = np.sqrt(eigenvalues[kept]), axes[:, kept].T
    return roots[:, None] * axes * lengths, axes @ (targets @ rows / lengths) / roots


def _graded_svd(rows: Floats) -> tuple[Floats, Floats, Floats]:
    """The SVD of independent rows by Jacobi's method, which is slower but exact whatever the units of the columns."""
    from scipy.linalg.lapack import dgejsv

    singular, right, left, scale, *_ = dgejsv(rows.T.astype(np.float64), joba=2, jobr=0, jobp=1)
    return left, singular * (scale[0] / scale[1]), right.T


def _cross_validate(
    data: TrainingSet, rows: Floats, values: Floats, weights: Floats, alphas: Floats
) -> tuple[float, Floats | None]:
    """The best of `alphas`, and its held-out predictions. If nothing can be held out, one from the middle."""
    if not (folds := data.folds(_FOLDS)).can_hold_out:
        return alphas[len(alphas) // 2], None

    def predict(fold: int) -> Floats:
        train, test = folds.train(fold), folds.test(fold)
        coefficients, intercepts = _RidgePath.of(rows[train], values[train], weights[train]).solutions(alphas)
        return cross(rows[test], coefficients.T) + intercepts

    tests = [folds.test(fold) for fold in range(len(folds))]
    tested, predictions = np.concatenate(tests), np.concatenate(parallel_map(predict, range(len(folds))))
    best = np.argmin(weights[tested] @ np.square(predictions - values[tested, None]))
    return alphas[best], Answers.gather([Answers(predictions[:, best])], [tested], len(data)).values
