"""The lasso's inputs, checked, and the solving of every output for every λ."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from milk._core.inputs import as_floats, as_matrix, as_weights, check_values
from milk._numeric.linalg.products import times
from milk._runtime.errors import ConvergenceWarning, warn
from milk._runtime.memory import require_memory
from milk._runtime.threads import parallel_map, parallel_spans, serial_blas
from milk._runtime.types import Bools, Floats
from milk.supervised._linear.lasso_path import Design, Path, Stopping

_SAFE_SQUARES = (1e-100, 1e100)
_STEP_BYTES = 512  # that a step takes beside its numbers, if it becomes a model
_PASSES_TO_CONTINUE = 8  # about what it takes to reach the first λ


class Problem:
    """Features (p×n) and outputs (q×n), each divided by a power of two if its squares would not fit a float."""

    def __init__(self, X: Any, Y: Any, *, intercept: bool = False, weights: Any = None) -> None:
        features, outputs = as_floats(X, "X", keep_order=True), np.atleast_1d(as_floats(Y, "Y"))
        self.flat, self.dtype, self.intercept = outputs.ndim == 1, features.dtype, intercept
        outputs = as_matrix(np.atleast_2d(outputs), "Y", allow="nan")
        if features.shape == outputs.shape[1:]:
            features = features[None]
        features = as_matrix(features, "X", allow="anything", keep_order=True)
        if features.shape[1] != outputs.shape[1]:
            raise ValueError(
                f"X has shape {features.shape} and Y has shape {np.shape(Y)}, but here samples are columns: "
                "X is features × samples, and Y is outputs × samples. If your samples are rows, pass X.T and Y.T."
            )
        self.samples, self.known = outputs.shape[1], outputs == outputs
        self.weights = None if weights is None else _mean_one(as_weights(weights, self.samples))
        if self.weights is not None:
            self.known &= self.weights > 0
        if not self.known.any(axis=1).all():
            raise ValueError(f"Y has only missing values in row {self.known.any(axis=1).argmin()}. Drop that output.")
        self.features, self.feature_exponent = _in_safe_range(features, "X")
        self.outputs, self.output_exponent = _in_safe_range(np.where(self.known, outputs, 0), "Y")
        self.sweeps_made = [0] * len(outputs)
        patterns: dict[bytes, list[int]] = {}
        for output, known in enumerate(self.known):
            patterns.setdefault(known.tobytes(), []).append(output)
        self.patterns = list(patterns.values())
        """Outputs that are known for the same samples, and so share a design."""

    def largest_lam(self) -> float:
        """The smallest λ at which every coefficient is zero."""
        with serial_blas():
            largest = max(abs(self._part(outputs).xy).max() for outputs in self.patterns)
        with np.errstate(over="ignore"):
            lam = float(np.ldexp(largest / self.samples, self.feature_exponent + self.output_exponent))
        if lam == math.inf or (largest and not lam):
            raise ValueError("X times Y is beyond the range of a float, and so is λ. Rescale one of them.")
        return lam

    def require_room(self, steps: int) -> None:
        """Refuse so many values of λ, if their answers cannot fit in memory."""
        size = steps * (8 * len(self.outputs) * (len(self.features) + 1) + _STEP_BYTES)
        require_memory(size, "The lasso's answer", "Take fewer steps, or fewer outputs at a time.")

    def solve(self, lams: Floats, B: Any, stopping: Stopping) -> tuple[Floats, Floats]:
        """The coefficients (λs × q × p) and intercepts (λs × q), without the q if Y was flat."""
        shape = len(lams), len(self.outputs), len(self.features)
        self.require_room(len(lams))
        betas, intercepts, starts = np.empty(shape), np.zeros(shape[:2]), self._starts(B)
        with np.errstate(over="ignore"):
            penalties = np.ldexp(lams, -self.feature_exponent - self.output_exponent) * self.samples

        def solve_pattern(outputs: list[int]) -> bool:
            part = self._part(outputs)
            design = Design(part.features, (len(lams) + _PASSES_TO_CONTINUE) * len(outputs))

            def solve_output(place: int) -> bool:
                output, solved = outputs[place], True
                path = Path(design, part.outputs[place], part.xy[place], starts[output])
                for step, penalty in enumerate(np.minimum(penalties, 2 * path.largest).tolist()):
                    solved &= path.solve(penalty, stopping)
                    betas[step, output] = path.betas
                self.sweeps_made[output] = path.working.sweeps_made
                if self.intercept:
                    intercepts[:, output] = part.output_means[place] - betas[:, output] @ part.feature_means
                return solved

            return all(parallel_map(solve_output, range(len(outputs))))

        with serial_blas():
            if not all(parallel_map(solve_pattern, self.patterns)):
                advice = "Raise max_iter, tol or the penalty."
                warn(f"lasso did not converge in {stopping.sweeps} sweeps. {advice}", ConvergenceWarning)
        shift = self.output_exponent - self.feature_exponent
        return self._unscaled(betas, shift), self._unscaled(intercepts, self.output_exponent)

    def _starts(self, B: Any) -> list[Floats | None]:
        shape = len(self.outputs), len(self.features)
        if B is None:
            return [None] * shape[0]
        starts = np.atleast_2d(as_floats(B, "B")).astype(np.float64)
        if starts.shape != shape:
            raise ValueError(f"B must have shape {shape[self.flat :]}, outputs × features, not {np.shape(B)}.")
        check_values(starts, "B")
        with np.errstate(over="ignore"):
            return list(np.ldexp(starts, self.feature_exponent - self.output_exponent))

    def _unscaled(self, values: Floats, exponent: int) -> Floats:
        if exponent:
            with np.errstate(over="ignore"):
                values = np.ldexp(values, exponent)
            if np.isinf(values).any():
                raise ValueError("Y is so large beside X that the coefficients overflow. Rescale one of them.")
        return values[:, 0] if self.flat else values

    def _part(self, outputs: list[int]) -> _Part:
        """Each may be a copy of X, so one is kept only if it is the only one."""
        return self._only_part if len(self.patterns) == 1 else self._new_part(outputs)

    @cached_property
    def _only_part(self) -> _Part:
        return self._new_part(self.patterns[0])

    def _new_part(self, outputs: list[int]) -> _Part:
        known: Bools = self.known[outputs[0]]
        arrays = [self.features, self.outputs[outputs]]
        if not known.all():
            arrays = [array.compress(known, axis=1) for array in arrays]
        weights, means = None if self.weights is None else self.weights[known], [np.empty(0)] * 2
        if self.intercept:
            arrays, means = map(list, zip(*(_centred(array, weights) for array in arrays), strict=True))
        if weights is not None:
            arrays = [array * np.sqrt(weights) for array in arrays]
        return _Part(*arrays, *means)


@dataclass(frozen=True, eq=False)
class _Part:
    """The samples that some outputs have, centred if there is an intercept, and times √weight."""

    features: Floats
    outputs: Floats
    feature_means: Floats
    output_means: Floats

    @cached_property
    def xy(self) -> Floats:
        return np.array([times(self.features, row) for row in self.outputs])


def _centred(rows: Floats, weights: Floats | None) -> tuple[Floats, Floats]:
    """Rows less their means, and the means. Shifting first makes a constant row exactly zero."""
    centred = rows - rows[:, :1]
    shifts = centred.mean(axis=1) if weights is None else times(centred, weights / weights.sum())
    centred -= shifts[:, None]
    return centred, rows[:, 0] + shifts


def _mean_one(weights: Floats) -> Floats:
    shares: Floats = weights / weights.max()
    shares /= shares.mean()
    return shares


def _in_safe_range(matrix: Floats, name: str) -> tuple[Floats, int]:
    """Check `matrix`, and give it in float64, with the power of two by which it was divided: nearly always 0."""
    matrix = matrix.astype(np.float64, copy=False)
    cells = matrix.ravel("A")

    def squares(start: int, stop: int) -> float:
        with np.errstate(all="ignore"):
            return float(cells[start:stop] @ cells[start:stop])

    with serial_blas():
        if _SAFE_SQUARES[0] < sum(parallel_spans(squares, len(cells), 8)) < _SAFE_SQUARES[1]:
            return matrix, 0
    check_values(matrix, name)
    exponent = math.frexp(abs(matrix).max())[1]
    return np.ldexp(matrix, -exponent), exponent
