"""Verdicts and checked certificates, as text and as layouts."""

from collections.abc import Mapping, Sequence

from derive.formulas.printing import latex_name, to_latex
from numerics.results.layout import Cell, TableLayout, plain_headers
from numerics.results.verdicts import Check, Verification, written
from numerics.support.intervals import Interval

_SHOWN_CELLS = 5
_ORIGINS = {
    "catalogue": "the catalogue's",
    "released catalogue": "the catalogue's, as an earlier release had it",
    "user": "not the catalogue's; its scope and the formulas below are taken as given",
}


def _box_text(box: Mapping[str, Interval]) -> str:
    return ", ".join(
        f"{name} = {written(i.lower)}" + f"..{written(i.upper)}" * (i.lower != i.upper) for name, i in box.items()
    )


def verification_text(result: Verification) -> str:
    lines = [
        f"{result.verdict}: {result.claim}",
        f"  {result.model}" + " at " * bool(result.box) + _box_text(result.box),
        f"  {result.message}",
    ]
    if result.remaining and any(interval.lower != interval.upper for interval in result.box.values()):
        ranged = [name for name, interval in result.box.items() if interval.lower != interval.upper]
        lines.append(f"  proved on {result.cells:,} cells; {len(result.remaining):,} remain, such as")
        lines += [f"    {_box_text({name: cell[name] for name in ranged})}" for cell in result.remaining[:_SHOWN_CELLS]]
    return "\n".join(lines)


def _box_cell(box: Mapping[str, Interval]) -> Cell:
    def number(value: object) -> str:
        text = written(value)
        return text if text.lstrip("-").replace(".", "").isdigit() else to_latex(value)

    parts = (
        f"{latex_name(name)} = {number(i.lower)}"
        if i.lower == i.upper
        else rf"{latex_name(name)} \in [{number(i.lower)}, {number(i.upper)}]"
        for name, i in box.items()
    )
    return Cell(_box_text(box), is_number=False, latex=", ".join(f"${part}$" for part in parts))


def verification_layout(results: Sequence[Verification], omit: Mapping[str, object] | None = None) -> TableLayout:
    """`omit` has values of parameters that go without saying."""
    rows = []
    for result in results:
        box = {n: i for n, i in result.box.items() if not i.lower == i.upper == (omit or {}).get(n)}
        point = {
            n: Interval(v, v)
            for n, v in (result.counterexample or {}).items()
            if result.box[n].lower != result.box[n].upper
        }
        evidence = (
            _box_cell(point)
            if point
            else Cell.words(f"{result.cells:,} cell{'s' * (result.cells != 1)}" if result else result.message)
        )
        claim = Cell(result.claim, is_number=False, latex=f"${result.latex}$")
        rows.append((Cell.words(result.model), claim, _box_cell(box), Cell.words(result.verdict), evidence))
    return TableLayout(plain_headers("model", "claim", "range", "verdict", "evidence"), tuple(rows), keys=5)


def _check_entries(result: Check) -> dict[str, str]:
    entries = {"valid" if result.valid else "invalid": result.message, "claim": result.claim}
    if result.model:
        whole = f"; whole numbers only for {', '.join(result.whole)}" * bool(result.whole)
        entries |= {
            "model": f"{result.model} ({_ORIGINS[result.origin]})",
            "box": _box_text(result.box) + whole,
            "scope": result.scope,
            "cells": f"{result.cells:,}",
        }
    entries |= {"note": "; ".join(result.notes)} if result.notes else {}
    return {key: text if text.isprintable() else repr(text) for key, text in entries.items()}


def _taken_as_given(result: Check) -> list[str]:
    return [line if line.isprintable() else repr(line) for line in result.formulas if not result.catalogue]


def check_text(result: Check) -> str:
    entries = (f"{key}: {text}" for key, text in _check_entries(result).items())
    return "\n".join([*entries, *(f"  {line}" for line in _taken_as_given(result))])


def check_layout(result: Check) -> TableLayout:
    rows = [*_check_entries(result).items(), *(("given", line) for line in _taken_as_given(result))]
    return TableLayout(plain_headers("entry", "value"), tuple(tuple(map(Cell.words, pair)) for pair in rows))
