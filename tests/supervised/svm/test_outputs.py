import numpy as np
import pytest
from scipy.special import expit

from milk.supervised import gridsearch
from milk.supervised.classifier import ctransforms
from milk.supervised.knn import kNN
from milk.supervised.logistic import logistic_learner
from milk.supervised.svm import dot_kernel, rbf_kernel, svm_binary, svm_raw, svm_sigmoidal_correction, svm_to_binary
from tests.learners import Rule


@pytest.mark.parametrize("labels", [[0, 0, 1, 1], [1, 1, 0, 0]])
def test_probabilities_agree_with_the_labels_given(labels):
    model = ctransforms(svm_raw(dot_kernel()), svm_sigmoidal_correction()).train([0, 1, 2, 3], labels)
    assert np.round(model.apply_many([0, 1, 2, 3])).tolist() == labels


@pytest.mark.parametrize("unit", [1e-6, 1, 1e6])
def test_the_sigmoid_that_made_the_labels_is_recovered(rng, unit):
    margins = rng.normal(size=20_000)
    model = svm_sigmoidal_correction().train(margins * unit, rng.random(20_000) < expit(2 * margins - 1))
    assert model.apply_many(np.array([-1, 0, 1]) * unit) == pytest.approx(expit([-3, -1, 1]), abs=0.02)


@pytest.mark.parametrize("visits", [1, 4])
def test_an_svm_that_has_learnt_noise_by_heart_is_not_trusted(rng, visits):
    patients = np.arange(200 * visits) // visits
    features = rng.normal(size=(200, 5))[patients]
    pipeline = ctransforms(svm_raw(rbf_kernel(1), 100), svm_sigmoidal_correction())
    assert abs(pipeline.train(features, patients % 2, origins=patients).apply_many(features) - 0.5).max() < 0.25


def test_both_ways_to_get_labels_agree():
    for learner in svm_to_binary(svm_raw(dot_kernel())), ctransforms(svm_raw(dot_kernel()), svm_binary()):
        assert learner.train([0, 1, 4, 5], list("bbaa")).apply_many([2, 3]).tolist() == ["b", "a"]


@pytest.mark.parametrize("learner", [svm_raw(dot_kernel()), svm_binary(), svm_sigmoidal_correction()])
def test_three_classes_are_refused(learner):
    with pytest.raises(ValueError, match=r"is binary.*one_against_one"):
        learner.train([0, 1, 2], [0, 1, 2])


@pytest.mark.parametrize(
    "base", [logistic_learner(), kNN(), ctransforms(svm_raw(dot_kernel()), svm_sigmoidal_correction())]
)
def test_a_model_that_gives_labels_or_probabilities_is_asked_for_its_margins(base):
    features, labels = [0, 1, 2, 7, 8, 9], [2, 2, 2, 1, 1, 1]
    for learner in svm_to_binary(base), ctransforms(base, svm_binary()), ctransforms(base, ctransforms(svm_binary())):
        assert learner.train(features, labels).apply_many(features).tolist() == labels
        assert gridsearch(learner, annotate=True).train(features, labels).value == 0


def test_a_users_model_gives_its_own_margins():
    assert svm_to_binary(Rule(lambda row: row - 2.5)).train([0, 5], list("ab")).apply_many([2, 3]).tolist() == list(
        "ab"
    )
