"""The named tuples in which a tree's data, options and scratch space are passed to compiled code."""

import math
from typing import NamedTuple

from milk._runtime.types import Floats, Ints

NO_CUT = -math.inf  # the gain of a constant column
TIE = 1e-12  # gains closer than this share of the node's weight are equal, and the first is kept
MIN_WEIGHT = 1e-15  # the least weight whose square float32 can hold; the largest weight is 1


class Ranked(NamedTuple):
    """Training rows, with each feature as a column of ranks.

    Missing values rank last. A feature that has any gets a second column in which they rank first, so that a split can
    send them either way.
    """

    features: Floats  # (rows, features)
    codes: Ints  # (rows,), all zero for regression
    ranks: Ints  # (columns, rows)
    nan_first: Ints  # (features,): the number of that second column, or zero if there is none
    sources: Ints  # (columns,): the feature of each


class Sample(NamedTuple):
    """The rows that one tree learns from."""

    rows: Ints  # (at most the table's rows,): distinct, and sorted by class
    copies: Ints  # (rows of the table,): how often each was drawn
    weights: Floats  # (rows of the table,): the weight of all those copies together


class Rules(NamedTuple):
    """The options that control growth."""

    min_split: int
    max_depth: int
    max_features: int  # how many each split draws
    criterion: int
    min_weight: float  # the least weight of any row
    table: Floats  # see `x_log_x`
    min_leaf: int = 1  # distinct rows; `min_split` is at least twice this


class ClassSums(NamedTuple):
    """The weight of each class in a node, whose rows are sorted by class."""

    classes: Ints  # (classes,): the codes of the classes that are present come first
    bounds: Ints  # (classes + 1,): the j-th class present has the node's rows from bounds[j] to bounds[j + 1]
    totals: Floats  # (classes,): the weight of each class, by its code
    left: Floats  # (classes,): how much of that is left of the cut being tried
    right: Floats  # (classes,): and how much is right of it


class LaneBuffers(NamedTuple):
    """Scratch space for `simd_cut`, in float32."""

    ranks: Floats  # (rows + ALL_CUTS,): the ranks of the node's rows, then padding
    weights: Floats  # (rows + ALL_CUTS,): their weights
    residuals: Floats  # (rows + ALL_CUTS,): for regression, their weighted residuals
    left: Floats  # (classes, PART): each class's weight left of each lane's cut


class Workspace(NamedTuple):
    """One thread's scratch space."""

    sums: ClassSums
    buffers: LaneBuffers
    candidates: Ints  # (features,), in the order of their last shuffle
    random: Ints  # (1,): the generator's state
    scratch: Ints  # (rows,)
    stack: Ints  # (rows, 4): the start, stop, depth and parent of each node still to grow


class Nodes(NamedTuple):
    """Where trees are written."""

    links: Ints  # (nodes, 4)
    values: Floats  # (nodes,)
    gains: Floats  # (features,): the summed gain of each one's splits
