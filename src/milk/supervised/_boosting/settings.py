"""What a booster is given: a problem, and settings."""

from dataclasses import dataclass
from typing import NamedTuple

from milk.supervised._boosting.binning import BinnedTable
from milk.supervised._boosting.losses import Loss


@dataclass(frozen=True)
class Settings:
    """How trees are grown.

    symmetric: whether all the nodes of a level share one split, or each takes its own best.
    rate, depth: the learning rate, and the most splits on the way to a leaf.
    l2: the penalty on a leaf's value, which is added to its hessian. An average row has a weight of 1.
    min_leaf: the fewest rows in a child, each counted by its hessian as a share of the mean. 0 means no limit.
    row_share: the share of the rows that choose a tree's splits, drawn mostly by the size of their gradients. All the
        rows set the leaves' values. By default it is `most_row_share` for a small table, and less for a long one.
    column_share: the share of the columns that each level of a tree chooses from.
    mixed_depths: whether every other tree stops at a depth of 2. Those learn the main effects with less noise.
    jitter: each split's gain is multiplied by a random number from a range of this width round 1. Trees then differ
        more among the splits that are nearly as good, and their sum is smoother.
    top_rate: how far `find_rounds` may raise the rate to shorten a long search. It still counts rounds of `rate`.
    most_rounds: where `find_rounds` gives up.
    """

    symmetric: bool = False
    rate: float = 0.05
    depth: int = 6
    l2: float = 3.0
    min_leaf: int = 8
    row_share: float | None = None
    most_row_share: float = 0.7
    column_share: float = 1.0
    mixed_depths: bool = False
    jitter: float = 0.0
    top_rate: float = 0.0
    most_rounds: int = 3000
    seed: int = 0


SYMMETRIC = Settings(symmetric=True, rate=0.07, min_leaf=0, column_share=0.5)


class Problem(NamedTuple):
    """Rows to learn from."""

    table: BinnedTable
    loss: Loss
