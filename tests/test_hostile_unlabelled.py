"""Hostile shapes and values, thrown at everything that needs no classifier: a right answer, or a clear error.

Each test says which inputs must be refused, and which may be. All others must be accepted.
The oracle is decimal arithmetic, in which nothing overflows or vanishes.
"""

import contextlib
import decimal
import itertools
import math
import re
from decimal import Decimal

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from milk import datasets, measures, preprocessing, unsupervised, utils
from milk.measures import curves
from milk.measures.cluster_agreement import rand_arand_jaccard
from milk.unsupervised.gaussianmixture import MODELS, log_likelihood
from milk.unsupervised.kmeans import residual_sum_squares

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")  # NumPy's own warnings are still errors

SIZES = {
    np.float64: [1, 1, 1e9, 1e150, 1e300, np.finfo(float).max / 4, 1e-170, 1e-300, 5e-324],
    np.float32: [1, 1, 1e19, np.finfo(np.float32).max / 4, 1e-23, 1e-45],
}
SHAPES = [(0, 2), (2, 0), (1, 1), (1, 3), (2, 1), (2, 5), (3, 3), (4, 1), (5, 2), (6, 3), (7, 2), (9, 4)]
NUMBERS = st.sampled_from([0, 1, 2, 7, -1, 0.5, 1e300, 1e-300, 5e-324, np.nan, np.inf, 10**9, 2**70, None, "1"])
LABELS = [[0, 1, 2], [7], [0.0, -0.0, 5e-324, 1e300, -1e300], [1.0, np.nan], ["", "a"], ["1", 1, None], [2**70, 0]]


@st.composite
def tables(draw, least=-4):
    """Small multiples of one size, of a size for each column or of one for each cell, and rarely a bad value."""
    dtype, shape = draw(st.sampled_from([np.float64, np.float64, np.float32])), draw(st.sampled_from(SHAPES))
    rng = np.random.default_rng(draw(st.integers(0, 2**16)))
    digits = rng.integers(least, 5, shape if rng.random() < 0.8 else ())
    sizes = rng.choice(SIZES[dtype], [(), (), shape[1:], shape][rng.integers(4)])
    table = (np.ones(shape) * digits * sizes).astype(dtype, order=rng.choice(["C", "F"]))
    if table.size and rng.random() < 0.15:
        table.flat[rng.integers(table.size)] = rng.choice([np.nan, np.nan, np.inf])
    table.flags.writeable = False
    return table


@st.composite
def label_pairs(draw):
    rows, container = draw(st.integers(0, 6)), draw(st.sampled_from([list, np.array]))
    labels = st.lists(st.sampled_from(draw(st.sampled_from(LABELS))), min_size=rows, max_size=rows)
    return container(draw(labels)), container(draw(labels))


@pytest.fixture(autouse=True)
def _many_digits():
    with decimal.localcontext(prec=90):
        yield


@contextlib.contextmanager
def refusal(must=(), may=()):
    """Each argument is a list of patterns, one for each cause of refusal that applies to the input.

    With any in `must`, the call has to fail. It may fail only with a message that names one of the causes. So an input
    with no causes has to be accepted.
    """
    try:
        yield
    except (ValueError, TypeError) as error:
        if not any(re.search(cause, str(error)) for cause in [*must, *may]):
            raise
    else:
        assert not must, "The input was accepted."


def cause(applies, pattern):
    return [pattern] if applies else []


def faults(table, nan=True):
    """The causes for which every function must refuse `table`. Some accept NaN."""
    return (
        cause(not table.size, "is empty")
        + cause(np.isinf(table).any(), "has infinity")
        + cause(nan and np.isnan(table).any(), "has NaN")
    )


def huge(table, power=1):
    """The cause for which `table` may be refused if its values to this `power` are near the limit of its type."""
    largest = float(abs(table[np.isfinite(table)]).max(initial=0))
    return cause(largest > (float(np.finfo(table.dtype).max) / 1000) ** (1 / power), "too large|too wide|overflows")


def faint(table):
    """The cause for which `table` may be refused if a column varies only among the last few denormals."""
    columns = [column[np.isfinite(column)] for column in table.T]
    return cause(any(len(column) and 0 < np.ptp(exact(column)) < 1e-310 for column in columns), "varies too little")


def label_faults(*sides):
    labels = [label for side in sides for label in side]
    missing = any(label is None or label != label for label in labels)
    return cause(missing, "missing") + cause(len({isinstance(label, str) for label in labels}) > 1, "text|mix")


def count_faults(name, value, most=np.inf):
    return cause(type(value) is not int or not 0 <= value <= most, name)


