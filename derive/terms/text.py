"""A term as text, with nothing simplified. A constant's text reads back as the same number."""

from decimal import Decimal

from derive.terms.term import HALF, MINUS_ONE, RELATIONS, Term

_SPELLINGS = {"gamma": "Gamma", "if": "piecewise"}
_SUM, _PRODUCT, _POWER, _ATOM = range(1, 5)


def _level(term: Term) -> int:
    if term.op == "number":
        return _SUM if term.value < 0 else _PRODUCT if term.value.denominator > 1 else _ATOM
    if term.op in (*RELATIONS, "and", "or"):
        return 0
    return {"add": _SUM, "multiply": _PRODUCT, "power": _ATOM if HALF in term.args[1:] else _POWER}.get(term.op, _ATOM)


def _within(term: Term, level: int) -> str:
    written = text_of(term)
    return f"({written})" if _level(term) < level or (level > _SUM and written.startswith("-")) else written


def _product(first: Term, *others: Term) -> str:
    factors = (
        "/" + _within(x.args[0], _POWER) if x.op == "power" and x.args[1] is MINUS_ONE else "*" + _within(x, _PRODUCT)
        for x in others
    )
    written = (text_of(first) if first.op == "number" else _within(first, _PRODUCT)) + "".join(factors)
    return "-" + written[3:] if written.startswith("-1*") else written


def text_of(term: Term) -> str:
    op, arguments = term.op, term.args
    if op == "number":  # Decimal is exempt from Python's limit on the digits of an integer
        return "/".join(map(str, map(Decimal, term.value.as_integer_ratio()))).removesuffix("/1")
    if not arguments:
        return str(term.value or op)
    if op == "add":
        return " + ".join(_within(part, _SUM) for part in arguments).replace("+ -", "- ")
    if op == "multiply":
        return _product(*arguments)
    if op == "power":
        return (
            f"sqrt({text_of(arguments[0])})" if arguments[1] is HALF else "^".join(_within(x, _ATOM) for x in arguments)
        )
    if _level(term) == 0:
        return f" {op} ".join(_within(part, _SUM) for part in arguments)
    if op in ("T", "if"):
        op, arguments = (
            (f"T{text_of(arguments[0])}", arguments[1:]) if op == "T" else (op, (*arguments[1::-1], arguments[2]))
        )
    return f"{_SPELLINGS.get(op, op)}({', '.join(map(text_of, arguments))})"
