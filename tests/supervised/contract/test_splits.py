"""Every split that a learner makes for itself respects `origins` and `times`."""

import numpy as np
import pytest

from milk._core import data as core
from tests.supervised.contract.learners import classifies, each, outputs, regresses, supervised, table, train

STAMPS = np.random.default_rng(0).permutation(90) // 3


@each(supervised)
@pytest.mark.parametrize("names", [["origins"], ["times"], ["origins", "times"]], ids="+".join)
def test_origins_and_times_reach_every_inner_split(entry, names, monkeypatch):
    deal_folds, received = core.deal_folds, set()

    def spy(strata, count, origins, times, seed):
        received.add((origins is not None, times is not None))
        return deal_folds(strata, count, origins, times, seed)

    monkeypatch.setattr(core, "deal_folds", spy)
    assert len(outputs(entry, train(entry, *table(entry), **dict.fromkeys(names, STAMPS)))) == 40
    assert received <= {("origins" in names, "times" in names)}


@each(supervised)
def test_only_the_order_of_times_matters(entry):
    dates = np.datetime64("2024-02-20") + STAMPS**2
    first, *others = (outputs(entry, train(entry, *table(entry), times=t)) for t in (STAMPS, dates, dates.astype(str)))
    assert others == [first, first]


@each(lambda entry: classifies(entry) or regresses(entry))
def test_the_earliest_rows_have_no_held_out_answer(entry):
    learner, (features, labels) = entry.learner._prepared(), table(entry)
    held_out = learner._fit_with_held_out(learner._training_set(learner._read(features), labels, None, None, STAMPS))[1]
    assert held_out is None or not held_out.known[STAMPS == 0].any()
