"""Blends of classifiers, and `autolearner`, the most accurate learner here."""

from dataclasses import field
from typing import Any

import numpy as np

from milk._core.data import ClassWeight, TrainingSet, check_class_weight
from milk._core.inputs import Rows, as_matrix, as_sequence
from milk._core.learner import Learner, as_learner
from milk._core.model import MatrixModel, Model, ProbabilisticClassifier
from milk._core.record import record
from milk._core.soundness import check_array, require
from milk._core.threads import parallel_map
from milk._kernels.types import Floats
from milk.supervised.classifier import set_option_among, weights_among
from milk.supervised.defaultlearner import defaultlearner
from milk.supervised.randomforest import rf_learner


@record
class BlendModel(ProbabilisticClassifier):
    """The mean of the probabilities of `models`, each with its weight in `shares`."""

    models: list[Model]
    shares: Floats

    def _check(self) -> None:
        super()._check()
        check_array("shares", self.shares, len(self.models))
        require((self.shares >= 0).all() and abs(self.shares.sum() - 1) < 1e-9, "shares must sum to 1")
        for model in self.models:
            require(len(model._classes()) == len(self.classes), "the models must have the same classes")
            require(hasattr(model._public(), "probabilities"), "the models must give probabilities")

    def _read(self, rows: Any) -> Rows:
        return as_sequence(rows, "features")

    def _probabilities(self, rows: Rows) -> Floats:
        mean = np.zeros((len(rows), len(self.classes)))
        for model, share in zip(self.models, self.shares, strict=True):
            mean += share * np.asarray(model._public().probabilities(rows))
        return mean


@record
class blend_learner(Learner):
    """Average the probabilities of several classifiers. An option is named as in `ctransforms`.

    Examples
    --------
    >>> import milk
    >>> from milk.supervised import tree_learner
    >>> features, labels = milk.datasets.load("iris")
    >>> model = blend_learner(tree_learner(), rf_learner(R=0)).train(features, labels)
    >>> model.probabilities(features[:1]).round(1)
    array([[1., 0., 0.]])
    """

    learners: list[Any]

    def __init__(self, *learners: Any) -> None:
        self.learners = list(learners)
        self._check()

    def __repr__(self) -> str:
        return f"blend_learner({', '.join(map(repr, self.learners))})"

    def _check(self) -> None:
        if not [as_learner(learner) for learner in self.learners]:
            raise ValueError("blend_learner needs at least one learner.")

    def _pass_on(self, name: Any, value: Any) -> None:
        set_option_among(self.learners, name, value, "blend_learner", "learner")

    def _read(self, features: Any) -> Rows:
        return as_sequence(features, "features")

    def _weights(self, data: TrainingSet) -> Floats | None:
        return weights_among(self.learners, data)

    def _fit(self, data: TrainingSet) -> BlendModel:
        def fit(learner: Learner) -> Model:
            model = learner._fit(data.with_features(learner._read(data.features)))
            if not hasattr(model._public(), "probabilities"):
                raise TypeError(f"blend_learner averages probabilities, but the model of {learner!r} has none.")
            return model

        models = parallel_map(fit, self.learners, parallel=self._threadable())
        return BlendModel(data.classes, models, np.full(len(models), 1 / len(models)))


@record
class AutoModel(MatrixModel, BlendModel):
    """The model of `autolearner`: its `models` are the default classifier's and the forest's."""

    def _read(self, rows: Any) -> Rows:
        return _without_infinity(as_matrix(rows, "features", allow="anything", columns=self.width))

    def _probabilities(self, rows: Rows) -> Floats:
        members: list[Any] = self.models
        each = [model._probabilities(model._read(rows)) for model in members]
        mean: Floats = np.average(each, axis=0, weights=self.shares)
        return mean


@record
class autolearner(Learner):
    """The default classifier blended with a forest. It is deterministic, and NaN and infinity are missing values.

    Parameters
    ----------
    class_weight : 'balanced' or mapping, optional
        How much the rows of each class count, in both models and in the blend.

    Examples
    --------
    >>> import milk
    >>> features, labels = milk.datasets.load("wine")
    >>> model = milk.autolearner().train(features[::2], labels[::2])
    >>> bool((model.apply_many(features[1::2]) == labels[1::2]).mean() > 0.95)
    True
    """

    class_weight: ClassWeight = field(default=None, kw_only=True)

    def _check(self) -> None:
        check_class_weight(self.class_weight)

    def _read(self, features: Any) -> Rows:
        return _without_infinity(as_matrix(features, "features", allow="anything"))

    def _fit(self, data: TrainingSet) -> AutoModel:
        members = defaultlearner(class_weight=self.class_weight), rf_learner(200, R=0, class_weight=self.class_weight)
        models = parallel_map(lambda member: member._fit(data), members)
        return AutoModel(data.classes, models, np.full(2, 0.5), width=data.features.shape[1])


def _without_infinity(features: Floats) -> Floats:
    infinite = np.isinf(features)
    return np.where(infinite, np.nan, features) if infinite.any() else features
