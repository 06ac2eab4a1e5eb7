"""Blends of classifiers, and `autolearner`, the most accurate learner here."""

from collections.abc import Sequence
from dataclasses import field
from typing import Any

import numpy as np

from milk._core.data import ClassWeight, TrainingSet, check_class_weight
from milk._core.inputs import Rows, as_matrix, as_sequence
from milk._core.learner import Learner
from milk._core.model import MatrixModel, Model, ProbabilisticClassifier
from milk._core.randomness import RandomSource
from milk._core.record import record
from milk._core.soundness import check_array, require
from milk._runtime.threads import parallel_map
from milk._runtime.types import Floats, Ints
from milk.supervised._composite import Composite
from milk.supervised._trees.ensemble import scaled_weights
from milk.supervised.defaultlearner import defaultlearner
from milk.supervised.randomforest import rf_learner

_TREES = 200
_USUAL_SHARE = 0.3  # the SVM's. It is under half since its votes are the bolder, and tuning has flattered them.
_CAUTION = 30.0  # the weight of that share, in squared differences between the two models: a few hundred rows' worth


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
            require(model._has_probabilities(), "the models must give probabilities")

    def _first_readers(self) -> Sequence[Model]:
        return self.models

    def _read(self, rows: Any) -> Rows:
        """As they are, since each model has its own form."""
        examples = as_sequence(rows, "features")
        self.models[0]._read(examples)
        return examples

    def _probabilities(self, rows: Rows) -> Floats:
        mean = np.zeros((len(rows), len(self.classes)))
        for model, share in zip(self.models, self.shares, strict=True):
            mean += share * np.asarray(model._public().probabilities(rows))
        return mean


@record
class blend_learner(Composite):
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

    def _read(self, features: Any) -> Rows:
        return as_sequence(features, "features")

    def _fit(self, data: TrainingSet) -> BlendModel:
        def fit(learner: Learner) -> Model:
            model = learner._fit(data.with_features(learner._read(data.features)))
            if not model._has_probabilities():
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
    """The default classifier blended with a forest. NaN and infinity are missing values.

    The model's `shares` say how much each of the two counts. They are fitted to the predictions that training
    makes anyway for rows it has held out: the SVM's in tuning, and the forest's out of bag.

    Parameters
    ----------
    class_weight : 'balanced' or mapping, optional
        How much the rows of each class count, in both models and in the blend.
    R : int, random generator or None
        Seeds the forest.

    Examples
    --------
    >>> import milk
    >>> features, labels = milk.datasets.load("wine")
    >>> model = milk.autolearner().train(features[::2], labels[::2])
    >>> bool((model.apply_many(features[1::2]) == labels[1::2]).mean() > 0.95)
    True
    """

    class_weight: ClassWeight = field(default=None, kw_only=True)
    R: RandomSource = field(default=0, kw_only=True)

    def _check(self) -> None:
        check_class_weight(self.class_weight)

    def _read(self, features: Any) -> Rows:
        return _without_infinity(as_matrix(features, "features", allow="anything"))

    def _fit(self, data: TrainingSet) -> AutoModel:
        members: tuple[defaultlearner | rf_learner, ...] = (
            defaultlearner(class_weight=self.class_weight),
            rf_learner(_TREES, R=self.R, class_weight=self.class_weight),
        )
        (svm, by_svm), (forest, by_forest) = parallel_map(lambda member: member._fit_with_held_out(data), members)
        share, evidence = _USUAL_SHARE, _evidence(data, self._weights(data))
        if by_svm and by_forest:
            share = _first_share(by_svm.probabilities, by_forest.probabilities, data.codes, evidence)
        return AutoModel(data.classes, [svm, forest], np.array([share, 1 - share]), width=data.features.shape[1])


def _evidence(data: TrainingSet, weights: Floats | None) -> Floats:
    """Weights that sum to the number of independent rows: uneven weights make that fewer, and an origin is one."""
    weights = scaled_weights(weights, len(data))
    units = weights if data.origins is None else np.bincount(data.origins, weights)
    evidence: Floats = weights * (units.sum() / np.square(units).sum())
    return evidence


def _first_share(first: Any, second: Any, codes: Ints, evidence: Floats) -> float:
    """The mixture of two models' held-out probabilities with the least Brier score: a ridge regression."""
    rows = np.flatnonzero(~np.isnan(first[:, 0] + second[:, 0]))
    differences, misses = first[rows] - second[rows], -second[rows]
    misses[np.arange(len(rows)), codes[rows]] += 1
    weighed = evidence[rows, None] * differences
    share = ((weighed * misses).sum() + _CAUTION * _USUAL_SHARE) / ((weighed * differences).sum() + _CAUTION)
    return float(np.clip(share, 0, 1))


def _without_infinity(features: Floats) -> Floats:
    infinite = np.isinf(features)
    return np.where(infinite, np.nan, features) if infinite.any() else features
