"""Writes a model's theorem, for `derive show --theorem`, as text, Markdown, LaTeX, JSON or a model file.

`derive/closed_forms/theorem.py` states the theorem, which is the model's result without its derivation. It is a list of
parts: sentences, formulas, and the equations of the system, which are numbered here.
"""

import json
from itertools import count

from sympy import Basic

from derive.closed_forms.theorem import Numbered, Theorem
from derive.errors import InputError
from derive.formulas.printing import to_latex, to_text
from derive.model import Prose
from numerics.results.listing import model_object
from numerics.results.statements import Display, Statement, write_statement


def write_theorem(format: str, title: Prose, theorem: Theorem) -> str:
    """The theorem in one format. "toml" gives a model file that holds the same equations."""
    if format == "toml":
        if theorem.model_file is None:
            raise InputError(
                "typed equations cannot hold this system's integrals, lists, phases or inequalities; use another format"
            )
        return theorem.model_file
    statement = _as_statement(title, theorem)
    if format != "json":
        return write_statement(statement, format)
    equations = [part.equation for part in theorem.parts if isinstance(part, Numbered)]
    content = {
        "model": theorem.model.name,
        "equations": [{"text": to_text(stated), "latex": to_latex(stated)} for stated in equations],
        "theorem": write_statement(statement, "text"),
        "model_file": theorem.model_file,
    }
    return json.dumps(model_object(theorem.model) | content, indent=2) + "\n"


def _as_statement(title: Prose, theorem: Theorem) -> Statement:
    """The theorem as paragraphs and displayed formulas, under a heading with its title and source."""
    citation = theorem.model.citation
    ending = f"; {citation})." if citation else ")."
    statement: Statement = [("Theorem (", *title, ending)]
    numbers = count(1)
    for part in theorem.parts:
        if isinstance(part, Numbered):
            statement.append(Display.of(part.equation, next(numbers)))
        elif isinstance(part, Basic):
            statement.append(Display.of(part))
        else:
            statement.append(part)
    return statement
