"""Importances, effects, reasons and warnings, as a user of tables meets them."""

import json
import zipfile

import numpy as np
import polars as pl
import pytest

import milk
from milk.supervised import svm
from milk.supervised.knn import kNN
from tests.saved.specimens import FOLDER, SPECIMENS


def orders(rng, rows=400):
    """The price rises with the amount, at night, in the north, and with one word of the remark."""
    minutes, words = rng.integers(0, 365 * 24 * 60, rows), rng.choice(["urgent", "plain"], rows)
    table = pl.DataFrame(
        {
            "amount": rng.normal(50, 10, rows).round(2),
            "noise": rng.normal(size=rows),
            "region": rng.choice(["north", "south", "east"], rows),
            "placed": np.datetime64("2021-01-01", "ms") + minutes.astype("timedelta64[m]"),
            "remark": [f"a very {word} order of {rng.integers(10**6)} things" for word in words],
        }
    )
    extra = 15 * (table["region"].to_numpy() == "north") + 14 * (minutes % 1440 < 480) + 12 * (words == "urgent")
    return table.with_columns(price=table["amount"] + extra + rng.normal(size=rows))


@pytest.fixture(scope="module")
def table():
    return orders(np.random.default_rng(0))


@pytest.fixture(scope="module")
def model(table):
    return milk.train(table, "price", learner="linear")


@pytest.fixture(scope="module")
def report(table):
    return milk.evaluate(table, "price", learner="boost", nfolds=3)


def test_each_source_column_has_one_importance_with_an_interval(report):
    assert set(report.importances) == {"amount", "noise", "region", "placed", "remark"}
    assert list(report.importances)[-1] == "noise"
    for name, (low, high) in report.importance_intervals.items():
        assert low <= report.importances[name] <= high
        assert (low > 1) == (name != "noise")


def test_effects_show_how_the_prediction_moves(report):
    effects = json.loads(json.dumps(report.to_dict(), allow_nan=False))["effects"]
    assert np.polyfit(effects["amount"]["values"], effects["amount"]["predictions"], 1)[0] == pytest.approx(1, abs=0.15)
    regions = dict(zip(effects["region"]["values"], effects["region"]["predictions"], strict=True))
    assert regions["north"] - regions["south"] == pytest.approx(15, abs=2)
    assert effects["placed"]["column"] == "placed (hour)"
    assert report.to_html().count("The effect of") == 3


def test_the_useful_columns_of_a_wide_correlated_table_show(rng):
    factor, cells = rng.normal(size=200), rng.normal(size=(300, 200))
    cells[:40] += 1.2 * factor
    wide = {f"x{i}": column for i, column in enumerate(cells)} | {"y": factor + 0.7 * rng.normal(size=200) > 0}
    report = milk.evaluate(wide, "y", learner="linear", nfolds=3)
    assert len(report.importances) == 300
    for name in list(report.importances)[:10]:
        assert int(name[1:]) < 40
        assert report.importance_intervals[name][0] > 0
    assert "and 37 more" in report.to_html()


def test_a_rows_contributions_sum_to_its_prediction(model, table):
    found = model.explain(table)
    assert set(found.columns) == {"base", *table.drop("price").columns}
    np.testing.assert_allclose(found.sum_horizontal(), model.apply_many(table), rtol=1e-6)
    assert found["base"][0] == pytest.approx(table["price"].mean(), abs=2)
    assert np.corrcoef(found["amount"], table["amount"])[0, 1] > 0.97
    assert (found["remark"] > 0).to_list() == table["remark"].str.contains("urgent").to_list()
    np.testing.assert_allclose(model.explain(table.row(7, named=True)), found[7], atol=1e-4)
    assert model.explain(table[:0]).shape == (0, 6)


@pytest.mark.parametrize("positive", ["sick", "well"])
def test_two_classes_sum_to_the_probability_of_the_positive_one(patients, positive):
    model = milk.train(patients, "outcome", learner="forest", positive=positive)
    expected = model.probabilities(patients)[:, model.classes.tolist().index(positive)]
    np.testing.assert_allclose(model.explain(patients).sum_horizontal(), expected, atol=1e-9)


