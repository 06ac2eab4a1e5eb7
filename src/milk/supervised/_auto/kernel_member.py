"""The blend's kernel ridge regression, which suits smooth targets and uses close neighbours."""

import sys
from dataclasses import replace

import numpy as np

from milk._core.data import TrainingSet
from milk._runtime.threads import parallel_map
from milk._runtime.types import Floats, Ints
from milk.supervised._auto.candidate import Candidate, new_candidate
from milk.supervised._auto.links import ClassLink
from milk.supervised._auto.shared_data import SharedData
from milk.supervised._encoding.factor_choice import fit_levels
from milk.supervised._encoding.smooth_columns import SmoothColumns
from milk.supervised._kernel_ridge.examples import Examples
from milk.supervised._kernel_ridge.kernel_learning import learn_parameters
from milk.supervised._kernel_ridge.kernel_space import KernelSpace
from milk.supervised._kernel_ridge.local_ridge import LocalRidge

_LIGHTEST = 1e-6  # weight. A row's noise is divided by it
_FEWEST_STEPS, _CLASS_STEPS, _NUMBER_STEPS = 15, 30, 50  # of learning, in each fold
_STEPS_IN_ALL = 100  # if there are few folds
_ROWS_A_STEP = 30
_REGION_ROWS = 2500  # at most, in one exact solution
_SPANS = 10  # of time


def kernel_ridge(shared: SharedData) -> list[Candidate]:
    """Each fold learns a kernel from its own training rows. The refit takes the mean of their parameters."""
    data, response = shared.data, shared.responses.mild
    encoding, matrix = SmoothColumns.fit(data, few=sys.maxsize, levels=fit_levels(data, crosses=False))
    examples = Examples(matrix, response.columns, np.maximum(shared.weights, _LIGHTEST), _groups(data))
    space = KernelSpace.of(matrix, encoding.sources)
    steps = _steps(shared)
    region_rows = _REGION_ROWS if len(shared.folds) > 2 else _REGION_ROWS // 2  # a long table's folds can be rougher

    def cross_validate(fold: int) -> tuple[Floats, Floats]:
        train, test = shared.folds[fold]
        rows = encoding.for_fold(data, train) if encoding.base.uses_target else matrix
        training = examples._replace(rows=rows).take(train)
        parameters = learn_parameters(space, training, steps, np.random.default_rng([shared.seed, fold]))
        return parameters, LocalRidge.fit(space.kernel(parameters), training, region_rows).scores(rows[test])

    def refit() -> LocalRidge:
        return LocalRidge.fit(space.kernel(np.mean(learnt, axis=0)), examples, _REGION_ROWS)

    learnt, parts = zip(*parallel_map(cross_validate, range(len(shared.folds))), strict=True)
    scores = np.concatenate(parts)
    if shared.classes:
        link = ClassLink.calibrated(scores, shared.truth(response), shared.evidence, shared.kept_rates)
        response = replace(response, link=link)
    return [new_candidate(shared, "kernel ridge", encoding, response, scores, refit)]


def _steps(shared: SharedData) -> int:
    """Many steps would overfit a few rows, and sooner for classes, each of which says less than a number does."""
    most = max(_CLASS_STEPS if shared.classes else _NUMBER_STEPS, _STEPS_IN_ALL // len(shared.folds))
    return min(max(len(shared.data) // _ROWS_A_STEP, _FEWEST_STEPS), most)


def _groups(data: TrainingSet) -> Ints | None:
    """Rows that must not predict each other while the kernel is learnt: those of one origin, or one span of time."""
    if data.origins is not None or data.times is None:
        return data.origins
    return np.sort(data.times).searchsorted(data.times) * _SPANS // len(data)
