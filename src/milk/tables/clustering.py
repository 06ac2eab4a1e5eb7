"""Finding groups of similar rows in a table that has no label."""

from typing import Any

import numpy as np
import polars as pl

from milk._core.options import check_count
from milk._core.progress import progress_bar
from milk._core.randomness import RandomSource, draw_seed
from milk._kernels.types import Floats, Ints
from milk.tables.columns import Column
from milk.tables.display import Displayed
from milk.tables.encoding import TableEncoding
from milk.tables.options import Reading
from milk.tables.prediction import beside
from milk.tables.problem import Table
from milk.tables.summaries import typical
from milk.unsupervised import pca, pdist, repeated_kmeans

_MOST_CLUSTERS = 12
_RUNS = 10
_SAMPLE = 2000  # rows on which silhouettes are measured, and that the map shows
_WEAK = 0.25  # Kaufman and Rousseeuw (1990) find no substantial structure at or below this


def cluster(
    table: Any,
    k: int | None = None,
    *,
    ignore: Any = (),
    R: RandomSource = 0,
    progress: bool | None = None,
    **reading: Any,
) -> "Clustering":
    """Group a table's rows by k-means, on its numbers as z-scores and its categories as indicators.

    Parameters
    ----------
    table : path or data frame
    k : int, optional
        How many clusters. By default, the number from 2 to 12 with the best silhouette.
    ignore, R, progress, **reading
        As for `evaluate`.

    Examples
    --------
    >>> import milk
    >>> cluster(milk.datasets.path("wine"), ignore=["label"]).sizes
    [65, 62, 51]
    """
    seed, read = draw_seed(R), Table.read(table, {}, ignore, Reading.of(reading))
    read.sort_features()
    cells = read.cells()
    features = TableEncoding.learn(cells, read.categorical).apply(cells)
    distinct = len(np.unique(features @ np.random.default_rng(0).random(features.shape[1])))
    if distinct < (2 if k is None else check_count("k", k)):
        raise ValueError(f"{read.sheet.name} has too few different rows, {distinct}, for {k or 2} clusters.")
    candidates = range(2, max(min(_MOST_CLUSTERS, distinct, len(cells) // 2), 2) + 1) if k is None else [k]

    sample = np.sort(np.random.default_rng(seed).permutation(len(cells))[:_SAMPLE])
    distances = np.sqrt(pdist(features[sample]))
    found = {}
    with progress_bar("Clustering", len(candidates), progress) as advance:
        for count in candidates:
            found[count] = repeated_kmeans(features, count, _RUNS, R=seed)[0]
            advance()
    silhouettes = {count: silhouette(distances, assignments[sample]) for count, assignments in found.items()}
    best = max(silhouettes, key=silhouettes.__getitem__)
    return Clustering(read, _largest_first(found[best]), silhouettes, features[sample], sample, seed)


def silhouette(distances: Floats, assignments: Ints) -> float:
    """How much nearer rows are to their own cluster than to the next, from -1 to 1 (Rousseeuw, 1987)."""
    members = assignments[:, None] == np.unique(assignments)
    if members.shape[1] < 2:
        return 0.0
    sizes, totals = members.sum(axis=0), distances @ members
    companions = members @ sizes - 1
    own = totals[members] / np.maximum(companions, 1)
    nearest = np.where(members, np.inf, totals / sizes).min(axis=1)
    return float(np.mean((companions > 0) * (nearest - own) / np.maximum(np.maximum(own, nearest), 1e-300)))


def _largest_first(assignments: Ints) -> Ints:
    return np.argsort(np.argsort(-np.bincount(assignments), kind="stable"))[assignments]


class Clustering(Displayed):
    """What `cluster` found. Print it, show it in a notebook, or call `to_html`.

    Attributes
    ----------
    k : int
    assignments : ndarray
        Each row's cluster. They are numbered from 0, largest first.
    sizes : list of int
    silhouette : float
        From 0 for clusters that run together to 1 for distinct ones. `silhouettes` has it for each k tried.
    profiles : dict
        For each column, those that differ most first: a typical value in each cluster, as text.
    columns, notes
        As in `Report`.
    """

    _view = "clustering"

    def __init__(
        self, table: Table, assignments: Ints, silhouettes: dict[int, float], sampled: Floats, sample: Ints, seed: int
    ) -> None:
        self._table, self._sampled, self._sample, self._seed = table, sampled, sample, seed
        self.assignments, self.sizes = assignments, np.bincount(assignments).tolist()
        self.k, self.silhouettes, self.silhouette = len(self.sizes), silhouettes, max(silhouettes.values())
        self.columns, self.notes = table.kinds, table.notes
        self._telling = sorted(table.features, key=lambda column: -self._share_explained(column))
        self.profiles = {
            column.name: [typical(column, assignments == each) for each in range(self.k)] for column in self._telling
        }

    @property
    def has_structure(self) -> bool:
        """Whether the clusters are more than an arbitrary division of the rows."""
        return self.silhouette > _WEAK

    @property
    def verdict(self) -> str:
        """How distinct the clusters are, in a sentence."""
        figure = f"their silhouette is {self.silhouette:.2f}, out of 1"
        if not self.has_structure:
            return f"The clusters are weak: {figure}. The rows may have no natural groups."
        return f"The clusters are {'clearly' if self.silhouette > 0.5 else 'moderately'} distinct: {figure}."

    def to_frame(self) -> pl.DataFrame:
        """The table's own columns, then `cluster`."""
        return beside(self._table.sheet.cells, {"cluster": pl.Series(self.assignments)})

    def _map(self) -> tuple[Floats, Ints, Floats]:
        """Sampled rows on their first two principal components, their clusters, and each axis's share of variance."""
        scores = np.zeros((len(self._sample), 2))
        if len(scores) > 1:
            found = pca(self._sampled, zscore=False, n_components=min(2, self._sampled.shape[1]))[0]
            scores[:, : found.shape[1]] = found
        return scores, self.assignments[self._sample], scores.var(axis=0) / (self._sampled.var(axis=0).sum() or 1)

    def _share_explained(self, column: Column) -> float:
        """How much of a column's variance, once encoded, lies between the clusters."""
        cells = column.values[:, None]
        encoded = TableEncoding.learn(cells, np.array([column.kind == "category"])).apply(cells)
        means = np.array([np.bincount(self.assignments, each) for each in encoded.T]) / self.sizes
        return float(means[:, self.assignments].var(axis=1).sum() / (encoded.var(axis=0).sum() or 1))
