import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import datasets, metrics

from milk.supervised._boosting import histogram_loops
from milk.supervised._boosting.binning import bin_table
from milk.supervised._boosting.booster import Problem, Settings, find_rounds, fit
from milk.supervised._boosting.losses import LogLoss, Quantile, Squared, probabilities
from milk.supervised._boosting.rounds import Booster
from tests.naive import boosting as naive

CATEGORICAL = np.array([False, False, False, True, False, False])


def awkward_table(rng, rows):
    """Ties, gaps, a mostly constant column, a category, a column that is only missing, and a constant."""
    features = rng.integers(12, size=(rows, 6)).astype(float)
    features[rng.random(rows) < 0.7, 2] = 5
    values = np.sin(features[:, :4]).sum(axis=1) + rng.normal(size=rows) / 2
    for column, share in (1, 0.2), (3, 0.1), (4, 1):
        features[(gaps := rng.random(rows) < share), column] = np.nan
        values += gaps * rng.normal()
    features[:, 5] = 3
    return features, values


@pytest.mark.parametrize("symmetric", [False, True])
@pytest.mark.parametrize("seed", range(8))
def test_the_grower_matches_the_obvious_one(seed, symmetric):
    rng, logistic = np.random.default_rng(seed), seed % 2
    (features, values), weights = awkward_table(rng, 150), rng.uniform(0.5, 2, 150)
    targets = (values > np.median(values)).astype(int) if logistic else values
    options = {"rate": 0.5, "depth": 9 if seed == 6 else 1 + seed // 2, "l2": 0.7, "min_leaf": seed // 2 * 2}
    loss = LogLoss(targets, 2, weights) if logistic else Squared(targets, weights)
    trees = fit(Problem(bin_table(features, CATEGORICAL), loss), Settings(symmetric, row_share=1, **options), 3)
    wanted = naive.boost(features, CATEGORICAL, targets, weights, logistic, 3, symmetric=symmetric, **options)
    assert_allclose(trees.scores(features)[:, 0], wanted, atol=1e-4)


@pytest.mark.parametrize(
    ("rows", "columns", "classes", "symmetric", "depth"),
    [(9000, 6, 2, False, 6), (20_000, 150, 2, True, 3), (9000, 6, 19, True, 4), (700, 150, 3, False, 10)],
)
def test_any_threads_and_any_batches_give_the_same_bits(rng, on_threads, rows, columns, classes, symmetric, depth):
    features = rng.normal(size=(rows, columns))
    codes = (3 * abs(features[:, 0] + features[:, -1])).astype(int) % classes
    features[::7, 1] = np.nan
    assert rows * columns < 10**6 or len(bin_table(features).layout.cells) > histogram_loops._CACHED_CELLS

    def scores():
        problem = Problem(bin_table(features), LogLoss(codes, classes))
        trees = fit(problem, Settings(symmetric, 0.3, depth, min_leaf=1, column_share=0.7), 4)
        assert_array_equal(trees.scores(features[:9]), trees.scores(features)[:9])
        return trees.scores(features)

    assert_array_equal(on_threads(1, scores), on_threads(4, scores))


@pytest.mark.parametrize("symmetric", [False, True])
def test_a_boosters_running_scores_are_those_of_its_trees(rng, symmetric):
    (features, values), settings = awkward_table(rng, 400), Settings(symmetric, min_leaf=9)
    problem = Problem(bin_table(features, CATEGORICAL), LogLoss(np.digitize(values, [-1, 0, 1]), 4))
    booster = Booster(problem, settings, np.arange(400), 1)
    for rounds in 3, 0, 7:
        booster.grow(rounds)
    assert_allclose(booster.scores(np.arange(400)), fit(problem, settings, 10).scores(features), atol=1e-5)


def test_held_out_scores_ignore_their_own_labels_and_the_search_stops(rng):
    (features, values), rows = awkward_table(rng, 600), np.arange(600)
    table, folds = bin_table(features, CATEGORICAL), [(rows[:300], rows[300:500])]
    codes, few = (values > np.median(values)).astype(int), Settings(most_rounds=10)
    found = find_rounds(Problem(table, LogLoss(codes, 2)), Settings(), folds)
    assert 10 < found.rounds < 1000
    assert_array_equal(np.isnan(found.scores[:, 0]), (rows < 300) | (rows >= 500))
    assert found.loss == pytest.approx(metrics.log_loss(codes[300:500], probabilities(found.scores[300:500])))
    changed = np.where(rows >= 490, 1 - codes, codes)
    first, second = (find_rounds(Problem(table, LogLoss(each, 2)), few, folds) for each in (codes, changed))
    assert_array_equal(first.scores, second.scores)


def test_a_hurried_search_grows_fewer_trees_and_finds_about_the_same_rounds(monkeypatch):
    (features, values), rows = datasets.make_friedman1(900, 5, noise=0.3, random_state=0), np.arange(900)
    problem, folds = Problem(bin_table(features), Squared(values)), [(rows[:600], rows[600:])]
    grown, grow = [], Booster.grow
    monkeypatch.setattr(Booster, "grow", lambda self, *given: grown.append(given[0]) or grow(self, *given))
    hurried = find_rounds(problem, Settings(rate=0.02, depth=3, top_rate=0.2), folds)
    assert sum(grown) < hurried.rounds / 2
    patient = find_rounds(problem, Settings(rate=0.02, depth=3), folds)
    assert 0.5 < hurried.rounds / patient.rounds < 2
    assert hurried.loss == pytest.approx(patient.loss, rel=0.15)


def test_sampled_columns_and_jitter_vary_the_splits(rng):
    features = rng.normal(size=(400, 4))
    problem = Problem(bin_table(features), Squared(features @ [4, 1, 1, 1]))

    def roots(**options):
        return fit(problem, Settings(rate=1e-6, depth=1, row_share=1, **options), 200).splits[:, 1]

    assert len(np.unique(roots(), axis=0)) == 1
    assert np.mean(roots(column_share=0.5)[:, 0] == 0) == pytest.approx(0.5, abs=0.12)
    assert len(np.unique(jittered := roots(jitter=0.3), axis=0)) > 3
    assert not jittered[:, 0].any()


@pytest.mark.parametrize("symmetric", [False, True])
def test_mixed_depths_make_every_other_tree_shallow(rng, symmetric):
    features = rng.normal(size=(400, 4))
    problem = Problem(bin_table(features), Squared(features.sum(axis=1)))
    trees = fit(problem, Settings(symmetric, depth=4, mixed_depths=True), 4)
    assert trees.splits[:, 4:].any(axis=(1, 2)).tolist() == [True, False, True, False]


def test_losses_are_scikit_learns(rng):
    values, codes, scores, rows = rng.normal(5, 3, 50), np.arange(50) % 3, rng.normal(size=(50, 3)), np.arange(50)
    squared, quantile = Squared(values), Quantile(values, None, 0.8)
    wanted = metrics.mean_squared_error(values, squared.centre + squared.unit * scores[:, 0])
    assert squared.each(scores, rows).mean() * squared.unit**2 == pytest.approx(wanted)
    wanted = metrics.mean_pinball_loss(values, quantile.centre + quantile.unit * scores[:, 0], alpha=0.8)
    assert quantile.each(scores, rows).mean() * quantile.unit == pytest.approx(wanted)
    softmax = np.exp(scores) / np.exp(scores).sum(axis=1, keepdims=True)
    assert LogLoss(codes, 3).each(scores, rows).mean() == pytest.approx(metrics.log_loss(codes, softmax))


@pytest.mark.parametrize("seed", range(10))
def test_bins_keep_the_order_and_are_used_up(seed):
    rng = np.random.default_rng(seed)
    column = rng.choice([-1, 1], 2000) * 10.0 ** rng.integers(-100, 10 if seed == 0 else 300, 2000)
    column[rng.random(2000) < seed / 10] = 1.0
    limit = 255 if seed == 0 else 16
    table = bin_table(column[:, None], bins=limit)
    bins = table.bins[0, :2000].astype(int)
    assert_array_equal(bins, 1 + table.edges[0].searchsorted(column))
    assert (np.diff(bins[column.argsort()]) >= 0).all()
    assert min(limit - 1, len(np.unique(column))) <= len(np.unique(bins)) <= limit
    assert np.bincount(bins[column != 1]).max() <= 3 * 2000 / limit
