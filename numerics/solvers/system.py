"""A model's equations and outputs as compiled programs, which are all that the root finders see of a model.

A model has parameters θ, unknowns x that solve equations F(x, θ) = 0, and outputs that are formulas in both, such as an
estimator's limiting error. Newton's method evaluates F and its Jacobian many times, so they are compiled.

A *program* is a Python function from some numbers to a tuple of numbers. Its *back end* says which numbers: NumPy
arrays, or Arb's balls (intervals). The programs take each unknown as a *coordinate*, which ranges over the whole real
line and is mapped into the unknown's domain, as by exp for a positive unknown. Only the model's `sought` unknowns have
one, since the others are explicit formulas in those. A *bounded* program also estimates its results' rounding errors.

All programs of one model are built on one graph of operations, and each is compiled when it is first asked for.
"""

from collections.abc import Callable, Iterable, Mapping
from functools import cached_property, lru_cache, partial

import sympy as sp
from sympy import Expr

from derive.formulas.integral import dimension_of
from derive.model import Model, Phase, Symmetry, Variable
from derive.model.coordinates import easy_point, starting_coordinates
from derive.model.interchange import typed_parts
from derive.model.rewriting import in_closed_form
from derive.model.symmetry import reduce_by
from derive.terms.shapes import Shape
from numerics.compiler.deferred import Deferred
from numerics.compiler.derivatives import along
from numerics.compiler.emission import Program, compile_graph
from numerics.compiler.graph import Graph, Node
from numerics.compiler.rounding import rounding_errors
from numerics.compiler.shapes import shaped
from numerics.evaluation.programs import Backend, primitives_of
from numerics.solvers.coordinates import InCoordinates, Precision

_FAR_OUT = 12
"""Beyond this size, a step in a logarithmic coordinate is measured relative to the coordinate."""
_WITHOUT_DIGITS = (sp.nan, sp.oo, -sp.oo)


