"""The rows from which a kernel model learns."""

from typing import NamedTuple

from milk._runtime.types import Floats, Ints


class Examples(NamedTuple):
    """Rows × columns, rows × responses, a weight for each row, and perhaps the group to which each belongs."""

    rows: Floats
    responses: Floats
    weights: Floats
    groups: Ints | None = None

    def take(self, chosen: Ints) -> Examples:
        groups = None if self.groups is None else self.groups[chosen]
        return Examples(self.rows[chosen], self.responses[chosen], self.weights[chosen], groups)
