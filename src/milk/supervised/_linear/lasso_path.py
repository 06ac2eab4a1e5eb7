"""Following one output's lasso solution down a sequence of penalties.

The problem is solved on a working set: the features in use, and those most correlated with the residuals (Johnson
and Guestrin, 2015). One pass over all the features then either proves the answer or changes the set. Penalties
here are n·λ, so that nothing is divided by the number of samples.
"""

import math
import sys
from typing import NamedTuple

import numpy as np

from milk._numeric.linalg.products import gram, times
from milk._runtime.memory import require_memory
from milk._runtime.threads import checkpoint
from milk._runtime.types import Array, Floats, Ints
from milk.supervised._linear.lasso_loops import SIZE, WORK, descend, rounding_error

_STAGE = 0.5  # a penalty is never less than this share of the one solved before it,
_LAST_STAGE = 1e-7  # until it is this share of the largest that matters
_SPARE = 32  # the fewest places in a working set for features not in use
_FEATURES_A_PASS = 64  # a Gram matrix of so many features costs about as much as one pass over them


class Stopping(NamedTuple):
    """`tol` is the violation of the optimality conditions that is tolerated, as a share of the penalty."""

    tol: float
    sweeps: int  # for each penalty, including those passed on the way
    total_sweeps: int = sys.maxsize


class Design:
    """Features, one a row, and what every output can share. `passes` says how many solves are expected."""

    def __init__(self, features: Floats, passes: int) -> None:
        self.features = features
        count, samples = features.shape
        self.whole = count <= 4 * _SPARE or count <= min(samples, _FEATURES_A_PASS * passes)
        self.gram = gram(features) if self.whole else np.empty((0, 0))
        self.norms = np.sqrt(self.gram.diagonal() if self.whole else np.einsum("ij,ij->i", features, features))


class Path:
    """A solution that is moved from penalty to penalty. Use it inside `serial_blas`."""

    def __init__(self, design: Design, outputs: Floats, xy: Floats, start: Floats | None) -> None:
        self.design, self.outputs, self.xy = design, outputs, xy
        self.output_norm, self.largest = math.sqrt(outputs @ outputs), float(abs(xy).max())
        self.betas: Floats = np.zeros(len(xy))
        self.correlations, self.penalty = xy, self.largest
        if start is not None:
            self._start_from(start)
        self.working = _WorkingSet(design)
        if design.whole:
            self.working.load(self)

    def solve(self, penalty: float, stopping: Stopping) -> bool:
        """Move `betas` to the optimum for `penalty`, by way of larger penalties. Say whether they reached it."""

        def allowed() -> int:
            return min(stopping.sweeps, stopping.total_sweeps - self.working.sweeps_made)

        while self.penalty * _STAGE > max(penalty, self.largest * _LAST_STAGE):
            if (spare := min(allowed(), stopping.total_sweeps // 2 - self.working.sweeps_made)) < 1:
                break
            self._solve(self.penalty * _STAGE, max(stopping.tol, 0.01), spare)
        return self._solve(penalty, stopping.tol, allowed())

    def _start_from(self, betas: Floats) -> None:
        """Take a warm start, unless it fits worse than zero does, or is denser than a solution need be."""
        with np.errstate(all="ignore"):
            residuals = self.outputs - times(self.design.features.T, betas)
            if np.count_nonzero(betas) > len(residuals) or not residuals @ residuals < self.output_norm**2:
                return
        self.betas, self.correlations = betas.copy(), times(self.design.features, residuals)
        self.penalty = min(self.largest, float(abs(self.correlations).max()))

    def _solve(self, penalty: float, tol: float, sweeps: int) -> bool:
        self.penalty, slack, working = penalty, tol * penalty / 2, self.working
        if self.design.whole:
            self.betas = working.betas
            return working.descend(penalty, slack, self.output_norm, sweeps)[1]
        while True:
            working.choose(self)
            made, solved = working.descend(penalty, slack, self.output_norm, sweeps)
            self.betas[working.members], sweeps = working.betas, sweeps - made
            self.correlations = times(self.design.features, self.outputs - times(working.rows.T, working.betas))
            norms = self.design.norms
            violations = abs(self.correlations) - norms * rounding_error(norms, self.betas, self.output_norm)
            violations[working.members] = 0
            if (optimal := solved and violations.max() <= penalty + slack) or not sweeps:
                return bool(optimal)


class _WorkingSet:
    """Some features, each in a slot that it keeps until it leaves, and the state of `descend` on them."""

    def __init__(self, design: Design) -> None:
        size = len(design.gram)
        self.members: Ints = np.arange(size)
        self.sweeps_made = 0
        self.rows, self.gram = design.features[:size], design.gram
        self.factor, self.order, self.state = np.empty((size, size)), np.empty(size, np.intp), np.zeros(2, np.intp)

    def load(self, path: Path) -> None:
        """Take the members' entries of the path's vectors."""
        self.xy, self.norms = path.xy[self.members], path.design.norms[self.members]
        self.betas, self.correlations = path.betas[self.members], path.correlations[self.members]
        self.scratch = np.empty((2, len(self.members)))

    def descend(self, penalty: float, slack: float, output_norm: float, sweeps: int) -> tuple[int, bool]:
        """The compiled `descend`, a few sweeps at a time so that Ctrl-C can stop it."""
        problem = self.gram, self.xy, self.norms, self.betas, self.correlations
        workspace = self.factor, self.order, self.state, self.scratch
        burst, total, solved = max(int(WORK / 4 / len(self.members) ** 2), 1), 0, False
        while total < sweeps and not solved:
            checkpoint()
            made, solved = descend(*problem, *workspace, penalty, slack, output_norm, min(burst, sweeps - total))
            total += made
        self.sweeps_made += total
        return total, solved

    def choose(self, path: Path) -> None:
        """Keep the features that are in use or in the factor, and give the other slots to the most correlated."""
        priorities = np.where(path.betas, np.inf, abs(path.correlations))
        priorities[self.members[self.order[: self.state[SIZE]]]] = np.inf
        used, size = int(np.count_nonzero(priorities == np.inf)), len(self.members)
        if size < 1.25 * used + _SPARE:
            size = min(int(1.5 * used) + 2 * _SPARE, len(priorities))
        wanted = np.zeros(len(priorities), bool)
        wanted[np.argpartition(priorities, -size)[-size:]] = True
        slots = np.concatenate([np.flatnonzero(~wanted[self.members]), np.arange(len(self.members), size)])
        wanted[self.members] = False
        if size > len(self.members):
            self._grow(size)
        self.members[slots] = np.flatnonzero(wanted)
        self.rows[slots] = entering = path.design.features[wanted]
        self.gram[slots] = products = entering @ self.rows.T
        self.gram[:, slots] = products.T
        self.load(path)

    def _grow(self, size: int) -> None:
        require_memory(32 * size**2, f"A lasso that uses {size:,} features", "Use a larger lam.")
        self.members, self.order = _padded(self.members, (size,)), _padded(self.order, (size,))
        self.gram, self.factor = _padded(self.gram, (size, size)), _padded(self.factor, (size, size))
        self.rows = _padded(self.rows, (size, self.rows.shape[1]))


def _padded(array: Array, shape: tuple[int, ...]) -> Array:
    larger = np.empty(shape, array.dtype)
    larger[tuple(map(slice, array.shape))] = array
    return larger
