"""Every source of randomness that callers may pass, as a seed."""

import copy
import random

import numpy as np

from milk._core.options import check_count

type RandomSource = int | random.Random | np.random.RandomState | np.random.Generator | None

_SEEDS = 2**63


def draw_seed(R: RandomSource, name: str = "R") -> int:
    """A seed from `R`. A generator advances, and so does NumPy's global state for `None`."""
    if R is None or isinstance(R, np.random.RandomState):
        return int((R or np.random).randint(_SEEDS, dtype=np.int64))
    if isinstance(R, np.random.Generator):
        return int(R.integers(_SEEDS))
    if isinstance(R, random.Random):
        return R.randrange(_SEEDS)
    if not isinstance(R, int | np.integer):
        raise TypeError(f"{name} must be an int, a random.Random, a RandomState, a Generator or None, not {R!r}.")
    check_count(name, R if R < _SEEDS else 0, least=0)  # a seed may be of any size
    return int(R)


def peek_seed(R: RandomSource) -> int:
    """The seed that `draw_seed` would give, leaving the caller's generator where it is."""
    return draw_seed(copy.deepcopy(R))


def generator(R: RandomSource, name: str = "R") -> np.random.Generator:
    """A private generator. Give each parallel task one of its `spawn(n)` children."""
    return np.random.default_rng(draw_seed(R, name))
