"""Starting centroids for k-means: greedy k-means++, run on a weighted sample where the rows are many.

The sample is a coreset (Bachem, Lucic and Krause, 2017): rough seeds divide the data, and a row is likelier
to be drawn the smaller its part and the farther it lies from its seed. Small, remote clusters so still get
their seeds, and the data are read twice, not k times.
"""

import math
from functools import partial

import numpy as np

from milk._numeric.distances.screening import filled_vectors, new_vectors
from milk._numeric.distances.screening_loops import Screen
from milk._runtime.memory import aligned_empty
from milk._runtime.simd import LANES, PART
from milk._runtime.team import new_board, share_count, work_together
from milk._runtime.types import Floats, Ints
from milk.unsupervised._kmeans.nearest import nearest_centroids, row_costs, search_work
from milk.unsupervised._kmeans.seeding_loops import SCREEN, Contest, Pool, take_part

_ROWS_PER_SEED = 12
_FEWEST_ROWS = 1024
_MOST_CANDIDATES = 48  # in one pass


def seeds(screen: Screen, points: Floats, k: int, rng: np.random.Generator) -> Floats:
    """`k` of the rows. Some are alike only if the screen cannot tell `k` apart."""
    size = sample_size(k)
    if len(points) <= 2 * size:
        return greedy_seeds(screen, points, np.arange(len(points)), np.ones(len(points)), k, rng)
    rows = np.sort(rng.choice(len(points), size // 2, replace=False))
    rough = greedy_seeds(screen, points, rows, np.ones(len(rows)), k, rng, trials=1)
    labels = nearest_centroids(screen, points, rough)
    costs = row_costs(screen.weights, points, labels, rough)
    odds = sampling_odds(labels, costs, np.bincount(labels, minlength=k), float(costs.sum()))
    return greedy_seeds(screen, points, *weighted_sample(odds, size, rng), k, rng)


def sample_size(k: int) -> int:
    """How many rows stand in for the data while `k` seeds are chosen."""
    return _FEWEST_ROWS + _ROWS_PER_SEED * k


def sampling_odds(labels: Ints, costs: Floats, counts: Ints, total_cost: float) -> Floats:
    """Each row's share of the sample: half goes by cost, and half equally to the rough clusters."""
    odds: Floats = (0.5 / np.count_nonzero(counts) / np.maximum(counts, 1)).take(labels)
    odds += costs / (2 * total_cost or 1)
    return odds


def weighted_sample(odds: Floats, size: int, rng: np.random.Generator) -> tuple[Ints, Floats]:
    """Up to `size` distinct rows, drawn systematically, and how many rows each stands for."""
    running = odds.cumsum()
    step = running[-1] / size
    drawn = running[:-1].searchsorted((np.arange(size) + rng.random()) * step)
    rows, repeats = np.unique(drawn, return_counts=True)
    return rows, repeats * step / odds[rows]


def greedy_seeds(
    screen: Screen, points: Floats, rows: Ints, weights: Floats, k: int, rng: np.random.Generator, trials: int = 0
) -> Floats:
    """`k` seeds from among `rows`, each the best of some `trials`: by default, more as `k` grows, and for a sample."""
    pool, trials = (
        _new_pool(rows, weights, points.shape[1]),
        trials or (2 if len(rows) == len(points) else 4) + int(math.log(k)),
    )
    most, (count, columns) = min(_MOST_CANDIDATES, trials * (k // 2 + 1)), (len(pool.panels), points.shape[1])
    work = len(rows) * search_work(most, columns)
    contest = Contest(
        seeds=np.zeros(k, np.intp),
        candidates=np.empty(most, np.intp),
        coordinates=np.empty((most, columns), np.float32),
        limits=np.empty(most),
        table=aligned_empty((count, most, LANES), np.float32),
        dice=rng.random((k, most, 2)),  # each pass gives a seed
        trials=trials,
        shares=share_count(work * min(k / 50, 1), count),
        memory=np.zeros(3, np.int64),
        board=new_board(count),
    )
    first = SCREEN, contest.shares
    work_together(
        contest.board,
        first,
        contest.shares,
        work,
        lambda: partial(take_part, screen, points, pool, contest, new_vectors(PART)[0]),
    )
    return points[rows[contest.seeds]]


def _new_pool(rows: Ints, weights: Floats, columns: int) -> Pool:
    filled = filled_vectors(rows)
    shares, closest = np.zeros((2, len(filled)), np.float32)
    shares[: len(rows)] = weights / weights.sum()
    panels = aligned_empty((len(filled) // LANES, columns + 1, LANES), np.float32)
    return Pool(filled, shares, panels, closest, np.empty(len(panels)))
