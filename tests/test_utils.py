import random

import numpy as np
import pytest

from milk._runtime.threads import thread_count
from milk.utils import get_nprandom, get_pyrandom
from milk.utils.parallel import set_max_processors


@pytest.mark.parametrize(("get", "kind"), [(get_nprandom, np.random.RandomState), (get_pyrandom, random.Random)])
def test_any_source_gives_the_asked_kind_of_generator(get, kind):
    own = kind(0)
    assert get(own) is own
    assert get(7).random() == kind(7).random()
    assert isinstance(get(None), kind)
    for source in random.Random, np.random.RandomState, np.random.default_rng:
        assert isinstance(get(source(0)), kind)
        assert get(source(0)).random() == get(source(0)).random()


def test_the_cap_on_threads_is_set_and_lifted(on_threads):
    default = thread_count()
    assert on_threads(default + 1, thread_count) == default + 1
    set_max_processors()
    assert thread_count() == default
    with pytest.raises(ValueError, match="at least 1"):
        set_max_processors(0)
