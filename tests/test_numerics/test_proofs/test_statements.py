"""A certificate of a best value or of a list of boundaries is valid only if what it states is true."""

import copy
from fractions import Fraction

import numpy as np
import pytest
import sympy as sp
from helpers.mutations import mutations
from helpers.two_phases import two_phases

import derive
import numerics

X = sp.Symbol("x", real=True)
TWO_DIPS = (X - 1) ** 2 * (X - 3) ** 2 - X / 10
THREE_ZEROS = (X - 1) * (X - 2) * (X - 3)


def valid_mutations(*starts):
    """Each certificate that is one change from a start, is valid, and shows the first start's model."""
    honest = numerics.check(starts[0])
    assert honest.valid
    assert not any(map(numerics.check, starts[1:]))
    for start in starts:
        for path, mutated in mutations(start):
            try:
                result = numerics.check(mutated)
            except derive.InputError:
                continue
            if result.valid and (result.formulas, result.whole) == (honest.formulas, honest.whole):
                yield path, mutated, result.box


def widened(certificate, name, lower, upper):
    return {**certificate, "box": {name: [lower, upper]}}


def is_true_of(cost, stated, ends, is_whole):
    """Whether a stated optimum is that of a polynomial, by exact algebra."""
    if stated["goal"] == "maximize":
        cost = -cost
    inside = range(ends.lower, ends.upper + 1) if is_whole else sp.real_roots(cost.diff(X))
    candidates = {sp.S(x) for x in (ends.lower, ends.upper, *inside) if ends.lower <= x <= ends.upper}
    costs = {x: cost.subs(X, x).evalf(60) for x in candidates}
    least = min(costs.values())
    lower, upper = (sp.S(end).evalf(60) for end in stated["cost"])
    place = sp.S(stated["place"]["x"])
    radius = sp.S(stated["radii"].get("x", 0))
    is_near = [abs(x - place).evalf(60) <= radius for x in candidates if costs[x] == least]
    return lower <= least <= upper and (any(is_near) if stated["core"] is None else all(is_near))


@pytest.mark.sweep(one_in=2)
@pytest.mark.parametrize(
    ("cost", "is_whole", "interval", "wider"),
    [
        (TWO_DIPS, False, "1/2..2", ("1/2", "4")),
        (TWO_DIPS, False, "3/2..2", ("1/2", "2")),
        ((X - 1) ** 2 * (X - 3) ** 2 * (5 - X), False, "1/2..4", ("1/2", "6")),
        (TWO_DIPS, True, "0..2", ("0", "4")),
    ],
    ids=["inside", "at an end", "tied", "whole"],
)
def test_a_mutated_optimum_is_true_or_invalid_or_shows_the_change(cost, is_whole, interval, wider, typed):
    domain = f'{{domain = "(-inf, inf)", integer = {str(is_whole).lower()}}}'
    model = typed(f'[parameters]\nx = {domain}\n[outputs]\nf = "{cost}"')
    honest = numerics.optimize(model, {"x": interval}, 6, certify=True, minimize="f").certificate
    count = 0
    for path, mutated, box in valid_mutations(honest, widened(honest, "x", *wider)):
        assert is_true_of(cost, mutated["optimum"], box["x"], is_whole), path
        count += 1
    assert count


def test_a_mutated_list_of_boundaries_is_true_or_invalid_or_shows_the_change(tmp_path):
    model = two_phases(tmp_path, THREE_ZEROS)
    honest = numerics.boundary(model, "x", {"x": "0.9..1.1"}, 6, certify=True).certificate
    count = 0
    for path, mutated, box in valid_mutations(honest, widened(honest, "x", "9/10", "7/2")):
        zeros = [zero for zero in (1, 2, 3) if box["x"].lower < zero < box["x"].upper]
        enclosures = [map(Fraction, change["enclosure"]) for change in mutated["boundaries"]["changes"]]
        assert all(lower < zero < upper for zero, (lower, upper) in zip(zeros, enclosures, strict=True)), path
        phases = [stretch["phase"] for stretch in mutated["boundaries"]["stretches"]]
        assert phases == ["low", "high"], path
        count += 1
    assert count


