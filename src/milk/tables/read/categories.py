"""Categories as people write them: 'Male', 'male ' and 'MALE.' are one, and 'n/a' is none."""

import re
import unicodedata
from collections import Counter

import polars as pl

from milk._runtime.types import Floats

_MARKERS = ["na", "n/a", "n.a.", "#n/a", "#na", "<na>", "nan", "null", "?", ""]
_SPREADSHEET_ERRORS = ["#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#NULL!"]
MISSING = frozenset([*_MARKERS, *map(str.upper, _MARKERS), "NaN", "NaT", "N/a", "Null", *_SPREADSHEET_ERRORS])
"""Not 'Na', 'None' or '-', each of which is somebody's category."""

_MOST_MERGED = 100_000  # beyond which the cells are names or free text, and not worth the time
_NUMERAL = re.compile(r"(-?\d+)(?:[.,]0{1,2}|[.,](\d+))")


def level_key(text: str, keep_case: bool = False) -> str:
    """What the spellings of one category have in common.

    >>> level_key("New  York."), level_key("2.0"), level_key("2,5")
    ('new york', '2', '2.5')
    """
    text = " ".join(unicodedata.normalize("NFKC", text).replace("\0", "").split())
    if numeral := _NUMERAL.fullmatch(text):
        return ".".join(filter(None, numeral.groups()))
    text = text.removesuffix(".") or text
    return text if keep_case else text.casefold()


def read_levels(cells: pl.Series, keep_case: bool) -> tuple[Floats, list[str], list[list[str]]]:
    """Each cell's level (NaN if missing), each level's commonest spelling, and the spellings that were merged."""
    distinct = cells.rename("cell").drop_nulls().value_counts()
    if len(distinct) > _MOST_MERGED:
        cells = cells.str.strip_chars().replace(list(MISSING), None)
        ranks = cells.rank("dense").cast(pl.Float64).to_numpy() - 1
        return ranks, cells.drop_nulls().unique().sort().to_list(), []

    keys: dict[str, str] = {}
    spellings: dict[str, Counter[str]] = {}
    for cell, uses in sorted(distinct.rows()):
        if (text := unicodedata.normalize("NFC", cell.strip())) not in MISSING:
            keys[cell] = level_key(text, keep_case)
            spellings.setdefault(keys[cell], Counter())[text] += uses
    codes = {key: float(code) for code, key in enumerate(sorted(spellings))}
    ranked = [[text for text, _ in spellings[key].most_common()] for key in codes]
    values = looked_up(cells, {cell: codes[key] for cell, key in keys.items()})
    return values, [texts[0] for texts in ranked], [texts for texts in ranked if len(texts) > 1]


def looked_up(cells: pl.Series, values: dict[str, float]) -> Floats:
    """Each cell's entry in `values`, or NaN."""
    positions = cells.cast(pl.Enum(list(values)), strict=False).to_physical()
    return pl.Series(list(values.values()), dtype=pl.Float64).gather(positions).to_numpy()
