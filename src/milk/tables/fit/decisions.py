"""Turning probabilities into answers when mistakes are not all equally bad. The probabilities never change."""

from typing import Any, Self

import numpy as np

from milk._core.options import check_number
from milk._core.record import Record, record
from milk._core.soundness import require
from milk._runtime.types import Floats, Ints
from milk.tables.fit.thresholds import Thresholds
from milk.tables.wording import option, quoted


@record
class ThresholdRule(Record):
    """Answers the class `positive` if its probability is above `threshold`, and else the likeliest other."""

    positive: int
    threshold: float

    def codes(self, probabilities: Floats) -> Ints:
        others = probabilities.copy()
        others[:, self.positive] = -1
        return np.where(probabilities[:, self.positive] > self.threshold, self.positive, others.argmax(axis=1))

    def check(self, classes: int) -> None:
        require(0 <= self.positive < classes and abs(self.threshold) <= 1, "the threshold must suit the classes")


@record
class BalancedRule(Record):
    """Answers the class whose probability is the largest multiple of its base rate."""

    rates: Floats

    def codes(self, probabilities: Floats) -> Ints:
        codes: Ints = (probabilities / self.rates).argmax(axis=1)
        return codes

    def check(self, classes: int) -> None:
        require(self.rates.shape == (classes,) and (self.rates > 0).all(), "there must be a rate for each class")


@record
class Aim(Record):
    """What the caller wants of the answers. At most one of its fields is set."""

    balanced: bool = False
    recall: float | None = None
    precision: float | None = None
    cost: float | None = None

    @classmethod
    def read(cls, balanced: Any, recall: Any, precision: Any, cost: Any) -> Self:
        aim = cls(
            bool(balanced),
            None if recall is None else check_number("recall", recall, above=0, most=1),
            None if precision is None else check_number("precision", precision, above=0, most=1),
            None if cost is None else check_number("cost", cost, above=0, most=1e100),
        )
        if len(aim.options) > 1:
            raise ValueError(f"{aim.options[0]} and {aim.options[1]} would each set the threshold. Give only one.")
        return aim

    def __bool__(self) -> bool:
        return bool(self.options)

    @property
    def options(self) -> list[str]:
        """What was given, as a message spells it."""
        given = {name: value for name, value in self._state().items() if value}
        return ["--balanced (balanced=True)" if value is True else option(name, value) for name, value in given.items()]

    def purpose(self, positive: Any) -> str:
        """What the threshold is set for, to follow the words 'set to'."""
        if self.recall:
            return f"find {100 * self.recall:.3g}% of {quoted(positive)}"
        if self.precision:
            return f"be right in {100 * self.precision:.3g}% of the rows answered {quoted(positive)}"
        if self.cost:
            return f"cost least, if a missed {quoted(positive)} costs {self.cost:g} false alarms"
        return "count the classes equally"

    def rule(self, probabilities: Floats, codes: Ints, positive: int | None) -> ThresholdRule | BalancedRule:
        """The rule that meets this aim on held-out `probabilities`, for rows whose classes are `codes`."""
        counts = np.bincount(codes, minlength=probabilities.shape[1]).clip(1)
        if positive is None or (self.balanced and len(counts) > 2):
            return BalancedRule(counts / counts.sum())
        thresholds = Thresholds(probabilities[:, positive], codes == positive)
        if self.recall:
            return ThresholdRule(positive, thresholds.for_recall(self.recall))
        if self.precision:
            return ThresholdRule(positive, thresholds.for_precision(self.precision))
        return ThresholdRule(positive, thresholds.for_cost(self.cost or float(counts[1 - positive] / counts[positive])))
