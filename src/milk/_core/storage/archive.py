"""Model files: a ZIP archive of one JSON document and its arrays. docs/saved-models.md describes the format."""

import functools
import json
import math
import os
import zipfile
from typing import Any, BinaryIO, Protocol, runtime_checkable

import numpy as np
from numpy.lib import format as npy

from milk._core.record import FORMAT_VERSION, NewerFormat, Record, check_version
from milk._core.storage.state import PLAIN_DTYPES, Encoder, decode
from milk._runtime.files import PathLike, whole_file
from milk._runtime.memory import format_size, require_memory
from milk._runtime.types import Array

MAX_JSON_BYTES = 2**28
_DOCUMENT = "model.json"


@runtime_checkable
class HoldsModel(Protocol):
    """A result, such as a table's clustering, that is saved as the model inside it."""

    def _saved(self) -> Record: ...


def save(model: Any, path: PathLike) -> None:
    """Write a model to a file that later releases can read, and that `load` opens without running code.

    Parameters
    ----------
    model : model
        Any model built from milk's own learners. One that holds your own function or learner needs `pickle`.
    path : str or path
        The file, by custom `*.milk`. It is written whole or not at all.
    """
    model = model._saved() if isinstance(model, HoldsModel) else model
    if not isinstance(model, Record):
        raise TypeError(
            f"model must be one of milk's models, not a {type(model).__name__}. Call save(model, path), "
            "or use pickle for a model of your own."
        )
    encoder = Encoder()
    encoded = encoder.encode(model, "model")
    try:
        decode(encoded, encoder.arrays.__getitem__)
    except ValueError as error:
        raise ValueError(f"model could not be loaded again: {error}. Was it changed after training?") from error
    document = json.dumps({"format": "milk", "version": FORMAT_VERSION, "model": encoded})
    if len(document) > MAX_JSON_BYTES:
        raise ValueError(f"model needs over {format_size(MAX_JSON_BYTES)} of JSON, the limit. Use pickle for it.")
    # A bare ZipInfo has a fixed date, so the same model always gives the same bytes.
    with whole_file(path) as file, zipfile.ZipFile(file, "w") as archive:
        archive.writestr(zipfile.ZipInfo(_DOCUMENT), document)
        for number, array in enumerate(encoder.arrays):
            with archive.open(zipfile.ZipInfo(f"{number}.npy"), "w", force_zip64=array.nbytes > 2**30) as member:
                npy.write_array(member, np.asarray(array, order="C"), version=(1, 0), allow_pickle=False)


def load(path: PathLike) -> Any:
    """Read a model that `save` wrote. No code in the file can run, and the model is checked before it is returned.

    Raises
    ------
    ValueError
        If the file is not a model, is truncated or damaged, or comes from a newer release.
    """
    name = os.fspath(path)
    with open(name, "rb") as file:
        size = os.fstat(file.fileno()).st_size
        _check_signature(file, name)
        require_memory(size, f"The model in {name}", "Load it on a larger machine.")
        try:
            with zipfile.ZipFile(file) as archive:
                return _read_model(archive, size)
        except NewerFormat as error:
            raise NewerFormat(f"{name}: {error}") from None
        except MemoryError:
            raise
        except Exception as error:  # zipfile, json and NumPy each have several ways to refuse bad bytes
            cause = "its index is missing" if "not a zip" in str(error) else str(error).rstrip(".")
            raise ValueError(f"{name} is truncated or damaged: {cause}. Copy or save the model again.") from error


def _check_signature(file: BinaryIO, name: str) -> None:
    """A model file starts with the header of a ZIP member named `model.json`. A truncated one may have only part."""
    start = file.read(30 + len(_DOCUMENT))
    if not start:
        raise ValueError(f"{name} is empty, not a milk model file. Save the model again.")
    if not (b"PK\x03\x04".startswith(start[:4]) and _DOCUMENT.encode().startswith(start[30:])):
        hint = "It looks like a pickle: if you trust it, use pickle.load" if start[0] == 0x80 else ""
        raise ValueError(f"{name} is not a milk model file. {hint or 'Make one with milk.save or `milk train`'}.")


def _read_model(archive: zipfile.ZipFile, size: int) -> Record:
    # Members that are compressed, or that overlap, could unpack to any size.
    members = archive.infolist()
    if any(each.compress_type != zipfile.ZIP_STORED for each in members):
        raise ValueError("its members are compressed")
    if sum(each.file_size for each in members) > size:
        raise ValueError("its members are larger than the file")
    if archive.getinfo(_DOCUMENT).file_size > MAX_JSON_BYTES:
        raise ValueError(f"{_DOCUMENT} is over the limit of {format_size(MAX_JSON_BYTES)}")
    match json.loads(archive.read(_DOCUMENT)):
        case {"format": "milk", "version": int(version), **rest} if version > 0:
            check_version(version)
            model = decode(rest.get("model"), functools.cache(functools.partial(_read_array, archive)))
            if isinstance(model, Record):
                return model
    raise ValueError(f"{_DOCUMENT} describes no model")


def _read_array(archive: zipfile.ZipFile, number: int) -> Array:
    """An array in the form that compiled code takes. Its header must match its size before any memory is set aside."""
    info = archive.getinfo(f"{number}.npy")
    with archive.open(info) as member:
        npy.read_magic(member)
        shape, _, dtype = npy.read_array_header_1_0(member)
        if dtype.kind not in PLAIN_DTYPES or not dtype.itemsize:
            raise ValueError(f"{info.filename} holds {dtype}, not numbers or text")
        if math.prod(shape) * dtype.itemsize != info.file_size - member.tell() or max(shape, default=0) >= 2**31:
            raise ValueError(f"{info.filename} does not have the size that its shape {shape} needs")
        member.seek(0)
        array = np.asarray(npy.read_array(member, allow_pickle=False), dtype.newbyteorder("="), order="C")
    if dtype.kind == "U" and (array.reshape(-1).view(np.uint32) > 0x10FFFF).any():
        raise ValueError(f"{info.filename} holds text that is not Unicode")
    return array
