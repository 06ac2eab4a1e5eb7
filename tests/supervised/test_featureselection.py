import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import milk
from milk._core.data import TrainingSet
from milk.supervised._selection.stepwise import Selection
from milk.supervised.featureselection import (
    featureselector,
    filterfeatures,
    linear_independent_features,
    linearly_independent_subset,
    rank_corr,
    sda,
    sda_filter,
    select_n_best,
)
from tests.naive import stepwise

IRIS, SPECIES = milk.datasets.load("iris")


def correlated(seed, rows, columns, classes):
    rng = np.random.default_rng(seed)
    labels = np.arange(rows) % classes
    factors = rng.normal(size=(rows, 4)) + rng.normal(size=(classes, 4))[labels]
    return factors @ rng.normal(size=(4, columns)) + 0.5 * rng.normal(size=(rows, columns)), labels


def steps(features, labels, weights=None):
    return list(Selection(TrainingSet.read(features, labels, weights)).steps(0.01, 0.05, 0.05))


def test_iris_has_the_published_steps():
    columns, statistics = zip(*steps(IRIS, SPECIES), strict=True)
    assert columns == (2, 1, 3, 0)
    assert_allclose(statistics, [1180.16, 43.04, 34.57, 4.72], atol=0.005)


@given(st.integers(0, 999), st.sampled_from([(80, 12), (20, 20), (16, 30)]), st.integers(2, 4))
def test_sda_agrees_with_determinants(seed, shape, classes):
    features, labels = correlated(seed, *shape, classes)
    assert sda(features, labels).tolist() == stepwise.sda(features, labels)


def test_a_column_leaves_once_later_ones_explain_it(rng):
    labels = np.arange(400) % 2
    parts = rng.normal(size=(400, 2)) + labels[:, None] * 1.5
    shared = rng.normal(size=400) * 3
    features = np.c_[parts.sum(axis=1) + rng.normal(size=400), parts[:, 0] + shared, parts[:, 1] - shared]
    assert steps(features, labels)[0][0] == 0
    assert sorted(sda(features, labels)) == sorted(stepwise.sda(features, labels)) == [1, 2]


@pytest.mark.parametrize("scale", [1e-310, 1e-300, 1e300])
def test_sda_ignores_scale(scale):
    assert sda(IRIS * scale, SPECIES).tolist() == [2, 1, 3, 0]


def test_sda_ignores_offsets_and_precision():
    assert sda(IRIS + 1e9, SPECIES).tolist() == sda(IRIS.astype(np.float32), SPECIES).tolist() == [2, 1, 3, 0]


def test_sda_skips_constant_and_duplicated_columns():
    assert sda(np.c_[np.full(150, 0.1), IRIS, IRIS, 3 * IRIS + 1], SPECIES).tolist() == [3, 2, 4, 1]
    assert sda(np.full((150, 3), 0.1), SPECIES).tolist() == []


def test_a_perfect_column_enters_first_and_once():
    perfect = 0.1 * (SPECIES == 0)
    chosen = sda(np.c_[IRIS, perfect, perfect], SPECIES).tolist()
    assert chosen[0] == 4
    assert 3 in chosen
    assert 5 not in chosen


def test_sda_with_no_degrees_of_freedom_chooses_nothing():
    assert sda([[1, 2], [3, 5]], [0, 1]).tolist() == []


def test_a_laxer_entry_than_exit_ends():
    features, labels = correlated(0, 80, 12, 3)
    assert_array_equal(sda(features, labels, significance_in=0.9), sda(features, labels))


def test_wide_tables_need_no_square_matrix(rng, on_threads):
    labels, features = np.arange(40) % 2, rng.normal(size=(40, 20_000))
    features[:, 12_345] += 4 * labels
    alone = on_threads(1, lambda: steps(features, labels))
    tracemalloc.start()
    shared = on_threads(2, lambda: steps(features, labels))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert alone == shared
    assert alone[0][0] == 12_345
    assert peak < 2 * features.nbytes


def test_weights_decide_which_rows_matter(rng):
    labels, first_half = np.arange(200) % 2, np.arange(200) < 100
    features = rng.normal(size=(200, 2)) + 3 * labels[:, None] * np.c_[first_half, ~first_half]
    assert sda(features, labels, weights=np.where(first_half, 1, 1e-6))[0] == 0
    assert sda_filter().train(features, labels, weights=np.where(first_half, 1e-6, 1)).idxs[0] == 1
    assert featureselector(sda).train(features, labels, weights=~first_half).idxs[0] == 1
    assert steps(features, labels, np.full(200, 1e300)) == steps(features, labels)


