"""Writes a model's theorem, for `derive show --theorem`, as text, Markdown, LaTeX, JSON or a model file.

`derive/theorems` states the theorem, which is the model's result without its derivation. It is a list of claims, each
made of sentences and displayed formulas. Here the sentences are joined into paragraphs, the displays are numbered and
punctuated, and each claim gets its heading or its LaTeX environment.
"""

import json
from collections.abc import Iterable, Iterator
from itertools import count, groupby

from sympy import Piecewise

from derive.errors import InputError
from derive.formulas.lines import LINE
from derive.formulas.printing import to_latex, to_text
from derive.formulas.widths import width_of
from derive.model import Prose
from derive.theorems.claims import Claim, Part, Shown, listed, say
from derive.theorems.theorem import Theorem
from numerics.results.listing import model_object
from numerics.results.statements import Display, Statement, latex_body, latex_prose, text_prose, write_statement

# In characters. LaTeX cannot break an environment's title, so a longer one opens the text instead.
_LONGEST_TITLE = 44


def write_theorem(format: str, title: Prose, theorem: Theorem) -> str:
    """The theorem in one format. "toml" gives a model file that holds the same equations."""
    if format == "toml":
        model_file = theorem.model_file()
        if model_file is None:
            raise InputError(
                "typed equations cannot hold this system's integrals, lists, phases or inequalities; use another format"
            )
        return model_file
    if theorem.model.citation:
        title = say(title, f"; {theorem.model.citation}")
    titles = [title, *(claim.title for claim in theorem.claims[1:])]
    numbers = count(1)
    bodies = [list(_blocks(claim, numbers, is_typeset=format in ("latex", "markdown"))) for claim in theorem.claims]
    stated = list(zip(theorem.claims, titles, bodies, strict=True))
    if format == "latex":
        environments = dict.fromkeys(claim.standing for claim in theorem.claims)
        lines = [r"% Needs \usepackage{amsmath,amssymb}."]
        lines += [rf"\ifdefined\{name}\else\newtheorem{{{name}}}{{{name.capitalize()}}}\fi" for name in environments]
        return "\n".join([*lines, *(_environment(*each) for each in stated)]) + "\n"
    written = "\n".join(_under_a_heading(*each, "markdown" if format == "markdown" else "text") for each in stated)
    if format != "json":
        return written
    equations = [part.formula for part in theorem.claims[0].parts if isinstance(part, Shown) and part.is_numbered]
    content = {
        "model": theorem.model.name,
        "equations": [{"text": to_text(each), "latex": to_latex(each)} for each in equations],
        "theorem": written,
        "model_file": theorem.model_file(),
    }
    return json.dumps(model_object(theorem.model) | content, indent=2) + "\n"


def _runs(parts: Iterable[Part]) -> list[list[Part]]:
    """The parts, cut into runs of sentences and runs of displays."""
    return [list(run) for _, run in groupby(parts, lambda part: isinstance(part, Shown))]


def _with_next(runs: list[list[Part]]) -> Iterator[tuple[list[Part], list[Part]]]:
    return zip(runs, [*runs[1:], []], strict=True)


def _stop_before(sentences: list[Part]) -> str:
    """The punctuation after a formula: a comma if the sentence goes on, except in "minimise … over"."""
    word = say(sentences)[0] if sentences else ""
    if not (isinstance(word, str) and word[:1].islower()):
        return "."
    return "" if word.startswith("over") else ","


def _run_in(run: list[Part], following: list[Part]) -> list[Part]:
    """A run of displays as part of its sentence, if they all may be and are short; otherwise the run itself."""
    formulas = [part.formula for part in run if isinstance(part, Shown) and part.may_run_in and not part.is_numbered]
    if len(formulas) < len(run) or any(each.has(Piecewise) or width_of(to_latex(each)) > LINE for each in formulas):
        return run
    return [say(listed(formulas), _stop_before(following))]


def _blocks(claim: Claim, numbers: Iterator[int], is_typeset: bool) -> Iterator[Display | Prose]:
    """A claim's paragraphs and displays. In plain text a limit is followed by the name of its output."""
    runs = _runs(claim.parts)
    if is_typeset:
        runs = _runs([part for run, following in _with_next(runs) for part in _run_in(run, following)])
    for run, following in _with_next(runs):
        if not isinstance(run[0], Shown):
            yield say([(" " if place else "", sentence) for place, sentence in enumerate(run)])
            continue
        for part in run:
            assert isinstance(part, Shown)
            display = Display.of(part.formula, next(numbers) if part.is_numbered else None)
            stop = _stop_before(following) if part is run[-1] else ","
            is_named = display.text.startswith(f"{part.output} = ")
            label = f"   [{part.output}]" if part.output and not is_named else ""
            yield display._replace(text=display.text + label, stop=stop, has_moments=False)


def _under_a_heading(claim: Claim, title: Prose, body: Statement, format: str) -> str:
    name = claim.standing.capitalize()
    return write_statement([say(name, " (", title, ").") if title else (f"{name}.",), *body], format)


def _environment(claim: Claim, title: Prose, body: Statement) -> str:
    opening = rf"\begin{{{claim.standing}}}"
    if len(text_prose(title)) > _LONGEST_TITLE:
        opening += rf" \textup{{({latex_prose(title)}).}}"
    elif title:
        opening += f"[{{{latex_prose(title)}}}]"
    # A name that is a word must shrink in an exponent, and stay upright in the environment's italics.
    lines = [line.replace(r"\mbox{", r"\textnormal{") for line in latex_body(body)]
    return "\n".join([opening, r"\sloppy\allowdisplaybreaks", *lines, rf"\end{{{claim.standing}}}"])
