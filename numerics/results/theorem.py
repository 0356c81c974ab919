"""A theorem as text, Markdown, LaTeX, JSON or a model file."""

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
    if format == "toml":
        if theorem.model_file is None:
            raise InputError(
                "typed equations cannot hold this system's integrals, lists, phases or inequalities; use another format"
            )
        return theorem.model_file
    citation, numbers = theorem.model.citation, count(1)
    statement: Statement = [("Theorem (", *title, f"; {citation})." if citation else ").")]
    for part in theorem.parts:
        if isinstance(part, Numbered):
            statement.append(Display.of(part.equation, next(numbers)))
        else:
            statement.append(Display.of(part) if isinstance(part, Basic) else part)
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
