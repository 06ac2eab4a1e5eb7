import json
import pickle
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn import metrics
from sklearn.naive_bayes import GaussianNB

import milk

PENGUINS = milk.datasets.path("penguins")


class NearestRow:
    """Someone's own learner, which keeps what it was given."""

    def __init__(self):
        self.seen = []

    def train(self, features, labels, origins=None):
        self.seen.append((features, origins))
        return NearestRowModel(features, labels)


class NearestRowModel:
    def __init__(self, features, labels):
        self.features, self.labels = features, labels

    def apply(self, row):
        return self.labels[((self.features - row) ** 2).sum(axis=1).argmin()]


def quickly(table, target="outcome", **options):
    return milk.evaluate(table, target, **{"learner": "forest", "nfolds": 3} | options)


def noted(report, text):
    return any(text in note for note in report.notes)


@pytest.mark.parametrize("learner", [None, "boost", "linear", "svm", "forest", "knn", "tree"])
def test_penguins(learner):
    report = quickly(PENGUINS, "species", learner=learner)
    assert report.interval[0] < report.accuracy <= report.interval[1]
    assert report.accuracy > 0.92
    assert report.beats_baseline
    assert report.notes == []
    assert np.array_equal(np.array(report.classes)[report.probabilities.argmax(axis=1)], report.predictions)


def test_figures_agree_with_scikit_learn(patients):
    report, truth = quickly(patients), np.array(patients["outcome"])
    assert report.accuracy == metrics.accuracy_score(truth, report.predictions)
    assert report.balanced_accuracy == pytest.approx(metrics.balanced_accuracy_score(truth, report.predictions))
    assert np.array_equal(report.confusion_matrix, metrics.confusion_matrix(truth, report.predictions))
    assert report.baseline == pytest.approx(2 / 3)
    precision, recall, *_ = metrics.precision_recall_fscore_support(truth, report.predictions, average=None)
    auc = metrics.roc_auc_score(truth == "sick", report.probabilities[:, 0])
    assert report.per_class["sick"] == pytest.approx((40, recall[0], precision[0], auc))
    sick = truth == "sick", report.probabilities[:, 0]
    assert (report.positive, report.auc) == ("sick", pytest.approx(auc))
    assert report.average_precision == pytest.approx(metrics.average_precision_score(*sick))
    assert report.log_loss == pytest.approx(metrics.log_loss(*sick))
    assert next(iter(report.importances)) == "age"
    assert json.loads(json.dumps(report.to_dict()))["columns"] == {
        "age": "number",
        "bmi": "number",
        "ward": "category",
        "outcome": "ignored",
    }


def test_the_seed_decides_and_nothing_else_does(patients, on_threads):
    first = on_threads(1, lambda: quickly(patients))
    rearranged = {name.upper(): patients[name] for name in reversed(patients)}
    assert np.array_equal(first.probabilities, on_threads(4, lambda: quickly(rearranged)).probabilities)
    assert not np.array_equal(first.probabilities, quickly(patients, R=1).probabilities)
    own = [quickly(patients, learner=milk.supervised.randomforest.rf_learner(5)).probabilities for _ in range(2)]
    assert np.array_equal(*own)


def test_an_executor_runs_the_folds_and_changes_nothing(patients):
    class Counting(ThreadPoolExecutor):
        tasks = 0

        def submit(self, task, item):
            self.tasks += 1
            return super().submit(pickle.loads(pickle.dumps(task)), item)

    with Counting(2) as executor:
        assert quickly(patients, executor=executor).to_dict() == quickly(patients).to_dict()
    assert executor.tasks == 3
    with pytest.raises(TypeError, match="executor must be"):
        quickly(patients, executor=4)


def test_scaling_and_filling_see_only_training_rows(patients):
    patients["age"][::7] = np.nan
    learner = NearestRow()
    report = quickly(patients, learner=learner)
    assert len(learner.seen) == 3
    for features, _ in learner.seen:
        assert features.shape == (80, 5)  # age, bmi, age is missing, north, south
    patients["bmi"][:] *= np.where(np.arange(120) == 1, 1.3, 1)
    quickly(patients, learner=(again := NearestRow()))
    unmoved = [np.array_equal(a, b) for (a, _), (b, _) in zip(learner.seen, again.seen, strict=True)]
    assert sorted(unmoved) == [False, False, True]  # the fold that tests the changed row learns nothing from it
    assert report.probabilities is None
    assert report.per_class["sick"].auc is None


