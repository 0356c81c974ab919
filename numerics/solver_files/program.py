"""Generates a model's own functions for an exported solver: its phases, equations, starting points and outputs.

`derive export` writes a file in Python, MATLAB or R that computes a model's numbers without this package. A model is an
estimator's limiting equations, with outputs such as the test error that are formulas in their root.

The exported file has a fixed runtime (see `runtimes/`), whose function `solved` finds a root and checks its digits.
This module writes the four functions that it calls. Each takes the parameters p, and the unknowns x in coordinates that
range over the whole real line, so that no step of the root finder can leave an unknown's domain:

- equations: the residuals, which are 0 at the root;
- starts: a first guess, and points from which the root can be followed if that fails;
- outputs: the values that the user wants;
- rounding: an estimate of each output's error, and then the quantities that must be positive for the root to count.

Formulas are first "lowered" to nodes of the compiler's graph of elementary operations, and a `Listing` prints those.

A phase is a region of the parameters with its own kind of solution. For example, the hard-margin SVM has none where
delta, the number of samples per feature, exceeds a threshold. So its file first solves for the threshold, raises an
error if delta is beyond it, and otherwise solves the equations of the main phase.
"""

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

# The runtime's quadrature is trusted to this relative error, and what it leaves out of the tails is below the cut-off.
# The runtimes test the tails against the same two numbers.
_SUMS_ERROR = Fraction(1, 10**14)
_CUT_OFF = Fraction(1, 10**270)


def write_model(listing: Listing, model: Model, wanted: Sequence[str], name: str) -> str:
    """Add a function from the parameters to the `wanted` outputs, for all phases, and return its `name`.

    A phase's condition may use a boundary, such as a threshold. That is a model too, and gets a function of its own.
    """
    language = listing.language
    graph = Graph()
    nodes = {parameter.name: graph.input() for parameter in model.parameters}
    inputs = listing.entries("p", nodes.values())
    for boundary_name, boundary in model.boundaries.items():
        arguments = listing.joined(language.vector, (inputs[nodes[each.name]] for each in boundary.parameters))
        function = write_model(listing, boundary, [boundary_name], listing.fresh("boundary"))
        node = graph.input()
        nodes[boundary_name] = node
        inputs[node] = f"{function}({arguments})"

    symbols = set().union(*(phase.condition.free_symbols for phase in model.phases))
    lower = ExpressionLowering(graph, {symbol: nodes[symbol.name] for symbol in symbols})
    other_phases = [phase for phase in model.phases if phase is not model.main_phase]
    indicators = [lower(sp.Piecewise((1, phase.condition), (0, True), evaluate=False)) for phase in other_phases]
    lines, conditions = listing.statements(graph, inputs, indicators, {node: label for label, node in nodes.items()})
    for phase, condition in zip(other_phases, conditions, strict=True):
        lines += listing.block(language.branch.format(condition), [_in_phase(listing, model, phase, wanted)])
    in_main_phase = language.give.format(_SystemWriter(listing, model, wanted).call())
    return listing.add(name, "p", [*lines, in_main_phase], first=True)


def _in_phase(listing: Listing, model: Model, phase: Phase, wanted: Sequence[str]) -> str:
    """The statement for a phase other than the main one: it fails, or returns the phase's explicit outputs."""
    if phase.kind is PhaseKind.NO_SOLUTION:
        reason = f"no solution: the point is in the {phase.name} phase"
        return f"fail({listing.language.quote(reason)})"
    return listing.language.give.format(_SystemWriter(listing, in_closed_form(model, phase), wanted).call())


