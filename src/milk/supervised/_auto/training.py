"""Cross-validating the candidates, sharing the blend among them, and refitting those that earn a share."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, ClassVar, TypeAlias

import numpy as np

from milk._core.answers import Answers
from milk._core.data import TrainingSet
from milk._core.learner import Learner, Wants
from milk._core.raw import RawTable
from milk._core.targets import Numbers
from milk._runtime.precompile import precompiling
from milk._runtime.progress import progress_bar
from milk._runtime.threads import parallel_map, serial_blas
from milk._runtime.types import Floats
from milk.supervised._auto.additive_member import additive_model
from milk.supervised._auto.candidate import Candidate
from milk.supervised._auto.kernel_member import kernel_ridge
from milk.supervised._auto.links import NumberLink
from milk.supervised._auto.model import (
    AutoClassifier,
    AutoRegressor,
    BlendMember,
    PooledClassifier,
    PooledModel,
    PooledRegressor,
    without_infinity,
)
from milk.supervised._auto.pool import Pool
from milk.supervised._auto.problem import Problem
from milk.supervised._auto.tree_members import boosted_trees
from milk.supervised._auto.warm_cache import examples_of
from milk.supervised._boosting.losses import probabilities

Family: TypeAlias = Callable[[Problem], list[Candidate]]
"""Cross-validates the candidates that share one encoding."""

_LEAST_SHARE = 0.04
_KERNEL_ROWS = 100_000  # beyond which the kernel, which keeps its rows, costs more than it adds


class PoolingLearner(Learner):
    """The base of the learners that pool the candidates of some families. They have `categorical` and `R`."""

    _wants: ClassVar[Wants] = "raw"

    categorical: Any
    R: Any

    def _families(self, data: TrainingSet) -> Sequence[Family]:
        """The slowest first, so that the threads finish together."""
        return (
            [boosted_trees, kernel_ridge, additive_model]
            if len(data) <= _KERNEL_ROWS
            else [boosted_trees, additive_model]
        )

    def _read(self, features: Any) -> RawTable:
        return without_infinity(RawTable.read(features, categorical=self.categorical, allow="anything"))

    def _fit(self, data: TrainingSet) -> PooledModel:
        return self._fit_with_held_out(data)[0]

    def _fit_with_held_out(self, data: TrainingSet) -> tuple[PooledModel, Answers | None]:
        families = self._families(data)
        with serial_blas(), precompiling(examples_of(families, data)), progress_bar("Training", None):
            problem = Problem.of(
                replace(data, weights=self._weights(data)),
                self.R,
                numbers=self._target is Numbers,
                logs=len(families) > 1,
            )
            candidates = [each for found in parallel_map(lambda family: family(problem), families) for each in found]
            return _blend(
                problem,
                [_unbiased(problem, each) for each in candidates],
            )


def _unbiased(problem: Problem, candidate: Candidate) -> Candidate:
    if not isinstance(link := candidate.link, NumberLink):
        return candidate
    logs, weights = problem.responses[-1].columns[problem.tested], problem.weights[problem.tested]
    return replace(candidate, link=link.unbiased(candidate.scores, logs, weights))


def _blend(problem: Problem, candidates: list[Candidate]) -> tuple[PooledModel, Answers | None]:
    outputs = np.array([each.link.outputs(each.scores) for each in candidates])
    weights = _fit_pool(problem, outputs).weights
    earned = weights >= _LEAST_SHARE * weights.sum()
    pool, kept = (
        _fit_pool(problem, outputs[earned]),
        [each for each, keep in zip(candidates, earned, strict=True) if keep],
    )
    encodings = list(dict.fromkeys(each.encoding for each in kept))
    members = parallel_map(
        lambda each: BlendMember(each.name, encodings.index(each.encoding), each.refit(), each.link), kept
    )
    parts: dict[str, Any] = {
        "schema": problem.data.features.schema,
        "encodings": encodings,
        "members": members,
        "pool": pool,
    }
    floor = 0.0 if candidates[1:] and not problem.classes and problem.data.values.min() >= 0 else -np.inf

    def answers(outputs: Floats) -> Answers:
        tested = (
            Answers.of_probabilities(probabilities(outputs))
            if problem.classes
            else Answers(np.maximum(outputs[:, 0], floor))
        )
        return Answers.gather([tested], [problem.tested], len(problem.data))

    classifier, regressor = (AutoClassifier, AutoRegressor) if candidates[1:] else (PooledClassifier, PooledRegressor)
    model = classifier(problem.data.classes, **parts) if problem.classes else regressor(floor, **parts)
    if not problem.held_out:
        return model, None
    each_member = {each.name: answers(own) for each, own in zip(candidates, outputs, strict=True)}
    return model, replace(answers(pool.combine(outputs[earned])), members=each_member if candidates[1:] else {})


def _fit_pool(problem: Problem, outputs: Floats) -> Pool:
    """Numbers are pooled on the scale of the first response, whatever their size."""
    link, truth = problem.responses[0].link, problem.responses[0].columns[problem.tested]
    if not isinstance(link, NumberLink):
        return Pool.fit(outputs, truth, problem.evidence(), logistic=True)
    pool = Pool.fit((outputs - link.centre) / (link.unit or 1), truth, problem.evidence(), logistic=False)
    return Pool(pool.weights, link.centre * (1 - pool.weights.sum()) + link.unit * pool.offsets)
