"""What a column of a table holds: numbers, dates, a category, or something that is no input.

`derive fit` regresses a response on a table's other columns, and takes the table as the user has it. An id or a saved
index among the inputs would spoil the fit, and so would numbers that were read as levels. `kind_of` and
`reason_to_leave_out` decide what a column is from its cells and its name. `values_of` then turns the cells into the
numbers that the regression takes, with one 0/1 indicator for each level of a category. A lone word among numbers is
taken for a slip of the hand, and is refused with its row and column.

`mark` is the table's decimal mark, "." or ",".
"""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from enum import StrEnum

import numpy as np

from derive.errors import InputError, quoted
from numerics.data import spelling
from numerics.data.cells import Cells, Mask, Numbers
from numerics.data.dates import days_of
from numerics.data.variables import Column, Kind

MAX_LEVELS = 100
"""Of a column that is taken for a category without being asked for."""

_NEARLY_ALL = 0.8
"""A column of text holds labels, such as names, if it has more different texts than this fraction of its cells."""
_FEW_LEVELS = 12
_MOST_SLIPS = 8
"""A column of whole numbers with more different words than this holds codes, and no measurements."""
_INDEX_NAME = re.compile(r"(unnamed: \d+(\.\d+)?)?")
_EARLIER_INDEX_NAME = re.compile(r"unnamed: 0(\.\d+)?|\.\.\.1")
"""The names that pandas and readr give to a saved index when they read a file."""
_LABEL_NAME = re.compile(r"(.* )?id|index|level 0|idx|row( ?names?| number)?|obs|no\.?|nr\.?|#|serial( number)?")
_MEASUREMENT = re.compile(r"[<>~≤≥]? ?-?\d+[.,]\d+[^\W\d]{0,3}")
"""Such as <0.5 or 1.5kg. A column of these is not one of labels, and its first cell that is no number is named."""
_CURRENCY_SIGN = re.compile(r"(US|[ACR])?\$|[€£¥₹₩₽]")
"""Some cells of a column may lack it. With a multiple, as in $1.2 M, they would be on another scale."""
_DATE_NAME = re.compile(r"\b(date|datum|fecha|day)\b")
_REMARKS_NAME = re.compile(r"(notes?|remarks?|comments?)")


class NoInput(StrEnum):
    """Why a column is left out, as a note says it."""

    EMPTY = "empty"
    INDEX = "a saved index"
    LABELS = "labels"
    REMARKS = "remarks"
    DATES = "dates, which --inputs can ask for as days"
    ONE_LEVEL = "a single level"
    MANY_LEVELS = f"over {MAX_LEVELS} levels, which --categories can ask for"


def is_index(cells: Cells) -> bool:
    """Whether the column has no name, as pandas and R save an index, or the one that pandas gives to such a column."""
    return _INDEX_NAME.fullmatch(spelling.folded(cells.name)) is not None


def is_numbering(cells: Cells, mark: str) -> bool:
    """Whether the column has a name such as "id", and a different whole number in each row."""
    name = spelling.folded(re.sub(r"(?<=[a-z])(?=I[Dd]$)|\.(?=\w)", " ", cells.name))
    if not (_LABEL_NAME.fullmatch(name) and cells.is_mostly_numbers(mark)):
        return False
    values = cells.numbers(mark)
    values = values[np.isfinite(values)]
    return bool((values % 1 == 0).all()) and len(set(values.tolist())) == len(values)


def may_be_serial_dates(cells: Cells, mark: str) -> bool:
    """Whether the numbers are those by which a spreadsheet holds the days from 1990 to 2050."""
    values = cells.numbers(mark)
    values = values[np.isfinite(values)]
    return bool(len(values) and values.min() >= 32_874 and values.max() <= 55_153 and (values % 1 == 0).all())


