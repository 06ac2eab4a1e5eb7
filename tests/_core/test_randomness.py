import random

import numpy as np
import pytest

from milk._core.randomness import draw_seed, generator, peek_seed

SOURCES = [random.Random, np.random.RandomState, np.random.default_rng]


@pytest.mark.parametrize("source", [int, np.int64, *SOURCES])
def test_a_seed_repeats_and_zero_is_a_seed(source):
    assert generator(source(0)).random() == generator(source(0)).random() != generator(source(1)).random()


@pytest.mark.parametrize("source", SOURCES)
def test_drawing_advances_a_generator_and_peeking_does_not(source):
    R = source(0)
    assert peek_seed(R) == peek_seed(R) == draw_seed(R) != draw_seed(R)


def test_a_seed_may_be_of_any_size():
    assert generator(10**400).random() == generator(10**400).random() != generator(10**400 + 1).random()


def test_none_follows_numpys_global_state():
    np.random.seed(1)
    first, second = draw_seed(None), peek_seed(None)
    np.random.seed(1)
    assert draw_seed(None) == first != second


@pytest.mark.parametrize("bad", [-1, 0.5, "seed", True])
def test_bad_sources_are_named(bad):
    with pytest.raises((ValueError, TypeError), match="random_state must be"):
        draw_seed(bad, "random_state")
