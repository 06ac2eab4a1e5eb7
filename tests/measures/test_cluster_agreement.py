import pytest
from sklearn import metrics

from milk.measures.cluster_agreement import rand_arand_jaccard


@pytest.mark.parametrize(("rows", "clusters"), [(10, 3), (3000, 2000), (70_000, 8000), (300_000, 2)])
def test_agrees_with_scikit_learn(rng, rows, clusters):
    labels = rng.integers(clusters, size=rows)
    recovered = labels + rng.integers(2, size=rows)
    pairs = metrics.pair_confusion_matrix(labels, recovered)
    jaccard = pairs[1, 1] / (pairs.sum() - pairs[0, 0])
    expected = metrics.rand_score(labels, recovered), metrics.adjusted_rand_score(labels, recovered), jaccard
    assert rand_arand_jaccard(recovered, labels) == pytest.approx(expected)


@pytest.mark.parametrize(("recovered", "labels"), [([0], ["a"]), ([0, 0], ["a", "a"]), ([0, 1, 2], ["c", "b", "a"])])
def test_the_same_trivial_clustering_agrees_perfectly(recovered, labels):
    assert rand_arand_jaccard(recovered, labels) == (1, 1, 1)


def test_one_cluster_against_singletons():
    assert rand_arand_jaccard([0, 0, 0], [0, 1, 2]) == (0, 0, 0)
