"""Writes a model's derivation, for `derive show` and the report, as text, Markdown, LaTeX or JSON.

A derivation is a list of steps. Each `Step` has a title, a reason, perhaps an assumption, and the formulas that it
arrives at. Titles, reasons and assumptions may be `Prose`: a tuple of strings and inline SymPy formulas.
"""

import json
import textwrap
from collections.abc import Sequence

from derive.formulas.lines import to_broken_latex
from derive.formulas.printing import escape_latex, to_latex, to_text
from derive.model import Model, Prose, Step
from numerics.results.listing import model_object
from numerics.results.statements import latex_prose, markdown_prose, sharing_lines, text_prose

_TEXT_WIDTH = 100
_INDENT = "   "


def write_steps(format: str, title: Prose, citation: str, steps: Sequence[Step]) -> str:
    return WRITERS[format](title, citation, steps)


def _explanation(step: Step) -> Prose:
    """A step's reason, followed by its assumption if it makes one."""
    if step.assumption:
        return (*step.reason, " Assumed: ", *step.assumption)
    return step.reason


def _text(title: Prose, citation: str, steps: Sequence[Step]) -> str:
    lines = [text_prose(title), *textwrap.wrap(citation, _TEXT_WIDTH)]
    for number, step in enumerate(steps, 1):
        explanation = textwrap.fill(text_prose(_explanation(step)), _TEXT_WIDTH - len(_INDENT))
        lines += ["", f"{number}. {step.title}", textwrap.indent(explanation, _INDENT), ""]
        lines += [f"       {to_text(formula)}" for formula in step.formulas]
    return "\n".join(lines) + "\n"


def _markdown(title: Prose, citation: str, steps: Sequence[Step]) -> str:
    blocks = [f"## {markdown_prose(title)}"]
    if citation:
        blocks.append(markdown_prose((citation,)))
    for number, step in enumerate(steps, 1):
        blocks += [f"### {number}. {step.title}", markdown_prose(_explanation(step))]
        blocks += [f"$${to_broken_latex(formula)}$$" for formula in step.formulas]
    return "\n\n".join(blocks) + "\n"


def _latex(title: Prose, citation: str, steps: Sequence[Step]) -> str:
    heading = [r"% Needs \usepackage{amsmath,amssymb}.", rf"\subsection*{{{latex_prose(title)}}}"]
    return "\n".join([*heading, latex_steps(citation, steps)])


def latex_steps(citation: str, steps: Sequence[Step], omit: Sequence[int] = (), shown_in: str = "") -> str:
    """The steps as LaTeX paragraphs, with no heading.

    `omit` numbers the steps that the reader has already seen, and `shown_in` is the LaTeX for where they were shown.
    """
    opening = []
    if citation:
        opening.append(escape_latex(citation) + ".")
    if omit:
        opening.append(f"Steps {', '.join(map(str, omit))} are as in {shown_in}.")
    blocks = [" ".join(opening)] if opening else []
    blocks += [_latex_step(number, step) for number, step in enumerate(steps, 1) if number not in omit]
    return "\n\n".join([r"\begin{sloppypar}", *blocks, r"\end{sloppypar}"]) + "\n"


def _latex_step(number: int, step: Step) -> str:
    assumed = rf" \emph{{Assumed:}} {latex_prose(step.assumption)}" if step.assumption else ""
    paragraph = f"\\paragraph{{{number}. {escape_latex(step.title)}.}}\n{latex_prose(step.reason)}{assumed}\n"
    formulas = " \\\\\n".join(sharing_lines(map(to_broken_latex, step.formulas)))
    display = f"\\begin{{gather*}}\n{formulas}\n\\end{{gather*}}"
    if step.is_long:
        return paragraph + f"{{\\allowdisplaybreaks\n{display}}}"
    if formulas:
        return paragraph + display
    return paragraph


def steps_as_json(model: Model, steps: Sequence[Step]) -> str:
    written = [
        {
            "name": step.name,
            "title": step.title,
            "reason": text_prose(step.reason),
            "assumption": text_prose(step.assumption),
            "formulas": [{"text": to_text(formula), "latex": to_latex(formula)} for formula in step.formulas],
        }
        for step in steps
    ]
    return json.dumps({**model_object(model), "model": model.name, "steps": written}, indent=2) + "\n"


WRITERS = {"text": _text, "latex": _latex, "markdown": _markdown}
