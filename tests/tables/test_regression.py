"""A table whose target is a number."""

import json
import pickle

import numpy as np
import polars as pl
import pytest
from sklearn import metrics

import milk


def houses(rng, rows=300):
    """Prices rise with size, and so does their noise."""
    size, town = rng.uniform(1, 10, rows), rng.choice(["Lund", "Oslo", "Riga"], rows)
    return {"size": size, "town": town, "price": 50 + 10 * size + 20 * (town == "Oslo") + size * rng.normal(size=rows)}


def evaluated(table, **options):
    return milk.evaluate(table, "price", **{"learner": "linear", "nfolds": 3} | options)


@pytest.mark.parametrize("learner", [None, "boost", "linear", "svm", "forest", "knn", "tree"])
def test_every_learner_regresses_and_is_saved(rng, learner, tmp_path):
    model, new = milk.train(houses(rng), "price", learner=learner), houses(rng)
    assert (model.task, model.classes, model.threshold) == ("regression", None, None)
    assert metrics.r2_score(new["price"], model.apply_many(new)) > 0.85
    milk.save(model, tmp_path / "m.milk")
    for copy in milk.load(tmp_path / "m.milk"), pickle.loads(pickle.dumps(model)):
        assert np.array_equal(copy.ranges(new), model.ranges(new))
    assert model.apply({"size": new["size"][0], "town": new["town"][0]}) == pytest.approx(model.apply_many(new)[0])


def test_figures_agree_with_scikit_learn(rng):
    table = houses(rng)
    report = evaluated(table)
    pair = table["price"], report.predictions
    assert (report.task, report.split, report.beats_baseline, report.notes) == ("regression", "random", True, [])
    assert report.rmse == pytest.approx(metrics.root_mean_squared_error(*pair))
    assert report.mae == pytest.approx(metrics.mean_absolute_error(*pair))
    assert report.r2 == pytest.approx(metrics.r2_score(*pair))
    assert report.baseline == pytest.approx(table["price"].std())
    found = json.loads(json.dumps(report.to_dict(), allow_nan=False))
    for name, interval in ("rmse", "interval"), ("mae", "mae_interval"), ("r2", "r2_interval"):
        assert found[interval][0] < found[name] < found[interval][1]
    assert list(report.importances) == ["size", "town"]
    assert report.to_frame().columns == [*table, "prediction"]
    assert all(part in report.to_html() for part in ("Predicted against true", "Residuals", "Largest errors"))


def test_ranges_hold_their_share_and_widen_where_errors_do(rng):
    model, new = milk.train(houses(rng, 2000), "price", learner="linear"), houses(rng, 4000)
    for level in 0.5, 0.9:
        low, high = model.ranges(new, level).T
        held = (low <= new["price"]) & (new["price"] <= high)
        assert held.mean() == pytest.approx(level, abs=0.03)
    small, large = new["size"] < 3, new["size"] > 8
    assert (high - low)[large].mean() > 2 * (high - low)[small].mean()
    assert held[large].mean() > 0.83
    assert model.score(new).in_range == held.mean()
    assert model.predict(new).to_frame().columns[-3:] == ["prediction", "low", "high"]
    with pytest.raises(ValueError, match="level must be below 1"):
        model.ranges(new, 90)
    with pytest.raises(TypeError, match="Use ranges"):
        model.probabilities(new)


def test_twenty_rows_give_ranges_at_any_level(rng):
    model, new = milk.train(houses(rng, 20), "price", learner="linear"), houses(rng, 5)
    widths = [np.diff(model.ranges(new, level))[0, 0] for level in (0.5, 0.9, 0.99, 0.999)]
    assert (np.diff([0, *widths]) > 0).all()


def test_noise_does_not_beat_the_mean_and_a_leak_is_noted(rng):
    table = houses(rng)
    assert not evaluated(table | {"price": rng.permutation(table["price"])}).beats_baseline
    assert "column 'tax' alone" in evaluated(table | {"tax": np.log(table["price"])}).notes[0]


def test_a_few_whole_numbers_are_classes_unless_named_as_a_number(rng):
    table = houses(rng)
    table["price"] = table["price"] // 30
    report = evaluated(table)
    assert report.task == "classification"
    assert any("--number price" in note for note in report.notes)
    assert evaluated(table, number="price").r2 > 0.7
    with pytest.raises(TypeError, match=r"read as classes, which knn_regressor cannot predict.*--number price"):
        evaluated(table, learner=milk.supervised.knn.knn_regressor())


@pytest.mark.parametrize("scale", [0, 1e-30, 1e30])
def test_any_scale_of_target_gives_a_report(rng, scale):
    table = houses(rng, 100)
    report = evaluated(table | {"price": scale * table["price"]}, number="price")
    assert report.beats_baseline == bool(scale)
    assert "nan" not in json.dumps(report.to_dict()).lower() + report.to_html().replace("Jinan", "")


@pytest.mark.parametrize("learner", ["boost", "linear", "svm", "forest", "knn"])
def test_one_wild_cell_harms_nothing(rng, learner):
    table, new = houses(rng), houses(rng)
    table["size"][7] = 1e20
    assert metrics.r2_score(new["price"], milk.train(table, "price", learner=learner).apply_many(new)) > 0.8


@pytest.mark.parametrize("learner", ["forest", "tree", "boost"])
def test_trees_see_the_order_of_values_of_any_range(rng, learner):
    powers = rng.uniform(-100, 0, 300)
    assert milk.evaluate({"p": 10**powers, "y": powers > -50}, "y", learner=learner, nfolds=3).accuracy > 0.96


def test_too_few_or_unreadable_targets_are_explained(rng):
    with pytest.raises(ValueError, match="Only one row of the table has a 'price'"):
        milk.train({"size": [1.5, 2.5], "price": [3.5, None]}, "price", number="price")
    with pytest.raises(ValueError, match=r"nothing to score by.*could not be read as a number"):
        milk.train(houses(rng), "price", learner="linear").score(houses(rng, 2) | {"price": ["low", "high"]})


def test_a_few_amounts_among_many_zeros_are_numbers(rng):
    risk = rng.normal(size=100)
    claims = np.where(risk > np.sort(risk)[-9], (1000 * risk).round(2), 0)
    model = milk.train(pl.DataFrame({"risk": risk, "claim": claims}), target="claim", learner="linear")
    assert model.apply({"risk": 2.0}) not in claims


def test_an_exact_fit_blames_no_row(rng):
    part = np.append(rng.normal(size=99), 1000)
    report = milk.evaluate(pl.DataFrame({"part": part, "total": 3 * part + 1}), target="total", learner="linear")
    assert report.r2 > 0.999999
    assert "squared error" not in str(report)
