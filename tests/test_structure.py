import ast
import contextlib
import re
import shlex
import subprocess
import sys
from graphlib import TopologicalSorter
from pathlib import Path

import grimp
import pytest
import sympy as sp

import derive
import numerics
from numerics.cli.main import main

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", ROOT / "examples" / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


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


def test_help_imports_nothing_heavy():
    code = "import sys; from numerics.cli.main import main; main(['table', '--help']); print(*sys.modules)"
    output = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert "--pivot" in output
    assert not {"sympy", "numpy", "scipy", "flint", "matplotlib"} & set(output.split())


@pytest.mark.parametrize("package", [derive, numerics])
def test_every_public_name_exists_and_is_in_the_manual(package):
    manual = "".join(page.read_text(encoding="utf-8") for page in PAGES)
    for name in package.__all__:
        assert getattr(package, name).__doc__
        assert re.search(rf"\b{name}\b", manual), name


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_manuals_examples_run_and_its_links_lead_somewhere(page, tmp_path):
    text = page.read_text(encoding="utf-8")
    for target in re.findall(r'(?:\]\(|src=")([^)#"]+)', text):
        assert (page.parent / target).exists()
    namespace = {}
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    with contextlib.chdir(tmp_path):
        for language, name, block in re.findall(r"```(\w+) ?(\S*)\n(.*?)```", text, re.DOTALL):
            if name:
                Path(name).write_text(block, encoding="utf-8")
            if language == "python":
                exec(block, namespace)
            for line in re.findall(r"^derive (.*)", block, re.MULTILINE):
                assert main(shlex.split(line, comments=True)) == 0, line


def files_named_in(text):
    for folder, names in re.findall(r"`([a-z_/]+/)\{?([a-z_,]+)\}?\.py`", text):
        yield from (folder + name + ".py" for name in names.split(","))


def test_the_manual_lists_all_that_the_checker_imports():
    section = (
        (ROOT / "docs" / "proofs.md").read_text(encoding="utf-8").split("## The trusted code")[1].split("\n## ")[0]
    )
    ridge = ", ".join(f"numerics.ridge.sup_norm.{name}" for name in ("branch_and_bound", "existence", "shared_kinks"))
    code = f"import sys, numerics.proofs.certificate, {ridge}; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    files = {name.replace(".", "/") + ".py" for name in loaded}
    assert {name for name in files if (ROOT / name).is_file()} == set(files_named_in(section))
    assert not {"sympy", "mpmath"} & set(loaded)
