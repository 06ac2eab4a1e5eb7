"""Held-out margins for a grid of SVMs, which share each kernel's values and start each cost from the last."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from milk._core.data import TrainingSet
from milk._core.distances import lane_count
from milk._core.threads import parallel_map
from milk._kernels.types import Floats, Ints
from milk.supervised._problems import Problems, Receiver
from milk.supervised.svm.examples import Examples, VectorExamples
from milk.supervised.svm.kernels import precomputed_kernel
from milk.supervised.svm.solver import GRAM_BYTES, Batch, gram_fits

if TYPE_CHECKING:
    from milk.supervised.svm.machine import svm_raw

_KEPT_BYTES = 2**29  # of Gram matrices, and again of solutions, at any one time


@dataclass(eq=False)
class _Family:
    """Variants that differ only in C."""

    learner: "svm_raw"
    weights: Floats
    examples: Examples | None = None


class SvmTrial:
    """A `MarginTrial`. It works on the rows sorted by class, so that each problem's rows lie together."""

    def __init__(self, variants: Sequence["svm_raw"], data: TrainingSet, folds: Ints, problems: Problems) -> None:
        self.order = np.argsort(data.codes, kind="stable")
        self.data, self.folds = data.take(self.order), folds[self.order]
        self.problems = problems.of_rows(np.bincount(data.codes))
        self.costs = np.array([variant.C for variant in variants], float)
        self.families: list[_Family] = []
        self.family_of = np.array([self._family_number(variant) for variant in variants])
        self.at_once = max(_KEPT_BYTES // min(4 * len(data) ** 2, GRAM_BYTES), 1)
        self._layout = functools.cache(functools.partial(_lay_out, self.folds))
        self.threadable = all(family.learner._threadable() for family in self.families)

    def __call__(self, chosen: Ints, wanted: Ints, receive: Receiver) -> None:
        numbers = np.unique(self.family_of[chosen])
        for start in range(0, len(numbers), self.at_once):
            parallel_map(
                lambda number: self._run(number, chosen, wanted, receive),
                numbers[start : start + self.at_once],
                parallel=self.threadable,
            )

    def _family_number(self, variant: "svm_raw") -> int:
        for number, family in reversed(list(enumerate(self.families))):
            other = family.learner
            if (
                other.kernel is variant.kernel
                and other.class_weight is variant.class_weight
                and other.eps == variant.eps
            ):
                return number
        shared = self.families and self.families[-1].learner.class_weight is variant.class_weight
        self.families.append(_Family(variant, self.families[-1].weights if shared else self._fold_weights(variant)))
        return len(self.families) - 1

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
        examples = family.learner._working_examples(self.data.features, self.costs.max() * family.weights.max())[0]
        if not isinstance(examples, VectorExamples) and gram_fits(examples):  # ask for each value only once
            table = precomputed_kernel(examples.square[:, : len(examples)])
            examples = table._examples(np.arange(len(examples)))
        if len(self.families) <= self.at_once:
            family.examples = examples
        return examples

    def _run(self, number: int, chosen: Ints, wanted: Ints, receive: Receiver) -> None:
        family, variants = self.families[number], np.flatnonzero(self.family_of[chosen] == number)
        variants = variants[np.argsort(self.costs[chosen[variants]], kind="stable")]
        examples, costs = self._examples(family), self.costs[chosen[variants]]
        fold_bytes = 8 * len(costs) * (len(self.problems.members) + 3 * len(self.problems) * len(self.data) // 10)
        step = max(_KEPT_BYTES // (fold_bytes * min(self.at_once, len(self.families))), 1)
        for start in range(0, len(wanted), step):
            folds = wanted[start : start + step]
            batch = Batch(examples, self.problems, family.weights[folds], costs, float(family.learner.eps)).solve()
            rows, margins = self._held_out_margins(batch, folds)
            receive(variants, self.order[rows], margins)

    def _held_out_margins(self, batch: Batch, folds: Ints) -> tuple[Ints, Floats]:
        """The folds' rows and their margins. Each vector of rows uses its own fold's solutions."""
        lanes = lane_count(batch.examples.dtype)
        rows, places, owners, layout = self._layout(tuple(folds.tolist()), lanes)
        sums = batch.biases[owners].transpose(1, 2, 0).repeat(lanes, axis=2)
        expansion = self.problems.starts, self.problems.members
        batch.examples.take(layout).add_sums(batch.examples, expansion, batch.coefs, owners, sums)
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
