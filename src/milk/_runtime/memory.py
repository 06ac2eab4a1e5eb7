"""Allocating arrays, and refusing those that cannot fit."""

import contextlib
import ctypes
import functools
import math
import mmap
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
    if size > _SMALL and size > (left := available_memory()):
        raise MemoryError(f"{what} needs {format_size(size)}, but only {format_size(left)} is available. {cure}")


def may_spend(size: float) -> bool:
    """Whether so many bytes are a small enough part of the memory to use merely for speed."""
    return 8 * size < min(_machine_memory(), _address_space())


def may_copy(array: Array) -> bool:
    """Whether `array` may be copied merely for speed: it is not memory-mapped, and not too large."""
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


def available_memory() -> float:
    """How many bytes this process may add to those that it holds."""
    import psutil

    used = psutil.Process().memory_info()
    held = used.rss - getattr(used, "shared", 0)  # pages of files can be dropped, and read again
    return float(max(min(_machine_memory() - held, _address_space() - used.vms), 0))


@functools.cache
def _machine_memory() -> float:
    """The machine's memory, or the limit of a Linux control group, which psutil does not read."""
    import psutil

    limits = [float(psutil.virtual_memory().total)]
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
