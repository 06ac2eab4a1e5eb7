"""Decision trees with exact splits."""

import inspect
import math
import sys
from collections.abc import Callable, Iterator
from dataclasses import field
from typing import Any

import numpy as np

from milk._core.data import TrainingSet
from milk._core.options import check_count
from milk._core.randomness import RandomSource, draw_seed
from milk._core.record import record
from milk._core.soundness import require
from milk._core.targets import ClassWeight, Numbers, check_class_weight
from milk._numeric.statistics import power_of_two_unit
from milk._runtime.threads import parallel_spans
from milk._runtime.types import Floats, Ints
from milk.supervised._trees.criteria import compiled_code, gini_gain, information_gain, neg_z1_loss, z1_loss
from milk.supervised._trees.cut_loops import ENTROPY, GINI
from milk.supervised._trees.ensemble import (
    HoldsTrees,
    RegressionTrees,
    ShareOrLabelLearner,
    ShareOrLabelModel,
    TreeLearner,
    rows_by_class,
    scaled_weights,
)
from milk.supervised._trees.ensemble_loops import COLUMN, CURSORS, MISSING, MORE, RIGHT, find_winners
from milk.supervised._trees.grower import Grower, InterpretedGrower
from milk.supervised._trees.ranks import rank_columns
from milk.supervised._trees.structures import Rules, Sample

__all__ = [
    "RegressionTreeModel",
    "TreeModel",
    "gini_gain",
    "information_gain",
    "neg_z1_loss",
    "stump_learner",
    "tree_classifier",
    "tree_learner",
    "tree_regressor",
    "z1_loss",
]


@record
class TreeModel(ShareOrLabelModel):
    """A trained tree. `str(model)` shows its rules."""

    def _check(self) -> None:
        super()._check()
        require(self.roots.tolist() == [0], "there must be one tree")

    def _codes(self, rows: Floats) -> Ints:
        rows, codes = rows.astype(np.float64, copy=False), np.empty(len(rows), np.intp)
        if len(rows) <= CURSORS:
            find_winners(self.links, self.values, rows, codes)
            return codes
        depth = len(self.values).bit_length()
        parallel_spans(lambda i, j: find_winners(self.links, self.values, rows[i:j], codes[i:j]), len(rows), 30 * depth)
        return codes

    def __str__(self) -> str:
        return "\n".join(_rules(self, self._verdict))

    def _verdict(self, node: int) -> str:
        votes = self.values[node : node + self.links[node, MORE] + 1]
        return f"{self.classes.item(-1 - self.links[node, COLUMN])!r} ({votes[0] / votes.sum():.0%})"


@record
class RegressionTreeModel(RegressionTrees):
    """A trained regression tree. `str(model)` shows its rules."""

    def _check(self) -> None:
        super()._check()
        require(self.roots.tolist() == [0], "there must be one tree")

    def __str__(self) -> str:
        return "\n".join(_rules(self, lambda node: f"{self.values[node] * self.unit:.6g}"))


def _rules(tree: HoldsTrees, describe_leaf: Callable[[int], str]) -> Iterator[str]:
    pending: list[tuple[int, int, str | None]] = [(0, -1, None)]
    while pending:
        node, depth, heading = pending.pop()
        if heading:
            yield "    " * depth + heading
        if tree.links[node, COLUMN] < 0:
            yield "    " * (depth + 1) + describe_leaf(node)
        else:
            pending.append((node + tree.links[node, RIGHT], depth + 1, "else:"))
            pending.append((node + 1, depth + 1, f"if {_goes_left(tree, node)}:"))


def _goes_left(tree: HoldsTrees, node: int) -> str:
    column, value = tree.links[node, COLUMN], tree.values[node]
    name = tree.column_names[column] if tree.column_names else f"features[{column}]"
    if math.isinf(value):
        return f"{name} is {'not ' if value > 0 else ''}missing"
    return f"{name} <= {value:.12g}{' or missing' if tree.links[node, MISSING] == 1 else ''}"


