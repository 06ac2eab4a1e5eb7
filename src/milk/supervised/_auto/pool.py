"""The weighted sum of several predictions that has the least held-out loss."""

from typing import Self

import numpy as np

from milk._core.record import Record, record
from milk._core.soundness import check_array, require
from milk._runtime.types import Floats

_CAUTION = 10.0  # draws the weights towards equality. It counts for about so many independent rows
_OFFSET_CAUTION = 1.0


@record
class Pool(Record):
    """`offsets` plus a sum of terms, each rows × outputs, with `weights` that are not negative."""

    weights: Floats
    offsets: Floats

    def check(self, terms: int, outputs: int) -> None:
        check_array("weights", self.weights, terms)
        check_array("offsets", self.offsets, outputs)
        require((self.weights >= 0).all() and self.weights.any(), "weights must be positive")

    def combine(self, terms: Floats) -> Floats:
        combined: Floats = np.einsum("t,tro->ro", self.weights, terms) + self.offsets
        return combined

    @classmethod
    def fit(cls, terms: Floats, truth: Floats, evidence: Floats, *, logistic: bool, caution: float = _CAUTION) -> Self:
        """For `terms` that predict `truth` (rows × outputs), as logits if `logistic`. `evidence` weighs the rows.

        The weights need not sum to 1. With less, the pool is drawn towards the base rates or the mean.
        """
        from scipy.optimize import minimize

        count, shares = len(terms), evidence[:, None] / evidence.sum()
        base = _base_logits(truth, evidence) if logistic else (shares * truth).sum(axis=0)
        terms, loss = terms - base, log_loss if logistic else _squared_error
        unit = loss(base + terms.mean(axis=0), truth, shares)[0] + 1e-12
        start = np.append(np.full(count, 1 / count), np.zeros(len(base)))
        precisions = np.append(np.full(count, caution), np.full(len(base), _OFFSET_CAUTION)) / evidence.sum()

        def cost(parameters: Floats) -> tuple[float, Floats]:
            value, slopes = loss(cls(parameters[:count], base + parameters[count:]).combine(terms), truth, shares)
            gradient = np.append(np.einsum("tro,ro->t", terms, slopes), slopes.sum(axis=0) * logistic) / unit
            stray = parameters - start
            return value / unit + (precisions * stray**2).sum(), gradient + 2 * precisions * stray

        bounds = [(1e-6, None)] * count + [(None, None)] * len(base)
        best = minimize(cost, start, jac=True, method="L-BFGS-B", bounds=bounds, options={"ftol": 1e-7}).x
        return cls(best[:count], base * (1 - best[:count].sum()) + best[count:])


def log_loss(logits: Floats, truth: Floats, shares: Floats) -> tuple[float, Floats]:
    """The mean loss of rows with these `shares`, and its gradient. One column is the log odds of two classes."""
    if logits.shape[1] == 1:
        totals = np.logaddexp(0, logits)
    else:
        highest = logits.max(axis=1, keepdims=True)
        totals = highest + np.log(np.exp(logits - highest).sum(axis=1, keepdims=True))
    return float((shares * totals).sum() - (shares * truth * logits).sum()), shares * (np.exp(logits - totals) - truth)


def _squared_error(values: Floats, truth: Floats, shares: Floats) -> tuple[float, Floats]:
    """The root of the mean, and its gradient."""
    slopes = shares * (values - truth)
    root = float(np.sqrt((slopes * (values - truth)).sum() + 1e-24))
    return root, slopes / root


def _base_logits(truth: Floats, evidence: Floats) -> Floats:
    counts = (evidence[:, None] * truth).sum(axis=0)
    logits: Floats = np.log((counts + 0.1) / (evidence.sum() - counts * (len(counts) == 1) + 0.1))
    return logits
