"""A column of dates, as days from 1 January 1970, so that a date can be an input of a fit.

pandas parses the dates, but it would guess where one can be read in two ways. So the whole column must first show
whether the day or the month comes first, as in 13/02/2024, and a two-digit year must have a plain century. A column
that leaves either open is refused.
"""

import re

import numpy as np

from derive.errors import InputError
from numerics.data import spelling
from numerics.data.cells import Cells, Numbers

_SHORT_YEAR = re.compile(r"(?<![\d:])(?:\d\d?[-/.]\d\d?[-/.]|\d\d?\.?[- ][a-z]+\.?,?[- ])(\d\d)(?!\d)", re.IGNORECASE)
_MONTH_AND_TWO_DIGITS = re.compile(r"(?:[a-z]+, )?[a-z]+\.?,?[- ]\d\d(?:$|[T ,]+\d\d?:)", re.IGNORECASE)
_WEEKDAY = re.compile(r"^[a-z]+, (?=\d\d?[-/.])", re.IGNORECASE)
_THREE_NUMBERS = re.compile(r"(\d\d?)(?P<between>[-/.])(\d\d?)[-/.](\d+)(.*)")
_ORDERS = {"month": r"\1/\3/\4\5", "day": r"\3/\1/\4\5", "year": r"\3/\4/\1\5"}
"""For each part that may be first, how the three numbers become month/day/year."""
_DOUBTFUL_YEARS = range(30, 69)
"""Spreadsheets put these in the 1900s, and the C library puts them in the 2000s. They agree on the others."""


def days_of(cells: Cells) -> Numbers:
    import pandas as pd

    ordered = _in_one_order(cells)
    texts = pd.Series([_with_whole_year(cells, place, text) for place, text in enumerate(ordered)], dtype=object)
    moments = pd.to_datetime(texts, format="mixed", utc=True, errors="coerce")
    if moments.isna().any():
        raise InputError(f"{cells.describe(int(moments.isna().argmax()))}, which is no day of the calendar; correct it")
    # Nanoseconds, in which pandas would subtract, span only the years from 1678 to 2261.
    elapsed = moments.dt.tz_localize(None).to_numpy("datetime64[us]") - np.datetime64(0, "us")
    return np.asarray(elapsed / np.timedelta64(1, "D"), np.float64)


def _in_one_order(cells: Cells) -> list[str]:
    """The column's texts, with each date of three numbers as month/day/year. One order must suit them all."""
    texts = [_WEEKDAY.sub("", text) for text in cells.texts]
    dates = {}
    for place, text in enumerate(texts):
        found = _THREE_NUMBERS.fullmatch(text)
        if found and spelling.is_date(text):
            dates[place] = found
    remedy = "write the dates as in 2024-12-31"
    firsts = list(_ORDERS)
    for place, date in dates.items():
        own = _may_be_first(date)
        if not own:
            raise InputError(f"{cells.describe(place)}, which is no day of the calendar; correct it")
        firsts = [first for first in firsts if first in own]
        if not firsts:
            cause = f"{cells.describe(place)}, but the dates above it have the day or the month in another place"
            raise InputError(f"{cause}; {remedy}")
    # Between points the month comes first only if nothing else can.
    if "day" in firsts and any(date["between"] == "." for date in dates.values()):
        firsts = [first for first in firsts if first != "month"]
    for place, date in dates.items():
        readings = [date.expand(_ORDERS[first]) for first in firsts]
        if len({tuple(map(int, re.findall(r"\d+", reading))) for reading in readings}) > 1:
            doubt = "the two-digit year is first or last" if "year" in firsts else "the day or the month is first"
            raise InputError(f"{cells.describe(place)}, and no date shows whether {doubt}; {remedy}")
        texts[place] = readings[0]
    return texts


def _may_be_first(date: re.Match[str]) -> list[str]:
    """The parts that a date may begin with. A month's length has no say, or a slip such as 29/02/23 would decide."""
    found = []
    for first, order in _ORDERS.items():
        month, day, year = re.findall(r"\d+", date.expand(order))[:3]
        if 1 <= int(month) <= 12 and 1 <= int(day) <= 31 and len(day) <= 2 and len(year) >= 2:
            found.append(first)
    return found


def _with_whole_year(cells: Cells, place: int, text: str) -> str:
    """The `text` of the date at that place, with four digits for its year."""
    remedy = "write it as in 2024-12-31"
    if not spelling.is_date(cells.texts[place]):
        raise InputError(f"{cells.describe(place)}, which is not a date; {remedy}")
    first_day = spelling.first_day_of_quarter(text)
    if first_day:
        return first_day
    if _MONTH_AND_TWO_DIGITS.match(text):
        raise InputError(f"{cells.describe(place)}, whose number may be a day or a year; {remedy}")
    short = _SHORT_YEAR.search(text)
    if short is None:
        return text
    year = int(short[1])
    if year in _DOUBTFUL_YEARS:
        raise InputError(f"{cells.describe(place)}, whose year may be 19{year} or 20{year}; {remedy}")
    century = "20" if year < _DOUBTFUL_YEARS.start else "19"
    return text[: short.start(1)] + century + text[short.start(1) :]
