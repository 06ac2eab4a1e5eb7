"""Probabilities from class strengths: Platt's sigmoid (1999), for any number of classes."""

from typing import Self

import numpy as np

from milk._core.options import check_number
from milk._core.record import Record, record
from milk._core.soundness import check_array
from milk._runtime.threads import serial_blas
from milk._runtime.types import Floats, Ints

_NEWTON_STEPS = 50
_LEAST_SLOPE = 0.05


@record
class Calibration(Record):
    """The probabilities softmax(slope · strengths + offsets)."""

    slope: float
    offsets: Floats

    def _check(self) -> None:
        check_number("slope", self.slope)
        check_array("offsets", self.offsets, None)

    @classmethod
    def fit(
        cls, strengths: Floats, codes: Ints, weights: Floats | None, *, precision: float = 0, slope: float | None = None
    ) -> Self:
        """The most likely calibration for rows × classes of strengths, by Newton's method.

        `precision` is that of a Gaussian prior around slope 1 and offsets 0. A given `slope` is kept.
        """
        classes, unit = strengths.shape[1], 1.0 if precision else float(abs(strengths).max()) or 1.0
        shares = np.ones(len(codes)) if weights is None else weights / weights.mean()
        fit = _Likelihood(strengths / unit, _platt_targets(codes, classes), shares, max(precision, 1e-9))
        parameters = np.append(np.zeros(classes), 1.0 if slope is None else slope * unit)
        with serial_blas():
            parameters = fit.maximise(parameters, free=classes + (slope is None))
        return cls(float(parameters[-1]) / unit, parameters[:-1].copy())

    @classmethod
    def of_held_out(cls, strengths: Floats, codes: Ints, weights: Floats | None, *, precision: float = 0) -> Self:
        """`fit`, with a positive slope: held-out margins of noise can point the wrong way, and a model must not."""
        fitted = cls.fit(strengths, codes, weights, precision=precision)
        least = _LEAST_SLOPE / max(float(abs(strengths).mean()), 1.0)
        return fitted if fitted.slope >= least else cls.fit(strengths, codes, weights, precision=precision, slope=least)

    def logits(self, strengths: Floats) -> Floats:
        return self.slope * strengths + self.offsets

    def probabilities(self, strengths: Floats) -> Floats:
        return np.exp(_log_softmax(self.logits(strengths)))


def _platt_targets(codes: Ints, classes: int) -> Floats:
    """Soft labels, which keep the slope finite when the classes are separable."""
    smoothing = 1 / (np.bincount(codes)[codes, None] + 2)
    return np.where(codes[:, None] == np.arange(classes), 1 - smoothing, smoothing / (classes - 1))


def _log_softmax(logits: Floats) -> Floats:
    logits = logits - logits.max(axis=1, keepdims=True)
    logs: Floats = logits - np.log(np.exp(logits).sum(axis=1, keepdims=True))
    return logs


class _Likelihood:
    """Of the parameters: the offsets, then the slope. It is concave."""

    def __init__(self, strengths: Floats, targets: Floats, shares: Floats, precision: float) -> None:
        # NumPy reduces over a few classes far faster when each is contiguous.
        self.strengths, self.targets = np.asfortranarray(strengths), np.asfortranarray(targets * shares[:, None])
        self.shares, self.precision = shares, precision
        self.prior = np.append(np.zeros(strengths.shape[1]), 1.0)

    def maximise(self, parameters: Floats, free: int) -> Floats:
        """Climb from `parameters`, moving only the first `free` of them."""
        value, logs = self._at(parameters)
        step = np.zeros(len(parameters))
        for _ in range(_NEWTON_STEPS):
            gradient, curvature = self._derivatives(parameters, np.exp(logs))
            step[:free] = np.linalg.solve(curvature[:free, :free], gradient[:free])
            while step @ gradient > 1e-6 and (reached := self._at(parameters + step))[0] < value:
                step /= 2
            if not step @ gradient > 1e-6:
                break
            parameters, (value, logs) = parameters + step, reached
        return parameters

    def _at(self, parameters: Floats) -> tuple[float, Floats]:
        logs, distance = _log_softmax(parameters[-1] * self.strengths + parameters[:-1]), parameters - self.prior
        return float((self.targets * logs).sum() - self.precision * (distance @ distance) / 2), logs

    def _derivatives(self, parameters: Floats, probabilities: Floats) -> tuple[Floats, Floats]:
        expected = probabilities * self.shares[:, None]
        spread = self.strengths - (probabilities * self.strengths).sum(axis=1, keepdims=True)
        residuals = self.targets - expected
        gradient = np.append(residuals.sum(axis=0), (residuals * spread).sum())
        curvature = self.precision * np.eye(len(parameters))
        curvature[:-1, :-1] += np.diag(expected.sum(axis=0)) - expected.T @ probabilities
        curvature[-1, :-1] = curvature[:-1, -1] = (expected * spread).sum(axis=0)
        curvature[-1, -1] += (expected * spread**2).sum()
        return gradient - self.precision * (parameters - self.prior), curvature
