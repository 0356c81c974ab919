"""A column of dates, as days from 1 January 1970."""

import re

import numpy as np

from derive.errors import InputError
from numerics.data import spelling
from numerics.data.cells import Cells, Numbers

_SHORT_YEAR = re.compile(r"(?<![\d:])(?:\d\d?[-/.]\d\d?[-/.]|\d\d?\.?[- ][a-z]+\.?,?[- ])(\d\d)(?!\d)", re.IGNORECASE)
_MONTH_AND_TWO_DIGITS = re.compile(r"(?:[a-z]+, )?[a-z]+\.?,?[- ]\d\d(?:$|[T ,]+\d\d?:)", re.IGNORECASE)
_WEEKDAY = re.compile(r"^[a-z]+, (?=\d\d?[-/.])", re.IGNORECASE)
_DOUBTFUL_YEARS = range(30, 69)
"""Spreadsheets put these in the 1900s, and the C library puts them in the 2000s. They agree on the others."""


def days_of(cells: Cells) -> Numbers:
    import pandas as pd

    texts = pd.Series([_with_whole_year(cells, place) for place in range(len(cells.rows))], dtype=object)
    texts = texts.str.replace(_WEEKDAY, "", regex=True)
    parts = texts.str.extract(r"^(\d\d?)([-/.])(\d\d?)[-/.]")
    firsts, seconds = pd.to_numeric(parts[0]), pd.to_numeric(parts[2])
    is_day_first = bool((firsts > 12).any() or (parts[1] == ".").any())
    is_month_first = bool((seconds > 12).any())
    is_doubtful = (firsts.notna() & (firsts != seconds)).to_numpy()
    if is_day_first == is_month_first and is_doubtful.any():
        cause = f"{cells.describe(int(is_doubtful.argmax()))}, and no date shows whether the day or the month is first"
        raise InputError(f"{cause}; write the dates as in 2024-12-31")
    if is_day_first:
        texts = texts.str.replace(r"^(\d\d?)[-/.](\d\d?)[-/.]", r"\2/\1/", regex=True)
    moments = pd.to_datetime(texts, format="mixed", utc=True, errors="coerce")
    if moments.isna().any():
        raise InputError(f"{cells.describe(int(moments.isna().argmax()))}, which is no day of the calendar; correct it")
    # Nanoseconds, in which pandas would subtract, span only the years from 1678 to 2261.
    elapsed = moments.dt.tz_localize(None).to_numpy("datetime64[us]") - np.datetime64(0, "us")
    return np.asarray(elapsed / np.timedelta64(1, "D"), np.float64)


def _with_whole_year(cells: Cells, place: int) -> str:
    """The date in a cell, with four digits for its year."""
    text = cells.texts[place]
    remedy = "write it as in 2024-12-31"
    if not spelling.is_date(text):
        raise InputError(f"{cells.describe(place)}, which is not a date; {remedy}")
    if first_day := spelling.first_day_of_quarter(text):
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
