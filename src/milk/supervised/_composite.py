"""What pipelines and blends share: each is a list of learners."""

from typing import Any, ClassVar

import numpy as np

from milk._core.data import TrainingSet
from milk._core.inputs import Names
from milk._core.learner import Learner, UnknownOption, as_learner
from milk._runtime.types import Floats


class Composite(Learner):
    """A learner whose one field is a list of others, which its constructor takes as separate arguments."""

    _member: ClassVar[str] = "learner"
    """What messages call one of them."""

    @property
    def _members(self) -> list[Any]:
        members: list[Any] = getattr(self, self._fields()[0])
        return members

    def __repr__(self) -> str:
        return f"{type(self).__name__}({', '.join(map(repr, self._members))})"

    def _check(self) -> None:
        if not [as_learner(member) for member in self._members]:
            raise ValueError(f"{type(self).__name__} needs at least one learner.")

    def _pass_on(self, name: Any, value: Any) -> None:
        """Set an option named `(number, name)`, or by its name alone if only one member has it."""
        members, owner, kind = self._members, type(self).__name__, self._member
        if isinstance(name, tuple) and len(name) == 2 and isinstance(name[0], int | np.integer):
            index, name = name
            if not -len(members) <= index < len(members):
                raise UnknownOption(f"{owner} has no {kind} {index}: it has {len(members)}, numbered from 0.")
        elif len(found := [i for i, member in enumerate(members) if _has_option(member, name, value)]) == 1:
            index = found[0]
        else:
            fault = "More than one" if found else "No"
            raise UnknownOption(f"{fault} {kind} of {owner} has the option {name!r}. Name it as ({kind} number, name).")
        as_learner(members[index]).set_option(name, value)

    def _column_names(self, features: Any) -> Names:
        return as_learner(self._members[0])._column_names(features)

    def _weights(self, data: TrainingSet) -> Floats | None:
        """How much each row counts to the last member that has class weights."""
        weighted = (member._weights(data) for member in reversed(self._members))
        return next((weights for weights in weighted if weights is not data.weights), data.weights)


def _has_option(learner: Any, name: Any, value: Any) -> bool:
    try:
        as_learner(learner)._copy().set_option(name, value)
    except UnknownOption, AttributeError, KeyError:
        return False
    return True
