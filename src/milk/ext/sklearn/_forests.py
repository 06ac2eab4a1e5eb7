"""Random forests as scikit-learn estimators."""

import math
from dataclasses import KW_ONLY
from numbers import Integral
from typing import Any

from milk._core.inputs import Rows
from milk._core.learner import Learner
from milk._core.options import check_count, check_number
from milk._core.record import record
from milk._runtime.types import Floats
from milk.ext.sklearn._base import LearnerEstimator, LearnerRegressor, Probabilities
from milk.supervised.randomforest import rf_learner, rf_regressor
from milk.supervised.tree import gini_gain, information_gain

_CRITERIA: dict[str, Any] = {"gini": gini_gain, "entropy": information_gain, "log_loss": information_gain}


@record
class _Forest(LearnerEstimator):
    _only_default = (
        "max_leaf_nodes",
        "min_impurity_decrease",
        "warm_start",
        "ccp_alpha",
        "monotonic_cst",
        "categorical_features",
    )

    n_estimators: int = 100
    _: KW_ONLY
    max_depth: int | None = None
    min_samples_split: int | float = 2
    min_samples_leaf: int | float = 1
    max_features: int | float | str | None = "sqrt"
    max_leaf_nodes: None = None
    min_impurity_decrease: float = 0.0
    bootstrap: bool = True
    oob_score: bool = False
    n_jobs: int | None = None
    random_state: Any = None
    verbose: int = 0
    warm_start: bool = False
    ccp_alpha: float = 0.0
    max_samples: int | float | None = None
    monotonic_cst: None = None
    categorical_features: None = None

    @property
    def feature_importances_(self) -> Floats:
        importances: Floats = self._model.importances
        return importances

    @property
    def oob_score_(self) -> float:
        if not self.oob_score:
            raise AttributeError("oob_score_ needs oob_score=True.")
        return math.nan if (score := self._oob_score()) is None else float(score)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def _oob_score(self) -> Any:
        raise NotImplementedError

    def _options(self, rows: int, width: int) -> dict[str, Any]:
        """The learner's keywords, for a table of this shape."""
        self._require("bootstrap", True, False)
        self._require("oob_score", False, self.bootstrap, cure="It needs bootstrap=True, and takes no scorer.")
        if not self.bootstrap:
            self._require("max_samples", None, cure="It needs bootstrap=True.")
        return {
            "rf": check_count("n_estimators", self.n_estimators),
            "frac": 1.0 if self.max_samples is None else self._amount("max_samples", rows) / rows,
            "R": self.random_state,
            "min_split": math.ceil(self._amount("min_samples_split", rows)),
            "min_leaf": math.ceil(self._amount("min_samples_leaf", rows)),
            "max_depth": self.max_depth,
            "subsample": min(max(self._features_tried(width), 1), width),
            "bootstrap": bool(self.bootstrap),
        }

    def _features_tried(self, width: int) -> int:
        if self.max_features is not None and not isinstance(self.max_features, str):
            return int(self._amount("max_features", width))
        named = {"sqrt": math.isqrt(width), "log2": width.bit_length() - 1, None: width}
        self._require("max_features", *named, cure="It may also be a count or a share.")
        return named[self.max_features]

    def _amount(self, name: str, whole: int) -> float:
        """A parameter that is a count if it is an int, and a share of the `whole` if it is a float."""
        if isinstance(value := getattr(self, name), Integral):
            return check_count(name, value)
        return check_number(name, value, above=0, most=1) * whole


@record
class RandomForestClassifier(_Forest, Probabilities):
    """`rf_learner`: a random forest, in which NaN is a missing value.

    Parameters
    ----------
    n_estimators, criterion, max_depth, min_samples_split, min_samples_leaf, max_features, bootstrap, max_samples
        As in scikit-learn.
    class_weight : 'balanced' or mapping, optional
    oob_score : bool
        Whether to give `oob_score_`, the out-of-bag accuracy.
    random_state : int or random generator, optional
    n_jobs : int, optional
        The most threads to use. By default, every core.
    verbose
        It has no effect.
    max_leaf_nodes, min_impurity_decrease, ccp_alpha
        Only their defaults are supported.
    warm_start, monotonic_cst, categorical_features
        Likewise.
    """

    _: KW_ONLY
    criterion: str = "gini"
    class_weight: Any = None

    def _oob_score(self) -> Any:
        return self._model.oob_accuracy

    def _learner(self, X: Floats) -> tuple[Learner, Rows]:
        self._require("criterion", *_CRITERIA)
        options = self._options(*X.shape)
        return rf_learner(**options, criterion=_CRITERIA[self.criterion], class_weight=self.class_weight), X


@record
class RandomForestRegressor(_Forest, LearnerRegressor):
    """`rf_regressor`. Its parameters are those of `RandomForestClassifier`, and `oob_score_` is the out-of-bag R².

    Parameters
    ----------
    criterion : {'squared_error', 'friedman_mse'}
        They choose the same splits.
    max_features : int, float, 'sqrt', 'log2' or None
        By default, every split tries all the features.
    """

    _: KW_ONLY
    criterion: str = "squared_error"
    max_features: int | float | str | None = 1.0

    def _oob_score(self) -> Any:
        return self._model.oob_r2

    def _learner(self, X: Floats) -> tuple[Learner, Rows]:
        self._require("criterion", "squared_error", "friedman_mse")
        return rf_regressor(**self._options(*X.shape)), X
