"""Threads and sources of randomness."""

import random

import numpy as np

from milk._core.randomness import RandomSource, draw_seed
from milk.utils import parallel

__all__ = ["get_nprandom", "get_pyrandom", "parallel"]


def get_nprandom(R: RandomSource) -> np.random.RandomState:
    """`R` itself if it is a `RandomState`, else a new one seeded from it."""
    if isinstance(R, np.random.RandomState):
        return R
    seed = draw_seed(R)
    return np.random.RandomState(seed if seed < 2**32 else np.random.MT19937(seed))


def get_pyrandom(R: RandomSource) -> random.Random:
    """`R` itself if it is a `random.Random`, else a new one seeded from it."""
    return R if isinstance(R, random.Random) else random.Random(draw_seed(R))
