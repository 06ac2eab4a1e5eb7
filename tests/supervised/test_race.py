import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from milk.supervised._tuning.race import Race


class Scripted:
    """A trial whose answers are given, and which counts the cells that it is asked for."""

    def __init__(self, codes, folds):
        self.codes, self.folds, self.cells = codes, folds, 0

    def __call__(self, chosen, wanted):
        self.cells += len(chosen) * len(wanted)
        return np.where(np.isin(self.folds, wanted), self.codes[chosen], -1)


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
    trial = Scripted(truth ^ wrong, folds)
    if doubt is not None:
        trial.screen = Scripted(np.where(rng.random(wrong.shape) < doubt, -1, trial.codes), folds)
    totals = wrong @ (weights if weighted else np.ones(rows))
    assert Race(trial, count, truth, folds, weights).winner(prune=True) == (totals.argmin(), totals.min())


def test_clear_losers_are_only_screened_and_only_in_one_fold():
    truth, folds = np.arange(1000) % 2, np.arange(1000) // 100
    trial = Scripted(np.array([1 - truth] * 5 + [truth ^ (np.arange(1000) % 50 == 0)]), folds)
    trial.screen = Scripted(trial.codes, folds)
    assert Race(trial, 6, truth, folds, None).winner(prune=True) == (5, 20)
    assert (trial.screen.cells, trial.cells) == (6, 10)
