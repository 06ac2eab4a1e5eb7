"""Growing one tree. Its large nodes are split here, level by level, and the subtrees below them in compiled code.

That shares a single tree among the threads, keeps Ctrl-C prompt, and allows a criterion that is written in Python.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import numpy as np

from milk._runtime.threads import TASK_WORK, checkpoint, parallel_map, parallel_spans
from milk._runtime.types import Floats, Ints
from milk.supervised._trees.ensemble import empty_nodes, workspace
from milk.supervised._trees.grower_loops import (
    UNLINKED,
    best_split,
    grow,
    link_right,
    summarise,
    write_split,
)
from milk.supervised._trees.partition_loops import split_orders
from milk.supervised._trees.structures import NO_CUT, TIE, Nodes, Ranked, Rules, Sample, Workspace
from milk.supervised._trees.variance_loops import RANGE

type Split = tuple[float, int, int]
"""A gain, a column, and the highest rank that goes left."""

VISIT_WORK = 30  # the cost of a visit, which is looking at one row in one column
LARGEST_VISITS = 2e6  # the most visits at the root of a subtree that one thread grows alone
_VISITS_PER_CALL = 5_000_000  # about a tenth of a second


class Node(NamedTuple):
    """A span of the sample's rows."""

    start: int
    stop: int
    depth: int


@dataclass
class Grower:
    """Grows one tree. It rearranges `sample.rows` and `orders`."""

    data: Ranked
    orders: Ints | None
    targets: Floats | None
    sample: Sample
    rules: Rules
    classes: int
    seed: int

    threadable: ClassVar[bool] = True

    def tree(self, size: int) -> Nodes:
        """Grow the tree of the sample's first `size` rows."""
        splits: dict[Node, tuple[Nodes, Node, Node]] = {}
        level, subtrees = [Node(0, size, 0)], []
        while level:
            large = [node for node in level if self._is_large(node, size)]
            found = zip(large, parallel_map(self._split, large, parallel=self.threadable), strict=True)
            splits |= {node: split for node, split in found if split}
            subtrees += [node for node in level if node not in splits]
            level = [child for node in level if node in splits for child in splits[node][1:]]
        subtrees.sort(key=lambda node: node.start - node.stop)  # the largest first, so that the threads end together
        grown = parallel_map(self._subtree, subtrees, parallel=len(splits) > 1)
        return _assemble(splits, dict(zip(subtrees, grown, strict=True))) if splits else grown[0]

    def _is_large(self, node: Node, size: int) -> bool:
        share = max(size * self.rules.max_features / 8, 3 * TASK_WORK / VISIT_WORK)
        return (node.stop - node.start) * self.rules.max_features > min(share, LARGEST_VISITS)

    def _workspace(self, node: Node) -> Workspace:
        return workspace(node.stop - node.start, len(self.data.nan_first), self.classes, (self.seed, *node))

    def _subtree_rules(self) -> Rules:
        return self.rules

    def _subtree(self, node: Node) -> Nodes:
        nodes = empty_nodes(node.stop - node.start, len(self.data.nan_first))
        rules, work = self._subtree_rules(), self._workspace(node)
        work.stack[0], used, pending = (*node, UNLINKED), 0, 1
        budget = 1 + _VISITS_PER_CALL // (rules.max_features if self.orders is None else len(self.orders))
        while pending:
            checkpoint()
            used, pending = grow(
                self.data, self.orders, self.targets, self.sample, rules, work, nodes, used, pending, budget
            )
        return Nodes(nodes.links[:used].copy(), nodes.values[:used].copy(), nodes.gains)

    def _split(self, node: Node) -> tuple[Nodes, Node, Node] | None:
        """Split a node. Return its stored form and its two children, or None if it is a leaf."""
        (start, stop, depth), data = node, self.data
        if stop - start < self.rules.min_split or depth >= self.rules.max_depth:
            return None
        rows, work = self.sample.rows[start:stop], self._workspace(node)
        present, total = summarise(data, self.targets, rows, self.sample.weights, work)
        gain, column, cut = self._search(node, work, present, total) if present > 1 else (NO_CUT, 0, 0)
        if gain == NO_CUT:
            return None
        written = Nodes(np.zeros((1, 4), np.int32), np.zeros(1), np.zeros(len(data.nan_first)))
        middle = start + write_split(data, rows, column, cut, work.scratch, written, 0)
        written.gains[data.sources[column]] = gain if self.targets is None else gain * work.sums.totals[RANGE] ** 2
        if self.orders is not None and depth + 1 < self.rules.max_depth:
            self._split_orders(self.orders, (start, middle, stop), data.ranks[column], cut)
        return written, Node(start, middle, depth + 1), Node(middle, stop, depth + 1)

    def _search(self, node: Node, work: Workspace, present: int, total: float) -> Split:
        shared = self.data, self.orders, self.targets, self.sample, self.rules
        to_beat = NO_CUT  # lets later columns skip most cuts; it stays well below a tie, so timing changes no choice

        def among(part: Workspace) -> Split:
            nonlocal to_beat
            split = best_split(*shared, part, node.start, node.stop, present, total, to_beat)
            to_beat = max(to_beat, split[0] - 1000 * TIE * total)
            return split

        def in_span(first: int, last: int) -> Split:
            sums = work.sums._replace(left=np.empty(self.classes), right=np.empty(self.classes))
            return among(work._replace(sums=sums, candidates=work.candidates[first:last]))

        if self.orders is None or self.rules.max_features < len(work.candidates):
            return among(work)
        best, *rest = parallel_spans(in_span, len(work.candidates), VISIT_WORK * (node.stop - node.start) / 16)
        for split in rest:
            best = split if split[0] > best[0] + TIE * total else best
        return best

    def _split_orders(self, orders: Ints, bounds: tuple[int, int, int], chosen: Ints, cut: int) -> None:
        size = bounds[2] - bounds[0]

        def in_span(first: int, last: int) -> None:
            scratch = np.empty(size, np.uint32)
            split_orders(self.data.ranks[first:last], orders[first:last], *bounds, chosen, cut, scratch)

        parallel_spans(in_span, len(orders), VISIT_WORK * size / 16)


