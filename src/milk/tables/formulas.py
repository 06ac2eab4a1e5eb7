"""Keeping a spreadsheet from running the text of a CSV file as formulas, in a way that milk's reader undoes."""

import polars as pl

_FORMULA = r"(?s)^'*(?:[\t\r]|\s*[=@＝＠]|\s*[-+－＋].*\w)"
_NUMBER = r"^'*\s*[-+][$€£]?[\d.,' \u00a0\u202f]*\d\.?(?:[eE][-+]?\d+)?\s*[%€]?\s*$"
_INNER_FORMULA = r"""('*[ "]*(?:[=@＝＠]|[-+－＋][\d.,]*[^\d.,;\s]))"""
_BREAK = r"([;\t\n])"
"""Where a spreadsheet that expects another separator starts a new cell. It heeds no quotes there."""
_SUSPECT = r"^['\s=@＝＠－＋]|^[-+][0-9.]*[^0-9.]|[;\t\n]"
"""One quick pattern that rules out nearly every cell."""


def defused(cells: pl.Series) -> pl.Series:
    """Put an apostrophe before each formula, also if it has one already.

    >>> defused(pl.Series(["=1+1", "-1.5", "-", "'-A1", "x;=1+1"])).to_list()
    ["'=1+1", '-1.5', '-', "''-A1", "x;'=1+1"]
    """
    if not cells.str.contains(_SUSPECT).any():
        return cells
    live = _is_formula(cells)
    if cells.str.contains(_BREAK).any():
        rest = cells.str.strip_chars_start("\t")  # the apostrophe at the start serves for these tabs
        cells = cells.str.strip_suffix(rest) + rest.str.replace_all(_BREAK + _INNER_FORMULA, "${1}'${2}")
    return cells.zip_with(~live, "'" + cells) if live.any() else cells


def restored(cells: pl.Series) -> pl.Series:
    """The cells as they were before they were `defused`."""
    if cells.str.contains_any([";'", "\t'", "\n'"]).any():
        cells = cells.str.replace_all(f"{_BREAK}'{_INNER_FORMULA}", "${1}${2}")
    if not cells.str.starts_with("'").any():
        return cells
    return cells.zip_with(~_is_formula(cells), cells.str.strip_prefix("'"))


def _is_formula(cells: pl.Series) -> pl.Series:
    suspects = cells.str.contains(_FORMULA).fill_null(False)
    return suspects & ~cells.str.contains(_NUMBER).fill_null(False) if suspects.any() else suspects
