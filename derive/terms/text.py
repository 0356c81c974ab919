"""A `Term` (a formula's tree) as text, with nothing simplified, for messages and stored files.

A constant's text reads back as the same number. Brackets are placed by precedence: each term has a level that says how
tightly its text binds, and is put in brackets where the operation round it needs a higher level. A sum has a lower
level than a product, so it gets brackets in (a + b)*c.
"""

from decimal import Decimal

from derive.terms.term import HALF, MINUS_ONE, RELATIONS, Term, number

_SPELLINGS = {"gamma": "Gamma", "if": "piecewise"}
_CONDITION, _SUM, _PRODUCT, _POWER, _ATOM = range(5)  # the levels, from the loosest to the tightest


def _level(term: Term) -> int:
    """How tightly a term's text binds."""
    if term.op == "number":
        if term.value < 0:
            return _SUM
        return _PRODUCT if term.value.denominator > 1 else _ATOM
    if term.op in (*RELATIONS, "and", "or"):
        return _CONDITION
    if term.op == "power":
        is_square_root = HALF in term.args[1:]
        return _ATOM if is_square_root else _POWER
    return {"add": _SUM, "multiply": _PRODUCT}.get(term.op, _ATOM)


def _within(term: Term, level: int) -> str:
    """A term's text, in brackets if it binds less tightly than this level or would put a minus after an operator."""
    written = text_of(term)
    needs_brackets = _level(term) < level or (level > _SUM and written.startswith("-"))
    return f"({written})" if needs_brackets else written


def _product(first: Term, *others: Term) -> str:
    """The text of a product, with a slash for each power of -1 and a bare minus sign for a leading -1."""
    if first.op == "number":
        written = text_of(first)
    else:
        written = _within(first, _PRODUCT)
    for factor in others:
        if factor.op == "power" and factor.args[1] is MINUS_ONE:
            written += "/" + _within(factor.args[0], _POWER)
        else:
            written += "*" + _within(factor, _PRODUCT)
    if written.startswith("-1*"):
        return "-" + written.removeprefix("-1*")
    return written


def text_of(term: Term) -> str:
    """A term in the spelling that users type."""
    op = term.op
    arguments = term.args
    if op == "number":
        numerator, denominator = term.value.as_integer_ratio()
        # Decimal is exempt from Python's limit on the digits of an integer.
        return f"{Decimal(numerator)!s}/{Decimal(denominator)!s}".removesuffix("/1")
    if op == "table":
        return f"table({', '.join(text_of(number(entry)) for entry in term.value.entries)})"
    if not arguments:
        return str(term.value or op)
    if op == "add":
        return " + ".join(_within(part, _SUM) for part in arguments).replace("+ -", "- ")
    if op == "multiply":
        return _product(*arguments)
    if op == "power":
        base, exponent = arguments
        if exponent is HALF:
            return f"sqrt({text_of(base)})"
        return f"{_within(base, _ATOM)}^{_within(exponent, _ATOM)}"
    if _level(term) == _CONDITION:
        return f" {op} ".join(_within(part, _SUM) for part in arguments)
    if op == "T":  # the order of a truncated moment is typed as part of its name, as in T2(x)
        op = f"T{text_of(arguments[0])}"
        arguments = arguments[1:]
    elif op == "if":
        test, chosen, otherwise = arguments
        arguments = (chosen, test, otherwise)
    return f"{_SPELLINGS.get(op, op)}({', '.join(map(text_of, arguments))})"
