"""A disk cache of compiled kernels that cannot go stale, and that serves a read-only install too.

Numba writes to NUMBA_CACHE_DIR, else beside the source, else to the user's cache folder. We add a private temporary
folder, and read what the install's owner has compiled even if we may not write there.
"""

import contextlib
import functools
import hashlib
import os
import re
import stat
import tempfile
from pathlib import Path
from typing import Any

import numba
from numba.core import caching
from numba.core.runtime import rtsys

_ROOT = Path(__file__).parents[2]


class _Installed(caching.InTreeCacheLocator):
    """The folder beside the source, writable or not."""

    def ensure_cache_path(self) -> None:
        pass


class _Temporary(caching.InTreeCacheLocator):
    """For a user without a home. The cache is code, so nobody else may be able to change it."""

    def get_cache_path(self) -> str:
        return os.path.join(tempfile.gettempdir(), f"milk-{os.getuid()}-{self.get_suitable_cache_subpath(__file__)}")

    def ensure_cache_path(self) -> None:
        os.makedirs(self.get_cache_path(), 0o700, exist_ok=True)
        folder = os.lstat(self.get_cache_path())
        if not stat.S_ISDIR(folder.st_mode) or folder.st_uid != os.getuid() or folder.st_mode & 0o077:
            raise PermissionError(f"{self.get_cache_path()} is not private.")
        super().ensure_cache_path()


_LAST_RESORTS = (_Temporary, _Installed) if os.name == "posix" else (_Installed,)


class _SourceKeyedCache(caching.FunctionCache):
    """Numba's cache watches a function's own file only. This one also watches all that the file imports."""

    def _index_key(self, signature: Any, codegen: Any) -> Any:
        return super()._index_key(signature, codegen), _fingerprint(self._py_func.__module__), numba.config.BOUNDSCHECK

    def load_overload(self, signature: Any, context: Any) -> Any:
        rtsys.initialize(context)  # Numba would set up its whole compiler here, which takes as long as its import
        try:
            return self._load_overload(signature, context)
        except OSError:  # someone else's files
            return None
        except (AttributeError, ImportError):  # an earlier release's index names a type that has since been renamed
            with contextlib.suppress(OSError):
                self.flush()
            return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        with contextlib.suppress(OSError):  # a full disk costs the next process time, not this one its result
            super().save_overload(signature, compiled)


class _InstalledCache(_SourceKeyedCache):
    class _impl_class(caching.CompileResultCacheImpl):
        _locator_classes = (_Installed,)


class KernelCache(_SourceKeyedCache):
    """Kept in the first writable place. Unless the user named one, what that lacks is looked for in the install."""

    class _impl_class(caching.CompileResultCacheImpl):
        _locator_classes = (*caching.CompileResultCacheImpl._locator_classes, *_LAST_RESORTS)

    def load_overload(self, signature: Any, context: Any) -> Any:
        found = super().load_overload(signature, context)
        if found is None and not numba.config.CACHE_DIR:
            return _InstalledCache(self._py_func).load_overload(signature, context)
        return found


@functools.cache
def _fingerprint(module: str) -> str:
    source = (_ROOT / f"{module.replace('.', '/')}.py").read_text(encoding="utf-8")
    imported = re.findall(r"^from (milk\.[\w.]+) import", source, re.MULTILINE)
    return hashlib.sha256("".join([source, *map(_fingerprint, imported)]).encode()).hexdigest()