def exact(values):
    return np.frompyfunc(decimal.Context(prec=40).create_decimal, 1, 1)(np.asarray(values, float))


def squared_distances(X, Y):
    return ((exact(X)[:, None] - exact(Y)) ** 2).sum(axis=2)


def assert_close(found, wanted, dtype, size=None):
    """To within rounding beside `size`, which by default is the largest of `wanted`."""
    assert np.isfinite(found).all()
    size, info = max(np.ravel(abs(wanted))) if size is None else size, np.finfo(dtype)
    assert np.all(abs(exact(found) - wanted) <= size * exact(info.eps**0.7) + 16 * exact(info.smallest_subnormal))


def standardised(table, with_std=True):
    centred = exact(table) - exact(table).mean(axis=0)
    return centred / [(column**2).mean().sqrt() or 1 for column in centred.T] if with_std else centred


@given(tables())
@example(table=np.array([[1e-323], [1.5e-323]]))
@pytest.mark.parametrize("function", [unsupervised.zscore, preprocessing.scale])
def test_zscores(function, table):
    with refusal(faults(table, nan=False), huge(table) + faint(table)):
        scores = function(table)
        assert scores.dtype == table.dtype
        assert np.array_equal(np.isfinite(scores), ~np.isnan(table))
        if not faults(table):
            assert_close(scores, standardised(table), table.dtype)


@given(tables())
def test_center(table):
    with refusal(faults(table), huge(table)):
        centred, mean = unsupervised.center(table, can_have_nans=False)
        assert_close(centred, standardised(table, with_std=False), table.dtype)
        assert_close(mean, exact(table).mean(axis=0), float, abs(exact(table)).max(axis=0))


@given(tables())
@pytest.mark.parametrize("kind", [preprocessing.StandardScaler, preprocessing.MinMaxScaler])
def test_scalers(kind, table):
    with refusal(faults(table, nan=False), huge(table) + faint(table)):
        scaler = kind().partial_fit(table[:1]).partial_fit(table[1:])
        scaled = scaler.transform(table)
        assert np.array_equal(np.isfinite(scaled), ~np.isnan(table))
        if not faults(table):
            assert np.allclose(scaled, kind().fit_transform(table), atol=1e-6)
            assert_close(scaler.inverse_transform(scaled), exact(table), table.dtype, abs(exact(table)).max(axis=0))


@given(label_pairs(), st.sampled_from([None, None, 1, 0.5]) | NUMBERS, st.booleans(), st.booleans())
def test_train_test_split(pair, size, stratified, grouped):
    rows = list(range(len(pair[0])))
    options = {"stratify": pair[0] if stratified else None, "groups": pair[1] if grouped else None}
    valid = size is None or (size in (1, 2) and size < len(rows)) or size in (0.5, 1e-300, 5e-324)
    must = cause(len(rows) < 2 or not valid, "test_size") + cause(grouped and len(set(pair[1])) < 2, "only one group")
    with refusal(must + label_faults(pair[0] if stratified else []) + label_faults(pair[1] if grouped else [])):
        train, test = preprocessing.train_test_split(rows, test_size=size, random_state=0, **options)
        assert sorted(train + test) == rows
        assert 0 < len(test) < len(rows)
        assert not grouped or {pair[1][row] for row in train}.isdisjoint(pair[1][row] for row in test)


@given(tables(), st.sampled_from([1, 40]))
def test_pdist(table, copies):
    table = np.tile(table, copies)
    with refusal(faults(table), huge(table.astype(float))):
        wanted = None if faults(table) else np.sqrt(squared_distances(table, table))
        assert_close(unsupervised.pdist(table, distance="euclidean"), wanted, float)
    with refusal(faults(table), huge(table.astype(float), 2)):
        assert_close(unsupervised.pdist(table, table[:1]), None if faults(table) else wanted[:, :1] ** 2, float)


@given(tables(), st.sampled_from([None, 1, 1e300, 1e-300]))
def test_plike(table, sigma2):
    with refusal(faults(table)):
        found, squares = unsupervised.plike(table, sigma2), squared_distances(table, table)
        bandwidth = Decimal(sigma2) if sigma2 else np.median(squares[squares > 0]) if squares.any() else 1
        assert ((found >= 0) & (found <= 1)).all()
        if (squares[squares > 0] > exact(abs(table).max()) ** 2 / 10**560).all():
            assert np.allclose(found, np.exp(-(squares / bandwidth).astype(float)))


def assert_nearest(table, assignments, centroids):
    squares = squared_distances(table, centroids)
    unseen = max(abs(exact(table)).max(), abs(exact(centroids)).max()) ** 2 * Decimal("1e-300")
    assert (squares[np.arange(len(table)), assignments] <= squares.min(axis=1) * Decimal("1.000001") + unseen).all()


