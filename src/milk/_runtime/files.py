"""Writing a file whole, or not at all."""

import contextlib
import errno
import os
import re
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

type PathLike = str | os.PathLike[str]


@contextlib.contextmanager
def whole_file(path: PathLike) -> Iterator[BinaryIO]:
    """Yield a binary file that takes the place of `path` once the block ends well. If not, `path` is untouched.

    A link is followed, and a replaced file keeps its permissions. Pipes and devices are written directly.
    """
    if is_stream(path):
        with open(path, "ab") as stream:
            yield stream
        return
    with _draft(path) as (file, target):
        yield file
        file.flush()
        os.fsync(file.fileno())
        file.close()
        os.replace(file.name, target)


def check_output(path: PathLike, *inputs: PathLike) -> None:
    """Before the work starts: refuse a path that `whole_file` could not write, or that is one of `inputs`."""
    if is_stream(path):
        return
    for source in inputs:
        if os.path.exists(path) and os.path.exists(source) and os.path.samefile(path, source):
            raise ValueError(f"The output {os.fspath(path)} would overwrite the input. Choose another name.")
    with _draft(path):
        pass


def is_stream(path: PathLike) -> bool:
    """Whether a path is a pipe, a device, or a descriptor such as /dev/stdout, which the shell may send to a file."""
    given = Path(os.path.abspath(path))
    is_descriptor = re.fullmatch(r"/dev/std(out|err)|/(dev|proc/\w+)/fd/\d+", str(given)) is not None
    return given.exists() and not given.is_dir() and (is_descriptor or not given.is_file())


@contextlib.contextmanager
def _draft(path: PathLike) -> Iterator[tuple[BinaryIO, Path]]:
    """A new file beside the target, since a rename is atomic only within one file system; and that target."""
    target = Path(os.path.realpath(path))
    draft = target.parent / f".milk-{os.urandom(6).hex()}.part"
    try:
        if target.is_dir() or os.fspath(path).endswith(("/", os.sep)):
            raise OSError(errno.EISDIR, "it names a folder")
        if not target.parent.exists():
            raise OSError(errno.ENOENT, "its folder does not exist")
        if target.exists() and not os.access(target, os.W_OK):
            raise OSError(errno.EACCES, "it is read-only")
        file = draft.open("xb")
    except OSError as error:
        raise type(error)(f"Cannot write {os.fspath(path)}: {error.strerror}. Choose another path.") from None
    try:
        with file:
            with contextlib.suppress(OSError):  # there is no older file, or no permissions on this file system
                shutil.copymode(target, draft)
            yield file, target
    finally:
        draft.unlink(missing_ok=True)
