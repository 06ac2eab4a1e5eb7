"""Cross-validating the candidates, sharing the blend among them, and refitting those that earn a share."""

import itertools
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
        return [*[kernel_ridge] * (len(data) <= _KERNEL_ROWS), boosted_trees, additive_model]

    def _read(self, features: Any) -> RawTable:
        return without_infinity(RawTable.read(features, categorical=self.categorical, allow="anything"))

    def _fit(self, data: TrainingSet) -> PooledModel:
        return self._fit_with_held_out(data)[0]

    def _fit_with_held_out(self, data: TrainingSet) -> tuple[PooledModel, Answers | None]:
        families, data = self._families(data), replace(data, weights=self._weights(data))
        with serial_blas(), precompiling(examples_of(families, data)), progress_bar("Training", None):
            problem = Problem.of(data, self.R, numbers=self._target is Numbers, blended=len(families) > 1)
            candidates = [each for found in parallel_map(lambda family: family(problem), families) for each in found]
            weights = _fit_pool(problem, candidates).weights
            kept = list(itertools.compress(candidates, weights >= _LEAST_SHARE * weights.sum()))
            model = _refit(problem, kept, _fit_pool(problem, kept), blended=len(families) > 1)
        if not problem.held_out:
            return model, None
        members = {each.name: _answers(problem, model, each.outputs) for each in candidates if candidates[1:]}
        pooled = model.pool.combine(np.array([each.outputs for each in kept]))
        return model, replace(_answers(problem, model, pooled), members=members)


def _fit_pool(problem: Problem, candidates: list[Candidate]) -> Pool:
    """Numbers are pooled on the scale of the plain response, whatever their size."""
    outputs = np.array([each.outputs for each in candidates])
    link, truth = problem.plain.link, problem.plain.columns[problem.tested]
    if not isinstance(link, NumberLink):
        return Pool.fit(outputs, truth, problem.evidence, logistic=True)
    pool = Pool.fit((outputs - link.centre) / (link.unit or 1), truth, problem.evidence, logistic=False)
    return Pool(pool.weights, link.centre * (1 - pool.weights.sum()) + link.unit * pool.offsets)


def _refit(problem: Problem, kept: list[Candidate], pool: Pool, *, blended: bool) -> PooledModel:
    def member(candidate: Candidate) -> BlendMember:
        return BlendMember(candidate.name, encodings.index(candidate.encoding), candidate.refit(), candidate.link)

    data, encodings = problem.data, list(dict.fromkeys(each.encoding for each in kept))
    parts: dict[str, Any] = {"schema": data.features.schema, "encodings": encodings, "pool": pool}
    parts["members"] = parallel_map(member, kept)
    if problem.classes:
        return (AutoClassifier if blended else PooledClassifier)(data.classes, **parts)
    return AutoRegressor(0.0 if data.values.min() >= 0 else -np.inf, **parts) if blended else PooledRegressor(**parts)


def _answers(problem: Problem, model: PooledModel, outputs: Floats) -> Answers:
    """For all the rows, given the outputs for those that were tested."""
    if isinstance(model, PooledRegressor):
        tested = Answers(np.maximum(outputs[:, 0], model.floor))
    else:
        tested = Answers.of_probabilities(probabilities(outputs))
    return Answers.gather([tested], [problem.tested], len(problem.data))
