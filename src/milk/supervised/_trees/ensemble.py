"""What trees, forests and AdaBoost share: the model, the learners' base, and the grower's scratch space."""

import sys
from collections.abc import Sequence
from typing import Any, ClassVar, TypeAlias

import numpy as np

from milk._core.data import TrainingSet
from milk._core.inputs import Allowed
from milk._core.learner import Learner
from milk._core.model import MatrixModel, ProbabilisticClassifier, check_binary
from milk._core.options import check_count
from milk._core.record import record
from milk._core.soundness import check_array, check_indices
from milk._numeric.distances.panels import lane_count
from milk._runtime.memory import aligned_empty
from milk._runtime.threads import parallel_spans, thread_count
from milk._runtime.types import Bools, Floats, Ints
from milk.supervised._trees.cut_loops import ALL_CUTS
from milk.supervised._trees.ensemble_loops import COLUMN, MORE, add_votes
from milk.supervised._trees.structures import ClassSums, LaneBuffers, Nodes, Workspace

Trees: TypeAlias = tuple[Ints, Floats, Ints]
"""The links, values and roots of a `TreesModel`."""

_MOST_DESCENTS = 1_000_000  # pairs of a row and a tree, in one task
_SKIP_NONE = np.zeros((0, 0), bool)


@record
class TreesModel(MatrixModel, ProbabilisticClassifier):
    """Trees that vote. `ensemble_loops` describes `links` and `values`; each tree starts at one of `roots`."""

    _allow: ClassVar[Allowed] = "nan"

    links: Ints
    values: Floats
    roots: Ints

    def _check(self) -> None:
        super()._check()
        count = self.values.size
        check_array("values", self.values, count, finite=False)
        check_array("links", self.links, count, 4, dtype=np.int32)
        check_indices("roots", self.roots, count)
        columns, room = self.links[:, COLUMN], np.arange(count)[::-1]
        steps = self.links[:, :COLUMN].T
        if not ((columns >= 0) <= steps).all() or not (steps <= room).all():
            raise ValueError("a link leads out of the trees")
        followed = (columns < 0) & (self.links[:, MORE] > 0)
        if (np.roll(columns, -1) >= 0)[followed].any():
            raise ValueError("a leaf runs into another node")
        if not len(self.roots) or np.isnan(self.values).any():
            raise ValueError("there must be a tree, and no value may be NaN")
        if not ((columns >= -len(self.classes)) & (columns < self.width)).all():
            raise ValueError("a node names a column or a class that the model lacks")

    def _probabilities(self, rows: Floats, skip: Bools = _SKIP_NONE) -> Floats:
        self._require_room(rows)
        rows, votes = rows.astype(np.float64, copy=False), np.zeros((len(rows), len(self.classes)))
        if len(rows) == 1:
            add_votes(self.links, self.values, self.roots, rows, votes, skip, 0)
            return votes

        def vote(start: int, stop: int) -> None:
            add_votes(self.links, self.values, self.roots, rows[start:stop], votes[start:stop], skip, start)

        depth = (len(self.values) // len(self.roots)).bit_length()
        # Each task reads every tree, so few tasks are best. Where the rows are cut changes no vote.
        tasks = thread_count() * (1 + len(rows) * len(self.roots) // (thread_count() * _MOST_DESCENTS))
        together = max(-(-len(rows) // tasks), 64)
        parallel_spans(vote, len(rows), 30 * depth * len(self.roots), multiple=together)
        return votes


@record
class ShareOrLabelModel(TreesModel):
    """Trees whose `apply` gives a label or, unless `return_label`, the larger label's share."""

    return_label: bool

    def _check(self) -> None:
        super()._check()
        if not self.return_label:
            check_binary(self)

    def _outputs(self, rows: Floats) -> Any:
        return self.classes[self._codes(rows)] if self.return_label else self._probabilities(rows)[:, 1].copy()


class ShareOrLabelLearner(Learner):
    """A learner of trees, with their limits and the option `return_label`, which `train` may override."""

    _wants = "ordered"
    _allow: ClassVar[Allowed] = "nan"

    return_label: bool
    min_split: int
    max_depth: int | None
    subsample: int | None

    def train(self, features: Any, labels: Any = None, *, return_label: bool | None = None, **options: Any) -> Any:
        """Learn a new model, as `Learner.train` does. `return_label` overrides the option of that name."""
        learner = self._copy()
        if return_label is not None:
            learner.return_label = return_label
        return Learner.train(learner, features, labels, **options)

    def _check(self) -> None:
        check_count("min_split", self.min_split, most=sys.maxsize)
        for name in "subsample", "max_depth":
            if getattr(self, name) is not None:
                check_count(name, getattr(self, name), most=sys.maxsize)
        if not isinstance(self.return_label, bool | np.bool_):
            raise TypeError(f"return_label must be True or False, not {self.return_label!r}.")

    def _limits(self, max_features: int) -> tuple[int, int, int]:
        """The first three `Rules`, given how many features a split tries by default."""
        return int(self.min_split), int(self.max_depth or sys.maxsize), int(self.subsample or max_features)

    def _check_data(self, data: TrainingSet) -> None:
        if self.subsample is not None and self.subsample > (width := data.features.shape[1]):
            raise ValueError(f"subsample is {self.subsample}, but there are only {width} features to draw from.")
        if not self.return_label and len(data.classes) != 2:
            raise ValueError(
                f"return_label=False gives one label's share, so it needs two classes, but labels has "
                f"{len(data.classes)}. Leave it true, and use the model's probabilities()."
            )


def join(parts: Sequence[Trees]) -> Trees:
    """Concatenate several sets of trees."""
    links, values, roots = zip(*parts, strict=True)
    starts = np.cumsum([0, *map(len, values[:-1])])
    return np.concatenate(links), np.concatenate(values), np.concatenate(list(map(np.add, roots, starts)))


def rows_by_class(data: TrainingSet) -> Ints:
    """Every row, sorted by class, as the grower needs them."""
    return np.argsort(data.codes.astype(np.uint16), kind="stable").astype(np.uint32)


def scaled_weights(weights: Floats | None, rows: int) -> Floats:
    """Weights scaled to at most 1, so that sums cannot overflow, and kept from underflowing to zero."""
    return np.ones(rows) if weights is None else np.maximum(weights / weights.max(), 1e-150)


def workspace(rows: int, features: int, classes: int, seed: Sequence[int]) -> Workspace:
    """Scratch space for nodes of up to `rows` rows."""
    sums = ClassSums(np.empty(classes, np.uint32), np.zeros(classes + 1, np.uint32), *np.empty((3, classes)))
    ranks, weights = np.zeros((2, rows + ALL_CUTS), np.float32)
    buffers = LaneBuffers(ranks, weights, aligned_empty((classes, lane_count("f8")), np.float32))
    state = np.array([hash(tuple(seed))]).view(np.uint64)
    return Workspace(sums, buffers, np.arange(features), state, np.empty(rows, np.uint32), np.empty((rows, 4), np.intp))


def empty_nodes(rows: int, features: int) -> Nodes:
    """Room for trees that have this many rows in all: at most one leaf node and one split for each row."""
    return Nodes(np.empty((2 * rows, 4), np.int32), np.empty(2 * rows), np.zeros(features))