@record
class tree_learner(ShareOrLabelLearner):
    """A decision tree, grown greedily and not pruned. Every split is the best of all possible cuts.

    NaN is a missing value. It goes to whichever side scores better or, if a split saw none, to the larger side.

    Parameters
    ----------
    criterion : callable
        `criterion(labels0, labels1)` scores a split, and the highest wins. If rows have weights, it is also given
        `weights0` and `weights1`. `information_gain`, `gini_gain` and `z1_loss` (which is minimised) run compiled;
        any other function is called for every cut, which is slow.
    min_split : int
        The fewest rows that a node needs in order to be split.
    return_label : bool
        If false, `apply` gives the larger of two labels' share of the leaf.
    subsample : int, optional
        Choose each split among this many features, drawn at random.
    R : int, random generator or None
        The source of randomness for `subsample`.
    max_depth : int, optional
        The most splits on the way to a leaf.
    class_weight : None, 'balanced' or mapping
        How much each class's rows count.

    Examples
    --------
    >>> print(tree_learner().train([1, 2, 3, 4], ["low", "low", "low", "high"]))
    if features[0] <= 3.5 or missing:
        'low' (100%)
    else:
        'high' (100%)
    """

    criterion: Callable[..., Any] = information_gain
    min_split: int = 4
    return_label: bool = True
    subsample: int | None = None
    R: RandomSource = None
    max_depth: int | None = field(default=None, kw_only=True)
    class_weight: ClassWeight = field(default=None, kw_only=True)

    def _check(self) -> None:
        if not callable(self.criterion):
            raise TypeError(f"criterion must be a function such as information_gain, not {self.criterion!r}.")
        check_class_weight(self.class_weight)
        super()._check()

    def _fit(self, data: TrainingSet) -> TreeModel:
        return self._refitter(data)(self._weights(data), draw_seed(self.R))

    def _refitter(self, data: TrainingSet) -> Callable[[Floats | None, int], TreeModel]:
        """A function that grows a tree, given weights and a seed. The columns are sorted once for all of them."""
        self._check_data(data)
        rows, width = data.features.shape
        ranked, orders = rank_columns(data, exact=True)
        by_class, copies = rows_by_class(data), np.ones(rows, np.uint32)

        def fit(weights: Floats | None, seed: int) -> TreeModel:
            sample = Sample(by_class.copy(), copies, scaled_weights(weights, rows))
            own_orders = orders if self.max_depth == 1 else orders.copy()
            parts = ranked, own_orders, None, sample, self._rules(sample.weights, width), len(data.classes), seed
            if compiled_code(self.criterion) is None:
                tree = InterpretedGrower(*parts, self._scorer(data, weights)).tree(rows)
            else:
                tree = Grower(*parts).tree(rows)
            return TreeModel(
                data.classes, tree.links, tree.values, np.zeros(1, np.intp), self.return_label, width=width
            )

        return fit

    def _rules(self, weights: Floats, width: int) -> Rules:
        code, lightest = compiled_code(self.criterion) or GINI, float(weights.min())
        counts = np.arange(len(weights) + 1.0 if code == ENTROPY and lightest == 1 else 0.0)
        return Rules(*self._limits(width), code, lightest, counts * np.log(np.maximum(counts, 1)))

    def _scorer(self, data: TrainingSet, weights: Floats | None) -> Callable[[Ints, Ints], Any]:
        """The user's criterion, as a function of the rows on each side."""
        criterion, labels = self.criterion, data.labels
        if weights is None:
            return lambda left, right: criterion(labels[left], labels[right])
        signature = inspect.signature(criterion)
        if {"weights0", "weights1"} <= set(signature.parameters):
            return lambda left, right: criterion(
                labels[left], labels[right], weights0=weights[left], weights1=weights[right]
            )
        try:
            signature.bind(*range(4))
        except TypeError:
            raise ValueError(
                "criterion cannot honour weights: it must take (labels0, labels1, weights0, weights1)."
            ) from None
        return lambda left, right: criterion(labels[left], labels[right], weights[left], weights[right])


@record
class stump_learner(tree_learner):
    """A tree of one split, chosen by Gini's index: the usual base for `boost_learner`.

    Examples
    --------
    >>> stump_learner().train([1, 2, 3], ["a", "a", "b"]).apply([2.9])
    'b'
    """

    criterion: Callable[..., Any] = gini_gain
    min_split: int = 2
    max_depth: int | None = field(default=1, kw_only=True)


tree_classifier = tree_learner


@record
class tree_regressor(TreeLearner):
    """A regression tree. Every split is the cut that most lowers the squared error, and a leaf predicts its mean.

    The options, and what becomes of NaN, are as for `tree_learner`. `min_leaf` is the fewest rows in a leaf.

    Examples
    --------
    >>> print(tree_regressor().train([1, 2, 3, 4], [10.0, 11.0, 12.0, 50.0]))
    if features[0] <= 3.5 or missing:
        11
    else:
        50
    """

    _target = Numbers

    min_split: int = 4
    subsample: int | None = None
    R: RandomSource = None
    max_depth: int | None = field(default=None, kw_only=True)
    min_leaf: int = field(default=1, kw_only=True)

    def _check(self) -> None:
        check_count("min_leaf", self.min_leaf, most=sys.maxsize // 2)
        super()._check()

    def _fit(self, data: TrainingSet) -> RegressionTreeModel:
        self._check_data(data)
        (rows, width), unit = data.features.shape, power_of_two_unit(data.values)
        sample = Sample(np.arange(rows, dtype=np.uint32), np.ones(rows, np.uint32), scaled_weights(data.weights, rows))
        rules = Rules(*self._limits(width, self.min_leaf), GINI, 1.0, np.empty(0), int(self.min_leaf))
        ranked, orders = rank_columns(data, exact=True)
        tree = Grower(ranked, orders, data.values / unit, sample, rules, 1, draw_seed(self.R)).tree(rows)
        return RegressionTreeModel(tree.links, tree.values, np.zeros(1, np.intp), unit, width=width)