def kind_of(cells: Cells, mark: str) -> Kind:
    """The kind of a column that is in use. Text is a category here, however many its levels."""
    if cells.is_missing.all():
        return Kind.NUMBER
    if cells.is_mostly_numbers(mark) and not cells.is_word(mark).any() and len(cells.units(mark)) <= 1:
        return Kind.NUMBER
    counts = Counter(text for text, is_missing in zip(cells.texts, cells.is_missing, strict=True) if not is_missing)
    if 2 * sum(count for text, count in counts.items() if spelling.is_date(text)) > counts.total():
        return Kind.DATE
    measurements = sum(count for text, count in counts.items() if _MEASUREMENT.fullmatch(text))
    if not cells.is_mostly_numbers(mark) and 2 * measurements <= counts.total():
        return Kind.CATEGORY
    return Kind.CATEGORY if _only_looks_numeric(cells, counts, mark) else Kind.NUMBER


def _only_looks_numeric(cells: Cells, counts: Counter[str], mark: str) -> bool:
    """Whether a column of mostly numbers, with some words or several units, holds levels or codes."""
    words = [text for text in counts if spelling.is_word(text)]
    units = cells.units(mark)
    if len(counts) <= _FEW_LEVELS and all(counts[text] > 1 for text in words or counts):
        return True  # levels such as 1, 2 and "3+", or "1 day" and "2 weeks"
    values = cells.numbers(mark)
    are_whole = bool((values[np.isfinite(values)] % 1 == 0).all())
    return are_whole and max(len(words), len(units)) > _MOST_SLIPS  # tickets such as 1601 and "PC 17", or addresses


def reason_to_leave_out(columns: Sequence[Cells], position: int, mark: str) -> NoInput | None:
    """Why the column at that position is no input unless the user names it, or None if it is an input."""
    cells = columns[position]
    if cells.is_missing.all():
        return NoInput.EMPTY
    # An index may have several levels, and a table that is saved again keeps its earlier index as a column.
    if all(map(is_index, columns[position::-1])) or _EARLIER_INDEX_NAME.fullmatch(spelling.folded(cells.name)):
        return NoInput.INDEX
    if is_numbering(cells, mark):
        return NoInput.LABELS
    kind = kind_of(cells, mark)
    has_name_of_date = _DATE_NAME.search(spelling.folded(cells.name)) is not None
    if kind is Kind.DATE or (has_name_of_date and may_be_serial_dates(cells, mark)):
        return NoInput.DATES
    if not cells.name and kind is Kind.NUMBER:
        raise InputError(f"column {position + 1} has no name; name it, or list the --inputs")
    if kind is Kind.NUMBER:
        return None
    filled = int(np.count_nonzero(~cells.is_missing))
    levels = len(levels_of(cells))
    if 2 * filled < len(cells.rows) or not cells.name or _REMARKS_NAME.fullmatch(spelling.folded(cells.name)):
        return NoInput.REMARKS
    if levels == 1:
        return NoInput.ONE_LEVEL
    if levels > _NEARLY_ALL * filled:
        return NoInput.LABELS
    return NoInput.MANY_LEVELS if levels > MAX_LEVELS else None


def is_missing(cells: Cells, kind: Kind, mark: str) -> Mask:
    if kind is Kind.CATEGORY:
        return cells.is_missing
    return np.asarray(np.isnan(cells.numbers(mark)) & ~cells.is_word(mark))


def levels_of(cells: Cells) -> tuple[str, ...]:
    """A category's levels in order, each in its most frequent spelling. Numbers are sorted by value."""
    counts = Counter(
        spelling.level_of(text) for text, gap in zip(cells.texts, cells.is_missing, strict=True) if not gap
    )
    keeps_case = _are_genotypes(counts)
    spellings: dict[str, str] = {}
    for level, _ in sorted(counts.items(), key=lambda entry: (-entry[1], entry[0])):
        spellings.setdefault(level if keeps_case else _key(level), level)
    levels = sorted(spellings.values(), key=lambda level: (level.casefold(), level))
    for mark in ".,":
        values = {level: spelling.amount_of(level, mark).value for level in levels}
        if not np.isnan(list(values.values())).any():
            return tuple(sorted(levels, key=values.__getitem__))
    return tuple(levels)


def other_spellings(cells: Cells, levels: tuple[str, ...]) -> list[str]:
    """The texts that are taken for a level in another spelling, each with that level."""
    texts = map(spelling.level_of, cells.texts)
    pairs = set(zip(texts, level_places(cells, levels).astype(int).tolist(), strict=True))
    return sorted(f"{text} as {levels[place]}" for text, place in pairs if text != levels[place])


