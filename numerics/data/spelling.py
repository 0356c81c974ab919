"""What the text of one cell says: a number, a date, a level of a category, or that the value is missing.

People and spreadsheets write a number in many ways, such as 1,234.5, 1.234,5, $12, (12), 5% and 3 kg. `amount_of` reads
them all under a given decimal mark, "." or ",", and keeps the unit. These functions see one cell alone. What needs the
whole column, such as the choice of the decimal mark, is decided by their callers.
"""

import datetime
import math
import numbers
import re
import string
import unicodedata
from decimal import Decimal
from fractions import Fraction
from typing import Any, NamedTuple

MISSING = frozenset(("", "na", "n/a", "n.a.", "nan", "<na>", "nat", "null", "?"))
"""In lower case. A spreadsheet's errors, which `_ERROR` matches, are missing values too."""
_OF_STATA = tuple(f".{letter}" for letter in string.ascii_lowercase)
MISSING_AMONG_NUMBERS = frozenset(("none", "missing", ".", "-", "--", "–", "—", *_OF_STATA))
"""These may be levels of a category, so they mean a missing value only in other columns."""
TRUTHS = {"false": 0.0, "true": 1.0}

_ERROR = re.compile(r"#[¡¿]?[^\W\d][\w/. ]{1,14}[!?]|#\w/\w|#nv|#yok|#hiányzik|#není_k_dispozici")
"""Such as #DIV/0!, #NAME? and #N/A, in a spreadsheet of any language: #WERT!, #¿NOMBRE? or #N/D."""
_HALVES_OF_A_DAY = frozenset(("am", "pm", "a.m.", "p.m."))
"""These are no units, since 12 pm is before 1 pm."""
_LONGEST_NUMBER = 400
_SIMPLE = re.compile(r"-?[0-9]+(?:(?P<mark>[.,])(?P<decimals>[0-9]+))?")
# A whole number is plain digits, or has groups of three (1,234,567), or the Indian groups of two (12,34,567).
_WHOLE = r"(?:\d+|[1-9]\d{{0,2}}(?:[{group} '’]\d{{3}})+|[1-9]\d?(?:[{group}]\d\d)+[{group}]\d{{3}})"
_DIGITS = r"(?:" + _WHOLE + r"(?:[{mark}]\d*)?|[{mark}]\d+)(?:[eE][+-]?\d+)?"
_FORTRAN = re.compile(r"[+-]?(?:[0-9]+\.[0-9]*|\.[0-9]+)[dD][+-]?[0-9]+")
"""The exponent of a double. Without a point it could be a code, such as 3D-01."""
_CURRENCY = r"[$€£¥₹₩₽]|[A-Z]{{1,2}}\$|(?:USD|EUR|GBP|CHF|JPY)(?= )"
# The minus sign may stand before the currency, after it, or after the digits.
_AMOUNT = (
    rf"(?P<sign>[+-]?) ?(?P<currency>{_CURRENCY})? ?(?P<late_sign>-?)(?P<digits>{_DIGITS})"
    r"(?P<last_sign>-?)(?: ?(?P<unit>[%$€£¥°]|°[CF])| (?![eE][+-]?\d)(?P<word>[^\W\d][^\s]{{0,11}}))?"
)
_AMOUNTS = {".": re.compile(_AMOUNT.format(group=",", mark=".")), ",": re.compile(_AMOUNT.format(group=".", mark=","))}
_ACCOUNTANTS_ZERO = re.compile(r"[$€£¥₹₩₽] *-|- *[$€£¥]")
_MONTH = (
    r"(?:jan|feb|mar|apr|may|jun|jul|aug|sept?|oct|nov|dec|"
    r"january|february|march|april|june|july|august|september|october|november|december)\.?"
)
_DAYS = (
    r"\d{4}[-/.]\d\d?[-/.]\d\d?",
    r"\d{4}-(?:0[1-9]|1[0-2])",
    r"\d\d?(?P<between>[-/.])\d\d?(?P=between)(?:\d\d|\d{4})",
    rf"(?:\d\d?\.?[- ])?{_MONTH},?[- ](?:\d\d|\d{{4}})",
    rf"\d\d?{_MONTH}\d{{4}}",
    rf"{_MONTH}[- ]\d\d?(?:st|nd|rd|th)?,?[- ]\d{{4}}",
)
_QUARTER = re.compile(r"(?:(?:1[6-9]|20)\d\d[- :]?Q[1-4]|Q[1-4][- /]?(?:1[6-9]|20)\d\d)", re.IGNORECASE)
_TIME = r"(?:[T ,]+\d\d?:\d\d(?::\d\d(?:\.\d+)?)? ?(?:[ap]m)? ?(?:Z|UTC|[+-]\d\d:?\d\d)?)?"
_DATE = re.compile(rf"(?:[a-z]+day, |[a-z]{{3}}, )?(?:{'|'.join(_DAYS)}){_TIME}", re.IGNORECASE)


