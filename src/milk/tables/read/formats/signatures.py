"""Telling a file's format from its first bytes."""

import re
from typing import Literal

type Format = Literal["text", "parquet", "workbook", "arff"]

START = 2**16
"""How many bytes are looked at."""

GZIP = b"\x1f\x8b"

_READ: dict[Format, bytes] = {
    "parquet": rb"PAR1(?![ -~\t\x80-\xff]*[\r\n,;\t])",
    "workbook": rb"PK\x03\x04|\xd0\xcf\x11\xe0",
    "arff": rb"(?i)(?:[ \t]*(?:%.*)?\r?\n)*+[ \t]*@relation\s",
}
_PACKED = {"bzip2": rb"BZh\d1AY", "xz": rb"\xfd7zXZ", "Zstandard": rb"\x28\xb5\x2f\xfd", "7-Zip": rb"7z\xbc\xaf"}
_LIBSVM = (
    rb"(?:(?:#.*|[-+\d.]+[ \r]*)\n)*+"  # comments, and rows that are all zero
    rb"[-+\d.,]+(?!(?:[ \t]+\d\d?:[0-5]\d)++\s*\n)"  # a label, before what are not all times of day
    rb"(?:[ \t]+(?:qid|\d+):[-+\d.eE]+)++[ \t]*(?:[#\r\n]|\S*\Z)"
)
_OTHERS = {
    "in LIBSVM's sparse format": _LIBSVM,
    "JSON": rb'\s*(?:\[\s*)?\{\s*"[^"\n]*"\s*:|\s*\[\s*\[',
    "HTML or XML": rb"(?i)\s*<(?:!doctype|html|table|\?xml)\b",
    "an SQLite database": rb"SQLite format 3\0",
    "an Arrow or Feather file": rb"ARROW1\0|FEA1\0",
    "an HDF5 file": rb"\x89HDF",
    "a NumPy array": rb"\x93NUMPY",
    "a pickle": rb"\x80[\x02-\x05]",
    "a MATLAB file": rb"MATLAB \d\.\d MAT-file",
    "a Stata file": rb"<stata_dta>",
    "an SPSS file": rb"\$FL[23]@",
    "a SAS file": rb"\0{12}\xc2\xea\x81\x60|HEADER RECORD\*{7}",
    "an R data file": rb"(?:RDX[23]\n)?X\n\0\0\0",
    "a PDF document": rb"%PDF-",
    "a milk model": rb"(?s)PK\x03\x04.{26}model\.json",
}


def format_of(name: str, start: bytes) -> Format:
    """The format of a file that starts with these bytes. One that is known but not read is refused by its name."""
    start = start.removeprefix(b"\xef\xbb\xbf")
    for packing, signature in _PACKED.items():
        if re.match(signature, start):
            raise ValueError(f"{name} is packed with {packing}, and milk unpacks only gzip. Unpack it first.")
    for description, signature in _OTHERS.items():
        if re.match(signature, start):
            raise ValueError(
                f"{name} is {description}, which milk does not read as a table. Convert it to CSV or Parquet."
            )
    return next((format for format, signature in _READ.items() if re.match(signature, start)), "text")