def test_groups_govern_every_split_and_are_not_a_feature(rng):
    visits = np.repeat(np.arange(60), 4)
    cells = rng.normal(size=(60, 3))[visits] + rng.normal(0, 0.01, (240, 3))
    table = dict(zip("abc", cells.T, strict=True)) | {"code": visits * 7, "outcome": rng.integers(2, size=60)[visits]}
    leaky = quickly(table, learner=NearestRow(), shuffle=True)
    assert leaky.accuracy > 0.9
    assert noted(leaky, "--groups code")

    learner = NearestRow()
    honest = quickly(table, learner=learner, groups="code")
    assert honest.interval[0] < 0.5 < honest.interval[1]
    assert honest.interval[1] - honest.interval[0] > 0.2
    assert not noted(honest, "leak")
    assert all(features.shape[1] == 3 and set(np.bincount(origins)) == {0, 4} for features, origins in learner.seen)


def test_noise_does_not_beat_the_baseline(rng):
    table = {f"x{i}": rng.normal(size=60) for i in range(300)} | {"outcome": np.arange(60) % 2}
    report = quickly(table, learner="svm")
    assert not report.beats_baseline
    assert "does not beat the baseline" in report.notes[0]


def test_leaks_are_noted(patients, rng):
    sick = np.array(patients["outcome"]) == "sick"
    for giveaway in [sick + rng.normal(0, 0.01, 120), np.where(sick, "treated", "no"), np.where(sick, 3.5, np.nan)]:
        assert noted(quickly(patients | {"dose": giveaway}), "column 'dose' alone")
    frame = pl.DataFrame(patients)
    assert noted(quickly(pl.concat([frame, frame[:2]])), "2 rows with an earlier duplicate (row 120, row 121)")
    assert noted(quickly(patients | {"PatientID": np.arange(120) // 3}, shuffle=True), "--groups PatientID")
    assert quickly(patients).notes == []


def test_a_count_is_no_group_just_because_the_file_is_sorted(rng):
    table = {"x": rng.normal(size=3000), "visits": rng.integers(14, size=3000), "outcome": np.arange(3000) < 1500}
    assert milk.train(table, "outcome", learner=NearestRow()).notes == []


def test_duplicates_that_chance_explains_are_not_called_a_leak(rng):
    report = quickly({name: rng.integers(3, size=200) for name in ["a", "b", "c", "outcome"]})
    assert noted(report, "chance alone")
    assert not noted(report, "leak")


def test_identifiers_are_left_out(patients, rng):
    extra = {
        "n": rng.permutation(120) + 1,
        "who": [f"Person {i}" for i in range(120)],
        "sample_id": rng.integers(10**6, size=120),
        "blank": [None] * 120,
    }
    report = quickly(patients | extra | {"town": [f"t{i % 50}" for i in range(120)]})
    assert all(report.columns[name] == "ignored" and noted(report, f"Ignored column '{name}'") for name in extra)
    assert report.columns["town"] == "category"
    assert quickly(patients | extra, number=["n"]).columns["n"] == "number"


def test_unlabelled_rows_are_listed_and_keep_their_place(patients):
    patients["outcome"][5], patients["outcome"][7] = None, "n/a"
    report = quickly(patients)
    assert report.rows == 118
    assert noted(report, "2 rows without a label (row 5, row 7)")
    assert [row for row, label in enumerate(report.predictions) if label is None] == [5, 7]
    assert report.to_frame()["p_sick"].null_count() == 2


@pytest.mark.parametrize("classes", [[2, 10], [False, True], [0.5, 1.5], ["01", "1"], ["10", "2"]])
def test_labels_come_back_as_they_went_in(patients, classes):
    frame = pd.DataFrame(patients | {"outcome": [classes[label == "well"] for label in patients["outcome"]]})
    report = quickly(frame)
    assert [(label, type(label)) for label in report.classes] == [(label, type(label)) for label in classes]
    assert np.mean(report.predictions == frame["outcome"]) == report.accuracy > 0.75


@pytest.mark.parametrize("classes", [[1, 2**70], [Decimal("0.5"), Decimal("1.5")]])
def test_numbers_that_numpy_lacks_are_labels_as_text(patients, classes):
    report = quickly(pl.DataFrame(patients).with_columns(outcome=pl.Series(classes[::-1] * 60)))
    assert json.loads(json.dumps(report.to_dict()))["classes"] == [*map(str, classes)]
    assert len(report.to_frame()) == 120


def test_a_file_of_numbered_classes_gives_numbers():
    assert quickly(milk.datasets.path("iris"), "label").classes == [0, 1, 2]


def test_a_class_of_one_row_is_noted():
    report = milk.evaluate({"x": [0.1, 0.2, 0.3, 0.4, 5.0], "outcome": list("aaaab")}, "outcome")
    assert report.nfolds == 5
    assert report.per_class["b"].recall == 0
    assert noted(report, "too few rows to reach all 5 folds")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"target": "speceis"}, "target 'speceis' is not a column of penguins.csv. Did you mean 'species'"),
        ({"target": "body_mass_g", "balanced": True}, "--balanced .* cannot apply.*--category body_mass_g"),
        ({"time": "island"}, "--time island .* neither dates nor numbers"),
        ({"time": "year", "shuffle": True}, "contradicts --time year"),
        ({"recall": 0.9}, "needs a positive class.*--positive Adelie"),
        ({"recall": 90, "positive": "Adelie"}, "recall must be at most 1"),
        ({"recall": 0.9, "cost": 2}, "would each set the threshold"),
        ({"positive": "Emperor"}, "not a class of 'species', whose classes are 'Adelie'"),
        ({"groups": "species"}, "both the target and the groups"),
        ({"ignore": ["yaer"]}, "Did you mean 'year'"),
        ({"number": "species"}, "'species' has 344 cells that could not be read as a number"),
        ({"learner": "net"}, "learner must be one of"),
        ({"nfolds": 1}, "nfolds must be at least 2"),
        ({"number": ["island"]}, "'island' has 344 cells that could not be read as a number"),
    ],
)
def test_bad_requests(options, message):
    with pytest.raises(ValueError, match=message):
        quickly(PENGUINS, **{"target": "species"} | options)


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ({"x": [1.5, 2.5], "outcome": ["a", "a"]}, "only one class"),
        ({"x": [1.5, 2.5], "outcome": [None, None]}, "no row of the table has a label"),
        ({"outcome": ["a", "b"]}, "No column of the table is left"),
        ({"patient_id": [1, 1, 2, 2, 3, 3], "outcome": list("aabbaa")}, "left to learn from. Took column 'patient_id'"),
    ],
)
def test_hopeless_tables(table, message):
    with pytest.raises(ValueError, match=message):
        quickly(table)


