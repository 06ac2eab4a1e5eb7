"""The bases of all learners, and the adapter that lets anyone's learner stand among ours."""

import copy
import itertools
from collections.abc import Callable, Iterator
from dataclasses import field
from typing import Any, ClassVar, Literal, Self

import numpy as np

from milk._core.answers import Answers
from milk._core.data import TrainingSet
from milk._core.foreign import ForeignModel, ForeignOutputs, ForeignRegressor, keywords_for, retried_as_numbers
from milk._core.inputs import Allowed, Names, Rows, as_matrix, as_sequence, column_names, take
from milk._core.model import Model
from milk._core.randomness import peek_seed
from milk._core.record import Record, record
from milk._core.targets import Classes, Numbers, Target, guess_target
from milk._runtime.types import Floats

_PLAIN = (float, int, str, type(None))

type Wants = Literal["smooth", "ordered", "raw"]
"""The columns that suit a learner, which the table tool prepares for it.

'smooth': dense numbers on one scale, with indicators for categories. For kernels, distances and linear models.
'ordered': numbers on any scale with NaN for gaps, and numbers that stand for categories. For plain trees.
'raw': a `RawTable`, in which categories and text are what they are.
"""


@record
class Learner(Record):
    """A record of options, from which `train` makes models.

    `train` checks its input, and then calls the underscored methods on a `_prepared` copy, in which every
    option has been checked, every `R` is an int, and every inner learner is a `Learner`.
    """

    _allow: ClassVar[Allowed] = "finite"

    def __post_init__(self) -> None:
        self._check()

    def train(
        self,
        features: Any,
        labels: Any = None,
        *,
        weights: Any = None,
        origins: Any = None,
        times: Any = None,
        normalisedlabels: bool = False,
    ) -> Any:
        """Learn a new model. The learner and the data stay as they were.

        Parameters
        ----------
        features : array-like
            One example a row.
        labels : sequence
            One label a row: ints, floats, bools, strings or tuples. For a regressor, one number a row.
        weights : sequence of float, optional
            How much each row counts. A row of weight zero is left out.
        origins : sequence, optional
            Where each row came from, such as a patient. No inner split parts the rows of one origin.
        times : sequence of numbers or dates, optional
            When each row arose. No inner split trains on rows that are later than those it tests.
        normalisedlabels : bool
            Has no effect; programs written for milk 0.6.1 pass it.
        """
        learner = self._prepared()
        rows = learner._read(features)
        if learner._needs_labels():
            data = learner._training_set(rows, labels, weights, origins, times)
            model = retried_as_numbers(learner._fit, data, learner._target)
        else:
            model = learner._fit(TrainingSet.unlabelled(rows))
        model._name_columns(learner._column_names(features))
        return model._public()

    def set_option(self, name: Any, value: Any) -> None:
        """Set one option. A wrapper passes on those that are not its own."""
        if name in self._options():
            setattr(self, name, value)
        else:
            self._pass_on(name, value)

    # What a learner defines.

    def _fit(self, data: TrainingSet) -> Model:
        """Learn from data whose features `_read` has checked."""
        raise NotImplementedError

    @property
    def _target(self) -> type[Target] | None:
        """`Classes` or `Numbers`, or `None` if the labels must show which. A regressor sets `_target = Numbers`."""
        return Classes

    @property
    def _wants(self) -> Wants:
        return "smooth"

    def _check(self) -> None:
        """Refuse bad options."""

    def _read(self, features: Any) -> Rows:
        """Check `features`, and put them in the form that this learner works on."""
        return as_matrix(features, "features", allow=self._allow)

    def _column_names(self, features: Any) -> Names:
        return column_names(features)

    def _needs_labels(self) -> bool:
        return True

    def _require_single_labels(self) -> None:
        """Refuse, if this learner's models give several labels for a row."""

    def _training_set(self, rows: Rows, labels: Any, weights: Any, origins: Any, times: Any = None) -> TrainingSet:
        if labels is None:
            raise ValueError("labels is None, but this learner needs a label for each row.")
        if not isinstance(labels, Classes | Numbers):
            labels = self._target.read(labels) if self._target else guess_target(labels)
        return TrainingSet.read(rows, labels, weights, origins, times)

    def _weights(self, data: TrainingSet) -> Floats | None:
        """How much each row counts to this learner, class weights included."""
        return data.weighted(getattr(self, "class_weight", None))

    def _options(self) -> list[str]:
        return [name for name in self._fields() if not name.startswith("_")]

    def _pass_on(self, name: Any, value: Any) -> None:
        options = ", ".join(self._options()) or "none"
        raise UnknownOption(f"{type(self).__name__} has no option {name!r}. Its options are: {options}.")

    def _fit_with_held_out(self, data: TrainingSet) -> tuple[Model, Answers | None]:
        """A model and, if training finds them anyway, its answers for rows that it held out."""
        return self._fit(data), None

    # The tree of learners inside this one.

    def _prepared(self) -> Self:
        return self._copy()._settled()

    def _settled(self, seed: int | None = None) -> Self:
        """Check every part, and make its `R` an int. Those without one count up from `seed`, or else draw their own."""
        spares = itertools.repeat(None) if seed is None else itertools.count(seed)
        for part in self._walk():
            part._check()
            part._reseed(lambda R: peek_seed(next(spares) if R is None else R))
        return self

    def _seeded(self, seed: int) -> Self:
        """A copy in which every part without a seed has `seed`."""
        return self._reseeded(lambda R: seed if R is None else R)

    def _reseeded(self, change: Callable[[Any], Any]) -> Self:
        """A copy in which every part has `change(R)` for its `R`."""
        clone = self._copy()
        for part in clone._walk():
            part._reseed(change)
        return clone

    def _reseed(self, change: Callable[[Any], Any]) -> None:
        if "R" in vars(self):
            self.R: Any = change(self.R)

    def _copy(self) -> Self:
        """A copy whose options, and those of its inner learners, can be set without touching ours."""
        clone = object.__new__(type(self))
        vars(clone).update({name: copied(value) for name, value in vars(self).items()})
        return clone

    def _walk(self) -> Iterator[Learner]:
        yield self
        for value in vars(self).values():
            for part in value if isinstance(value, list | tuple) else [value]:
                if isinstance(part, Learner):
                    yield from part._walk()

    def _threadable(self) -> bool:
        """Whether this runs only our own code. Other people's is never called from two threads at once."""
        return only_ours(self)


