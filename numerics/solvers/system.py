"""A model's equations and outputs as programs, in unconstrained coordinates."""

from collections.abc import Callable, Iterable, Mapping
from functools import cached_property, lru_cache, reduce

import sympy as sp
from sympy import Expr

from derive.formulas.integral import dimension_of
from derive.model import Model, Phase, Symmetry, Variable
from derive.model.coordinates import easy_point, starting_coordinates
from derive.model.interchange import typed_parts
from derive.model.rewriting import in_closed_form
from derive.model.symmetry import reduce_by
from derive.terms.shapes import Shape
from numerics.compiler.derivatives import along
from numerics.compiler.emission import Program, compile_graph
from numerics.compiler.graph import Graph, Node
from numerics.compiler.rounding import rounding_errors
from numerics.compiler.shapes import shaped
from numerics.evaluation.programs import Backend, primitives_of
from numerics.solvers.coordinates import InCoordinates, Precision

_FAR_OUT = 12
_WITHOUT_DIGITS = (sp.nan, sp.oo, -sp.oo)


class System:
    """Programs take the parameters, then the coordinates, then (if `bounded`) the errors of both."""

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
        self._in_coordinates = InCoordinates(graph, model, self._parameters, self._coordinates, precision)

    def residuals(self, backend: Backend) -> Program:
        return self._program("residuals", backend, lambda: (self._residuals, []))

    def linearization(self, backend: Backend, bounded: bool = False) -> Program:
        """Gives the residuals, their errors if `bounded`, the Jacobian by rows and the step weights."""
        return self._program("linearization", backend, lambda: (self._residuals, self._slopes), bounded)

    def outputs(self, backend: Backend, bounded: bool = False) -> Program:
        """Gives the values of `output_names`, then their errors if `bounded`."""
        return self._program("outputs", backend, lambda: (self._outputs, []), bounded)

    def sensitivities(self, backend: Backend) -> Program:
        """Gives the derivatives of `output_names` in the first coordinate, then in the second, and so on."""

        def nodes() -> tuple[list[Node], list[Node]]:
            columns = (along(self._graph, self._outputs, {node: self._graph.one}) for node in self._coordinates)
            return [column[output] for column in columns for output in self._outputs], []

        return self._program("sensitivities", backend, nodes)

    def unknowns(self, backend: Backend) -> Program:
        """Gives the values of the unknowns that are sought."""
        return self._program(
            "unknowns", backend, lambda: ([self._in_coordinates.lower(u.symbol) for u in self.model.sought], [])
        )

    def requirements(self, backend: Backend) -> Program:
        """Gives values that are positive at a root that counts, then 1 where the model is undefined, or else 0."""

        def nodes() -> tuple[list[Node], list[Node]]:
            return self._lower_all(self.model.requirements), [
                self._in_coordinates.existence(typed_parts(self.model), failing=True)
            ]

        return self._program("requirements", backend, nodes)

    def start(self, backend: Backend) -> Program:
        """From the parameters alone, gives the coordinates of the model's own start."""
        return self._program("start", backend, lambda: (self._lower_all(starting_coordinates(self.model)), []))

    @cached_property
    def dimension(self) -> int:
        """How deeply the integrals nest."""
        return max(map(dimension_of, (*self.model.equations.values(), *self.model.outputs.values())), default=0)

    def continuation_start(self, backend: Backend) -> Program:
        """From the parameters alone, gives those of an easy point from which they can be reached."""
        return self._program("continuation start", backend, lambda: (self._lower_all(easy_point(self.model)), []))

    def _lower_all(self, formulas: Iterable[Expr]) -> list[Node]:
        return list(map(self._in_coordinates.lower, formulas))

    @cached_property
    def _residuals(self) -> list[Node]:
        return list(self._in_coordinates.residuals().values())

    @cached_property
    def _outputs(self) -> list[Node]:
        """They are nan at a root that does not meet the requirements, and where anything typed may not exist."""
        outputs = self._lower_all(self.model.outputs[name] for name in self.output_names)
        tests = self._lower_all(self.model.requirements)
        if (exists := self._in_coordinates.outputs_exist()) != self._graph.one:
            tests.append(exists)
        for test in tests:
            outputs = [self._graph.select(test, output, self._graph.apply("nan")) for output in outputs]
        return outputs

    @cached_property
    def _slopes(self) -> list[Node]:
        columns = [along(self._graph, self._residuals, {node: self._graph.one}) for node in self._coordinates]
        jacobian = [column[residual] for residual in self._residuals for column in columns]
        return jacobian + list(map(self._weight, self.model.sought, self._coordinates, columns))

    def _weight(self, unknown: Variable, coordinate: Node, derivatives: dict[Node, Node]) -> Node:
        """How much a unit step in a coordinate counts.

        A bounded or positive unknown is already on a relative scale. An unbounded one counts by how far it
        moves the arguments of the Gaussian functions: they say when a step is large.
        """
        graph = self._graph
        if unknown.domain.start.is_finite or unknown.domain.end.is_finite:
            # A fixed-point residual is nearly linear in a logarithm that is far out, so steps there can be long.
            far = graph.divide(graph.absolute(coordinate), graph.number(_FAR_OUT))
            return graph.divide(graph.one, graph.apply("max", graph.one, far)) if self.model.drifts else graph.one
        operations = map(graph.operations.__getitem__, derivatives)
        moved = {coordinate} | {
            op.arguments[0]
            for op in operations
            if op.name in shaped(Shape.SETTLING) and not graph.free(op.arguments[0])
        }
        changes = (
            graph.divide(graph.absolute(derivatives[node]), graph.add(graph.one, graph.absolute(node)))
            for node in sorted(moved)
            if derivatives.get(node, graph.zero) != graph.zero
        )
        return reduce(lambda a, b: graph.apply("max", a, b), changes, graph.zero)

    def _program(
        self, name: str, backend: Backend, nodes: Callable[[], tuple[list[Node], list[Node]]], bounded: bool = False
    ) -> Program:
        key = (name, backend, bounded)
        if key not in self._programs:
            values, further = nodes()
            inputs = self._parameters + (self._coordinates if name not in ("continuation start", "start") else [])
            if bounded:
                # The residuals are taken at the coordinates as they are, so those have no error.
                inexact = inputs if name == "outputs" else self._parameters
                errors = {node: self._graph.input() for node in inexact}
                values = values + rounding_errors(self._graph, values, errors)
                inputs = inputs + list(errors.values())
            self._programs[key] = compile_graph(self._graph, inputs, values + further, primitives_of(backend))
        return self._programs[key]


@lru_cache(maxsize=256)
def system_for(model: Model, precision: Precision, symmetries: tuple[Symmetry, ...] = ()) -> System:
    return System(reduce_by(model, symmetries), precision)


@lru_cache(maxsize=256)
def closed_form_system(model: Model, phase: Phase, precision: Precision) -> System:
    return System(in_closed_form(model, phase), precision)
