"""Importances and effects, on plain arrays and with models whose right answers are known."""

import numpy as np
import pytest

from milk._core.data import TrainingSet
from milk._core.raw import RawTable
from milk._core.targets import Classes, Numbers
from milk.tables.explain.correlated import correlated_families
from milk.tables.explain.importance import PooledScrambles
from milk.tables.explain.scrambling import ScramblePlan


def pooled(predict, cells, target, sources=None, seed=0):
    data = TrainingSet(RawTable.read(cells), target)
    plan = ScramblePlan.of(data, np.arange(cells.shape[1]) if sources is None else np.array(sources), seed)
    folds = data.folds(3)
    return PooledScrambles(plan, [plan.run(predict, data, folds.train(f), folds.test(f), 1 / 3) for f in range(3)])


def importances(predict, cells, target, **options):
    return pooled(predict, cells, target, **options).importances(np.arange(len(cells)))


def logistic(scores):
    return 1 / (1 + np.exp(np.outer(scores, [1, -1])))


def test_intervals_hold_the_true_rise_in_rmse(rng):
    truth, held = np.sqrt(1 + 2 * np.array([4, 1, 0])) - 1, []
    for seed in range(100):
        cells = rng.normal(size=(300, 3))
        target = Numbers(1e6 + cells @ [2, 1, 0] + rng.normal(size=300))
        _, low, high = importances(lambda rows: 1e6 + rows @ [2, 1, 0], cells, target, seed=seed).T
        held.append((low <= truth) & (truth <= high))
        assert (high - low < 0.6).all()
    assert (np.mean(held, axis=0) >= 0.9).all()


def test_families_of_correlated_columns_show_among_hundreds(rng):
    factors, cells = rng.normal(size=(250, 2)), rng.normal(size=(250, 400))
    cells[:, :100] += factors.repeat(50, axis=1)
    codes = (factors.sum(axis=1) + rng.normal(size=250) > 0).astype(np.intp)
    slopes = np.append(np.full(100, 0.05), rng.normal(0, 0.02, 300))  # overconfident, as models of wide tables are
    added, low, _ = np.nan_to_num(importances(lambda rows: logistic(rows @ slopes), cells, Classes.read(codes))).T
    assert (low[:100] > 0).all()
    assert added[:100].min() > added[100:].max()


def test_a_familys_idle_members_are_not_called_useful(rng):
    cells = rng.normal(size=(400, 1)) + rng.normal(size=(400, 30))
    slopes = np.append([1, -1], rng.normal(0, 0.05, 28))
    added, low, _ = importances(lambda rows: rows @ slopes, cells, Numbers(cells[:, 0] - cells[:, 1])).T
    assert np.flatnonzero(low > 0).tolist() == [0, 1]
    assert added[2:].max() < 0.05 * added[0]


@pytest.mark.parametrize(("width", "families"), [(60, 60), (300, 60)])
def test_small_loose_families_count_only_in_a_wide_table(rng, width, families):
    cells = rng.normal(size=(400, width // 5)).repeat(5, axis=1) + 0.7 * rng.normal(size=(400, width))
    assert correlated_families(RawTable.read(cells), np.arange(width), rng).max() + 1 == families


def test_two_columns_that_matter_only_together_are_found_among_hundreds(rng):
    cells = rng.normal(size=(300, 600))
    target = Classes.read(cells[:, 77] * cells[:, 500] > 0)
    added = importances(lambda rows: logistic(5 * rows[:, 77] * rows[:, 500] + rows.mean(axis=1)), cells, target)[:, 0]
    assert np.flatnonzero(added > 0.1).tolist() == [77, 500]


def test_a_column_that_the_model_ignores_gets_nothing_from_its_twin(rng):
    cells = rng.normal(size=(200, 1)) + 0.1 * rng.normal(size=(200, 2))
    added = importances(lambda rows: rows[:, 1], cells, Numbers(cells[:, 1]))[:, 0]
    assert added == pytest.approx([0, np.sqrt(2) * cells[:, 1].std()], rel=0.1)


def test_a_class_of_one_row_in_a_thousand_is_not_missed(rng):
    cells = rng.normal(size=(30_000, 2))
    figures = importances(lambda rows: logistic(20 * (rows[:, 0] - 3.1)), cells, Classes.read(cells[:, 0] > 3.1))
    assert 0 < figures[0, 1] < figures[0, 0] < 0.02


def test_a_wild_target_changes_little(rng):
    cells = rng.normal(size=(300, 2))
    target = Numbers(np.append(1e20, cells[1:, 0]))
    assert importances(lambda rows: rows[:, 0], cells, target)[:, 0] == pytest.approx([1.3, 0], abs=0.25)


def test_the_columns_of_one_feature_are_scrambled_together(rng):
    cells = rng.normal(size=(300, 3))
    added = importances(lambda rows: rows.sum(axis=1), cells, Numbers(cells.sum(axis=1)), sources=[0, 1, 1])[:, 0]
    assert added == pytest.approx([np.sqrt(2), 2], rel=0.12)


def test_effects_are_the_terms_of_an_additive_model(rng):
    cells = np.column_stack([rng.uniform(-1, 1, 600), rng.integers(3, size=600)])
    cells[:60, 0] = np.nan

    def predict(rows):
        return np.nan_to_num(rows[:, 0] ** 2, nan=2) + np.array([0, 5, -1])[rows[:, 1].astype(int)]

    found = pooled(predict, cells, Numbers(predict(cells)))
    values, answers, _ = found.effect(0, cells[:, 0], categorical=False)
    assert len(values) == 13
    assert answers[:, 0] - np.nan_to_num(values**2, nan=2) == pytest.approx(np.array([0, 5, -1]).mean(), abs=0.35)
    assert np.ptp(answers[:, 0] - np.nan_to_num(values**2, nan=2)) < 0.1
    levels, answers, _ = found.effect(1, cells[:, 1], categorical=True)
    assert np.diff(answers[np.argsort(levels), 0]) == pytest.approx([5, -6])


@pytest.mark.parametrize("rows", [10, 40, 400])
def test_independent_columns_have_no_families(rng, rows):
    table = RawTable.read(rng.normal(size=(rows, 300)))
    assert correlated_families(table, np.arange(300), rng).tolist() == list(range(300))
