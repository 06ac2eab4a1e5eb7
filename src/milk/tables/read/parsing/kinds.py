"""Judging from a sample of its text whether a column holds numbers, dates or categories."""

import re
from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from typing import Self

import numpy as np
import polars as pl

from milk.tables.read.cells.dates import read_date
from milk.tables.read.cells.meanings import NO_QUANTITY
from milk.tables.read.cells.numbers import read_clock, read_limit, read_number, shows_minutes_first, unit_key
from milk.tables.read.feature import Kind

_SAMPLE = 400
_GRADES = 5
_SEASON = re.compile(r"(\d{4})-(\d\d)")
_TWO_CHOICES = re.compile(r"([1-9]),([1-9]|1[0-2])")


@dataclass
class Survey:
    """What a sample says about a column."""

    kind: Kind
    unit: str = ""
    clock: str = ""
    """If its numbers are times, one of `CLOCKS`."""
    habits: set[str] = field(default_factory=set)
    """The decimal marks or date orders that its cells prove too often to be slips; or 'choices' for cells like 1,3."""
    is_mostly_numbers: bool = False

    @classmethod
    def of(cls, cells: pl.Series, missing: Collection[str] = ()) -> Self:
        sample = _sample_of_values(cells, missing)
        if _prevail((text for text in sample if read_clock(text, "h:m") is not None), sample):
            return cls("number", clock="m:s" if any(map(shows_minutes_first, sample)) else "h:m")
        unit, numbers = _numbers(sample)
        if 0 < len(numbers) <= _GRADES and all(map(str.isdigit, numbers)) and cells.is_in(["None", "none"]).sum() > 1:
            return cls("category")  # among a few grades, 'None' is the lowest
        limits = [text for text in sample if text[0] in "<>≤≥" and read_limit(text)] if len(numbers) > 1 else []
        if _prevail([*numbers, *limits], sample):
            habits = _habits(numbers, sample)
            return cls("number", unit, habits={"choices"} if "," in habits and _are_choices(numbers) else habits)
        dates = {text: set(found) - {"year-first"} for text in sample.keys() - numbers if (found := read_date(text))}
        if _prevail(dates, sample) and not _are_seasons(dates):
            return cls("date", habits=_habits(dates, sample))
        is_mixed = 2 * sum(map(sample.__getitem__, numbers)) > sample.total() and (not unit or len(numbers) > _GRADES)
        return cls("category", unit, is_mostly_numbers=is_mixed)


def are_codes(cells: pl.Series) -> bool:
    """Whether whole numbers have leading zeros that matter, as 02139 has. Those of a month such as 01 do not."""
    sample = [text for text in _sample_of_values(cells, ()).elements() if text[0].isdigit() or text[0] == "-"]
    padded = [text for text in sample if len(text) > 2 and text[0] == "0"]
    if not padded or not all(map(str.isdigit, sample)):
        return False
    would_merge = len({text.lstrip("0") for text in padded}) < len(set(padded))
    return would_merge or 10 * len(padded) > len(sample) or len(set(map(len, sample))) == 1


def usual_unit(cells: pl.Series, missing: Collection[str]) -> str:
    return _numbers(_sample_of_values(cells, missing))[0]


def _numbers(sample: Counter[str]) -> tuple[str, dict[str, set[str]]]:
    """The commonest unit, and for each number that has it or has none, the decimal marks that it allows."""
    written = {text: number for text in sample if (number := read_number(text))}
    units = Counter(written[text].unit for text in sample.elements() if text in written)
    unit = max(sorted(units), key=units.__getitem__, default="")
    allowed = "", unit_key(unit)
    return unit, {text: set(number.values) for text, number in written.items() if unit_key(number.unit) in allowed}


def _are_seasons(spellings: Collection[str]) -> bool:
    """Whether each cell is a year and the next, as 2010-11 is, and so is no month."""
    pairs = map(_SEASON.fullmatch, spellings)
    return len(spellings) > 1 and all(pair and (int(pair[1]) + 1) % 100 == int(pair[2]) for pair in pairs)


def _sample_of_values(cells: pl.Series, missing: Collection[str]) -> Counter[str]:
    sample = _sample(cells.drop_nulls(), missing)
    if 4 * sample.total() < _SAMPLE < len(cells):  # mostly 'NA', which must not crowd out the values
        fillers = [*NO_QUANTITY, *map(str.lower, missing)]
        sample = _sample(cells.filter(~cells.str.strip_chars().str.to_lowercase().is_in(fillers)), missing)
    return sample


def _sample(cells: pl.Series, missing: Collection[str]) -> Counter[str]:
    spread = np.random.default_rng(0).choice(len(cells), min(len(cells), _SAMPLE), replace=False)
    texts = (cell.strip() for cell in cells.gather(spread).drop_nulls().to_list())
    return Counter(text for text in texts if text.lower() not in NO_QUANTITY and text not in missing)


def _prevail(readable: Iterable[str], sample: Counter[str]) -> bool:
    """Whether the other cells are slips, like 'ND' among measurements, and not levels, like '5+' among 2, 3, 4."""
    spellings = list(readable)
    cells = sum(sample[text] for text in spellings)
    slips = sample.total() - cells
    if cells <= slips:  # as in an assay that is mostly '<LOD'
        return len(spellings) >= 10 and 5 * len(spellings) >= 4 * len(sample)
    if slips <= 1:
        return True
    return 2 * len(spellings) > len(sample) and (9 * slips <= cells or len(spellings) >= 10)


def _habits(allowed: dict[str, set[str]], sample: Counter[str]) -> set[str]:
    proofs = Counter(name for text in sample.elements() if len(allowed.get(text, ())) == 1 for name in allowed[text])
    return {name for name, cells in proofs.items() if 10 * cells > sample.total()}


def _are_choices(spellings: Iterable[str]) -> bool:
    """Whether every comma could part two ticked boxes, as in '1,3', and so says nothing of decimal marks."""
    pairs = [_TWO_CHOICES.fullmatch(text) for text in spellings if "," in text]
    return all(pair and pair[1] != pair[2] for pair in pairs)
