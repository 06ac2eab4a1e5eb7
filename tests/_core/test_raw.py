from datetime import date, timedelta

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_array_equal

import milk
from milk._core.raw import RawTable, is_free_text

COLUMNS = {"size": [1.5, None, 3.0], "colour": ["red", None, "blue"], "sold": [True, False, True]}
CELLS = [[1.5, 1, 1], [np.nan, np.nan, 0], [3, 0, 1]]
FORMS = {
    "pandas": pd.DataFrame(COLUMNS),
    "nullable": pd.DataFrame(COLUMNS).convert_dtypes(),
    "categorical": pd.DataFrame(COLUMNS).astype({"colour": pd.CategoricalDtype(["red", "green", "blue"])}),
    "polars": pl.DataFrame(COLUMNS),
    "polars categorical": pl.DataFrame(COLUMNS).cast({"colour": pl.Categorical}),
    "lists": [list(row) for row in zip(*COLUMNS.values(), strict=True)],
}


@pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
def test_every_form_gives_the_same_cells_in_training_and_later(form, tmp_path):
    table = RawTable.read(form)
    assert table.schema.kinds == ["number", "category", "number"]
    assert_array_equal(table.cells, CELLS)
    milk.save(table.schema, tmp_path / "schema.milk")
    schema = milk.load(tmp_path / "schema.milk")
    for other in FORMS.values():
        assert_array_equal(schema.read(other).cells, CELLS)
    assert_array_equal(schema.read([[2, "green", 0], [2, None, 0]]).cells, [[2, -1, 0], [2, np.nan, 0]])


def test_an_array_is_not_copied_unless_it_has_categories():
    matrix = np.array([[1.0, 700], [2, np.nan], [3, -5]], np.float32)
    assert RawTable.read(matrix).cells is matrix
    for categorical in [1], -1, [False, True]:
        table = RawTable.read(matrix, categorical=categorical)
        assert_array_equal(table.cells[:, 1], [1, np.nan, 0])
    assert table.schema.read([[0, 700], [0, 8]]).cells[:, 1].tolist() == [1, -1]
    with pytest.raises(ValueError, match="categorical names 'b'"):
        RawTable.read(matrix, categorical=["b"])


def test_dates_and_durations_are_seconds_in_any_form_in_training_and_later():
    days = [date(1970, 1, 2), None]
    zoned = pd.DataFrame({"day": pd.to_datetime(days, utc=True).tz_convert("Asia/Tokyo")})
    forms = [pl.DataFrame({"day": days}), pd.DataFrame({"day": pd.to_datetime(days)}), pd.DataFrame({"day": days})]
    forms += [zoned, zoned.to_numpy(), [[day] for day in days], pd.DataFrame({"wait": [timedelta(1), None]})]
    for form in forms:
        table = RawTable.read(form)
        assert_array_equal(table.cells, [[86400], [np.nan]])
        for other in forms:
            assert_array_equal(table.schema.read(other).cells, table.cells)


def test_prose_is_text_unless_the_learner_reads_none():
    reviews = [f"this is review number {number}" for number in range(30)]
    table = RawTable.read(pl.DataFrame({"review": reviews}))
    assert table.take(np.array([7, 2])).strings(0) == [reviews[7], reviews[2]]
    assert table.schema.read([["so new"], [None]]).strings(0) == ["so new", ""]
    plain = RawTable.read(table, text=False)
    assert plain.schema.kinds == ["category"]
    assert_array_equal(plain.schema.read(table).cells, plain.cells)
    assert is_free_text([f"这个产品非常好用{number}" for number in range(30)], 30)
    assert not is_free_text([f"ID-{number} 2024" for number in range(30)], 30)
    assert not is_free_text(reviews, 3000)


def test_text_in_a_number_column_is_named():
    with pytest.raises(ValueError, match="Column 0 of features must hold numbers, but has text in row 0"):
        RawTable.read(FORMS["pandas"]).schema.read([["big", "red", 1]])
