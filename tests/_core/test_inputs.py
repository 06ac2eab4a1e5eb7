from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse

from milk._core.input_loops import has_nonfinite
from milk._core.inputs import as_matrix, as_sequence, as_weights, column_names, match_columns
from milk._core.options import check_choice, check_count, check_number

TABLE = np.array([[1.0, 2.0], [3.0, 4.0]])
FORMS = {
    "list": TABLE.tolist(),
    "objects": [(1, Decimal(2)), (np.int8(3), 4.0)],
    "integers": TABLE.astype(np.uint8),
    "fortran": np.asfortranarray(TABLE),
    "big-endian": TABLE.astype(">f8"),
    "read-only": np.broadcast_to(TABLE, (2, 2)),
    "unaligned": np.frombuffer(b"x" + TABLE.tobytes(), offset=1).reshape(2, 2),
    "pandas": pd.DataFrame({"a": pd.array([1, 3], "Int64"), "b": [2.0, 4.0]}),
    "polars": pl.DataFrame({"a": [1, 3], "b": [2.0, 4.0]}),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_becomes_the_same_matrix(form):
    matrix = as_matrix(FORMS[form], "x")
    assert_array_equal(matrix, TABLE, strict=True)
    assert matrix.flags.carray


def test_forms_compile_nothing_new():
    as_matrix(TABLE, "x")
    signatures = set(getattr(has_nonfinite, "signatures", ()))
    for form in FORMS.values():
        as_matrix(form, "x")
    assert set(getattr(has_nonfinite, "signatures", ())) == signatures


def test_a_memory_map_is_not_copied(tmp_path):
    np.save(tmp_path / "table.npy", TABLE.astype(np.float32))
    mapped = np.load(tmp_path / "table.npy", mmap_mode="r")
    assert as_matrix(mapped, "x").dtype == np.float32
    assert np.shares_memory(as_matrix(mapped, "x"), mapped)


def test_a_flat_list_or_an_iterator_is_one_column():
    assert as_matrix([1, 2], "x").tolist() == as_matrix(iter([1, 2]), "x").tolist() == [[1], [2]]
    assert as_matrix([], "x", columns=3).shape == (0, 3)


@pytest.mark.parametrize("blank", [[1, None], [1, pd.NA], np.ma.array([1, 2], mask=[0, 1]), pl.Series([1, None])])
def test_blanks_are_nan(blank):
    assert_array_equal(as_matrix(blank, "x", allow="nan"), [[1], [np.nan]])


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ([], "no rows"),
        ([[]], "no columns"),
        (3, "rows and columns"),
        (np.ones((1, 1, 1)), "rows and columns"),
        ([[1, 2], [3]], "row 1 has length 1"),
        ([[1, 2], [3, "4"]], "text in row 1, column 1: '4'"),
        (pd.DataFrame({"a": [1], "b": ["x"]}), "text in row 0, column 1"),
        ([[1, np.nan]], "NaN in row 0, column 1"),
        ([[1], [-np.inf]], "infinity in row 1, column 0"),
        ([[1j]], "real numbers"),
        (np.array(["2020-01-01"], "M8[D]"), "real numbers"),
        (sparse.eye_array(2), "toarray"),
    ],
)
def test_bad_tables_are_named(values, message):
    with pytest.raises((ValueError, TypeError), match=f"^x .*{message}"):
        as_matrix(values, "x")


def test_allowing_nan_does_not_allow_infinity():
    with pytest.raises(ValueError, match="infinity in row 1"):
        as_matrix([np.nan, np.inf], "x", allow="nan")


@pytest.mark.parametrize(
    ("weights", "message"),
    [([1, -1], "row 1 has -1"), ([0, 0], "all zero"), ([1], "length 1"), ([1, np.nan], "NaN"), (TABLE, "flat")],
)
def test_bad_weights(weights, message):
    with pytest.raises(ValueError, match=message):
        as_weights(weights, 2)


def test_sequences_are_indexed_by_position():
    assert as_sequence(pd.Series(["a", "b"], index=[1, 0]), "x")[0] == "a"
    for unordered in "text", {1, 2}, {1: 2}, 3:
        with pytest.raises(TypeError, match="sequence"):
            as_sequence(unordered, "x")


def test_only_text_names_columns():
    assert column_names(FORMS["pandas"]) == column_names(FORMS["polars"]) == ("a", "b")
    assert column_names(pd.DataFrame(TABLE)) is column_names(TABLE) is None
    assert match_columns(FORMS["polars"], ["b"], "x").columns == ["b"]


@pytest.mark.parametrize(
    ("check", "message"),
    [
        (lambda: check_number("C", 0, above=0), "C must be greater than 0"),
        (lambda: check_number("C", np.nan), "C must be finite"),
        (lambda: check_number("C", "1"), "C must be a number"),
        (lambda: check_count("k", True), "k must be a whole number"),
        (lambda: check_count("k", np.int8(3), most=2), "k must be at most 2"),
        (lambda: check_choice("mode", ["a"], ("a", "b")), "mode must be one of 'a', 'b'"),
    ],
)
def test_bad_options(check, message):
    with pytest.raises((ValueError, TypeError), match=message):
        check()


def test_a_large_table_is_converted_and_checked_in_every_part():
    table = np.asfortranarray(np.arange(3_000_000).reshape(-1, 30))
    matrix = as_matrix(table, "features")
    assert matrix.flags.c_contiguous
    assert np.array_equal(matrix, table)
    matrix[-1, -1] = np.inf
    with pytest.raises(ValueError, match="infinity in row 99999, column 29"):
        as_matrix(matrix, "features")
