"""What trees, forests and AdaBoost share: the model, the learners' base, and the grower's scratch space."""

import sys
from collections.abc import Sequence
from typing import Any, ClassVar, Protocol

import numpy as np

from milk._core.data import TrainingSet
from milk._core.inputs import Allowed, Names
from milk._core.learner import Learner
from milk._core.model import MatrixModel, ProbabilisticClassifier, Regressor, check_binary
from milk._core.options import check_count
from milk._core.record import record
from milk._core.soundness import check_array, check_indices, require
from milk._numeric.distances.panels import lane_count
from milk._runtime.memory import aligned_empty
from milk._runtime.threads import parallel_spans, thread_count
from milk._runtime.types import Bools, Floats, Ints
from milk.supervised._trees.ensemble_loops import COLUMN, MORE, add_votes
from milk.supervised._trees.simd_cut_loops import ALL_CUTS
from milk.supervised._trees.structures import ClassSums, LaneBuffers, Nodes, Workspace

type Trees = tuple[Ints, Floats, Ints]
"""The links, values and roots of a `TreesModel`."""

_MOST_DESCENTS = 1_000_000  # pairs of a row and a tree, in one task
_SKIP_NONE = np.zeros((0, 0), bool)


class HoldsTrees(Protocol):
    """A model of trees. `ensemble_loops` describes `links` and `values`; each tree starts at one of `roots`."""

    links: Ints
    values: Floats
    roots: Ints
    width: int
    column_names: Names


def check_trees(model: HoldsTrees, classes: int) -> None:
    """Refuse trees that could lead compiled code astray."""
    count = model.values.size
    check_array("values", model.values, count, finite=False)
    check_array("links", model.links, count, 4, dtype=np.int32)
    check_indices("roots", model.roots, count)
    columns, room = model.links[:, COLUMN], np.arange(count)[::-1]
    steps = model.links[:, :COLUMN].T
    if not ((columns >= 0) <= steps).all() or not (steps <= room).all():
        raise ValueError("a link leads out of the trees")
    followed = (columns < 0) & (model.links[:, MORE] > 0)
    if (np.roll(columns, -1) >= 0)[followed].any():
        raise ValueError("a leaf runs into another node")
    if not len(model.roots) or np.isnan(model.values).any():
        raise ValueError("there must be a tree, and no value may be NaN")
    if not ((columns >= -classes) & (columns < model.width)).all():
        raise ValueError("a node names a column or a class that the model lacks")


