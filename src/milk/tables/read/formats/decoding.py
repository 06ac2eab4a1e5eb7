"""From the bytes of a text file to blocks of whole lines in UTF-8."""

import codecs
import re
from collections.abc import Iterator
from typing import IO

from milk._runtime.memory import format_size
from milk.tables.read.reading_options import MAX_ROW_BYTES

_ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be"]
_CODE_PAGES = ["windows-1252", "cp932", "gb18030", "big5", "euc-kr"]
"""Allowing other Latin code pages would spoil Spanish, and cp949 takes '°C' for a syllable. Those must be named."""

_CYRILLIC_WORD = re.compile(rb"[\xc0-\xff]{2}")  # without one, chardet takes a lone '£' for a Cyrillic letter
_EVIDENCE = 2**20  # bytes
_BETWEEN_WORDS = re.compile(rb"[,;\t\r\n]++(?:[-\d.]++[,;\t\r\n]++)*+")


def detect_encoding(file: IO[bytes]) -> str:
    """chardet's verdict on the first stretch of a file that is more than ASCII.

    It expects prose. So it is shown each different cell once and no numbers, which makes it right far more often.
    """
    file.seek(0)
    while data := file.read(_EVIDENCE) + file.readline(_EVIDENCE):
        if (is_wide := b"\0" in data) or not data.isascii():
            import chardet

            data = data if is_wide else b" ".join(dict.fromkeys(_BETWEEN_WORDS.split(data)))
            pages = _CODE_PAGES + ["windows-1251"] * bool(_CYRILLIC_WORD.search(data))
            found = chardet.detect(data, max_bytes=len(data), include_encodings=_ENCODINGS + pages)
            return (found["encoding"] or "utf-8").lower().replace("euc-kr", "cp949")
    return "utf-8"


def encoding_notes(name: str, detected: str) -> list[str]:
    if detected.startswith("utf"):
        return []
    return [f"{name} is not Unicode, and was read as {detected}. If letters look wrong, give its true --encoding."]


def undecodable(name: str, error: Exception) -> ValueError:
    return ValueError(f"{name} cannot be decoded ({error}). Give its true --encoding (encoding=).")


def line_blocks(name: str, file: IO[bytes], encoding: str, size: int) -> Iterator[bytes]:
    """The text in blocks of about `size` bytes, with each line's end as a line feed. UTF-8 is not checked yet."""
    file.seek(0)
    try:
        is_utf8 = codecs.lookup(encoding).name in ("utf-8", "utf-8-sig")
        b"a".decode(encoding, "ignore")  # refuses codecs that are not of text, such as 'zip'
        decoder, rest = codecs.getincrementaldecoder(encoding)(), b""
        is_last = False
        while not is_last:
            data = file.read(size)
            is_last = len(data) < size
            data = rest + (data + file.readline(size) if is_utf8 else decoder.decode(data, is_last).encode())
            end = len(data) if is_last else data.rfind(b"\n") + 1 or data.rfind(b"\r", 0, -1) + 1
            if len(rest := data[end:]) > MAX_ROW_BYTES:
                raise ValueError(f"{name} has a line longer than the limit of {format_size(MAX_ROW_BYTES)}.")
            if end:
                yield _with_line_feeds(data[:end])
    except (LookupError, UnicodeError) as error:
        raise undecodable(name, error) from error


def _with_line_feeds(data: bytes) -> bytes:
    return data.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if b"\r" in data else data
