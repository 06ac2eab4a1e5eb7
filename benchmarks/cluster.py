"""What a Dask cluster costs, on two worker processes of this machine: python -m benchmarks.cluster"""

import time
import warnings

import dask.array
import numpy as np
import psutil
from distributed import Client, LocalCluster

import milk
from milk._runtime.executors import map_tasks


def cost(function) -> np.ndarray:
    """The seconds that a call takes, and the bytes that cross the loopback interface meanwhile."""

    def reading() -> np.ndarray:
        interfaces = psutil.net_io_counters(pernic=True)
        return np.array([time.perf_counter(), sum(v.bytes_sent for name, v in interfaces.items() if name[:2] == "lo")])

    before = reading()
    function()
    return reading() - before


def tasks(client: Client) -> None:
    for megabytes, count in (0, 200), (20, 20):
        task = np.ones(megabytes * 125_000 + count).item
        for name, executor in ("milk's", milk.ext.dask.executor(client)), ("Dask's", client.get_executor()):
            seconds, sent = min((cost(lambda: map_tasks(task, range(count), executor)) for _ in range(2)), key=min)
            print(f"{count} empty tasks on {megabytes} MB, {name} executor: {seconds:.2f} s, {sent / 1e6:.1f} MB sent")


def steps(rows: int, blocks: int, columns: int = 32, k: int = 64) -> None:
    array = dask.array.random.default_rng(0).random((rows, columns), chunks=(rows // blocks, columns)).persist()
    local = array.compute()
    for name, kmeans, matrix in ("cluster", milk.ext.dask.kmeans, array), ("one process", milk.kmeans, local):
        costs = [cost(lambda: kmeans(matrix, k, max_iter=count, centroids=local[:k])) for count in (1, 1, 7)]
        seconds, sent = (costs[2] - costs[1]) / 6
        shape = f"{rows}×{columns} in {blocks} blocks, k = {k}"
        print(f"k-means step, {shape}, {name}: {seconds * 1e3:.0f} ms, {sent / 1e3:.0f} kB sent")


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "scheduler_kwargs": {"dashboard": False}}
    with LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster, Client(cluster) as client:
        tasks(client)
        for rows, blocks in (16_000, 8), (16_000, 32), (1_600_000, 8):
            steps(rows, blocks)
