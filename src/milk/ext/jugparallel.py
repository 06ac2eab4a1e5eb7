"""Cross-validation and k-means as jug tasks, which any number of `jug execute` processes share.

Each fold or run is one task, and a last task gathers them. jug identifies a task by its arguments, which every
process must therefore see alike: a missing seed is 0.
"""

import inspect
from collections.abc import Callable, Iterable
from concurrent.futures import Executor, Future
from typing import Any

import numpy as np

from milk._core.folds import DEFAULT_FOLDS
from milk._core.learner import as_learner
from milk._core.options import check_count, check_keywords
from milk._core.randomness import RandomSource, draw_seed
from milk.ext import _extra
from milk.measures import nfoldcrossvalidation as local
from milk.unsupervised import kmeans, select_best_kmeans

with _extra("jug"):
    from jug import Task
    from jug.hash import hash_one
    from jug.utils import CustomHash

__all__ = ["kmeans_select_best", "nfoldcrossvalidation"]


def nfoldcrossvalidation(
    features: Any, labels: Any, nfolds: int | None = None, learner: Any = None, **options: Any
) -> Task:
    """A task whose value is what `milk.nfoldcrossvalidation` gives. The data may come from other tasks."""
    check_keywords(options, _options_of(local.nfoldcrossvalidation))
    if options.get("folds") is not None:
        options["folds"] = list(options["folds"])
    count = len(options.get("folds") or ()) or check_count("nfolds", nfolds or DEFAULT_FOLDS)
    return _in_tasks(_cross_validate, count, features, labels=labels, nfolds=nfolds, learner=learner, **options)


def kmeans_select_best(
    features: Any, ks: Iterable[int], repeats: int = 1, method: str = "AIC", R: RandomSource = 0, **options: Any
) -> Task:
    """A task whose value is what `select_best_kmeans` gives. The features may come from another task."""
    check_keywords(options, _options_of(select_best_kmeans) | _options_of(kmeans))
    ks, repeats = list(ks), check_count("repeats", options.pop("iterations", repeats))
    seed = 0 if R is None else draw_seed(R)
    return _in_tasks(
        select_best_kmeans, len(ks) * repeats, features, ks=ks, repeats=repeats, method=method, R=seed, **options
    )


def _options_of(function: Callable[..., Any]) -> dict[str, Any]:
    """Its optional arguments, but for the executor, which is jug."""
    parameters = inspect.signature(function).parameters
    return {name: each for name, each in parameters.items() if each.default is not each.empty and name != "executor"}


def _cross_validate(features: Any, **options: Any) -> Any:
    for name in "learner", "classifier":
        if options.get(name) is not None:
            options[name] = as_learner(options[name])._seeded(0)
    return local.nfoldcrossvalidation(features, **options)


def _in_tasks(function: Callable[..., Any], count: int, features: Any, **options: Any) -> Task:
    """Make jug the executor of `function`, which submits up to `count` tasks."""
    if isinstance(features, np.ndarray):  # or jug would hash it again for each task
        digest = hash_one(features)
        features = CustomHash(features, lambda _: digest)
    parts = [Task(_part, function, features, options, number) for number in range(count)]
    return Task(_whole, function, features, options, parts)


def _part(function: Callable[..., Any], features: Any, options: dict[str, Any], number: int) -> Any:
    try:
        function(features, **options, executor=_RunOne(number))
    except _Finished as finished:
        return finished.args[0]


def _whole(function: Callable[..., Any], features: Any, options: dict[str, Any], parts: list[Any]) -> Any:
    return function(features, **options, executor=_Replay(parts))


class _Finished(Exception):
    """Leaves a function as soon as it has submitted the one task that was wanted, with that task's result."""


class _RunOne(Executor):
    def __init__(self, number: int) -> None:
        self.to_skip = number

    def submit(self, fn: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Future[Any]:
        if not self.to_skip:
            raise _Finished(fn(*args, **kwargs))
        self.to_skip -= 1
        skipped: Future[Any] = Future()
        skipped.set_exception(_Finished(None))  # raised only if there are fewer tasks than were allowed for
        return skipped


class _Replay(Executor):
    def __init__(self, results: list[Any]) -> None:
        self.results = iter(results)

    def submit(self, fn: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Future[Any]:
        done: Future[Any] = Future()
        done.set_result(next(self.results))
        return done
