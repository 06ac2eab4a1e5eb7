"""Finding what separates and what quotes the fields of a text table."""

import re
from collections import Counter

from milk.tables.read.formats.first_row import is_number

BLANKS = "blanks"

_RAREST_FIRST = "\t|;,"  # as they occur inside cells
_SNIFFED = 2**13  # characters: CleverCSV takes over a second a megabyte
_NO_SEPARATORS = re.compile(r'"[^"]*"|(?<=[,;|])\t+')  # quoted text, and tabs that only line columns up
_SINGLY_QUOTED = re.compile(r"(?:^|[,;\t|]) ?'[^'=@+-][^']*'(?:[,;\t|]|$)")  # '= starts a defused formula


def sniff_quote(text: str) -> str:
    """Single quotes if they enclose a cell in every row, as in files from Weka. Otherwise double ones."""
    header, *lines = _sample(text).split("\n")
    if '"' in _sample(text) or header.count("'") % 2 or not any(lines):
        return '"'
    return "'" if all(map(_SINGLY_QUOTED.search, filter(None, lines))) else '"'


def sniff_separator(text: str) -> str:
    """One of the usual separators, or `BLANKS` if runs of blanks cut more lines evenly than it does."""
    sample = _sample(text)
    lines = [line for line in _NO_SEPARATORS.sub(_masked, sample).split("\n") if line.strip()]
    separator = _likeliest_character(sample, lines)
    return BLANKS if _even_in_blanks(lines) > _even_lines(lines, separator) else separator


def with_tabs_for_blanks(block: bytes) -> bytes:
    """Lines whose fields are separated by `BLANKS`, with one tab between each two."""
    block = re.sub(rb"(?m)^[ \t]+|[ \t]+$", b"", block)
    return re.sub(rb'("[^"\n]*")|[ \t]+', lambda found: found[1] or b"\t", block)


def _sample(text: str) -> str:
    start = text[:_SNIFFED].replace("\0", "")
    return start if len(text) <= _SNIFFED else start.rpartition("\n")[0] or start


def _masked(found: re.Match[str]) -> str:
    return "x" if found[0].startswith('"') else " "


def _even_in_blanks(lines: list[str]) -> int:
    """How many lines have the commonest number of words, if they look like a table with numbers and not like prose."""
    rows = [line.split() for line in lines if not line.startswith("#")]
    if not rows:
        return 0
    (width, even), *_ = Counter(map(len, rows)).most_common(1)
    columns = zip(*[row for row in rows[1:] if len(row) == width], strict=True)
    has_numbers = any(all(map(is_number, column)) for column in columns)
    fits = len(rows[0]) == width > 1 or len(rows[0]) + 1 == width > 2
    return even if has_numbers and fits and 10 * (even + 1) >= 9 * len(rows) else 0


def _likeliest_character(sample: str, lines: list[str]) -> str:
    r"""CleverCSV's choice, unless a character that is rarer inside cells cuts the lines just as evenly.

    CleverCSV prefers whichever gives more fields, and so would cut this at its commas:

    >>> sniff_separator("town, county, state\tsize\nAmes, Story, IA\t3\n")
    '\t'
    """
    if set(sample).isdisjoint("\t|;"):
        return ","
    import clevercsv

    dialect = clevercsv.Detector().detect(sample, delimiters=list(_RAREST_FIRST))
    found = (dialect and dialect.delimiter) or ","
    enough = max(_even_lines(lines, found), len(lines) // 2 + 1)
    rarer = _RAREST_FIRST.partition(found)[0]
    return next((separator for separator in rarer if _even_lines(lines, separator) >= enough), found)


def _even_lines(lines: list[str], separator: str) -> int:
    """How many lines have the commonest number of fields, among those that the separator does more than end."""
    counts = Counter(line.count(separator) for line in lines if separator in line.rstrip(separator))
    return max(counts.values(), default=0)
