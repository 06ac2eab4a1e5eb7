"""Random forests (Breiman, 2001)."""

import math
from dataclasses import field

import numpy as np

from milk._core.data import ClassWeight, TrainingSet, check_class_weight
from milk._core.memory import require_memory
from milk._core.options import check_count, check_number
from milk._core.randomness import RandomSource, draw_seed
from milk._core.record import record
from milk._core.threads import parallel_spans
from milk._kernels.tree_cuts import GINI
from milk._kernels.tree_growth import Bagging, Rules, Sample, grow_bagged
from milk._kernels.types import Bools, Floats, Ints
from milk.supervised._trees import (
    ShareOrLabelLearner,
    ShareOrLabelModel,
    empty_nodes,
    join,
    rank_columns,
    rows_by_class,
    scaled_weights,
    workspace,
)


@record
class ForestModel(ShareOrLabelModel):
    """A trained forest.

    Attributes
    ----------
    importances : ndarray
        Each feature's share of the fall in Gini's index. Like any such measure, it favours features with many values.
    oob_accuracy : float or None
        The accuracy on the training rows, each predicted by the trees that never saw it or its origin.
        None if every tree saw every row.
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

    def _check(self) -> None:
        check_count("rf", self.rf)
        check_number("frac", self.frac, above=0, most=100)
        check_class_weight(self.class_weight)
        super()._check()

    def _fit(self, data: TrainingSet) -> ForestModel:
        return self._fit_with_held_out(data)[0]

    def _fit_with_held_out(self, data: TrainingSet) -> tuple[ForestModel, Floats]:
        self._check_classes(data)
        require_memory(2.0 * self.rf * (len(data) + 64), f"A forest of {self.rf} trees", "Lower rf.")
        weights = scaled_weights(self._weights(data), len(data))
        model, in_bag = self._grow(data, weights)
        held_out = model._probabilities(data.features, skip=in_bag)
        judged = held_out.any(axis=1)
        held_out[~judged] = np.nan
        if judged.any():
            right = held_out.argmax(axis=1) == data.codes
            model.oob_accuracy = float(np.average(right[judged], weights=weights[judged]))
        return model, held_out

    def _grow(self, data: TrainingSet, weights: Floats) -> tuple[ForestModel, Bools]:
        """The forest, and which rows each tree saw."""
        (rows, width), seed = data.features.shape, draw_seed(self.R)
        ranked, _ = rank_columns(data, exact=False)
        units = np.arange(rows) if data.origins is None else np.unique(data.origins, return_inverse=True)[1]
        unit_count = int(units.max()) + 1
        bagging = Bagging(rows_by_class(data), units, weights, max(1, round(self.frac * unit_count)))
        rules = Rules(*self._limits(math.isqrt(width)), GINI, 0.0, np.empty(0))
        in_bag = np.empty((self.rf, rows), bool)

        def grow(start: int, stop: int) -> tuple[tuple[Ints, Floats, Ints], Floats]:
            sample = Sample(np.empty(rows, np.uint32), np.empty(rows, np.uint32), np.empty(rows))
            work, counts = workspace(rows, width, len(data.classes), (seed, start)), np.empty(unit_count, np.uint32)
            nodes, roots = empty_nodes(rows * (stop - start), width), np.empty(stop - start, np.intp)
            used = grow_bagged(ranked, bagging, sample, rules, work, counts, nodes, roots, in_bag[start:stop])
            return (nodes.links[:used].copy(), nodes.values[:used].copy(), roots), nodes.gains

        trees, gains = zip(
            *parallel_spans(grow, self.rf, 10 * rows * rows.bit_length() * (rules.tried + 3)), strict=True
        )
        gain = np.sum(gains, axis=0)
        importances = gain / (gain.sum() or 1)
        return ForestModel(data.classes, *join(trees), self.return_label, importances, width=width), in_bag