class _SystemWriter:
    """Writes the functions for one system of equations and its outputs.

    A symmetry says that an unknown is exactly 0 when a parameter has some value, as the intercept is for equal classes.
    Floating point would find no digit of that 0. So at that value the generated code fixes the unknown at 0, and leaves
    out its equation. It tells the cases apart by the gap, which is the parameter's distance from the value: select(gap,
    a, b) is a if the gap is positive, and otherwise b.

    `model.sought` lists the unknowns that must be solved for, because no equation gives them explicitly.
    """

    def __init__(self, listing: Listing, model: Model, wanted: Sequence[str]) -> None:
        self._listing = listing
        self._model = model
        self._wanted = wanted
        graph = Graph()
        self._graph = graph
        self._parameters = {parameter.symbol: graph.input() for parameter in model.parameters}
        self._coordinates = {unknown.symbol: graph.input() for unknown in model.sought}
        parameters = list(self._parameters.values())
        held = dict(self._coordinates)
        for symmetry, unknown, gap in self._symmetries():
            so_far = InCoordinates(graph, model, parameters, list(held.values()), Precision.FIXED)
            at_zero = so_far.lower(to_coordinate(unknown, sp.S.Zero))
            held[symmetry.unknown] = graph.select(gap, held[symmetry.unknown], at_zero)
        self._formulas = InCoordinates(graph, model, parameters, list(held.values()), Precision.FIXED)

    def _symmetries(self) -> Iterator[tuple[Symmetry, Variable, Node]]:
        """Each symmetry with its unknown and its gap, in the order of the unknowns."""
        lower = ExpressionLowering(self._graph, self._parameters)
        for unknown, symmetry in product(self._model.sought, self._model.symmetries):
            if symmetry.unknown == unknown.symbol:
                yield symmetry, unknown, self._graph.absolute(lower(symmetry.parameter - symmetry.value))

    def call(self) -> str:
        """Write the system's functions, and return the call of the runtime that gives its outputs from them."""
        model = self._model
        language = self._listing.language
        if not model.sought:  # there is nothing to solve for
            no_root = language.vector.format("")
            return f"checked({self._outputs_and_rounding()}, p, {no_root}, {no_root})"
        equations = self._function("equations", self._residuals())
        starts = self._starts()
        outputs = self._outputs_and_rounding()
        # `drifts` are residuals that are positive where their unknown is too large. If the model has them, the runtime
        # can "relax" towards the root along dx/dt = -residuals before it uses Newton's method.
        method = language.quote("relax" if model.drifts else "newton")
        is_local = int(model.scope is Scope.LOCAL_ROOT)  # the root may be one of many, so further starts are tried
        return f"solved({equations}, {starts}, {outputs}, p, {method}, {is_local})"

    def _residuals(self) -> list[Node]:
        """The equations. Where a symmetry holds, its equation gives way to x = 0 for the coordinate that is unused."""
        residuals = self._formulas.residuals()
        for symmetry, _, gap in self._symmetries():
            unused = self._coordinates[symmetry.unknown]
            residuals[symmetry.equation] = self._graph.select(gap, residuals[symmetry.equation], unused)
        return list(residuals.values())

    def _starts(self) -> str:
        """Write the function that gives a first guess for x, an easy point of the parameters, and a midway point.

        The easy point has ordinary values of the parameters, at which the root is easy to find. If the guess fails, the
        runtime solves there, and follows that root in small steps as the parameters move to the user's values. It goes
        by way of the midway point, where every parameter has arrived except `model.route.last`. Moving that one last
        keeps the path within the region that has a root.
        """
        model = self._model
        easy = easy_point(model)
        guess = []
        if not model.start:  # with no guess of the model's own, take its root at ordinary parameters
            guess = [sp.Rational(f"{coordinate:.4f}") for coordinate in home_root(model)]
        if not guess:
            guess = list(starting_coordinates(model))
        midway = [
            easy_value if parameter.symbol == model.route.last else parameter.symbol
            for parameter, easy_value in zip(model.parameters, easy, strict=True)
        ]
        return self._function("starts", self._lowered([*guess, *easy, *midway]))

    def _outputs_and_rounding(self) -> str:
        """Write the functions for the outputs and for their rounding, and return both names with a comma between."""
        graph = self._graph
        model = self._model
        for call in sorted(sp.Tuple(*model.outputs.values()).atoms(binomial_sum), key=str):
            self._formulas.bind(call, graph.apply("binomial_sum", *self._lowered(call.args)))
        outputs = self._lowered([_in_primitives(model.outputs[name]) for name in self._wanted])
        outputs = [self._with_exact_zeros(name, node) for name, node in zip(self._wanted, outputs, strict=True)]
        sums = (
            node for node in graph.needed_by(outputs) if graph.operations[node].name in ("integral", "binomial_sum")
        )
        errors_of_sums = {node: _error_of_sum(graph, node) for node in sums}
        # A root counts only if the model's `requirements` are positive, and all that the user wrote is defined there.
        must_be_positive = [*self._lowered(model.requirements), self._formulas.outputs_exist()]
        checks = [*rounding_errors(graph, outputs, errors_of_sums), *must_be_positive]
        output_function = self._function("outputs", outputs, dict(zip(outputs, self._wanted, strict=True)))
        rounding_function = self._function("rounding", checks)
        return f"{output_function}, {rounding_function}"

    def _with_exact_zeros(self, name: str, output: Node) -> Node:
        """Make an output's node exactly 0 wherever a symmetry says that it is. Otherwise no digit of it would count."""
        graph = self._graph
        formula = self._model.outputs[name]
        lower = ExpressionLowering(graph, self._parameters)
        for symmetry in self._model.symmetries:
            is_the_unknown = name == symmetry.unknown.name and formula is not sp.nan
            if is_the_unknown or formula.xreplace({symmetry.unknown: sp.S.Zero}) == 0:
                gap = graph.absolute(lower(symmetry.parameter - symmetry.value))
                output = graph.select(gap, output, graph.zero)
        return output

    def _lowered(self, formulas: Sequence[Expr]) -> list[Node]:
        try:
            return list(map(self._formulas.lower, formulas))
        except NotCompilable:
            raise InputError(
                f"{self._model.name} has a function that an exported solver lacks; use derive solve"
            ) from None

    def _function(self, stem: str, outputs: Sequence[Node], names: Mapping[Node, str] = {}) -> str:
        """Write a function of p and x that returns these nodes, and return how the language refers to it.

        Its name is the `stem` and a number. Its variables take the `names`, and those of the model's own variables.
        """
        listing = self._listing
        language = listing.language
        inputs = listing.entries("p", self._parameters.values()) | listing.entries("x", self._coordinates.values())
        variables = self._model.unknowns + self._model.parameters
        variable_names = {self._formulas.lower(variable.symbol): variable.name for variable in variables}
        lines, formulas = listing.statements(self._graph, inputs, outputs, {**names, **variable_names})
        result = language.give.format(listing.joined(language.vector, formulas))
        name = listing.add(listing.fresh(stem), "p, x", [*lines, result])
        return language.handle.format(name)


