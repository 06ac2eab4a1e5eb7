"""Dask: an executor that sends the data once, and k-means on arrays too large for one machine."""

import functools
import inspect
import operator
import pickle
import uuid
import weakref
from collections.abc import Callable
from concurrent.futures import Executor, Future
from typing import Any

import numpy as np

from milk._core.options import check_keywords
from milk._core.randomness import RandomSource
from milk._runtime.executors import WorkerTask
from milk._runtime.threads import one_thread
from milk._runtime.types import Floats
from milk.ext import _extra
from milk.unsupervised._kmeans.blockwise import Block, blockwise_kmeans

with _extra("dask"):
    import cloudpickle
    import dask.array
    import distributed

__all__ = ["executor", "kmeans"]

_FAN_IN = 16  # results that one task merges


def executor(client: distributed.Client | str) -> Executor:
    """An executor for milk's `executor=` arguments, which sends the data to a Dask cluster only once.

    Parameters
    ----------
    client : distributed.Client or str
        A client, which stays open, or a scheduler's address, to which the executor connects until its shutdown.
    """
    if not isinstance(client, distributed.Client | str):
        raise TypeError(f"client must be a distributed.Client or a scheduler's address, not {client!r}.")
    return _SendOnce(client)


def kmeans(
    fmatrix: dask.array.Array,
    k: int,
    distance: str = "euclidean",
    max_iter: int = 1000,
    R: RandomSource = None,
    **options: Any,
) -> Any:
    """`milk.kmeans` on a Dask array, of which no process need hold more than a few blocks.

    Each step sends the centroids out, and gets each cluster's count and mean back. An array that fits in half of
    a cluster's memory is kept there. Any other is computed afresh in each step, unless you persist it.

    Parameters
    ----------
    fmatrix : dask.array.Array
        One point a row. The seeds depend on `R` and on how the rows are cut into blocks.
    k, distance, max_iter, R, **options
        As for `milk.kmeans`.

    Returns
    -------
    assignments : dask.array.Array
        Lazy, and cut as the rows are.
    centroids : ndarray

    Examples
    --------
    >>> rows = dask.array.from_array(np.array([[0.0], [1], [10], [11]]), chunks=2)
    >>> assignments, centroids = kmeans(rows, 2, centroids=[[0], [1]])
    >>> assignments.compute(), centroids.ravel()
    (array([0, 0, 1, 1]), array([ 0.5, 10.5]))
    """
    if not isinstance(fmatrix, dask.array.Array):
        raise TypeError(f"fmatrix must be a Dask array, not {type(fmatrix).__name__}. For others, use milk.kmeans.")
    check_keywords(options, inspect.getfullargspec(blockwise_kmeans).kwonlyargs)
    return blockwise_kmeans(_DaskBlocks(fmatrix), k, distance, max_iter, R, **options)


class _SendOnce(Executor):
    """A Dask executor that puts each `WorkerTask`, with its data, on the cluster once for all its calls."""

    def __init__(self, client: Any) -> None:
        self.connected = isinstance(client, str)
        self.client = distributed.Client(client, set_as_default=False) if self.connected else client
        # Dask would otherwise take equal calls for one task.
        self.inner: Executor = self.client.get_executor(pure=False)
        self.sent: weakref.WeakKeyDictionary[WorkerTask[Any, Any], Any] = weakref.WeakKeyDictionary()

    def submit(self, fn: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Future[Any]:
        if isinstance(fn, WorkerTask):
            return self.inner.submit(operator.call, self._on_cluster(fn), *args)
        return self.inner.submit(fn, *args, **kwargs)

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        self.inner.shutdown(wait and not cancel_futures)  # Dask's cancels whatever it does not wait for
        if self.connected:
            self.client.close()

    def _on_cluster(self, task: WorkerTask[Any, Any]) -> Any:
        """A future for `task`. It is submitted rather than scattered, so that it survives the loss of its worker."""
        if task not in self.sent:
            with dask.config.set({"distributed.admin.large-graph-warning-threshold": 2**62}):
                self.sent[task] = self.client.submit(pickle.loads, cloudpickle.dumps(task), pure=False)
        return self.sent[task]


class _DaskBlocks:
    """The `Blocks` of a Dask array."""

    def __init__(self, array: dask.array.Array) -> None:
        array = array[:, None] if array.ndim == 1 else array
        if array.ndim != 2:
            raise ValueError(f"fmatrix must be a table of rows and columns, but has shape {array.shape}.")
        if np.isnan(array.size):
            array = array.copy().compute_chunk_sizes()
        array = array.rechunk({1: -1})
        self.array = array.persist() if 0 < 2 * array.nbytes <= _cluster_memory() else array
        self.shape, self.sizes = array.shape, array.chunks[0]
        self.blocks = self.array.to_delayed().ravel()

    def reduce(self, function: Callable[[Block], Any], merge: Callable[[Any, Any], Any]) -> Any:
        shared = dask.delayed(function, name=f"milk-{uuid.uuid4().hex}", traverse=False)
        on_block, merged = dask.delayed(_on_block), dask.delayed(functools.reduce)
        parts = [on_block(shared, i, block) for i, block in enumerate(self.blocks) if self.sizes[i]]
        while len(parts) > 1:
            parts = [merged(merge, parts[i : i + _FAN_IN]) for i in range(0, len(parts), _FAN_IN)]
        return parts[0].compute(optimize_graph=False)

    def map(self, function: Callable[[Block], Any]) -> dask.array.Array:
        def on_block(rows: Floats, block_id: tuple[int, ...]) -> Any:
            return _on_block(function, block_id[0], rows) if len(rows) else np.empty(0, np.intp)

        return self.array.map_blocks(on_block, drop_axis=1, meta=np.empty(0, np.intp), name=f"milk-{uuid.uuid4().hex}")


def _on_block(function: Callable[[Block], Any], number: int, rows: Floats) -> Any:
    with one_thread():
        return function(Block.read(number, rows))


def _cluster_memory() -> int:
    """The bytes that the current client's workers may use, or 0 without a client."""
    try:
        client = distributed.get_client()
    except ValueError:
        return 0
    return sum(worker["memory_limit"] or 0 for worker in client.scheduler_info(n_workers=-1)["workers"].values())