def test_many_classes_sum_to_the_probability_of_the_predicted_one():
    penguins = milk.datasets.path("penguins")
    model = milk.train(penguins, "species", learner=kNN(9))
    np.testing.assert_allclose(model.explain(penguins).sum_horizontal(), model.probabilities(penguins).max(axis=1))


def test_a_learner_without_probabilities_sums_to_its_answer(patients):
    model = milk.train(
        patients | {"base": patients["bmi"]}, "outcome", learner=svm.svm_to_binary(svm.svm_raw(svm.dot_kernel()))
    )
    found = model.explain(patients | {"base": patients["bmi"]})
    assert found.columns == ["base", "age", "bmi", "ward", "input_base"]
    answers = model.apply_many(patients | {"base": patients["bmi"]})
    np.testing.assert_allclose(found.sum_horizontal(), answers == "sick", atol=1e-9)


def test_a_model_from_the_first_release_is_explained_and_described():
    model, queries = milk.load(FOLDER / "version-1" / "table.milk"), SPECIMENS["table"].queries
    np.testing.assert_allclose(model.explain(queries).sum_horizontal(), model.probabilities(queries).max(axis=1))
    assert (model.info()["version"], model.info()["split"]) == ("1.0.0", None)


def test_a_saved_model_explains_alike_and_holds_no_text(model, table, tmp_path):
    milk.save(model, tmp_path / "m.milk")
    assert milk.load(tmp_path / "m.milk").explain(table[:20]).equals(model.explain(table[:20]))
    with zipfile.ZipFile(tmp_path / "m.milk") as archive:
        assert b"order of" not in archive.read("model.json")


def test_predict_gives_the_three_largest_contributions(model, table):
    whole = model.explain(table[:20]).drop("base")
    for row, parts in zip(model.predict(table[:20], explain=True).to_frame().to_dicts(), whole.to_dicts(), strict=True):
        largest = sorted(parts, key=lambda name: -abs(parts[name]))[:3]
        assert [row[f"reason_{place}"] for place in (1, 2, 3)] == largest
        assert row["contribution_1"] == pytest.approx(parts[largest[0]], rel=1e-3)


@pytest.mark.parametrize(
    ("change", "warning"),
    [
        (pl.col("amount") * 100, "'amount' seems to be on another scale"),
        (pl.lit(None).alias("amount"), "'amount' is blank in all of the rows"),
        (pl.lit(None).alias("remark"), "'remark' is blank in all of the rows"),
        (pl.col("placed").dt.offset_by("1y"), "'placed' has all of its dates after all those in training"),
    ],
)
def test_rows_unlike_the_training_rows_draw_one_warning(model, rng, change, warning):
    with pytest.warns(UserWarning, match=warning) as caught:
        model.apply_many(orders(rng, 50).with_columns(change))
    assert len(caught) == 1


def test_rows_from_the_same_source_draw_none_and_one_far_out_does(model):
    new = orders(np.random.default_rng(1), 300)
    assert model.predict(new).notes == []
    assert [model.apply(row) for row in new.to_dicts()] == pytest.approx(model.apply_many(new), rel=1e-5)
    with pytest.warns(UserWarning, match="'amount' has the value 5000, far outside"):
        model.apply(new.row(0, named=True) | {"amount": 5000})


def test_a_new_category_warns_only_where_none_was_to_be_expected(model, table):
    def moved(rows):
        return table.with_columns(
            region=pl.when(pl.int_range(len(table)) < rows).then(pl.lit("west")).otherwise("region")
        )

    with pytest.warns(UserWarning, match="not seen in training: 'west'"):
        model.apply(moved(1).row(0, named=True))
    stray = model.predict(moved(1))
    assert (len(stray.notes), stray.losses) == (1, [])
    had_a_rare_one = milk.train(moved(2), "price", learner="linear", ignore=["remark"])
    assert had_a_rare_one.predict(table[:1].with_columns(region=pl.lit("overseas"))).losses == []
