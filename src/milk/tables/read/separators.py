"""Finding what parts the fields of a text table."""

import re
from collections import Counter

_RAREST_FIRST = "\t|;,"  # as they occur inside cells
_SNIFFED = 2**13  # characters: CleverCSV takes over a second a megabyte
_NO_SEPARATORS = re.compile(r'"[^"]*"|(?<=[,;|])\t+')  # quoted text, and tabs that only line columns up


def sniff_separator(text: str) -> str:
    r"""CleverCSV's choice, unless a character that is rarer inside cells cuts the lines just as evenly.

    CleverCSV prefers whichever gives more fields, and so would cut this at its commas:

    >>> sniff_separator("town, county, state\tsize\nAmes, Story, IA\t3\n")
    '\t'
    """
    start = text[:_SNIFFED].replace("\0", "")
    sample = start if len(text) <= _SNIFFED else start.rpartition("\n")[0] or start
    if set(sample).isdisjoint("\t|;"):
        return ","
    import clevercsv

    dialect = clevercsv.Detector().detect(sample, delimiters=list(_RAREST_FIRST))
    found = (dialect and dialect.delimiter) or ","
    lines = [line for line in _NO_SEPARATORS.sub(" ", sample).split("\n") if line.strip()]
    enough = max(_even_lines(lines, found), len(lines) // 2 + 1)
    rarer = _RAREST_FIRST.partition(found)[0]
    return next((separator for separator in rarer if _even_lines(lines, separator) >= enough), found)


def _even_lines(lines: list[str], separator: str) -> int:
    """How many lines have the commonest number of fields, among those that the separator does more than end."""
    counts = Counter(line.count(separator) for line in lines if separator in line.rstrip(separator))
    return max(counts.values(), default=0)
