"""Gradient boosting as scikit-learn estimators."""

from dataclasses import KW_ONLY
from typing import Any

from milk._core.inputs import Rows
from milk._core.learner import Learner
from milk._core.options import check_count, check_number
from milk._core.record import record
from milk._runtime.types import Floats
from milk.ext.sklearn._base import LearnerEstimator, LearnerRegressor, Probabilities
from milk.supervised._boosting.binning import MOST_BINS
from milk.supervised._boosting.boosted_trees import MOST_DEPTH
from milk.supervised.boosting import gb_learner, gb_regressor

_AUTO_STOPPING_ROWS = 10_000


@record
class _Boosting(LearnerEstimator):
    _only_default = ("monotonic_cst", "interaction_cst", "warm_start", "scoring")
    _takes_categories = True

    _: KW_ONLY
    learning_rate: float = 0.1
    max_iter: int = 100
    max_leaf_nodes: int | None = 31
    max_depth: int | None = None
    min_samples_leaf: int = 20
    l2_regularization: float = 0.0
    max_features: float = 1.0
    max_bins: int = MOST_BINS
    categorical_features: Any = "from_dtype"
    monotonic_cst: None = None
    interaction_cst: None = None
    warm_start: bool = False
    early_stopping: bool | str = "auto"
    scoring: str = "loss"
    validation_fraction: float | None = 0.1
    n_iter_no_change: int = 10
    tol: float = 1e-7
    verbose: int = 0
    random_state: Any = None

    @property
    def n_iter_(self) -> int:
        return int(self._model.rounds)

    @property
    def feature_importances_(self) -> Floats:
        importances: Floats = self._model.importances
        return importances

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def _options(self, rows: int) -> dict[str, Any]:
        """The learner's keywords, for so many rows."""
        self._require("early_stopping", "auto", True, False)
        stops = rows > _AUTO_STOPPING_ROWS if self.early_stopping == "auto" else self.early_stopping
        rounds = check_count("max_iter", self.max_iter)
        from_dtype = isinstance(self.categorical_features, str) and self.categorical_features == "from_dtype"
        return {
            "rounds": None if stops else rounds,
            "most_rounds": rounds,
            "rate": check_number("learning_rate", self.learning_rate, above=0, most=2),
            "depth": self._depth(),
            "symmetric": False,
            "min_leaf": check_count("min_samples_leaf", self.min_samples_leaf),
            "l2": check_number("l2_regularization", self.l2_regularization, least=0),
            "column_share": check_number("max_features", self.max_features, above=0, most=1),
            "bins": check_count("max_bins", self.max_bins, least=2, most=MOST_BINS),
            "row_share": 1.0,
            "categorical": None if from_dtype else self.categorical_features,
            "R": self.random_state,
        }

    def _depth(self) -> int:
        """milk's trees grow a level at a time, so a number of leaves is rounded up to a whole level."""
        limits = [MOST_DEPTH]
        if self.max_depth is not None:
            limits.append(check_count("max_depth", self.max_depth))
        if self.max_leaf_nodes is not None:
            limits.append((check_count("max_leaf_nodes", self.max_leaf_nodes, least=2) - 1).bit_length())
        return min(limits)


@record
class HistGradientBoostingClassifier(_Boosting, Probabilities):
    """`gb_learner`: boosted trees, in which NaN is a missing value. A frame's strings and categories are categories.

    Parameters
    ----------
    loss, learning_rate, max_iter, max_depth, l2_regularization, max_features, max_bins, class_weight
        As in scikit-learn.
    categorical_features : 'from_dtype' or sequence
        Further columns that are categories: names, positions or a mask. A category may have any number of levels.
    max_leaf_nodes : int or None
        It is rounded up to a power of two, and limits the depth: 31 allows five levels. No tree has over sixteen.
    min_samples_leaf : int
        Rows count by their weight and their hessian, as a share of the mean.
    early_stopping : 'auto' or bool
        Whether to choose the number of rounds, up to `max_iter`, on held-out rows, and then train on all the rows.
        'auto' does so above 10,000 rows.
    random_state : int or random generator, optional
    validation_fraction, n_iter_no_change, tol, verbose
        They have no effect: milk has its own rule for stopping.
    monotonic_cst, interaction_cst, warm_start, scoring
        Only their defaults are supported.

    Examples
    --------
    >>> rows, labels = [[x] for x in range(100)], [x >= 50 for x in range(100)]
    >>> HistGradientBoostingClassifier().fit(rows, labels).predict([[10], [90]]).tolist()
    [False, True]
    """

    loss: str = "log_loss"
    _: KW_ONLY
    class_weight: Any = None

    def decision_function(self, X: Any) -> Floats:
        """For two classes, the log odds of the second. For more, a score for each, whose softmax is `predict_proba`."""
        with self._threads():
            rows = self._rows(X)
            scores: Floats = self.model_._scores(rows)
            return scores[:, 0] if len(self.classes_) == 2 else scores

    def _learner(self, X: Any) -> tuple[Learner, Rows]:
        self._require("loss", "log_loss")
        return gb_learner(**self._options(len(X)), class_weight=self.class_weight), X


@record
class HistGradientBoostingRegressor(_Boosting, LearnerRegressor):
    """`gb_regressor`: boosted trees. The other parameters are those of `HistGradientBoostingClassifier`.

    Parameters
    ----------
    loss : {'squared_error', 'absolute_error', 'quantile'}
    quantile : float, optional
        For `loss='quantile'`: which one, between 0 and 1.
    """

    loss: str = "squared_error"
    _: KW_ONLY
    quantile: float | None = None

    def _learner(self, X: Any) -> tuple[Learner, Rows]:
        self._require("loss", "squared_error", "absolute_error", "quantile")
        loss = check_number("quantile", self.quantile) if self.loss == "quantile" else self.loss.removesuffix("_error")
        return gb_regressor(**self._options(len(X)), loss=loss), X
