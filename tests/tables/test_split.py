"""Subjects, time and copies decide how rows are held out."""

import numpy as np
import polars as pl
import pytest

import milk
from milk.tables.fit.decisions import Aim
from milk.tables.fit.subjects import is_named_as_subject
from milk.tables.fit.table import Table
from milk.tables.fit.task import Task
from milk.tables.read.reading_options import Reading

START = np.datetime64("2020-01-01")


def evaluated(table, **options):
    return milk.evaluate(table, "y", **{"learner": "forest", "nfolds": 4} | options)


def split_of(table):
    read = Table.read(table, (), Reading.of({}), "y")
    return Task.of(read, groups=None, time=None, shuffle=False, positive=None, aim=Aim(), seed=0).split


class Spy:
    """Keeps what each training was told about its rows, and always answers the first label."""

    def __init__(self):
        self.seen = []

    def train(self, features, labels, origins=None, times=None):
        self.seen.append((origins, times))
        return SpyModel(labels[0])


class SpyModel:
    def __init__(self, label):
        self.label = label

    def apply(self, row):
        return self.label


def visits(rng, name, subjects=60, each=5):
    """Each subject has a look of its own, and a label by the toss of a coin."""
    who = np.repeat(np.arange(subjects), each)
    cells = rng.normal(size=(subjects, 4))[who] + rng.normal(0, 0.1, (len(who), 4))
    return dict(zip("abcd", cells.T, strict=True)) | {name: 100 + who, "y": rng.permutation(subjects)[who] % 2}