def _error_of_sum(graph: Graph, node: Node) -> Node:
    """An estimate of the error of an integral or a sum: a small share of its size, plus the tails that are cut off.

    An integral may be far smaller than the terms that cancel in it, so its integrand's root mean square is added.
    """
    name, (body, *measure), _ = graph.operations[node]
    size = graph.absolute(node)
    if name == "integral":
        mean_square = graph.integral(_square(graph, body), *measure)
        size = graph.add(size, graph.apply("sqrt", mean_square))
    return graph.add(graph.multiply(graph.number(_SUMS_ERROR), size), graph.number(_CUT_OFF))


def _square(graph: Graph, body: Node) -> Node:
    """An integrand's square. For each integral inside it, slope² × that integral's own mean square is added."""
    total = graph.multiply(body, body)
    for inner in graph.needed_by([body]):
        name, arguments, _ = graph.operations[inner]
        if name == "integral" and graph.free(inner):  # it varies with the outer variable of integration
            inner_body, *measure = arguments
            slope = along(graph, [body], {inner: graph.one})[body]
            mean_square = graph.integral(graph.multiply(inner_body, inner_body), *measure)
            total = graph.add(total, graph.multiply(graph.multiply(slope, slope), mean_square))
    return total


def _in_primitives(formula: Expr) -> Expr:
    """The formula with ceilings written by floor, and factorials and binomials by gamma, which the runtimes have."""
    formula = formula.replace(sp.ceiling, lambda x: -sp.floor(-x, evaluate=False))
    return formula.replace(lambda x: isinstance(x, sp.factorial | sp.binomial), lambda x: x.rewrite(sp.gamma))
