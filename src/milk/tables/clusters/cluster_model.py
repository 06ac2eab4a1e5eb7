"""A clustering that can be applied to new rows. Loading one needs this module, so it imports nothing heavy."""

from __future__ import annotations  # so that signatures can be inspected without the imports for type checking

from collections.abc import Mapping
from dataclasses import field
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from milk._core.record import Record, record
from milk._core.soundness import check_array, check_indices, require
from milk._runtime.errors import warn
from milk._runtime.types import Bools, Floats, Ints
from milk.tables.explain.familiar import FamiliarValues
from milk.tables.explain.outliers import usual_range
from milk.tables.explain.queries import blocks
from milk.tables.fit.encoding import TableEncoding
from milk.tables.read.feature import TableFeature
from milk.unsupervised import assign_centroids

if TYPE_CHECKING:
    import polars as pl

    from milk.tables.read.new_table import Rows

_LEAST_CAP = 6.0  # standard deviations


@record
class ClusterSpace(Record):
    """Where rows are clustered: z-scores, capped at ± `cap`, and indicators."""

    encoding: TableEncoding
    cap: float

    @classmethod
    def learn(cls, cells: Floats, categorical: Bools) -> Self:
        """Wild cells do not set their column's scale, and are capped so that one cannot claim a cluster for itself.

        A cell at the cap has a twenty-fifth of its column's variance, or more in a short table.
        """
        tamed = cells.copy()
        for column in np.flatnonzero(~categorical):
            tamed[:, column] = tamed[:, column].clip(*usual_range(cells[:, column], reach=1))
        return cls(TableEncoding.learn(tamed, categorical), max(_LEAST_CAP, len(cells) ** 0.5 / 5))

    def points(self, cells: Floats) -> Floats:
        points = self.encoding.apply(cells)
        return points.clip(-self.cap, self.cap, out=points)

    def _check(self) -> None:
        require(_LEAST_CAP <= self.cap < 1e6, "cap is out of range")


@record
class ClusterModel(Record):
    """Puts each row of a table in the cluster with the nearest centroid. `milk.save` stores it.

    It finds its columns by name, and warns of rows that are unlike those it was made from, as a `TableModel` does.

    Attributes
    ----------
    features : list of TableFeature
        The `name` and `kind` of each column that it needs.
    summary : dict
        The release of milk that made it, and the `rows`, `sizes` and `silhouette` of the clustering.
    """

    features: list[TableFeature]
    keep_case: bool = field(repr=False)
    space: ClusterSpace = field(repr=False)
    centroids: Floats
    familiar: FamiliarValues = field(repr=False)
    summary: dict[str, Any] = field(repr=False)

    def apply(self, row: Mapping[str, Any], **reading: Any) -> int:
        """The cluster of one row, given as a mapping from column names to values."""
        if not hasattr(row, "items"):
            raise TypeError(f"row must map column names to values, not be a {type(row).__name__}.")
        return int(self.apply_many({name: [value] for name, value in row.items()}, **reading)[0])

    def apply_many(self, table: Any, **reading: Any) -> Ints:
        """The cluster of each row of a path or a frame. It takes the keywords of `read_table`."""
        from milk.tables.read.new_table import NewTable

        new = NewTable(self.features, self.keep_case, table, reading)
        clusters = self._clusters(new.whole().cells)
        for note in new.losses + self._warnings(new.sample):
            warn(note)
        return clusters

    def info(self) -> dict[str, Any]:
        """What `milk info` shows, as plain data: `summary`, and each of the `columns` with its kind."""
        return {"task": "clustering", **self.summary, "columns": {each.name: each.kind for each in self.features}}

    def _clusters(self, cells: Floats) -> Ints:
        clusters = np.empty(len(cells), np.intp)
        for rows in blocks(len(cells), self.centroids.shape[1]):
            clusters[rows] = assign_centroids(self.space.points(cells[rows]), self.centroids)
        return clusters

    def _frame(self, rows: Rows) -> pl.DataFrame:
        """What `milk predict` writes for a batch of rows."""
        import polars as pl

        from milk.tables.fit.prediction import beside

        return beside(rows.sheet.cells, {"cluster": pl.Series(self._clusters(rows.cells))})

    def _warnings(self, sample: Rows) -> list[str]:
        return self.familiar.warnings(self.features, sample.cells)

    def _check(self) -> None:
        check_indices("the encoding's columns", self.space.encoding.columns, len(self.features))
        check_array("centroids", self.centroids, None, len(self.space.encoding.columns))
        require(self.centroids.size and abs(self.centroids).max() < self.space.cap + 1, "a centroid is out of range")
        require(len({each.name for each in self.features}) == len(self.features), "two features have the same name")
        require(all(each.parts == ("",) for each in self.features), "a clustering does not split dates into parts")
        self.familiar.check(self.features)
