import numpy as np
import pytest
import sklearn.cluster
from numpy.testing import assert_allclose, assert_array_equal

from milk import ConvergenceWarning
from milk.unsupervised import affinity, affinity_propagation, pdist
from tests.naive import decomposition as naive


def blobs(rng, each):
    return rng.normal(size=(3 * each, 2)) + np.repeat([[0, 0], [12, 0], [0, 12]], each, axis=0)


@pytest.mark.parametrize("size", [2, 16, 35])
def test_the_messages_follow_the_equations(rng, size):
    S = rng.normal(size=(size, size))
    similarities = affinity._similarities(S, S.diagonal(), rng)
    expected = naive.exemplar_evidence(similarities[:, :size].copy(), 0.6, 6)
    for wanted, evidence in zip(expected, affinity._iterations(similarities, 0.6), strict=False):
        assert_allclose(evidence, wanted, atol=1e-12 * similarities.max())


def test_it_agrees_with_scikit_learn_on_any_number_of_threads(rng, on_threads):
    S = -pdist(rng.normal(size=(450, 4)))
    before = S.copy()
    expected = sklearn.cluster.affinity_propagation(S, convergence_iter=30, damping=0.7, random_state=0)
    for threads in 1, 3:
        exemplars, labels = on_threads(threads, lambda: affinity_propagation(S, damping=0.7))
        assert_array_equal(exemplars, expected[0])
        assert_array_equal(labels, expected[1])
    assert_array_equal(S, before)


@pytest.mark.parametrize("unit", [1, 1e300, 1e-300])
def test_blobs_are_found_in_any_unit(rng, unit):
    exemplars, labels = affinity_propagation(-pdist(blobs(rng, 15)) * unit)
    assert_array_equal(labels, np.repeat([0, 1, 2], 15))
    assert_array_equal(labels[exemplars], [0, 1, 2])


@pytest.mark.parametrize("never", [-1e300, np.finfo(float).min])
def test_a_forbidden_pair_does_not_blur_the_rest(never):
    S = -pdist([0, 1, 2, 10, 11, 12])
    S[0, 5] = S[5, 0] = never
    assert affinity_propagation(S)[0].tolist() == [1, 4]


def test_preferences_choose_the_exemplars(rng):
    S = -pdist(blobs(rng, 4))
    assert len(affinity_propagation(S, 0)[0]) == 12
    assert affinity_propagation(S, np.where(np.arange(12) % 6 == 1, 0, -1e6))[0].tolist() == [1, 7]


@pytest.mark.parametrize(
    ("points", "p", "labels"),
    [
        ([7], None, [0]),
        ([0, 0, 9, 9], None, [0, 0, 1, 1]),
        ([3] * 5, -1, [0] * 5),
        ([3] * 5, None, [0] * 5),
        ([0, 1], -9, [0, 0]),
    ],
)
def test_ties_are_broken(points, p, labels):
    assert affinity_propagation(-pdist(points), p)[1].tolist() == labels


def test_stopping_early_gives_a_warning_and_a_clustering(rng):
    with pytest.warns(ConvergenceWarning, match="Raise damping"):
        exemplars, labels = affinity_propagation(-pdist(blobs(rng, 5)), maxit=1)
    assert_array_equal(labels[exemplars], np.arange(labels.max() + 1))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"S": np.zeros((2, 3))}, "S must be square"),
        ({"S": [[0, np.nan], [1, 0]]}, "S has NaN in row 0, column 1"),
        ({"p": [1, 2, 3]}, "p has length 3"),
        ({"p": np.nan}, "p has NaN"),
        ({"p": [1, [2, 3]]}, "p has rows of different lengths"),
        ({"damping": 1}, "damping must be less than 1"),
        ({"maxit": 0}, "maxit must be at least 1"),
        ({"convit": 0}, "convit must be at least 1"),
    ],
)
def test_bad_input(arguments, message):
    with pytest.raises(ValueError, match=message):
        affinity_propagation(**{"S": np.eye(2), **arguments})
