"""Chooses between a linear and a logarithmic scale for a figure's axis, and labels the ticks.

The choice follows the values, unless the user has asked for a scale. A parameter's values were chosen by the user, so
their spacing shows which scale was meant. For an output, only its range counts. In the names here, `places` are a
parameter's values and `heights` are an output's.

For example, the parameter values 1, 2, 4, 8 get a logarithmic axis, and 1, 2, 3, ..., 8 a linear one.
"""

import math
from itertools import takewhile
from typing import Any

import numpy as np

from derive.errors import InputError
from derive.formulas.spelling import say_how_read
from numerics.results.layout import latex_number

# Ratios of the greatest value on an axis to the least, all chosen for looks. An axis is logarithmic from the first
# ratio on if its values have a constant ratio, and from the second on if they are only more even in logarithms.
_LEAST_RATIO_IF_GEOMETRIC = 5
_LEAST_RATIO_IF_UNEVEN = 20
_WIDE_RATIO = 300  # an axis this long has enough powers of ten for ticks
_RATIO_FOR_FEW_TICKS = 8  # beyond this, ticks at 1, 2 and 5 times a power of ten are enough

_LARGEST_EXPONENT = 308  # of float64


def scale_of_places(places: Any) -> str:
    """The scale for a parameter's sorted values: "log" if their range is wide and their logarithms are more even."""
    if len(places) < 3 or places[0] <= 0 or places[-1] < _LEAST_RATIO_IF_GEOMETRIC * places[0]:
        return "linear"
    logs = np.log(places)
    is_geometric = np.ptp(np.diff(logs)) < 1e-9  # the ratios are equal but for rounding
    if is_geometric:
        return "log"
    if places[-1] >= _LEAST_RATIO_IF_UNEVEN * places[0] and _widest_gap(logs) < _widest_gap(places):
        return "log"
    return "linear"


def _widest_gap(values: Any) -> Any:
    """The widest gap between sorted values, as a fraction of their range."""
    return np.diff(values).max() / np.ptp(values)


def scale_of_heights(heights: Any) -> str:
    """The scale for an output's values: "log" if they are positive and span several powers of ten."""
    spans_decades = heights.size and heights.min() > 0 and heights.max() > _WIDE_RATIO * heights.min()
    return "log" if spans_decades else "linear"


def chosen_scale(asked: str | None, usual: str, values: Any) -> str:
    """The scale that the user asked for, if the values allow it, or else the `usual` one."""
    if asked == "log" and not (values > 0).any():
        raise InputError("a logarithmic axis needs positive values; use a linear one")
    if asked == "log" and (values <= 0).any():
        say_how_read("values that are not positive are left out of a logarithmic scale")
    return asked or usual


def log_ticks(lower: float, upper: float) -> list[float]:
    """Round numbers for the ticks of a logarithmic axis that is too short for powers of ten alone; otherwise none."""
    if not 0 < lower < upper < _WIDE_RATIO * lower:
        return []
    steps = (1, 2, 5) if upper > _RATIO_FOR_FEW_TICKS * lower else (1, 1.5, 2, 3, 5, 7)
    powers = range(math.floor(math.log10(lower)), _LARGEST_EXPONENT)
    candidates = (float(f"{step}e{power}") for power in powers for step in steps)
    # The slack keeps a tick that misses an end of the axis only by rounding.
    up_to_the_end = takewhile(lambda tick: tick <= upper * 1.001, candidates)
    return [tick for tick in up_to_the_end if tick >= lower * 0.999]


def tick_label(value: float) -> str:
    """A tick's value as LaTeX mathematics, which Matplotlib and pgfplots both read."""
    text, _, exponent = f"{value:.10g}".partition("e")
    if exponent:
        text += f"e{int(exponent)}"  # without a plus sign or leading zeros
    return f"${latex_number(text)}$"
