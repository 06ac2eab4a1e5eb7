"""Categories as people write them: 'Male', 'male ' and 'MALE.' are one, 'Aa' and 'aa' are two, and 'n/a' is none."""

import math
import re
import unicodedata
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from functools import cached_property

from milk.tables.read.feature import TableFeature

_MARKERS = ["na", "n/a", "n.a.", "#n/a", "#na", "<na>", "nan", "null", "?", ""]
SPREADSHEET_ERRORS = ["#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#NULL!", "#SPILL!", "#CALC!"]
MISSING = frozenset([*_MARKERS, *map(str.upper, _MARKERS), "NaN", "NaT", "N/a", "Null", *SPREADSHEET_ERRORS])
"""Not 'Na', 'None' or '-', each of which is somebody's category."""

TRUTHS = dict.fromkeys(["true", "t", "yes", "y", "1"], 1.0) | dict.fromkeys(["false", "f", "no", "n", "0"], 0.0)
NEW_LEVEL = -1.0

_NUMERAL = re.compile(r"(-?\d+)(?:[.,]0{1,2}|[.,](\d+))")
_CODE = re.compile(r"[\W\d]*[^\W\d]{1,2}[\W\d]*|(?:([a-z])\1++)+")  # 'a', 'mW', 'b2', or a genotype such as 'AaBb'
_SHORT_WORDS = frozenset([*TRUTHS, "m", "ok", "on", "ja", "si", "sí", "да"])


def markers(missing: Iterable[str] | None) -> frozenset[str]:
    """The cells that are missing: blanks, and the caller's markers or else the usual ones."""
    return MISSING if missing is None else frozenset(["", *missing])


def tidy(cell: str) -> str:
    return unicodedata.normalize("NFC", cell.strip())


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


def group_spellings(spellings: Iterable[str], keep_case: bool, guessed_encoding: bool) -> list[list[str]]:
    """The spellings of each level, with the levels in order. Spellings that could mean two things stay apart.

    >>> group_spellings(["Yes", "yes", "Aa", "aa", "1", "1.0", "410.0", "410.00"], False, False)
    [['1', '1.0'], ['410.0'], ['410.00'], ['Aa'], ['aa'], ['Yes', 'yes']]
    """
    alike = defaultdict(list)
    for text in spellings:
        alike[level_key(text, keep_case)].append(text)
    all_words = all(key in _SHORT_WORDS or not _CODE.fullmatch(key) for key in alike)
    groups = []
    for key, texts in sorted(alike.items()):
        case_counts = (not all_words and _CODE.fullmatch(key)) or _have_odd_case(key, texts)
        garbled = guessed_encoding and not key.isascii()
        if len(texts) > 1 and (garbled or _digits_differ(texts, keep_case)):
            groups += [[text] for text in texts]
        elif len(texts) > 1 and case_counts and not keep_case:
            groups += group_spellings(texts, True, False)
        else:
            groups.append(texts)
    return groups


def _have_odd_case(key: str, texts: Sequence[str]) -> bool:
    """Whether a few letters are written in a case that no word has, as 'AbC' and 'mRNA' are."""
    is_short = len(texts) > 1 and len(key) <= 4 and key.isalpha() and key not in _SHORT_WORDS
    return is_short and not all(text.islower() or text.isupper() or text.istitle() for text in texts)


def _digits_differ(texts: Sequence[str], keep_case: bool) -> bool:
    """Whether the spellings are codes such as 410.0 and 410.00, or differ by a raised digit, as 10³ and 103 do."""
    decimals = {len(re.split("[.,]", text)[-1]) for text in texts if _NUMERAL.fullmatch(text)}
    raised = {sum(unicodedata.category(character) == "No" for character in text) for text in texts}
    return len(decimals) > (0 if keep_case else 1) or len(raised) > 1


def na_is_a_code(levels: Collection[str]) -> bool:
    """Whether 'NA' would be at home among these levels, as North America is beside 'EU', or Namibia beside 'ZA'."""
    codes = [level for level in levels if re.fullmatch("[A-Z]{2}", level) and level.lower() not in _SHORT_WORDS]
    return 2 * len(codes) >= len(levels) > 0


class LevelCodes:
    """Finds which of a feature's levels a new cell spells."""

    def __init__(self, feature: TableFeature, keep_case: bool) -> None:
        self.feature, self.keep_case, self.missing = feature, keep_case, markers(feature.missing)
        self.exact = {level: float(code) for code, level in enumerate(feature.levels)}

    def code(self, cell: str) -> float:
        """The level's position, NaN if the cell is missing, or `NEW_LEVEL`."""
        text = cell if cell in self.exact else tidy(cell)
        if text in self.exact or text in self.missing:
            return self.exact.get(text, math.nan)
        key = level_key(text, self.keep_case)
        if key in self._by_key or self.feature.notation is None:
            return self._by_key.get(key, NEW_LEVEL)
        if key.lower() in TRUTHS and self._by_truth:
            return self._by_truth.get(TRUTHS[key.lower()], NEW_LEVEL)
        if key.isdigit():  # a program that takes a code for a number drops its leading zeros
            return self._by_number.get(key, self._by_key.get(_unpadded(key), NEW_LEVEL))
        return NEW_LEVEL

    @cached_property
    def _by_key(self) -> dict[str, float]:
        quotes = "'" if self.feature.notation is None else ""  # milk 1.0 left them on its levels
        pairs = {
            (level_key(text, self.keep_case), code)
            for level, code in self.exact.items()
            for text in (level, level.strip(quotes))
        }
        return _unambiguous(pairs)

    @cached_property
    def _by_number(self) -> dict[str, float]:
        return _unambiguous((_unpadded(level), code) for level, code in self.exact.items() if level.isdigit())

    @cached_property
    def _by_truth(self) -> dict[float, float]:
        if not all(level.lower() in TRUTHS for level in self.exact):
            return {}
        return _unambiguous((TRUTHS[level.lower()], code) for level, code in self.exact.items())


def _unpadded(digits: str) -> str:
    return digits.lstrip("0") or "0"


def _unambiguous[Key](pairs: Iterable[tuple[Key, float]]) -> dict[Key, float]:
    """A mapping in which a key that several levels share leads to none of them."""
    codes: dict[Key, float] = {}
    for key, code in pairs:
        codes[key] = NEW_LEVEL if key in codes else code
    return codes
