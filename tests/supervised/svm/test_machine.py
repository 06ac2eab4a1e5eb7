import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.spatial.distance import cdist
from sklearn.svm import SVC

import milk
from milk.supervised.multi import one_against_one
from milk.supervised.svm import _decomposition, _solver, dot_kernel, polynomial_kernel, rbf_kernel, svm_raw
from tests.naive.svm import assert_optimal

KERNELS = [
    (rbf_kernel(3.0), lambda x: np.exp(-cdist(x, x, "sqeuclidean") / 3), {"kernel": "rbf", "gamma": 1 / 3}),
    (dot_kernel(), lambda x: x @ x.T, {"kernel": "linear"}),
    (polynomial_kernel(3, 2), lambda x: (x @ x.T + 2) ** 3, {"kernel": "poly", "degree": 3, "coef0": 2, "gamma": 1}),
]


def overlapping(seed, rows, columns):
    rng = np.random.default_rng(seed)
    labels = rng.permutation(rows) % 3 // 2 if rows > 2 else np.arange(2)
    return (rng.normal(size=(rows, columns)) + labels[:, None] / columns**0.5) / columns**0.5, labels


@given(
    seed=st.integers(0, 10**6),
    rows=st.integers(2, 150),
    columns=st.sampled_from([1, 2, 7, 100]),
    cost=st.sampled_from([1e-3, 1, 30]),
    eps=st.sampled_from([1e-2, 1e-3, 1e-6]),
    kernel=st.sampled_from(KERNELS),
    weighted=st.booleans(),
)
def test_the_solution_is_optimal(seed, rows, columns, cost, eps, kernel, weighted):
    features, labels = overlapping(seed, rows, columns)
    weights = np.random.default_rng(seed).uniform(0.1, 3, rows) if weighted else np.ones(rows)
    model = svm_raw(kernel[0], cost, eps).train(features, labels, weights=weights if weighted else None)
    assert_optimal(model, kernel[1](features), features, labels, cost * weights, eps)


@pytest.mark.parametrize(("cost", "offset"), [(1e4, 0), (100, 0), (1, 1e9)])
def test_single_precision_never_shows(cost, offset):
    features, labels = overlapping(1, 300, 3)
    features = features + offset
    model = svm_raw(KERNELS[0][0], cost).train(features, labels)
    assert_optimal(model, KERNELS[0][1](features - offset), features, labels, cost, 1e-3)


@pytest.mark.parametrize("kernel", KERNELS)
def test_long_runs_that_shrink_end_optimal(kernel):
    features, labels = overlapping(6, 900, 3)
    assert_optimal(svm_raw(kernel[0], 5).train(features, labels), kernel[1](features), features, labels, 5, 1e-3)


@pytest.mark.parametrize("columns", [3, 100])
@pytest.mark.parametrize("kernel", KERNELS[:2])
def test_problems_beyond_the_working_set_and_the_cache_are_solved_too(monkeypatch, columns, kernel):
    for module in _solver, _decomposition:
        monkeypatch.setattr(module, "WORKING_SET", 128)
    monkeypatch.setattr(_solver, "GRAM_BYTES", 0)
    monkeypatch.setattr(_decomposition, "CACHE_BYTES", 200_000)
    features, labels = overlapping(2, 700, columns)
    features[labels == 1] += 1 / columns**0.5
    assert_optimal(svm_raw(kernel[0], 4).train(features, labels), kernel[1](features), features, labels, 4, 1e-3)


@pytest.mark.parametrize(("kernel", "_", "options"), KERNELS)
@pytest.mark.parametrize("class_weight", [None, "balanced", {0: 0.5, 1: 4}])
def test_margins_match_scikit_learn(kernel, _, options, class_weight):
    (features, labels), queries = overlapping(3, 200, 4), overlapping(4, 50, 4)[0]
    ours = svm_raw(kernel, 2, 1e-6, class_weight=class_weight).train(features, labels)
    theirs = SVC(C=2, tol=1e-5, class_weight=class_weight, **options).fit(features, labels)
    assert_allclose(ours.apply_many(queries), theirs.decision_function(queries), atol=2e-3)