def gather_votes(model: HoldsTrees, rows: Floats, classes: int, skip: Bools = _SKIP_NONE) -> Floats:
    """The votes (rows, classes), as `add_votes` gives them."""
    rows, votes = rows.astype(np.float64, copy=False), np.zeros((len(rows), classes))
    if len(rows) == 1:
        add_votes(model.links, model.values, model.roots, rows, votes, skip, 0)
        return votes

    def vote(start: int, stop: int) -> None:
        add_votes(model.links, model.values, model.roots, rows[start:stop], votes[start:stop], skip, start)

    trees = len(model.roots)
    # Each task reads every tree, so few tasks are best. Where the rows are cut changes no vote.
    tasks = thread_count() * (1 + len(rows) * trees // (thread_count() * _MOST_DESCENTS))
    together = max(-(-len(rows) // tasks), 64)
    parallel_spans(vote, len(rows), 30 * (len(model.values) // trees).bit_length() * trees, multiple=together)
    return votes


@record
class TreesModel(MatrixModel, ProbabilisticClassifier):
    """Trees that vote for classes."""

    _allow: ClassVar[Allowed] = "nan"

    links: Ints
    values: Floats
    roots: Ints

    def _check(self) -> None:
        super()._check()
        check_trees(self, len(self.classes))

    def _probabilities(self, rows: Floats, skip: Bools = _SKIP_NONE) -> Floats:
        self._require_room(rows)
        return gather_votes(self, rows, len(self.classes), skip)


@record
class RegressionTrees(MatrixModel, Regressor):
    """Trees whose leaves are averaged. A leaf's value is in multiples of `unit`, so that no sum overflows."""

    _allow: ClassVar[Allowed] = "nan"

    links: Ints
    values: Floats
    roots: Ints
    unit: float

    def _check(self) -> None:
        super()._check()
        check_trees(self, 1)
        require(np.isfinite(self.unit), "unit must be finite")

    def _values(self, rows: Floats) -> Floats:
        return gather_votes(self, rows, 1)[:, 0] / len(self.roots) * self.unit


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


class TreeLearner(Learner):
    """A learner of trees, with the limits on their growth."""

    _wants = "ordered"
    _allow: ClassVar[Allowed] = "nan"

    min_split: int
    max_depth: int | None
    subsample: int | None

    def _check(self) -> None:
        check_count("min_split", self.min_split, most=sys.maxsize)
        for name in "subsample", "max_depth":
            if getattr(self, name) is not None:
                check_count(name, getattr(self, name), most=sys.maxsize)

    def _limits(self, max_features: int, min_leaf: int = 1) -> tuple[int, int, int]:
        """The first three `Rules`, given how many features a split tries by default."""
        min_split = max(int(self.min_split), 2 * int(min_leaf))
        return min_split, int(self.max_depth or sys.maxsize), int(self.subsample or max_features)

    def _check_data(self, data: TrainingSet) -> None:
        if self.subsample is not None and self.subsample > (width := data.features.shape[1]):
            raise ValueError(f"subsample is {self.subsample}, but there are only {width} features to draw from.")


class ShareOrLabelLearner(TreeLearner):
    """A learner of trees for classes, with the option `return_label`, which `train` may override."""

    return_label: bool

    def train(self, features: Any, labels: Any = None, *, return_label: bool | None = None, **options: Any) -> Any:
        """Learn a new model, as `Learner.train` does. `return_label` overrides the option of that name."""
        learner = self._copy()
        if return_label is not None:
            learner.return_label = return_label
        return Learner.train(learner, features, labels, **options)

    def _check(self) -> None:
        super()._check()
        if not isinstance(self.return_label, bool | np.bool_):
            raise TypeError(f"return_label must be True or False, not {self.return_label!r}.")

    def _check_data(self, data: TrainingSet) -> None:
        super()._check_data(data)
        if not self.return_label and len(data.classes) != 2:
            raise ValueError(
                f"return_label=False gives one label's share, so it needs two classes, but labels has "
                f"{len(data.classes)}. Leave it true, and use the model's probabilities()."
            )


def join(parts: Sequence[Trees]) -> Trees:
    """Concatenate several sets of trees."""
    links, values, roots = zip(*parts, strict=True)
    starts = np.cumsum([0, *map(len, values[:-1])])
    return np.concatenate(links), np.concatenate(values), np.concatenate(list(map(np.add, roots, starts, strict=True)))


def rows_by_class(data: TrainingSet) -> Ints:
    """Every row, sorted by class, as the grower needs them."""
    return np.argsort(data.codes.astype(np.uint16), kind="stable").astype(np.uint32)


def scaled_weights(weights: Floats | None, rows: int) -> Floats:
    """Weights scaled to at most 1, so that sums cannot overflow, and kept from underflowing to zero."""
    return np.ones(rows) if weights is None else np.maximum(weights / weights.max(), 1e-150)


def workspace(rows: int, features: int, classes: int, seed: Sequence[int]) -> Workspace:
    """Scratch space for nodes of up to `rows` rows."""
    sums = ClassSums(np.empty(classes, np.uint32), np.zeros(classes + 1, np.uint32), *np.empty((3, max(classes, 3))))
    ranks, weights, residuals = np.zeros((3, rows + ALL_CUTS), np.float32)
    buffers = LaneBuffers(ranks, weights, residuals, aligned_empty((classes, lane_count("f8")), np.float32))
    state = np.array([hash(tuple(seed))]).view(np.uint64)
    return Workspace(sums, buffers, np.arange(features), state, np.empty(rows, np.uint32), np.empty((rows, 4), np.intp))


def empty_nodes(rows: int, features: int) -> Nodes:
    """Room for trees that have this many rows in all: at most one leaf node and one split for each row."""
    return Nodes(np.empty((2 * rows, 4), np.int32), np.empty(2 * rows), np.zeros(features))
