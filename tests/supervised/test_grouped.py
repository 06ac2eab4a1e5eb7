from collections import Counter

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import milk
from milk.supervised import gridsearch, svm_simple
from milk.supervised.classifier import ctransforms
from milk.supervised.featureselection import sda_filter
from milk.supervised.grouped import filter_outliers, mean_learner, voting_learner
from milk.supervised.knn import kNN, knn_regressor
from milk.supervised.logistic import logistic_learner
from milk.supervised.multi import one_against_one
from milk.supervised.svm import dot_kernel
from tests.learners import NearestMean, Rule


def ragged(rng, count=40):
    labels = np.arange(count) % 2
    return [rng.normal(size=(rng.integers(1, 9), 2)) + 2 * label for label in labels], labels


@given(st.lists(st.lists(st.sampled_from("abc"), min_size=1, max_size=7), min_size=1, max_size=6))
def test_the_commonest_label_wins_and_the_earliest_breaks_a_tie(groups):
    model = voting_learner(Rule(str)).train([["a"], ["b"], ["c"]], list("abc"))
    assert model.apply_many(groups).tolist() == [Counter(group).most_common(1)[0][0] for group in groups]


def test_the_base_gets_every_row_with_its_groups_label_weight_and_origin():
    base, groups = Rule(len), [["a", "b"], ["c"], ["d", "e"]]
    voting_learner(base).train(groups, ["x", "y", "x"], weights=[1, 2, 3])
    voting_learner(base).train(groups, ["x", "y", "x"], origins=["p", "q", "q"])
    assert {name: list(value) for name, value in base.calls[0].items()} == {
        "features": list("abcde"),
        "labels": list("xxyxx"),
        "weights": [1, 1, 2, 3, 3],
        "origins": [0, 0, 1, 2, 2],
    }
    assert base.calls[1]["origins"].tolist() == [0, 0, 1, 1, 1]


def test_a_mean_is_that_of_the_bases_outputs(rng):
    groups, labels = ragged(rng)
    model = mean_learner(logistic_learner()).train(groups, labels)
    base = logistic_learner().train(np.concatenate(groups), np.repeat(labels, list(map(len, groups))))
    means = np.array([base.apply_many(group).mean() for group in groups])
    assert_allclose(model.apply_many(groups), means)
    read = model._read(groups)
    assert model._codes(read).tolist() == (model._margins(read) > 0).tolist() == (means > 0.5).tolist()


@pytest.mark.parametrize("wrapper", [voting_learner, mean_learner])
@pytest.mark.parametrize("base", [logistic_learner(), NearestMean()])
def test_ragged_groups_are_cross_validated(rng, wrapper, base):
    groups, labels = ragged(rng)
    cmatrix, _ = milk.nfoldcrossvalidation(groups, np.array(["a", "b"])[labels], learner=wrapper(base))
    assert cmatrix.trace() >= 37


@pytest.mark.parametrize(
    ("size", "limit", "kept"), [(10, 0.9, 9), (100, 0.29, 29), (5, 0.1, 3), (2, 0.5, 2), (1, 1, 1)]
)
def test_the_filter_keeps_its_share(rng, size, limit, kept):
    group = rng.normal(size=(size, 2))
    assert len(filter_outliers(limit).train([group]).apply(group)) == kept


def test_groups_are_filtered_tuned_and_voted_on_in_one_pipeline(rng):
    groups, labels = ragged(rng)
    pipeline = ctransforms(filter_outliers(), voting_learner(ctransforms(sda_filter(), svm_simple(1, dot_kernel()))))
    tuned = gridsearch(pipeline, params={(0, "limit"): [0.5, 1], (1, "C"): [0.1, 1]}, nfolds=3)
    assert milk.nfoldcrossvalidation(groups, labels, 4, tuned)[0].trace() >= 37


def test_outliers_are_judged_in_z_scores(rng):
    group = np.c_[1000 * np.arange(10), np.arange(10) == 4, np.full(10, 0.1)]
    assert filter_outliers().train([group]).apply(group).tolist() == np.delete(group, 4, axis=0).tolist()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: voting_learner(logistic_learner()).train([[[1]], []], [0, 1]), "empty group, number 1"),
        (lambda: voting_learner(logistic_learner()).train([[[1]], [[2]]], [0, 1]).apply([]), "empty group"),
        (lambda: voting_learner(logistic_learner()).train([1, 2], [0, 1]), "Group 0 of features must be a sequence"),
        (lambda: filter_outliers().train([np.ones((1, 2)), np.ones((1, 3))]), "different lengths"),
        (lambda: mean_learner(NearestMean()).train([[[1]], [[2]]], ["a", "b"]).apply([[1]]), "Use voting_learner"),
        (lambda: filter_outliers(limit=90), "limit must be at most 1"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises((ValueError, TypeError), match=message):
        call()


def test_groups_of_many_sizes_are_filtered_together_as_they_are_alone(rng):
    groups = ragged(rng, 200)[0]
    model = filter_outliers(0.6, 3).train(groups)
    for group, kept in zip(groups, model.apply_many(groups), strict=True):
        nearest = np.square(milk.zscore(group)).sum(axis=1).argsort()[: max(int(0.6 * len(group)), 3)]
        assert kept.tolist() == group[np.sort(nearest)].tolist() == model.apply(group).tolist()


def test_frames_are_matched_by_name_through_a_multi_class_strategy(rng, tmp_path):
    labels = np.arange(12) % 3
    groups = [pd.DataFrame(rng.normal(size=(4, 2)) + np.array([9 * label, 0]), columns=["a", "b"]) for label in labels]
    model = one_against_one(voting_learner(kNN())).train(groups, labels)
    milk.save(model, tmp_path / "m.milk")
    for each in model, milk.load(tmp_path / "m.milk"):
        assert each.apply_many([group[["b", "a"]] for group in groups]).tolist() == labels.tolist()


def test_a_regressor_is_averaged_over_a_group_and_cannot_vote():
    model = mean_learner(knn_regressor()).train([[[0], [1]], [[8], [9], [7]]], [1.0, 4.0])
    assert model.apply([[0], [1], [9]]) == 2
    with pytest.raises(TypeError, match="voting_learner needs a classifier"):
        voting_learner(knn_regressor())


def test_a_grid_is_judged_by_the_mean_probabilities_of_groups(rng):
    groups, labels = ragged(rng)
    search = gridsearch(mean_learner(kNN()), milk.measures.log_loss, params={"k": [150, 15]}, annotate=True)
    assert search.train(groups + groups[:20], np.append(labels, labels[:20])).arguments == [("k", 15)]
