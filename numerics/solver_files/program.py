"""A model as the functions that a runtime calls: its phases, equations, starts, outputs and their rounding errors."""

from collections.abc import Iterator, Mapping, Sequence
from fractions import Fraction
from itertools import product

import sympy as sp
from sympy import Expr

from derive.errors import InputError, NotCompilable
from derive.formulas.special import binomial_sum
from derive.model import Model, Phase, PhaseKind, Scope, Symmetry, Variable
from derive.model.coordinates import easy_point, starting_coordinates, to_coordinate
from derive.model.rewriting import in_closed_form
from numerics.compiler.derivatives import along
from numerics.compiler.expressions import ExpressionLowering
from numerics.compiler.graph import Graph, Node
from numerics.compiler.rounding import rounding_errors
from numerics.solver_files.listing import Listing
from numerics.solvers.coordinates import InCoordinates, Precision
from numerics.solvers.locate import home_root

_SUMS_ERROR, _CUT_OFF = Fraction(1, 10**14), Fraction(1, 10**270)


def write_model(listing: Listing, model: Model, wanted: Sequence[str], name: str) -> str:
    """A function from the parameters to some outputs, in whichever phase holds."""
    language, graph = listing.language, Graph()
    nodes = {parameter.name: graph.input() for parameter in model.parameters}
    inputs = listing.entries("p", nodes.values())
    for boundary_name, boundary in model.boundaries.items():
        own = listing.joined(language.vector, (inputs[nodes[p.name]] for p in boundary.parameters))
        nodes[boundary_name] = graph.input()
        inputs[nodes[boundary_name]] = (
            f"{write_model(listing, boundary, [boundary_name], listing.fresh('boundary'))}({own})"
        )
    symbols = set().union(*(phase.condition.free_symbols for phase in model.phases))
    lower = ExpressionLowering(graph, {symbol: nodes[symbol.name] for symbol in symbols})
    others = [phase for phase in model.phases if phase is not model.main_phase]
    tests = [lower(sp.Piecewise((1, phase.condition), (0, True), evaluate=False)) for phase in others]
    lines, conditions = listing.statements(graph, inputs, tests, {node: label for label, node in nodes.items()})
    for phase, condition in zip(others, conditions, strict=True):
        lines += listing.block(language.branch.format(condition), [_in_phase(listing, model, phase, wanted)])
    last = language.give.format(_System(listing, model, wanted).call())
    return listing.add(name, "p", [*lines, last], first=True)


def _in_phase(listing: Listing, model: Model, phase: Phase, wanted: Sequence[str]) -> str:
    if phase.kind is PhaseKind.NO_SOLUTION:
        return f"fail({listing.language.quote(f'no solution: the point is in the {phase.name} phase')})"
    return listing.language.give.format(_System(listing, in_closed_form(model, phase), wanted).call())