@given(tables(), st.integers(1, 3), st.sampled_from(["euclidean", "seuclidean", "mahalanobis"]))
@example(table=np.array([[0], [-2e300], [1e300], [-1]]), k=3, distance="euclidean")
@pytest.mark.parametrize(
    "run",
    [
        unsupervised.kmeans,
        lambda table, k, **options: unsupervised.repeated_kmeans(table, k, 2, **options),
        lambda table, k, **options: unsupervised.select_best_kmeans(table, [1, k], **options),
    ],
    ids=["once", "repeated", "selected"],
)
def test_kmeans(run, table, k, distance):
    with refusal(faults(table) + cause(k > len(table), f"k is {k}"), huge(table) if distance == "mahalanobis" else []):
        assignments, centroids = run(table, k, distance=distance, R=0)
        assert set(assignments) == set(range(len(centroids)))
        means = np.array([exact(table)[assignments == each].mean(axis=0) for each in range(len(centroids))])
        sizes = abs(exact(table)).max(axis=0)
        assert_close(centroids, means, table.dtype, sizes + sizes.max() / 10**300)
        if distance == "euclidean":
            assert_nearest(table, assignments, centroids)


@given(tables(), st.sampled_from(SIZES[np.float64]))
@example(np.array([[1.0], [-3], [2]]), 1e308)
def test_assign_centroids_and_their_cost(table, size):
    centroids = np.vstack([table[:2], np.full(table.shape[1], size)])
    with refusal(faults(table), huge(centroids, 2) + huge(table.astype(float), 2)):
        assignments = unsupervised.assign_centroids(table, centroids)
        assert len(assignments) == len(table)
        cost = residual_sum_squares(table, assignments, centroids)
        assert_nearest(table, assignments, centroids)
        assert_close(cost, squared_distances(table, centroids)[np.arange(len(table)), assignments].sum(), float)


@given(tables(), st.sampled_from(MODELS), st.sampled_from([log_likelihood, unsupervised.AIC, unsupervised.BIC]))
def test_gaussian_mixtures(table, model, criterion):
    with refusal(faults(table)):
        assert np.isfinite(criterion(table, np.arange(len(table)) % 2, table[:2], model))


@given(tables(), st.booleans())
def test_pca(table, zscore):
    with refusal(faults(table), huge(table) + (faint(table) if zscore else [])):
        Y, V = unsupervised.pca(table, zscore)
        assert np.allclose(V @ V.T, np.eye(len(V)), atol=1e-4)
        assert_close(Y, standardised(table, zscore) @ exact(V).T, table.dtype)


@given(tables(), st.sampled_from(["features", "distances", "anything"]))
def test_mds(table, given_as):
    not_distances = given_as == "anything" and not (
        np.array_equal(table, table.T) and (table >= 0).all() and not table.diagonal().any()
    )
    with refusal(faults(table), huge(table) + cause(not_distances, "square|symmetric|negative|zero diagonal")):
        if given_as == "features":
            points = unsupervised.mds(table, 5)
        else:
            distances = table if given_as == "anything" else unsupervised.pdist(table, distance="euclidean")
            points = unsupervised.mds_dists(distances, 5, distance="euclidean")
        assert np.isfinite(points).all()
        if given_as != "anything" and abs(points).max() > np.finfo(table.dtype).tiny:
            squares = squared_distances(table, table)
            assert np.all(abs(squared_distances(points, points) - squares) <= squares.max() / 10**4)


@given(tables())
def test_self_organising_maps(table):
    with refusal(faults(table)):
        grid = unsupervised.som(table, (2, 2), 2, R=0)
        unsupervised.putpoints(grid, table, R=0)
        nodes, slack = grid.reshape(4, -1), exact(abs(table).max()) / 10**6
        assert np.isfinite(nodes).all()
        assert (exact(table.min(axis=0)) - slack <= exact(nodes)).all()
        assert (exact(table.max(axis=0)) + slack >= exact(nodes)).all()
        assert_nearest(table[:1], [np.ravel_multi_index(unsupervised.closest(grid, table[0]), (2, 2))], nodes)


@given(tables(least=0), st.integers(1, 3))
@pytest.mark.parametrize(
    ("solver", "options"),
    [
        (unsupervised.hals_nnmf, {}),
        (unsupervised.lee_seung, {}),
        (unsupervised.lee_seung, {"cost": "i-div"}),
        (unsupervised.sparse_nnmf, {"sparsenessW": 0.5}),
    ],
)
def test_factorisations(solver, options, table, rank):
    with refusal(faults(table) + cause("sparsenessW" in options and len(table) == 1, "sparsenessW has no meaning")):
        W, H = solver(table, rank, max_iter=8, R=0, **options)
        assert all(np.isfinite(factor).all() and factor.min() >= 0 for factor in (W, H))
        if table.any():
            assert ((exact(W) @ exact(H) - exact(table)) ** 2).sum() < (exact(table) ** 2).sum()
        else:
            assert np.allclose(W @ H, 0, atol=1e-12)


