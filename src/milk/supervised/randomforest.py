"""Random forests (Breiman, 2001)."""

import math
import sys
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from milk._core.answers import Answers
from milk._core.data import ClassWeight, TrainingSet, check_class_weight
from milk._core.options import check_count, check_number
from milk._core.randomness import RandomSource, draw_seed
from milk._core.record import record
from milk._runtime.memory import require_memory
from milk._runtime.threads import parallel_map
from milk._runtime.types import Bools, Floats, Ints
from milk.supervised._trees.bagging_loops import Bagging, bootstrap, grow_bagged
from milk.supervised._trees.criteria import compiled_code, gini_gain
from milk.supervised._trees.cut_loops import ENTROPY, GINI
from milk.supervised._trees.ensemble import (
    ShareOrLabelLearner,
    ShareOrLabelModel,
    Trees,
    empty_nodes,
    join,
    rows_by_class,
    scaled_weights,
    workspace,
)
from milk.supervised._trees.grower import Grower
from milk.supervised._trees.ranks import rank_columns
from milk.supervised._trees.structures import Ranked, Rules, Sample, Workspace

_BATCH_VISITS = 500_000  # of a row in a column: about a millisecond, which repays a call from Python
_MOST_VISITS = 50_000_000  # in a tree that is grown in one call, which Ctrl-C cannot stop
_NODE_BYTES = 24


@record
class ForestModel(ShareOrLabelModel):
    """A trained forest.

    Attributes
    ----------
    importances : ndarray
        Each feature's share of the fall in impurity. Like any such measure, it favours features with many values.
    oob_accuracy : float or None
        The accuracy on the training rows, each predicted by the trees that never saw it or its origin.
        Weights and class weights count in it. None if every tree saw every row.
    """

    importances: Floats
    oob_accuracy: float | None = None


