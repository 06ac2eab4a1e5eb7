"""The models of the automatic learners."""

from dataclasses import field, replace
from functools import cached_property
from typing import Any

import numpy as np

from milk._core.model import ProbabilisticClassifier, Regressor
from milk._core.raw import RawModel, RawTable
from milk._core.record import Record, record
from milk._core.soundness import check_array, require
from milk._runtime.types import Floats
from milk.supervised._auto.links import ClassLink, NumberLink
from milk.supervised._auto.pool import Pool
from milk.supervised._boosting.boosted_trees import BoostedTrees
from milk.supervised._boosting.losses import probabilities
from milk.supervised._encoding.smooth_columns import SmoothColumns
from milk.supervised._encoding.sparse_columns import SparseColumns
from milk.supervised._encoding.tree_columns import TreeColumns
from milk.supervised._kernel_ridge.local_ridge import LocalRidge
from milk.supervised._linear.sparse_fit import SparseCoefficients

_CELLS_AT_ONCE = 2**21  # of a table that is being predicted, which bounds the memory of its encodings


type Encoding = TreeColumns | SmoothColumns | SparseColumns
type Scorer = BoostedTrees | LocalRidge | SparseCoefficients


@record
class BlendMember(Record):
    """One model in a blend. Its `scorer` reads the matrix of the blend's encoding number `encoding`."""

    name: str
    encoding: int
    scorer: Scorer
    link: ClassLink | NumberLink

    def check(self, encoding: Encoding, outputs: int) -> None:
        self.link.check(outputs)
        match self.scorer, encoding:
            case BoostedTrees(edges=edges, baseline=baseline), TreeColumns(sources=sources):
                require((len(edges), len(baseline)) == (len(sources), outputs), "the trees must fit their columns")
            case LocalRidge() as ridge, SmoothColumns(sources=sources):
                ridge.check(len(sources), outputs)
            case SparseCoefficients(coefficients=coefficients), SparseColumns(blocks=blocks):
                check_array("coefficients", coefficients, int(blocks.sum()), outputs, dtype=np.float32)
            case _:
                raise ValueError("a member must have an encoding of its own kind")


@record
class PooledModel(RawModel):
    """Members whose outputs a `pool` sums. Those of one kind share an encoding."""

    _allow = "anything"

    encodings: list[Encoding] = field(kw_only=True, repr=False)
    members: list[BlendMember] = field(kw_only=True, repr=False)
    pool: Pool = field(kw_only=True, repr=False)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({', '.join(member.name for member in self.members)})"

    def _check_members(self, outputs: int, link: type) -> None:
        self.pool.check(len(self.members), outputs)
        for encoding in self.encodings:
            encoding.check(self.schema)
        for member in self.members:
            require(0 <= member.encoding < len(self.encodings), "a member must have an encoding")
            require(isinstance(member.link, link), "a member must predict what the blend does")
            member.check(self.encodings[member.encoding], outputs)

    def _read(self, rows: Any) -> RawTable:
        return without_infinity(super()._read(rows))

    def _pooled(self, table: RawTable) -> Floats:
        """Rows × outputs."""
        if table.cells.size > _CELLS_AT_ONCE and (middle := len(table) // 2):
            return np.concatenate([self._pooled(table[:middle]), self._pooled(table[middle:])])
        matrices: list[Any] = [encoding.apply(table) for encoding in self.encodings]
        outputs = [member.link.outputs(member.scorer.scores(matrices[member.encoding])) for member in self.members]
        return self.pool.combine(np.array(outputs))


@record
class PooledClassifier(PooledModel, ProbabilisticClassifier):
    """A weighted sum of its members' logits."""

    def _check(self) -> None:
        super()._check()
        require(len(self.classes) > 1, "there must be two classes or more")
        self._check_members(1 if len(self.classes) == 2 else len(self.classes), ClassLink)

    def _probabilities(self, rows: RawTable) -> Floats:
        return probabilities(self._pooled(rows))


@record
class PooledRegressor(PooledModel, Regressor):
    """A weighted sum of its members' predictions, or `floor` if that is higher."""

    floor: float = -np.inf

    def _check(self) -> None:
        super()._check()
        require(self.floor < np.inf, "floor must be a number")
        self._check_members(1, NumberLink)

    def _values(self, rows: RawTable) -> Floats:
        return np.maximum(self._pooled(rows)[:, 0], self.floor)


@record
class ListedMembers(PooledModel):
    """A pooled model that shows its members."""

    @property
    def names(self) -> list[str]:
        """What each of `models` is."""
        return [member.name for member in self.members]

    @property
    def shares(self) -> Floats:
        """How much each of `models` counts. They sum to 1."""
        shares: Floats = self.pool.weights / self.pool.weights.sum()
        return shares

    @cached_property
    def models(self) -> list[PooledModel]:
        """Each member as a model of its own."""
        return [self._alone(member) for member in self.members]

    def _alone(self, member: BlendMember) -> PooledModel:
        state = self._state()
        state["encodings"], state["members"] = [self.encodings[member.encoding]], [replace(member, encoding=0)]
        state["pool"] = Pool(np.ones(1), np.zeros_like(self.pool.offsets))
        return PooledRegressor(**state) if isinstance(self, Regressor) else PooledClassifier(**state)


@record
class AutoClassifier(ListedMembers, PooledClassifier):
    """The model of `autolearner`."""


@record
class AutoRegressor(ListedMembers, PooledRegressor):
    """The model of `defaultregressor`."""


def without_infinity(table: RawTable) -> RawTable:
    """The table in float64, with infinity as a missing value."""
    cells = np.ascontiguousarray(table.cells, np.float64)
    if np.count_nonzero(infinite := np.isinf(cells)):
        cells = np.where(infinite, np.nan, cells)
    return table if cells is table.cells else replace(table, cells=cells)
