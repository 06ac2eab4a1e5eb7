"""The folder in which compiled functions are kept between runs.

Each entry is one file, named by a digest of all that went into it, so it cannot be stale. It starts with a checksum,
so a damaged one is simply compiled again. Any number of processes, and of installs, may share a folder.
"""

import contextlib
import functools
import hashlib
import os
import stat
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numba

from milk._runtime.files import whole_file

_INSTALLED = Path(__file__).parents[1] / "__pycache__" / "compiled"
_CHECKSUM_BYTES = hashlib.sha256().digest_size
_KEEP_SECONDS = 7 * 24 * 3600  # how long a function's earlier versions are kept, for other installs or branches


class Entry(NamedTuple):
    """One `function` by name, in one `version` of its code, and one `variant`: a signature on a processor."""

    function: str
    version: str
    variant: str

    @property
    def name(self) -> str:
        return "-".join(self)

    def read(self) -> bytes | None:
        """What was stored, if it is whole. What the install's owner compiled serves users who cannot write there."""
        for folder in _readable_folders():
            with contextlib.suppress(OSError):
                stored = (folder / self.name).read_bytes()
                if stored[:_CHECKSUM_BYTES] == self._checksum(content := stored[_CHECKSUM_BYTES:]):
                    return content
        return None

    def write(self, content: bytes) -> None:
        """Store it if that is possible. A full disk costs the next process time, not this one its result."""
        if (folder := cache_folder()) is None:
            return
        with contextlib.suppress(OSError):
            with whole_file(folder / self.name) as file:
                file.write(self._checksum(content) + content)
            for other in folder.glob(f"{self.function}-*"):
                if self.version not in other.name and other.stat().st_mtime < time.time() - _KEEP_SECONDS:
                    other.unlink()

    @contextlib.contextmanager
    def claim(self) -> Iterator[bool]:
        """Yield false if another process is compiling this entry. If not, and it is missing, lock it against others."""
        folder, ours = cache_folder(), True
        with contextlib.ExitStack() as stack:
            if folder and not any(os.path.exists(each / self.name) for each in _readable_folders()):
                from filelock import FileLock, Timeout

                try:
                    stack.enter_context(FileLock(folder / f"{self.name}.lock", timeout=0))
                except (OSError, NotImplementedError) as error:  # some file systems have no locks
                    ours = not isinstance(error, Timeout)
            yield ours

    def _checksum(self, content: bytes) -> bytes:
        return hashlib.sha256(self.name.encode() + content).digest()


@functools.cache
def cache_folder() -> Path | None:
    """The first that can be written: NUMBA_CACHE_DIR, the install, the user's cache, or a private temporary folder."""
    for find in _named_folder, lambda: _INSTALLED, _user_folder, _temporary_folder:
        with contextlib.suppress(OSError):
            if folder := find():
                folder.mkdir(parents=True, exist_ok=True)
                tempfile.TemporaryFile(dir=folder).close()
                return folder
    return None


def _readable_folders() -> list[Path]:
    folders = [cache_folder(), None if _named_folder() else _INSTALLED]
    return [folder for folder in dict.fromkeys(folders) if folder]


def _named_folder() -> Path | None:
    named = getattr(numba.config, "CACHE_DIR", "")
    return Path(named, "milk").absolute() if named else None


def _user_folder() -> Path | None:
    from platformdirs import user_cache_path

    folder = user_cache_path("milk", appauthor=False)
    return folder if folder.is_absolute() else None  # it is not for a user without a home


def _temporary_folder() -> Path | None:
    """The cache is code, so it is used only if nobody else can change it."""
    if os.name != "posix":
        return None
    folder = Path(tempfile.gettempdir(), f"milk-{os.getuid()}")
    folder.mkdir(0o700, exist_ok=True)
    found = folder.lstat()
    return folder if stat.S_ISDIR(found.st_mode) and found.st_uid == os.getuid() and not found.st_mode & 0o077 else None
