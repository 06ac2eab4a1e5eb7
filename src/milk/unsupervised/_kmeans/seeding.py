"""Starting centroids for k-means, by greedy k-means++. With many rows, it runs on a weighted sample of them.

The sample is a coreset (Bachem, Lucic and Krause, 2017). Rough seeds first divide the data into clusters. A row is
then more likely to be drawn if its cluster is small, or if it lies far from its seed. So small, remote clusters still
get a seed, and the data are read twice rather than k times.
"""

import math
from collections.abc import Callable
from functools import partial

import numpy as np

from milk._numeric.distances.screening import new_vectors, pad_to_vectors
from milk._numeric.distances.screening_loops import Screen
from milk._runtime.memory import aligned_empty
from milk._runtime.simd import LANES, PART
from milk._runtime.team import new_queue, share_count, work_together
from milk._runtime.types import Floats, Ints
from milk.unsupervised._kmeans.nearest import nearest_centroids, row_costs, search_work
from milk.unsupervised._kmeans.seeding_loops import SCREEN, Sample, Seeding, run_tasks

_ROWS_PER_SEED = 12
_FEWEST_ROWS = 1024
_MOST_CANDIDATES = 48  # in one pass


def seeds(screen: Screen, points: Floats, k: int, rng: np.random.Generator) -> Floats:
    """`k` of the rows. Two are equal only if there are not `k` rows that differ in float32."""
    size = sample_size(k)
    if len(points) <= 2 * size:
        return greedy_seeds(screen, points, np.arange(len(points)), np.ones(len(points)), k, rng)
    rows = np.sort(rng.choice(len(points), size // 2, replace=False))
    rough = greedy_seeds(screen, points, rows, np.ones(len(rows)), k, rng, trials=1)
    labels = nearest_centroids(screen, points, rough)
    costs = row_costs(screen.weights, points, labels, rough)
    probabilities = sampling_probabilities(labels, costs, np.bincount(labels, minlength=k), float(costs.sum()))
    return greedy_seeds(screen, points, *weighted_sample(probabilities, size, rng), k, rng)


def sample_size(k: int) -> int:
    """How many rows stand in for the data while `k` seeds are chosen."""
    return _FEWEST_ROWS + _ROWS_PER_SEED * k


def sampling_probabilities(labels: Ints, costs: Floats, counts: Ints, total_cost: float) -> Floats:
    """Each row's probability of being drawn. Half is shared by cost, and half equally among the rough clusters."""
    probabilities: Floats = (0.5 / np.count_nonzero(counts) / np.maximum(counts, 1)).take(labels)
    probabilities += costs / (2 * total_cost or 1)
    return probabilities


def weighted_sample(probabilities: Floats, size: int, rng: np.random.Generator) -> tuple[Ints, Floats]:
    """Up to `size` distinct rows by systematic sampling, and for each the number of rows that it stands for."""
    running = probabilities.cumsum()
    step = running[-1] / size
    drawn = running[:-1].searchsorted((np.arange(size) + rng.random()) * step)
    rows, repeats = np.unique(drawn, return_counts=True)
    return rows, repeats * step / probabilities[rows]


def greedy_seeds(
    screen: Screen, points: Floats, rows: Ints, weights: Floats, k: int, rng: np.random.Generator, trials: int = 0
) -> Floats:
    """`k` seeds from `points[rows]`, each the best of `trials` candidates. By default, `trials` grows with log k."""
    trials = trials or (2 if len(rows) == len(points) else 4) + int(math.log(k))
    sample = _new_sample(rows, weights, points.shape[1])
    most, count, columns = min(_MOST_CANDIDATES, trials * (k // 2 + 1)), len(sample.panels), points.shape[1]
    work = len(rows) * search_work(most, columns)
    seeding = Seeding(
        seeds=np.zeros(k, np.intp),
        candidates=np.empty(most, np.intp),
        coordinates=np.empty((most, columns), np.float32),
        limits=np.empty(most),
        table=aligned_empty((count, most, LANES), np.float32),
        uniforms=rng.random((k, most, 2)),  # there are at most k passes
        trials=trials,
        shares=share_count(work * min(k / 50, 1), count),
        state=np.zeros(3, np.int64),
        queue=new_queue(count),
    )

    def new_worker() -> Callable[[float, int], bool]:
        return partial(run_tasks, screen, points, sample, seeding, new_vectors(PART)[0])

    work_together(seeding.queue, (SCREEN, seeding.shares), seeding.shares, work, new_worker)
    return points[rows[seeding.seeds]]


def _new_sample(rows: Ints, weights: Floats, columns: int) -> Sample:
    filled = pad_to_vectors(rows)
    shares, closest = np.zeros((2, len(filled)), np.float32)
    shares[: len(rows)] = weights / weights.sum()
    panels = aligned_empty((len(filled) // LANES, columns + 1, LANES), np.float32)
    return Sample(filled, shares, panels, closest, np.empty(len(panels)))
