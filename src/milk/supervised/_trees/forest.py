"""Growing a forest's trees, for classes or for numbers."""

from dataclasses import dataclass

import numpy as np

from milk._runtime.memory import require_memory
from milk._runtime.threads import parallel_map
from milk._runtime.types import Bools, Floats
from milk.supervised._trees.bagging_loops import Bagging, bootstrap, grow_bagged
from milk.supervised._trees.ensemble import Trees, empty_nodes, join, workspace
from milk.supervised._trees.grower import Grower
from milk.supervised._trees.structures import Ranked, Rules, Sample, Workspace

_BATCH_VISITS = 500_000  # of a row in a column: about a millisecond, which repays a call from Python
_MOST_VISITS = 50_000_000  # in a tree that is grown in one call, which Ctrl-C cannot stop
_NODE_BYTES = 24


@dataclass
class ForestGrower:
    """Grows a tree for each row of `in_bag`, in which it marks the tree's bootstrap."""

    data: Ranked
    targets: Floats | None
    bagging: Bagging
    rules: Rules
    classes: int
    seed: int
    in_bag: Bools

    def forest(self) -> tuple[Trees, Floats]:
        """The trees, and each feature's total gain."""
        count, rows = self.in_bag.shape
        visits = rows * rows.bit_length() * (self.rules.max_features + 3)
        if visits > _MOST_VISITS:
            parts = parallel_map(self._large_tree, range(count))
        else:
            size = 1 + _BATCH_VISITS // visits
            parts = parallel_map(lambda first: self._batch(first, min(size, count - first)), range(0, count, size))
        trees, gains = zip(*parts, strict=True)
        return join(trees), np.sum(gains, axis=0)

    def _batch(self, first: int, count: int) -> tuple[Trees, Floats]:
        (rows, width), (sample, work) = self.data.features.shape, self._scratch(first)
        nodes, roots = empty_nodes(rows * count, width), np.empty(count, np.intp)
        used = grow_bagged(
            self.data, self.targets, self.bagging, sample, self.rules, work, nodes, roots, self.in_bag[first:]
        )
        if first == 0:
            require_room(len(self.in_bag), rows, used / count)
        return (nodes.links[:used].copy(), nodes.values[:used].copy(), roots), nodes.gains

    def _large_tree(self, tree: int) -> tuple[Trees, Floats]:
        sample, work = self._scratch(tree)
        size = bootstrap(self.bagging, work.random, work.scratch, sample, self.in_bag[tree])
        seed = hash((self.seed, tree))
        nodes = Grower(self.data, None, self.targets, sample, self.rules, self.classes, seed).tree(size)
        if tree == 0:
            require_room(len(self.in_bag), len(sample.rows), len(nodes.values))
        return (nodes.links, nodes.values, np.zeros(1, np.intp)), nodes.gains

    def _scratch(self, first: int) -> tuple[Sample, Workspace]:
        rows, width = self.data.features.shape
        sample = Sample(np.empty(rows, np.uint32), np.empty(rows, np.uint32), np.empty(rows))
        return sample, workspace(rows, width, self.classes, (self.seed, first))


def drawn_by_weight(bagging: Bagging) -> Bagging:
    """Let each unit's chance of being drawn stand in for the mean weight of its rows."""
    means = np.bincount(bagging.units, bagging.weights) / np.bincount(bagging.units)
    limits = (means.cumsum() * (2**31 / means.sum())).astype(np.intp)
    return bagging._replace(weights=bagging.weights / means[bagging.units], limits=limits)


def require_room(trees: int, rows: int, nodes: float) -> None:
    """Refuse a forest whose trees have so many `nodes` each, which only the first to be grown can tell."""
    each = rows + 2 * _NODE_BYTES * nodes  # a mark for each row, and the nodes both before and after they are joined
    require_memory(trees * each, f"A forest of {trees:,} such trees", "Lower rf, frac or max_depth.")