@given(st.integers(0, 999), st.integers(1, 150), st.integers(1, 9))
def test_independent_rows_are_those_that_raise_the_rank(seed, rows, rank):
    rng = np.random.default_rng(seed)
    vectors = (rng.integers(-2, 3, (rows, rank)) * (rng.random((rows, rank)) < 0.05)) @ rng.normal(size=(rank, 9))
    ranks = [0] + [np.linalg.matrix_rank(vectors[: i + 1]) for i in range(rows)]
    scaled = vectors * 10.0 ** rng.integers(-300, 300, (rows, 1))
    assert_array_equal(linearly_independent_subset(scaled), np.flatnonzero(np.diff(ranks)))
    assert_array_equal(linear_independent_features(scaled.T), np.flatnonzero(np.diff(ranks)))


@pytest.mark.parametrize(("dtype", "scale"), [("f4", 1e-30), ("f8", 1e-300), ("f8", 1e307)])
def test_the_columns_of_a_long_table_are_judged_on_every_row(rng, dtype, scale):
    a, b = rng.normal(size=(2, 300_001))
    last = np.arange(len(a)) == len(a) - 1
    features = (np.c_[a, 0 * a, b, a - b / 3, a + last, last] * scale).astype(dtype)
    assert linear_independent_features(features[:, :5]).tolist() == [0, 2, 4]
    assert linear_independent_features(features[:, [0, 5, 4]]).tolist() == [0, 1]


def test_float32_rounding_is_not_independence():
    features = np.c_[IRIS, IRIS[:, 0] - IRIS[:, 1] / 3].astype(np.float32)
    assert linear_independent_features(features).tolist() == [0, 1, 2, 3]


def test_rank_corr_is_spearmans():
    expected = [max(stats.spearmanr(x, c == SPECIES).statistic ** 2 for c in range(3)) for x in IRIS.T]
    assert_allclose(rank_corr(IRIS, SPECIES), expected)


def test_select_n_best_keeps_the_highest():
    assert select_n_best(3, lambda *_: [1, np.nan, 5, 1]).train(IRIS, SPECIES).idxs.tolist() == [2, 0, 3]
    assert len(select_n_best(9, rank_corr).train(IRIS, SPECIES).idxs) == 4


def test_a_selector_may_give_a_mask_and_spoil_its_input():
    def spoil(features, labels):
        features[:] = 0
        return [True, False, False, True]

    assert_array_equal(featureselector(spoil).train(IRIS, SPECIES).apply_many(IRIS), IRIS[:, [0, 3]])
    assert IRIS.all()


def test_choosing_nothing_keeps_everything():
    with pytest.warns(UserWarning, match="chose no columns"):
        assert sda_filter().train(np.ones((150, 2)), SPECIES).idxs.tolist() == [0, 1]


def test_a_filter_made_by_hand_takes_any_width():
    assert filterfeatures([1, -1]).apply_many(IRIS).shape == (150, 2)
    assert filterfeatures([1, -1]).apply_many([]).shape == (0, 2)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: sda(IRIS, SPECIES, significance_in=5), "significance_in must be at most 1"),
        (lambda: sda([[1], [np.nan]], [0, 1]), "NaN in row 1"),
        (lambda: filterfeatures([7]).apply(IRIS[0]), "column 7, but features has only 4"),
        (lambda: filterfeatures([0.5]), "column numbers"),
        (lambda: featureselector(lambda *_: [4]).train(IRIS, SPECIES), "column 4"),
        (lambda: featureselector(lambda *_: [True]).train(IRIS, SPECIES), "mask of length 1"),
        (lambda: featureselector("sda"), "function must be a function"),
        (lambda: select_n_best(0, rank_corr), "n must be at least 1"),
        (lambda: select_n_best(1, lambda *_: [1]).train(IRIS, SPECIES), "each of the 4 columns"),
        (lambda: select_n_best(1, rank_corr).train(IRIS, SPECIES, weights=SPECIES + 1), "cannot honour weights"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises((ValueError, TypeError), match=message):
        call()
