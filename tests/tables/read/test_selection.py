"""Which columns a learner is given, and what the target's cells are taken for."""

import numpy as np
import pytest

from milk.tables.read.identifiers import is_named_as_identifier
from milk.tables.read.reading import read_columns
from milk.tables.read.reading_options import Reading
from milk.tables.read.selection import usable_columns
from milk.tables.read.sources import open_sheet
from milk.tables.read.target import read_target

RANDOM = np.random.default_rng(0)


def usable(name, values):
    sheet = open_sheet({name: values}, Reading())
    return usable_columns(read_columns(sheet, {name: None}, Reading()), sheet, Reading())


def target(file, labels, **keywords):
    reading = Reading.of(keywords)
    path = file("x,y\n" + "".join(f"{row}.5,{label}\n" for row, label in enumerate(labels)))
    return read_target(open_sheet(path, reading), "y", reading)


@pytest.mark.parametrize(
    ("name", "values", "kind"),
    [
        ("NO", RANDOM.permutation(400)[:40], "number"),
        ("NO", RANDOM.integers(200, size=300), "number"),
        ("age", RANDOM.permutation(40) + 20, "number"),
        ("area_id", RANDOM.integers(300, size=2000), "category"),
        ("patient", np.arange(120) // 2, "category"),
        ("customer_id", [f"c{row // 3}" for row in range(120)], "category"),
        ("NO", np.arange(40) * 3, None),
        ("No.", RANDOM.permutation(400)[:40], None),
        ("n", RANDOM.permutation(40) + 1, None),
        ("__index_level_0__", RANDOM.permutation(400)[:40], None),
        ("n", np.arange(1001, 1061), None),
        ("order_id", RANDOM.permutation(4000)[:40], None),
        ("name", [f"p{row}" for row in range(40)], None),
    ],
)
def test_identifiers_are_told_from_features(name, values, kind):
    assert [column.kind for column in usable(name, values).columns] == ([kind] if kind else [])


def test_subjects_are_told_from_other_ids():
    assert all(map(is_named_as_identifier, ["PatientID", "subject no.", "Rat", "id", "study_participant_id"]))
    assert not any(map(is_named_as_identifier, ["grid", "store", "patient_age", "rate"]))


@pytest.mark.parametrize("wild", [1e20, -3.4e38, 1e9, 1.7e308])
@pytest.mark.parametrize("rows", [[7], range(7, 200, 20)])
def test_a_note_names_a_wild_cell(wild, rows):
    values = RANDOM.normal(50, 10, 200)
    values[list(rows)] = wild
    assert f"{wild} in row 7" in usable("x", values).notes[0]


def test_a_long_tail_is_not_wild():
    for values in 10 ** RANDOM.uniform(-100, 0, 500), RANDOM.lognormal(0, 4, 500), RANDOM.pareto(1, 500).round():
        assert usable("x", values).notes == []


@pytest.mark.parametrize(
    ("labels", "keywords", "classes"),
    [
        (["AA", "Aa", "aa"], {}, ["AA", "Aa", "aa"]),
        (["A", "a", "B"], {}, ["A", "B", "a"]),
        (["Yes", "yes", "Yes", "No"], {}, ["No", "Yes"]),
        (["410.0", "410.00", "428.0"], {"keep_case": True}, ["410.0", "410.00", "428.0"]),
        (["410.0", "410.00", "428.0"], {}, ["410.0", "410.00", "428.0"]),
        (["10", "10.0", "2"], {}, [2, 10]),
        (["10", "2"], {"keep_case": True}, [2, 10]),
        (["True", "FALSE"], {}, [False, True]),
        (["sick", "NA", *["well"] * 4], {}, ["sick", "well"]),
        (["0", "NA", "1"], {}, [0, 1]),
        (["sick", "NA", "well"], {"missing": "NA"}, ["sick", "well"]),
        (["EU", "NA", "APAC"], {"missing": ""}, ["APAC", "EU", "NA"]),
        (["EU", "NA", "APAC"], {"missing": "NA"}, ["APAC", "EU"]),
        (list(range(30)), {}, list(range(30))),
    ],
)
def test_classes(file, labels, keywords, classes):
    found = target(file, labels * 4, **keywords)
    assert [(label, type(label)) for label in found.classes.tolist()] == [(label, type(label)) for label in classes]


@pytest.mark.parametrize(
    "labels", [["EU", "NA", "APAC"], ["EMEA", "NA", "LATAM"], ["eu", "na"], ["Asia", "NA", "Europe"], ["alt", "null"]]
)
def test_a_marker_that_could_be_a_class_is_a_question(file, labels):
    with pytest.raises(ValueError, match=r"line 3, is ambiguous\. Give --missing ''"):
        target(file, labels * 4)


@pytest.mark.parametrize(
    ("labels", "keywords"),
    [(RANDOM.normal(size=20).round(3), {}), (RANDOM.integers(20, 80, 200), {}), ([1, 2, 3] * 9, {"number": "y"})],
)
def test_numbers(file, labels, keywords):
    column, classes = target(file, [*labels, "NA"], **keywords)
    assert classes is None
    assert np.array_equal(column.values, [*labels, np.nan], equal_nan=True)
