"""How much faster milk is on more threads, on generated tables: python -m benchmarks.scaling [PATTERN]"""

import re
import sys
import time
import warnings
from collections.abc import Callable, Iterator

import numpy as np

import milk
from milk._runtime.threads import thread_count
from milk.supervised import boosting, gridsearch, knn, randomforest, svm, svm_simple
from milk.utils.parallel import set_max_processors


def table(rows: int, columns: int) -> tuple[np.ndarray, np.ndarray]:
    """Features, and a noisy number that depends on some of them."""
    rng = np.random.default_rng(0)
    x = rng.normal(size=(rows, columns))
    return x, x[:, 0] * x[:, 1] + np.sin(2 * x[:, 2]) + abs(x[:, 3:8]).sum(axis=1) - 4 + rng.normal(size=rows)


def cases() -> Iterator[tuple[str, Callable[[], object]]]:
    for rows in 3000, 40_000:
        x, y = table(rows, 20)
        yield f"autolearner, {rows:,} × 20", lambda: milk.autolearner().train(x, y > 0)
        yield f"defaultregressor, {rows:,} × 20", lambda: milk.defaultregressor().train(x, y)
    x, y = table(1000, 20)
    yield "10 folds of autolearner, 1,000 × 20", lambda: milk.held_out(x, y > 0, milk.autolearner())
    grid = {"C": 2.0 ** np.arange(-2, 6), "kernel": [svm.rbf_kernel(2.0**power) for power in range(2, 8)]}
    x, y = table(2000, 20)
    yield "SVM grid, 2,000 × 20", lambda: gridsearch(svm_simple(1, svm.dot_kernel()), params=grid).train(x, y > 0)
    for rows in 20_000, 1_000_000:
        x, y = table(rows, 50)
        yield f"100 rounds of boosting, {rows:,} × 50", lambda: boosting.gb_learner(100).train(x, y > 0)
    model = boosting.gb_learner(300).train(x[:10_000], y[:10_000] > 0)
    yield "Applying 300 rounds, 1,000,000 × 50", lambda: model.apply_many(x)
    yield "PCA, 1,000,000 × 50", lambda: milk.pca(x)
    x, y = table(200_000, 20)
    yield "k-means, 200,000 × 20, k = 100", lambda: milk.kmeans(x, 100, max_iter=30, R=0)
    x, y = table(40_000, 20)
    yield "Forest, 40,000 × 20", lambda: randomforest.rf_learner(R=0).train(x, y > 0)
    yield "kNN, 40,000 × 20", lambda: knn.kNN(5).train(x, y > 0).apply_many(x)


def seconds(work: Callable[[], object], threads: int) -> float:
    """The best time, among as many calls as fit in half a second."""
    set_max_processors(threads)
    times: list[float] = []
    while sum(times) < 0.5:
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)


def main(pattern: str = "") -> None:
    counts = [count for count in (2, 4, 8, 16, 32, 64) if count <= thread_count()]
    print(f"{'':42} 1 thread", *(f"{count:6}" for count in counts))
    for name, work in cases():
        if re.search(pattern, name):
            work()  # which may compile
            alone = seconds(work, 1)
            print(
                f"{name:42} {alone:6.2f} s", *(f"{alone / seconds(work, count):5.1f}x" for count in counts), flush=True
            )


if __name__ == "__main__":
    with warnings.catch_warnings(action="ignore"):
        main(*sys.argv[1:])
