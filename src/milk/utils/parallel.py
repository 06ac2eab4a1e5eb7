"""How many threads milk uses."""

from milk._core.options import check_count
from milk._runtime.threads import set_thread_count

__all__ = ["set_max_processors"]


def set_max_processors(value: int | None = None) -> None:
    """Use at most `value` threads; `None`, the default, means every usable core. Results do not depend on it."""
    set_thread_count(None if value is None else check_count("value", value))
