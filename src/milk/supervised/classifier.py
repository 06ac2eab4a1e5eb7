"""Pipelines: each step learns from what the steps before it give."""

import itertools
from collections.abc import Sequence
from typing import Any, Protocol, Self, runtime_checkable

import numpy as np

from milk._core.data import TrainingSet
from milk._core.folds import Folds
from milk._core.inputs import Rows, as_matrix
from milk._core.labels import rows_by_code
from milk._core.learner import Learner, Wants, as_learner
from milk._core.metrics import Needs
from milk._core.model import Classifier, Model
from milk._core.record import record, same
from milk._core.soundness import require
from milk._core.targets import Target
from milk._core.validation import OneClassModel, fit_fold
from milk._runtime.types import Array, Floats, Ints
from milk.supervised._composite import Composite
from milk.supervised._multiclass.problems import ProblemSolver, solver_of
from milk.supervised._tuning.trials import Trial, predict_one_fold, trial_of
from milk.supervised.normalise import normaliselabels

__all__ = ["ctransforms", "normaliselabels"]


class MarginReader:
    """A step, or its model, that takes a classifier's margins, whatever that classifier's `apply` gives."""

    _only_takes_signs = False
    """Whether it leaves the classifier's predictions as they are."""

    def _read(self, rows: Any) -> Rows:
        return as_matrix(rows, "margins", columns=1).astype(np.float64, copy=False)


@runtime_checkable
class Calibrator(Protocol):
    """A step that learns from the held-out margins of the step before it."""

    def _fit_after(self, before: Learner, given: TrainingSet, margins: TrainingSet) -> Model: ...


@record
class PipelineModel(Model):
    """Passes each row through `models` in turn. It has the last one's `classes` and `probabilities`, if any."""

    steps: tuple[Model, ...]

    def _check(self) -> None:
        require(self.steps, "there must be a step")

    @property
    def models(self) -> list[Any]:
        return [step._public() for step in self.steps]

    def __getitem__(self, index: int) -> Any:
        return self.models[index]

    def __len__(self) -> int:
        return len(self.steps)

    @property
    def classes(self) -> Array:
        classes: Array = self.steps[-1].classes  # type: ignore[attr-defined]
        return classes

    @property
    def probabilities(self) -> Any:
        """A function that gives, for each of some rows, the probability of each of `classes`."""
        last = self.models[-1].probabilities
        return lambda rows: last(self._last_input(self._read_table(rows)))

    def _has_probabilities(self) -> bool:
        return self.steps[-1]._has_probabilities()

    def _probabilities(self, rows: Rows) -> Floats:
        return self.steps[-1]._probabilities(self._last_input(rows))

    def _values(self, rows: Rows) -> Floats:
        return self.steps[-1]._values(self._last_input(rows))

    def _last_input(self, rows: Rows) -> Rows:
        for step, following in itertools.pairwise(self.steps):
            rows = _handed_on(step, rows, following)
        return rows

    def _first_readers(self) -> Sequence[Model]:
        return self.steps[:1]

    def _read(self, rows: Any) -> Rows:
        return self.steps[0]._read(rows)

    def _outputs(self, rows: Rows) -> Any:
        return self.steps[-1]._outputs(self._last_input(rows))

    def _classes(self) -> Array:
        return self.steps[-1]._classes()

    def _codes(self, rows: Rows) -> Ints:
        return self.steps[-1]._codes(self._last_input(rows))

    def _codes_among(self, classes: Array, rows: Any) -> Ints:
        return self.steps[-1]._codes_among(classes, self._last_input(self._read(rows)))

    def _margins(self, rows: Rows) -> Floats:
        return self.steps[-1]._margins(self._last_input(rows))


