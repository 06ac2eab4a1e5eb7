import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from sklearn.model_selection import StratifiedGroupKFold

from milk._core.folds import assign_folds

ROWS = st.lists(st.tuples(st.integers(0, 4), st.integers(0, 30)), min_size=1, max_size=120).map(
    lambda rows: np.array(rows).T.copy()
)


def counts(codes, folds):
    table = np.zeros((codes.max() + 1, folds.max() + 1), int)
    np.add.at(table, (codes, folds), 1)
    return table


def unevenness(codes, folds):
    table = counts(codes, folds)
    return (table / table.sum(axis=1, keepdims=True)).var(axis=1).sum()


@given(ROWS, st.integers(2, 12))
def test_rows_are_spread_to_within_one(rows, nfolds):
    table = counts(rows[0], assign_folds(rows[0], nfolds))
    assert table.shape[1] == min(nfolds, rows.shape[1])
    assert np.ptp(table, axis=1).max() <= 1
    assert np.ptp(table.sum(axis=0)) <= 1


@given(ROWS, st.integers(2, 12))
def test_origins_stay_whole_and_no_fold_is_empty(rows, nfolds):
    codes, origins = rows
    folds = assign_folds(codes, nfolds, origins)
    assert len(set(zip(origins, folds, strict=True))) == len(set(origins))
    assert set(folds) == set(range(min(nfolds, len(set(origins)))))


@given(ROWS, st.integers(2, 6), st.permutations(range(5)), st.permutations(range(31)))
def test_names_do_not_matter(rows, nfolds, class_names, origin_names):
    codes, origins = rows
    renamed = np.array(class_names)[codes]
    assert_array_equal(assign_folds(renamed, nfolds), assign_folds(codes, nfolds))
    assert_array_equal(
        assign_folds(renamed, nfolds, np.array(origin_names)[origins]), assign_folds(codes, nfolds, origins)
    )


@given(st.lists(st.tuples(st.integers(0, 3), st.integers(1, 40)), min_size=2, max_size=40), st.integers(2, 6))
def test_a_class_of_pure_origins_reaches_as_many_folds_as_it_can(groups, nfolds):
    classes, sizes = np.array(groups).T
    codes, origins = np.repeat(classes, sizes), np.repeat(np.arange(len(groups)), sizes)
    reach = np.count_nonzero(counts(codes, assign_folds(codes, nfolds, origins)), axis=1)
    assert_array_equal(reach, np.minimum(np.bincount(classes), nfolds))


def test_mixed_origins_put_every_class_in_both_folds_in_any_order():
    codes, origins = np.array([0, 2, 0, 1, 1, 2, 0]), np.array([0, 0, 1, 2, 3, 3, 3])
    for order in map(list, itertools.islice(itertools.permutations(range(7)), 0, None, 37)):
        assert counts(codes[order], assign_folds(codes[order], 2, origins[order])).all()


@pytest.mark.parametrize("count", [25, 60, 1000])
def test_folds_are_as_even_as_scikit_learns(rng, count):
    origins = np.repeat(np.arange(count), rng.integers(1, 20, count))
    codes = np.where(rng.random(len(origins)) < 0.7, origins % 3, rng.integers(0, 4, len(origins)))
    theirs = np.empty_like(codes)
    for fold, (_, test) in enumerate(StratifiedGroupKFold(5).split(codes, codes, origins)):
        theirs[test] = fold
    assert unevenness(codes, assign_folds(codes, 5, origins)) <= unevenness(codes, theirs) + 1e-6