def _key(level: str) -> str:
    """What the spellings of one level share. Yes, yes and "yes." are one level, but the codes Aa and AA are two."""
    words = unicodedata.normalize("NFKC", level).removesuffix(".")
    if len(words) > 2 and words.replace(" ", "").isalpha():
        return words.casefold()
    return level.casefold() if len(level) > 2 or level.casefold() in ("no", "ok") else level


def _are_genotypes(levels: Iterable[str]) -> bool:
    """Whether every level is made of pairs of one letter, such as AaBb and A/a, whose letter case has a meaning."""
    alleles = (re.sub(r"[ /|;_-]", "", level) for level in levels)
    return all(letters.isalpha() and letters[::2].casefold() == letters[1::2].casefold() for letters in alleles)


def values_of(cells: Cells, column: Column, mark: str) -> Numbers:
    """The column as numbers: a row for each cell, none of which is missing, and a column for each variable."""
    if column.kind is Kind.CATEGORY:
        return np.asarray(level_places(cells, column.levels)[:, None] == np.arange(len(column.levels)), np.float64)
    if column.kind is Kind.DATE:
        return days_of(cells)[:, None]
    return _numbers(cells, mark, column.unit)[:, None]


def check_percentages(cells: Cells, column: Column, mark: str, *, largest: float) -> None:
    """Refuse new rows whose percent signs differ from the fit's.

    5% is 0.05, so new rows that drop or add the sign may be off by a factor of 100.
    They are read only if the side without the sign holds proportions. `largest` is the size of the fit's values.
    """
    units = cells.units(mark)
    if column.unit == "%" and "%" not in units:
        is_larger = np.abs(cells.numbers(mark)) > largest
        if is_larger.any():
            cause = f"{cells.describe(int(is_larger.argmax()))}, but the fit had that column in percent"
            raise InputError(f"{cause}; write its values with the sign %")
    if not column.unit and "%" in units and largest > 1:
        cause = f"{cells.describe(units['%'])}, but the fit had plain numbers of up to {largest:.3g} in that column"
        raise InputError(f"{cause}; write its values as the fit had them, without the sign %")


def level_places(cells: Cells, levels: tuple[str, ...]) -> Numbers:
    """For each cell, the index of its level among the `levels`. An unknown level is refused."""
    key = str if _are_genotypes(levels) else _key
    known = {key(level): place for place, level in enumerate(levels)}
    places = {text: known.get(key(spelling.level_of(text)), -1) for text in set(cells.texts)}
    found = np.array([places[text] for text in cells.texts], np.float64)
    if (found < 0).any():
        cause = f"{cells.describe(int(found.argmin()))}, a level that the fit has not seen"
        raise InputError(f"{cause}; use one of {spelling.listed(levels)}, or fit again with such rows")
    return found


def _numbers(cells: Cells, mark: str, known_unit: str) -> Numbers:
    """The cells as finite numbers in one unit. `known_unit` is the unit that the column had in the fit, if any."""
    values = cells.numbers(mark)
    if np.isnan(values).all() and all(text.casefold() in spelling.TRUTHS for text in cells.texts):
        return np.array([spelling.TRUTHS[text.casefold()] for text in cells.texts], np.float64)
    wrong = np.flatnonzero(~np.isfinite(values))
    if wrong.size:
        more = f" ({wrong.size - 1:,} more in that column)" if wrong.size > 1 else ""
        remedy = "correct it, or empty the cell" if wrong.size < len(values) else "write the column in plain numbers"
        raise InputError(f"{cells.describe(wrong[0])}, which is not a finite number{more}; {remedy}")
    units = cells.units(mark)
    omits_a_currency_sign = "" in units and _CURRENCY_SIGN.fullmatch(" ".join(filter(None, units)))
    if len(units) > 1 and not omits_a_currency_sign:
        first, second = list(units.values())[:2]
        cause = f"{cells.describe(first)}, but row {cells.rows[second]} has {quoted(cells.text(second))}"
        raise InputError(f"{cause}; write the whole column in one unit")
    for unit, place in units.items():
        if known_unit and unit not in ("", known_unit):
            cause = f"{cells.describe(place)}, but the fit had that column in {quoted(known_unit)}"
            raise InputError(f"{cause}; convert it to that unit")
    return values
