"""Captioned tables and figures in the report."""

LINE = 7.1
"""The report's line in inches, as a table in small type meets it."""


def floating(kind: str, name: str, caption: str, content: str) -> str:
    """`kind` is "table" or "figure". The caption is LaTeX, and goes above a table and below a figure."""
    parts = [rf"\caption{{{caption}}}\label{{{kind}:{name}}}", content]
    ordered = parts if kind == "table" else parts[::-1]
    return "\n".join([rf"\begin{{{kind}}}[H]\centering", *ordered, rf"\end{{{kind}}}"])
