"""Held-out margins for a grid of SVMs, which share each kernel's values and start from each other's solutions."""

import functools
import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from milk._core.data import TrainingSet
from milk._core.folds import Folds, ForwardFolds
from milk._core.inputs import in_chunks
from milk._numeric.distances.panels import lane_count
from milk._runtime.simd import LANES
from milk._runtime.threads import parallel_map, spans
from milk._runtime.types import Floats, Ints
from milk.supervised._multiclass.problems import Problems, Receiver
from milk.supervised.svm.examples import Examples, VectorExamples
from milk.supervised.svm.kernels import FunctionKernel, as_kernel, precomputed_kernel, rbf_kernel
from milk.supervised.svm.solver import GRAM_BYTES, Batch

if TYPE_CHECKING:
    from milk.supervised.svm.machine import svm_raw

_ANCHOR_GAP = 0.06  # a closer anchor saves no steps, since a fold's own solution is further off than that
_FEWEST_FOLDS = 4  # with fewer, each holds out so much that an anchor is no help
_FOLDS_PER_GRAM = 4  # that repay computing the kernel values again
_KEPT_BYTES = 2**29  # of Gram matrices, and again of anchors, at any one time
_BATCH_BYTES = 2**27  # of solutions and margins

_BatchMaker: TypeAlias = Callable[[Ints, Floats, float], Batch]
"""Takes variants in order of kernel and cost, the folds' weights, and a gap that will do if it is wider than `eps`."""


@dataclass(eq=False)
class _Family:
    """Variants that are solved as one batch: they differ only in C, and among sibling kernels."""

    learner: "svm_raw"
    weights: Floats
    kernels: list[Any]
    examples: Examples | None = None
    anchors: Floats | None = None
    """By variant: where its folds start from, as in `supervised.svm.smo_starts`, or zeros."""

    def gap_for(self, tolerance: float) -> float:
        """How early SMO may stop, if margins may be off by `tolerance`.

        Under an RBF kernel, half of them are within a tenth of the gap of their final value, and 99% within two
        thirds. Other kernels may grow without bound, and magnify the error in an outlying row.
        """
        return tolerance * (1.5 if type(self.kernels[0]) is rbf_kernel else 0.3)

    def place_for(self, variant: "svm_raw", room: int) -> int | None:
        """The number of `variant`'s kernel here, if it belongs. A sibling is added while there is `room`."""
        if variant.class_weight is not self.learner.class_weight or variant.eps != self.learner.eps:
            return None
        for number, kernel in enumerate(self.kernels):
            if kernel is variant.kernel:
                return number
        if len(self.kernels) >= room or not as_kernel(self.kernels[0])._is_sibling(as_kernel(variant.kernel)):
            return None
        self.kernels.append(variant.kernel)
        return len(self.kernels) - 1


