"""A derivation's steps as text, Markdown, LaTeX or JSON."""

import json
import textwrap
from collections.abc import Callable, Sequence

from sympy import Basic

from derive.formulas.lines import to_broken_latex
from derive.formulas.printing import escape_latex, to_latex, to_text
from derive.model import Model, Prose, Step
from numerics.results.listing import model_object


def write_steps(format: str, title: Prose, citation: str, steps: Sequence[Step]) -> str:
    return WRITERS[format](title, citation, steps)


def _join(prose: Prose, words: Callable[[str], str], formula: Callable[[Basic], str]) -> str:
    return "".join(words(part) if isinstance(part, str) else formula(part) for part in prose)


def _explanation(step: Step) -> Prose:
    return (*step.reason, *((" Assumed: ", *step.assumption) if step.assumption else ()))


def _inline(formula: Basic) -> str:
    return f"${to_latex(formula)}$"


def _latex_prose(prose: Prose) -> str:
    def words(text: str) -> str:
        escaped = escape_latex(text).replace(" -1", " $-1$")
        return " " * text.startswith(" ") + escaped + " " * text.endswith(" ")

    return _join(prose, words, _inline)


def _text(title: Prose, citation: str, steps: Sequence[Step]) -> str:
    lines = [_join(title, str, to_text), *textwrap.wrap(citation, 100)]
    for number, step in enumerate(steps, 1):
        explanation = _join(_explanation(step), str, to_text)
        lines += ["", f"{number}. {step.title}", textwrap.indent(textwrap.fill(explanation, 97), "   "), ""]
        lines += [f"       {to_text(formula)}" for formula in step.formulas]
    return "\n".join(lines) + "\n"


def _markdown(title: Prose, citation: str, steps: Sequence[Step]) -> str:
    blocks = [f"## {_join(title, str, _inline)}", *filter(None, [citation])]
    for number, step in enumerate(steps, 1):
        blocks += [f"### {number}. {step.title}", _join(_explanation(step), str, _inline)]
        blocks += [f"$${to_broken_latex(formula)}$$" for formula in step.formulas]
    return "\n\n".join(blocks) + "\n"


def _latex(title: Prose, citation: str, steps: Sequence[Step]) -> str:
    heading = [r"% Needs \usepackage{amsmath,amssymb}.", rf"\subsection*{{{_latex_prose(title)}}}"]
    return "\n".join([*heading, latex_steps(citation, steps)])


def latex_steps(citation: str, steps: Sequence[Step], omit: Sequence[int] = (), shown_in: str = "") -> str:
    """`omit` numbers the steps that the reader has already seen in `shown_in`, which is LaTeX."""
    blocks = [escape_latex(citation) + "."] if citation else []
    if omit:
        blocks[-1:] = [" ".join([*blocks[-1:], f"Steps {', '.join(map(str, omit))} are as in {shown_in}."])]
    for number, step in enumerate(steps, 1):
        if number in omit:
            continue
        assumed = rf" \emph{{Assumed:}} {_latex_prose(step.assumption)}" if step.assumption else ""
        formulas = "\n".join(_paired([to_broken_latex(formula) for formula in step.formulas], step.formulas))
        display = f"\\begin{{gather*}}\n{formulas}\n\\end{{gather*}}"
        blocks.append(
            f"\\paragraph{{{number}. {escape_latex(step.title)}.}}\n{_latex_prose(step.reason)}{assumed}\n"
            + (f"{{\\allowdisplaybreaks\n{display}}}" if step.is_long else display if formulas else "")
        )
    return "\n\n".join(blocks) + "\n"


def _paired(written: list[str], formulas: Sequence[Basic]) -> list[str]:
    """Short formulas share a line."""
    lines: list[str] = []
    room = 0
    for latex, formula in zip(written, formulas, strict=True):
        width = len(to_text(formula)) + 8
        if width <= room:
            lines[-1] += rf", \qquad {latex}"
            room -= width
        else:
            lines.append(latex)
            room = 110 - width if width < 55 else 0
    return [line + r" \\" for line in lines[:-1]] + lines[-1:]


def steps_as_json(model: Model, steps: Sequence[Step]) -> str:
    written = [
        {
            "name": step.name,
            "title": step.title,
            "reason": _join(step.reason, str, to_text),
            "assumption": _join(step.assumption, str, to_text),
            "formulas": [{"text": to_text(formula), "latex": to_latex(formula)} for formula in step.formulas],
        }
        for step in steps
    ]
    return json.dumps({**model_object(model), "model": model.name, "steps": written}, indent=2) + "\n"


WRITERS = {"text": _text, "latex": _latex, "markdown": _markdown}