@given(tables(), st.none() | NUMBERS)
def test_affinity_propagation(table, p):
    square = table[: min(table.shape), : min(table.shape)]
    with refusal(faults(square) + cause(p is not None and (p == "1" or not math.isfinite(p)), "^p ")):
        exemplars, labels = unsupervised.affinity_propagation(square, p, convit=3, maxit=10)
        assert labels[exemplars].tolist() == list(range(len(exemplars)))
        others = np.delete(np.arange(len(square)), exemplars)
        similarities = exact(square)[others][:, exemplars]
        for row, label in zip(similarities, labels[others], strict=True):
            assert row.max() - row[label] <= abs(row.max()) / 10**9 + exact(abs(square).max()) / 10**400


@given(label_pairs())
def test_measures_of_labels(pair):
    truth, predicted = pair
    with refusal(cause(not len(truth), "empty") + label_faults(truth, predicted)):
        right = np.array([a == b for a, b in zip(truth, predicted, strict=True)])
        matrix = measures.confusion_matrix(truth, predicted)
        assert (matrix.trace(), matrix.sum()) == (right.sum(), len(right))
        assert measures.accuracy_score(truth, predicted) == right.mean()
        assert measures.zero_one_loss(truth, predicted) == (~right).sum()
        recalls = [right[[label == each for label in truth]].mean() for each in set(truth)]
        assert measures.waccuracy(truth, predicted) == pytest.approx(np.mean(recalls))
        pairs = itertools.combinations(range(len(right)), 2)
        agreed = [(truth[i] == truth[j]) == (predicted[i] == predicted[j]) for i, j in pairs]
        rand, adjusted, jaccard = rand_arand_jaccard(predicted, truth)
        assert rand == pytest.approx(np.mean(agreed or [1]))
        assert -1 <= adjusted <= 1
        assert 0 <= jaccard <= 1


@given(tables(least=0))
@example(np.full((2, 2), 1e308))
@example(np.array([[1e308, 1e308], [5e-324, 5e-324]]))
def test_measures_of_a_confusion_matrix(table):
    matrix = table[: min(table.shape), : min(table.shape)]
    with refusal(faults(matrix) + cause(not matrix.any(), "zero|empty"), huge(matrix)):
        found, counts = (measures.accuracy(matrix), measures.waccuracy(matrix)), exact(matrix)
        recalls = [row[i] / row.sum() for i, row in enumerate(counts) if row.any()]
        assert_close(found, np.array([counts.trace() / counts.sum(), np.mean(recalls)]), float, 1)


@given(tables())
def test_curves(table):
    values, labels = table.ravel(), np.arange(table.size) % 2
    with refusal(faults(table) + cause(table.size < 2, "two")):
        area, (fpr, tpr) = curves.auc(values, labels), curves.roc(values, labels)
        positives, negatives = values[1::2, None], values[::2]
        assert area == pytest.approx((positives > negatives).mean() + (positives == negatives).mean() / 2)
        assert area == pytest.approx(np.trapezoid(tpr, fpr))
        assert all(((curve >= 0) & (curve <= 1)).all() for curve in curves.precision_recall(values, labels))


@given(NUMBERS, NUMBERS, NUMBERS)
@example(10**9, 10**9, 0)
@example(2**70, 1, 2)
def test_bayesian_significance(n, c0, c1):
    must = count_faults("^n ", n) or count_faults("^c0 ", c0, most=n) + count_faults("^c1 ", c1, most=n)
    with refusal(must, cause(isinstance(n, int | float) and n >= 10**9, "^n ")):
        assert 0 <= measures.bayesian_significance(n, c0, c1) <= 0.5


@given(NUMBERS)
def test_seeds_threads_and_datasets(value):
    with refusal(cause(value is not None and (type(value) is not int or value < 0), "^R ")):
        assert 0 <= utils.get_nprandom(value).random() < 1
        assert 0 <= utils.get_pyrandom(value).random() < 1
    with refusal(cause(value is not None and (type(value) is not int or value < 1), "must be")):
        utils.parallel.set_max_processors(value)
    utils.parallel.set_max_processors(None)
    for function in datasets.load, datasets.path:
        with pytest.raises(ValueError, match="name must be one of 'iris'"):
            function(value)
