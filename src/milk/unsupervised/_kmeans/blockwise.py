"""k-means on rows that lie in blocks, on other machines or on disk, and are never in one place.

Every pass maps a function over the blocks, and merges small results in a fixed order. Blocks keep no state
between passes, so one that is lost can be computed again anywhere, with the same answer.
"""

import operator
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple, Protocol, Self

import numpy as np

from milk._core.inputs import as_matrix
from milk._core.options import check_choice, check_count
from milk._core.randomness import RandomSource, draw_seed
from milk._numeric.statistics import ColumnStatistics
from milk._runtime.progress import progress_bar
from milk._runtime.types import Floats, Ints
from milk.unsupervised._kmeans.checks import check_k, read_start, wanted_results
from milk.unsupervised._kmeans.lloyd import cluster_means, farthest_rows
from milk.unsupervised._kmeans.nearest import nearest_centroids, row_costs
from milk.unsupervised._kmeans.runs import warn_if_short
from milk.unsupervised._kmeans.seeding import greedy_seeds, sample_size, sampling_probabilities, weighted_sample
from milk.unsupervised._kmeans.space import DISTANCES, Space, zscore_scatter


class Block(NamedTuple):
    number: int
    rows: Floats

    @classmethod
    def read(cls, number: int, rows: Any) -> Self:
        return cls(number, as_matrix(rows, f"Block {number} of fmatrix", allow="anything"))


class Blocks(Protocol):
    """A matrix, cut by rows."""

    shape: tuple[int, int]

    def reduce[Result](self, function: Callable[[Block], Result], merge: Callable[[Result, Result], Result]) -> Result:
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
        shared = _Distance.of(blocks, distance, icov, covmat)
        if centroids is None:
            start = _seeds(blocks, shared, k, draw_seed(R))
        else:
            start = read_start(centroids, k, shared.ranges)
        centroids, converged = _lloyd(blocks, shared, start, max_iter, advance)
    warn_if_short(len(centroids), k, converged, max_iter)
    return (blocks.map(partial(_labels, shared, centroids.copy())), centroids)[wanted]


@dataclass(frozen=True, eq=False)
class _Distance:
    """The distance, with the statistics of the whole table that it needs. `ranges` has the columns' lows and highs."""

    ranges: Floats
    options: dict[str, Any]

    @classmethod
    def of(cls, blocks: Blocks, distance: str, icov: Any, covmat: Any) -> Self:
        statistics, dtype = blocks.reduce(_statistics, lambda a, b: (a[0].merged(b[0]), a[1]))
        statistics.span("fmatrix")
        if distance == "mahalanobis" and icov is None and covmat is None:
            scatter = blocks.reduce(lambda block: zscore_scatter(block.rows, statistics), operator.add)
            covmat = scatter / blocks.shape[0] * np.outer(statistics.scale, statistics.scale)
        options = {"distance": distance, "icov": icov, "covmat": covmat, "deviation": statistics.deviation}
        return cls(np.array([statistics.low, statistics.high], dtype), options)

    def space(self, rows: Floats, centroids: Floats) -> Space:
        return Space.read(rows, centroids=np.vstack([self.ranges, centroids]), **self.options)

    def labels(self, rows: Floats, centroids: Floats, balanced: bool = False) -> Ints:
        """Each row's nearest centroid."""
        space = self.space(rows, centroids)
        return nearest_centroids(space.screen, space.points, space.transform(centroids), balanced=balanced)

    def assign(self, rows: Floats, centroids: Floats) -> tuple[Ints, Floats]:
        """Each row's nearest centroid, and its squared distance from it."""
        space = self.space(rows, centroids)
        centroids = space.transform(centroids)
        labels = nearest_centroids(space.screen, space.points, centroids)
        return labels, row_costs(space.screen.weights, space.points, labels, centroids)


def _statistics(block: Block) -> tuple[ColumnStatistics, np.dtype[np.floating]]:
    return ColumnStatistics.of(block.rows, f"Block {block.number} of fmatrix", allow="finite"), block.rows.dtype


