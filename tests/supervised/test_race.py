from collections import Counter

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from milk._core.data import TrainingSet
from milk._core.folds import Folds
from milk._core.metrics import errors, squared_errors
from milk._core.targets import Numbers
from milk.supervised._tuning.race import Race
from milk.supervised._tuning.trials import Trial


class Scripted(Trial):
    """A trial whose answers are given, and which counts the cells that it is asked for."""

    def __init__(self, truth, folds, exact, rough=None):
        numbers = exact.dtype.kind == "f"
        data = TrainingSet.read(truth, Numbers.read(truth) if numbers else truth)
        super().__init__(exact, data, Folds(folds, folds.max() + 1), "numbers" if numbers else "labels")
        self.answers, self.screens, self.cells = {"exact": exact, "rough": rough}, rough is not None, Counter()

    def __call__(self, chosen, wanted, kind="exact"):
        self.cells[kind] += len(chosen) * len(wanted)
        return np.where(np.isin(self.folds.ids, wanted), self.answers[kind][chosen], -1)

    def screen(self, chosen, wanted):
        return self(chosen, wanted, "rough")


@given(
    seed=st.integers(0, 10**6),
    count=st.integers(1, 12),
    rows=st.sampled_from([20, 500]),
    nfolds=st.integers(2, 10),
    doubt=st.sampled_from([None, 0, 0.01, 0.5, 1]),
    weighted=st.booleans(),
)
def test_the_winner_is_the_first_with_the_fewest_errors(seed, count, rows, nfolds, doubt, weighted):
    rng, folds = np.random.default_rng(seed), np.arange(rows) % nfolds
    truth, weights = np.arange(rows) // 2 % 2, rng.integers(1, 4, rows).astype(float) if weighted else None
    wrong = rng.random((count, rows)) < rng.choice([0, 0.05, 0.1, 0.5], (count, 1))
    rough = None if doubt is None else np.where(rng.random(wrong.shape) < doubt, -1, truth ^ wrong)
    best, codes = Race(Scripted(truth, folds, truth ^ wrong, rough), errors, weights).winner(prune=True)
    assert best == (wrong @ (weights if weighted else np.ones(rows))).argmin()
    assert (codes == truth ^ wrong[best]).all()


def test_clear_losers_are_only_screened_and_only_in_one_fold():
    truth, folds = np.arange(1000) % 2, np.arange(1000) // 100
    codes = np.array([1 - truth] * 5 + [truth ^ (np.arange(1000) % 50 == 0)])
    trial = Scripted(truth, folds, codes, codes)
    assert Race(trial, errors, None).winner(prune=True)[0] == 5
    assert trial.cells == {"rough": 6, "exact": 10}


def test_any_loss_that_adds_up_prunes(rng):
    truth, folds = rng.normal(size=1000), np.arange(1000) // 100
    trial = Scripted(truth, folds, truth + rng.normal(size=(5, 1000)) * np.array([[9], [9], [1], [9], [9]]))
    assert Race(trial, squared_errors, None).winner(prune=True)[0] == 2
    assert trial.cells == {"exact": 5 + 9}
