import difflib
import threading

import numpy as np
import pytest
from numpy.testing import assert_allclose

import milk
from milk.supervised import gridsearch, svm_simple
from milk.supervised.svm import dot_kernel, polynomial_kernel, precomputed_kernel, rbf_kernel, svm_raw

IRIS, SPECIES = milk.datasets.load("iris")


def test_kernels_are_functions_of_two_rows(rng):
    a, b = rng.normal(size=(2, 5))
    assert rbf_kernel(3, 2)(a, b) == pytest.approx(2 * np.exp(-np.square(a - b).sum() / 3))
    assert polynomial_kernel(3, 0.5)(a, b) == pytest.approx((a @ b + 0.5) ** 3)
    assert dot_kernel()(a, b) == pytest.approx(a @ b)
    assert rbf_kernel(1)([1e9], [1e9 + 1]) == pytest.approx(np.exp(-1))


def test_compiled_python_and_precomputed_kernels_agree():
    features, labels, rows = IRIS[50:], SPECIES[50:], np.arange(100)
    wanted = svm_raw(dot_kernel(), eps=1e-8).train(features[::2], labels[::2]).apply_many(features)
    by_function = svm_raw(np.dot, eps=1e-8).train(features[::2], labels[::2])
    by_table = svm_raw(precomputed_kernel(features @ features.T), eps=1e-8).train(rows[::2], labels[::2])
    assert_allclose(by_function.apply_many(features), wanted, atol=1e-5)
    assert_allclose(by_table.apply_many(rows), wanted, atol=1e-5)
    assert by_table.apply(7) == pytest.approx(wanted[7], abs=1e-5)


def test_any_objects_will_do():
    def likeness(a, b):
        return difflib.SequenceMatcher(None, *sorted([a, b])).ratio()

    words = ["walking", "talking", "singing", "walked", "talked", "jumped", "slowly", "kindly", "badly"]
    model = svm_simple(10, likeness).train(words, np.repeat(["-ing", "-ed", "-ly"], 3))
    assert model.apply_many(["ringing", "dumped", "sadly"]).tolist() == ["-ing", "-ed", "-ly"]


def test_a_grid_asks_a_function_for_each_pair_once_and_from_one_thread():
    calls = []

    def counted(a, b):
        calls.append(threading.get_ident())
        return a @ b

    gridsearch(svm_simple(1, counted), params={"C": [0.1, 1, 10]}).train(IRIS[::3], SPECIES[::3])
    assert len(calls) <= 2 * (50 * 51 // 2)  # the search, then the final model
    assert set(calls) == {threading.get_ident()}


def test_precomputed_kernels_can_be_tuned():
    kernels = [precomputed_kernel(np.eye(150)), precomputed_kernel(IRIS @ IRIS.T)]
    model = gridsearch(svm_simple(1, kernels[0]), params={"kernel": kernels}, annotate=True).train(range(150), SPECIES)
    assert model.arguments == [("kernel", kernels[1])]


def test_a_subclass_is_called_not_bypassed():
    class Scaled(dot_kernel):
        def __call__(self, a, b):
            return 4 * float(np.dot(a, b))

    assert svm_raw(Scaled(), 100).train([[-1], [1]], [0, 1]).Yw.tolist() == [-0.125, 0.125]


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: rbf_kernel(0), "sigma must be greater than 0"),
        (lambda: rbf_kernel(1, beta=-1), "beta must be greater than 0"),
        (lambda: polynomial_kernel(1.5), "d must be a whole number"),
        (lambda: precomputed_kernel(np.ones((2, 3))), "kmatrix must be square"),
        (lambda: svm_raw(precomputed_kernel(np.eye(2))).train([0, 2], [0, 1]), "row 1 has 2"),
        (lambda: svm_raw(precomputed_kernel(np.eye(2))).train([0, 0.5], [0, 1]), "row 1 has 0.5"),
    ],
)
def test_bad_kernels_are_refused(make, message):
    with pytest.raises(ValueError, match=message):
        make()


@pytest.mark.parametrize("kernel", [lambda a, b: a * b, lambda a, b: "alike"])
def test_a_kernel_must_give_one_number(kernel):
    with pytest.raises(TypeError, match="kernel must give one number"):
        svm_raw(kernel).train(np.eye(3), [0, 1, 1])


def test_a_precomputed_kernel_gives_the_same_margins_over_many_rows(rng):
    rows = rng.normal(size=(600, 3))
    labels, gram = rows[:, 0] + rng.normal(size=600) > 0, np.exp(-milk.pdist(rows) / 4)
    looked_up = svm_raw(precomputed_kernel(gram), eps=1e-9).train(np.arange(300), labels[:300]).apply_many(range(600))
    computed = svm_raw(rbf_kernel(4), eps=1e-9).train(rows[:300], labels[:300]).apply_many(rows)
    assert looked_up == pytest.approx(computed, abs=1e-6)
