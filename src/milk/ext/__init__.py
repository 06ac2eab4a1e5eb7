"""Adapters for other tools: `sklearn`, `dask` and `jugparallel`. Each is loaded on first use, and needs its extra."""

import contextlib
import importlib
from collections.abc import Iterator
from types import ModuleType


def __getattr__(name: str) -> ModuleType:
    if name not in ("dask", "jugparallel", "sklearn"):
        raise AttributeError(f"module 'milk.ext' has no attribute {name!r}")
    return importlib.import_module(f"milk.ext.{name}")


@contextlib.contextmanager
def _extra(name: str) -> Iterator[None]:
    """Around imports: say which extra brings a package that is missing."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError(f"{error}. Install milk-ml with its extra, [{name}].", name=error.name) from error
