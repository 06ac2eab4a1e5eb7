"""Finding groups of similar rows in a table that has no label."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import polars as pl

from milk._core.labels import rows_by_code
from milk._core.options import check_count
from milk._core.randomness import RandomSource, draw_seed
from milk._core.record import derived
from milk._numeric.statistics import ColumnStatistics
from milk._runtime.progress import progress_bar
from milk._runtime.threads import parallel_map, serial_blas
from milk._runtime.types import Floats, Ints
from milk.tables.fit.encoding import TableEncoding
from milk.tables.fit.prediction import beside
from milk.tables.fit.task import Table
from milk.tables.read.settings import Reading
from milk.tables.report.display import Displayed
from milk.tables.report.summaries import column_census, typical
from milk.tables.wording import count
from milk.unsupervised import assign_centroids, kmeans, pca, pdist, repeated_kmeans

_MOST_CLUSTERS = 12
_RUNS = 10
_SEARCHED = 2000  # rows a cluster on which runs compete. The winner then settles on all the rows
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
    cells, random = read.cells(), np.random.default_rng(seed)
    encoding = TableEncoding.learn(cells, read.categorical)
    features = encoding.apply(cells)
    distinct = _distinct_rows(features)
    if len(distinct) < (2 if k is None else check_count("k", k)):
        raise ValueError(f"{read.sheet.name} has too few different rows, {len(distinct)}, for {k or 2} clusters.")
    counts = range(2, max(min(_MOST_CLUSTERS, len(distinct), len(cells) // 2), 2) + 1) if k is None else [k]

    # Rows that are fewer than the columns keep their distances in as many principal components.
    points = pca(features, zscore=False)[0] if 1 < len(features) < features.shape[1] // 4 else features
    shuffled = random.permutation(len(points))
    sample = np.sort(shuffled[:_SAMPLE])
    searched = np.union1d(shuffled[: _SEARCHED * max(counts)], random.choice(distinct, max(counts), replace=False))
    with progress_bar("Clustering", len(counts) + 1, progress) as advance:
        centroids, silhouettes = _search(points[searched], points[sample], counts, seed, advance)
        best = centroids[max(silhouettes, key=silhouettes.__getitem__)]
        assignments = _largest_first(kmeans(points, len(best), centroids=best, return_centroids=False))
    shares = _shares_explained(features, encoding.columns, assignments, len(read.features))
    shown = _with_every_cluster(sample, assignments)
    return Clustering(read, assignments, silhouettes, shares, points[shown], shown, seed)


def _distinct_rows(features: Floats) -> Ints:
    """One row of each kind, told apart by a random weighting. BLAS might round equal rows differently."""
    weights = np.random.default_rng(0).random(features.shape[1])
    return np.unique(np.einsum("ij,j->i", features, weights), return_index=True)[1]


def _search(
    points: Floats, sample: Floats, counts: Sequence[int], seed: int, advance: Callable[[], None]
) -> tuple[dict[int, Floats], dict[int, float]]:
    """For each number of clusters: the best of several runs' centroids, and their silhouette on the `sample`."""
    distances = np.sqrt(pdist(sample))

    def run(count: int) -> tuple[Floats, float]:
        centroids = repeated_kmeans(points, count, _RUNS, R=seed, return_assignments=False)
        score = silhouette(distances, assign_centroids(sample, centroids))
        advance()
        return centroids, score

    with serial_blas():
        centroids, scores = zip(*parallel_map(run, counts), strict=True)
    return dict(zip(counts, centroids, strict=True)), dict(zip(counts, scores, strict=True))


def _with_every_cluster(sample: Ints, assignments: Ints) -> Ints:
    """`sample`, and a row of each cluster that it misses."""
    firsts = np.unique(assignments, return_index=True)[1]
    return np.union1d(sample, np.delete(firsts, assignments[sample]))


def _shares_explained(features: Floats, columns: Ints, assignments: Ints, count: int) -> Floats:
    """For each of `count` columns: how much of the variance of its features lies between the clusters."""
    whole, between = ColumnStatistics.of(features), np.zeros(features.shape[1])
    for cluster, size in enumerate(np.bincount(assignments)):
        between += size / len(features) * (features[assignments == cluster].mean(axis=0) - whole.mean) ** 2
    return np.bincount(columns, between, count) / np.maximum(np.bincount(columns, whole.deviation**2, count), 1e-300)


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
        From 0 for clusters that run together to 1 for distinct ones. `silhouettes` has it for each k tried,
        which on a long table is before the clusters have settled on all the rows.
    profiles : dict
        For each column, those that differ most first: a typical value in each cluster, as text.
    columns, notes
        As in `Report`.
    """

    def __init__(
        self,
        table: Table,
        assignments: Ints,
        silhouettes: dict[int, float],
        shares: Floats,
        sampled: Floats,
        sample: Ints,
        seed: int,
    ) -> None:
        self._table, self._sampled, self._sample, self._seed = table, sampled, sample, seed
        self.assignments, self.sizes = assignments, np.bincount(assignments).tolist()
        self.k, self.silhouettes = len(self.sizes), silhouettes
        self.silhouette = silhouette(np.sqrt(pdist(sampled)), assignments[sample])
        self.columns, self.notes = table.kinds, table.notes
        self._telling = [table.features[index] for index in np.argsort(-shares, kind="stable")]

    @derived
    def profiles(self) -> dict[str, list[str]]:
        return self._profiles(len(self._telling))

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

    def _screen(self) -> Any:
        from rich.console import Group

        from milk.tables.report import terminal

        profiles = self._profiles(4)
        rows = [
            [cluster, f"{size:,}", *(cells[cluster] for cells in profiles.values())]
            for cluster, size in enumerate(self.sizes)
        ]
        return Group(
            terminal.text(f"{count(self.k, 'cluster')} in {self._table.sheet.name}", "bold"),
            terminal.text(self.verdict),
            "",
            terminal.grid([("Rows", f"{sum(self.sizes):,}"), ("Columns", column_census(self._table))]),
            terminal.table(["Cluster", "Rows", *profiles], rows),
            *terminal.notes(self.notes),
        )

    def _page(self) -> tuple[str, dict[str, Any]]:
        scores, clusters, shares = self._map()
        centred = scores - (scores.max(axis=0) + scores.min(axis=0)) / 2
        points = 0.5 + 0.46 * centred / (abs(centred).max() or 1)  # one scale for both axes, so distances are true
        return "clustering.html", {
            "found": self,
            "points": list(zip(*points.T.tolist(), clusters.tolist(), strict=True)),
            "shares": shares,
        }

    def _map(self) -> tuple[Floats, Ints, Floats]:
        """Sampled rows on their first two principal components, their clusters, and each axis's share of variance."""
        scores = np.zeros((len(self._sample), 2))
        if len(scores) > 1:
            found = pca(self._sampled, zscore=False, n_components=min(2, self._sampled.shape[1]))[0]
            scores[:, : found.shape[1]] = found
        return scores, self.assignments[self._sample], scores.var(axis=0) / (self._sampled.var(axis=0).sum() or 1)

    def _profiles(self, most: int) -> dict[str, list[str]]:
        members = rows_by_code(self.assignments)
        return {column.name: [typical(column, rows) for rows in members] for column in self._telling[:most]}
