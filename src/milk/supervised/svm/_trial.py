"""Held-out margins for a grid of SVMs, which share each kernel's values and start from each other's solutions."""

import functools
import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from milk._core.data import TrainingSet
from milk._core.folds import Folds, ForwardFolds
from milk._core.inputs import in_chunks
from milk._core.targets import ClassWeight
from milk._numeric.distances.panels import lane_count
from milk._runtime.simd import LANES
from milk._runtime.threads import parallel_map, spans
from milk._runtime.types import Floats, Ints
from milk.supervised._multiclass.problems import Problems, Receiver
from milk.supervised.svm._examples import Examples, VectorExamples
from milk.supervised.svm._margin_loops import Terms
from milk.supervised.svm._solver import GRAM_BYTES, Batch
from milk.supervised.svm.kernels import FunctionKernel, as_kernel, precomputed_kernel, rbf_kernel

_REFERENCE_GAP = 0.06  # a more exact reference saves no steps, since each fold's solution differs by more
_FEWEST_FOLDS = 4  # with fewer, each holds out so much that a reference solution is no help
_FOLDS_PER_GRAM = 4  # fewer are not worth computing the kernel values again for
_KEPT_BYTES = 2**29  # the most for Gram matrices at any one time, and again for reference solutions
_BATCH_BYTES = 2**27  # the most for one batch's solutions and margins

type _BatchMaker = Callable[[Ints, Floats, float], Batch]
"""Takes variants in order of kernel and cost, the folds' weights, and a gap to stop at if it is wider than `eps`."""


class SvmSettings(Protocol):
    """What is needed of an `svm_raw`."""

    kernel: Any
    C: float
    eps: float
    class_weight: ClassWeight

    def _weights(self, data: TrainingSet) -> Floats | None: ...

    def _threadable(self) -> bool: ...


@dataclass(eq=False)
class _Group:
    """Variants that are solved as one batch. They differ only in C, and in kernels that share their distances."""

    learner: SvmSettings
    weights: Floats
    kernels: list[Any]
    examples: Examples | None = None
    references: Floats | None = None
    """Each variant's solution on all the rows, from which its folds start, or zeros. See `_warm_start_loops`."""

    def gap_for(self, tolerance: float) -> float:
        """How early SMO may stop, if margins may be off by `tolerance`.

        Under an RBF kernel, half of them are within a tenth of the gap of their final value, and 99% within two
        thirds. Other kernels may grow without bound, and magnify the error in an outlying row.
        """
        return tolerance * (1.5 if type(self.kernels[0]) is rbf_kernel else 0.3)

    def place_for(self, variant: SvmSettings, room: int) -> int | None:
        """The number of `variant`'s kernel here, or None if it does not belong. A group has at most `room` kernels."""
        if variant.class_weight is not self.learner.class_weight or variant.eps != self.learner.eps:
            return None
        for number, kernel in enumerate(self.kernels):
            if kernel is variant.kernel:
                return number
        if len(self.kernels) >= room or not as_kernel(self.kernels[0])._shares_bases(as_kernel(variant.kernel)):
            return None
        self.kernels.append(variant.kernel)
        return len(self.kernels) - 1


