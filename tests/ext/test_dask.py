"""Against a real cluster of worker processes on this machine."""

import os
from pathlib import Path

import dask.array
import numpy as np
import pytest
from distributed import Client, LocalCluster
from numpy.testing import assert_allclose, assert_array_equal, assert_equal

import milk
from milk import cli
from milk.ext.dask import executor, kmeans
from milk.supervised import gridsearch, svm_simple
from milk.supervised.randomforest import rf_learner
from milk.supervised.svm import rbf_kernel
from milk.unsupervised.kmeans import repeated_kmeans, residual_sum_squares, select_best_kmeans
from tests.learners import NearestMean

FEATURES, LABELS = milk.datasets.load("wine")


@pytest.fixture(scope="module")
def client():
    paths = {"PYTHONPATH": os.pathsep.join(map(str, [Path(milk.__file__).parents[1], Path(__file__).parents[2]]))}
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "memory_limit": "1GiB", "silence_logs": 50}
    with (
        dask.config.set({"distributed.comm.timeouts.connect": "5s"}),  # how long a dead worker is waited for
        LocalCluster(
            n_workers=2, threads_per_worker=1, env=paths, scheduler_kwargs={"dashboard": False}, **options
        ) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        yield client


@pytest.fixture
def on_cluster(client):
    with client.as_current(), dask.config.set(scheduler=client):
        yield


def blobs(rows, columns=3, clusters=4, seed=0):
    rng = np.random.default_rng(seed)
    return rng.normal(rng.uniform(-30, 30, (clusters, columns))[np.sort(rng.integers(clusters, size=rows))])


def die_once(marker):
    """End this worker process abruptly, unless one already has."""
    try:
        marker.touch(exist_ok=False)
    except FileExistsError:
        return
    os._exit(1)


def search(**on):
    grid = {"C": [0.1, 1, 10], "kernel": [rbf_kernel(1), rbf_kernel(30)]}
    return gridsearch(svm_simple(1, None), nfolds=4, params=grid, annotate=True, **on)


def searched(**on):
    model = search(**on).train(milk.zscore(FEATURES), LABELS)
    return repr(model.arguments), model.value


CALLS = {
    "grid": searched,
    "grid in folds": lambda **on: milk.nfoldcrossvalidation(FEATURES, LABELS, 2, search(**on), **on),
    "folds": lambda **on: milk.nfoldcrossvalidation(FEATURES, LABELS, 4, rf_learner(5, R=0), None, True, **on),
    "repeated": lambda **on: repeated_kmeans(FEATURES, 5, 4, R=0, **on),
    "select": lambda **on: select_best_kmeans(FEATURES, [2, 3, 3], R=0, **on),
}


@pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)
@pytest.mark.parametrize("make", [executor, Client.get_executor])
def test_results_equal_the_local_ones(client, make, call):
    expected = call()  # first, so that the workers find the kernels compiled
    with make(client) as pool:
        assert_equal(call(executor=pool), expected)


def test_the_data_leaves_the_client_once(client):
    class Counted(float):
        pickled = 0

        def __reduce__(self):
            Counted.pickled += 1
            return float, (float(self),)

    rows = FEATURES.tolist()
    rows[0][0] = Counted(rows[0][0])
    with executor(client.scheduler.address) as pool:
        matrix, _ = milk.nfoldcrossvalidation(rows, LABELS, 10, NearestMean(), executor=pool)
    assert (Counted.pickled, matrix.sum()) == (1, len(rows))


def test_warnings_and_errors_come_back(client):
    with pytest.raises(ValueError, match="needs two classes"):
        milk.nfoldcrossvalidation(FEATURES, LABELS, 2, rf_learner(return_label=False), executor=executor(client))
    with pytest.raises(TypeError, match=r"executor\(client\)"):
        repeated_kmeans(FEATURES, 2, 2, executor=client)


def test_kmeans_on_a_cluster_and_when_a_worker_dies(client, on_cluster, tmp_path):
    rows = dask.array.from_array(blobs(3000), chunks=(700, 2))
    with dask.config.set(scheduler="synchronous"):
        assignments, centroids = dask.compute(*kmeans(rows, 6, R=0))

    def fatal(block, block_id):
        if block_id == (3, 0):
            die_once(tmp_path / "died")
        return block

    found = kmeans(rows.map_blocks(fatal, meta=rows._meta), 6, R=0)
    assert (tmp_path / "died").exists()
    assert_equal((found[0].compute(), found[1]), (assignments, centroids))


