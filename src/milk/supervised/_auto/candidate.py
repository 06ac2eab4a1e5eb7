"""A model that has been cross-validated, and may earn a place in the blend."""

from collections.abc import Callable
from dataclasses import dataclass

from milk._runtime.types import Floats
from milk.supervised._auto.links import ClassLink, NumberLink
from milk.supervised._auto.pooled_models import Encoding, Scorer
from milk.supervised._auto.responses import Response
from milk.supervised._auto.shared_data import SharedData


@dataclass(frozen=True, eq=False)
class Candidate:
    name: str
    encoding: Encoding
    link: ClassLink | NumberLink
    outputs: Floats
    """Logits or numbers, held out, for the `tested` rows."""
    refit: Callable[[], Scorer]
    """Trains on all the rows. Only a candidate that gets a share is asked to."""


type Family = Callable[[SharedData], list[Candidate]]
"""Cross-validates the candidates that share one encoding."""


def new_candidate(
    shared: SharedData, name: str, encoding: Encoding, response: Response, scores: Floats, refit: Callable[[], Scorer]
) -> Candidate:
    """Given its held-out `scores` for a response."""
    link = response.link
    if isinstance(link, NumberLink) and link.form != "plain":
        name = f"{name} ({link.form})"
        link = link.unbiased(scores, shared.truth(response), shared.weights[shared.tested])
    return Candidate(name, encoding, link, link.outputs(scores), refit)