class System:
    """One model's programs. They take the parameters, then the coordinates, then (if `bounded`) the inputs' errors.

    Attributes:
        size: The number of coordinates, and of equations.
        last: The index of the parameter to move last when a root is followed from an easy point, or None.
        exact_outputs: The outputs that are always undefined or infinite, and so need no program.
        output_names: The other outputs, in the order in which the programs give them.
    """

    def __init__(self, model: Model, precision: Precision) -> None:
        self.model = model
        self.size = len(model.sought)
        symbols = [parameter.symbol for parameter in model.parameters]
        self.last = None if model.route.last is None else symbols.index(model.route.last)
        self.exact_outputs: Mapping[str, Expr] = {
            name: value for name, value in model.outputs.items() if value in _WITHOUT_DIGITS
        }
        self.output_names = tuple(name for name in model.outputs if name not in self.exact_outputs)
        self._programs: dict[tuple[str, Backend, bool], Program] = {}
        self._graph = graph = Graph()
        self._parameters = [graph.input() for _ in model.parameters]
        self._coordinates = [graph.input() for _ in model.sought]
        self._precision = precision

    def residuals(self, backend: Backend) -> Program:
        """The program that gives the equations' residuals."""
        return self._program("residuals", backend, lambda: (self._residuals, []))

    def linearization(self, backend: Backend, bounded: bool = False) -> Program:
        """The program that gives the residuals, their errors if `bounded`, the Jacobian by rows and the step weights.

        A step's size in a coordinate is its length times that coordinate's weight. The weights put all coordinates on
        one scale, on which 1 is a large step.
        """
        return self._program("linearization", backend, lambda: (self._residuals, self._slopes), bounded)

    def outputs(self, backend: Backend, bounded: bool = False) -> Program:
        """The program that gives the values of `output_names`, then their errors if `bounded`."""
        return self._program("outputs", backend, lambda: (self._outputs, []), bounded)

    def sensitivities(self, backend: Backend) -> Program:
        """The program that gives the derivatives of `output_names` in the first coordinate, the second, and so on."""

        def nodes() -> tuple[list[Node], list[Node]]:
            derivatives = []
            for coordinate in self._coordinates:
                column = along(self._graph, self._outputs, {coordinate: self._graph.one})
                derivatives += [column[output] for output in self._outputs]
            return derivatives, []

        return self._program("sensitivities", backend, nodes)

    def unknowns(self, backend: Backend) -> Program:
        """The program that gives the unknowns' own values from their coordinates."""
        return self._program("unknowns", backend, lambda: (self._lower_all(u.symbol for u in self.model.sought), []))

    def requirements(self, backend: Backend) -> Program:
        """The program that gives values which must be positive for a root to count, and then a flag.

        The flag is 1 where a part of the model is undefined, and otherwise 0.
        """

        def nodes() -> tuple[list[Node], list[Node]]:
            required = self._lower_all(self.model.requirements)
            is_undefined = self._in_coordinates.existence(typed_parts(self.model), failing=True)
            return required, [is_undefined]

        return self._program("requirements", backend, nodes)

    def start(self, backend: Backend) -> Program:
        """The program that gives, from the parameters alone, the coordinates of the model's own start."""
        return self._program("start", backend, lambda: (self._lower_all(starting_coordinates(self.model)), []))

    @cached_property
    def dimension(self) -> int:
        """How deeply the integrals nest."""
        return max(map(dimension_of, (*self.model.equations.values(), *self.model.outputs.values())), default=0)

    def continuation_start(self, backend: Backend) -> Program:
        """The program that gives, from the parameters alone, those of an easy point from which they can be reached."""
        return self._program("continuation start", backend, lambda: (self._lower_all(easy_point(self.model)), []))

    @cached_property
    def _in_coordinates(self) -> InCoordinates:
        return InCoordinates(self._graph, self.model, self._parameters, self._coordinates, self._precision)

    def _lower_all(self, formulas: Iterable[Expr]) -> list[Node]:
        return list(map(self._in_coordinates.lower, formulas))

    @cached_property
    def _residuals(self) -> list[Node]:
        return list(self._in_coordinates.residuals().values())

    @cached_property
    def _outputs(self) -> list[Node]:
        """The outputs, or nan where the root fails the requirements or a user's formula may be undefined."""
        outputs = self._lower_all(self.model.outputs[name] for name in self.output_names)
        tests = self._lower_all(self.model.requirements)
        exists = self._in_coordinates.outputs_exist()
        if exists != self._graph.one:
            tests.append(exists)
        for test in tests:
            outputs = [self._graph.select(test, output, self._graph.apply("nan")) for output in outputs]
        return outputs

    @cached_property
    def _slopes(self) -> list[Node]:
        """The Jacobian by rows, and then the step weights."""
        columns = [along(self._graph, self._residuals, {node: self._graph.one}) for node in self._coordinates]
        jacobian = [column[residual] for residual in self._residuals for column in columns]
        return jacobian + list(map(self._weight, self.model.sought, self._coordinates, columns))

    def _weight(self, unknown: Variable, coordinate: Node, derivatives: dict[Node, Node]) -> Node:
        """How much a unit step in a coordinate counts, given the `derivatives` of all nodes in that coordinate."""
        graph = self._graph
        is_unbounded = not (unknown.domain.start.is_finite or unknown.domain.end.is_finite)
        if is_unbounded:
            return self._unbounded_weight(coordinate, derivatives)
        # The coordinate of a bounded or positive unknown is already on a relative scale.
        far = graph.divide(graph.absolute(coordinate), graph.number(_FAR_OUT))
        # `drifts` are residuals in fixed-point form, such as log x - log g(x) for the equation x = g(x).
        if not self.model.drifts:
            return graph.one
        # A fixed-point residual is nearly linear in a logarithm that is far out, so steps there can be long.
        return graph.divide(graph.one, graph.apply("max", graph.one, far))

    def _unbounded_weight(self, coordinate: Node, derivatives: dict[Node, Node]) -> Node:
        """The weight of an unknown on the whole line: the largest |du/dx|/(1 + |u|), where x is its coordinate.

        Here u is x itself, or the argument of a function such as Φ that is nearly a line far from 0. For example, with
        Φ(x/q) and a tiny q, a step of the size of q is already large when x is near 0.
        """
        graph = self._graph
        watched = {coordinate}
        for node in derivatives:
            name, arguments, _ = graph.operations[node]
            if name in shaped(Shape.SETTLING) and not graph.free(arguments[0]):  # not under an integral sign
                watched.add(arguments[0])
        weight = graph.zero
        for node in sorted(watched):
            if derivatives.get(node, graph.zero) != graph.zero:
                change = graph.divide(graph.absolute(derivatives[node]), graph.add(graph.one, graph.absolute(node)))
                weight = graph.apply("max", weight, change)
        return weight

    def _program(
        self, name: str, backend: Backend, nodes: Callable[[], tuple[list[Node], list[Node]]], bounded: bool = False
    ) -> Program:
        """A program, compiled once.

        `nodes` builds two lists of results; if `bounded`, the first one's errors go between.
        """
        key = (name, backend, bounded)
        if key not in self._programs:
            values, further = nodes()
            inputs = self._parameters
            if name not in ("continuation start", "start"):
                inputs = inputs + self._coordinates
            if bounded:
                # The residuals are taken at the coordinates as they are, so those have no error.
                inexact = inputs if name == "outputs" else self._parameters
                errors = {node: self._graph.input() for node in inexact}
                values = values + rounding_errors(self._graph, values, errors)
                inputs = inputs + list(errors.values())
            build = partial(Deferred, in_place=True) if backend is Backend.NUMPY else compile_graph
            self._programs[key] = build(self._graph, inputs, values + further, primitives_of(backend))
        return self._programs[key]


@lru_cache(maxsize=256)
def system_for(model: Model, precision: Precision, symmetries: tuple[Symmetry, ...] = ()) -> System:
    """The model's system, less the unknowns that the given symmetries make 0, and less their equations."""
    return System(reduce_by(model, symmetries), precision)


@lru_cache(maxsize=256)
def closed_form_system(model: Model, phase: Phase, precision: Precision) -> System:
    """The system of a phase whose outputs are formulas in the parameters alone. It has no unknowns."""
    return System(in_closed_form(model, phase), precision)