class StoredNumber(str):
    """The text of a number that a workbook or a pandas table held as a number. No decimal mark applies to it."""


class Amount(NamedTuple):
    """A number, and the currency or unit that was written with it. The value of 5% is 0.05."""

    value: float
    unit: str = ""


NO_AMOUNT = Amount(math.nan)


def text_of(cell: Any) -> str:
    """A cell of a workbook or a pandas table, as the text that a CSV file would hold."""
    if isinstance(cell, Fraction):
        cell = float(cell)
    if isinstance(cell, numbers.Real | Decimal) and not isinstance(cell, bool):
        return StoredNumber(str(cell).removesuffix(".0"))
    if isinstance(cell, datetime.datetime):
        return str(cell).removesuffix(" 00:00:00")
    return "" if cell is None else str(cell).strip()


def amount_of(text: str, mark: str) -> Amount:
    """The number in a cell, read with that decimal mark, or `NO_AMOUNT`."""
    if isinstance(text, StoredNumber):
        return Amount(float(text))
    if len(text) > _LONGEST_NUMBER:
        return NO_AMOUNT
    simple = _SIMPLE.fullmatch(text)
    if simple is not None:  # most cells are, and this is ten times as fast
        if simple["mark"] in (None, mark):
            return Amount(float(text.replace(",", ".")))
        if len(simple["decimals"]) != 3:
            return NO_AMOUNT
    if _FORTRAN.fullmatch(text):
        text = text.lower().replace("d", "e")
    if not set(text) & set("⁰¹²³⁴⁵⁶⁷⁸⁹₀₁₂₃₄₅₆₇₈₉"):  # 10² is not 102
        text = unicodedata.normalize("NFKC", text)
    text = text.replace("−", "-").replace("–", "-").removeprefix("'")
    if text.lstrip("+-").casefold() in ("inf", "infinity", "∞"):
        return Amount(math.inf)
    if text.startswith("(") and text.endswith(")"):  # an accountant's negative number
        text = "-" + text[1:-1]
    if _ACCOUNTANTS_ZERO.fullmatch(text):
        text = text.replace("-", "0")
    found = _AMOUNTS[mark].fullmatch(" ".join(text.split()))
    if found is None or (found["word"] or "").casefold() in _HALVES_OF_A_DAY:
        return NO_AMOUNT
    signs = found["sign"] + found["late_sign"] + found["last_sign"]
    if len(signs) > 1:
        return NO_AMOUNT
    value = float(signs + re.sub(rf"[^\deE+{mark}-]", "", found["digits"]).replace(",", "."))
    unit = (found["currency"] or "") + (found["unit"] or found["word"] or "")
    return Amount(float(f"{value / 100:.15g}") if unit == "%" else value, unit)


def is_missing(text: str) -> bool:
    folded = text.casefold()
    return folded in MISSING or (folded.startswith("#") and _ERROR.fullmatch(folded) is not None)


def is_date(text: str) -> bool:
    return len(text) < 60 and (_DATE.fullmatch(text) or _QUARTER.fullmatch(text)) is not None


def first_day_of_quarter(text: str) -> str | None:
    """1974-04-01 for 1974Q2 or Q2 1974, and None for any text that is no quarter."""
    if not _QUARTER.fullmatch(text):
        return None
    before, _, after = text.upper().partition("Q")
    year = before[:4] or after[-4:]
    return f"{year}-{3 * int(after[0]) - 2:02}-01"


def is_value(text: str) -> bool:
    """Whether a cell holds a number, with either decimal mark, or a date."""
    return is_date(text) or any(not math.isnan(amount_of(text, mark).value) for mark in _AMOUNTS)


def is_word(text: str) -> bool:
    """Whether a cell holds neither a number, nor a date, nor a sign for a missing value."""
    return not (is_missing(text) or text.casefold() in MISSING_AMONG_NUMBERS or is_value(text))


def level_of(text: str) -> str:
    """A category's level. Programs spell truth values and whole numbers in several ways, which are one level."""
    if text.casefold() in TRUTHS:
        return text.casefold()
    if re.fullmatch(r"-?\d+\.0+", text) and not text.endswith(".000"):  # 1.000 may be a thousand
        return text.partition(".")[0]
    return unicodedata.normalize("NFC", " ".join(text.split()))


def name_of(text: str) -> str:
    """A column's name. A line break in it is a space."""
    return " ".join(filter(None, map(str.strip, text.splitlines())))


def folded(name: str) -> str:
    """A name without its letter case and spacing. An underscore is a space.

    A leading "# " does not count, since at the start of a file it cannot be told from NumPy's mark of a header.
    """
    return " ".join(unicodedata.normalize("NFKC", name).replace("_", " ").split()).casefold().removeprefix("# ")


def listed(names: Any, most: int = 12) -> str:
    """Some names or row numbers, cut short, for a message."""
    texts = [str(name) if len(str(name)) <= 40 else str(name)[:37] + "..." for name in names[:most]]
    return ", ".join(texts) + (f" and {len(names) - most:,} more" if len(names) > most else "")
