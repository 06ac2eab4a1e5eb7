"""Warnings for new rows that are unlike the training rows, on plain arrays."""

import numpy as np
import pytest

from milk.tables.explain.familiar import FamiliarValues
from milk.tables.read.feature import TableFeature

DAY = 86_400e6
SOURCES = {
    "normal": ("number", lambda rng, n: rng.normal(50, 10, n)),
    "centred": ("number", lambda rng, n: rng.normal(size=n)),
    "skewed": ("number", lambda rng, n: rng.lognormal(5, 1.2, n)),
    "sparse": ("number", lambda rng, n: rng.lognormal(8, 1, n) * (rng.random(n) < 0.1)),
    "vast": ("number", lambda rng, n: rng.lognormal(5, 1.2, n) * np.where(rng.random(n) < 0.2, 1e-3, 1)),
    "few": ("number", lambda rng, n: rng.choice([0, 1, 2, 3.0], n, p=[0.8, 0.1, 0.05, 0.05])),
    "counts": ("number", lambda rng, n: rng.poisson(2, n).astype(float)),
    "gappy": ("number", lambda rng, n: np.where(rng.random(n) < 0.4, np.nan, rng.random(n))),
    "sentinel": ("number", lambda rng, n: np.where(np.arange(n) % 200 == 1, 1e20, rng.normal(5, 1, n))),
    "date": ("date", lambda rng, n: DAY * rng.integers(18_000, 18_700, n)),
}


def warnings(kind, training, new):
    features = [TableFeature("x", kind, [])]
    return FamiliarValues.of(features, training[:, None]).warnings(features, np.array(new, float)[:, None])


@pytest.mark.parametrize("source", SOURCES)
@pytest.mark.parametrize("rows", [50, 1000])
def test_rows_from_the_same_source_draw_no_warning(rng, source, rows):
    kind, draw = SOURCES[source]
    for _ in range(10):
        training = draw(rng, rows)
        for count in [0, *[1] * 10, 2, 5, 30, 3000]:
            assert warnings(kind, training, draw(rng, count)) == []


@pytest.mark.parametrize("source", [name for name in SOURCES if name != "date"])
@pytest.mark.parametrize("factor", [100, 0.01])
def test_another_scale_draws_a_warning(rng, source, factor):
    kind, draw = SOURCES[source]
    (warning,) = warnings(kind, draw(rng, 1000), factor * draw(rng, 200))
    assert warning.startswith("Column 'x' ")


def test_many_rows_of_one_new_subject_draw_no_warning(rng):
    subjects = rng.lognormal(5, 1.5, 100)
    assert not warnings("number", subjects.repeat(20), [np.sort(subjects)[-2]] * 200)


def test_a_mostly_blank_category_is_judged_by_the_few_cells_that_training_had():
    training = np.append(np.arange(8.0) % 2, np.full(2000, np.nan))
    assert not warnings("category", training, [-1] * 8 + [0] * 10)


def test_pounds_for_kilograms_draw_a_warning(rng):
    assert "outside the training range" in warnings("number", rng.normal(70, 12, 500), rng.normal(154, 26, 20))[0]


def test_one_row_draws_a_warning_only_if_it_is_far_out(rng):
    training = rng.normal(50, 10, 50_000)
    assert not warnings("number", training, [np.nan])
    assert not warnings("number", training, [110])
    assert "has the value 5000, far outside the training range" in warnings("number", training, [5000])[0]


@pytest.mark.parametrize("kind", ["number", "category", "date", "text"])
def test_a_blank_column_draws_a_warning(kind):
    assert "is blank in all of the rows, against 0%" in warnings(kind, np.arange(300.0), [np.nan] * 5)[0]


def test_dates_past_all_training_draw_a_warning(rng):
    training = DAY * np.arange(18_000, 18_700.0)
    assert "a date after all those in training, after 2021-03-13" in warnings("date", training, [DAY * 19_000])[0]
    assert "all of its dates after" in warnings("date", training, DAY * np.arange(18_700, 18_710))[0]
    assert not warnings("date", training, [DAY * 18_700])


def test_new_categories_draw_a_warning_unless_training_had_as_many_rare_ones(rng):
    new = np.where(rng.random(200) < 0.5, -1, 0)
    assert "categories that training never saw" in warnings("category", np.arange(1000.0) % 50, new)[0]
    assert not warnings("category", np.maximum(np.arange(1000.0), 500), new)
