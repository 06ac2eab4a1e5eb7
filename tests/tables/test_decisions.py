"""Rare outcomes, thresholds, comparing learners, and scoring a trained model."""

import json

import numpy as np
import polars as pl
import pytest
from sklearn import metrics

import milk


def churn(rng, rows=2000):
    """About one row in fifteen leaves."""
    x = rng.normal(size=rows)
    return {"x": x, "noise": rng.normal(size=rows), "y": np.where(x + rng.logistic(size=rows) > 3, "left", "stayed")}


def evaluated(table, **options):
    return milk.evaluate(table, "y", **{"learner": "linear", "nfolds": 3} | options)


def test_a_rare_outcome_is_judged_by_skill_and_leads_with_ranking(rng):
    report = evaluated(churn(rng))
    assert report.beats_baseline
    assert report.interval[0] < report.baseline
    assert (report.positive, report.threshold) == ("left", 0.5)
    assert 0.5 < report.auc_interval[0] < report.auc < report.auc_interval[1]
    assert 1 < report.lift_interval[0] < report.lift < report.lift_interval[1]
    screen = report.to_text(200)
    assert screen.startswith("The model beats the baseline: an AUC of")
    assert screen.index("Average precision") < screen.index("Lift") < screen.index("Accuracy")
    assert "Precision against recall" in report.to_html()


def test_an_aim_moves_the_threshold_and_no_probability(rng):
    table = churn(rng)
    plain, balanced, costly, thorough, sure = (
        evaluated(table, **aim) for aim in ({}, {"balanced": True}, {"cost": 5}, {"recall": 0.8}, {"precision": 0.2})
    )
    assert all(np.array_equal(each.probabilities, plain.probabilities) for each in (balanced, costly, thorough, sure))
    assert balanced.threshold == pytest.approx(balanced.positive_rate, rel=0.3)
    assert balanced.balanced_accuracy > plain.balanced_accuracy + 0.1
    assert costly.threshold == pytest.approx(1 / 6, abs=0.04)
    assert costly.decision.cost == 5 * costly.decision.missed + costly.decision.false_alarms
    assert thorough.per_class["left"].recall == pytest.approx(0.8, abs=0.07)
    assert sure.per_class["left"].precision == pytest.approx(0.2, abs=0.05)
    assert f"finds {thorough.decision.found} of" in thorough.to_text(300)
    assert "No threshold reached" in evaluated(table, precision=0.99).notes[0]


def test_a_saved_model_answers_by_its_threshold(rng, tmp_path):
    milk.save(milk.train(churn(rng), "y", learner="linear", recall=0.99, positive="Stayed"), tmp_path / "m.milk")
    model, new = milk.load(tmp_path / "m.milk"), churn(rng)
    assert (model.positive, model.threshold > 0.6) == ("stayed", True)
    assert np.array_equal(model.apply_many(new) == "stayed", model.probabilities(new)[:, 1] > model.threshold)
    row = {"x": new["x"][0], "noise": new["noise"][0]}
    assert model.probabilities(row) == pytest.approx(model.probabilities(new)[0])


def test_many_classes_can_be_balanced_or_have_one_found(rng):
    kinds = np.repeat([0, 1, 2], [800, 60, 60])
    table = {"a": rng.normal(size=920) + (kinds == 1), "b": rng.normal(size=920) + (kinds == 2), "y": kinds}
    plain = evaluated(table)
    assert evaluated(table, balanced=True).balanced_accuracy > plain.balanced_accuracy + 0.1
    assert evaluated(table, positive="2", recall=0.8).per_class[2].recall == pytest.approx(0.8, abs=0.1)
    assert plain.auc == pytest.approx(metrics.roc_auc_score(kinds, plain.probabilities, multi_class="ovr"))
    assert (plain.threshold, plain.positive) == (None, None)


@pytest.mark.filterwarnings("ignore:perceptron_learner found no plane")
def test_a_learner_without_probabilities_is_balanced_by_weights(rng):
    table, learner = churn(rng, 600), milk.supervised.perceptron.perceptron_learner()
    assert evaluated(table, learner=learner, balanced=True).per_class["left"].recall > 0.3
    with pytest.raises(ValueError, match=r"--recall 0\.5 .* needs probabilities"):
        evaluated(table, learner=learner, recall=0.5)


def test_learners_and_members_are_compared(rng):
    a, b = rng.normal(size=(2, 300))
    table = {"a": a, "b": b, "y": a * b > 0}
    report = evaluated(table, learner=["linear", "boost"])
    assert list(report.comparison) == ["boost", "linear"]
    assert report.comparison["linear"].score == report.log_loss
    assert report.comparison["linear"].interval[0] > 0
    assert "linear" in report.to_text()
    blend = evaluated(table, learner=None, nfolds=2)
    best, *_, worst = blend.comparison.values()
    assert best.score < 0.4 < worst.score
    assert 0 < worst.interval[0] < worst.difference == pytest.approx(worst.score - best.score)
    with pytest.raises(ValueError, match="train takes one learner"):
        milk.train(table, "y", learner=["linear", "boost"])


