"""The phase that holds throughout some ranges of the parameters, such as `delta=0..1`.

A parameter with a range stays a symbol in a formula, and the range says which phase the formula is for. A phase is a
region with its own formulas, such as δ < δ* for a threshold δ*. It is chosen only if its conditions are shown to hold
for all values in the ranges, and for all values of the parameters that have none. So a range that meets two phases is
refused. The ends of a range are not a part of it.

A `Region` has a stand-in for each parameter with a value or a range: the number, or a symbol whose domain is the range.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import sympy as sp
from mpmath import mp
from sympy import Basic, Expr, Symbol

from derive.calculus.signs import known_sign
from derive.errors import InputError, naming
from derive.formulas.declared import POSITIVE, Declared
from derive.formulas.integral import dimension_of
from derive.formulas.printing import to_text
from derive.formulas.trees import contains, proved_sign, put_in
from derive.formulas.values import exact_value
from derive.model import Model, Phase, Variable
from derive.model.cancelling import is_never_zero
from derive.model.rewriting import deciding_formulas, deciding_the_piece, in_phase
from numerics.closed_forms.reference import given_values, piece_for, reference_points, settled_phase
from numerics.evaluators.evaluator import Request
from numerics.pieces.point import solve_point
from numerics.pieces.select import Piece, handed_over, piece_at_ends
from numerics.results.solution import Status
from numerics.support.arguments import Parameters, Point, by_name
from numerics.support.decimals import significant
from numerics.support.intervals import as_interval, is_interval
from numerics.support.time_limit import Unsettled

# A threshold that must be solved for is compared with the ends of a range to so many digits.
_THRESHOLD_DIGITS = 30
_INFINITIES = {sign + name: side * sp.oo for name in ("inf", "∞") for sign, side in (("", 1), ("+", 1), ("-", -1))}


@dataclass(frozen=True)
class Region:
    """The values that are `given`, and the `ranges` of other parameters, by name."""

    given: Point
    ranges: Mapping[str, sp.Interval] = field(default_factory=dict)

    def free(self, model: Model) -> list[Variable]:
        """The parameters that stay symbols, each with its range as its domain."""
        symbolic = (p for p in model.parameters if p.name not in self.given)
        return [replace(p, domain=self.ranges.get(p.name, p.domain)) for p in symbolic]

    def symbols(self, model: Model) -> dict[Symbol, Symbol]:
        """The stand-ins of the parameters that stay symbols. One that shows its domain already stands for itself."""
        found = {}
        for parameter in self.free(model):
            own = parameter.symbol
            is_plain = own.is_positive and parameter.domain == POSITIVE
            if is_plain or getattr(own, "domain", None) == parameter.domain:
                found[own] = own
            else:
                found[own] = Declared(own.name, parameter.domain, getattr(own, "latex", ""))
        return found

    def stand_ins(self, model: Model) -> dict[Symbol, Expr]:
        declared = {p.symbol: Declared(p.name, p.domain) for p in self.free(model)}
        return {p.symbol: self.given[p.name] for p in model.parameters if p.name in self.given} | declared

    def threshold(self, model: Model, name: str, may_solve: bool = True) -> Expr | None:
        """A boundary's value in the stand-ins, if it has one formula throughout, or if the values given fix it."""
        boundary = model.boundaries[name]
        phase = self.phase(boundary, may_solve)
        if phase is not None or not boundary.phases:
            system = in_phase(boundary, phase)
            formula = system.outputs.get(name, sp.nan)
            if not (system.unknowns or dimension_of(formula) or formula is sp.nan):
                return put_in(formula, self.stand_ins(boundary))
        formulas = (*boundary.equations.values(), *boundary.outputs.values(), *deciding_formulas(boundary))
        free = self.free(boundary)
        if not may_solve or sp.Tuple(*formulas).has(*(p.symbol for p in free)):
            return None
        point = {**self.given, **next(reference_points(free))}
        request = Request(_THRESHOLD_DIGITS, needed=frozenset([name]))
        solution = solve_point(boundary, {p.name: point[p.name] for p in boundary.parameters}, request)
        if solution.status is not Status.SOLVED or mp.isnan(solution[name]):
            return None
        if mp.isinf(solution[name]):
            return sp.oo if solution[name] > 0 else -sp.oo
        return exact_value(significant(solution[name], _THRESHOLD_DIGITS))

    def sides(self, model: Model, relation: Basic, may_solve: bool = True) -> tuple[Expr, Expr] | None:
        """The two sides of a phase's comparison in the stand-ins, or None if a threshold in it is not known."""
        if not isinstance(relation, sp.Rel):
            return None
        values = self.stand_ins(model)
        for name in relation.free_symbols - values.keys():
            value = self.threshold(model, name.name, may_solve) if name.name in model.boundaries else None
            if value is None:
                return None
            values[name] = value
        return put_in(relation.lhs, values), put_in(relation.rhs, values)

    def always(self, model: Model, relation: Basic, may_solve: bool = True) -> bool:
        """Whether a comparison is shown to hold throughout."""
        sides = self.sides(model, relation, may_solve)
        if sides is None:
            return relation is sp.true
        gap = sides[0] - sides[1]
        sign = {sp.oo: 1, -sp.oo: -1, sp.nan: None}[gap] if gap in (sp.oo, -sp.oo, sp.nan) else known_sign(gap)
        return sign is not None and bool(relation.func(sign, 0))

    def phase(self, model: Model, may_solve: bool = True) -> Phase | None:
        """The phase that is shown to hold throughout, if any."""
        for phase in model.phases:
            if all(self.always(model, relation, may_solve) for relation in phase.relations):
                return phase
        return None

    def strict_conditions(self, model: Model, name: str) -> list[Basic]:
        """The conditions of a boundary's phase that fail only at a parameter's closed end, as λ > 0 does."""
        boundary = model.boundaries[name]
        phase = self.phase(boundary, may_solve=False)
        conditions = []
        for relation in phase.relations if phase else ():
            sides = self.sides(boundary, relation, may_solve=False)
            if sides is None or relation.rel_op not in ("<", ">", "!="):
                continue
            gap = sides[0] - sides[1]
            if any(each.closed_ends() for each in gap.atoms(Declared)) and not is_never_zero(gap):
                conditions.append(relation.func(*sides, evaluate=False))
        return conditions

    def piece(self, model: Model) -> Piece:
        """The piece that holds throughout the ranges, or that of the values given if no range bears on the phase."""
        if not self.ranges:
            return piece_for(model, self.given)
        piece = piece_at_ends(model, self.given)
        while True:
            phase = self._only_phase(piece.model)
            handover = piece.model.handover_in(phase)
            if handover is None:
                return replace(piece, phase=phase or piece.model.main_phase)
            piece = handed_over(piece, handover)

    def within(self, piece: Piece) -> "Region":
        """The region with a range for each parameter that the piece's phase bounds by a number, as δ < 1 does."""
        ranges = dict(self.ranges)
        for relation in piece.phase.relations if piece.phase else ():
            sides = self.sides(piece.model, relation, may_solve=False)
            if sides is None or not hasattr(relation, "lts") or not _cuts(*sides):
                continue
            parameter, end = sides
            domain = ranges.get(parameter.name, parameter.domain)
            if contains(domain, end, strictly=True):
                ends = (domain.start, end) if relation.lhs == relation.lts else (end, domain.end)
                ranges[parameter.name] = sp.Interval.open(*ends)
        return replace(self, ranges=ranges)

    def _only_phase(self, model: Model) -> Phase | None:
        has_margin = any(handover.margin is not None for handover in model.handovers)
        is_open = bool(model.doubt) or (has_margin and self._bears_on(deciding_the_piece(model)))
        if not is_open:
            if not self._bears_on(deciding_formulas(model)):
                return self.phase(model) or settled_phase(model, self.given)
            if (phase := self.phase(model)) is not None:
                return phase
        for relation in (relation for phase in model.phases for relation in phase.relations):
            sides = self.sides(model, relation)
            if sides is not None and _cuts(*sides) and sides[0].name in self.ranges:
                parameter, end = sides
                place = to_text(end) if end.is_Integer else f"{float(end):.6g}"
                raise InputError(f"the phase changes inside the range of {parameter}, at {place}; give one side of it")
        raise Unsettled("the range is not shown to lie in one phase; give the other parameters values, or drop it")

    def _bears_on(self, formulas: Iterable[Basic]) -> bool:
        return any(name.name in self.ranges for name in sp.Tuple(*formulas).free_symbols)


