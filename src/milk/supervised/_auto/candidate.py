"""A model that has been cross-validated, and may earn a place in the blend."""

from collections.abc import Callable
from dataclasses import dataclass

from milk._runtime.types import Floats
from milk.supervised._auto.links import ClassLink, NumberLink
from milk.supervised._auto.model import Encoding, Scorer


@dataclass(frozen=True, eq=False)
class Candidate:
    name: str
    encoding: Encoding
    link: ClassLink | NumberLink
    scores: Floats
    """Held out, for the problem's `tested` rows."""
    refit: Callable[[], Scorer]
    """Trains on all the rows. Only a candidate that gets a share is asked to."""