@dataclass
class InterpretedGrower(Grower):
    """A grower that calls `score(left_rows, right_rows)` for every cut, and takes the highest score."""

    score: Callable[[Ints, Ints], Any]

    threadable: ClassVar[bool] = False

    def _is_large(self, node: Node, size: int) -> bool:
        return True

    def _subtree_rules(self) -> Rules:
        """Compiled code only writes the leaves."""
        return self.rules._replace(max_depth=0)

    def _search(self, node: Node, work: Workspace, present: int, total: float) -> Split:
        features, best = work.candidates, (NO_CUT, 0, 0)
        if self.rules.max_features < len(features):
            features = np.random.default_rng([self.seed, *node]).permutation(features)
        for drawn, feature in enumerate(features.tolist()):
            if drawn >= self.rules.max_features and best[0] > NO_CUT:
                break
            for column in feature, *filter(None, [int(self.data.nan_first[feature])]):
                best = self._improved(best, node, column)
        return best

    def _improved(self, best: Split, node: Node, column: int) -> Split:
        """`best`, or a better cut of this column. As in compiled code, cuts go downwards and the first wins a tie."""
        rows = self.sample.rows[node.start : node.stop]
        order = rows[self.data.ranks[column, rows].argsort(kind="stable")]
        ranks = self.data.ranks[column, order]
        for last in np.flatnonzero(ranks[:-1] != ranks[1:])[::-1]:
            gain = float(self.score(order[: last + 1], order[last + 1 :]))
            if math.isnan(gain):
                raise ValueError("criterion gave NaN. It must give a number, or -inf to forbid a split.")
            if gain > best[0] and not math.isclose(gain, best[0], rel_tol=TIE):
                best = gain, column, int(ranks[last])
        return best


def _assemble(splits: dict[Node, tuple[Nodes, Node, Node]], subtrees: dict[Node, Nodes]) -> Nodes:
    """Concatenate the pieces in preorder, and link each split to its right child."""
    pieces = subtrees | {node: written for node, (written, *_) in splits.items()}
    order = sorted(pieces, key=lambda node: (node.start, node.depth))
    links, values, gains = zip(*(pieces[node] for node in order), strict=True)
    places = dict(zip(order, np.cumsum([0, *map(len, values[:-1])]).tolist(), strict=True))
    tree = Nodes(np.concatenate(links), np.concatenate(values), np.sum(gains, axis=0))
    for node, (*_, right) in splits.items():
        link_right(tree.links, places[node], places[right])
    return tree
