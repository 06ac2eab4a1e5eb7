"""k-means on rows that lie in blocks, on other machines or on disk, and are never in one place.

Every pass maps a function over the blocks, and merges small results in a fixed order. Blocks keep no state
between passes, so one that is lost can be computed again anywhere, with the same answer.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple, Protocol, Self, TypeVar

import numpy as np

from milk._core.inputs import as_matrix
from milk._core.options import check_choice, check_count
from milk._core.randomness import RandomSource, draw_seed
from milk._numeric.statistics import ColumnStatistics
from milk._runtime.progress import progress_bar
from milk._runtime.types import Floats, Ints
from milk.unsupervised._kmeans.lloyd import cluster_means, costliest
from milk.unsupervised._kmeans.nearest import nearest_centroids, row_costs
from milk.unsupervised._kmeans.seeding import greedy_seeds, sample_size, sampling_odds, weighted_sample
from milk.unsupervised._kmeans.space import DISTANCES, Space, zscore_scatter
from milk.unsupervised.kmeans import check_k, read_start, wanted_results, warn_if_short

Result = TypeVar("Result")


class Block(NamedTuple):
    number: int
    rows: Floats

    @classmethod
    def read(cls, number: int, rows: Any) -> Self:
        return cls(number, as_matrix(rows, f"Block {number} of fmatrix", allow="anything"))


class Blocks(Protocol):
    """A matrix, cut by rows."""

    shape: tuple[int, int]

    def reduce(self, function: Callable[[Block], Result], merge: Callable[[Result, Result], Result]) -> Result:
        """The merged results of the blocks that have rows. Both functions must pickle."""

    def map(self, function: Callable[[Block], Ints]) -> Any:
        """An int for each row, perhaps lazily."""


def blockwise_kmeans(
    blocks: Blocks,
    k: int,
    distance: str,
    max_iter: int,
    R: RandomSource,
    *,
    icov: Any = None,
    covmat: Any = None,
    centroids: Any = None,
    return_assignments: bool = True,
    return_centroids: bool = True,
    progress: bool | None = None,
) -> Any:
    """`kmeans`, with `blocks` for its matrix."""
    max_iter, wanted = check_count("max_iter", max_iter, least=0), wanted_results(return_assignments, return_centroids)
    k, distance = check_k(k, blocks.shape[0]), check_choice("distance", distance, DISTANCES)
    with progress_bar("k-means", None, progress) as advance:
        metric = _Metric.of(blocks, distance, icov, covmat)
        start = (
            _seeds(blocks, metric, k, draw_seed(R)) if centroids is None else read_start(centroids, k, metric.corners)
        )
        centroids, converged = _lloyd(blocks, metric, start, max_iter, advance)
    warn_if_short(len(centroids), k, converged, max_iter)
    return (blocks.map(partial(_labels, metric, centroids.copy())), centroids)[wanted]


@dataclass(frozen=True, eq=False)
class _Metric:
    """What a block must know of all the data in order to measure as the others do."""

    corners: Floats
    options: dict[str, Any]

    @classmethod
    def of(cls, blocks: Blocks, distance: str, icov: Any, covmat: Any) -> Self:
        statistics, dtype = blocks.reduce(_statistics, lambda a, b: (a[0].merged(b[0]), a[1]))
        statistics.span("fmatrix")
        if distance == "mahalanobis" and icov is None and covmat is None:
            scatter = blocks.reduce(lambda block: zscore_scatter(block.rows, statistics), _sum)
            covmat = scatter / blocks.shape[0] * np.outer(statistics.scale, statistics.scale)
        options = {"distance": distance, "icov": icov, "covmat": covmat, "deviation": statistics.deviation}
        return cls(np.array([statistics.low, statistics.high], dtype), options)

    def space(self, rows: Floats, centroids: Floats) -> Space:
        return Space.read(rows, centroids=np.vstack([self.corners, centroids]), **self.options)

    def assign(self, rows: Floats, centroids: Floats, *, with_costs: bool = True) -> tuple[Ints, Floats]:
        """Each row's nearest centroid, and its squared distance."""
        space = self.space(rows, centroids)
        centroids = space.enter(centroids)
        labels = nearest_centroids(space.screen, space.points, centroids)
        return labels, row_costs(space.screen.weights, space.points, labels, centroids) if with_costs else np.empty(0)