def read_region(model: Model, parameters: Parameters) -> Region:
    """The values and the ranges that the user gave. A range is written lo..hi, and an end may be infinite."""
    named = by_name(parameters, model.parameters)
    ranges = {p.name: _read_range(p, named[p.name]) for p in model.parameters if is_interval(named.get(p.name))}
    values = {name: value for name, value in named.items() if name not in ranges}
    return Region(given_values(model, values, with_defaults=False), ranges)


def _read_range(parameter: Variable, given: Any) -> sp.Interval:
    texts = [end.strip().lower() for end in str(given).split("..")]
    domain = parameter.domain
    with naming(parameter.name):
        if len(texts) == 2 and _INFINITIES.keys() & texts:
            ends = zip(texts, str(given).split(".."), strict=True)
            lower, upper = (_INFINITIES[text] if text in _INFINITIES else exact_value(end) for text, end in ends)
        else:
            interval = as_interval(given)
            lower = interval.lower
            upper = interval.upper
    for end in (lower, upper):
        if end not in (domain.start, domain.end) and (end.is_infinite or not contains(domain, end)):
            raise InputError(f"{parameter.name} is in {to_text(domain)}; give a range inside that")
    if lower is sp.oo or upper is -sp.oo or (lower.is_finite and upper.is_finite and proved_sign(upper - lower) != 1):
        raise InputError(f"the range of {parameter.name} has nothing between its ends; give a value, or a wider range")
    return sp.Interval.open(lower, upper)


def _cuts(parameter: Expr, end: Expr) -> bool:
    """Whether these are a parameter and a number that is inside its range."""
    is_a_number = not end.free_symbols and end.is_finite
    return isinstance(parameter, Declared) and bool(is_a_number) and contains(parameter.domain, end, strictly=True)