def walks(rng, days=400):
    """Random walks, and a coin-toss label that is held for ten days."""
    cells = rng.normal(size=(3, days)).cumsum(axis=1)
    labels = rng.integers(2, size=days // 10).repeat(10)
    return pl.DataFrame(dict(zip("abc", cells, strict=True)) | {"day": START + np.arange(days), "y": labels})


@pytest.mark.parametrize(
    ("name", "subjects", "each", "ignored"),
    [("patient_id", 60, 5, False), ("patient_id", 60, 5, True), ("Rat", 10, 20, False), ("tag", 60, 5, False)],
)
def test_subjects_are_held_out_whole(rng, name, subjects, each, ignored):
    table = visits(rng, name, subjects, each)
    report = evaluated(table, ignore=[name] * ignored)
    assert (report.split, report.beats_baseline, report.columns[name]) == ("groups", False, "ignored")
    assert repr(name) in report.split_reason
    shuffled = evaluated(table, shuffle=True)
    assert (shuffled.split, shuffled.accuracy > 0.9) == ("random", True)


def test_names_of_subjects_and_of_other_things():
    subjects = ["patient", "PatientID", "subject no.", "ID", "userid", "study_participant_id", "id_customer", "cow"]
    subjects += ["patient_nbr", "subject#", "PTID", "Patient ID (anon)", "mouse_tag"]
    others = ["area_id", "product", "store_code", "patient_age", "customer_type", "is_member", "patients", "grid"]
    others += ["store_id_no", "paid", "pt", "product_name"]
    assert [name for name in subjects + others if is_named_as_subject(name)] == subjects


def test_a_code_for_something_else_and_a_whole_number_are_features(rng):
    area = rng.integers(100, 140, 400)
    table = {"area": area, "width": np.sqrt(area), "girth": 3 * area, "weight": area**1.5, "y": area > 120}
    table |= {
        "store_id": rng.integers(30, size=400),
        "subject": rng.choice(["art", "law", "maths", "music", "Latin", "sport"], 400),
    }
    table |= {"child": rng.geometric(0.5, 400) - 1}
    report = evaluated(table)
    assert (report.split, report.columns["store_id"], report.columns["subject"]) == ("random", "category", "category")
    assert not any("group" in note for note in report.notes)


def test_several_groups_are_joined(rng):
    centre, person = np.arange(120) // 10, (np.arange(120) + 5 * (np.arange(120) < 40)) // 10
    table, spy = {"x": rng.normal(size=120), "centre": centre, "who": person, "y": np.arange(120) % 2}, Spy()
    report = evaluated(table, groups=["centre", "who"], learner=spy)
    assert {tuple(np.unique(np.unique(origins, return_counts=True)[1])) for origins, _ in spy.seen} == {(10,), (10, 50)}
    assert report.columns["centre"] == report.columns["who"] == "ignored"
    with pytest.raises(ValueError, match="'centre' and 'who' together put every row in one group"):
        evaluated(table | {"who": np.arange(120) % 10}, groups=["centre", "who"])


@pytest.mark.parametrize(("mixed", "ignore"), [(False, []), (True, []), (True, ["day"])])
def test_daily_rows_are_tested_forward_in_time(rng, mixed, ignore):
    report = evaluated(walks(rng).sample(fraction=1, shuffle=mixed, seed=0), ignore=ignore)
    assert (report.split, report.beats_baseline, report.tested) == ("time", False, 240)
    assert report.shuffled > 0.75
    assert "Shuffled rows give" in report.to_text(200)


def test_time_reaches_the_learner_and_shuffle_overrules_it(rng):
    table, spy = walks(rng).with_row_index("week"), Spy()
    report = evaluated(table, time="week", learner=spy)
    assert [times.tolist() for _, times in spy.seen] == [[*range(rows)] for rows in (160, 220, 280, 340)]
    assert [label is None for label in report.predictions] == [True] * 160 + [False] * 240
    assert evaluated(table, shuffle=True).split == "random"


def test_a_relation_that_turns_with_time_is_noticed(rng):
    x = rng.normal(size=600)
    assert evaluated({"x": x, "when": START + np.arange(600), "y": x * np.linspace(-2, 2, 600) > 0}).split == "time"


def test_a_date_of_birth_and_a_date_that_is_noise_are_features(rng):
    days, x = rng.integers(-15_000, 0, 300), rng.normal(size=300)
    for name in "date_of_birth", "fecha":
        report = evaluated({name: START + days, "x": x, "y": days > -7000})
        assert (report.split, report.accuracy > 0.95) == ("random", True)
    by_label = pl.DataFrame({"date": START + days // 1000, "x": x, "y": x > 0}).sort("y")
    assert evaluated(by_label).split == "random"


def test_a_trend_is_kept_only_if_it_helps_later_rows(rng):
    days, x = np.arange(900), rng.normal(size=900)
    table = {"date": START + days // 3, "decimal_year": 2020 + days / 1095, "x": x}
    lasting = milk.train(table | {"y": x + days / 50}, "y", learner="boost")
    assert lasting.apply({"date": "2020-11-01", "decimal_year": 2020.84, "x": 0}) > 15
    spiky = x + 10 * np.isin(days // 15, [23, 32, 41, 50, 59])
    passing = milk.train(table | {"y": spiky}, "y", learner="boost", time="date")
    assert passing.apply({"date": "2020-11-01", "decimal_year": 2020.84, "x": 0}) < 3
    assert "'date', 'decimal_year'" in passing.notes[-1]


def test_copies_stay_in_one_fold(rng):
    noise = pl.DataFrame({name: rng.normal(size=150) for name in "abc"} | {"y": np.arange(150) % 2})
    report = evaluated(tripled := pl.concat([noise] * 3))
    assert (report.split, report.beats_baseline) == ("groups", False)
    assert "300 duplicates" in report.split_reason
    assert any("Possible leak: found 300 rows" in note for note in evaluated(tripled, shuffle=True).notes)


def test_a_long_table_tests_a_part_unless_every_row_is_wanted(rng):
    table = {"x": rng.normal(size=20_000), "y": np.arange(20_000) % 2}
    part, whole = (milk.evaluate(table, "y", learner="linear", every_row=flag) for flag in (False, True))
    assert (part.rows, part.tested, part.nfolds, whole.tested, whole.nfolds) == (20_000, 4000, 1, 20_000, 5)
    assert np.diff(part.interval) == pytest.approx(2 * 1.96 * 0.5 / np.sqrt(4000), rel=0.2)


@pytest.mark.parametrize(
    "when",
    [
        {"day": np.arange(400)},
        {"date": [int(str(day).replace("-", "")) for day in START + np.arange(400)]},
        {"created_at": 1_600_000_000 + 86_400 * np.arange(400)},
        {"observed": START + 30 * np.arange(400)},
        {"year": 1980 + np.arange(400) // 12, "month": 1 + np.arange(400) % 12},
    ],
    ids=lambda when: next(iter(when)),
)
def test_time_is_noticed_however_it_is_written(rng, when):
    table = walks(rng).drop("day").with_columns(pl.DataFrame(when)).sample(fraction=1, shuffle=True, seed=0)
    assert split_of(table).time == next(iter(when))


def test_a_duration_and_a_day_of_the_month_are_not_the_time(rng):
    time, day = rng.integers(300, size=400), np.arange(400) // 13 + 1
    assert split_of({"time": time, "y": time > 100}).kind == "random"
    assert split_of({"day": day, "y": day > 15}).kind == "random"


@pytest.mark.parametrize(("name", "subjects"), [("rat", 4), ("animal", 10), ("subject", 12), ("name", 26)])
def test_a_doubtful_name_is_a_subject_if_each_value_has_one_label(rng, name, subjects):
    table = visits(rng, name, subjects, 10)
    table[name] = [f"Mc{chr(who - 35)}ay" for who in table[name]]
    assert split_of(table).groups == [name]
    assert split_of(table | {"y": rng.permutation(table["y"])}).kind == "random"


def test_an_amount_that_is_mostly_zero_is_no_group(rng):
    gain = np.where(rng.random(1000) < 0.8, 0, 100 * rng.integers(1, 40, 1000))
    table = {"x": rng.normal(size=1000), "gain": gain, "y": np.where(gain, gain % 300 == 0, rng.random(1000) < 0.5)}
    assert milk.train(table, "y", learner=Spy()).notes == []


def test_copies_stay_with_rows_that_differ_only_in_the_target(rng):
    cells = np.tile(rng.normal(size=(50, 3)), (3, 1))
    origins = split_of(dict(zip("abc", cells.T, strict=True)) | {"y": np.arange(150) < 100}).origins
    assert origins.tolist() == [*range(50)] * 3


def test_free_text_is_not_repeated_by_chance():
    reviews = [f"this is review number {number}, with words w{number % 7} and z{number % 11}" for number in range(99)]
    assert split_of({"review": reviews * 3, "y": [0, 1, 1] * 99}).origins.tolist() == [*range(99)] * 3


def test_a_long_table_in_time_tests_its_latest_rows_and_shuffles_a_sample(rng):
    days = np.arange(20_000) // 100
    table = {"date": START + days, "batch": days.astype(str), "y": rng.normal(size=200)[days]}
    report = milk.evaluate(table, "y", category="batch", number="y", learner="linear", time="date")
    assert np.flatnonzero(~np.isnan(report.predictions)).tolist() == [*range(15_200, 20_000)]
    assert (report.beats_baseline, report.shuffled < 0.5 * report.rmse) == (False, True)
