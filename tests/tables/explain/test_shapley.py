"""A row's contributions, on plain arrays and with models whose right answers are known."""

import itertools
import math

import numpy as np
import pytest

from milk._core.raw import RawTable
from milk.tables.explain.background import SIZE, typical_rows
from milk.tables.explain.shapley import Explainer


def explainer(predict, cells, sources=None):
    columns = np.arange(cells.shape[1])
    background = typical_rows(predict, RawTable.read(cells), 0)
    return Explainer(predict, background, columns if sources is None else np.array(sources), columns)


def contributions(predict, cells, rows, sources=None):
    return explainer(predict, cells, sources).contributions(rows, np.zeros(len(rows), np.intp))


def tangled(cells):
    return np.tanh(cells[:, 0] * cells[:, -1] + np.nansum(cells, axis=1) / 3)


@pytest.mark.parametrize("width", [1, 2, 7, 14, 15, 60])
def test_a_row_sums_to_its_prediction_alone_as_in_a_batch(rng, width, monkeypatch):
    monkeypatch.setattr("milk.tables.explain.queries._BLOCK", 20_000)
    cells = rng.normal(size=(60, width))
    cells[:, 1:-1][rng.random(cells[:, 1:-1].shape) < 0.1] = np.nan
    base, parts = contributions(tangled, cells, cells)
    np.testing.assert_allclose(base + parts.sum(axis=1), tangled(cells), atol=1e-12)
    np.testing.assert_allclose(contributions(tangled, cells, cells[41:42])[1], parts[41:42], atol=1e-12)


@pytest.mark.parametrize(("width", "tolerance"), [(5, 1e-12), (60, 0.25)])
def test_a_linear_models_contributions_are_its_terms(rng, width, tolerance):
    cells, slopes = rng.normal(size=(300, width)), np.linspace(0, 1, width) ** 2
    found = explainer(lambda rows: rows @ slopes, cells)
    parts = found.contributions(cells[:30], np.zeros(30, np.intp))[1]
    np.testing.assert_allclose(parts, slopes * (cells[:30] - found.background.mean(axis=0)), atol=tolerance)
    assert abs(parts[:, 0]).max() < 1e-12


def test_contributions_are_near_the_exact_shapley_values(rng):
    cells = rng.normal(size=(500, 4))
    found, exact = explainer(tangled, cells), np.zeros((20, 4))
    for order, (at, row) in itertools.product(itertools.permutations(range(4)), enumerate(cells[:20])):
        mixed = found.background.copy()
        for column in order:
            before, mixed[:, column] = tangled(mixed).mean(), row[column]
            exact[at, column] += (tangled(mixed).mean() - before) / math.factorial(4)
    parts = found.contributions(cells[:20], np.zeros(20, np.intp))[1]
    assert np.linalg.norm(parts - exact) < 0.1 * np.linalg.norm(exact)


def test_a_rare_value_among_many_columns_is_its_rows_first_reason(rng):
    cells = rng.normal(size=(400, 80))
    cells[:, 50] = np.arange(400) == 7
    parts = contributions(lambda rows: rows.sum(axis=1) / 10 + 5 * rows[:, 50], cells, cells[6:8])[1]
    assert parts[:, 50] == pytest.approx([0, 5.1])


def test_columns_that_matter_only_together_are_found_among_many(rng):
    cells = rng.choice([-1.0, 1.0], (200, 40))
    base, parts = contributions(lambda rows: rows[:, 30] * rows[:, 31], cells, cells[:20])
    assert abs(np.delete(parts, [30, 31], axis=1)).max() < 1e-12
    assert (abs(parts[:, 30:32] - (cells[:20, 30] * cells[:20, 31] - base)[:, None] / 2) < 0.4).all()


def test_the_columns_of_one_feature_have_one_contribution(rng):
    cells = rng.normal(size=(100, 3))
    joined, apart = (contributions(lambda rows: rows.sum(axis=1), cells, cells, each)[1] for each in ([0, 1, 1], None))
    np.testing.assert_allclose(joined, np.column_stack([apart[:, 0], apart[:, 1:].sum(axis=1)]), atol=1e-12)


def test_rows_that_share_their_values_share_their_predictions(rng):
    cells, asked = rng.choice([0, 1, np.nan], (500, 4)), []

    def predict(rows):
        asked.append(len(rows))
        return np.nansum(rows, axis=1)

    found = explainer(predict, cells)
    asked.clear()
    parts = found.contributions(cells, np.zeros(500, np.intp))[1]
    np.testing.assert_allclose(parts, np.nan_to_num(cells) - np.nan_to_num(found.background).mean(axis=0), atol=1e-12)
    assert sum(asked) <= SIZE + 500 + 3**4


def test_typical_rows_are_like_the_table_but_are_none_of_its_rows(rng):
    cells = rng.normal(size=(2000, 1)) + 0.5 * rng.normal(size=(2000, 4))
    rare = lambda rows: 1 / (1 + np.exp(4 - rows.sum(axis=1) / 2))  # noqa: E731
    background = typical_rows(rare, RawTable.read(cells), 0)
    assert background.shape == (SIZE, 4)
    assert np.corrcoef(background.T).min() > 0.5
    assert rare(background).mean() == pytest.approx(rare(cells).mean(), rel=0.25)
    assert (background[:, None] == cells).sum(axis=2).max() < 3
