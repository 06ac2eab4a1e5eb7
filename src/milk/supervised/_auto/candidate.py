"""A model that has been cross-validated, and may earn a place in the blend."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

from milk._runtime.types import Floats
from milk.supervised._auto.links import ClassLink, NumberLink
from milk.supervised._auto.model import Encoding, Scorer
from milk.supervised._auto.problem import Problem, Response


@dataclass(frozen=True, eq=False)
class Candidate:
    name: str
    encoding: Encoding
    link: ClassLink | NumberLink
    outputs: Floats
    """Logits or numbers, held out, for the problem's `tested` rows."""
    refit: Callable[[], Scorer]
    """Trains on all the rows. Only a candidate that gets a share is asked to."""

    @classmethod
    def of(
        cls,
        problem: Problem,
        name: str,
        encoding: Encoding,
        response: Response,
        scores: Floats,
        refit: Callable[[], Scorer],
    ) -> Self:
        """Given its held-out `scores` for a response."""
        link = response.link
        if isinstance(link, NumberLink):
            name += " (root)" if link.root else "" if link.shift is None else " (log)"
            link = link.unbiased(scores, response.columns[problem.tested], problem.weights[problem.tested])
        return cls(name, encoding, link, link.outputs(scores), refit)