def test_a_trained_model_is_scored_on_new_rows(rng):
    model, new = milk.train(churn(rng), "y", learner="linear", cost=5), churn(rng)
    report = model.score(new)
    assert report.accuracy == np.mean(model.apply_many(new) == new["y"])
    assert report.auc == pytest.approx(metrics.roc_auc_score(new["y"] == "left", model.probabilities(new)[:, 0]))
    assert (report.beats_baseline, report.threshold, next(iter(report.importances))) == (True, model.threshold, "x")
    assert model.summary["held_out"]["auc"] == pytest.approx(report.auc, abs=0.08)
    with pytest.raises(ValueError, match="target 'y' is not a column"):
        model.score({"x": [1.0], "noise": [1.0]})
    with pytest.raises(ValueError, match="No label in column 'y' is one of the model's classes"):
        model.score(new | {"y": ["gone"] * 2000})


@pytest.mark.parametrize(
    ("labels", "accuracy"),
    [(["stayed"], 1), (["STAYED", "stayed", None], 1), (["stayed", "moved", "left", "stayed"], 0.5)],
)
def test_a_test_file_may_lack_classes_or_bring_new_ones(rng, labels, accuracy):
    model = milk.train(churn(rng, 500), "y", learner="linear")
    report = model.score({"x": [-1.0] * len(labels), "noise": [0.0] * len(labels), "y": labels})
    assert json.loads(json.dumps(report.to_dict(), allow_nan=False))["accuracy"] == accuracy
    assert ("never saw the classes 'moved'" in report.to_text(300)) == ("moved" in labels)
    assert "Confusion matrix" in report.to_html()


@pytest.mark.parametrize(("label", "rows"), [("left", 1), ("left", 9), ("stayed", 1), ("stayed", 9)])
def test_rows_of_a_single_class_are_scored(rng, label, rows):
    model, new = milk.train(churn(rng), "y", learner="linear"), pl.DataFrame(churn(rng)).filter(y=label)[:rows]
    report = model.score(new)
    assert (report.accuracy, report.auc) == (np.mean(model.apply_many(new) == label), None)
    assert "Confusion" in report.to_html()


def test_an_svm_finds_a_rare_class_and_stays_calibrated(rng, tmp_path):
    x = rng.normal(size=(2, 5000))
    table = pl.DataFrame({"x": x[0], "other": x[1], "y": 1.3 * x[0] + rng.logistic(size=5000) > 3})
    milk.save(milk.train(table[:600], "y", learner="svm", balanced=True), tmp_path / "m.milk")
    report = milk.load(tmp_path / "m.milk").score(table[600:])
    assert report.balanced_accuracy > 0.65
    assert report.probabilities[:, 1].mean() == pytest.approx(table["y"].mean(), abs=0.025)


@pytest.mark.parametrize("rows", [300, 3000])
def test_scoring_the_training_rows_is_called_a_leak(rng, rows, tmp_path):
    old, new = pl.DataFrame(churn(rng, rows)), pl.DataFrame(churn(rng, rows))
    milk.save(milk.train(old, "y", learner="linear"), tmp_path / "m.milk")
    model = milk.load(tmp_path / "m.milk")
    old.reverse().write_csv(tmp_path / "old.csv")
    assert model.score(tmp_path / "old.csv").notes[0].startswith("Possible leak: about 100% of these rows")
    assert model.score(pl.concat([new, old[: rows // 4]])).notes[0].startswith("Possible leak")
    assert model.score(new).notes == []


def test_rows_that_chance_repeats_are_no_leak(rng):
    old, new = (pl.DataFrame(churn(rng)).with_columns(pl.col("x", "noise").round(1)) for _ in range(2))
    assert milk.train(old, "y", learner="linear").score(new).notes == []


def test_a_class_that_is_scarce_only_in_the_tested_rows_is_not_rare(rng):
    x = rng.normal(size=300)
    model = milk.train({"x": x, "y": x > 0.2}, "y", learner="linear")
    assert "right, against" in model.score({"x": x - 1.5, "y": x - 1.5 > 0.2}).verdict


def test_a_threshold_is_found_though_each_class_is_one_group(rng):
    ill = np.arange(60) % 2
    frame = pl.DataFrame({"x": rng.normal(size=60) + 10 * ill, "ward": ill, "ill": ill})
    model = milk.train(frame, target="ill", groups="ward", recall=0.9, learner="linear")
    assert [model.apply({"x": x}) for x in (0, 11)] == [0, 1]
