import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from milk._core.labels import check_classes, encode, find_codes


@pytest.mark.parametrize("dtype", ["?", "i1", "u2", ">i4", "i8", "u8", "f2", "f4", "f8", "S3", "U5", "U6", "M8[s]"])
@pytest.mark.parametrize(("rows", "classes"), [(0, 1), (1, 1), (500, 40), (20_000, 5000)])
def test_arrays_are_encoded_as_sorting_would(rng, dtype, rows, classes):
    labels = rng.integers(-classes, classes, 2 * rows).astype(dtype)[::2]
    expected, codes = np.unique(labels, return_inverse=True)
    assert_array_equal(encode(labels).classes, expected, strict=True)
    assert_array_equal(encode(labels).codes, codes, strict=True)


@given(st.one_of(*(st.lists(kind) for kind in (st.integers(), st.text(), st.tuples(st.booleans(), st.text())))))
def test_the_classes_give_back_the_labels(labels):
    for given_as in labels * 100, np.fromiter(labels * 100, object):
        codes, classes = encode(given_as)
        assert classes.tolist() == sorted(set(labels))
        assert classes[codes].tolist() == labels * 100


def test_equal_labels_with_different_bits_are_one_class():
    assert encode(np.array([0.0, -0.0, 1.0])).codes.tolist() == [0, 0, 1]
    twins = ["".join(["a", "b"]), "".join(["a", "b"])]
    assert encode(np.array(twins * 200, object)).classes.tolist() == ["ab"]


@pytest.mark.parametrize(
    "labels",
    [
        pd.Series(["b", "a", "b"], index=[2, 0, 1]),
        pd.Series(["b", "a", "b"], dtype="category"),
        pl.Series(["b", "a", "b"]),
        np.array([["b"], ["a"], ["b"]]),
        np.broadcast_to(np.array(["b", "a", "b"]), 3),
        np.array(["b", "a", "b"], "T"),
    ],
)
def test_containers_are_read_by_position(labels):
    assert [each.tolist() for each in encode(labels)] == [[1, 0, 1], ["a", "b"]]


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        (["a", "a", None], "missing value in row 2"),
        (np.array([1, 1, np.nan]), "missing value in row 2"),
        (np.array(["a"] * 300 + [None], object), "missing value in row 300"),
        (np.ma.array([1, 1, 2], mask=[0, 0, 1]), "missing value in row 2"),
        (pd.Series([1, 1, None], dtype="Int64"), "missing value in row 2"),
        (pl.Series(["a", "a", None]), "missing value in row 2"),
        ([1, 1, np.inf], "infinity in row 2"),
        ([1, "1"], "mixed types"),
        (np.zeros((2, 2)), "must be flat"),
    ],
)
def test_bad_labels(labels, message):
    with pytest.raises(ValueError, match=message):
        encode(labels)


@pytest.mark.parametrize("labels", [np.arange(21), np.arange(3003) // 3])
def test_continuous_targets_are_refused(labels):
    with pytest.raises(ValueError, match="looks continuous"):
        check_classes(*encode(labels))


def test_an_unknown_label_has_no_code():
    assert find_codes(["c", "x", "a"], np.array(["a", "b", "c"])).tolist() == [2, -1, 0]


@pytest.mark.parametrize("dtype", ["i1", ">i4", "i8", "u8", "f8", "U20"])
@pytest.mark.parametrize(
    ("lowest", "span"), [(-128, 256), (0, 9000), (-(2**63), 50), (2**63 - 51, 50), (-(2**62), 2**63)]
)
def test_many_labels_are_numbered_in_sorted_order(rng, monkeypatch, dtype, lowest, span):
    monkeypatch.setattr("milk._core.labels._BURST", 3000)
    labels = rng.integers(lowest, lowest + span, 10_000).astype(dtype)
    codes, classes = encode(labels)
    assert classes.tolist() == sorted(set(labels.tolist()))
    assert classes[codes].tolist() == labels.tolist()


@pytest.mark.parametrize("dtype", ["i8", "f8", "U20"])
def test_labels_that_seldom_repeat_are_sorted_range_by_range(rng, dtype):
    distinct = rng.integers(-(2**50), 2**50, 50_000)
    labels = np.concatenate([distinct, np.zeros(90_000, int), distinct[::-1]]).astype(dtype)
    expected, codes = np.unique(labels, return_inverse=True)
    assert_array_equal(encode(labels).classes, expected, strict=True)
    assert_array_equal(encode(labels).codes, codes, strict=True)


def test_a_missing_value_is_found_among_labels_that_seldom_repeat(rng):
    with pytest.raises(ValueError, match="missing value in row 70000"):
        encode(np.append(rng.random(70_000), np.nan))
