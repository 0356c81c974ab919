"""The manual's examples run and print what it shows, its links lead somewhere, and its lists are complete.

The blocks of a page run in order, in an empty folder. A block's language says what is done with it:

    any, with title="NAME"   it is saved as that file
    sh                       each command is run
    console                  each command after "$ " is run, and must print the lines below it
    python                   it is run
    pycon                    it is run as a doctest

A command must succeed, unless it ends in "# exit status N". In its output, a line of "..." stands for any lines.
"""

import contextlib
import doctest
import io
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import typer
from helpers.paths import DOCS, EXAMPLES, ROOT

import derive
import numerics
from numerics.cli.commands import app
from numerics.cli.main import main

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", EXAMPLES / "README.md", *sorted(DOCS.glob("*.md"))]
SLOW_PAGES = {"gallery.md", "tutorial.md"}

BLOCK = re.compile(r'^```(\w+)(?: title="(\S+)")?\n(.*?)^```$', re.DOTALL | re.MULTILINE)
PROGRESS = re.compile(r"[\w ]+: [\d,]+ of [\d,]+")
# CI runs these itself, and a test cannot.
SET_UP = ("pip install ", "scripts/test")


def name_of(page):
    return page.relative_to(ROOT).as_posix()


def text_of(page):
    return page.read_text(encoding="utf-8")


def output_of(command):
    """Run a line of the manual, and check its exit status."""
    program, *arguments = shlex.split(command, comments=True)
    if program == "cat":
        return text_of(Path(*arguments))
    if program == "pdflatex":
        return typeset(*arguments)
    assert program == "derive", f"cannot run: {command}"
    printed = io.StringIO()
    with contextlib.redirect_stdout(printed), contextlib.redirect_stderr(printed):
        status = main(arguments)
    stated = re.search(r"# exit status (\d+)$", command)
    assert status == (int(stated[1]) if stated else 0), f"{command}\n{printed.getvalue()}"
    return printed.getvalue()


def typeset(source):
    if not shutil.which("pdflatex"):
        pytest.skip("needs pdflatex")
    run = subprocess.run(["pdflatex", "-halt-on-error", source], input=b"", capture_output=True)
    log = run.stdout.decode(errors="replace")
    assert run.returncode == 0, log
    assert "Overfull" not in log
    assert "(1 page," in log.replace("\n", "")
    return log


def is_shown_by(shown, output):
    pattern = ""
    for line in shown.splitlines():
        if line == "...":
            pattern += r"(?:.*\n)*"
        else:
            pattern += re.escape(line) + "\n"
    lines = [line.rstrip() + "\n" for line in output.splitlines() if not PROGRESS.fullmatch(line)]
    return re.fullmatch(pattern, "".join(lines)) is not None


def run_block(language, block, namespace):
    if language == "sh":
        for command in block.splitlines():
            if not command.startswith(SET_UP):
                output_of(command)
    elif language == "console":
        assert block.startswith("$ ")
        for example in re.split(r"^\$ ", block, flags=re.MULTILINE)[1:]:
            command, shown = example.split("\n", 1)
            output = output_of(command)
            assert is_shown_by(shown, output), f"{command}\n{output}"
    elif language == "python":
        exec(block, namespace)
    elif language == "pycon":
        examples = doctest.DocTestParser().get_doctest(block, namespace, "pycon", None, 0)
        assert not doctest.DocTestRunner().run(examples).failed
    else:
        assert language in ("text", "toml", "latex")


def pages_with_examples():
    for page in PAGES:
        if "```" in text_of(page):
            marks = [pytest.mark.long] if page.name in SLOW_PAGES else []
            yield pytest.param(page, marks=marks, id=name_of(page))


@pytest.mark.parametrize("page", list(pages_with_examples()))
def test_the_examples_run_and_print_what_is_shown(page, in_an_empty_folder):
    text = text_of(page)
    blocks = BLOCK.findall(text)
    assert 2 * len(blocks) == text.count("```"), "a block has no language, or a title in another form"
    Path("examples").symlink_to(EXAMPLES)
    namespace = {}
    for language, title, block in blocks:
        if title:
            Path(title).write_text(block, encoding="utf-8")
        run_block(language, block, namespace)


@pytest.mark.parametrize(
    ("shown", "is_right"),
    [
        ("a 1\nb 2\nc 3\n", True),
        ("...\nb 2\n...\n", True),
        ("...\nb 2\n", False),
        ("...\nb\n...\n", False),
        ("...\nc 3\n...\na 1\n", False),
        ("", False),
    ],
)
def test_an_output_is_compared_by_whole_lines_in_order(shown, is_right):
    assert is_shown_by(shown, "rows: 1 of 3\na 1\nb 2\nc 3\n") == is_right


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_the_links_and_paths_lead_somewhere(page):
    """Anchors are checked when the site is built."""
    text = text_of(page)
    for target in re.findall(r'(?:\]\(|src=")([^)#"]+)', text):
        assert (page.parent / target).exists(), target
    for path in re.findall(r"`((?:derive|numerics|scripts|tests|examples)/[\w./-]+)[` ]", text):
        assert (ROOT / path).exists(), path


def test_the_readme_leads_to_every_page():
    linked = set(re.findall(r"\]\(docs/([\w-]+\.md)", text_of(ROOT / "README.md")))
    assert linked == {page.name for page in DOCS.glob("*.md")}


@pytest.mark.parametrize("package", [derive, numerics], ids=lambda package: package.__name__)
def test_the_api_reference_has_exactly_the_public_names(package):
    listed = re.findall(rf"^::: {package.__name__}\.(\w+)$", text_of(DOCS / "api.md"), re.MULTILINE)
    assert sorted(listed) == sorted(package.__all__)
    for name in listed:
        assert getattr(package, name).__doc__


def test_every_command_and_option_is_in_the_manual():
    manual = "".join(text_of(page) for page in DOCS.glob("*.md"))
    mentioned = set(re.findall(r"(?<![\w-])--?[a-z][a-z-]*", manual))
    for name, command in typer.main.get_command(app).commands.items():
        assert re.search(rf"`{name}\b", text_of(DOCS / "commands.md")), name
        for parameter in command.params:
            spellings = {*parameter.opts, *parameter.secondary_opts}
            if parameter.param_type_name == "option":
                assert spellings & mentioned, spellings


def files_named_in(text):
    for folder, names in re.findall(r"`([a-z_/]+/)\{?([a-z_,]+)\}?\.py`", text):
        yield from (folder + name + ".py" for name in names.split(","))


def test_the_manual_lists_all_that_the_checker_imports():
    section = text_of(DOCS / "proofs.md").split("## The trusted code")[1].split("\n## ")[0]
    ridge = ", ".join(f"numerics.ridge.sup_norm.{name}" for name in ("branch_and_bound", "existence", "shared_kinks"))
    proofs = ", ".join(f"numerics.proofs.{name}" for name in ("optimum", "phase_line", "bayes_phases"))
    code = f"import sys, {proofs}, {ridge}; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    files = {name.replace(".", "/") + ".py" for name in loaded}
    assert {name for name in files if (ROOT / name).is_file()} == set(files_named_in(section))
    assert not {"sympy", "mpmath"} & set(loaded)
