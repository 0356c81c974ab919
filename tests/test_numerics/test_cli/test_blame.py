"""A fault in the engine is not reported as bad input, while the same fault in the user's formula is."""

import ast
from dataclasses import replace
from pathlib import Path

import pytest
import sympy as sp
from helpers.model_files import RIDGE_TABLES, write_model_file

import derive
import numerics
from derive.errors import InputError, InternalError


@pytest.mark.parametrize("fault", [lambda delta: sp.Symbol("stray", real=True), lambda delta: sp.besselj(0, delta)])
@pytest.mark.parametrize("line", ["solve m.toml delta=2", "solve m.toml delta=2 --certify", "table m.toml delta=1,2"])
def test_a_fault_in_a_derivation_is_not_called_bad_input(run, monkeypatch, in_an_empty_folder, line, fault):
    write_model_file(Path("m.toml"), RIDGE_TABLES)
    model = derive.load("m.toml")
    stray = fault(model.symbols["delta"])
    faulty = replace(model, outputs={**model.outputs, "mse": model.outputs["mse"] + stray})
    monkeypatch.setattr("derive.modelfiles.reading.load_file", lambda path: faulty)
    result = run(line)
    assert result.status in (3, 4), result.err


def test_the_same_fault_in_the_users_own_formula_is_bad_input():
    x, y = sp.symbols("x y")
    for formula, hint in ((x + y, "y is not among"), (sp.besselj(0, x), "besselj")):
        with pytest.raises(InputError, match=hint):
            numerics.lambdify(formula, [x])
    assert not issubclass(InternalError, ValueError)


@pytest.mark.parametrize("layer", ["compiler", "quadrature", "posterior", "classes"])
def test_layers_that_never_see_what_was_typed_do_not_blame_the_input(layer):
    for path in (Path(numerics.__file__).parent / layer).rglob("*.py"):
        raised = [node for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))) if isinstance(node, ast.Raise)]
        assert not [node for node in raised if "InputError" in ast.unparse(node)], path
