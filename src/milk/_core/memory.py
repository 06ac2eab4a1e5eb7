"""Allocating arrays, and refusing those that cannot fit."""

import contextlib
import ctypes
import functools
import math
import mmap
import os
from pathlib import Path
from types import SimpleNamespace

import numpy as np
from numpy.typing import DTypeLike

from milk._kernels.types import Array

_CACHE_LINE = 64
_CONTAINER_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


def aligned_empty(shape: tuple[int, ...], dtype: DTypeLike) -> Array:
    """`np.empty`, starting on a cache line so that no vector load straddles two."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    raw = np.empty(size + _CACHE_LINE, np.uint8)
    return np.ndarray(shape, dtype, raw, -ctypes.addressof(ctypes.c_char.from_buffer(raw.data)) % _CACHE_LINE)


def require_memory(size: float, what: str, cure: str) -> None:
    """Raise `MemoryError` now if `what` needs more bytes than this process can ever have."""
    if size > 2**26 and size > (limit := min(_machine_memory(), _address_space())):
        raise MemoryError(f"{what} needs {format_size(size)}, but only {format_size(limit)} is available. {cure}")


def may_copy(array: Array) -> bool:
    """Whether speed is reason enough to copy `array`: it is not memory-mapped, and a small part of the memory."""
    owner: object = array
    while isinstance(owner, np.ndarray | SimpleNamespace):  # the second is how `flagged_writeable` holds an array
        owner = owner.base if isinstance(owner, np.ndarray) else owner.owner
    return not isinstance(owner, mmap.mmap) and 8 * array.nbytes < min(_machine_memory(), _address_space())


def format_size(size: float) -> str:
    """A number of bytes as people write it.

    >>> format_size(1.2 * 2**40)
    '1.2 TiB'
    """
    units = ["B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"]
    power = min(int(math.log2(max(size, 1)) // 10), len(units) - 1)
    return f"{size / 1024**power:.1f} {units[power]}"


@functools.cache
def _machine_memory() -> float:
    limits = [math.inf]
    with contextlib.suppress(AttributeError, ValueError):  # Windows does not say
        limits.append(os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"))
    for path in _CONTAINER_LIMITS:
        with contextlib.suppress(OSError, ValueError):
            limits.append(int(Path(path).read_text()))
    return min(limits)


def _address_space() -> float:
    try:
        import resource
    except ImportError:
        return math.inf
    limit = resource.getrlimit(resource.RLIMIT_AS)[0]
    return math.inf if limit == resource.RLIM_INFINITY else limit
