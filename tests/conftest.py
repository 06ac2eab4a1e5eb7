import numpy as np
import pytest
from hypothesis import HealthCheck, settings

from milk.utils.parallel import set_max_processors

settings.register_profile(
    "milk",
    deadline=None,
    derandomize=True,
    database=None,
    max_examples=40,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("milk")


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def on_threads():
    """Call a function with the thread count set."""

    def call(count, function):
        set_max_processors(count)
        return function()

    yield call
    set_max_processors(None)
