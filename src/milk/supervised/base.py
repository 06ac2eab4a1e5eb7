"""Two small bases for writing your own learners and models.

Neither is required: anything with `train(features, labels)` that gives something with `apply(row)` is a learner.
"""

from collections.abc import Iterable
from typing import Any

from milk._core.foreign import stacked
from milk._core.inputs import as_sequence
from milk._core.learner import as_learner
from milk._runtime.types import Array

__all__ = ["base_adaptor", "supervised_model"]


class supervised_model:
    """A model that gets `apply_many` from the `apply` that a subclass defines.

    >>> class length_model(supervised_model):
    ...     def apply(self, word):
    ...         return len(word)
    >>> length_model().apply_many(["milk", "cheese"])
    array([4, 6])
    """

    def apply(self, row: Any) -> Any:
        """The output for one example."""
        raise NotImplementedError(f"{type(self).__name__} must define apply(row).")

    def apply_many(self, rows: Iterable[Any]) -> Array:
        """The output for each example, as an array."""
        return stacked([self.apply(row) for row in as_sequence(rows, "features")])


class base_adaptor:
    """A learner built around another, `base`, to which it passes options. A subclass defines `train`.

    >>> import numpy as np
    >>> from milk.supervised.featureselection import sda_filter
    >>> class on_logarithms(base_adaptor):
    ...     def train(self, features, labels):
    ...         return self.base.train(np.log(features), labels)
    >>> learner = on_logarithms(sda_filter())
    >>> learner.set_option("tolerance", 0.1)
    >>> learner.base.tolerance
    0.1
    """

    def __init__(self, base: Any) -> None:
        self.base = base

    def set_option(self, name: Any, value: Any) -> None:
        """Set an option of `base`."""
        as_learner(self.base).set_option(name, value)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.base!r})"