def _labels(distance: _Distance, centroids: Floats, block: Block) -> Ints:
    return distance.labels(block.rows, centroids)


def _seeds(blocks: Blocks, distance: _Distance, k: int, seed: int) -> Floats:
    """`seeding.seeds` in three passes: for rough seeds, for the sizes of their clusters, and for the coreset."""
    size, total = sample_size(k), blocks.shape[0]

    def draw(stage: int, probabilities_of: Callable[[Floats], Floats]) -> Floats:
        def sample(block: Block) -> tuple[Floats, Floats]:
            probabilities, rng = probabilities_of(block.rows), np.random.default_rng([seed, stage, block.number + 1])
            rows, weights = weighted_sample(probabilities, int(size * probabilities.sum()) + 1, rng)
            return block.rows[rows], weights

        rows, weights = blocks.reduce(sample, _concatenated)
        space, rng = distance.space(rows, rows[:0]), np.random.default_rng([seed, stage, 0])
        return space.inverse_transform(greedy_seeds(space.screen, space.points, np.arange(len(rows)), weights, k, rng))

    def count_and_cost(block: Block) -> Floats:
        labels, costs = distance.assign(block.rows, rough)
        return np.append(np.bincount(labels, minlength=k), costs.sum())

    rough = draw(0, lambda rows: np.full(len(rows), 1 / total))
    totals = blocks.reduce(count_and_cost, operator.add)
    return draw(
        1, lambda rows: sampling_probabilities(*distance.assign(rows, rough), totals[:k].astype(np.intp), totals[k])
    )


def _lloyd(
    blocks: Blocks, distance: _Distance, start: Floats, max_iter: int, advance: Callable[[], None]
) -> tuple[Floats, bool]:
    """Lloyd's algorithm. Return the centroids, each of which has a row, and whether they converged."""
    centroids, updates = start.copy(), 0
    while True:
        balanced = updates == 0 and max_iter > 0
        counts, means = blocks.reduce(partial(_cluster_means, distance, centroids, balanced), _merged_means)
        if len(empty := np.flatnonzero(counts == 0)):
            _, far = blocks.reduce(
                partial(_far_rows, distance, centroids, len(empty)), partial(_merged_far, len(empty))
            )
            if len(far):
                centroids[empty[: len(far)]] = far
                continue
            centroids, means = centroids[counts > 0], means[counts > 0]
        means = means.astype(centroids.dtype)
        if (converged := not balanced and np.array_equal(means, centroids)) or updates == max_iter:
            return centroids, converged
        centroids, updates = means, updates + 1
        advance()


def _cluster_means(distance: _Distance, centroids: Floats, balanced: bool, block: Block) -> tuple[Ints, Floats]:
    return cluster_means(block.rows, distance.labels(block.rows, centroids, balanced), len(centroids))


def _merged_means(a: tuple[Ints, Floats], b: tuple[Ints, Floats]) -> tuple[Ints, Floats]:
    counts = a[0] + b[0]
    return counts, a[1] + (b[1] - a[1]) * (b[0] / np.maximum(counts, 1))[:, None]


def _far_rows(distance: _Distance, centroids: Floats, count: int, block: Block) -> tuple[Floats, Floats]:
    return _farthest(count, distance.assign(block.rows, centroids)[1], block.rows)


def _merged_far(count: int, a: tuple[Floats, Floats], b: tuple[Floats, Floats]) -> tuple[Floats, Floats]:
    return _farthest(count, *_concatenated(a, b))


def _farthest(count: int, costs: Floats, rows: Floats) -> tuple[Floats, Floats]:
    far = farthest_rows(costs, count)
    return costs[far], rows[far]


def _concatenated(a: tuple[Floats, Floats], b: tuple[Floats, Floats]) -> tuple[Floats, Floats]:
    return np.concatenate([a[0], b[0]]), np.concatenate([a[1], b[1]])