def test_a_core_with_three_zeros_is_not_one_boundary(tmp_path):
    """The margin has the right signs at both ends, so only its slope can give the forgery away."""
    model = two_phases(tmp_path, THREE_ZEROS)
    forged = numerics.boundary(model, "x", {"x": "0.5..1.5"}, 6, certify=True).certificate
    above = numerics.boundary(model, "x", {"x": "3.5..4"}, 6, certify=True).certificate
    (change,) = forged["boundaries"]["changes"]
    forged["box"]["x"][1] = "4"
    change["core"][1] = "7/2"
    forged["parts"][1] = above["parts"][0]
    assert "in part 4" in numerics.check(forged).message


@pytest.mark.sweep(one_in=1)
@pytest.mark.parametrize("c", [-1.9, -1.1, -0.5, 0.9, 1.2, 2.5])
def test_a_core_needs_a_positive_definite_hessian(c, typed):
    parameters = "".join(f'{name} = "(-inf, inf)"\n' for name in "cxyz")
    model = typed(f'[parameters]\n{parameters}[outputs]\nf = "1 + x^2 + y^2 + 2*z^2 + c*(x*y + 2*y*z - x*z/2)"')
    point = dict.fromkeys("xyz", "0")
    box = {name: ["-1", "1"] for name in "xyz"}
    cells = [{"cells": [{"box": ends, "route": "phases", "bits": 64, "roots": {}}]} for ends in ({}, box)]
    cells[0]["cells"][0]["box"] = {name: ["0", "0"] for name in "xyz"}
    forged = copy.deepcopy(numerics.verify(model, "f > 0", {"c": c, **point}).certificate)
    forged |= {"kind": "optimum", "box": forged["box"] | box, "parts": cells}
    forged["optimum"] = {
        "goal": "minimize", "output": "f", "cost": ["1/2", "1"], "place": point, "core": box,
        "radii": dict.fromkeys("xyz", "1/10"), "slack": "1/1000000", "where_defined": False, "open_ends": [],
    }  # fmt: skip
    hessian = [[2, c, -c / 2], [c, 2, 2 * c], [-c / 2, 2 * c, 4]]
    assert numerics.check(forged).valid == (np.linalg.eigvalsh(hessian).min() > 0)


@pytest.mark.sweep(one_in=1)
@pytest.mark.parametrize(("name", "constant"), [("pi", "pi"), ("exp", "exp(1)")])
def test_a_parameter_does_not_stand_in_for_a_constant_of_its_name(name, constant, typed):
    """Read with the model's names, the claim f >= pi would hold, since f is the parameter."""
    model = typed(f'[parameters]\n{name} = "(0, 1)"\n[outputs]\nf = "{name}"')
    forged = numerics.optimize(model, {name: "1/4..1/2"}, 6, certify=True, minimize="f").certificate
    forged["optimum"] |= {"cost": [constant, constant], "core": None, "slack": "0"}
    cells = [{"box": {name: ["1/4", upper]}, "route": "phases", "bits": 64, "roots": {}} for upper in ("1/4", "1/2")]
    forged["parts"] = [{"cells": [cell]} for cell in cells]
    assert "the model's names" in numerics.check(forged).message


def test_a_cell_outside_a_part_does_not_vouch_for_its_branch(typed):
    """The roots are x > 0 and -4 - x. On the first branch f is least near a = 4, where on the second it is large."""
    source = '[equations]\ne = "x^2 + 4*x = a"\n[unknowns]\nx = "(-inf, inf)"\n[parameters]\na = "(0, 9)"\n'
    model = typed(source + '[outputs]\nf = "(a - 1)^2*(a - 4)^2 - x/4"')
    forged = numerics.optimize(model, {"a": "1/2..2"}, 6, certify=True, minimize="f").certificate
    _, past_the_core = forged["optimum"]["core"]["a"]
    second = numerics.verify(model, "f > -0.3", {"a": f"{past_the_core}..5"}).certificate["cells"]
    for cell in second:
        (centre,) = cell["roots"][""]["centre"]
        cell["roots"][""]["centre"] = [f"{round((-4 - float.fromhex(centre)) * 2**50):#x}p-50"]
    *_, below, above, whole = forged["parts"]
    forged["box"]["a"][1] = "5"
    above["cells"] = below["cells"] + second
    whole["cells"] = numerics.verify(model, "0 < 1", {"a": "1/2..5"}).certificate["cells"]
    assert "outside the box" in numerics.check(forged).message