def _statistics(block: Block) -> tuple[ColumnStatistics, np.dtype[np.floating]]:
    return ColumnStatistics.of(block.rows, f"Block {block.number} of fmatrix", allow="finite"), block.rows.dtype


def _labels(metric: _Metric, centroids: Floats, block: Block) -> Ints:
    return metric.assign(block.rows, centroids, with_costs=False)[0]


def _seeds(blocks: Blocks, metric: _Metric, k: int, seed: int) -> Floats:
    """`_seeding.seeds` in three passes: rough seeds from a uniform sample, their clusters, and then the coreset."""
    size, total = sample_size(k), blocks.shape[0]

    def draw(stage: int, odds_of: Callable[[Floats], Floats]) -> Floats:
        def sample(block: Block) -> tuple[Floats, Floats]:
            odds, rng = odds_of(block.rows), np.random.default_rng([seed, stage, block.number + 1])
            rows, weights = weighted_sample(odds, int(size * odds.sum()) + 1, rng)
            return block.rows[rows], weights

        rows, weights = blocks.reduce(sample, _concatenated)
        space, rng = metric.space(rows, rows[:0]), np.random.default_rng([seed, stage, 0])
        return space.leave(greedy_seeds(space.screen, space.points, np.arange(len(rows)), weights, k, rng))

    def census(block: Block) -> Floats:
        labels, costs = metric.assign(block.rows, rough)
        return np.append(np.bincount(labels, minlength=k), costs.sum())

    rough = draw(0, lambda rows: np.full(len(rows), 1 / total))
    totals = blocks.reduce(census, _sum)
    return draw(1, lambda rows: sampling_odds(*metric.assign(rows, rough), totals[:k].astype(np.intp), totals[k]))


def _lloyd(
    blocks: Blocks, metric: _Metric, start: Floats, max_iter: int, advance: Callable[[], None]
) -> tuple[Floats, bool]:
    """The centroids, each with a row, and whether they are their clusters' means."""
    centroids, updates = start.copy(), 0
    while True:
        counts, means = blocks.reduce(partial(_cluster_means, metric, centroids), _merged_means)
        if len(empty := np.flatnonzero(counts == 0)):
            _, far = blocks.reduce(partial(_far_rows, metric, centroids, len(empty)), partial(_merged_far, len(empty)))
            if len(far):
                centroids[empty[: len(far)]] = far
                continue
            centroids, means = centroids[counts > 0], means[counts > 0]
        means = means.astype(centroids.dtype)
        if (converged := np.array_equal(means, centroids)) or updates == max_iter:
            return centroids, converged
        centroids, updates = means, updates + 1
        advance()


def _cluster_means(metric: _Metric, centroids: Floats, block: Block) -> tuple[Ints, Floats]:
    return cluster_means(block.rows, metric.assign(block.rows, centroids, with_costs=False)[0], len(centroids))


def _merged_means(a: tuple[Ints, Floats], b: tuple[Ints, Floats]) -> tuple[Ints, Floats]:
    counts = a[0] + b[0]
    return counts, a[1] + (b[1] - a[1]) * (b[0] / np.maximum(counts, 1))[:, None]


def _far_rows(metric: _Metric, centroids: Floats, count: int, block: Block) -> tuple[Floats, Floats]:
    return _costliest(count, metric.assign(block.rows, centroids)[1], block.rows)


def _merged_far(count: int, a: tuple[Floats, Floats], b: tuple[Floats, Floats]) -> tuple[Floats, Floats]:
    return _costliest(count, *_concatenated(a, b))


def _costliest(count: int, costs: Floats, rows: Floats) -> tuple[Floats, Floats]:
    far = costliest(costs, count)
    return costs[far], rows[far]


def _sum(a: Floats, b: Floats) -> Floats:
    return a + b


def _concatenated(a: tuple[Floats, Floats], b: tuple[Floats, Floats]) -> tuple[Floats, Floats]:
    return np.concatenate([a[0], b[0]]), np.concatenate([a[1], b[1]])
