"""Dates as people write them: 2024-01-31, 31/01/2024, 1/31/24 or 31 Jan 2024, with or without a time."""

import contextlib
import re
from datetime import datetime, timedelta

import numpy as np

from milk._runtime.types import Floats
from milk.tables.read.reading_options import DATE_ORDERS

EPOCH = datetime(1970, 1, 1)
DAY = 86_400e6
"""In microseconds, which are what a column of dates holds, counted from the `EPOCH`."""

CYCLES = {"hour": DAY, "weekday": 7 * DAY, "month": 365 * DAY}
"""The parts of a date that can be learnt from, and after how long each comes round again."""

_MONTHS = "january february march april may june july august september october november december".split()  # noqa: SIM905
_MONTH_NUMBERS = {name[:length]: number for number, name in enumerate(_MONTHS, 1) for length in (3, 4, 9)}
_MONTH_NUMBERS |= {"q1": 1, "q2": 4, "q3": 7, "q4": 10}

_DAY, _YEAR, _GAP = r"(?P<day>\d\d?)(?:st|nd|rd|th)?", r"(?P<year>\d{4}|\d\d)", r"[-/., ]+"
_NAME = r"(?P<month>[a-z]+)"
_TIME = (
    r"(?:[t, ]+(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d(?:\.\d+)?))? ?(?P<half>[ap]m)?"
    r" ?(?:z|utc|gmt)?(?:(?P<east>[-+])(?P<zone_hour>\d\d):?(?P<zone_minute>\d\d)?)?)?"
)
_WEEKDAY = r"(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? "

type Spelling = tuple[re.Pattern[str], tuple[str, ...]]


def _spelling(date: str, *orders: str) -> Spelling:
    """A pattern of a date and perhaps a time, and the orders that it belongs to. By default it suits them all."""
    return re.compile(date + _TIME), orders or DATE_ORDERS


FIRST_SPELLINGS = (
    _spelling(rf"(?P<year>\d{{4}})([-/.])(?P<month>\d\d?)\2{_DAY}"),
    _spelling(r"(?P<year>\d{4})(?P<month>\d\d)(?P<day>\d\d)"),
    _spelling(f"{_DAY}{_GAP}{_NAME}{_GAP}{_YEAR}"),
    _spelling(f"{_NAME}{_GAP}{_DAY}{_GAP}{_YEAR}"),
    _spelling(rf"(?P<day>\d\d?)([-/.])(?P<month>\d\d?)\2{_YEAR}", "day-first"),
    _spelling(rf"(?P<month>\d\d?)([-/.])(?P<day>\d\d?)\2{_YEAR}", "month-first"),
)
"""Those that milk 1.0 read."""
_SPELLINGS = (
    *FIRST_SPELLINGS,
    _spelling(r"(?P<year>\d\d)([-/.])(?P<month>\d\d)\2(?P<day>\d\d)", "year-first"),
    _spelling(r"(?P<year>\d{4})-(?P<month>\d\d)(?:-(?P<day>\d\d)/[-\d]{10})?"),  # a month, or a week
    _spelling(r"(?P<year>\d{4})[- ]?(?P<month>q[1-4])(?P<day>)"),
    _spelling(r"(?P<month>[a-z]+|q[1-4])[- ](?P<year>\d{4})(?P<day>)"),
    _spelling(rf"(?:{_WEEKDAY})?{_DAY} ?{_NAME} ?{_YEAR}"),
    _spelling(f"{_WEEKDAY}{_NAME}{_GAP}{_DAY}{_GAP}{_YEAR}"),
    _spelling(r"(?P<year>\d{4})[年년] ?(?P<month>\d\d?)[月월] ?(?P<day>\d\d?)[日일]"),
)
_SERIAL = re.compile(r"[1-6]\d{4}(\.\d+)?")  # a spreadsheet's count of days, from 1927 to 2091
_SERIAL_ZERO = datetime(1899, 12, 30)


def read_date(text: str, spellings: tuple[Spelling, ...] = _SPELLINGS) -> dict[str, datetime]:
    """What a cell means under each order of day, month and year that it allows. Times with a zone become UTC.

    20240131 and 45322 are dates here, but a column is taken for one of dates only by cells that are not numbers.

    >>> read_date("31/01/2024 1:30 PM")
    {'day-first': datetime.datetime(2024, 1, 31, 13, 30)}
    >>> len(set(read_date("03/04/2020").values())), read_date("2020-02-30")
    (2, {})
    """
    if _SERIAL.fullmatch(text):
        return dict.fromkeys(DATE_ORDERS, _SERIAL_ZERO + timedelta(seconds=round(float(text) * 86_400)))
    readings: dict[str, datetime] = {}
    for spelling, orders in spellings:
        if parts := spelling.fullmatch(text.lower()):
            with contextlib.suppress(ValueError, OverflowError):  # no such day
                readings |= dict.fromkeys(orders, _moment(parts))
    return readings


def _moment(parts: re.Match[str]) -> datetime:
    year, hour = int(parts["year"]), int(parts["hour"] or 0)
    if len(parts["year"]) == 2:
        year += 2000 if year < 40 else 1900  # dates of birth are commoner than dates far ahead
    if parts["half"]:
        hour = hour % 12 + 12 * (parts["half"] == "pm")
    month = _MONTH_NUMBERS.get(parts["month"]) or int(parts["month"])
    local = datetime(year, month, int(parts["day"] or 1), hour, int(parts["minute"] or 0))
    zone = timedelta(hours=int(parts["zone_hour"] or 0), minutes=int(parts["zone_minute"] or 0))
    return local + timedelta(seconds=float(parts["second"] or 0)) + (zone if parts["east"] == "-" else -zone)


def microseconds(moment: datetime) -> float:
    return (moment - EPOCH) / timedelta(microseconds=1)


def date_part(values: Floats, part: str) -> Floats:
    """The hour with its fraction, the weekday (Monday is 1) or the month of each date. For '', the dates themselves.

    >>> [date_part(np.array([microseconds(datetime(2024, 3, 10, 14, 30))]), part).item() for part in CYCLES]
    [14.5, 7.0, 3.0]
    """
    if part == "hour":
        values = values % DAY / (DAY / 24)
    elif part == "weekday":
        values = (values // DAY + 3) % 7 + 1
    elif part == "month":
        months = (values // DAY).astype("datetime64[D]").astype("datetime64[M]").astype(np.int64)
        values = months % 12 + 1 + 0 * values  # which keeps NaN
    return values
