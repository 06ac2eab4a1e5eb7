from functools import partial

import numpy as np
import pytest
from sklearn import metrics

import milk
from milk import measures
from milk._core.metrics import as_metric
from milk._core.targets import Classes, Numbers
from milk.supervised import gridsearch, svm, svm_simple
from milk.supervised.knn import kNN

CASES = {
    "f1": (partial(metrics.f1_score, average="macro"), "labels", True),
    "own errors": (lambda y, p: np.mean(y != p), "labels", False),
    "distance between grades": (lambda y, p: np.mean(abs(y - p)), "labels", False),
    "wrapped auc": (lambda y, p: metrics.roc_auc_score(y, p), "scores", True),
    "one minus auc": (lambda y, p: 1 - metrics.roc_auc_score(y, p), "scores", False),
    "wrapped log loss": (lambda y, p: -metrics.log_loss(y, p), "probabilities", True),
    "named probabilities": (lambda y, y_prob: np.mean((y - y_prob) ** 2), "probabilities", False),
    "wrapped brier": (lambda y, p: metrics.brier_score_loss(y, p), "probabilities", False),
    "our auc": (measures.curves.auc, "scores", True),
}


@pytest.mark.parametrize(("measure", "needs", "higher"), CASES.values(), ids=CASES)
def test_what_a_measure_needs_and_its_direction_are_found(measure, needs, higher):
    metric = as_metric(measure, Classes.read(np.arange(40) % 3 // 2), None)
    assert (metric.needs, metric.higher_is_better) == (needs, higher)


def test_measures_of_many_classes_and_of_numbers():
    classes, numbers = Classes.read(np.arange(30) % 3), Numbers.read(np.arange(1, 30) ** 2)
    auc = as_metric(partial(metrics.roc_auc_score, multi_class="ovr"), classes, None)
    assert (auc.needs, auc.higher_is_better) == ("probabilities", True)
    assert as_metric(metrics.explained_variance_score, numbers, None).higher_is_better
    assert not as_metric(metrics.median_absolute_error, numbers, None).higher_is_better


@pytest.mark.parametrize("names", [[0, 1], [1, 2], ["no", "yes"]])
@pytest.mark.parametrize(
    "measure", [metrics.roc_auc_score, metrics.average_precision_score, metrics.log_loss, measures.log_loss]
)
def test_a_grid_is_judged_by_probabilities_where_labels_would_mislead(rng, names, measure):
    rare = rng.random(400) < 0.15
    features, labels = rng.normal(size=(400, 2)) + 0.9 * rare[:, None], np.array(names)[rare.astype(int)]
    model = gridsearch(kNN(), measure, params={"k": [1, 3, 60]}, annotate=True).train(features, labels)
    assert model.arguments == [("k", 60)]


def test_an_svm_is_ranked_by_its_margins_and_has_no_log_loss(rng):
    labels = np.arange(100) % 5 == 0
    features, learner = rng.normal(size=(100, 2)) + labels[:, None], svm_simple(0.01, svm.dot_kernel())
    assert not milk.held_out(features, labels, learner).any()  # so its labels have an AUC of 0.5
    assert gridsearch(learner, metrics.roc_auc_score, annotate=True).train(features, labels).value > 0.65
    with pytest.raises(TypeError, match="needs probabilities"):
        gridsearch(learner, metrics.log_loss).train(features, labels)


def test_a_scorer_is_not_a_measure():
    with pytest.raises(TypeError, match="must be a function of labels and predictions"):
        gridsearch(kNN(), metrics.make_scorer(metrics.f1_score))