class _System:
    """Where a symmetry makes an unknown 0, its coordinate is held there and its equation is left out."""

    def __init__(self, listing: Listing, model: Model, wanted: Sequence[str]) -> None:
        self._listing, self._model, self._wanted = listing, model, wanted
        self._graph = graph = Graph()
        self._parameters = {parameter.symbol: graph.input() for parameter in model.parameters}
        self._coordinates = {unknown.symbol: graph.input() for unknown in model.sought}
        held, parameters = dict(self._coordinates), list(self._parameters.values())
        for symmetry, unknown, gap in self._symmetries():
            so_far = InCoordinates(graph, model, parameters, list(held.values()), Precision.FIXED)
            at_zero = so_far.lower(to_coordinate(unknown, sp.S.Zero))
            held[symmetry.unknown] = graph.select(gap, held[symmetry.unknown], at_zero)
        self._formulas = InCoordinates(graph, model, parameters, list(held.values()), Precision.FIXED)

    def _symmetries(self) -> Iterator[tuple[Symmetry, Variable, Node]]:
        """In the order of the unknowns, each with its parameter's distance from the value at which it holds."""
        lower = ExpressionLowering(self._graph, self._parameters)
        for unknown, symmetry in product(self._model.sought, self._model.symmetries):
            if symmetry.unknown == unknown.symbol:
                yield symmetry, unknown, self._graph.absolute(lower(symmetry.parameter - symmetry.value))

    def call(self) -> str:
        model, language = self._model, self._listing.language
        if not model.sought:
            none = language.vector.format("")
            return f"checked({self._outputs()}, p, {none}, {none})"
        equations, kind = self._function("equations", self._residuals()), "relax" if model.drifts else "newton"
        is_local = int(model.scope is Scope.LOCAL_ROOT)
        return f"solved({equations}, {self._starts()}, {self._outputs()}, p, {language.quote(kind)}, {is_local})"

    def _residuals(self) -> list[Node]:
        residuals = self._formulas.residuals()
        for symmetry, _, gap in self._symmetries():
            free = self._coordinates[symmetry.unknown]
            residuals[symmetry.equation] = self._graph.select(gap, residuals[symmetry.equation], free)
        return list(residuals.values())

    def _starts(self) -> str:
        """The first coordinates, an easy point, and a point on the way from there."""
        model, easy = self._model, easy_point(self._model)
        home = [sp.Rational(f"{x:.4f}") for x in (() if model.start else home_root(model))]
        midway = [x if p.symbol == model.route.last else p.symbol for p, x in zip(model.parameters, easy, strict=True)]
        return self._function("starts", self._lowered([*(home or starting_coordinates(model)), *easy, *midway]))

    def _outputs(self) -> str:
        """The first function gives the outputs. The second gives their errors, and then what must be positive."""
        graph, model = self._graph, self._model
        for call in sorted(sp.Tuple(*model.outputs.values()).atoms(binomial_sum), key=str):
            self._formulas.bind(call, graph.apply("binomial_sum", *self._lowered(call.args)))
        outputs = self._lowered([_in_gamma(model.outputs[name]) for name in self._wanted])
        outputs = [self._with_exact_zeros(name, node) for name, node in zip(self._wanted, outputs, strict=True)]
        sums = (n for n in graph.needed_by(outputs) if graph.operations[n].name in ("integral", "binomial_sum"))
        slack = {node: _slack(graph, node) for node in sums}
        tests = [*self._lowered(model.requirements), self._formulas.outputs_exist()]
        checks = [*rounding_errors(graph, outputs, slack), *tests]
        named = dict(zip(outputs, self._wanted, strict=True))
        return f"{self._function('outputs', outputs, named)}, {self._function('rounding', checks)}"

    def _with_exact_zeros(self, name: str, output: Node) -> Node:
        """An output that a symmetry makes 0 is given as that, or it would count as lost in rounding."""
        graph, formula = self._graph, self._model.outputs[name]
        lower = ExpressionLowering(graph, self._parameters)
        for symmetry in self._model.symmetries:
            is_the_unknown = name == symmetry.unknown.name and formula is not sp.nan
            if is_the_unknown or formula.xreplace({symmetry.unknown: sp.S.Zero}) == 0:
                output = graph.select(graph.absolute(lower(symmetry.parameter - symmetry.value)), output, graph.zero)
        return output

    def _lowered(self, formulas: Sequence[Expr]) -> list[Node]:
        try:
            return list(map(self._formulas.lower, formulas))
        except NotCompilable:
            raise InputError(
                f"{self._model.name} has a function that an exported solver lacks; use derive solve"
            ) from None

    def _function(self, stem: str, outputs: Sequence[Node], names: Mapping[Node, str] = {}) -> str:
        listing, variables = self._listing, self._model.unknowns + self._model.parameters
        inputs = listing.entries("p", self._parameters.values()) | listing.entries("x", self._coordinates.values())
        names = {**names, **{self._formulas.lower(variable.symbol): variable.name for variable in variables}}
        lines, formulas = listing.statements(self._graph, inputs, outputs, names)
        result = listing.language.give.format(listing.joined(listing.language.vector, formulas))
        return listing.language.handle.format(listing.add(listing.fresh(stem), "p, x", [*lines, result]))


def _slack(graph: Graph, node: Node) -> Node:
    """A sum's error. An integrand's root mean square stands for what cancels, and the cut-off tails are added."""
    name, (body, *measure), _ = graph.operations[node]
    size = graph.absolute(node)
    if name == "integral":
        size = graph.add(size, graph.apply("sqrt", graph.integral(_square(graph, body), *measure)))
    return graph.add(graph.multiply(graph.number(_SUMS_ERROR), size), graph.number(_CUT_OFF))


def _square(graph: Graph, body: Node) -> Node:
    """An integrand's square, with that of what may cancel in each integral inside it."""
    total = graph.multiply(body, body)
    for inner in graph.needed_by([body]):
        name, arguments, _ = graph.operations[inner]
        if name == "integral" and graph.free(inner):
            slope = along(graph, [body], {inner: graph.one})[body]
            inside = graph.integral(graph.multiply(arguments[0], arguments[0]), *arguments[1:])
            total = graph.add(total, graph.multiply(graph.multiply(slope, slope), inside))
    return total


def _in_gamma(formula: Expr) -> Expr:
    formula = formula.replace(sp.ceiling, lambda x: -sp.floor(-x, evaluate=False))
    return formula.replace(lambda x: isinstance(x, sp.factorial | sp.binomial), lambda x: x.rewrite(sp.gamma))
