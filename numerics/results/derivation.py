"""A derivation's steps as text, Markdown, LaTeX or JSON."""

import json
import textwrap
from collections.abc import Sequence

from derive.formulas.lines import to_broken_latex
from derive.formulas.printing import escape_latex, to_latex, to_text
from derive.model import Model, Prose, Step
from numerics.results.listing import model_object
from numerics.results.statements import latex_prose, markdown_prose, sharing_lines, text_prose


def write_steps(format: str, title: Prose, citation: str, steps: Sequence[Step]) -> str:
    return WRITERS[format](title, citation, steps)


def _explanation(step: Step) -> Prose:
    return (*step.reason, *((" Assumed: ", *step.assumption) if step.assumption else ()))


def _text(title: Prose, citation: str, steps: Sequence[Step]) -> str:
    lines = [text_prose(title), *textwrap.wrap(citation, 100)]
    for number, step in enumerate(steps, 1):
        explanation = text_prose(_explanation(step))
        lines += ["", f"{number}. {step.title}", textwrap.indent(textwrap.fill(explanation, 97), "   "), ""]
        lines += [f"       {to_text(formula)}" for formula in step.formulas]
    return "\n".join(lines) + "\n"


def _markdown(title: Prose, citation: str, steps: Sequence[Step]) -> str:
    blocks = [f"## {markdown_prose(title)}", *filter(None, [markdown_prose((citation,))])]
    for number, step in enumerate(steps, 1):
        blocks += [f"### {number}. {step.title}", markdown_prose(_explanation(step))]
        blocks += [f"$${to_broken_latex(formula)}$$" for formula in step.formulas]
    return "\n\n".join(blocks) + "\n"


def _latex(title: Prose, citation: str, steps: Sequence[Step]) -> str:
    heading = [r"% Needs \usepackage{amsmath,amssymb}.", rf"\subsection*{{{latex_prose(title)}}}"]
    return "\n".join([*heading, latex_steps(citation, steps)])


def latex_steps(citation: str, steps: Sequence[Step], omit: Sequence[int] = (), shown_in: str = "") -> str:
    """`omit` numbers the steps that the reader has already seen in `shown_in`, which is LaTeX."""
    blocks = [escape_latex(citation) + "."] if citation else []
    if omit:
        blocks[-1:] = [" ".join([*blocks[-1:], f"Steps {', '.join(map(str, omit))} are as in {shown_in}."])]
    for number, step in enumerate(steps, 1):
        if number in omit:
            continue
        assumed = rf" \emph{{Assumed:}} {latex_prose(step.assumption)}" if step.assumption else ""
        formulas = " \\\\\n".join(sharing_lines(map(to_broken_latex, step.formulas)))
        display = f"\\begin{{gather*}}\n{formulas}\n\\end{{gather*}}"
        blocks.append(
            f"\\paragraph{{{number}. {escape_latex(step.title)}.}}\n{latex_prose(step.reason)}{assumed}\n"
            + (f"{{\\allowdisplaybreaks\n{display}}}" if step.is_long else display if formulas else "")
        )
    return "\n\n".join([r"\begin{sloppypar}", *blocks, r"\end{sloppypar}"]) + "\n"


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