@record
class ctransforms(Composite):
    """A pipeline of learners. An option is named `(step, name)`, or by its name alone if only one step has it.

    >>> import milk
    >>> from milk.supervised import normalise, svm, svm_simple
    >>> pipeline = ctransforms(normalise.zscore_normalise(), svm_simple(1.0, svm.dot_kernel()))
    >>> pipeline.set_option((1, "C"), 4.0)
    >>> features, labels = milk.datasets.load("wine")
    >>> pipeline.train(features, labels).apply(features[100])
    1
    """

    _member = "step"

    transforms: list[Any]

    def __init__(self, *learners: Any) -> None:
        self.transforms = list(learners)
        self._check()

    def _read(self, features: Any) -> Rows:
        return self.transforms[0]._read(features)

    def _needs_labels(self) -> bool:
        return any(step._needs_labels() for step in self.transforms)

    def _require_single_labels(self) -> None:
        as_learner(self.transforms[-1])._require_single_labels()

    @property
    def _target(self) -> type[Target] | None:
        return as_learner(self.transforms[-1])._target

    @property
    def _wants(self) -> Wants:
        return as_learner(self.transforms[0])._wants

    def _fit(self, data: TrainingSet) -> PipelineModel:
        models = [self.transforms[0]._fit(data)]
        for before, step in itertools.pairwise(self.transforms):
            given, data = data, data.with_features(_handed_on(models[-1], models[-1]._read(data.features), step))
            if isinstance(step, Calibrator) and _has_margins(models[-1]):
                models.append(step._fit_after(before, given, data))
            else:
                models.append(step._fit(data))
        return PipelineModel(tuple(models))

    def _problem_solver(self) -> ProblemSolver | None:
        only_signs = all(isinstance(step, MarginReader) and step._only_takes_signs for step in self.transforms[1:])
        return solver_of(self.transforms[0]) if only_signs else None

    @classmethod
    def _trial(cls, variants: Sequence[Self], data: TrainingSet, folds: Folds, needs: Needs) -> Trial:
        if all(len(variant.transforms) == 1 or variant._problem_solver() for variant in variants):
            return trial_of([variant.transforms[0] for variant in variants], data, folds, needs)
        if any(len(each.transforms) == 1 or isinstance(each.transforms[1], Calibrator) for each in variants):
            return Trial(variants, data, folds, needs)
        return _PipelineTrial(variants, data, folds, needs)


class _PipelineTrial(Trial):
    """Fits each distinct first step once a fold, and lets the remaining steps share what work they can.

    It offers no screen: each fold has features of its own, and a second look would compute their kernel again.
    """

    def __init__(self, variants: Sequence[ctransforms], *arguments: Any) -> None:
        super().__init__(variants, *arguments)
        self.heads = [variant.transforms[0] for variant in variants]
        self.tails = [ctransforms(*variant.transforms[1:]) for variant in variants]
        self.head_of = np.array([next(i for i, b in enumerate(self.heads) if same(a, b)) for a in self.heads])
        self.fitted: dict[tuple[int, int], Model] = {}

    def batches(self, chosen: Ints) -> list[Ints]:
        return [batch for batch in rows_by_code(self.head_of[chosen]) if len(batch)]

    def predict(self, variants: Ints, fold: int) -> Array:
        data, head = self.data, int(self.head_of[variants[0]])
        if (head, fold) not in self.fitted:
            self.fitted[head, fold] = fit_fold(self.heads[head], data.take(self.folds.train(fold)))
        model, tails = self.fitted[head, fold], [self.tails[variant] for variant in variants]
        if isinstance(model, OneClassModel):
            return super().predict(variants, fold)
        transformed = data.with_features(_handed_on(model, model._read(data.features), tails[0]))
        return predict_one_fold(tails, transformed, self.folds, self.needs, fold)


def _handed_on(model: Model, rows: Rows, following: Model | Learner) -> Rows:
    """What the `following` step gets from `model`, read."""
    margins = _takes_margins(following) and _has_margins(model)
    return following._read(model._margins(rows) if margins else model._outputs(rows))


def _takes_margins(step: Model | Learner) -> bool:
    if isinstance(step, ctransforms):
        return _takes_margins(step.transforms[0])
    return _takes_margins(step.steps[0]) if isinstance(step, PipelineModel) else isinstance(step, MarginReader)


def _has_margins(model: Model) -> bool:
    """Whether this is a classifier of ours. Anything else must give margins as its outputs."""
    public = model._public()
    return _has_margins(public.steps[-1]) if isinstance(public, PipelineModel) else isinstance(public, Classifier)
