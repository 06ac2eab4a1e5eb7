"""The weighted sum of several predictions that has the least held-out loss.

terms : terms × rows × outputs, the predictions
truth : rows × outputs
evidence : a weight for each row. They sum to the number of independent rows

A penalty draws the weights towards equality, so that a few hundred rows cannot lead them far astray. They need not sum
to 1: with less, the pool is drawn towards the base rates or the mean.
"""

from dataclasses import replace
from typing import Self

import numpy as np

from milk._core.record import Record, record
from milk._core.soundness import check_array, require
from milk._runtime.types import Floats

_CAUTION = 15.0  # the strength of that penalty, which counts for about so many independent rows
_OFFSET_CAUTION = 1.0
_LEAST_WEIGHT = 1e-6


@record
class Pool(Record):
    """`offsets` plus a sum of terms, with `weights` that are not negative."""

    weights: Floats
    offsets: Floats

    def check(self, terms: int, outputs: int) -> None:
        check_array("weights", self.weights, terms)
        check_array("offsets", self.offsets, outputs)
        require((self.weights >= 0).all() and self.weights.any(), "weights must be positive")

    def combine(self, terms: Floats) -> Floats:
        """Without `einsum`, which rounds a single row differently."""
        combined: Floats = (self.weights[:, None, None] * terms).sum(axis=0) + self.offsets
        return combined

    def drawn_to(self, centre: Floats) -> Self:
        """With the offsets under which, if every term says `centre` (outputs), so does the pool."""
        return replace(self, offsets=centre * (1 - self.weights.sum()))

    def anchored(self, terms: Floats, result: Floats) -> Self:
        """With the offsets under which one row of `terms` gives the `result` (outputs)."""
        return replace(self, offsets=self.offsets + result - self.combine(terms)[0])

    @classmethod
    def of_numbers(cls, terms: Floats, truth: Floats, evidence: Floats) -> Self:
        """Without an offset, by non-negative least squares. The penalty is one more row for each weight."""
        from scipy.optimize import nnls

        count, roots = len(terms), np.sqrt(evidence)
        columns, wanted = terms[:, :, 0] * roots, truth[:, 0] * roots
        noise = np.square(columns - wanted).sum(axis=1).min() / evidence.sum()
        penalty = np.sqrt(2 * _CAUTION * noise + 1e-12)
        matrix = np.vstack([columns.T, penalty * np.eye(count)])
        weights = nnls(matrix, np.append(wanted, np.full(count, penalty / count)))[0]
        return cls(weights.clip(_LEAST_WEIGHT), np.zeros(1))

    @classmethod
    def of_logits(cls, terms: Floats, truth: Floats, evidence: Floats, caution: float = _CAUTION) -> Self:
        """By L-BFGS, on the weights and on a correction to each class's offset.

        As in Platt's calibration, one more row counts for a class at random, so a run without mistakes is no certainty.
        """
        from scipy.optimize import minimize

        count, outputs = len(terms), truth.shape[1]
        base, shares = logits_of(base_rates(truth, evidence)), evidence[:, None] / evidence.sum()
        truth = truth + (1 / max(outputs, 2) - truth) / (evidence.sum() + 1)
        start = np.repeat([1 / count, 0], [count, outputs])
        penalties = np.repeat([caution, _OFFSET_CAUTION], [count, outputs]) / evidence.sum()
        unit = log_loss(terms.mean(axis=0), truth, shares)[0] + 1e-12
        terms = terms - base

        def cost(parameters: Floats) -> tuple[float, Floats]:
            logits = cls(parameters[:count], base + parameters[count:]).combine(terms)
            loss, slopes = log_loss(logits, truth, shares)
            gradient = np.append(np.einsum("tro,ro->t", terms, slopes), slopes.sum(axis=0))
            moved = parameters - start
            return loss / unit + penalties @ moved**2, gradient / unit + 2 * penalties * moved

        bounds = [(_LEAST_WEIGHT, None)] * count + [(None, None)] * outputs
        best = minimize(cost, start, jac=True, method="L-BFGS-B", bounds=bounds, options={"ftol": 1e-7}).x
        weights, corrections = best[:count], best[count:]
        return cls(weights, base * (1 - weights.sum()) + corrections)


def log_loss(logits: Floats, truth: Floats, weights: Floats) -> tuple[float, Floats]:
    """The summed loss of rows with these `weights`, and its gradient. One column is the log odds of two classes."""
    if logits.shape[1] == 1:
        log_totals = np.logaddexp(0, logits)
    else:
        highest = logits.max(axis=1, keepdims=True)
        log_totals = highest + np.log(np.exp(logits - highest).sum(axis=1, keepdims=True))
    loss = (weights * log_totals).sum() - (weights * truth * logits).sum()
    return float(loss), weights * (np.exp(logits - log_totals) - truth)


def base_rates(indicators: Floats, weights: Floats) -> Floats:
    """How common each indicated class is. No rate is quite 0 or 1."""
    rates: Floats = (weights @ indicators + 0.1) / (weights.sum() + 0.2)
    return rates


def logits_of(rates: Floats) -> Floats:
    """A single rate is that of the second of two classes."""
    return np.log(rates / (1 - rates) if len(rates) == 1 else rates)
