"""Cross-validating the candidates, sharing the blend among them, and refitting those that earn a share."""

import itertools
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, ClassVar

import numpy as np

from milk._core.answers import Answers
from milk._core.data import TrainingSet
from milk._core.learner import Learner, Wants
from milk._core.raw import RawTable
from milk._runtime.precompile import precompiling
from milk._runtime.progress import progress_bar
from milk._runtime.threads import parallel_map, serial_blas
from milk._runtime.types import Floats
from milk.supervised._auto.additive_member import additive_model
from milk.supervised._auto.candidate import Candidate, Family
from milk.supervised._auto.compile_examples import examples_of
from milk.supervised._auto.exact_line import exact_line
from milk.supervised._auto.kernel_member import kernel_ridge
from milk.supervised._auto.links import NumberLink
from milk.supervised._auto.pool import Pool, logits_of
from milk.supervised._auto.pooled_models import (
    AutoClassifier,
    AutoRegressor,
    BlendMember,
    PooledClassifier,
    PooledModel,
    PooledRegressor,
    without_infinity,
)
from milk.supervised._auto.shared_data import SharedData
from milk.supervised._auto.tree_members import boosted_trees
from milk.supervised._boosting.losses import probabilities

_LEAST_SHARE = 0.04
_LEAST_NOISE = 0.1  # of a row whose prediction is 0, as a share of a typical row's
_KERNEL_ROWS = 100_000  # beyond which the kernel, which keeps its rows, costs more than it adds


class PoolingLearner(Learner):
    """The base of the learners that pool the candidates of some families. They have `categorical` and `R`."""

    _wants: ClassVar[Wants] = "raw"
    _follows_formulas: ClassVar[bool] = False
    """Whether an `exact_line` takes the place of the candidates."""

    categorical: Any
    R: Any

    def _families(self, data: TrainingSet) -> Sequence[Family]:
        """The slowest first, so that the threads finish together."""
        if len(data) > _KERNEL_ROWS:
            return [boosted_trees, additive_model]
        return [kernel_ridge, boosted_trees, additive_model]

    def _read(self, features: Any) -> RawTable:
        return without_infinity(RawTable.read(features, categorical=self.categorical, allow="anything"))

    def _fit(self, data: TrainingSet) -> PooledModel:
        return self._fit_with_held_out(data)[0]

    def _fit_with_held_out(self, data: TrainingSet) -> tuple[PooledModel, Answers | None]:
        data = replace(data, weights=self._weights(data))
        families = self._families(data)
        blended = len(families) > 1
        with serial_blas(), precompiling(examples_of(families, data)), progress_bar("Training", None):
            shared = SharedData.of(data, self.R, blended=blended)
            found = parallel_map(lambda family: family(shared), families, parallel=not shared.memory_is_short)
            candidates = list(itertools.chain(*found))
            if self._follows_formulas and (line := exact_line(shared)) and _is_unbeaten(shared, line, candidates):
                candidates, chosen, pool = [*candidates, line], [line], Pool(np.ones(1), np.zeros(1))
            else:
                chosen, pool = _with_a_share(shared, candidates)
            model = _refit(shared, chosen, pool, blended=blended)
        if not shared.held_out:
            return model, None
        pooled = _answers(shared, model, model.pool.combine(_outputs(chosen)))
        members = {each.name: _answers(shared, model, each.outputs) for each in candidates} if blended else {}
        return model, replace(pooled, members=members)


def _outputs(candidates: list[Candidate]) -> Floats:
    return np.array([candidate.outputs for candidate in candidates])


def _fit_pool(shared: SharedData, candidates: list[Candidate]) -> Pool:
    plain = shared.responses.plain
    if isinstance(plain.link, NumberLink):
        return _pool_of_numbers(shared, _outputs(candidates), plain.link)
    pool = Pool.of_logits(_outputs(candidates), shared.truth(plain), shared.evidence)
    return pool if shared.kept_rates is None else pool.drawn_to(logits_of(shared.kept_rates))


def _pool_of_numbers(shared: SharedData, outputs: Floats, link: NumberLink) -> Pool:
    """They are pooled on the scale of the plain response, whatever their size.

    The few largest rows of a skewed target must not spoil the predictions of all the small ones. So a row's noise is
    taken to grow with its prediction, and the pool may add a constant but not subtract one.
    """
    unit, truth = link.unit or 1, shared.truth(shared.responses.plain)

    def around(centre: float, evidence: Floats) -> Pool:
        pool = Pool.of_numbers((outputs - centre) / unit, truth + (link.centre - centre) / unit, evidence)
        return pool.drawn_to(np.array([centre]))

    if not shared.responses.are_skewed:
        return around(link.centre, shared.evidence)
    precisions = 1 / ((outputs[:, :, 0] / link.centre).mean(axis=0).clip(0) + _LEAST_NOISE)
    evidence = shared.evidence * precisions / np.average(precisions, weights=shared.evidence)
    pool = around(link.centre, evidence)
    return pool if pool.offsets[0] >= 0 else around(0, evidence)


def _is_unbeaten(shared: SharedData, line: Candidate, others: list[Candidate]) -> bool:
    """What a line leaves over may be a small effect that another member has found, rather than rounding."""
    errors = abs(_outputs([line, *others])[:, :, 0] - shared.data.values[shared.tested]).mean(axis=1)
    return bool(errors[0] / 2 <= errors[1:].min())


def _with_a_share(shared: SharedData, candidates: list[Candidate]) -> tuple[list[Candidate], Pool]:
    """The candidates that earn a share, and their pool."""
    pool = _fit_pool(shared, candidates)
    chosen = list(itertools.compress(candidates, pool.weights >= _LEAST_SHARE * pool.weights.sum()))
    return chosen, pool if len(chosen) == len(candidates) else _fit_pool(shared, chosen)


def _refit(shared: SharedData, chosen: list[Candidate], pool: Pool, *, blended: bool) -> PooledModel:
    data, encodings = shared.data, list(dict.fromkeys(candidate.encoding for candidate in chosen))

    def member(candidate: Candidate) -> BlendMember:
        return BlendMember(candidate.name, encodings.index(candidate.encoding), candidate.refit(), candidate.link)

    parts: dict[str, Any] = {
        "schema": data.features.schema,
        "encodings": encodings,
        "members": parallel_map(member, chosen),
        "pool": pool,
    }
    if shared.classes:
        return AutoClassifier(data.classes, **parts) if blended else PooledClassifier(data.classes, **parts)
    floor = 0.0 if data.values.min() >= 0 else -np.inf
    return AutoRegressor(floor, **parts) if blended else PooledRegressor(**parts)


def _answers(shared: SharedData, model: PooledModel, outputs: Floats) -> Answers:
    """For all the rows, given the outputs for those that were tested."""
    if isinstance(model, PooledRegressor):
        tested = Answers(np.maximum(outputs[:, 0], model.floor))
    else:
        tested = Answers.of_probabilities(probabilities(outputs))
    return Answers.gather([tested], [shared.tested], len(shared.data))
