"""A model's predictions in the terms of a target. Held-out predictions, from wherever they come, take this form."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np

from milk._core.labels import positions
from milk._core.model import Model
from milk._core.targets import Numbers, Target
from milk._runtime.memory import require_memory
from milk._runtime.types import Array, Bools, Floats, Ints


@dataclass(frozen=True, eq=False)
class Answers:
    """A prediction for each of some rows. A row that has none holds -1 among codes, and NaN among floats."""

    values: Array
    """Positions in the target's classes, or numbers."""
    probabilities: Floats | None = None
    """Rows × the target's classes, if the model gives them."""
    members: Mapping[str, Answers] = field(default_factory=dict)
    """For a blend: the answers of each member, by a name that a report can show."""

    @classmethod
    def of_probabilities(cls, probabilities: Floats, members: Mapping[str, Answers] | None = None) -> Self:
        """With each row's most probable class."""
        codes = np.where(np.isnan(probabilities[:, 0]), -1, probabilities.argmax(axis=1))
        return cls(codes, probabilities, members or {})

    @classmethod
    def of_model(cls, model: Model, rows: Any, target: Target, *, probabilities: bool = False) -> Self:
        """Apply a model, which may know only some of the target's classes. It gives `probabilities` if it can."""
        if isinstance(target, Numbers):
            return cls(model._values(model._read(rows)))
        wanted = probabilities and model._has_probabilities()
        found = probabilities_among(model, rows, target.classes) if wanted else None
        return cls(model._codes_among(target.classes, rows), found)

    @classmethod
    def gather(cls, parts: Sequence[Answers], rows: Sequence[Ints], count: int) -> Self:
        """Answers for `count` rows, of which each part answers its own `rows`. They keep what every part has."""
        places = np.concatenate(rows)

        def scattered(arrays: list[Array]) -> Array:
            whole = unanswered((count, *arrays[0].shape[1:]), codes=arrays[0].dtype.kind != "f")
            whole[places] = np.concatenate(arrays)
            return whole

        given = [part.probabilities for part in parts if part.probabilities is not None]
        names = [name for name in parts[0].members if all(name in part.members for part in parts)]
        return cls(
            scattered([part.values for part in parts]),
            scattered(given) if len(given) == len(parts) else None,
            {name: cls.gather([part.members[name] for part in parts], rows, count) for name in names},
        )

    @property
    def known(self) -> Bools:
        """Which rows have a prediction."""
        known: Bools = ~np.isnan(self.values) if self.values.dtype.kind == "f" else self.values >= 0
        return known

    def take(self, rows: Ints | Bools) -> Self:
        probabilities = None if self.probabilities is None else self.probabilities[rows]
        return type(self)(
            self.values[rows], probabilities, {name: each.take(rows) for name, each in self.members.items()}
        )

    def labels(self, target: Target) -> Array:
        """In the caller's own labels, with `None` where there is no class. Numbers keep their NaN."""
        if isinstance(target, Numbers):
            return self.values
        labels = target.classes[self.values]
        return labels if self.known.all() else np.where(self.known, labels.astype(object), np.array(None))


def unanswered(shape: tuple[int, ...], *, codes: bool) -> Array:
    """Room for predictions, marked as having none yet."""
    require_memory(8 * np.prod(shape, dtype=float), "The held-out predictions", "Use fewer rows, classes or settings.")
    return np.full(shape, -1 if codes else np.nan)


def probabilities_among(model: Model, rows: Any, classes: Array) -> Floats:
    """Rows × `classes`, with 0 for the classes that the model has never seen."""
    own = model._probabilities(model._read(rows))
    if own.shape[1] == len(classes):
        return own
    probabilities = np.zeros((len(own), len(classes)))
    probabilities[:, positions(model._classes(), classes)] = own
    return probabilities