@pytest.mark.parametrize("learner", [None, "svm", "knn"])
def test_two_rows_can_be_balanced(learner):
    assert milk.train({"x": [0.1, 0.9], "y": ["a", "b"]}, "y", learner=learner, balanced=True).positive == "b"


def test_neighbours_are_tuned_within_a_small_table():
    assert quickly({"x": [0.1, 0.2, 0.3, 5.1, 5.2, 5.3], "outcome": list("aaabbb")}, learner="knn").accuracy == 1


def test_one_group_and_a_bare_estimator_are_explained(patients):
    with pytest.raises(ValueError, match="'site' puts every row in one group"):
        quickly(patients | {"site": ["Lund"] * 120}, groups="site")
    with pytest.raises(TypeError, match=r"milk\.ext\.sklearn\.as_learner"):
        quickly(patients, learner=GaussianNB())


@pytest.mark.parametrize("learner", [None, "forest"])
def test_the_seed_reaches_the_forest(patients, learner):
    first, again, other = (milk.train(patients, "outcome", learner=learner, R=R) for R in (1, 1, 2))
    assert np.array_equal(first.probabilities(patients), again.probabilities(patients))
    assert not np.array_equal(first.probabilities(patients), other.probabilities(patients))


@pytest.mark.parametrize("learner", [None, "svm", "forest", "knn", "tree"])
@pytest.mark.parametrize("sizes", [[60, 60], [114, 3, 3], [119, 1]])
def test_few_or_uneven_groups_do_not_stop_tuning(patients, learner, sizes):
    table = patients | {"site": np.repeat(np.arange(len(sizes)), sizes)}
    report = milk.evaluate(table, "outcome", groups="site", learner=learner)
    assert (report.nfolds, report.confusion_matrix.sum()) == (len(sizes), 120)
    assert report.accuracy > 0.75 or sizes != [60, 60]
