"""Finding groups of similar rows in a table that has no label."""

from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from milk._core.labels import rows_by_code
from milk._core.options import check_count
from milk._core.randomness import RandomSource, draw_seed
from milk._core.storage import archive
from milk._runtime.files import PathLike, check_output
from milk._runtime.types import Floats, Ints
from milk._runtime.version import __version__
from milk.tables.clusters.choosing import Partition, best_partition, distinct_rows, silhouette
from milk.tables.clusters.cluster_model import ClusterModel, ClusterSpace
from milk.tables.clusters.profiles import profile, shares_explained
from milk.tables.explain.familiar import FamiliarValues
from milk.tables.fit.prediction import beside
from milk.tables.fit.table import Table
from milk.tables.read.reading_options import Reading
from milk.tables.read.selection import features_of
from milk.tables.report.display import Displayed
from milk.tables.report.summaries import column_census
from milk.tables.wording import count, option, quoted
from milk.unsupervised import pca, pdist

_WEAK = 0.25  # Kaufman and Rousseeuw (1990) find no substantial structure at or below this
_MOST_ON_SCREEN = 4  # columns whose profiles fit side by side


def cluster(
    table: Any,
    k: int | None = None,
    *,
    ignore: Any = (),
    save: PathLike | None = None,
    R: RandomSource = 0,
    progress: bool | None = None,
    **reading: Any,
) -> Clustering:
    """Group a table's rows by k-means, on its numbers as z-scores and its categories as indicators.

    Parameters
    ----------
    table : path or data frame
    k : int, optional
        How many clusters. By default, the number from 2 to 12 with the best silhouette.
    save : path, optional
        Where to save the clustering's `model`, for `milk.load` or `milk predict`.
    ignore, R, progress, **reading
        As for `evaluate`.

    Examples
    --------
    >>> import milk
    >>> cluster(milk.datasets.path("wine"), ignore=["label"]).sizes
    [65, 62, 51]
    """
    seed, read = draw_seed(R), _read(table, ignore, Reading.of(reading))
    if save is not None:
        check_output(save, *filter(None, [read.sheet.path]))
    cells = read.cells()
    space = ClusterSpace.learn(cells, np.array([column.kind == "category" for column in read.features]))
    points = space.points(cells)
    distinct = distinct_rows(points)
    if len(distinct) < (2 if k is None else check_count("k", k)):
        raise ValueError(f"{read.sheet.name} has too few different rows, {len(distinct)}, for {k or 2} clusters.")
    partition = best_partition(points, distinct, k, seed, progress)
    shares = shares_explained(points, space.encoding.columns, partition.assignments, len(read.features))
    found = Clustering(read, space, partition, shares, seed)
    if save is not None:
        archive.save(found.model, save)
    return found


def _read(source: Any, ignore: Any, reading: Reading) -> Table:
    """The table without its free text, and without the hours, weekdays and months of its dates."""
    table = Table.read(source, ignore, reading)
    texts = [column.name for column in table.features if column.kind == "text"]
    notes = [f"Ignored column {quoted(name)}: it is free text. {option('category', name)} keeps it." for name in texts]
    if not (features := [column for column in table.features if column.kind != "text" and not column.part]):
        raise ValueError(" ".join([f"No column of {table.sheet.name} is left to cluster by.", *notes[:3]]))
    left_out = table.left_out | dict.fromkeys(texts, "it is free text")
    return replace(table, features=features, left_out=left_out, notes=table.notes + notes)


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
        For each column, those that differ most first: a typical value in each cluster, as text. A column of yes and no
        has its share of yes.
    overall : dict
        The same for the whole table.
    model : ClusterModel
        Finds the clusters of new rows. `milk.save` stores it.
    columns, notes
        As in `Report`.
    """

    def __init__(self, table: Table, space: ClusterSpace, partition: Partition, shares: Floats, seed: int) -> None:
        self._table, self._space, self._partition, self._seed = table, space, partition, seed
        self.assignments, self.silhouettes = partition.assignments, partition.silhouettes
        self.sizes = np.bincount(self.assignments).tolist()
        self.k = len(self.sizes)
        self.silhouette = silhouette(np.sqrt(pdist(partition.sampled_points)), self.assignments[partition.sample])
        self.columns, self.notes = table.kinds, table.notes
        self._telling = [table.features[index] for index in np.argsort(-shares, kind="stable")]

    @cached_property
    def model(self) -> ClusterModel:
        features, keep_case = features_of(self._table.features), bool(self._table.reading.keep_case)
        familiar = FamiliarValues.of(features, self._table.cells())
        summary = {"version": __version__, "rows": sum(self.sizes), "sizes": self.sizes, "silhouette": self.silhouette}
        return ClusterModel(features, keep_case, self._space, self._partition.centroids, familiar, summary)

    @cached_property
    def profiles(self) -> dict[str, list[str]]:
        return {name: cells[:-1] for name, cells in self._profiles(len(self._telling)).items()}

    @cached_property
    def overall(self) -> dict[str, str]:
        return {column.name: profile(column, [np.arange(len(self.assignments))])[0] for column in self._telling}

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

        profiles = self._profiles(_MOST_ON_SCREEN)
        sizes = [f"{size:,}" for size in [*self.sizes, sum(self.sizes)]]
        *rows, whole = zip([*range(self.k), "All"], sizes, *profiles.values(), strict=True)
        return Group(
            terminal.text(f"{count(self.k, 'cluster')} in {self._table.sheet.name}", "bold"),
            terminal.text(self.verdict),
            "",
            terminal.grid([("Columns", column_census(self._table))]),
            terminal.table(["Cluster", "Rows", *profiles], [whole, *rows], most=13),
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
        sample, points = self._partition.sample, self._partition.sampled_points
        scores = np.zeros((len(sample), 2))
        if len(scores) > 1:
            found = pca(points, zscore=False, n_components=min(2, points.shape[1]))[0]
            scores[:, : found.shape[1]] = found
        return scores, self.assignments[sample], scores.var(axis=0) / (points.var(axis=0).sum() or 1)

    def _profiles(self, most: int) -> dict[str, list[str]]:
        """For the columns that differ most: each cluster's profile, and then the whole table's."""
        groups = [*rows_by_code(self.assignments), np.arange(len(self.assignments))]
        return {column.name: profile(column, groups) for column in self._telling[:most]}

    def _saved(self) -> ClusterModel:
        return self.model
