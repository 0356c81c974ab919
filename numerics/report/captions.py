"""The LaTeX that sets a table or a figure in the report, with its caption and label.

The report is the document of derivations, tables and figures that `derive report` writes. All its parts use `floating`,
so that they look alike, and so that each stays where its text puts it (the placement [H]).
"""

LINE = 7.1
"""The width in inches that a table may take. It exceeds the report's line, since tables are set in small type."""


def floating(kind: str, name: str, caption: str, content: str) -> str:
    """A LaTeX float of the `kind` "table" or "figure", with the label kind:name.

    The caption is LaTeX. It goes above a table, and below a figure.
    """
    title = rf"\caption{{{caption}}}\label{{{kind}:{name}}}"
    ordered = [title, content] if kind == "table" else [content, title]
    return "\n".join([rf"\begin{{{kind}}}[H]\centering", *ordered, rf"\end{{{kind}}}"])