@record
class Wrapper(Learner):
    """A learner built around another, to which it passes the features and any unknown option."""

    base: Any

    def _check(self) -> None:
        base = as_learner(self.base)
        base._require_single_labels()
        if base._target is Numbers and self._target is not Numbers:
            raise TypeError(f"{type(self).__name__} needs a classifier, but {self.base!r} predicts numbers.")

    @property
    def _wants(self) -> Wants:
        return as_learner(self.base)._wants

    def _read(self, features: Any) -> Rows:
        return self.base._read(features)

    def _column_names(self, features: Any) -> Names:
        names: Names = self.base._column_names(features)
        return names

    def _weights(self, data: TrainingSet) -> Floats | None:
        weights: Floats | None = self.base._weights(data)
        return weights

    def _pass_on(self, name: Any, value: Any) -> None:
        as_learner(self.base).set_option(name, value)


class UnknownOption(ValueError):
    """`set_option` was given a name that no learner has."""


@record
class Foreign(Learner):
    """Someone else's learner: anything whose `train(features, labels)` gives something with `apply(row)`."""

    learner: Any
    borrowed: bool = field(default=False, repr=False)
    """Whether `learner` is the caller's, and must be copied before an option is set."""

    def set_option(self, name: Any, value: Any) -> None:
        if self.borrowed:
            self.learner, self.borrowed = copy.deepcopy(self.learner), False
        if hasattr(self.learner, "set_option"):
            self.learner.set_option(name, value)
        elif isinstance(name, str) and hasattr(self.learner, name):
            setattr(self.learner, name, value)
        else:
            raise UnknownOption(f"{type(self.learner).__name__} has no option {name!r}.")

    @property
    def _target(self) -> type[Target] | None:
        if isinstance(self.learner, Learner):  # a subclass of one of ours, with a `train` of its own
            return self.learner._target
        declared = getattr(self.learner, "predicts_numbers", None)
        return None if declared is None else Numbers if declared else Classes

    def _copy(self) -> Self:
        return type(self)(self.learner, borrowed=True)

    def _read(self, features: Any) -> Rows:
        return as_sequence(features, "features")

    def _fit(self, data: TrainingSet) -> Model:
        keywords = keywords_for(self.learner.train, data, type(self.learner).__name__)
        features = take(data.features, np.arange(len(data)))  # its own copy, to keep or to change
        model = self.learner.train(features, data.labels.copy(), **keywords)
        return ForeignRegressor(model) if isinstance(data.target, Numbers) else ForeignModel(data.classes, model)


def as_learner(learner: Any) -> Learner:
    """`learner` itself if it is ours, else an adapter around it."""
    if isinstance(learner, Learner) and is_ours(learner.train):
        return learner
    if isinstance(learner, type) or not callable(getattr(learner, "train", None)):
        hint = f" Call it first: {learner.__name__}()." if hasattr(learner, "__name__") else ""
        if hasattr(learner, "fit"):
            hint += " Wrap an estimator in milk.ext.sklearn.as_learner."
        raise TypeError(f"{learner!r} is not a learner, which has a method train(features, labels).{hint}")
    return Foreign(learner)


def is_ours(thing: Any) -> bool:
    """Whether a function or an object comes from this package."""
    return package_of(thing) == "milk"


def package_of(thing: Any) -> str:
    return str(getattr(thing, "__module__", "")).partition(".")[0]


def copied(value: Any) -> Any:
    """An option's value, with a copy in the place of each learner in it."""
    if isinstance(value, _PLAIN):
        return value
    if hasattr(value, "train"):
        return as_learner(value)._copy()
    return type(value)(map(copied, value)) if type(value) in (list, tuple) else value


def only_ours(value: Any) -> bool:
    """Whether a learner or a model, and all inside it, runs only our own code."""
    if isinstance(value, _PLAIN):
        return True
    if isinstance(value, ForeignOutputs):
        return False
    if isinstance(value, Record) and is_ours(value):
        value = value._state()
    if isinstance(value, dict | list | tuple):
        return all(map(only_ours, value.values() if isinstance(value, dict) else value))
    return is_ours(value) or not (callable(value) or hasattr(value, "train") or hasattr(value, "fit"))
