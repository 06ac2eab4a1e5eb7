"""The forms in which the members of a blend learn the target."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from milk._runtime.types import Floats, Ints
from milk.supervised._auto.links import ClassLink, Form, NumberLink

_WILD = 5.0  # times as far from the median as the next value
_SYMMETRIC, _SKEWED, _VERY_SKEWED = 0.4, 0.7, 2.0
_FURTHEST = 1e6  # standard deviations from the mean, where a row of very little weight may lie


@dataclass(frozen=True, eq=False)
class Response:
    """One form of the target, as rows × outputs, with the link that leads back from a model's scores.

    Two classes are one indicator, and more are one each. Numbers, or their roots or logs, are standardised.
    """

    columns: Floats
    link: ClassLink | NumberLink

    @property
    def skewness(self) -> float:
        return float(np.mean(self.columns**3))


class Responses(NamedTuple):
    """All three are one and the same, unless the target is a skewed number that is never negative."""

    plain: Response
    mild: Response
    """The root or, if that is very skewed too, the log."""
    log: Response

    @property
    def are_skewed(self) -> bool:
        return self.log is not self.plain

    @classmethod
    def of_classes(cls, codes: Ints, count: int) -> Self:
        indicated = [1] if count == 2 else np.arange(count)
        plain = Response(np.equal.outer(codes, indicated).astype(np.float32), ClassLink())
        return cls(plain, plain, plain)

    @classmethod
    def of_numbers(cls, values: Floats, weights: Floats, *, transform: bool) -> Self:
        """Without `transform`, even a skewed target is learnt as it is."""
        values = without_wild_values(values)
        plain = _standardised(values, weights, "plain")
        if not transform or values.min() < 0 or plain.skewness < _SKEWED:
            return cls(plain, plain, plain)
        root, log = _standardised(np.sqrt(values), weights, "root"), _logs(values, weights)
        return cls(plain, root if root.skewness < _VERY_SKEWED else log, log)


def without_wild_values(values: Floats) -> Floats:
    """`values`, with the few that lie beyond a wide gap, as a typing error does, moved to the nearest sound one.

    Under a squared loss one such value would outweigh all the others. A long tail has no such gap, and stays.
    """
    ordered = np.sort(values)
    return values.clip(_first_sound_value(ordered), _first_sound_value(ordered[::-1]))


def _first_sound_value(ordered: Floats) -> float:
    middle = len(ordered) // 2
    distances = abs(ordered[:middle] / 2 - ordered[middle] / 2)  # halved, so that they cannot overflow
    most_wild = min(len(ordered) // 100 + 1, int(np.count_nonzero(distances)) // 4)
    gaps = np.flatnonzero(distances[:most_wild] / _WILD > distances[1 : most_wild + 1])
    return float(ordered[gaps[-1] + 1 if len(gaps) else 0])


def _logs(values: Floats, weights: Floats) -> Response:
    """If values near 0 would have far-off logs, a typical small value is added to all."""
    if values.min() > 0 and (pure := _standardised(np.log(values), weights, "log")).skewness > -_SYMMETRIC:
        return pure
    mean = float((values / len(values)).sum())
    small = max(float(np.quantile(values[values > 0], 0.25)), mean / 1000)
    shift = max(small - 4 * float(values.min()), 0.0)
    return _standardised(np.log(values + shift), weights, "log", shift)


def _standardised(values: Floats, weights: Floats, form: Form, shift: float = 0.0) -> Response:
    size = float(abs(values).max()) or 1.0
    scaled = values / size  # whose sums cannot overflow
    centre = float(np.average(scaled, weights=weights)) if np.ptp(scaled) else float(scaled[0])
    unit = float(np.sqrt(np.average((scaled - centre) ** 2, weights=weights)))
    scores = ((scaled - centre) / (unit or 1)).clip(-_FURTHEST, _FURTHEST)
    link = NumberLink(form, centre * size, unit * size, shift, highest=float(values.max()))
    return Response(scores.astype(np.float32)[:, None], link)
