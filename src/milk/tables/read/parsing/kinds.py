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
from milk.tables.read.cells.numbers import read_clock, read_number, shows_minutes_first
from milk.tables.read.feature import Kind

_SAMPLE = 400
_GRADES = 5
_TWO_CHOICES = re.compile(r"([1-9]),([1-9])")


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
        sample = _sample(cells.drop_nulls(), missing)
        if 4 * sample.total() < _SAMPLE < len(cells):  # mostly 'NA', which must not crowd out the values
            fillers = [*NO_QUANTITY, *map(str.lower, missing)]
            sample = _sample(cells.filter(~cells.str.strip_chars().str.to_lowercase().is_in(fillers)), missing)
        written = {text: number for text in sample if (number := read_number(text))}
        units = Counter(number.unit for text, number in written.items() for _ in range(sample[text]))
        unit = max(sorted(units), key=units.__getitem__, default="")
        numbers = {text: set(number.values) for text, number in written.items() if number.unit in ("", unit)}
        if 0 < len(numbers) <= _GRADES and all(map(str.isdigit, numbers)) and cells.is_in(["None", "none"]).sum() > 1:
            return cls("category")  # among a few grades, 'None' is the lowest
        if _prevail(numbers, sample):
            return cls("number", unit, habits={"choices"} if _are_choices(numbers) else _habits(numbers, sample))
        if _prevail((text for text in sample if read_clock(text, "h:m") is not None), sample):
            return cls("number", clock="m:s" if any(map(shows_minutes_first, sample)) else "h:m")
        dates = {text: set(found) - {"year-first"} for text in sample.keys() - numbers if (found := read_date(text))}
        if _prevail(dates, sample):
            return cls("date", habits=_habits(dates, sample))
        is_mixed = 2 * sum(map(sample.__getitem__, numbers)) > sample.total() and (not unit or len(numbers) > _GRADES)
        return cls("category", unit, is_mostly_numbers=is_mixed)


def are_codes(cells: pl.Series) -> bool:
    """Whether whole numbers have leading zeros that matter, as 02139 has. Those of a month such as 01 do not."""
    sample = [text for text in _sample(cells, ()).elements() if text[0].isdigit() or text[0] == "-"]
    padded = sum(len(text) > 2 and text[0] == "0" for text in sample)
    return (
        padded > 0 and all(map(str.isdigit, sample)) and (10 * padded > len(sample) or len(set(map(len, sample))) == 1)
    )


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
    return bool(pairs) and all(pair and pair[1] < pair[2] for pair in pairs)
