"""Rules that hold for the source as a whole."""

import ast
import subprocess
import sys
from graphlib import TopologicalSorter

import grimp
import sympy as sp
from helpers.paths import ROOT

import derive
import numerics


def nodes_of(package):
    for path in (ROOT / package).rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            yield path, node


def test_derive_has_no_float_in_its_source_or_its_models():
    assert not [path for path, node in nodes_of("derive") if isinstance(getattr(node, "value", None), float)]
    for model in derive.models():
        formulas = [*model.equations.values(), *model.outputs.values(), *(f for s in model.steps for f in s.formulas)]
        assert not any(formula.has(sp.Float) for formula in formulas)


def test_no_files_import_each_other_in_a_circle():
    """Imports inside functions count, and so do those for annotations."""
    graph = grimp.build_graph("derive", "numerics", cache_dir=None)
    imports = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}
    assert len(list(TopologicalSorter(imports).static_order())) > 400  # a circle raises, and names its files


def test_the_workflows_hold_only_the_public_functions():
    defined = [node for _, node in nodes_of("numerics/workflows") if isinstance(node, ast.FunctionDef | ast.ClassDef)]
    assert defined and {node.name for node in defined} <= set(numerics.__all__)


def test_one_point_in_closed_form_imports_none_of_scipys_large_parts():
    command = "main('solve hard-svm delta=2 mu=1'.split())"
    code = f"import sys; from numerics.cli.main import main; {command}; print(*sys.modules)"
    output = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert "separable" in output
    assert not {"scipy.sparse", "scipy.optimize", "scipy.linalg"} & set(output.split())


def test_help_imports_nothing_heavy():
    code = "import sys; from numerics.cli.main import main; main(['table', '--help']); print(*sys.modules)"
    output = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert "--pivot" in output
    assert not {"sympy", "numpy", "scipy", "flint", "matplotlib"} & set(output.split())