class SvmTrial:
    """A `MarginTrial`. It works on the rows sorted by class, so that each problem's rows lie together."""

    def __init__(self, variants: Sequence["svm_raw"], data: TrainingSet, folds: Folds, problems: Problems) -> None:
        self.order = np.argsort(data.codes, kind="stable")
        self.data, self.folds = data.take(self.order), folds.reordered(self.order)
        self.problems = problems.of_rows(np.bincount(data.codes))
        self.costs = np.array([variant.C for variant in variants], float)
        self.room = max(_KEPT_BYTES // (4 * len(data) ** 2), 1)  # for so many Gram matrices
        self.families: list[_Family] = []
        self.family_of, self.kernel_of = np.array([self._place(variant) for variant in variants]).T
        self.at_once = self.room // max(len(family.kernels) for family in self.families)
        self.keeps_kernels = len(self.families) <= self.at_once and 4 * len(data) ** 2 <= GRAM_BYTES
        self.anchored, anchor_bytes = np.zeros(len(variants), bool), 32 * len(variants) * len(self.problems.members)
        overlapping = len(folds) >= _FEWEST_FOLDS and not isinstance(folds, ForwardFolds)
        self.may_anchor = overlapping and anchor_bytes <= _KEPT_BYTES
        self.fewest_folds = 1 if self.keeps_kernels else _FOLDS_PER_GRAM
        self._layout = functools.cache(functools.partial(_lay_out, self.folds.ids))
        self.threadable = all(family.learner._threadable() for family in self.families)

    def __call__(self, chosen: Ints, wanted: Ints, receive: Receiver, tolerance: float = 0) -> None:
        numbers = sorted(set(self.family_of[chosen].tolist()))
        for start in range(0, len(numbers), self.at_once):
            parallel_map(
                lambda number: self._run(number, chosen, wanted, receive, tolerance),
                numbers[start : start + self.at_once],
                parallel=self.threadable,
            )

    def _place(self, variant: "svm_raw") -> tuple[int, int]:
        """The number of its family, and of its kernel there."""
        for number, family in enumerate(self.families):
            if (kernel := family.place_for(variant, self.room)) is not None:
                return number, kernel
        shared = self.families and self.families[-1].learner.class_weight is variant.class_weight
        weights = self.families[-1].weights if shared else self._fold_weights(variant)
        self.families.append(_Family(variant, weights, [variant.kernel]))
        return len(self.families) - 1, 0

    def _fold_weights(self, learner: "svm_raw") -> Floats:
        """Folds × rows: each row's weight when that fold is held out. Balancing counts the training rows only."""
        weights, weighted = np.zeros((len(self.folds), len(self.data))), learner._weights(self.data) is not None
        for fold, own in enumerate(weights):
            rows = self.folds.train(fold)
            own[rows] = learner._weights(self.data.take(rows)) if weighted and len(rows) else 1
        return weights

    def _examples(self, family: _Family, numbers: Ints) -> Examples:
        """Under the family's kernels of these `numbers`, which are all of them if they are to be kept."""
        if family.examples is not None:
            return family.examples
        kernel, *siblings = family.kernels
        if siblings:  # the narrowest needs the most precision
            kernel = min(family.kernels, key=lambda each: each.sigma)
        learner, bound = replace(family.learner, kernel=kernel), self.costs.max() * family.weights.max()
        examples: Examples = learner._working_examples(self.data.features, bound)[0]
        if siblings and isinstance(examples, VectorExamples):
            examples = examples.under([family.kernels[number]._formula() for number in numbers])
        if isinstance(as_kernel(kernel), FunctionKernel) and 8 * len(examples) ** 2 <= GRAM_BYTES:  # ask it only once
            table = precomputed_kernel(examples.squares[0, :, : len(examples)])
            examples = table._examples(np.arange(len(examples)))
        if self.keeps_kernels:
            family.examples = examples
        return examples

    def _run(self, number: int, chosen: Ints, wanted: Ints, receive: Receiver, tolerance: float) -> None:
        family, places = self.families[number], np.flatnonzero(self.family_of[chosen] == number)
        places = places[np.lexsort([self.costs[chosen[places]], self.kernel_of[chosen[places]]])]
        new_batch = self._batch_maker(family, chosen[places])
        if self.may_anchor and len(wanted) > 1:  # a race drops many variants after one fold, which repays no anchor
            self._anchor(family, chosen[places], new_batch)
        # With many classes, the solutions of one fold or the margins of one vector of rows may fill the memory.
        room = max(_BATCH_BYTES // (8 * len(self.problems.members) + 64 * LANES * len(self.problems)), 1)
        for some, folds in itertools.product(in_chunks(places, room), in_chunks(wanted, max(room // len(places), 1))):
            batch = new_batch(chosen[some], family.weights[folds], family.gap_for(tolerance))
            batch.solve(None if family.anchors is None else (family.anchors, chosen[some]))
            self._hand_over(batch, folds, functools.partial(receive, some))

    def _batch_maker(self, family: _Family, variants: Ints) -> _BatchMaker:
        """For batches that share the kernel values of these variants."""
        kernels = np.arange(len(family.kernels)) if self.keeps_kernels else np.unique(self.kernel_of[variants])
        examples = self._examples(family, kernels)

        def new_batch(some: Ints, weights: Floats, gap: float) -> Batch:
            paths = np.append(self.kernel_of[some].searchsorted(kernels), len(some))
            eps = max(float(family.learner.eps), gap)
            return Batch(examples, self.problems, weights, paths, self.costs[some], eps, in_grid=True)

        return new_batch

    def _anchor(self, family: _Family, variants: Ints, new_batch: _BatchMaker) -> None:
        """Solve on all the rows, for those variants that have no anchor yet."""
        if not len(missing := variants[~self.anchored[variants]]):
            return
        batch = new_batch(missing, family.weights.max(axis=0, keepdims=True), _ANCHOR_GAP)
        if batch.has_gram():
            found = batch.as_anchors()
            if family.anchors is None:
                family.anchors = np.zeros((len(self.costs), *found.shape[1:]))
            family.anchors[missing], self.anchored[missing] = found, True

    def _hand_over(self, batch: Batch, folds: Ints, receive: Callable[[Ints, Floats], None]) -> None:
        """Give the folds' rows and their margins, piece by piece. Each vector of rows uses its own fold's solutions."""
        lanes, expansion = lane_count(batch.examples.dtype), (self.problems.starts, self.problems.members)
        layout, owners = self._layout(tuple(folds.tolist()), lanes)

        def run(span: tuple[int, int]) -> None:
            rows, own = layout[span[0] * lanes : span[1] * lanes], owners[span[0] : span[1]]
            sums = batch.biases[own].T.repeat(lanes, axis=2)
            batch.examples.take(rows).add_sums(batch.examples, (expansion, batch.coefs, batch.paths, own), sums)
            receive(self.order[rows], sums.reshape(len(sums), -1))

        parallel_map(run, spans(len(owners), 4 * batch.coefs[0].size), parallel=self.threadable)


def _lay_out(row_folds: Ints, folds: tuple[int, ...], lanes: int) -> tuple[Ints, Ints]:
    """The rows of each of `folds`, with its last repeated to fill whole vectors. And each vector's place in `folds`."""
    numbers, rows = np.nonzero(row_folds == np.array(folds)[:, None])
    counts, repeats = np.bincount(numbers), np.ones(len(rows), np.intp)
    repeats[counts.cumsum() - 1] += -counts % lanes
    return rows.repeat(repeats), numbers.repeat(repeats)[::lanes].copy()
