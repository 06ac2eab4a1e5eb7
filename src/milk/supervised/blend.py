"""Blends of learners, and `autolearner` and `defaultregressor`, the most accurate learners here."""

from collections.abc import Sequence
from dataclasses import KW_ONLY
from typing import Any

import numpy as np

from milk._core.data import TrainingSet
from milk._core.inputs import Rows, as_examples, as_matrix
from milk._core.learner import Learner, Wants, as_learner
from milk._core.model import MatrixModel, Model, ProbabilisticClassifier, Regressor
from milk._core.randomness import RandomSource
from milk._core.record import record
from milk._core.soundness import check_array, require
from milk._core.targets import ClassWeight, Numbers, Target, check_class_weight
from milk._runtime.threads import parallel_map
from milk._runtime.types import Floats
from milk.supervised._auto.pooling_learner import PoolingLearner
from milk.supervised._composite import Composite


@record
class autolearner(PoolingLearner):
    """The most accurate classifier: a blend of boosted trees, kernel ridge regression and an additive model.

    It takes arrays, and frames with categories and free text. NaN and infinity are missing values. Each member is
    cross-validated, and those that lower the held-out loss are refitted to all the rows. The model has calibrated
    `probabilities(rows)`, and lists its members in `models`, `names` and `shares`.

    Parameters
    ----------
    class_weight : 'balanced' or mapping, optional
        How much the rows of each class count, in the members and in the blend.
    categorical : sequence, optional
        Columns of numbers that are codes for categories: their positions, their names, or a mask.
    R : int, random generator or None
        Seeds the folds and the members.

    Examples
    --------
    >>> import milk
    >>> features, labels = milk.datasets.load("wine")
    >>> model = milk.autolearner().train(features[::2], labels[::2])
    >>> bool((model.apply_many(features[1::2]) == labels[1::2]).mean() > 0.95)
    True
    """

    _: KW_ONLY
    class_weight: ClassWeight = None
    categorical: Any = None
    R: RandomSource = 0

    def _check(self) -> None:
        check_class_weight(self.class_weight)


@record
class defaultregressor(PoolingLearner):
    """The most accurate regressor: the blend of `autolearner`, for numbers.

    If the target is skewed and never negative, some members learn its log. A few wild values in the target, far beyond
    all the others, are moved to the nearest sound one. If a linear formula of the columns gives the target in every
    row, the model is that formula.

    Parameters
    ----------
    categorical : sequence, optional
        Columns of numbers that are codes for categories: their positions, their names, or a mask.
    R : int, random generator or None
        Seeds the folds and the members.

    Examples
    --------
    >>> import milk
    >>> x = np.linspace(0, 6, 200)
    >>> milk.defaultregressor().train(x, np.sin(x)).apply_many([np.pi / 2]).round(1)
    array([1.])
    """

    _target = Numbers
    _follows_formulas = True

    _: KW_ONLY
    categorical: Any = None
    R: RandomSource = 0


@record
class MeanOfModels(Model):
    """`models` that take the same rows, each with its weight in `shares`."""

    models: list[Model]
    shares: Floats

    def _check(self) -> None:
        super()._check()
        check_array("shares", self.shares, len(self.models))
        require((self.shares >= 0).all() and abs(self.shares.sum() - 1) < 1e-9, "shares must sum to 1")

    def _first_readers(self) -> Sequence[Model]:
        return self.models

    def _read(self, rows: Any) -> Rows:
        """As they are, since each model has its own form."""
        examples = as_examples(rows)
        self.models[0]._read(examples)
        return examples


@record
class BlendModel(MeanOfModels, ProbabilisticClassifier):
    """The mean of the probabilities of `models`, each with its weight in `shares`."""

    def _check(self) -> None:
        super()._check()
        for model in self.models:
            require(len(model._classes()) == len(self.classes), "the models must have the same classes")
            require(model._has_probabilities(), "the models must give probabilities")

    def _probabilities(self, rows: Rows) -> Floats:
        return np.average([model._probabilities(model._read(rows)) for model in self.models], 0, self.shares)


@record
class BlendRegressor(MeanOfModels, Regressor):
    """The mean of the predictions of `models`, each with its weight in `shares`."""

    def _values(self, rows: Rows) -> Floats:
        return np.average([model._values(model._read(rows)) for model in self.models], 0, self.shares)


@record
class AutoModel(MatrixModel, BlendModel):
    """The model that `autolearner` gave in milk 1.0: its `models` are the default classifier's and a forest's."""

    def _read(self, rows: Any) -> Rows:
        matrix = as_matrix(rows, "features", allow="anything", columns=self.width)
        return np.where(np.isinf(matrix), np.nan, matrix)


@record
class blend_learner(Composite):
    """Average the probabilities of several classifiers, or the predictions of several regressors.

    An option is named as in `ctransforms`.

    Examples
    --------
    >>> import milk
    >>> from milk.supervised import tree_learner
    >>> from milk.supervised.randomforest import rf_learner
    >>> features, labels = milk.datasets.load("iris")
    >>> model = blend_learner(tree_learner(), rf_learner(R=0)).train(features, labels)
    >>> model.probabilities(features[:1]).round(1)
    array([[1., 0., 0.]])
    """

    learners: list[Any]

    def __init__(self, *learners: Any) -> None:
        self.learners = list(learners)
        self._check()

    def _check(self) -> None:
        super()._check()
        if len({as_learner(learner)._target for learner in self.learners} - {None}) > 1:
            raise TypeError("blend_learner takes classifiers or regressors, not both.")

    @property
    def _target(self) -> type[Target] | None:
        return next(filter(None, (as_learner(learner)._target for learner in self.learners)), None)

    @property
    def _wants(self) -> Wants:
        """What all the members want, or else what any of them can take."""
        wanted = {as_learner(learner)._wants for learner in self.learners}
        return "smooth" if "smooth" in wanted else "ordered" if "ordered" in wanted else "raw"

    def _read(self, features: Any) -> Rows:
        return as_examples(features)

    def _fit(self, data: TrainingSet) -> BlendModel | BlendRegressor:
        numbers = isinstance(data.target, Numbers)

        def fit(learner: Learner) -> Model:
            model = learner._fit(data.with_features(learner._read(data.features)))
            if not numbers and not model._has_probabilities():
                raise TypeError(f"blend_learner averages probabilities, but the model of {learner!r} has none.")
            return model

        models = parallel_map(fit, self.learners, parallel=self._threadable())
        shares = np.full(len(models), 1 / len(models))
        return BlendRegressor(models, shares) if numbers else BlendModel(data.classes, models, shares)
