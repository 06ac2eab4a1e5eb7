"""Starting centroids for k-means: greedy k-means++, run on a weighted sample where the rows are many.

The sample is a coreset (Bachem, Lucic and Krause, 2017): rough seeds divide the data, and a row is likelier
to be drawn the smaller its part and the farther it lies from its seed. Small, remote clusters so still get
their seeds, and the data are read twice, not k times.
"""

import math

import numpy as np

from milk._core.memory import aligned_empty
from milk._core.screening import filled_vectors, new_tile
from milk._core.threads import checkpoint, parallel_spans
from milk._kernels.screening import Screen, screen_panels
from milk._kernels.seeding import choose_seeds, draw_candidates, fill_candidate_distances
from milk._kernels.simd import LANES
from milk._kernels.types import Floats, Ints
from milk.unsupervised._nearest import nearest_centroids, row_costs

_ROWS_PER_SEED = 24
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
    odds = sampling_odds(labels, costs, np.bincount(labels, minlength=k), costs.sum())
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
    """`k` seeds from among `rows`, each the best of some `trials`: by default, more as `k` grows."""
    pool, trials = _Pool(screen, points, rows, weights), trials or 4 + int(math.log(k))
    chosen, count = np.zeros(k, np.intp), 0
    while count < k:
        # While there are few seeds, each changes the costs so much that candidates drawn before it are wasted.
        wanted = min(trials * min(count + 1, k - count + 1), _MOST_CANDIDATES) if count else 1
        if not (added := pool.add_seeds(rng.random((2, wanted)), min(trials, wanted), chosen[count:])):
            break
        count += added
        checkpoint()
    return points[rows[chosen]]


class _Pool:
    """Screened, weighted rows, and the squared distance from each to its `closest` seed."""

    def __init__(self, screen: Screen, points: Floats, rows: Ints, weights: Floats) -> None:
        self.panels, self.norms = _screened(screen, points, filled_vectors(rows))
        self.weights = np.zeros(len(self.norms), np.float32)
        self.weights[: len(rows)] = weights / weights.sum()
        self.closest = np.full(len(self.norms), 2.0**120, np.float32)
        self.table = aligned_empty((len(self.panels), _MOST_CANDIDATES, LANES), np.float32)

    def add_seeds(self, dice: Floats, trials: int, chosen: Ints) -> int:
        """Draw a candidate for each column of `dice`, write the seeds that they give, and say how many."""
        candidates = np.empty(dice.shape[1], np.intp)
        if not draw_candidates(self.weights, self.closest, dice[0], np.empty(len(self.panels)), candidates):
            return 0
        rows = self.panels[candidates // LANES, :, candidates % LANES]
        parallel_spans(
            lambda start, stop: fill_candidate_distances(
                self.panels, self.norms, candidates, rows, start, stop, self.table
            ),
            len(self.panels),
            4 * (rows.size + 8 * len(rows)),
        )
        limits = dice[1] * self.closest[candidates]
        return choose_seeds(self.table, self.weights, self.closest, candidates, limits, trials, chosen)


def _screened(screen: Screen, points: Floats, rows: Ints) -> tuple[Floats, Floats]:
    """The panels of the screened rows, and their squared norms."""
    panels = aligned_empty((len(rows) // LANES, points.shape[1], LANES), np.float32)
    norms = np.empty(len(rows), np.float32)

    def run(start: int, stop: int) -> None:
        lanes = slice(start * LANES, stop * LANES)
        screen_panels(screen, points, rows[lanes], new_tile(), panels[start:stop], norms[lanes])

    parallel_spans(run, len(panels), LANES * 8 * (points.shape[1] + 16))
    return panels, norms
