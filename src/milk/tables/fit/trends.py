"""Which columns of time to hide from a model of later rows.

Every later row lies past all the training dates, so a model that leans on the date treats it as it did the last few
days. That helps if the target has moved for good, and harms if it comes and goes with the seasons.
"""

from functools import partial

import numpy as np

from milk._core.data import TrainingSet
from milk._core.metrics import log_losses, squared_errors
from milk._core.targets import Numbers
from milk._core.validation import cross_validate, predict_fold
from milk._runtime.types import Floats, Ints
from milk.supervised.boosting import gb_learner, gb_regressor
from milk.tables.fit.drift import standard_ranks
from milk.tables.fit.predictor import without

_MOST_ROWS = 4000
_FOLDS = 4
_IN_STEP = 0.98  # the rank correlation with time above which a column is a trend


def columns_to_hide(data: TrainingSet, months: Ints, seed: int) -> Ints:
    """The trends and the `months`, the trends alone, or nothing: whichever serves best, forward in time.

    Quick boosted trees are the judge. They must show a gain of a standard error before fewer columns are hidden.
    """
    nothing = np.empty(0, np.intp)
    if data.times is None:
        return nothing
    sample = data.take(np.sort(np.random.default_rng(seed).permutation(len(data))[:_MOST_ROWS]))
    trends = _trends(sample)
    choices = [np.union1d(trends, months), *([trends] if len(months) and len(trends) else []), nothing]
    if not len(choices[0]) or len(choices[0]) == data.features.cells.shape[1] == len(trends):
        return nothing
    if not sample.folds(_FOLDS).can_hold_out:
        return choices[0]
    best, least = choices[0], _losses(sample, choices[0], seed)
    for choice in choices[1:]:
        losses = _losses(sample, choice, seed)
        if (least - losses).mean() > (least - losses).std() / np.sqrt(len(losses)):
            best, least = choice, losses
    return best


def _trends(data: TrainingSet) -> Ints:
    """The columns of numbers that rise or fall with time: the date itself, a year with decimals, a running total."""
    assert data.times is not None
    times, numbers = standard_ranks(data.times.astype(float)), data.features.schema.columns("number")
    links = np.array([(standard_ranks(data.features.cells[:, column]) * times).mean() for column in numbers])
    trends: Ints = numbers[abs(links) > _IN_STEP]
    return trends


def _losses(data: TrainingSet, hidden: Ints, seed: int) -> Floats:
    """The loss of each row that is tested forward in time."""
    numbers, folds = isinstance(data.target, Numbers), data.folds(_FOLDS)
    learner = (gb_regressor if numbers else gb_learner)(50, rate=0.15, depth=4, R=seed)._prepared()
    rows = learner._read(without(data.features, hidden).cells)
    answers = cross_validate(
        learner, data.with_features(rows), folds, progress=False, task=partial(predict_fold, probabilities=True)
    ).take(folds.tested)
    if answers.probabilities is None:
        return squared_errors(data.values[folds.tested], answers.values)
    return log_losses(data.codes[folds.tested], answers.probabilities)
