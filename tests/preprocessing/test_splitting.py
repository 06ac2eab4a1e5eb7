import warnings
from collections import Counter

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from milk import train_test_split


def split(rows, **options):
    return train_test_split(np.arange(rows), **{"random_state": 0, **options})


@pytest.mark.parametrize(
    ("rows", "options", "sizes"),
    [
        (10, {"test_size": 0.33}, (6, 4)),
        (10, {"test_size": 3}, (7, 3)),
        (10, {"train_size": 0.75}, (7, 3)),
        (10, {"train_size": 6}, (6, 4)),
        (10, {}, (7, 3)),
        (100, {"test_size": 0.07}, (93, 7)),
        (100, {"test_size": np.float32(0.07)}, (93, 7)),
        (100, {"train_size": 0.29}, (29, 71)),
        (9, {"train_size": 1 / 3}, (3, 6)),
        (10, {"train_size": 0.5, "test_size": 2}, (5, 2)),
    ],
)
def test_sizes(rows, options, sizes):
    assert tuple(map(len, split(rows, **options))) == sizes


@given(st.lists(st.tuples(st.integers(0, 3), st.integers(0, 8)), max_size=40), st.data())
def test_every_kind_of_split_is_a_partition(pairs, data):
    labels, groups = np.array([(0, 0), (0, 1), *pairs]).T
    tests = data.draw(st.integers(1, len(labels) - 1))
    trains = data.draw(st.integers(1, len(labels) - tests))
    by_group = [{"groups": groups, **more} for more in ({}, {"stratify": labels}, {"shuffle": False})]
    for options in {}, {"stratify": labels}, *by_group:
        with warnings.catch_warnings(action="ignore"):
            train, test = split(len(labels), test_size=tests, **options)
            some, others = split(len(labels), test_size=tests, train_size=trains, **options)
        assert sorted([*train, *test]) == list(range(len(labels)))
        assert min(map(len, (train, test, some, others))) > 0
        assert len({*some, *others}) == len(some) + len(others)
        if "groups" in options:
            assert set(groups[train]).isdisjoint(groups[test])
            assert set(groups[some]).isdisjoint(groups[others])
        else:
            assert (len(test), len(some), len(others)) == (tests, trains, tests)


def test_every_order_is_as_likely():
    orders = Counter(tuple(np.concatenate(split(3, random_state=seed))) for seed in range(1200))
    assert_allclose(list(orders.values()), [200] * 6, atol=45)


def test_seeds_repeat_and_leave_global_state_alone():
    np.random.seed(1)
    unseeded = split(50, random_state=None)[0]
    np.random.seed(1)
    assert_array_equal(split(50)[0], split(50)[0])
    assert_array_equal(split(50, random_state=None)[0], unseeded)


@given(st.lists(st.integers(10, 60), min_size=1, max_size=6), st.floats(0.15, 0.85))
def test_stratified_classes_are_within_a_row_of_their_share(sizes, share):
    labels = np.repeat(np.arange(len(sizes)), sizes)
    _, test = split(len(labels), test_size=share, stratify=labels)
    assert abs(np.bincount(labels[test]) - np.multiply(sizes, len(test) / len(labels))).max() < 1


@pytest.mark.parametrize("test_size", [0.1, 0.2, 0.9])
def test_a_rare_class_reaches_both_sides(test_size):
    labels = np.repeat([0, 1], [18, 2])
    assert [labels[side].sum() for side in split(20, test_size=test_size, stratify=labels)] == [1, 1]


def test_a_class_of_one_row_is_trained_on_with_a_warning():
    with pytest.warns(UserWarning, match=r"test set has no row of the classes \['b'\]"):
        train, _ = split(10, test_size=0.8, stratify=["a"] * 9 + ["b"])
    assert 9 in train


