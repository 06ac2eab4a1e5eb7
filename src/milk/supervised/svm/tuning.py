"""Held-out margins for a grid of SVMs, which share each kernel's values and start each cost from the last."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from milk._core.data import TrainingSet
from milk._core.distances import lane_count
from milk._core.threads import parallel_map
from milk._kernels.types import Floats, Ints
from milk.supervised._problems import Problems, Receiver
from milk.supervised.svm.examples import Examples, VectorExamples
from milk.supervised.svm.kernels import as_kernel, precomputed_kernel
from milk.supervised.svm.solver import GRAM_BYTES, Batch, gram_fits

if TYPE_CHECKING:
    from milk.supervised.svm.machine import svm_raw

_GAP_PER_DOUBT = 1.5  # half the margins are within a tenth of the gap of their final value, 99% within two thirds
_KEPT_BYTES = 2**29  # of Gram matrices, and again of solutions, at any one time


@dataclass(eq=False)
class _Family:
    """Variants that are solved as one batch: they differ only in C, and among sibling kernels."""

    learner: "svm_raw"
    weights: Floats
    kernels: list[Any]
    examples: Examples | None = None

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

    def __init__(self, variants: Sequence["svm_raw"], data: TrainingSet, folds: Ints, problems: Problems) -> None:
        self.order = np.argsort(data.codes, kind="stable")
        self.data, self.folds = data.take(self.order), folds[self.order]
        self.problems = problems.of_rows(np.bincount(data.codes))
        self.costs = np.array([variant.C for variant in variants], float)
        self.room = max(_KEPT_BYTES // min(4 * len(data) ** 2, GRAM_BYTES), 1)  # for so many Gram matrices
        self.families: list[_Family] = []
        self.family_of, self.kernel_of = np.array([self._place(variant) for variant in variants]).T
        self.at_once = self.room // max(len(family.kernels) for family in self.families)
        self._layout = functools.cache(functools.partial(_lay_out, self.folds))
        self.threadable = all(family.learner._threadable() for family in self.families)

    def __call__(self, chosen: Ints, wanted: Ints, receive: Receiver, doubt: float = 0) -> None:
        numbers = sorted(set(self.family_of[chosen].tolist()))
        for start in range(0, len(numbers), self.at_once):
            parallel_map(
                lambda number: self._run(number, chosen, wanted, receive, doubt),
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
        weights: Floats = (self.folds != np.arange(self.folds.max() + 1)[:, None]).astype(float)
        if self.data.weights is not None or learner.class_weight is not None:
            for fold in filter(np.any, weights):
                fold[fold > 0] = learner._weights(self.data.take(np.flatnonzero(fold)))
        return weights

    def _examples(self, family: _Family) -> Examples:
        if family.examples is not None:
            return family.examples
        kernel, *siblings = family.kernels
        if siblings:  # the narrowest needs the most precision
            kernel = min(family.kernels, key=lambda each: each.sigma)
        learner, bound = replace(family.learner, kernel=kernel), self.costs.max() * family.weights.max()
        examples: Examples = learner._working_examples(self.data.features, bound)[0]
        if siblings and isinstance(examples, VectorExamples):
            examples = examples.under([each._formula() for each in family.kernels])
        if not isinstance(examples, VectorExamples) and gram_fits(examples):  # ask for each value only once
            table = precomputed_kernel(examples.squares[0, :, : len(examples)])
            examples = table._examples(np.arange(len(examples)))
        if len(self.families) <= self.at_once:
            family.examples = examples
        return examples

    def _run(self, number: int, chosen: Ints, wanted: Ints, receive: Receiver, doubt: float) -> None:
        family, variants = self.families[number], np.flatnonzero(self.family_of[chosen] == number)
        kernels, costs = self.kernel_of[chosen[variants]], self.costs[chosen[variants]]
        order, examples = np.lexsort([costs, kernels]), self._examples(family)
        paths = kernels[order].searchsorted(np.arange(len(family.kernels) + 1))
        fold_bytes = 8 * len(costs) * (len(self.problems.members) + 3 * len(self.problems) * len(self.data) // 10)
        step = max(_KEPT_BYTES // (fold_bytes * min(self.at_once, len(self.families))), 1)
        for start in range(0, len(wanted), step):
            folds, eps = wanted[start : start + step], max(float(family.learner.eps), _GAP_PER_DOUBT * doubt)
            batch = Batch(examples, self.problems, family.weights[folds], paths, costs[order], eps).solve()
            rows, margins = self._held_out_margins(batch, folds)
            receive(variants[order], self.order[rows], margins)

    def _held_out_margins(self, batch: Batch, folds: Ints) -> tuple[Ints, Floats]:
        """The folds' rows and their margins. Each vector of rows uses its own fold's solutions."""
        lanes = lane_count(batch.examples.dtype)
        rows, places, owners, layout = self._layout(tuple(folds.tolist()), lanes)
        sums = batch.biases[owners].transpose(1, 2, 0).repeat(lanes, axis=2)
        terms = (self.problems.starts, self.problems.members), batch.coefs, batch.paths, owners
        batch.examples.take(layout).add_sums(batch.examples, terms, sums)
        return rows, sums.transpose(1, 0, 2).take(places, axis=2).reshape(len(self.problems), -1)


def _lay_out(row_folds: Ints, folds: tuple[int, ...], lanes: int) -> tuple[Ints, Ints, Ints, Ints]:
    """Pad each of `folds` to whole vectors. Give their rows, those rows' places, each vector's fold, and the layout."""
    numbers, rows = np.nonzero(row_folds == np.array(folds)[:, None])
    counts = np.bincount(numbers)
    padding = -counts % lanes
    places = np.arange(len(rows)) + (np.cumsum(padding) - padding)[numbers]
    layout = np.zeros(len(rows) + padding.sum(), np.intp)
    layout[places] = rows
    return rows, places, np.arange(len(folds)).repeat((counts + padding) // lanes), layout