class SvmTrial:
    """A `MarginTrial`. It works on the rows sorted by class, so that each problem's rows lie together."""

    def __init__(self, variants: Sequence[SvmSettings], data: TrainingSet, folds: Folds, problems: Problems) -> None:
        self.order = np.argsort(data.codes, kind="stable")
        self.data, self.folds = data.take(self.order), folds.reordered(self.order)
        self.problems = problems.of_rows(np.bincount(data.codes))
        self.costs = np.array([variant.C for variant in variants], float)
        self.room = max(_KEPT_BYTES // (4 * len(data) ** 2), 1)  # how many Gram matrices may be kept
        self.groups: list[_Group] = []
        self.group_of, self.kernel_of = np.array([self._place(variant) for variant in variants]).T
        self.at_once = self.room // max(len(group.kernels) for group in self.groups)
        self.keeps_kernels = len(self.groups) <= self.at_once and 4 * len(data) ** 2 <= GRAM_BYTES
        self.has_reference, reference_bytes = (
            np.zeros(len(variants), bool),
            32 * len(variants) * len(self.problems.members),
        )
        overlapping = len(folds) >= _FEWEST_FOLDS and not isinstance(folds, ForwardFolds)
        self.uses_references = overlapping and reference_bytes <= _KEPT_BYTES
        self.fewest_folds = 1 if self.keeps_kernels else _FOLDS_PER_GRAM
        self._layout = functools.cache(functools.partial(_lay_out, self.folds.ids))
        self.threadable = all(group.learner._threadable() for group in self.groups)

    def __call__(self, chosen: Ints, wanted: Ints, receive: Receiver, tolerance: float = 0) -> None:
        numbers = sorted(set(self.group_of[chosen].tolist()))
        for start in range(0, len(numbers), self.at_once):
            parallel_map(
                lambda number: self._run(number, chosen, wanted, receive, tolerance),
                numbers[start : start + self.at_once],
                parallel=self.threadable,
            )

    def _place(self, variant: SvmSettings) -> tuple[int, int]:
        """The number of its group, and of its kernel there."""
        for number, group in enumerate(self.groups):
            if (kernel := group.place_for(variant, self.room)) is not None:
                return number, kernel
        shared = self.groups and self.groups[-1].learner.class_weight is variant.class_weight
        weights = self.groups[-1].weights if shared else self._fold_weights(variant)
        self.groups.append(_Group(variant, weights, [variant.kernel]))
        return len(self.groups) - 1, 0

    def _fold_weights(self, learner: SvmSettings) -> Floats:
        """Folds × rows: each row's weight when that fold is held out. Balancing counts the training rows only."""
        weights, weighted = np.zeros((len(self.folds), len(self.data))), learner._weights(self.data) is not None
        for fold, own in enumerate(weights):
            rows = self.folds.train(fold)
            own[rows] = learner._weights(self.data.take(rows)) if weighted and len(rows) else 1
        return weights

    def _examples(self, group: _Group, numbers: Ints) -> Examples:
        """The rows, prepared for the group's kernels with these `numbers`. If they are kept, that is all of them."""
        if group.examples is not None:
            return group.examples
        kernel, *others = group.kernels
        if others:  # the narrowest needs the most precision
            kernel = min(group.kernels, key=lambda each: each.sigma)
        kernel, bound = as_kernel(kernel), self.costs.max() * group.weights.max()
        examples: Examples = kernel._working_examples(self.data.features, bound, group.learner.eps)[0]
        if others and isinstance(examples, VectorExamples):
            examples = examples.with_formulas([group.kernels[number]._formula() for number in numbers])
        if isinstance(kernel, FunctionKernel) and 8 * len(examples) ** 2 <= GRAM_BYTES:  # call it once for each pair
            table = precomputed_kernel(examples.own_grams[0, :, : len(examples)])
            examples = table._examples(np.arange(len(examples)))
        if self.keeps_kernels:
            group.examples = examples
        return examples

    def _run(self, number: int, chosen: Ints, wanted: Ints, receive: Receiver, tolerance: float) -> None:
        group, places = self.groups[number], np.flatnonzero(self.group_of[chosen] == number)
        places = places[np.lexsort([self.costs[chosen[places]], self.kernel_of[chosen[places]]])]
        new_batch = self._batch_maker(group, chosen[places])
        if self.uses_references and len(wanted) > 1:  # most variants that run only one fold are about to be dropped
            self._solve_references(group, chosen[places], new_batch)
        # With many classes, the solutions of one fold or the margins of one vector of rows may fill the memory.
        room = max(_BATCH_BYTES // (8 * len(self.problems.members) + 64 * LANES * len(self.problems)), 1)
        for some, folds in itertools.product(in_chunks(places, room), in_chunks(wanted, max(room // len(places), 1))):
            batch = new_batch(chosen[some], group.weights[folds], group.gap_for(tolerance))
            if group.references is not None:
                batch.references, batch.reference_of = group.references, chosen[some]
            self._send_margins(batch.solve(), folds, functools.partial(receive, some))

    def _batch_maker(self, group: _Group, variants: Ints) -> _BatchMaker:
        """For batches that share the kernel values of these variants."""
        kernels = np.arange(len(group.kernels)) if self.keeps_kernels else np.unique(self.kernel_of[variants])
        examples = self._examples(group, kernels)

        def new_batch(some: Ints, weights: Floats, gap: float) -> Batch:
            paths = np.append(self.kernel_of[some].searchsorted(kernels), len(some))
            eps = max(float(group.learner.eps), gap)
            return Batch(examples, self.problems, weights, paths, self.costs[some], eps, in_grid=True)

        return new_batch

    def _solve_references(self, group: _Group, variants: Ints, new_batch: _BatchMaker) -> None:
        """Solve on all the rows, for those variants that have no reference solution yet."""
        if not len(missing := variants[~self.has_reference[variants]]):
            return
        batch = new_batch(missing, group.weights.max(axis=0, keepdims=True), _REFERENCE_GAP)
        if batch.has_gram():
            found = batch.reference_solutions()
            if group.references is None:
                group.references = np.zeros((len(self.costs), *found.shape[1:]))
            group.references[missing], self.has_reference[missing] = found, True

    def _send_margins(self, batch: Batch, folds: Ints, receive: Callable[[Ints, Floats], None]) -> None:
        """Pass the held-out rows and their margins to `receive`, in pieces. Each row uses its own fold's solutions."""
        lanes, (starts, members, _) = lane_count(batch.examples.dtype), self.problems.matrix
        layout, vector_folds = self._layout(tuple(folds.tolist()), lanes)

        def run(span: tuple[int, int]) -> None:
            rows, own = layout[span[0] * lanes : span[1] * lanes], vector_folds[span[0] : span[1]]
            sums = batch.biases[own].T.repeat(lanes, axis=2)
            batch.examples.take(rows).add_sums(
                batch.examples, Terms(starts, members, batch.coefs, batch.paths, own), sums
            )
            receive(self.order[rows], sums.reshape(len(sums), -1))

        parallel_map(run, spans(len(vector_folds), 4 * batch.coefs[0].size), parallel=self.threadable)


def _lay_out(row_folds: Ints, folds: tuple[int, ...], lanes: int) -> tuple[Ints, Ints]:
    """Arrange held-out rows so that each SIMD vector has rows of one fold only, by repeating each fold's last row.

    Return the rows, and each vector's fold as a place in `folds`.
    """
    numbers, rows = np.nonzero(row_folds == np.array(folds)[:, None])
    counts, repeats = np.bincount(numbers), np.ones(len(rows), np.intp)
    repeats[counts.cumsum() - 1] += -counts % lanes
    return rows.repeat(repeats), numbers.repeat(repeats)[::lanes].copy()
