"""Arrays of numbers are written exactly as each of their numbers is by itself."""

import numpy as np
import pytest
from mpmath import mpf

from derive.formulas.values import exact_value
from numerics.results.parameter_texts import look_alike, parameter_writer
from numerics.support.decimal_arrays import fixed_texts, shortest_texts, significant_texts
from numerics.support.decimals import exact_decimal, fixed, significant
from numerics.support.values import as_values


def awkward_floats(digits):
    """Random floats of all sizes, and the ties, powers of ten and carries for so many digits with their neighbours."""
    generator = np.random.default_rng(digits)
    figures = generator.integers(10 ** min(digits - 1, 17), 10 ** min(digits, 18), 60)
    exponents = generator.integers(-25, 8, 60)
    ties = [float(f"{each}5e{exponent}") for each, exponent in zip(figures, exponents, strict=True)]
    edges = [
        float(f"{head}e{k}") for head in ("1", "9." + "9" * (digits - 1) + "5") for k in (*range(-7, 18), -279, 279)
    ]
    special = np.array([*ties, *edges, *np.arange(1, 40) / 16])
    near = [special, np.nextafter(special, 0), np.nextafter(special, np.inf)]
    spread = [10 ** generator.uniform(-reach, reach, 100) for reach in (6, 308)]
    sizes = np.concatenate([*near, *spread, [0, 0, 0, 5e-324, 1.7e308]])
    return sizes * generator.choice([-1, 1], len(sizes))


def decoded(texts):
    return [text.decode() for text in texts.tolist()]


@pytest.mark.parametrize("digits", [1, 2, 6, 10, 13, 15, 20])
def test_significant_digits(digits):
    values = np.append(awkward_floats(digits), [np.inf, -np.inf])
    assert decoded(significant_texts(values, digits)) == [significant(mpf(x, prec=53), digits) for x in values]


@pytest.mark.parametrize("places", [0, 1, 3, 14, 30, 400])
def test_decimal_places(places):
    values = np.append(awkward_floats(3), [np.inf, -np.inf])
    assert decoded(fixed_texts(values, places)) == [fixed(mpf(x, prec=53), places) for x in values]


@pytest.mark.parametrize("digits", [3, 14, 15])
def test_shortest_decimals(digits):
    values = awkward_floats(digits)
    assert decoded(shortest_texts(values)) == [exact_decimal(exact_value(x), 6) for x in values.tolist()]


def test_known_texts():
    values = np.array([0.125, 0.375, -0.0, 9.996, -1.5e-7, 1234.0])
    assert decoded(significant_texts(values, 2)) == ["0.12", "0.38", "0", "10", "-1.5e-7", "1.2e3"]
    assert decoded(fixed_texts(values, 1)) == ["0.1", "0.4", "0.0", "10.0", "0.0", "1234.0"]
    assert decoded(significant_texts(values[:0], 2)) == []


@pytest.mark.parametrize("digits", [6, 14, 24])
@pytest.mark.parametrize(
    "text",
    [
        "0.5:10:58",
        "-3:2e7:61",
        "1/3:8/3:22",
        "1:1+2^-40:33",
        "1e-20:7:43",
        "1e-400:3.1e-400:7",
        "1e-3:1e3:61:log",
        "1/8:512:25:log",
        "sqrt(2):4*sqrt(2):9:log",
        "2:2:5:log",
        "1-pi:3+3*pi:21",
        "pi:1/4:9",
        "1/3,0.25,pi,1/3",
    ],
)
def test_a_parameters_values(text, digits):
    values = as_values(text)
    count = values.floats.size
    expected = [exact_decimal(values.exact(index), digits) for index in range(count)]
    assert decoded(parameter_writer(values, digits, count)(np.arange(count))) == expected
    distinct = set(map(values.exact, range(count)))
    assert look_alike(values, digits, count) == (len(set(expected)) < len(distinct))
