"""The columns that trees, kernels and linear models get from a raw table."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from milk._core.data import TrainingSet
from milk._core.raw import RawTable
from milk._core.targets import Classes, Numbers
from milk.supervised._encoding.factor_choice import fit_levels
from milk.supervised._encoding.smooth_columns import SmoothColumns
from milk.supervised._encoding.sparse_columns import SparseColumns
from milk.supervised._encoding.tree_columns import TreeColumns
from milk.supervised._encoding.words import Vocabulary

ROWS = 300


def training_set(features, values, **keywords):
    return TrainingSet.read(RawTable.read(features), Numbers(np.asarray(values, float)), **keywords)


@pytest.fixture
def frame(rng):
    return pd.DataFrame(
        {
            "x": rng.normal(size=ROWS),
            "shop": rng.integers(12, size=ROWS).astype(str),
            "note": [" ".join(f"word{word}" for word in words) for words in rng.integers(30, size=(ROWS, 5))],
        }
    )


def changed_rows(data, rows, matrix_of):
    """Which rows of the matrix depend on the target of `rows`. Nudging it moves no row to another fold."""
    nudged = data.values.copy()
    nudged[rows] += 0.01
    before, after = (matrix_of(replace(data, target=Numbers(values))) for values in (data.values, nudged))
    return np.flatnonzero((abs(after - before) > 1e-7).any(axis=1))


@pytest.mark.parametrize("split", ["rows", "origins", "times"])
def test_no_row_sees_its_own_label_its_origin_or_its_future(rng, frame, split):
    values, keywords = rng.permutation(ROWS) // 3, {} if split == "rows" else {split: np.arange(ROWS) // 5}
    data = training_set(frame, values, **keywords)
    for row in np.flatnonzero((values % 10 == 5) & (np.arange(ROWS) < 200))[:4]:
        changed = changed_rows(data, [row], lambda each: TreeColumns.fit(each)[1])
        assert len(changed) > 10
        assert row not in changed
        if split != "rows":
            assert (changed // 5 != row // 5).all() if split == "origins" else (changed // 5 > row // 5).all()


def test_a_folds_matrix_owes_nothing_to_the_other_rows_labels(rng, frame):
    codes, train = rng.integers(3, size=ROWS), np.arange(200)
    data = TrainingSet.read(RawTable.read(frame), codes)
    encoding = TreeColumns.fit(data)[0]
    other = replace(data, target=Classes(np.r_[codes[:200], rng.integers(3, size=100)], data.classes))
    assert_array_equal(encoding.for_fold(data, train), encoding.for_fold(other, train))


def test_trees_get_numbers_as_they_are_and_codes_by_frequency():
    numbers = RawTable.read([[1e-100], [np.nan], [1e300]])
    assert TreeColumns.fit(TrainingSet.read(numbers, [0, 1, 0]))[1] is numbers.cells
    data = training_set([["b"], ["a"], ["b"], [None]], range(4))
    encoding, matrix = TreeColumns.fit(data)
    assert_array_equal(matrix[:, 0], [0, 1, 0, np.nan])
    assert encoding.apply(data.features.schema.read([["new"], ["a"]])).tolist() == [[-1], [1]]
    assert encoding.categorical.tolist() == [True]


def test_only_categories_that_interact_are_crossed(rng):
    a, b, c = rng.integers(10, size=(3, 2000))
    values = rng.normal(size=(10, 10))[a, c] + 3 * b + rng.normal(size=2000)
    levels = fit_levels(training_set(np.column_stack([a, b, c]).astype(str), values))
    assert levels.pairs.tolist() == [[0, 0], [1, 1], [2, 2], [0, 2]]


@pytest.mark.parametrize("interaction", [0, 0.5])
def test_a_weak_interaction_is_found_among_many_large_categories(rng, interaction):
    codes = rng.integers([400, 4, 500, 500, 500, 500], size=(5000, 6))
    codes[:, 2:] = (codes[:, :1] * np.arange(1, 5) + codes[:, 2:] // 250) % 500  # as a manager goes with a department
    values = interaction * rng.normal(size=(400, 4))[codes[:, 0], codes[:, 1]] + rng.normal(size=5000)
    crosses = fit_levels(training_set(codes.astype(str), values)).pairs[6:].tolist()
    assert [0, 1] in crosses if interaction else not crosses


def test_only_a_number_whose_exact_values_matter_is_a_factor_too(rng):
    postcode, age = rng.integers(100, size=(2, 2000))
    data = training_set(np.column_stack([age, postcode]), rng.normal(size=100)[postcode] + age / 30)
    assert fit_levels(data, numbers=True).pairs.tolist() == [[1, 1]]


def test_over_time_only_a_category_of_rare_levels_has_target_means(rng):
    levels = rng.integers([10, 1000], size=(3000, 2)).astype(str)
    data = training_set(levels, rng.normal(size=3000), times=np.arange(3000))
    assert TreeColumns.fit(data)[0].sources.tolist() == [0, 1, 1, 1]


@pytest.mark.parametrize(("count", "cell"), [(1, 1e20), (1, -3.4e38), (1, 1e308), (18, -999)])
def test_sentinels_and_wild_cells_leave_the_other_cells_well_spread(rng, count, cell):
    column = rng.normal(size=ROWS)
    spoilt = np.r_[np.full(count, cell), column[count:]]
    matrix = SmoothColumns.fit(training_set(spoilt, column))[1][:, 0]
    assert abs(matrix).max() < 2.4
    assert matrix[count:].std() > 0.5
    assert np.corrcoef(matrix[count:], column[count:])[0, 1] > 0.98


def test_smooth_columns_flag_gaps_indicate_levels_and_ignore_constants():
    data = training_set([[0.3, 1, "a"], [0.1 + 0.2, None, "b"], [0.3, 3, "a"]], range(3))
    encoding, matrix = SmoothColumns.fit(data)
    assert encoding.sources.tolist() == [0, 1, 1, 2, 2]
    assert matrix[:, [0, 2, 3, 4]].tolist() == [[0, 0, 1, 0], [0, 1, 0, 1], [0, 0, 1, 0]]
    assert encoding.apply(data.features.schema.read([[0.31, None, "c"]])).tolist() == [[0, 0, 1, 0, 0]]


def test_each_numbers_hats_sum_to_one_and_each_level_has_a_column(frame):
    data = training_set(frame[["x", "shop"]], frame.x)
    matrix = SparseColumns.fit(data.features, fit_levels(data), 7).matrix(data.features).toarray()
    assert np.corrcoef(matrix[:, 1], frame.x)[0, 1] == pytest.approx(1)
    assert_allclose(matrix[:, 2:12].sum(axis=1), 1, rtol=1e-6)
    assert_array_equal(matrix[:, 12:], pd.get_dummies(frame.shop))


def test_texts_are_alike_by_their_words_whatever_their_case_or_punctuation():
    texts = ["Straße, café!", "STRASSE  cafe\u0301 !", "हिन्दी भाषा", "हिन्दी", "東京に行く", "東京", "\ud800", ""]
    weights = Vocabulary.fit(0, texts * 2).weights(texts)
    likeness = (weights @ weights.T).toarray()
    assert likeness[0, 1] == pytest.approx(1)
    assert likeness[2, 3] > 0.4 < likeness[4, 5]
    assert likeness[0, 2] == likeness[2, 4] == likeness[7, 7] == 0
