import math

import numpy as np
import pytest

from milk._numeric.medians import median


@pytest.mark.parametrize("size", [1, 2, 7, 200_000, 200_001])
@pytest.mark.parametrize("levels", [2, 5, 10**9])
@pytest.mark.parametrize("above", [-math.inf, 0])
def test_it_is_the_median_of_the_entries_above_a_floor(rng, size, levels, above):
    entries = np.append(rng.integers(levels, size=size - 1), 1.0)
    assert median(entries, above) == np.median(entries[entries > above])


def test_an_even_split_gives_the_midpoint_without_overflow():
    assert median(np.tile([1e308, 1.5e308], 100_000)) == 1.25e308


def test_a_sample_that_misleads_costs_only_time(rng):
    entries = rng.random(200_000)
    entries[np.random.default_rng(0).integers(len(entries), size=2**14)] += 5
    assert median(entries) == np.median(entries)


def test_no_entries_have_no_median():
    assert math.isnan(median(np.zeros((400, 400)), above=0))