def test_kmeans_on_an_array_larger_than_a_worker(on_cluster):
    rows = dask.array.concatenate([dask.array.full((8192, 512), float(i % 2), name=f"part-{i}") for i in range(34)])
    assert rows.nbytes > 2**30
    assignments, centroids = kmeans(rows, 2, centroids=np.full((2, 512), [[0.2], [0.7]]))
    assert_array_equal(centroids, np.full((2, 512), [[0], [1]]))
    assert_array_equal(assignments[8191:8193].compute(), [0, 1])


def test_cross_validation_survives_a_worker_that_dies(client, tmp_path):
    class Fatal(NearestMean):
        def train(self, features, labels):
            die_once(tmp_path / "died")
            return super().train(features, labels)

    found = milk.nfoldcrossvalidation(FEATURES, LABELS, learner=Fatal(), executor=executor(client))
    assert (tmp_path / "died").exists()
    assert_equal(found, milk.nfoldcrossvalidation(FEATURES, LABELS, learner=NearestMean()))


@pytest.mark.parametrize("distance", ["euclidean", "seuclidean", "mahalanobis"])
@pytest.mark.parametrize("dtype", [np.float32, np.float64, int])
def test_from_the_same_start_kmeans_finds_what_milk_kmeans_does(distance, dtype):
    rows = (blobs(600) * [1, 10, 100]).astype(dtype)
    blocks = dask.array.from_array(rows, chunks=((1, 0, 299, 300), 2))
    assignments, centroids = kmeans(blocks, 5, distance, centroids=rows[::120])
    expected = milk.kmeans(rows, 5, distance, centroids=rows[::120])
    assert_array_equal(assignments.compute(), expected[0], strict=True)
    assert_allclose(centroids, expected[1], rtol=1e-5, strict=True)


def test_seeding_finds_a_small_remote_cluster_in_sorted_blocks():
    rows = np.vstack([blobs(20_000, clusters=7), np.full((3, 3), 1000)])
    assignments, centroids = kmeans(dask.array.from_array(rows, chunks=(1100, 3)), 8, R=0)
    assert residual_sum_squares(rows, assignments.compute(), centroids) < 1.05 * rows.size


def test_emptied_clusters_too_few_points_and_too_few_steps():
    column = dask.array.from_array(np.array([0, 1, 10, 11, -1]), chunks=2)
    column = column[column >= 0]  # so that its length is unknown
    assert set(kmeans(column, 3, centroids=[0, 1, 99], return_centroids=False).compute()) == {0, 1, 2}
    with pytest.warns(UserWarning, match="only 2 distinct rows"):
        assert sorted(kmeans(column // 10, 3, R=0)[1].ravel()) == [0, 1]
    with pytest.warns(milk.ConvergenceWarning):
        kmeans(column, 2, max_iter=1, centroids=[0, 1])


def test_rows_that_the_distance_cannot_tell_apart_still_give_their_means():
    rows = np.array([[0.0, 1], [0, 3], [9, 5], [9, 9]])
    with pytest.warns(UserWarning, match="only 2 distinct rows"):
        found = kmeans(dask.array.from_array(rows, 2), 3, "mahalanobis", icov=np.diag([1.0, 0]), centroids=rows[:3])
    assert_array_equal(found[1], [[0, 2], [9, 7]])
    assert_array_equal(found[0].compute(), [0, 0, 1, 1])


def test_an_unknown_keyword():
    with pytest.raises(TypeError, match="Did you mean 'centroids'"):
        kmeans(dask.array.zeros((2, 2)), 1, centroid=[0, 0])


@pytest.mark.parametrize(
    ("rows", "error", "message"),
    [
        (np.zeros((4, 1)), TypeError, "must be a Dask array"),
        (dask.array.zeros((1, 2)), ValueError, "only 1 rows"),
        (dask.array.zeros((2, 2, 2)), ValueError, "table of rows and columns"),
        (dask.array.from_array([0, 1, 2, np.nan], 2), ValueError, "Block 1 of fmatrix has NaN in row 1"),
    ],
)
def test_bad_input(rows, error, message):
    with pytest.raises(error, match=message):
        kmeans(rows, 2)


def test_the_command_runs_its_folds_on_a_scheduler(client, capsys):
    def printed(*more):
        with pytest.raises(SystemExit, match="0"):
            cli.run(["evaluate", str(milk.datasets.path("penguins")), "-t", "species", "--learner", "forest", *more])
        return capsys.readouterr().out

    def tasks_done():
        return sum(client.run(lambda dask_worker: dask_worker.state.executed_count).values())

    expected, before = printed("--json"), tasks_done()
    assert printed("--json", "--scheduler", client.scheduler.address) == expected
    assert tasks_done() >= before + 10
