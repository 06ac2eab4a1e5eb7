"""Solving a batch of SVM problems that share their kernel values: every binary problem, fold, kernel and cost."""

import math
import sys
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from milk._numeric.distances.panels import lane_count
from milk._runtime.errors import ConvergenceWarning, warn
from milk._runtime.memory import may_spend, require_memory
from milk._runtime.threads import TASK_WORK, checkpoint, parallel_map, thread_count
from milk._runtime.types import Floats, Ints
from milk.supervised._multiclass.problems import Problems
from milk.supervised.svm._decomposition import ROWS_PER_CALL, WORKING_SET, Dual
from milk.supervised.svm._examples import Examples, VectorExamples
from milk.supervised.svm._path_loops import BlockedProblems, PathSettings, Solutions, in_blocks, solve_paths
from milk.supervised.svm._smo_loops import STEP_OVERHEAD

GRAM_BYTES = 2**28
_NO_REFERENCES = np.empty((0, 2, 0))
_PROBLEM_OVERHEAD = 400_000  # setting a problem up on its own costs as much as this many kernel values


@dataclass
class Batch:
    """`problems` over the rows of `examples`, with `weights` (folds × rows).

    Kernel k is solved for the ascending `costs[paths[k]:paths[k + 1]]`. Solving fills `coefs` (folds × costs ×
    members of the problems) and `biases` (folds × costs × problems). `steps` (kernels × folds × problems) counts
    the steps of SMO along each path, which stops at `max_steps`.
    """

    examples: Examples
    problems: Problems
    weights: Floats
    paths: Ints
    costs: Floats
    eps: float
    in_grid: bool = False
    max_steps: int = sys.maxsize
    references: Floats | None = None
    """Warm starts, which only save time, from `reference_solutions` of the same examples and problems."""
    reference_of: Ints | None = None
    """Each cost's place in `references`."""

    def __post_init__(self) -> None:
        shape = len(self.weights), len(self.costs), len(self.problems.members)
        require_memory(8 * math.prod(shape), "Solving these SVMs", "Use fewer classes or rows.")
        self.coefs, self.biases = np.zeros(shape), np.zeros((*shape[:2], len(self.problems)))
        self._reached = np.empty((len(self.paths) - 1, shape[0], len(self.problems)), np.intp)
        self._reached.T[:] = self.paths[:-1]
        self.steps = np.zeros_like(self._reached)
        self._threadable = isinstance(self.examples, VectorExamples)

    def solve(self) -> Batch:
        """Fill `coefs` and `biases`."""
        if self._reached.size == 1 and len(self.examples) <= WORKING_SET:
            self._solve_in_memory(lazily=True)
        elif self.has_gram() and self._reuses_values():
            self._solve_in_memory()
        elif len(self.problems) > 1:
            parallel_map(self._solve_apart, range(len(self.problems)), parallel=self._threadable)
        if (unfinished := self._reached < self.paths[1:, None, None]).any():
            tasks = np.argwhere(unfinished).tolist()
            parallel_map(lambda task: self._finish_path(*task), tasks, parallel=self._threadable)
        return self

    def has_gram(self) -> bool:
        """Whether the whole Gram matrix may be kept. A grid of large problems is several times faster with it."""
        size = len(self.examples) ** 2 * self.examples.dtype.itemsize
        worthwhile = self.in_grid and self._threadable and len(self.problems.members) > WORKING_SET * len(self.problems)
        return size <= GRAM_BYTES or (worthwhile and size <= 8 * GRAM_BYTES and may_spend(size))

    def reference_solutions(self) -> Floats:
        """Solve a single fold that `has_gram`, for others to start from. Solutions that take long are left zero."""
        references = np.zeros((len(self.costs), 2, len(self._blocked.signs)))
        self._solve_in_memory(new_references=references)
        return references

    def refine(self, examples: Examples, fold: int, cost: int, problem: int, eps: float) -> None:
        """Continue one solution from where it stands, by decomposition, in the precision of `examples`."""
        span = self.problems.span(problem)
        rows, coefs = self.problems.members[span], self.coefs[fold, cost, span]
        bounds = self.costs[cost] * self.weights[fold, rows]
        dual = Dual.starting_at(examples.take(rows), self.problems.sides[span], bounds, coefs)
        path = self.paths.searchsorted(cost, "right") - 1, fold, problem
        dual.allowed = self.max_steps - int(self.steps[path])
        converged = dual.optimise(eps, max(2_000_000, 500 * len(rows)))
        self.steps[path] = self.max_steps - dual.allowed
        if not dual.allowed:
            warn(f"The SVM did not converge in max_iter={self.max_steps} steps. Raise max_iter.", ConvergenceWarning)
        elif not converged:
            warn(
                f"The SVM did not converge with C={self.costs[cost]:g}. "
                "Scale the features, for instance with interval_normalise(), or lower C, or raise eps.",
                ConvergenceWarning,
            )
        coefs[:], self.biases[fold, cost, problem] = dual.coefs, dual.bias()

    def _reuses_values(self) -> bool:
        """Whether the whole Gram matrix costs less than computing each problem's own rows as they are needed."""
        many_small = len(self.examples) ** 2 < _PROBLEM_OVERHEAD * len(self.problems)
        return self.examples.costly or len(self.weights) * len(self.costs) > 1 or many_small

    @cached_property
    def _blocked(self) -> BlockedProblems:
        starts, members, sides = self.problems.matrix
        return BlockedProblems(starts, members, *in_blocks(starts, members, sides, lane_count(self.examples.dtype)))

    def _solve_in_memory(self, *, lazily: bool = False, new_references: Floats = _NO_REFERENCES) -> None:
        values, problems = self.examples.kernel_values(lazily=lazily), self._blocked
        weights, counter = np.zeros((len(self.weights), values.grams.shape[2])), np.zeros((1, 1), np.int64)
        weights[:, : len(self.examples)] = self.weights
        references = np.zeros((1, 2, len(self._blocked.signs))) if self.references is None else self.references
        places = np.zeros(len(self.costs), np.intp) if self.reference_of is None else self.reference_of
        settings = PathSettings(weights, self.paths, self.costs, self.eps, self.max_steps, references, places)
        solutions = Solutions(self.coefs, self.biases, self._reached, self.steps, new_references)

        def solve_tasks(_: int) -> None:
            while solve_paths(values, problems, settings, ROWS_PER_CALL, counter, solutions):
                checkpoint()

        work = self.coefs.size * (len(problems.members) / len(self.problems) + STEP_OVERHEAD) * 2
        parallel_map(solve_tasks, range(min(thread_count(), self._reached.size, 1 + int(work / TASK_WORK / 2))))

    def _solve_apart(self, problem: int) -> None:
        span = self.problems.span(problem)
        rows = self.problems.members[span]
        alone = Problems(np.array([0, len(rows)]), np.arange(len(rows)), self.problems.sides[span])
        examples, weights = self.examples.take(rows), self.weights.take(rows, axis=1)
        part = Batch(examples, alone, weights, self.paths, self.costs, self.eps, max_steps=self.max_steps).solve()
        self.coefs[..., span], self.biases[..., problem] = part.coefs, part.biases[..., 0]
        self._reached[..., problem], self.steps[..., problem] = self.paths[1:, None], part.steps[..., 0]

    def _finish_path(self, kernel: int, fold: int, problem: int) -> None:
        span, first = self.problems.span(problem), self._reached[kernel, fold, problem]
        for cost in range(first, self.paths[kernel + 1]):
            if cost > first:
                self.coefs[fold, cost, span] = self.coefs[fold, cost - 1, span]
            self.refine(self.examples.only(kernel), fold, cost, problem, self.eps)