@pytest.mark.parametrize("shared_gram", [True, False])
def test_each_pair_of_classes_matches_scikit_learn(monkeypatch, shared_gram):
    if not shared_gram:
        monkeypatch.setattr(_solver, "GRAM_BYTES", 0)
    features, labels = milk.datasets.load("iris")
    ours = one_against_one(svm_raw(rbf_kernel(2), 3, 1e-5)).train(features, labels)
    theirs = SVC(C=3, gamma=0.5, tol=1e-6, decision_function_shape="ovo").fit(features, labels)
    assert_allclose(-ours.solution._problem_margins(features).T, theirs.decision_function(features), atol=1e-3)
    assert len(ours.solution.svs) == len(theirs.support_)


def test_the_margin_is_what_the_attributes_say():
    features, labels = overlapping(5, 60, 2)
    model = svm_raw(rbf_kernel(1.5, beta=2)).train(features, labels)
    values = 2 * np.exp(-cdist(features, model.svs, "sqeuclidean") / 1.5)
    assert_allclose(model.apply_many(features), values @ model.Yw - model.b, atol=1e-12)


def test_duplicated_rows_with_both_labels_cancel():
    model = svm_raw(rbf_kernel(1), 100).train([0, 0, 0, 0, 5, 9], [0, 1, 0, 1, 0, 1])
    assert abs(model.apply([0])) <= 1.001
    assert model.apply_many([5, 9]) == pytest.approx([-1, 1], abs=1e-3)


def test_unscaled_features_end_with_a_warning_about_scale():
    with pytest.warns(milk.ConvergenceWarning, match="Scale the features"):
        model = svm_raw(dot_kernel()).train([0, 1e4, 2e4, 3e4], [0, 1, 0, 1])
    assert np.isfinite(model.apply([1e4]))


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"C": 0}, ValueError, "C must be greater than 0"),
        ({"C": np.inf}, ValueError, "C must be finite"),
        ({"eps": -1}, ValueError, "eps must be greater than 0"),
        ({"kernel": None}, ValueError, "kernel is not set"),
        ({"kernel": "rbf"}, TypeError, "kernel must be a function"),
        ({"kernel": rbf_kernel}, TypeError, "kernel must be a function"),
        ({"kernel": lambda a, b: np.nan}, ValueError, "kernel gave NaN"),
        ({"kernel": polynomial_kernel(900, 10)}, ValueError, "kernel gave infinity"),
        ({"class_weight": {2: 1}}, ValueError, "class_weight names 2"),
    ],
)
def test_bad_options_are_refused(options, error, message):
    with pytest.raises(error, match=message):
        svm_raw(**{"kernel": dot_kernel(), **options}).train([0, 1, 2, 3], [0, 0, 1, 1])


@pytest.mark.parametrize("scale", [1e-140, 1e-20, 1e15, 1e20, 1e150])
def test_an_rbf_kernel_gives_the_same_margins_in_any_unit(scale):
    features, labels = overlapping(7, 60, 3)
    wanted = svm_raw(rbf_kernel(1)).train(features, labels).apply_many(features)
    found = svm_raw(rbf_kernel(scale**2)).train(features * scale, labels).apply_many(features * scale)
    assert_allclose(found, wanted, atol=5e-3)


def test_values_whose_squares_overflow_give_a_fit_or_a_clear_error():
    features, labels = overlapping(7, 60, 3)
    margins = svm_raw(rbf_kernel(1), 9).train(features * 1e160, labels).apply_many(features * 1e160)
    assert ((margins > 0) == labels).all()
    assert svm_raw(rbf_kernel(1e300)).train(features, labels).apply_many(features) == pytest.approx(-1)
    with pytest.raises(ValueError, match="scale the features down"):
        svm_raw(dot_kernel()).train(features * 1e160, labels)
