import pickle
import threading
from dataclasses import replace

import numpy as np
import pandas as pd
import polars as pl
import pytest

import milk


@pytest.fixture
def model(patients):
    return milk.train(patients, "outcome", learner="forest")


def test_columns_are_matched_by_name(model, patients):
    shuffled = pd.DataFrame({"extra": 1, "Ward ": patients["ward"], "BMI": patients["bmi"], "age": patients["age"]})
    assert np.array_equal(model.probabilities(shuffled), model.probabilities(patients))
    assert np.mean(model.apply_many(shuffled) == patients["outcome"]) > 0.9
    assert model.apply(shuffled.iloc[0]) == model.apply_many(shuffled)[0]
    with pytest.raises(ValueError, match="not in the table: 'bmi'"):
        model.apply_many(shuffled.drop(columns="BMI"))


def test_a_new_file_may_spell_things_its_own_way(patients, file):
    days = np.datetime64("2020-01-01") + (10 * patients["age"]).astype(int)
    frame = pl.DataFrame(patients | {"seen": days, "grade": np.arange(120) % 3})
    european = frame.write_csv(separator=";", decimal_comma=True, date_format="%d.%m.%Y")
    model = milk.train(file(european), "outcome", learner="forest", category=["grade"])
    respelled = frame.with_columns(pl.col("ward").str.to_uppercase(), pl.col("grade").cast(float))
    american = file(respelled.write_csv(date_format="%m/%d/%Y"), "new.csv")
    assert np.array_equal(model.probabilities(american), model.probabilities(file(european)))
    assert np.array_equal(model.probabilities(frame), model.probabilities(american))
    for numbers in [pl.col("seen").cast(int) + 25569, pl.col("seen").dt.to_string("%Y%m%d").cast(int)]:
        assert np.array_equal(model.probabilities(frame.with_columns(numbers)), model.probabilities(frame))


def test_new_categories_and_odd_cells_get_a_prediction_and_a_warning(model):
    table = {"age": ["85", "30", "old", None], "bmi": [None] * 4, "ward": ["east", "south", "south", None]}
    with pytest.warns(UserWarning, match="'old' in row 2|not seen in training: 'east'|'bmi' is blank") as caught:
        labels = model.apply_many(table)
    assert len(caught) == 3
    assert len(labels) == 4
    assert labels[:2].tolist() == ["sick", "well"]


@pytest.mark.parametrize("gap", ["", "\n", "  \n"])
def test_a_row_of_missing_values_keeps_its_place(model, file, gap):
    path = file(f"age,bmi,ward\n,,\n85,25,north\n{gap},,\n30,25,south\n,,\n")
    assert model.predict(path).to_frame()["age"].to_list() == [None, "85", None, "30"]
    assert len(milk.read_table(path)) == 2


def test_a_change_of_unit_is_never_passed_over(patients):
    def in_unit(unit):
        return patients | {"age": [f"{age} {unit}" for age in patients["age"]]}

    model = milk.train(in_unit("years"), "outcome", learner="forest")
    with pytest.warns(UserWarning, match="has no unit, but had the unit 'years'"):
        assert np.array_equal(model.apply_many(patients), model.apply_many(in_unit("years")))
    with pytest.raises(ValueError, match="has the unit 'months', but had the unit 'years'"):
        model.apply_many(in_unit("months"))


def test_no_rows_in_gives_no_rows_out(model, file):
    assert model.probabilities(file("age,bmi,ward\n")).shape == (0, 2)
    assert model.apply_many(file("age,bmi,ward\n")).shape == (0,)


def test_answers_stand_beside_the_input_and_overwrite_nothing(model, patients):
    frame = model.predict(patients | {"prediction": ["old"] * 120}).to_frame()
    assert frame.columns == [*patients, "input_prediction", "prediction", "p_sick", "p_well"]


@pytest.mark.parametrize("learner", [None, "svm", "forest", "knn", "tree"])
def test_saved_and_pickled_models_answer_alike(patients, tmp_path, learner):
    model = milk.train(patients, "outcome", learner=learner)
    milk.save(model, tmp_path / "m.milk")
    for copy in [milk.load(tmp_path / "m.milk"), pickle.loads(pickle.dumps(model))]:
        assert np.array_equal(copy.probabilities(patients), model.probabilities(patients))


def test_a_model_whose_parts_do_not_fit_is_refused(model, tmp_path):
    with pytest.raises(ValueError, match="not among the features"):
        milk.save(replace(model, features=model.features[:1]), tmp_path / "m.milk")


def test_how_training_read_a_column_may_be_repeated_but_not_changed(model, patients):
    same = model.apply_many(patients, number="age", category=["ward", "outcome"], keep_case=False)
    assert np.array_equal(same, model.apply_many(patients))
    for keywords in {"category": "age"}, {"number": "ward"}, {"keep_case": True}:
        with pytest.raises(ValueError, match="training"):
            model.apply_many(patients, **keywords)


@pytest.mark.parametrize("learner", [None, "knn"])
def test_blocks_of_rows_answer_as_the_whole_does(patients, learner, monkeypatch, on_threads):
    model = milk.train(patients, "outcome", learner=learner)
    whole = model.predict(patients)
    monkeypatch.setattr("milk.tables.fit.predictor._BLOCK", 100)
    blocks = on_threads(4, lambda: model.predict(patients))
    assert np.array_equal(blocks.labels, whole.labels)
    assert blocks.probabilities == pytest.approx(whole.probabilities, abs=1e-6)


@pytest.mark.parametrize("learner", [None, "knn"])
def test_a_wild_cell_stops_no_prediction(patients, learner):
    model = milk.train(patients | {"age": patients["age"] / 1e3}, "outcome", learner=learner)
    with pytest.warns(UserWarning, match="'age' has all of its values outside the training range"):
        labels = model.apply_many({"age": [1e308, -1e308], "bmi": [25, 25], "ward": ["north"] * 2})
    assert labels.tolist() == ["sick", "well"]


def test_someone_elses_model_decides_for_itself_and_in_one_thread(patients, monkeypatch, on_threads):
    threads = set()

    class Cautious:
        def train(self, features, labels):
            return CautiousModel()

    class CautiousModel:
        def apply(self, row):
            return "sick"

        def probabilities(self, rows):
            threads.add(threading.current_thread())
            return np.tile([0.2, 0.8], (len(rows), 1))

    monkeypatch.setattr("milk.tables.fit.predictor._BLOCK", 10)
    model = milk.train(patients, "outcome", learner=Cautious())
    assert set(on_threads(4, lambda: model.predict(patients)).labels) == {"sick"}
    assert threads == {threading.current_thread()}