def test_any_one_whole_group_is_held_out():
    groups = list("aabbccdd")
    held_out = {"".join(train_test_split(groups, groups=groups, random_state=seed)[1]) for seed in range(30)}
    assert held_out == {"aa", "bb", "cc", "dd"}
    assert train_test_split(list("cabbac"), groups=list("cabbac"), shuffle=False)[1] == ["b", "b"]


@pytest.mark.parametrize("seed", range(5))
def test_groups_and_strata_together(seed):
    groups = np.arange(400) // 10
    labels = np.repeat([0, 1, 2], [280, 100, 20])
    _, test = split(400, test_size=0.2, groups=groups, stratify=labels, random_state=seed)
    assert_allclose(np.bincount(labels[test]), [56, 20, 10], atol=6)


@pytest.mark.parametrize(
    "view",
    [lambda x: x, np.asfortranarray, lambda x: x[:, ::2], lambda x: x.reshape(-1, 2, 2), lambda x: x.astype("U6")],
)
def test_arrays_of_any_layout_stay_aligned(view):
    features = view(np.arange(280_000).reshape(-1, 4))
    train, test, trained, tested = train_test_split(features, np.arange(70_000), random_state=1)
    assert_array_equal(train, features[trained], strict=True)
    assert_array_equal(test, features[tested], strict=True)
    assert_array_equal(np.sort(np.append(trained, tested)), np.arange(70_000))


def test_containers_keep_their_type_and_are_read_by_position():
    values, index = [0, 1, 2, 3, 4], [4, 2, 0, 3, 1]
    frames = pd.DataFrame({"a": values}, index), pl.DataFrame({"a": values})
    containers = values, pd.Series(values, index), pl.Series(values), np.ma.array(values), *frames
    parts = train_test_split(*containers, random_state=0)
    for container, train in zip(containers, parts[::2], strict=True):
        assert type(train) is type(container)
        assert np.asarray(train).ravel().tolist() == parts[0]


@pytest.mark.parametrize(
    ("arrays", "options", "error", "message"),
    [
        ([], {}, ValueError, "at least one array"),
        ([[]], {}, ValueError, "empty"),
        ([[1, 2], [1]], {}, ValueError, r"arrays\[1\] has length 1"),
        ([[1, 2]], {"test_size": 0.9}, ValueError, "training set empty"),
        ([[1, 2]], {"test_size": 0}, ValueError, "test set empty"),
        ([[1, 2]], {"test_size": 1.5}, ValueError, "test_size must be a share"),
        ([[1, 2]], {"test_size": True}, TypeError, "test_size must be a number"),
        ([[1, 2]], {"test_size": 1, "train_size": 2}, ValueError, r"ask for 2 \+ 1 rows"),
        ([[1, 2]], {"stratify": [0]}, ValueError, "stratify has length 1"),
        ([[1, 2]], {"stratify": [0, 0], "shuffle": False}, ValueError, "needs shuffle=True"),
        ([range(30)], {"stratify": range(30)}, ValueError, "stratify looks continuous"),
        ([[1, 2]], {"groups": [0, 0]}, ValueError, "only one group"),
        ([sparse.eye(3)], {}, TypeError, "toarray"),
        ([3], {}, TypeError, "must be a sequence"),
    ],
)
def test_bad_input(arrays, options, error, message):
    with pytest.raises(error, match=message):
        train_test_split(*arrays, **options)


def test_a_single_value_cannot_be_split():
    with pytest.raises(TypeError, match=r"arrays\[0\] must be a sequence"):
        train_test_split(np.array(3))


@pytest.mark.parametrize("grouped", [False, True])
def test_a_long_table_is_dealt_in_chunks_to_the_same_sides(rng, monkeypatch, grouped):
    options = {"stratify": rng.integers(3, size=200), "groups": np.arange(200) // 3 if grouped else None}
    expected = train_test_split(list(range(200)), random_state=0, **options)
    monkeypatch.setattr("milk.preprocessing._partition._CHUNK", 7)
    assert train_test_split(list(range(200)), random_state=0, **options) == expected