@record
class rf_learner(ShareOrLabelLearner):
    """A random forest: fully grown trees on bootstraps, each split chosen among √d of the d features.

    NaN is a missing value. With `origins`, whole origins are drawn. Weights count in every split and every vote.

    Parameters
    ----------
    rf : int
        How many trees.
    frac : float
        The size of each bootstrap, as a share of the rows.
    R : int, random generator or None
        The source of randomness.
    class_weight : None, 'balanced' or mapping
        How much each class's rows count.
    return_label : bool
        If false, `apply` gives the larger of two labels' share of the vote.
    min_split, max_depth, subsample : int, optional
        As for `tree_learner`, except that `subsample`, the features tried at each split, is √d by default.
    min_leaf : int
        The fewest distinct rows in a leaf.
    criterion : {gini_gain, information_gain, z1_loss}, optional
        What a split is chosen by. The default, `gini_gain`, is the fastest.
    bootstrap : bool
        If false, every tree learns from every row, and `frac` has no effect.

    Examples
    --------
    >>> import milk
    >>> features, labels = milk.datasets.load("wine")
    >>> model = rf_learner(R=0).train(features, labels)
    >>> model.oob_accuracy > 0.95
    True
    >>> model.probabilities(features[:2]).shape
    (2, 3)
    """

    rf: int = 101
    frac: float = 1.0
    R: RandomSource = None
    class_weight: ClassWeight = field(default=None, kw_only=True)
    return_label: bool = field(default=True, kw_only=True)
    min_split: int = field(default=2, kw_only=True)
    max_depth: int | None = field(default=None, kw_only=True)
    subsample: int | None = field(default=None, kw_only=True)
    min_leaf: int = field(default=1, kw_only=True)
    criterion: Callable[..., Any] | None = field(default=None, kw_only=True)
    bootstrap: bool = field(default=True, kw_only=True)

    def _check(self) -> None:
        check_count("rf", self.rf, most=sys.maxsize)
        check_number("frac", self.frac, above=0, most=100)
        check_count("min_leaf", self.min_leaf, most=sys.maxsize // 2)
        if compiled_code(self.criterion or gini_gain) is None:
            raise ValueError(f"criterion must be gini_gain, information_gain or z1_loss, not {self.criterion!r}.")
        if not isinstance(self.bootstrap, bool | np.bool_):
            raise TypeError(f"bootstrap must be True or False, not {self.bootstrap!r}.")
        check_class_weight(self.class_weight)
        super()._check()

    def _fit(self, data: TrainingSet) -> ForestModel:
        return self._fit_with_held_out(data)[0]

    def _fit_with_held_out(self, data: TrainingSet) -> tuple[ForestModel, Answers | None]:
        self._check_data(data)
        _require_room(int(self.rf), len(data), nodes=1)
        weights = scaled_weights(self._weights(data), len(data))
        model, in_bag = self._grow(data, weights)
        held_out = model._probabilities(data.features, skip=in_bag)
        judged = held_out.any(axis=1)
        held_out[~judged] = np.nan
        if judged.any():
            right = held_out.argmax(axis=1) == data.codes
            model.oob_accuracy = float(np.average(right[judged], weights=weights[judged]))
        return model, Answers.of_probabilities(held_out) if data.times is None else None  # trees see later rows

    def _grow(self, data: TrainingSet, weights: Floats) -> tuple[ForestModel, Bools]:
        """The forest, and which rows each tree saw."""
        width = data.features.shape[1]
        units = np.arange(len(data)) if data.origins is None else np.unique(data.origins, return_inverse=True)[1]
        unit_count = int(units.max()) + 1
        draws = max(1, round(self.frac * unit_count)) if self.bootstrap else 0
        bagging = Bagging(rows_by_class(data), units, unit_count, draws, weights)
        rules = self._rules(width, weights, heaviest_tree=(draws or unit_count) if data.origins is None else 0)
        ranked, orders = rank_columns(data, exact=rules.criterion != GINI)
        in_bag = np.empty((self.rf, len(data)), bool)
        trees, gains = _ForestGrower(
            ranked, orders, bagging, rules, len(data.classes), draw_seed(self.R), in_bag
        ).forest()
        importances = gains / (gains.sum() or 1)
        return ForestModel(data.classes, *trees, self.return_label, importances, width=width), in_bag

    def _rules(self, width: int, weights: Floats, heaviest_tree: int) -> Rules:
        """Entropy is looked up in a table if rows weigh 1, and a tree's rows are known to weigh `heaviest_tree`."""
        min_split, max_depth, tried = self._limits(math.isqrt(width))
        criterion, lightest, min_leaf = compiled_code(self.criterion) or GINI, float(weights.min()), int(self.min_leaf)
        counts = np.arange(heaviest_tree + 1.0 if heaviest_tree and criterion == ENTROPY and lightest == 1 else 0.0)
        table = counts * np.log(np.maximum(counts, 1))
        return Rules(max(min_split, 2 * min_leaf), max_depth, tried, criterion, lightest, table, min_leaf)


@dataclass
class _ForestGrower:
    """Grows a tree for each row of `in_bag`, in which it marks the tree's bootstrap."""

    data: Ranked
    orders: Ints  # the rows sorted by each column, which only criteria other than Gini's need
    bagging: Bagging
    rules: Rules
    classes: int
    seed: int
    in_bag: Bools

    def forest(self) -> tuple[Trees, Floats]:
        """The trees, and each feature's total gain."""
        count, rows = self.in_bag.shape
        visits = rows * rows.bit_length() * (self.rules.max_features + 3)
        if visits > _MOST_VISITS or len(self.orders):
            parts = parallel_map(self._large_tree, range(count))
        else:
            size = 1 + _BATCH_VISITS // visits
            parts = parallel_map(lambda first: self._batch(first, min(size, count - first)), range(0, count, size))
        trees, gains = zip(*parts, strict=True)
        return join(trees), np.sum(gains, axis=0)

    def _batch(self, first: int, count: int) -> tuple[Trees, Floats]:
        (rows, width), (sample, work) = self.data.features.shape, self._scratch(first)
        nodes, roots = empty_nodes(rows * count, width), np.empty(count, np.intp)
        used = grow_bagged(self.data, self.bagging, sample, self.rules, work, nodes, roots, self.in_bag[first:])
        if first == 0:
            _require_room(len(self.in_bag), rows, used / count)
        return (nodes.links[:used].copy(), nodes.values[:used].copy(), roots), nodes.gains

    def _large_tree(self, tree: int) -> tuple[Trees, Floats]:
        sample, work = self._scratch(tree)
        size = bootstrap(self.bagging, work.random, work.scratch, sample, self.in_bag[tree])
        orders = self.orders[self.in_bag[tree][self.orders]].reshape(-1, size) if len(self.orders) else None
        nodes = Grower(self.data, orders, sample, self.rules, self.classes, hash((self.seed, tree))).tree(size)
        if tree == 0:
            _require_room(len(self.in_bag), len(sample.rows), len(nodes.values))
        return (nodes.links, nodes.values, np.zeros(1, np.intp)), nodes.gains

    def _scratch(self, first: int) -> tuple[Sample, Workspace]:
        rows, width = self.data.features.shape
        sample = Sample(np.empty(rows, np.uint32), np.empty(rows, np.uint32), np.empty(rows))
        return sample, workspace(rows, width, self.classes, (self.seed, first))


def _require_room(trees: int, rows: int, nodes: float) -> None:
    """Refuse a forest whose trees have so many `nodes` each, which only the first to be grown can tell."""
    each = rows + 2 * _NODE_BYTES * nodes  # a mark for each row, and the nodes both before and after they are joined
    require_memory(trees * each, f"A forest of {trees:,} such trees", "Lower rf, frac or max_depth.")
