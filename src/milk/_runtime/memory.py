"""Allocating arrays, and refusing those that cannot fit."""

import contextlib
import ctypes
import functools
import math
import mmap
import os
from collections.abc import Iterator
from pathlib import Path
from types import SimpleNamespace

import numpy as np
from numpy.typing import DTypeLike

from milk._runtime.types import Array

_CACHE_LINE = 64
_SMALL = 2**26  # bytes that are not worth asking the system about
_GROUPS = Path("/sys/fs/cgroup")
_PROCESS = Path("/proc/self")


def aligned_empty(shape: tuple[int, ...], dtype: DTypeLike) -> Array:
    """`np.empty`, starting on a cache line so that no vector load straddles two."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    raw = np.empty(size + _CACHE_LINE, np.uint8)
    return np.ndarray(shape, dtype, raw, -ctypes.addressof(ctypes.c_char.from_buffer(raw.data)) % _CACHE_LINE)


def require_memory(size: float, what: str, cure: str) -> None:
    """Raise `MemoryError` now if `what` needs more bytes than this process can add to those that it holds."""
    if size > _SMALL and size > (left := _room_left()):
        raise MemoryError(f"{what} needs {format_size(size)}, but only {format_size(left)} is available. {cure}")


def may_spend(size: float) -> bool:
    """Whether speed is reason enough to take so many bytes: they are a small part of the memory."""
    return 8 * size < min(_machine_memory(), _address_space())


def may_copy(array: Array) -> bool:
    """Whether speed is reason enough to copy `array`: it is not memory-mapped, and not too large."""
    owner: object = array
    while isinstance(owner, np.ndarray | SimpleNamespace):  # the second is how `flagged_writeable` holds an array
        owner = owner.base if isinstance(owner, np.ndarray) else owner.owner
    return not isinstance(owner, mmap.mmap) and may_spend(array.nbytes)


def format_size(size: float) -> str:
    """A number of bytes as people write it.

    >>> format_size(1.2 * 2**40)
    '1.2 TiB'
    """
    units = ["B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"]
    power = min(int(math.log2(max(size, 1)) // 10), len(units) - 1)
    return f"{size / 1024**power:.1f} {units[power]}"


def _room_left() -> float:
    mapped = held = 0
    with contextlib.suppress(OSError):  # only Linux says
        mapped, resident, from_files = map(int, (_PROCESS / "statm").read_text().split()[:3])
        held = resident - from_files  # pages of files can be dropped, and read again
    return max(min(_machine_memory() - held * mmap.PAGESIZE, _address_space() - mapped * mmap.PAGESIZE), 0)


@functools.cache
def _machine_memory() -> float:
    limits = [math.inf]
    with contextlib.suppress(AttributeError, ValueError):  # Windows does not say
        limits.append(os.sysconf("SC_PHYS_PAGES") * mmap.PAGESIZE)
    with contextlib.suppress(OSError):
        for path in _limit_files():
            with contextlib.suppress(OSError, ValueError):
                limits.append(int(path.read_text()))
    return min(limits)


def _limit_files() -> Iterator[Path]:
    """Where a container, systemd or a batch scheduler may have set a limit: our control group, and those above it."""
    for line in (_PROCESS / "cgroup").read_text().splitlines():
        _, controller, group = line.split(":", 2)
        if name := {"": "memory.max", "memory": "memory.limit_in_bytes"}.get(controller):  # versions 2 and 1
            own = Path(group.lstrip("/"))
            yield from (_GROUPS / controller / folder / name for folder in (own, *own.parents))


def _address_space() -> float:
    try:
        import resource
    except ImportError:
        return math.inf
    limit = resource.getrlimit(resource.RLIMIT_AS)[0]
    return math.inf if limit == resource.RLIM_INFINITY else limit
